"""One series over the nights: each config's means or costs, and the levels found in them."""

from itertools import groupby, pairwise
from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mitbench.report.drawing import WIDTH, Plot, add_legend, legend_height, looks_of
from mitbench.report.tables import shortened
from mitbench.studies.history import Trend

_TICKS = 6


def trend_plot(trends: list[Trend], sources: list[str], configs: list[str]) -> Plot:
    """`configs` are all of the series, so that each looks the same in both of its plots."""
    of_configs, first = looks_of(configs), trends[0]
    looks = {_name(trend): of_configs[trend.key.config] for trend in trends}
    if len({*looks.values()}) < len(looks):
        looks = looks_of(looks)
    height = 2.5 + legend_height(looks)
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((0.1, 0.5 / height, 0.85, 2.0 / height))
    for trend in trends:
        colour, marker = looks[_name(trend)]
        size = 3.5 if len(sources) < 100 else 2
        axes.plot(trend.nights, trend.values, marker, color=colour, ms=size, alpha=0.55, mew=0)
        edges = [trend.nights[start] - 0.5 for start in (0, *trend.starts)]
        spans = np.ravel(list(pairwise([*edges, trend.nights[-1] + 0.5])))
        axes.plot(spans, np.repeat(trend.levels, 2), color=colour, lw=1.3)
    _mark(axes, sorted({mark for trend in trends for mark in trend.marks}), len(sources))
    ticks = np.unique(np.linspace(0, len(sources) - 1, _TICKS).round().astype(int))
    names = [PurePath(source).stem for source in sources]
    names = names if len(set(names)) == len(names) else sources
    axes.set_xticks(ticks, [f"{tick + 1}\n{shortened(names[tick], 16)}" for tick in ticks])
    axes.set_xlim(-1, len(sources))
    is_cost = first.baseline is not None
    unit = "cost in %" if is_cost else first.unit or "value"
    axes.set_ylabel(shortened(f"{unit}, {first.better} is better", 32))
    add_legend(figure, looks)
    about = f"{first.key.series}: each night's {'cost' if is_cost else 'mean'}, and the levels"
    changes = dict.fromkeys(f"{what} from night {n + 1}" for one in trends for n, what in one.marks)
    about += "".join(f"; {change}" for change in changes)
    return Plot(first.key.target, first.key.series, about, figure)


def _name(trend: Trend) -> str:
    return trend.key.config + f" over {trend.baseline}" * (trend.baseline is not None)


def _mark(axes: Axes, marks: list[tuple[int, str]], nights: int) -> None:
    """A line for each new kernel or microcode, with its name where there is room."""
    free = 0.0
    for night, own in groupby(marks, key=lambda mark: mark[0]):
        names = [shortened(what, 30) for _, what in own]
        is_kernel = any("kernel " in name for name in names)
        axes.axvline(night - 0.5, color="0.45", lw=0.8, ls="--" if is_kernel else ":", zorder=0)
        if night >= free:
            axes.annotate(
                "\n".join(names),
                (night - 0.5, 0.02),
                (2, 0),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                rotation=90,
                va="bottom",
                fontsize=7,
                color="0.3",
            )
            free = night + len(names) * nights / 40
