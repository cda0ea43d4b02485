"""One series over the nights: each config's means, and the levels found in them."""

from itertools import pairwise
from pathlib import PurePath

import numpy as np
from matplotlib.figure import Figure

from mitbench.report.drawing import WIDTH, Plot, add_legend, legend_height, looks_of, shortened
from mitbench.studies.history import Trend

_TICKS = 6


def trend_plot(trends: list[Trend], sources: list[str]) -> Plot:
    looks, first = looks_of(trend.key.config for trend in trends), trends[0]
    height = 2.5 + legend_height(looks)
    figure = Figure((WIDTH, height))
    axes = figure.add_axes((0.1, 0.5 / height, 0.85, 2.0 / height))
    for trend in trends:
        colour, marker = looks[trend.key.config]
        size = 3.5 if len(sources) < 100 else 2
        axes.plot(trend.nights, trend.values, marker, color=colour, ms=size, alpha=0.55, mew=0)
        edges = [trend.nights[start] - 0.5 for start in (0, *trend.starts)]
        spans = np.ravel(list(pairwise([*edges, trend.nights[-1] + 0.5])))
        axes.plot(spans, np.repeat(trend.levels, 2), color=colour, lw=1.3)
    ticks = np.unique(np.linspace(0, len(sources) - 1, _TICKS).round().astype(int))
    names = [PurePath(source).stem for source in sources]
    names = names if len(set(names)) == len(names) else sources
    axes.set_xticks(ticks, [f"{tick + 1}\n{shortened(names[tick], 16)}" for tick in ticks])
    axes.set_xlim(-1, len(sources))
    axes.set_ylabel(shortened(f"{first.unit or 'value'}, {first.better} is better", 32))
    add_legend(figure, looks)
    about = f"{first.key.series}: each night's mean, and the levels"
    return Plot(first.key.target, first.key.series, about, figure)
