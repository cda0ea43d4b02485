from functools import partial
from pathlib import Path
from typing import Any

import click

from mitbench.cli.formats import Outlet, outlet_options
from mitbench.cli.measuring import at_the_terminal, conclude, request_options
from mitbench.cli.options import Duration, Percent, matrix_argument
from mitbench.cli.output import refuse_overwriting
from mitbench.errors import Exit


@click.command()
@matrix_argument
@click.option(
    "--loss", type=Percent(zero=False), default=5.0, help="The step to look for. Default: 5%."
)
@click.option("--workload", metavar="NAME", help="The one to follow, if the matrix has several.")
@click.option("--metric", metavar="NAME", help="Default: the workload's first.")
@click.option(
    "--good",
    metavar="VERSION",
    help="Search the installed kernels after this one; with --git, a commit.",
)
@click.option("--bad", metavar="VERSION", help="Up to this one.")
@click.option(
    "--package",
    "packages",
    type=click.Path(exists=True, resolve_path=True),
    multiple=True,
    help="Search these kernel packages in order, or those in a folder. Repeatable.",
)
@click.option(
    "--git",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    metavar="TREE",
    help="Search this tree's commits.",
)
@click.option(
    "--build", metavar="COMMAND", help="Makes a package of the commit that is checked out."
)
@click.option(
    "--config", metavar="NAME", help="Boot each kernel with it. Default: the host's own flags."
)
@request_options
@click.option(
    "--max-boots", type=click.IntRange(6), metavar="N", help="The most boots. Default: 400."
)
@click.option("--max-time", type=Duration(), help="Begin no boot that would end later than this.")
@outlet_options()
def bisect(file: Path, max_boots: int | None, outlet: Outlet, **options: Any) -> None:
    """Find the config, kernel or commit at which a loss begins.

    It searches the matrix's configs in their order, unless other options name kernels. It allows
    for noise, confirms its answer on fresh boots, and says whether a mitigation is the cause. Given
    the folder of a search, it only shows the result again. Exits with 3 if the step is not located.

    \b
    Examples:
      mitbench bisect matrix.yaml --good 6.1 --bad newest --workload reads
      mitbench bisect matrix.yaml --git linux --good v6.11 --bad v6.12 --build ./build.sh
    """
    from mitbench.api import bisecting
    from mitbench.api.request import Request
    from mitbench.studies.bisect.order import Question

    refuse_overwriting(outlet.file, [file])
    if file.is_dir():
        click.get_current_context().exit(_report(outlet, file))
    options["packages"] = list(options["packages"])
    question = Question(**{name: options.pop(name) for name in Question.__annotations__})
    with at_the_terminal() as (controls, signals):
        outcome = bisecting.bisect(file, question, Request(**options), max_boots, controls)
    conclude(outcome, signals, partial(_report, outlet))


def _report(outlet: Outlet, path: Path) -> int:
    from mitbench.api.bisecting import result_of
    from mitbench.report import bisection as report
    from mitbench.store.folder import read_info, resume_command

    result, resume = result_of(path), resume_command(read_info(path), path) or ""
    outlet.show(
        lambda: report.outline(result, resume, outlet.is_page),
        json=lambda: report.render_json(result),
    )
    return Exit.INCOMPLETE if result.verdict == "not located" else Exit.DONE
