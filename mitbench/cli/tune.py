from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from mitbench.cli.formats import Outlet, outlet_options
from mitbench.cli.options import Duration, Percent
from mitbench.cli.request import Request, request_options
from mitbench.errors import InputError


@click.command()
@click.argument("file", metavar="MATRIX", type=click.Path(path_type=Path), required=False)
@request_options
@click.option(
    "--strategy",
    type=click.Choice(["screen", "greedy", "anneal"]),
    default="screen",
    show_default=True,
    help="greedy and anneal are those of Jung's Autotune.",
)
@click.option("--fast", is_flag=True, help="Take far fewer samples, for a rough answer.")
@click.option("--no-reboot", is_flag=True, help="Try only the knobs that need no boot.")
@click.option("--all-cores", is_flag=True, help="Isolate no CPU, and take none offline.")
@click.option("--dangerous", is_flag=True, help="Also try those that can overheat or hang a host.")
@click.option("--stop-at", type=Percent(), default=0, help="A deviation that is good enough.")
@click.option("--max-time", type=Duration(), help="End the search then. The confirmation follows.")
@click.option(
    "--workload", "workloads", metavar="NAME", multiple=True, help="Only for this one. Repeatable."
)
@click.option(
    "--apply",
    "tuning",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Search nothing: leave this tuning on until `mitbench restore`.",
)
@outlet_options()
def tune(
    file: Path | None,
    strategy: str,
    fast: bool,
    no_reboot: bool,
    all_cores: bool,
    dangerous: bool,
    stop_at: float,
    workloads: tuple[str, ...],
    tuning: Path | None,
    outlet: Outlet,
    **options: Any,
) -> None:
    """Find the settings that quieten a workload.

    Saves them as tuning.yaml in the run folder, which a matrix takes as `knobs`.

    \b
    Examples:
      mitbench tune matrix.yaml --out results/quiet
      mitbench tune --apply results/quiet/tuning.yaml
    """
    from mitbench.cli.tune_apply import apply
    from mitbench.cli.tune_search import search
    from mitbench.studies.tune.request import Wishes

    request = Request(**options)
    wishes = Wishes(strategy, fast, no_reboot, all_cores, dangerous, stop_at, list(workloads))
    if tuning:
        code = apply(tuning, file, request, wishes)
    elif file:
        code = search(file, request, wishes, outlet)
    else:
        raise InputError("name a matrix, or a tuning with --apply")
    click.get_current_context().exit(code)
