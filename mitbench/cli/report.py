from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mitbench.cli.output import complain, deliver, output_option
from mitbench.cli.sources import load_samples, source_options
from mitbench.errors import InputError

if TYPE_CHECKING:
    from mitbench.stats.results import Analysis
    from mitbench.units import Better

_FORMATS = {".txt": "text", ".md": "markdown", ".json": "json", ".csv": "csv", ".html": "html"}
_POSTHOC = ["tukey", "games-howell", "scheffe", "duncan", "waller-duncan", "dscf"]


@click.command()
@click.option("--anova", is_flag=True, help="Add ANOVA, Tukey, Kruskal-Wallis and their checks.")
@click.option("--baseline", metavar="CONFIG", help="Default: the matrix's, or the first config.")
@click.option(
    "--posthoc",
    type=click.Choice(_POSTHOC, case_sensitive=False),
    multiple=True,
    help="Add this post-hoc test. Repeatable; implies --anova.",
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(list(_FORMATS.values())),
    help="Default: by the ending of -o, or text.",
)
@output_option
@click.option(
    "--plots",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write each figure there, as PNG and SVG.",
)
@click.option(
    "--margin",
    type=float,
    metavar="PCT",
    default=2.0,
    show_default=True,
    help="Changes within this count as equivalent.",
)
@click.option("--log", is_flag=True, help="Analyse the logarithms of the values.")
@click.option(
    "--better",
    type=click.Choice(["higher", "lower"]),
    help="For series whose `better` is missing.",
)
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
    format_: str | None,
    output: Path | None,
    plots: Path | None,
    margin: float,
    log: bool,
    better: Better | None,
    factor: tuple[str, ...],
    **chosen: Any,
) -> None:
    """Say what each config costs.

    A SOURCE is a run folder or a CSV file; with none, it is the newest run under results/.
    Filters can be repeated.

    \b
    Examples:
      mitbench report --anova
      mitbench report results/db1 results/db2 -o report.html
      mitbench report old.csv --baseline off --where microcode=0xf4
    """
    if not 0 <= margin < 100:
        raise InputError(f"--margin is a percentage from 0 to under 100, not {margin:g}")
    from mitbench.stats.analysis import analyse
    from mitbench.stats.results import Options
    from mitbench.store.filters import find_column

    samples = load_samples(chosen, output)
    factors = tuple(find_column(samples.frame, name) for name in factor)
    tests = anova or bool(posthoc or factors)
    analysis = analyse(samples, Options(baseline, better, margin, log, tests, posthoc, factors))
    format_ = format_ or _FORMATS.get(output.suffix.lower() if output else "", "text")
    deliver(_render(analysis, format_, colour=output is None and _wants_colour()), output)
    if plots:
        _write_plots(analysis, plots)


def print_short_report(folder: Path) -> None:
    from mitbench.stats.analysis import analyse
    from mitbench.stats.results import Options
    from mitbench.store.reader import read_run

    deliver(_render(analyse(read_run(folder), Options()), "text", _wants_colour()), None)


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def _render(analysis: Analysis, format_: str, colour: bool) -> str:
    if format_ in ("json", "csv"):
        from mitbench.report import data

        return data.render_json(analysis) if format_ == "json" else data.render_csv(analysis)
    if format_ == "html":
        from mitbench.report import html

        return html.render(analysis)
    from mitbench.report import markdown, text

    return markdown.render(analysis) if format_ == "markdown" else text.render(analysis, colour)


def _write_plots(analysis: Analysis, folder: Path) -> None:
    from mitbench.report.html import figure_files

    folder.mkdir(parents=True, exist_ok=True)
    for name, content in figure_files(analysis):
        (folder / name).write_bytes(content)
    complain(f"Wrote the figures to {folder}")
