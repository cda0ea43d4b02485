"""Each boot of a bisection, along the order that it searched."""

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mitbench.report.drawing import WIDTH, Plot, add_legend, looks_of
from mitbench.report.tables import shortened
from mitbench.studies.bisect.result import Bisection

_PHASES = {"search": "search", "confirmation": "confirmation", "off": "mitigations=off"}


def bisection_plot(result: Bisection) -> Plot:
    figure = Figure((WIDTH, 4.4))
    axes = figure.add_axes((0.1, 0.25, 0.88, 0.66))
    places = {name: place for place, name in enumerate(result.order)}
    points = [one for one in result.points if one.config in places]
    looks = looks_of(_PHASES[phase] for phase in _PHASES if any(p.phase == phase for p in points))
    for shift, (label, (colour, marker)) in enumerate(looks.items()):
        own = [one for one in points if _PHASES[one.phase] == label]
        xs = [places[one.config] + 0.1 * shift for one in own]
        axes.plot(xs, [one.value for one in own], marker, color=colour, ms=4.5, alpha=0.75)
    if skipped := [places[name] for name in result.skipped if name in places]:
        looks["skipped"] = "black", "x"
        axes.plot(skipped, [0.03] * len(skipped), "kx", transform=axes.get_xaxis_transform())
    if result.verdict != "no regression":
        axes.axvspan(*(places[name] for name in result.range), color="#e69f00", alpha=0.15, lw=0)
    names = {place: shortened(name, 22) for name, place in places.items()}
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: names.get(round(x), "")))
    axes.tick_params(axis="x", labelrotation=30)
    for tick in axes.get_xticklabels():
        tick.set_horizontalalignment("right")
    axes.set(
        xlim=(-0.5, len(places) - 0.5),
        ylabel=shortened(f"{result.series} ({result.unit})".removesuffix(" ()"), 45),
    )
    add_legend(figure, looks)
    return Plot("", "bisection", "Each boot, along the order; the band has the step", figure)
