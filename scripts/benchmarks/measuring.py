"""Timing a process, and a row of the table."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MITBENCH = str(Path(sys.executable).with_name("mitbench"))


@dataclass(frozen=True)
class Row:
    what: str
    value: float
    yardstick: str
    other: float
    unit: str = "s"
    goal: float | None = None
    """The largest ratio that meets it."""
    least: float = 0
    within: float | None = None
    """The largest difference that meets it, where the goal is no ratio."""

    @property
    def missed(self) -> bool:
        if self.within is not None:
            return abs(self.value - self.other) > self.within
        return self.goal is not None and not self.least <= self.value / self.other <= self.goal

    def __str__(self) -> str:
        start = f"{self.least:g} to" if self.least else "at most"
        goal = "" if self.goal is None else f"{start} {self.goal:g}"
        goal += "" if self.within is None else f"within {self.within:g} {self.unit}"
        goal += ", **missed**" * self.missed
        own, other = (
            f"{value:.{3 + (value >= 100)}g} {self.unit}" for value in (self.value, self.other)
        )
        ratio = f"{self.value / self.other:.2f}"
        return f"| {self.what} | {own} | {self.yardstick}: {other} | {ratio} | {goal} |"


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    stdout: str


def cost_of(*command: object, cwd: Path | None = None) -> Cost:
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            sys.exit(f"{command[:2]} failed:\n{stderr.read()[-2000:]}")
        return Cost(seconds, usage.ru_maxrss / 1024, stdout.read())


def medians(repeats: int, *measures: Callable[[], float]) -> list[float]:
    """They take turns, so that a slow spell of the machine falls on all alike."""
    turns = [[measure() for measure in measures] for _ in range(repeats)]
    return [statistics.median(own) for own in zip(*turns, strict=True)]
