from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mitbench.cli.formats import Outlet, outlet_options
from mitbench.cli.options import Percent
from mitbench.cli.output import complain, deliver, remark
from mitbench.cli.sources import better_option, load_samples, source_options

if TYPE_CHECKING:
    from mitbench.report.blocks import Block
    from mitbench.units import Better

_POSTHOC = ["tukey", "games-howell", "scheffe", "duncan", "waller-duncan", "dscf"]


@click.command()
@click.option("--anova", is_flag=True, help="Add ANOVA, Tukey, Kruskal-Wallis and their checks.")
@click.option(
    "--baseline",
    metavar="CONFIG",
    help="Or FACTOR=LEVEL or FACT=VALUE, matched within the rest. Default: the matrix's.",
)
@click.option(
    "--posthoc",
    type=click.Choice(_POSTHOC, case_sensitive=False),
    multiple=True,
    help="Add this post-hoc test. Repeatable; implies --anova.",
)
@click.option("--full", is_flag=True, help="Add the table of every series after the overview.")
@click.option("--title", metavar="TEXT", help="The heading. Default: the name of the run or file.")
@outlet_options("csv", "wide-csv", "openmetrics", "github-benchmark", "bencher", "bencher-v1")
@click.option(
    "--plots",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write each figure there, as PNG and SVG.",
)
@click.option(
    "--margin",
    type=Percent(),
    default=2.0,
    show_default=True,
    help="Changes within this count as equivalent.",
)
@click.option("--log", is_flag=True, help="Analyse the logarithms of the values.")
@click.option(
    "--added-time",
    is_flag=True,
    help="In the overview and the bands, count twice the time as -100%, not as -50%.",
)
@better_option
@click.option(
    "--factor",
    metavar="COLUMN",
    multiple=True,
    help="Take this column as a factor. Repeatable; implies --anova.",
)
@source_options
def report(
    anova: bool,
    baseline: str | None,
    posthoc: tuple[str, ...],
    full: bool,
    title: str | None,
    outlet: Outlet,
    plots: Path | None,
    margin: float,
    log: bool,
    added_time: bool,
    better: Better | None,
    factor: tuple[str, ...],
    **chosen: Any,
) -> None:
    """Say what each config costs.

    A SOURCE is a run folder, a CSV file, a folder of either, or - for stdin. With none, it is the
    newest run under results/. Filters can be repeated.

    \b
    Examples:
      mitbench report --anova
      mitbench report results/db1 results/db2 -o report.html
      mitbench report old.csv --baseline off --where microcode=0xf4
    """
    from mitbench.report import dashboards, data
    from mitbench.report.outline import outline
    from mitbench.stats.analysis import analyse
    from mitbench.stats.results import Options
    from mitbench.store.filters import find_column

    samples = load_samples(chosen, outlet.file)
    factors = tuple(find_column(samples.frame, name) for name in factor)
    tests = anova or bool(posthoc or factors)
    options = Options(baseline, better, margin, log, tests, posthoc, factors, added_time)
    analysis = analyse(replace(samples, title=title or samples.title), options)
    for_programs = {
        "csv": partial(data.render_csv, analysis),
        "wide-csv": partial(data.render_wide_csv, analysis),
        "openmetrics": partial(dashboards.render_openmetrics, analysis),
        "github-benchmark": partial(dashboards.render_github, analysis),
        "bencher": partial(dashboards.render_bencher, analysis, 0),
        "bencher-v1": partial(dashboards.render_bencher, analysis, 1),
    }
    as_json = partial(data.render_json, analysis)
    outlet.show(lambda: outline(analysis, outlet.is_page, full), json=as_json, **for_programs)
    for warning in data.warnings_of(analysis) if outlet.format in for_programs else []:
        remark(warning)
    if plots:
        _write_plots(outline(analysis, page=True, full=True), plots)


def _write_plots(blocks: list[Block], folder: Path) -> None:
    from mitbench.report.html import picture_files

    folder.mkdir(parents=True, exist_ok=True)
    for name, content in picture_files(blocks):
        deliver(content, folder / name)
    complain(f"Wrote the figures to {folder}")
