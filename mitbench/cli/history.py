from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mitbench.cli.formats import Outlet, outlet_options
from mitbench.cli.options import Percent
from mitbench.cli.output import refuse_overwriting, remark
from mitbench.cli.sources import better_option, load_nights, night_options, with_baseline

if TYPE_CHECKING:
    from mitbench.units import Better


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path())
@click.option(
    "--threshold", type=Percent(), default=1.0, show_default=True, help="Ignore smaller changes."
)
@click.option("--baseline", metavar="CONFIG", help="For costs. Default: the matrix's.")
@outlet_options("csv")
@better_option
@night_options
def history(
    sources: tuple[str, ...],
    threshold: float,
    baseline: str | None,
    outlet: Outlet,
    better: Better | None,
    **chosen: Any,
) -> None:
    """Find the nights at which a series or a cost changed level.

    Give one SOURCE per night, oldest first: run folders or CSV files. A folder of them is read
    in the order of their times, or else of their names. It may have a folder for each target.

    \b
    Example:
      mitbench history results -o trends.html
    """
    from mitbench.report import history as report
    from mitbench.store.nights import list_nights
    from mitbench.studies.history import trace

    names = list_nights(sources)
    refuse_overwriting(outlet.file, list(map(Path, names)))
    typed = [*names] == [*sources]
    nights = with_baseline(load_nights(names, chosen), names, chosen, baseline, typed)
    result = trace(nights, threshold, better, typed, chosen["config"])
    outlet.show(
        lambda: report.outline(result, page=outlet.is_page),
        json=lambda: report.render_json(result),
        csv=lambda: report.render_csv(result),
    )
    for warning in result.warnings if outlet.format == "csv" else []:
        remark(warning)
