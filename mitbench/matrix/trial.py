"""What a scheduler asks of a target, and what it gets back."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mitbench.matrix.configs import Config
from mitbench.matrix.model import Matrix
from mitbench.schema import Sampling


@dataclass(frozen=True)
class Trial:
    """One config's turn in one round: a boot, where the matrix needs boots."""

    round: int
    name: str
    config: Config
    knobs: tuple[str, ...] = ()
    workloads: tuple[str, ...] | None = None
    """All, unless named."""
    sampling: Sampling | None = None
    warmups: int | None = None
    """With `sampling`, in place of the matrix's."""
    fresh_boot: bool = True
    """Otherwise the target is rebooted only if the trial needs other flags than it has."""
    package: Path | None = None
    """Of the kernel to boot, on the controller."""

    @property
    def env(self) -> dict[str, str]:
        return {"MITBENCH_CONFIG": self.name, "MITBENCH_ROUND": str(self.round)}

    def workloads_of(self, matrix: Matrix) -> list[str]:
        return list(matrix.workloads if self.workloads is None else self.workloads)

    def wants_more(self, matrix: Matrix, workload: str, taken: list[float | None]) -> bool:
        return wants_more(self.sampling or matrix.sampling_of(matrix.workloads[workload]), taken)


@dataclass(frozen=True)
class TrialResult:
    values: dict[str, list[float]]
    """Each workload's first metric. If the trial was interrupted, of the boot that has the most."""
    is_done: bool = True
    """No workload lacks a sample, though some may have failed."""
    has_failures: bool = False
    problem: str | None = None
    """Why nothing was measured in its last boot."""
    broken_knob: str | None = None
    """The knob that is the problem, if one is."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Of its last boot."""


def wants_more(sampling: Sampling, taken: list[float | None]) -> bool:
    """`taken` has each sample's first metric, or None where it failed."""
    if len(taken) < sampling.min:
        return True
    values = [value for value in taken if value is not None]
    if len(taken) >= sampling.max or not values:
        return False
    if len(values) < 2:
        return True
    return statistics.stdev(values) * 100 > sampling.deviation * abs(statistics.fmean(values))
