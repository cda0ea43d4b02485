"""A rule by which a run chooses what to measure next. Its samples carry it, for their analysis."""

import re
from dataclasses import dataclass
from typing import Literal

STOPPING = "stopping"
"""The column."""
# The spread of two boots is too often small by luck.
FIRST_LOOK = 3
USUAL_CAP, HIGHEST_CAP = 12, 100
MARGIN = 2.0
SCREEN_ROUNDS, FRESH_ROUNDS = 2, 8


@dataclass(frozen=True)
class Stopping:
    kind: Literal["auto", "gate"]
    percent: float
    """The margin of `boots: auto`, or the limit of `--gate`."""
    most_rounds: int

    def __str__(self) -> str:
        return f"{self.kind} {self.percent:g}% max {self.most_rounds}"

    @property
    def least_rounds(self) -> int:
        return FIRST_LOOK if self.kind == "auto" else SCREEN_ROUNDS

    @classmethod
    def read(cls, *texts: str | None) -> "Stopping | None":
        """Of several, the one with the most looks. Any other text is no rule."""
        pattern = r"(auto|gate) (\d\d?(?:\.\d+)?(?:e-\d+)?)% max (\d{1,3})"
        found = filter(None, (re.fullmatch(pattern, (text or "").lower()) for text in texts))
        rules = (cls("auto" if m[1] == "auto" else "gate", float(m[2]), int(m[3])) for m in found)
        return max(rules, key=lambda rule: rule.most_rounds, default=None)
