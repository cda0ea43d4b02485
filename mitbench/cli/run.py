from pathlib import Path
from shlex import quote
from typing import Any

import click

from mitbench.cli.formats import Outlet
from mitbench.cli.measuring import at_the_terminal, boots_option, conclude, request_options
from mitbench.cli.options import Duration, NamedPercent, matrix_argument
from mitbench.cli.output import complain


@click.command()
@matrix_argument
@request_options
@boots_option
@click.option(
    "--max-time", type=Duration(), help="Begin no round that would end later than this, as in 2h."
)
@click.option(
    "--precision",
    type=NamedPercent(),
    multiple=True,
    help="Add rounds until every interval is within ±PCT, or those of the workload or metric NAME. "
    "Repeatable.",
)
@click.option(
    "--max-boots",
    type=click.IntRange(3),
    metavar="N",
    help="The most rounds for --precision. Default: 30, or twice `boots`.",
)
def run(
    file: Path,
    boots: int | None,
    precision: tuple[tuple[str, float], ...],
    max_boots: int | None,
    **options: Any,
) -> None:
    """Run a matrix, restore the targets, and print the report.

    \b
    Examples:
      mitbench run matrix.yaml --out results/db1 --yes
      mitbench run matrix.yaml --out results/db1 --resume --boots 8
    """
    from mitbench.api.request import Request

    request = Request(**options)
    from mitbench.api import measuring
    from mitbench.matrix.load import load_matrix
    from mitbench.studies.rounds import Extent

    matrix, extent = load_matrix(file), Extent(boots, dict(precision), max_boots)
    with at_the_terminal() as (controls, signals):
        outcome = measuring.run(matrix, request, extent, controls)
    conclude(outcome, signals, _report)


def _report(folder: Path) -> None:
    from mitbench.report.outline import outline
    from mitbench.stats.analysis import analyse
    from mitbench.stats.results import Options
    from mitbench.store.reader import read_run

    Outlet().show(lambda: outline(analyse(read_run(folder), Options())))
    complain(f"For the statistical tests: mitbench report --anova {quote(str(folder))}")
