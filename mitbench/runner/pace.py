"""Turns the runner's position in the plan into progress events with the time left."""

import time
from dataclasses import dataclass

from mitbench.matrix.machines import Target
from mitbench.matrix.plan import Plan, Slot
from mitbench.runner.events import Emit, Notice, Progress, log
from mitbench.text import about


class Pace:
    def __init__(self, name: str, target: Target, plan: Plan, emit: Emit, hosts: int) -> None:
        """`hosts` is the number that share the plan."""
        self.name, self.plan, self.show, self.hosts = name, plan, emit, hosts
        self.guess = plan.slot_seconds(target)
        self.last_reboot = plan.reboot_seconds(target)
        self.position = ""
        self.done, self.total = 0, len(plan.slots)
        self.spent, self.timed = 0.0, 0
        self.began: float | None = None

    def begin(self, slot: Slot) -> None:
        size = len(self.plan.matrix.configs)
        index = (slot.round - 1) * size + self.plan.round(slot.round).index(slot)
        self.total = max(self.total, slot.round * size)
        noun = "boot" if self.plan.matrix.needs_reboot else "turn"
        self.position = f"{noun} {index + 1}/{self.total} ({slot.config})"
        self.done, self.began = index, time.monotonic()

    def begin_trial(self, number: int, expected: int) -> None:
        """A search knows only roughly how many it will need."""
        self.position, self.total = (
            f"trial {number} of about {max(number, expected)}",
            max(number, expected),
        )
        self.done, self.began = number - 1, time.monotonic()

    def end(self) -> None:
        if self.began is not None:
            self.spent += time.monotonic() - self.began
            self.timed += 1
            self.done += 1
        self.position, self.began = "", None

    @property
    def slot_seconds(self) -> float:
        return self.spent / self.timed if self.timed else self.guess

    def round_seconds(self) -> float:
        """Of one more round, and the restore after it."""
        return len(self.plan.matrix.configs) * self.slot_seconds + self.last_reboot

    def emit(self, event: Progress | Notice) -> None:
        """Never fails, for nothing may stand between a failure and the restore."""
        if isinstance(event, Notice):
            log.info("%s%s: %s", "warning: " if event.warning else "", self.name, event.text)
        elif not event.detail:
            log.info("%s: %s", self.name, about(event.position, event.activity))
        try:
            self.show(event)
        except Exception:
            log.info("an event could not be shown", exc_info=True)

    def doing(self, activity: str, detail: str = "") -> None:
        each = self.slot_seconds
        into = 0 if self.began is None else min(time.monotonic() - self.began, each * 0.95)
        left = max(each, (self.total - self.done) * each / self.hosts) - into + self.last_reboot
        fraction = (self.done + (into / each if each else 0)) / self.total
        self.emit(Progress(self.name, self.position, activity, detail, fraction, left))

    def finish(self, outcome: str) -> None:
        self.emit(Progress(self.name, "", outcome, "", 1, 0))

    def say(self, text: str) -> None:
        self.emit(Notice(self.name, text))

    def warn(self, text: str) -> None:
        self.emit(Notice(self.name, about(self.position, text), warning=True))


@dataclass(frozen=True)
class Voice:
    """One of a target's machines, speaking on the target's line."""

    pace: Pace
    role: str = ""

    def doing(self, activity: str, detail: str = "") -> None:
        self.pace.doing(about(self.role, activity), detail)

    def say(self, text: str) -> None:
        self.pace.say(about(self.role, text))

    def warn(self, text: str) -> None:
        self.pace.warn(about(self.role, text))
