"""The report as one HTML file that loads nothing from elsewhere, and its figures as files."""

import base64
from collections.abc import Iterator
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from mitbench import __version__
from mitbench.report import plots
from mitbench.report.outline import outline
from mitbench.stats.results import Analysis
from mitbench.text import printable, slug

# With more series than this, each is folded shut.
_OPEN_SERIES = 12


def render(analysis: Analysis) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"shown": printable, "data_url": _data_url}
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    with plots.drawing():
        return template.render(
            analysis=analysis,
            blocks=outline(analysis, overview_first=True),
            plots=plots,
            unfolded=len(analysis.series) <= _OPEN_SERIES,
            version=__version__,
        )


def _data_url(plot: plots.Plot) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(plot.save('svg')).decode()}"


def figure_files(analysis: Analysis) -> Iterator[tuple[str, bytes]]:
    def named() -> Iterator[tuple[str, plots.Plot]]:
        for target in analysis.targets:
            yield from ((target, plot) for plot in plots.overview_plots(analysis, target))
        yield from ((series.target, plots.series_plot(series)) for series in analysis.series)

    with plots.drawing():
        for number, (target, plot) in enumerate(named(), 1):
            stem = "-".join([f"{number:03d}", *map(slug, filter(None, (target, plot.name)))])
            for kind in ("png", "svg"):
                yield f"{stem}.{kind}", plot.save(kind)
