"""What all figures share. Margins are set by hand: automatic layout triples the drawing time."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mitbench.text import printable

WIDTH = 9.6
# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ["#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
_MARKERS = "osD^vP"
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "mitbench",
    # A name with '$' in it is no formula.
    "text.parse_math": False,
}


Looks = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Plot:
    target: str
    name: str
    description: str
    figure: Figure

    def save(self, kind: str) -> bytes:
        image = io.BytesIO()
        metadata = {"Date": None, "Creator": None} if kind == "svg" else None
        self.figure.savefig(image, format=kind, dpi=130, metadata=metadata)
        return image.getvalue()


@contextmanager
def drawing() -> Iterator[None]:
    """Make and save plots inside this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def shortened(text: str, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most - most // 2 - 1) :]}"


def looks_of(names: Iterable[str]) -> Looks:
    """A colour and a marker for each."""
    return {
        name: (_COLOURS[i % len(_COLOURS)], _MARKERS[i % len(_MARKERS)])
        for i, name in enumerate(names)
    }


def add_legend(figure: Figure, looks: Looks) -> None:
    handles = [Line2D([], [], color=c, marker=m, linestyle="") for c, m in looks.values()]
    labels = [shortened(config, 20) for config in looks]
    figure.legend(handles, labels, loc="upper right", ncols=5, handletextpad=0.1, borderpad=0.1)


def legend_height(looks: Looks) -> float:
    return 0.2 * -(-len(looks) // 5) + 0.15
