"""The two searches of Jung's Autotune (2020). They minimise the deviation within a boot."""

import math
from collections.abc import Iterable

from mitbench.studies.tune.search import Search, log_deviation

_FIRST_TEMPERATURE, _COOLING = 100.0, 0.75


def _evaluate(search: Search, knobs: Iterable[str]) -> float:
    """15 warm-ups, then the mean deviation of 3 sets of 15 samples."""
    sets, size, warmups = (1, 5, 0) if search.fast else (3, 15, 15)
    values = search.run(knobs, sets * size, warmups).values.values()
    logs = [log_deviation(one[n * size : (n + 1) * size] for one in values) for n in range(sets)]
    found = [math.exp(log) for log in logs if log is not None]
    return sum(found) / len(found) if found else math.inf


def _order(search: Search, names: list[str]) -> list[str]:
    """Shuffled, except that two of them work only on top of isolation."""
    order = search.shuffled(names)
    firsts = [name for name in order if name in ("isolation", "rcu-nocbs", "nohz-full")]
    firsts.sort(key=lambda name: name != "isolation")
    places = iter(firsts)
    return [next(places) if name in firsts else name for name in order]


def greedy(search: Search) -> None:
    search.best = search.usable(search.of_group("essential"))
    least = _evaluate(search, search.best)
    for group in ("isolation", "normal", "dangerous"):
        if least <= search.stop_at:
            return
        for name in _order(search, search.of_group(group)):
            knobs = search.usable((*search.best, name))
            if name in knobs and (found := _evaluate(search, knobs)) < least:
                search.best, least = knobs, found


def anneal(search: Search) -> None:
    state: tuple[str, ...] = ()
    least = now = _evaluate(search, state)
    temperature = _FIRST_TEMPERATURE
    for name in _order(search, list(search.available)):
        knobs = search.usable((*state, name))
        if least <= search.stop_at or name not in knobs:
            continue
        found = _evaluate(search, knobs)
        if found < now or search.chance.random() < math.exp((now - found) / temperature):
            state, now = knobs, found
        if found < least:
            search.best, least = knobs, found
        temperature *= _COOLING
