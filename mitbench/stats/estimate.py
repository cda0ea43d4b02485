"""A change in performance with its standard error, for judging it against a limit.

Values are taken as logarithms, so that noise is relative. Where one is zero or negative, they are
taken as fractions of the reference's mean.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from mitbench.stats.blocks import contrast, levelled
from mitbench.stats.moments import variance, welch_df
from mitbench.stats.nights import Reading
from mitbench.stats.results import Array
from mitbench.units import Better

# From this many nights on, their spread is taken for what it is, with its own uncertainty.
ENOUGH_NIGHTS = 5


@dataclass(frozen=True)
class Estimate:
    change: float
    error: float
    df: float
    log: bool

    def percent(self, change: float) -> float:
        return 100 * (math.expm1(min(change, 200)) if self.log else change)

    def reach(self, chance: float) -> float:
        """How far noise moves the estimate to one side, with no more than this chance."""
        return -float(stdtrit(self.df, chance)) * self.error

    def bounds(self, chance: float) -> tuple[float, float]:
        """In percent. The truth lies beyond each with this chance."""
        reach = self.reach(chance)
        return self.percent(self.change - reach), self.percent(self.change + reach)

    def catches(self, limit_pct: float, level: float, power: float) -> float:
        """The least loss, in percent, that a test at `level` would show with this chance."""
        limit = math.log1p(-limit_pct / 100) if self.log else -limit_pct / 100
        return -self.percent(limit - self.reach(level) - self.reach(1 - power))


def estimate(values: Array, references: list[Array], better: Better) -> Estimate | None:
    """`values` and each reference are boot means. None where there is no percentage.

    One reference gives Welch's test. Several give a prediction interval for a night's mean.
    """
    pooled = np.concatenate(references)
    log, scale = min(values.min(), pooled.min()) > 0, abs(float(pooled.mean()))
    if not scale:
        return None if values.any() or pooled.any() else Estimate(0, 0, 1, log=False)
    own, *others = (
        _Mean.of(np.log(one / scale) if log else one / scale) for one in (values, *references)
    )
    change = own.value - sum(one.value for one in others) / len(others)
    squared, df = _welch(own, others[0]) if len(others) == 1 else _prediction(own, others)
    return Estimate(change if better == "higher" else -change, math.sqrt(squared), df, bool(log))


def estimate_in_pool(own: Reading, others: list[Reading], better: Better) -> Estimate | None:
    """Like `estimate`. Where all ran on hosts of a pool, each host is compared with itself."""
    readings = [own, *others]
    hosts = {host for one in readings for host in one.hosts}
    if len(hosts) < 2 or not all(one.hosts and one.means.min() > 0 for one in readings):
        return estimate(own.means, [one.means for one in others], better)
    groups = [(np.log(one.means), one.hosts) for one in readings]
    if len(others) == 1 and (found := contrast(*groups[0], *groups[1])):
        change = found.difference if better == "higher" else -found.difference
        return Estimate(change, found.error, found.df, log=True)
    means = [one.means for one in readings]
    if len(others) > 1:
        means = levelled([(one.means, one.hosts) for one in readings])
    return estimate(means[0], means[1:], better)


class _Mean(NamedTuple):
    value: float
    squared_error: float
    n: int

    @classmethod
    def of(cls, values: Array) -> "_Mean":
        first, n = float(values[0]), len(values)
        offsets = (values - first).tolist()
        middle = sum(offsets) / n
        squares = sum((offset - middle) ** 2 for offset in offsets)
        return cls(first + middle, squares / max(1, n - 1) / n, n)


def _welch(own: _Mean, other: _Mean) -> tuple[float, float]:
    errors = [own.squared_error, other.squared_error]
    return sum(errors), welch_df(errors, [own.n - 1, other.n - 1]) if any(errors) else 1


def _prediction(own: _Mean, nights: list[_Mean]) -> tuple[float, float]:
    within = sum(night.squared_error for night in nights) / len(nights)
    # Nights differ at least as much as their boots make them, whatever a few happened to do.
    between = max(variance(np.array([night.value for night in nights])), within)
    noisier_tonight = max(0.0, own.squared_error - within)
    # With their true degrees of freedom, two or three nights would catch less than one does.
    least_df = min(ENOUGH_NIGHTS, sum(night.n for night in nights)) - 1
    return between * (1 + 1 / len(nights)) + noisier_tonight, max(len(nights) - 1, least_df)
