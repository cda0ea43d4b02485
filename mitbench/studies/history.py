"""The nights at which each series changed level, and what else changed then."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mitbench.diagnostics import Diagnostic, warning
from mitbench.errors import InputError
from mitbench.stats.blocks import levelled
from mitbench.stats.change_points import LEAST_NIGHTS, find_changes, levels_of, noise_of
from mitbench.stats.nights import Key, Night
from mitbench.stats.results import Array
from mitbench.studies.drift import Difference, differences
from mitbench.units import ASSUMED_HIGHER, Better, choose_direction

# In standard deviations: how far off the newest night must be to be worth a word.
_ODD = 5


@dataclass(frozen=True)
class Change:
    target: str
    workload: str
    metric: str
    config: str
    change_pct: float | None
    source: str
    before: float
    after: float
    unit: str
    nights_before: int
    nights_after: int
    differences: list[Difference]

    @property
    def key(self) -> Key:
        return Key(self.target, self.workload, self.metric, self.config)


@dataclass(frozen=True)
class Trend:
    key: Key
    unit: str
    better: Better
    nights: list[int]
    """Positions among the sources. A night may lack the series."""
    values: Array
    starts: list[int]
    """Positions in `values` where a new level begins."""
    levels: list[float]


@dataclass(frozen=True)
class History:
    sources: list[str]
    changes: list[Change]
    trends: list[Trend]
    warnings: list[Diagnostic]


def trace(nights: list[Night], least_pct: float, better: Better | None = None) -> History:
    having: dict[Key, list[int]] = defaultdict(list)
    for number, night in enumerate(nights):
        for key, reading in night.readings.items():
            if reading.samples:
                having[key].append(number)
    if not having:
        raise InputError("the sources hold no measured sample; check them, and the filters")
    history = History([night.source for night in nights], [], [], [])
    for key, numbers in having.items():
        trend = _trend(key, nights, numbers, least_pct, better, history.warnings)
        history.trends.append(trend)
        history.changes.extend(_change(trend, step, nights) for step in range(len(trend.starts)))
    order = {source: number for number, source in enumerate(history.sources)}
    history.changes.sort(key=lambda change: (order[change.source], change.change_pct or 0))
    if short := sum(len(numbers) < LEAST_NIGHTS for numbers in having.values()):
        history.warnings.append(
            warning(
                "few-nights",
                f"{short} of {len(having)} series have under {LEAST_NIGHTS} nights, too few to "
                "show a change. `mitbench gate` compares one night with another.",
            )
        )
    history.warnings[:] = dict.fromkeys(history.warnings)
    return history


def _trend(
    key: Key,
    nights: list[Night],
    numbers: list[int],
    least_pct: float,
    fallback: Better | None,
    warnings: list[Diagnostic],
) -> Trend:
    last = nights[numbers[-1]].readings[key]
    comparable = [n for n in numbers if nights[n].readings[key].unit in (last.unit, "")]
    if last.unit and len(comparable) < len(numbers):
        left_out = f"nights in another unit than {last.unit} are left out."
        warnings.append(warning("unit-changed", left_out, key.label))
        numbers = comparable
    better = choose_direction(last.better, last.unit, fallback)
    if better is None:
        warnings.append(warning("assumed-higher", ASSUMED_HIGHER))
    readings = [nights[number].readings[key] for number in numbers]
    means = [one.means for one in readings]
    if all(one.hosts and one.means.min() > 0 for one in readings):
        means = levelled([(one.means, one.hosts) for one in readings])
    values = np.array([one.sum() / len(one) for one in means])
    log, scale = values.min() > 0, float(np.abs(values).mean()) or 1
    scaled = np.log(values / scale) if log else values / scale
    starts = find_changes(scaled, least_pct / 100)
    levels = levels_of(scaled, starts) if len(values) > 1 else [float(scaled[0])]
    if len(values) >= LEAST_NIGHTS and numbers[-1] == len(nights) - 1:
        off = abs(scaled[-1] - levels[-1])
        if off > max(_ODD * noise_of(scaled), least_pct / 100):
            apart = "the newest night stands apart. That is no change yet."
            warnings.append(warning("newest-night-apart", apart, key.label))
    levels = [scale * float(np.exp(level) if log else level) for level in levels]
    return Trend(key, last.unit, better or "higher", numbers, values, starts, levels)


def _change(trend: Trend, step: int, nights: list[Night]) -> Change:
    before, after = trend.levels[step : step + 2]
    top, bottom = (after, before) if trend.better == "higher" else (before, after)
    began, start, end = [0, *trend.starts, len(trend.values)][step : step + 3]
    last_old, first_new = (nights[number] for number in trend.nights[start - 1 : start + 1])
    return Change(
        *trend.key,
        change_pct=(top / bottom - 1) * 100 if bottom > 0 and top >= 0 else None,
        source=first_new.source,
        before=before,
        after=after,
        unit=trend.unit,
        nights_before=start - began,
        nights_after=end - start,
        differences=differences(trend.key, [last_old], first_new),
    )
