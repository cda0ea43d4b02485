from pathlib import Path
from shlex import quote
from typing import Any

import click

from mitbench.cli.formats import Outlet
from mitbench.cli.options import Duration, Percent, matrix_argument
from mitbench.cli.output import complain
from mitbench.cli.request import Request, request_options


@click.command()
@matrix_argument
@request_options
@click.option(
    "--max-time", type=Duration(), help="Begin no round that would end later than this, as in 2h."
)
@click.option(
    "--precision", type=Percent(zero=False), help="Add rounds until every interval is within ±this."
)
@click.option(
    "--max-boots",
    type=click.IntRange(3),
    metavar="N",
    help="The most rounds for --precision. Default: 30, or twice `boots`.",
)
def run(file: Path, **options: Any) -> None:
    """Run a matrix, restore the targets, and print the report.

    \b
    Example:
      mitbench run matrix.yaml --out results/db1 --yes
    """
    request = Request(**options)
    from mitbench.cli.running import carry_out
    from mitbench.matrix.load import load_matrix

    click.get_current_context().exit(carry_out(load_matrix(file), request, _report))


def _report(folder: Path) -> None:
    from mitbench.report.outline import outline
    from mitbench.stats.analysis import analyse
    from mitbench.stats.results import Options
    from mitbench.store.reader import read_run

    Outlet().show(lambda: outline(analyse(read_run(folder), Options())))
    complain(f"For the statistical tests: mitbench report --anova {quote(str(folder))}")
