"""What a run says as it works, and how far it has come. Nothing here prints."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from mitbench.diagnostics import Diagnostic, Severity
from mitbench.log import Log
from mitbench.text import about

log = Log(__name__)


@dataclass(frozen=True)
class Progress:
    """What a target is doing now."""

    target: str
    position: str
    """Such as "boot 3/15 (auto)"."""
    activity: str
    detail: str
    """Changes too often for a log."""
    fraction: float
    seconds_left: float | None
    """None until a trial has ended, where the length of a sample is not known."""
    needs_quiet: bool = False
    """The controller is measured too, so nothing should be drawn between events."""
    most_seconds_left: float | None = None
    """Where the run may need more rounds than it is sure of."""


Emit = Callable[[Progress | Diagnostic], None]


@dataclass(frozen=True)
class Position:
    """A trial's place among those that its scheduler expects."""

    label: str = ""
    done: int = 0
    total: int = 1
    hosts: int = 1
    """How many share the trials."""
    further: int = 0
    """How many more than `total` it may come to."""


@dataclass
class Pace:
    """The time that one target's trials take: a guess at first, and then their mean."""

    guess: float = 0
    is_known: bool = True
    """Otherwise the guess is only the least that a trial takes."""
    restore_seconds: float = 0
    position: Position = Position()
    began: float | None = None
    spent: float = 0
    trials: int = 0

    def begin(self, position: Position) -> None:
        self.position, self.began = position, time.monotonic()

    def end(self) -> None:
        if self.began is not None:
            self.spent, self.trials = self.spent + time.monotonic() - self.began, self.trials + 1
            last = self.position
            self.position, self.began = replace(last, label="", done=last.done + 1), None

    @property
    def trial_seconds(self) -> float:
        return self.spent / self.trials if self.trials else self.guess

    def fraction_and_seconds_left(self) -> tuple[float, float | None]:
        each, at = self.trial_seconds, self.position
        if not (self.is_known or self.trials):
            return at.done / at.total, None
        into = 0 if self.began is None else min(time.monotonic() - self.began, each * 0.95)
        left = max(each, (at.total - at.done) * each / at.hosts) - into + self.restore_seconds
        return (at.done + (into / each if each else 0)) / at.total, left


@dataclass(frozen=True)
class Reporter:
    """Speaks for one target, or for one of its machines.

    It never fails, for nothing may stand between a failure and the restore.
    """

    target: str
    emit: Emit
    needs_quiet: bool = False
    machine: str = ""
    """Empty where the target is just one."""
    pace: Pace = field(default_factory=Pace)

    @property
    def subject(self) -> str:
        return f"{self.target}: {self.machine}" if self.machine else self.target

    def doing(self, activity: str, detail: str = "") -> None:
        label, activity = self.pace.position.label, about(self.machine, activity)
        if not detail:
            log.info("%s: %s", self.target, about(label, activity))
        (fraction, left), at = self.pace.fraction_and_seconds_left(), self.pace.position
        further = at.further * self.pace.trial_seconds / at.hosts
        most = left + further if left is not None and further else None
        event = Progress(
            self.target, label, activity, detail, fraction, left, self.needs_quiet, most
        )
        self._emit(event)

    def finish(self, outcome: str) -> None:
        self._emit(Progress(self.target, "", outcome, "", 1, 0, self.needs_quiet))

    def say(self, code: str, text: str) -> None:
        self._tell(code, "info", about(self.machine, text))

    def warn(self, code: str, text: str) -> None:
        self._tell(code, "warning", about(self.pace.position.label, about(self.machine, text)))

    def _tell(self, code: str, severity: Severity, text: str) -> None:
        log.info("%s%s: %s", "warning: " if severity == "warning" else "", self.target, text)
        self._emit(Diagnostic(code, severity, self.target, text))

    def _emit(self, event: Progress | Diagnostic) -> None:
        try:
            self.emit(event)
        except Exception:
            log.info("an event could not be shown", exc_info=True)
