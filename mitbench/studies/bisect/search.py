"""The search itself. Pure: it asks for a boot of a place, and gets a logarithm or a failure.

Each boot goes where the step is as likely before as after, so one that misleads is outweighed
later. In plain bisection it would be final.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from mitbench.stats.contrast import BootMeans, Estimate, pooled
from mitbench.stats.step import Belief, weigh

Verdict = Literal["found", "no regression", "not located"]
Phase = Literal["search", "confirmation", "off"]
Boot = Callable[[int, Phase], float | None]

_FIRST_BOOTS = 3
_LEAST_FACTOR, _SURE = 10, 0.97
_MISSED = 0.0005
_MOST_PAIRS = 40
_MOST_CONFIRMATIONS = 3


class OutOfBoots(Exception):
    """Or out of time."""


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    good: int
    bad: int
    """The step, if there is one, lies after `good` and not after this."""
    step: Estimate | None = None
    """From fresh boots of those two; or for no regression, between the ends."""
    is_confirmed: bool = False


@dataclass
class Search:
    size: int
    loss: float
    """As a positive difference of logarithms."""
    boot: Boot
    values: dict[int, list[float]] = field(default_factory=dict)
    skipped: set[int] = field(default_factory=set)
    failures: Counter[int] = field(default_factory=Counter)

    def run(self) -> Finding:
        refuted: list[tuple[int, int]] = []
        try:
            while len(usable := self._usable()) > 1:
                ends = usable[0], usable[-1]
                if self._boots(end := min(ends, key=self._boots)) < _FIRST_BOOTS:
                    self._take(end)
                    continue
                belief, overall = self._belief(), self._between(*ends)
                most = overall.reach(_MISSED) - overall.difference
                is_doubted = belief.factor < _LEAST_FACTOR or refuted
                if most < (self.loss if is_doubted else self.loss / 2):
                    is_whole = ends == (0, self.size - 1)
                    return Finding("no regression" if is_whole else "not located", *ends, overall)
                if belief.factor < _LEAST_FACTOR:
                    self._take(end)
                elif not (pair := self._named(belief, usable)):
                    self._take(self._next(belief, usable))
                elif self._boots(thinner := min(pair, key=self._boots)) < 2:
                    self._take(thinner)
                elif pair in refuted or len(refuted) == _MOST_CONFIRMATIONS:
                    return Finding("not located", *ends, overall)
                elif step := self._confirm(*pair):
                    verdict: Verdict = "found" if pair[1] == pair[0] + 1 else "not located"
                    return Finding(verdict, *pair, step, is_confirmed=True)
                else:
                    refuted += [pair] if self.skipped.isdisjoint(pair) else []
        except OutOfBoots:
            pass
        return Finding("not located", *self._range_left())

    def pairs(self, good: int, bad: int, phase: Phase, count: int) -> list[list[float]]:
        """Fresh boots of both, in an order that lets no drift favour either."""
        found: dict[int, list[float]] = {good: [], bad: []}
        for number in range(count):
            for place in (good, bad)[:: -1 if number % 2 else 1]:
                value = self.boot(place, phase) if phase == "off" else self._take(place, phase)
                if value is not None:
                    found[place].append(value)
                elif phase == "off" or place in self.skipped:
                    return list(found.values())
        return list(found.values())

    def pairs_needed(self) -> int:
        """So that the loss is four standard errors."""
        groups = [np.array(own) for own in self.values.values()]
        squares = sum(float(((own - own.mean()) ** 2).sum()) for own in groups)
        variance = squares / sum(len(own) - 1 for own in groups)
        return min(_MOST_PAIRS, max(3, math.ceil(32 * variance / self.loss**2)))

    def _confirm(self, good: int, bad: int) -> Estimate | None:
        before, after, count = list[float](), list[float](), self.pairs_needed()
        for _ in range(2):
            more = self.pairs(good, bad, "confirmation", count)
            before, after = before + more[0], after + more[1]
            if not self.skipped.isdisjoint((good, bad)) or min(len(before), len(after)) < 2:
                return None
            step = difference(after, before)
            if step.difference > -self.loss / 2:
                return None
            if step.interval()[1] < 0:
                return step
        return None

    def _take(self, place: int, phase: Phase = "search") -> float | None:
        if (value := self.boot(place, phase)) is not None:
            self.values.setdefault(place, []).append(value)
            return value
        # One that has worked before may fail once.
        self.failures[place] += 1
        if self.failures[place] > (place in self.values):
            self.skipped.add(place)
            self.values.pop(place, None)
        return None

    def _usable(self) -> list[int]:
        every = range(self.size)
        return [one for one in every if one not in self.skipped] if self.skipped else list(every)

    def _boots(self, place: int) -> int:
        return len(self.values.get(place, ()))

    def _between(self, good: int, bad: int) -> Estimate:
        return difference(self.values[bad], self.values[good])

    def _belief(self) -> Belief:
        places = np.repeat(list(self.values), list(map(len, self.values.values())))
        return weigh(places, np.concatenate(list(self.values.values())), self.size)

    def _named(self, belief: Belief, usable: list[int]) -> tuple[int, int] | None:
        # A place that cannot be booted shares the chance of the next that can.
        chances = np.diff(np.cumsum(belief.chances)[usable])
        best = int(chances.argmax())
        is_sure = chances[best] * belief.factor / (1 + belief.factor) >= _SURE
        return (usable[best], usable[best + 1]) if is_sure else None

    def _next(self, belief: Belief, usable: list[int]) -> int:
        is_bad = np.cumsum(belief.chances)
        distances = np.abs(is_bad - 0.5)
        # One that has been booted needs no build.
        known = [place for place in self.values if distances[place] <= 0.2]
        place = (
            min(known, key=distances.__getitem__) if known else usable[distances[usable].argmin()]
        )
        # Each side's level must be known too.
        boots = sum(map(len, self.values.values()))
        bad = sum(len(own) for at, own in self.values.items() if is_bad[at] > 0.5)
        return usable[-1] if 5 * bad < boots else usable[0] if 5 * (boots - bad) < boots else place

    def _range_left(self) -> tuple[int, int]:
        if len(self.values) < 2 or (belief := self._belief()).factor < _LEAST_FACTOR:
            return 0, self.size - 1
        first, last = np.searchsorted(np.cumsum(belief.chances), (0.025, 0.975))
        return int(first) - 1, int(last)


def difference(values: Iterable[float], base: Iterable[float]) -> Estimate:
    return pooled(BootMeans(np.array([*values])), BootMeans(np.array([*base])))
