"""What a bisection is asked, and the order that it searches."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from mitbench.matrix.configs import Config
from mitbench.stop import Stop

USUAL_LOSS, USUAL_CAP = 5.0, 400


@dataclass
class Question:
    """A run stores it, and so resumes without its options. Paths are absolute."""

    loss: float = USUAL_LOSS
    workload: str | None = None
    metric: str | None = None
    config: str | None = None
    good: str | None = None
    bad: str | None = None
    packages: list[str] = field(default_factory=list)
    git: str | None = None
    build: str | None = None


@dataclass(frozen=True)
class Candidate:
    name: str
    config: Config
    subject: str = ""
    """Of its commit."""


class NotBuilt(Exception):
    """That candidate is skipped."""


class Order(Protocol):
    @property
    def candidates(self) -> list[Candidate]: ...

    @property
    def has_packages(self) -> bool: ...

    def package(self, place: int, run: Path, stop: Stop) -> Path:
        """May build it first, under the run folder, and raise NotBuilt."""

    def inside(self, place: int) -> "Order | None":
        """What a merge has brought in."""
