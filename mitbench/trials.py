"""What a search asks of a machine, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Trial:
    knobs: tuple[str, ...]
    samples: int
    warmups: int
    fresh_boot: bool = False
    """Otherwise it is rebooted only if the knobs need other flags."""

    @property
    def name(self) -> str:
        return "+".join(self.knobs) or "untuned"


@dataclass(frozen=True)
class Finding:
    values: dict[str, list[float]]
    """Each workload's first metric. Empty if the trial failed."""
    problem: str | None = None


Measure = Callable[[Trial], Finding]
