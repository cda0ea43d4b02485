"""What can be said of a measurement from its value or its unit alone."""

import re
from typing import Literal

Better = Literal["higher", "lower"]
ASSUMED_HIGHER = "Assumed that higher is better. If not, pass --better lower."

_TIME = (
    r"(?:[nuµμm]?s|[nuµμm]?secs?|(?:nano|micro|milli)?sec(?:ond)?s?|min(?:ute)?s?|h|hours?"
    r"|cycles?|clocks?|ticks)"
)
_PER = r"(?:\s*/\s*|\s+per\s+)"
_COST = re.compile(rf"{_TIME}(?:{_PER}.+)?")
_RATE = re.compile(
    rf".*{_PER}{_TIME}|[kmgt]?(?:tps|qps|rps|lps|lpm|iops|ops|bps|fps|flops|mips|wips|hz)"
    r"|score|index|points|bogomips"
)


def direction_of(unit: str) -> Better | None:
    unit = unit.strip().lower()
    if _COST.fullmatch(unit):
        return "lower"
    return "higher" if _RATE.fullmatch(unit) else None


def choose_direction(stated: str, unit: str, fallback: Better | None) -> Better | None:
    if stated:
        return "higher" if stated == "higher" else "lower"
    return direction_of(unit) or fallback


def is_plausible(value: float) -> bool:
    """Beyond this range, and at NaN, sums of squares overflow or mean nothing."""
    return value == 0 or 1e-30 <= abs(value) <= 1e30
