"""Turns the runner's position in the plan into progress events with the time left."""

import time

from mitbench.matrix.model import Target
from mitbench.matrix.plan import Plan, Slot
from mitbench.runner.events import Emit, Notice, Progress


class Pace:
    def __init__(self, name: str, target: Target, plan: Plan, emit: Emit) -> None:
        self.name, self.plan, self.emit = name, plan, emit
        self.guess = plan.slot_seconds(target)
        self.last_reboot = plan.reboot_seconds(target)
        self.position = ""
        self.done = 0
        self.spent, self.timed = 0.0, 0
        self.began: float | None = None

    def begin(self, index: int, slot: Slot) -> None:
        noun = "boot" if self.plan.matrix.needs_reboot else "turn"
        self.position = f"{noun} {index + 1}/{len(self.plan.slots)} ({slot.config})"
        self.done, self.began = index, time.monotonic()

    def end(self) -> None:
        if self.began is not None:
            self.spent += time.monotonic() - self.began
            self.timed += 1
            self.done += 1
        self.position, self.began = "", None

    def doing(self, activity: str, detail: str = "") -> None:
        each = self.spent / self.timed if self.timed else self.guess
        into = 0 if self.began is None else min(time.monotonic() - self.began, each * 0.95)
        total = len(self.plan.slots)
        left = (total - self.done) * each - into + self.last_reboot
        fraction = (self.done + into / each) / total
        self.emit(Progress(self.name, self.position, activity, detail, fraction, left))

    def say(self, text: str) -> None:
        self.emit(Notice(self.name, text))

    def warn(self, text: str) -> None:
        where = f"{self.position}: " if self.position else ""
        self.emit(Notice(self.name, where + text, warning=True))
