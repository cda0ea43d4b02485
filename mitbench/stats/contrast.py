"""The one test behind every verdict: how far two sets of boot means lie apart, and how surely.

The report, the gate and the studies all judge by an Estimate. Each chooses its scale and its level.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from mitbench.stats.moments import mean, pooled_variance, shifted, variance, welch_df
from mitbench.stats.results import ALPHA, Array

LEVEL = 1 - ALPHA


@dataclass(frozen=True)
class BootMeans:
    values: Array
    blocks: Sequence[str] = ()
    """What each boot shares with boots of the other side: its round, or its host in a pool."""

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def squared_error(self) -> float:
        """Of their mean."""
        return variance(self.values) / len(self)

    def logs(self) -> "BootMeans":
        return BootMeans(np.log(self.values), self.blocks)

    def block_means(self) -> dict[str, float]:
        codes = codes_of(self.blocks)
        means = np.bincount(codes, self.values) / np.bincount(codes)
        return dict(zip(dict.fromkeys(self.blocks), means.tolist(), strict=True))


def codes_of(names: Sequence[str]) -> NDArray[np.intp]:
    """Numbered as they appear."""
    known: dict[str, int] = {}
    return np.array([known.setdefault(name, len(known)) for name in names], np.intp)


@dataclass(frozen=True, slots=True)
class Estimate:
    difference: float
    error: float
    df: float

    def __neg__(self) -> "Estimate":
        return replace(self, difference=-self.difference)

    @property
    def p(self) -> float:
        """Two-sided, against no difference."""
        return float(2 * stdtr(self.df, -abs(self.difference) / self.error))

    def reach(self, chance: float) -> float:
        """How far noise moves the difference to one side, with no more than this chance."""
        return -float(stdtrit(self.df, chance)) * self.error

    def interval(self, level: float = LEVEL) -> tuple[float, float]:
        reach = self.reach((1 - level) / 2)
        return self.difference - reach, self.difference + reach


def t_critical(df: float, level: float = LEVEL) -> float:
    return float(stdtrit(df, (1 + level) / 2))


def contrast(a: BootMeans, b: BootMeans) -> Estimate | None:
    """`a` less `b`: within blocks where both have them, else by Welch. None with too few boots."""
    if a.blocks and b.blocks:
        return _within_blocks(a, b)
    if min(len(a), len(b)) < 2:
        return None
    near_a, near_b = map(mean, shifted([a.values, b.values]))
    return summed(near_a - near_b, [(one.squared_error, len(one) - 1) for one in (a, b)])


def pooled(a: BootMeans, b: BootMeans) -> Estimate:
    """`a` less `b`, by Student: where boots are few, and both sides are equally noisy."""
    spread, df = pooled_variance([a.values, b.values])
    error = math.sqrt(spread * (1 / len(a) + 1 / len(b)))
    return Estimate(mean(a.values) - mean(b.values), error, df)


def summed(difference: float, parts: Sequence[tuple[float, float]]) -> Estimate:
    """From the independent parts of its variance, each with its degrees of freedom."""
    errors, dfs = [error for error, _ in parts], [df for _, df in parts]
    return Estimate(difference, math.sqrt(sum(errors)), welch_df(errors, dfs) if any(errors) else 1)


def _within_blocks(a: BootMeans, b: BootMeans) -> Estimate | None:
    """The two-way fit of block and side. With one boot of each a block, it is the paired t-test."""
    block = codes_of([*a.blocks, *b.blocks])
    cell, cells = 2 * block + (np.arange(len(block)) >= len(a)), 2 * int(block.max() + 1)
    values = np.concatenate([a.values, b.values]) - a.values[0]
    sizes = np.bincount(cell, minlength=cells).reshape(-1, 2)
    means = np.bincount(cell, values, cells).reshape(-1, 2) / np.maximum(sizes, 1)
    shared = sizes.min(axis=1) > 0
    df = int(sizes[shared].sum() - shared.sum()) - 1
    if df < 1:
        return None
    steps, weights = means[:, 0] - means[:, 1], sizes.prod(axis=1) / sizes.sum(axis=1)
    difference = float(weights @ steps / weights.sum())
    squares = (
        shared[block] @ (values - means.ravel()[cell]) ** 2 + weights @ (steps - difference) ** 2
    )
    error = math.sqrt(squares / df / weights.sum())
    return Estimate(difference, error if error > 1e-14 * np.abs(a.values).max() else 0, df)


def difference_of(values: Array, base: Array) -> tuple[float, float | None, float | None]:
    """With its interval, where each side has a spread."""
    found = contrast(BootMeans(values), BootMeans(base))
    return (
        (found.difference, *found.interval()) if found else (mean(values) - mean(base), None, None)
    )
