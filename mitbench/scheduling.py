"""Where a scheduler, which decides what to measure, meets the executor, which measures it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from mitbench.events import Position, Reporter
from mitbench.hosts.facts import Facts
from mitbench.matrix.plan import Plan
from mitbench.matrix.trial import Trial, TrialResult
from mitbench.stop import Stop
from mitbench.store.folder import RunInfo
from mitbench.store.writer import RunWriter

Made = TypeVar("Made")


@dataclass(frozen=True)
class Requirements:
    """All that a scheduler may ask for: for the checks, and for the user's consent."""

    plan: Plan
    """Its matrix has every config and knob."""
    info: RunInfo
    reboots: str
    """Ends the question "Reboot db1 ...?"."""
    knobs_are_optional: bool = False
    """A knob that may not be used is left out, and is no error."""
    needs_a_knob: bool = False
    follows_plan: bool = True
    """Otherwise the plan's rounds say nothing of how long it takes."""
    lasting: Path | None = None
    """The tuning that is to stay on when the run ends."""
    is_stored: bool = True
    """Otherwise its folder is thrown away."""
    brings_kernels: bool = False
    """Its trials have packages."""


class Executes(Protocol):
    """One target's executor, as its scheduler sees it."""

    @property
    def reporter(self) -> Reporter: ...

    @property
    def store(self) -> RunWriter: ...

    @property
    def deadline(self) -> float:
        """By time.monotonic(). It is for the scheduler to keep."""

    @property
    def knobs(self) -> tuple[str, ...]:
        """Those of the matrix's that the target has."""

    def stored(self, trial: Trial) -> TrialResult:
        """What there is of it so far."""

    def measure(self, trial: Trial, position: Position) -> TrialResult:
        """Takes the samples that the store lacks, so it is safe to call again."""

    def meanwhile(self, work: Callable[[Stop], Made]) -> Made:
        """Long work on the controller, during which the target must not think it has gone."""

    def pass_over(self, trial: Trial, why: str) -> TrialResult:
        """Stores that the trial cannot be measured."""

    def keep(self, trial: Trial) -> list[str]:
        """Leaves the target as the trial has it. Returns what that leaves to the user."""

    def boot(self, trial: Trial) -> dict[str, Any]:
        """Measures nothing. Returns the facts of a boot whose flags have acted."""

    def make_permanent(self, trial: Trial, tried_on: Facts) -> None:
        """Makes the trial's flags the target's own, and reboots it."""

    def unapply(self, may_reboot: bool) -> str | None:
        """Takes that back. Returns why the flags are still in force, if they are."""


class Scheduler(Protocol):
    """It touches no host, and depends only on its seed and on what is stored. So to resume a run
    is to run its scheduler again."""

    def requirements(self, facts: Mapping[str, Facts]) -> Requirements: ...

    def begin(self, executors: list[Executes]) -> None:
        """Called once, with those of the targets that take part."""

    def run(self, executor: Executes) -> bool:
        """Called once for each target, in its thread. Returns whether nothing failed."""
