"""Hands out a target's rounds, whole: until the plan ends, time is up, or the answer is sharp."""

import itertools
import math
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

    def __init__(self, target: str, hosts: int, plan: Plan, run: RunWriter) -> None:
        self.target, self.plan, self.run = target, plan, run
        self.at_work = hosts
        self.given_to: dict[str, list[int]] = defaultdict(list)
        for host in run.info.targets:
            if run.info.pools.get(host, host) == target:
                self.given_to[host] = run.rounds_of(host)
        self.under_way: dict[str, int] = {}
        self.limit: str | None = None
        self.lock = threading.Lock()
        run.info.endings.pop(target, None)

    @property
    def taken(self) -> set[int]:
        return {number for numbers in self.given_to.values() for number in numbers}

    def unfinished(
        self, pace: Pace, is_done: Callable[[int], bool], deadline: float
    ) -> Iterator[int]:
        # A round that an earlier process began is finished, to keep the data balanced.
        begun = [number for number in self.given_to[pace.name] if not is_done(number)]
        yield from begun
        # Every host gets at least one.
        number = self._next(pace, deadline if begun else math.inf)
        while number:
            yield number
            number = self._next(pace, deadline)

    def leave(self, pace: Pace) -> None:
        """A round in which the host has stored nothing is free for the others again."""
        with self.lock:
            number = self.under_way.pop(pace.name, None)
            if number and number not in self.run.rounds_of(pace.name):
                self.given_to[pace.name].remove(number)
            self.at_work -= 1
            if self.limit and not self.at_work:
                self.run.info.endings[self.target] = (
                    f"{self.limit} {count(len(self.taken), 'round')}"
                )
                pace.warn(self.run.info.endings[self.target])

    def _next(self, pace: Pace, deadline: float) -> int | None:
        with self.lock:
            self.under_way.pop(pace.name, None)
            taken, self.limit = self.taken, None
            number = next(one for one in itertools.count(1) if one not in taken)
            if number > self.plan.matrix.boots and self._is_sharp(pace):
                return None
            if number > self.plan.most_rounds:
                self.limit = "--precision was not reached in"
            elif time.monotonic() + pace.round_seconds() > deadline:
                self.limit = "--max-time ended it after"
            else:
                self.given_to[pace.name].append(number)
                self.under_way[pace.name] = number
            return None if self.limit else number

    def _is_sharp(self, pace: Pace) -> bool:
        wanted, finished = self.run.info.precision_pct, len(self.taken) - len(self.under_way)
        if wanted is None or finished < _LEAST_FOR_PRECISION:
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
                f"after {count(finished, 'round')}, the widest interval is ±{width:.2f}% "
                f"({series}); wanted: ±{wanted:g}%"
            )
        return width <= wanted
