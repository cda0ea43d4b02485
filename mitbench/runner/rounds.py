"""Hands out a target's rounds, whole: until the plan ends, time is up, or the answer is sharp."""

import math
import time
from collections.abc import Callable, Iterator

from mitbench.errors import InputError
from mitbench.matrix.plan import Plan
from mitbench.runner.pace import Pace
from mitbench.store.writer import RunWriter
from mitbench.text import count

# The spread of two boots is too often small by luck.
_LEAST_FOR_PRECISION = 3


class Rounds:
    def __init__(self, target: str, plan: Plan, run: RunWriter, deadline: float = math.inf) -> None:
        self.target, self.plan, self.run, self.deadline = target, plan, run, deadline
        self.handed_out = 0

    def unfinished(self, pace: Pace, is_done: Callable[[int], bool]) -> Iterator[int]:
        self.run.info.endings.pop(self.target, None)
        has_worked = False
        for number in range(1, self.plan.most_rounds + 1):
            if not is_done(number):
                # A round that an earlier process began is finished, to keep the data balanced.
                if not self.run.has_begun(self.target, number):
                    if number > self.plan.matrix.boots and self._is_sharp(pace):
                        return
                    if has_worked and time.monotonic() + pace.round_seconds() > self.deadline:
                        self._end(pace, f"--max-time ended it after {count(number - 1, 'round')}")
                        return
                has_worked = True
                self.handed_out = number
                yield number
            self.handed_out = number
        if self.run.info.precision_pct and not self._is_sharp(pace):
            self._end(pace, f"--precision was not reached in {count(self.handed_out, 'round')}")

    def _end(self, pace: Pace, why: str) -> None:
        self.run.info.endings[self.target] = why
        pace.warn(why)

    def _is_sharp(self, pace: Pace) -> bool:
        from mitbench.stats.analysis import analyse
        from mitbench.stats.results import Options
        from mitbench.stats.width import widest
        from mitbench.store.filters import select_names
        from mitbench.store.reader import read_run

        if self.handed_out < _LEAST_FOR_PRECISION:
            return False
        try:
            samples = select_names(read_run(self.run.path), {"target": [self.target]})
            width, series = widest(analyse(samples, Options()).series)
        except InputError:
            return True  # Every sample fails, and more rounds would not help.
        wanted = self.run.info.precision_pct or math.inf
        if series:
            pace.say(
                f"after {count(self.handed_out, 'round')}, the widest interval is ±{width:.2g}% "
                f"({series}); wanted: ±{wanted:g}%"
            )
        return width <= wanted
