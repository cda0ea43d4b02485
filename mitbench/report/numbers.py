"""How numbers read in a report. What could not be computed reads as a dash."""

import math

from mitbench.stats.results import Spread
from mitbench.text import count, listed

NONE = "-"
SPREAD_HEADER = ["deviation", "ratio", "95% interval", "F-test p", "robust p"]
_FACTS = {"parameters": "the workload's options or files", "config_options": "the config's options"}


def number(value: float | None) -> str:
    """About four significant digits, and never fewer than the whole part has."""
    if value is None:
        return NONE
    if value == 0 or not 1e-3 <= abs(value) < 1e12:
        return f"{value:.4g}"
    return f"{value:,.{max(0, 3 - math.floor(math.log10(abs(value))))}f}"


def signed(value: float | None) -> str:
    return ("+" if value and value > 0 else "") + number(value)


def change(percent: float | None) -> str:
    if percent is None:
        return NONE
    return f"{percent:+.1f}%" if abs(percent) < 1e5 else f"{percent:+.1e}%"


def interval(low: float | None, high: float | None) -> str:
    return NONE if low is None else f"{change(low)} to {change(high)}"


def p_value(p: float | None) -> str:
    if p is None:
        return NONE
    return "<0.0001" if p < 1e-4 else f"{p:.4f}"


def spread(sd: float | None, mean: float | None) -> str:
    return (
        NONE if sd is None or not mean else f"±{(pct := sd / abs(mean) * 100):.{1 + (pct < 0.1)}f}%"
    )


def spread_cells(spread: Spread) -> list[str]:
    """Under SPREAD_HEADER."""
    ratio = "" if spread.ratio is None else f"{spread.ratio:.2f}"
    ends = "" if spread.low is None else f"{spread.low:.2f} to {spread.high:.3g}"
    tests = ["" if p is None else p_value(p) for p in (spread.f_p, spread.robust_p)]
    return [f"{spread.deviation_pct:.3g}%", ratio, ends, *tests]


def difference(name: str, before: str, after: str) -> str:
    name = _FACTS.get(name, name.replace("vuln.", "status of ").replace("label.", "label "))
    return f"{name}: {before} → {after}"


def amount_of(counts: list[int], noun: str) -> str:
    low, high = min(counts), max(counts)
    return count(high, noun) if low == high else f"{low} to {high} {noun}s"


def labels(own: dict[str, str]) -> str:
    return f"the label{'s' * (len(own) > 1)} {listed(map('='.join, own.items()), 50)}"
