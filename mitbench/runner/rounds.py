"""Hands out a target's rounds, whole: until the plan ends, time is up, or the answer is sharp."""

import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

from mitbench.errors import InputError
from mitbench.matrix.plan import Plan
from mitbench.runner.pace import Pace
from mitbench.store.writer import RunWriter
from mitbench.text import count

# The spread of two boots is too often small by luck.
_LEAST_FOR_PRECISION = 3


class Rounds:
    """The hosts of a pool share one: whichever is free takes the next round."""

    def __init__(
        self, target: str, hosts: int, plan: Plan, run: RunWriter, deadline: float
    ) -> None:
        self.target, self.plan, self.run, self.deadline = target, plan, run, deadline
        self.at_work = hosts
        self.given_to: dict[str, list[int]] = defaultdict(list)
        for host in run.info.targets:
            if run.info.pools.get(host, host) == target:
                self.given_to[host] = run.rounds_of(host)
        self.taken = {number for numbers in self.given_to.values() for number in numbers}
        self.lock = threading.Lock()
        run.info.endings.pop(target, None)

    def unfinished(self, pace: Pace, is_done: Callable[[int], bool]) -> Iterator[int]:
        # A round that an earlier process began is finished, to keep the data balanced.
        begun = [number for number in self.given_to[pace.name] if not is_done(number)]
        yield from begun
        has_worked = bool(begun)
        while number := self._next(pace, has_worked):
            has_worked = True
            yield number

    def _next(self, pace: Pace, has_worked: bool) -> int | None:
        with self.lock:
            number = next(one for one in itertools.count(1) if one not in self.taken)
            rounds, why = count(len(self.taken), "round"), None
            if number > self.plan.matrix.boots and (self._is_sharp(pace)):
                pass
            elif number > self.plan.most_rounds:
                why = f"--precision was not reached in {rounds}"
            elif has_worked and time.monotonic() + pace.round_seconds() > self.deadline:
                why = f"--max-time ended it after {rounds}"
            else:
                self.taken.add(number)
                self.given_to[pace.name].append(number)
                return number
            self.at_work -= 1
            if why and not self.at_work:
                self.run.info.endings[self.target] = why
                pace.warn(why)
            return None

    def _is_sharp(self, pace: Pace) -> bool:
        wanted = self.run.info.precision_pct
        if wanted is None or len(self.taken) < _LEAST_FOR_PRECISION:
            return wanted is None
        from mitbench.stats.analysis import analyse
        from mitbench.stats.results import Options
        from mitbench.stats.width import widest
        from mitbench.store.filters import select_names
        from mitbench.store.reader import read_run

        try:
            samples = select_names(read_run(self.run.path), {"target": [self.target]})
            width, series = widest(analyse(samples, Options()).series)
        except InputError:
            return True  # Every sample fails, and more rounds would not help.
        if series:
            pace.say(
                f"after {count(len(self.taken), 'round')}, the widest interval is ±{width:.2g}% "
                f"({series}); wanted: ±{wanted:g}%"
            )
        return width <= wanted
