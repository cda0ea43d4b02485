"""Where along an order one step down lies, when neither the levels nor the noise are known."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from mitbench.stats.results import Array

# The prior variance of a step, in squared standard deviations of a boot.
_PRIOR = 9


@dataclass(frozen=True)
class Belief:
    chances: Array
    """Given that there is a step, for each place that it is the first one after it."""
    factor: float
    """Bayes', of a step anywhere against none."""


def weigh(places: NDArray[np.intp], values: Array, size: int) -> Belief:
    """Each boot has a place under `size`, and a value of which lower is worse.

    Only the places between the first and the last that were booted have a chance.
    """
    n, values = len(values), values - values.mean()
    inside = slice(int(places.min()), int(places.max()))
    before = np.cumsum(np.bincount(places, minlength=size))[inside]
    sums = np.cumsum(np.bincount(places, values, size))[inside]
    balance = before * (n - before) / n
    loss, shrunk = sums / balance, _PRIOR * balance / (1 + _PRIOR * balance)
    total = float(values @ values) or 1e-300
    rest = total - shrunk * balance * loss**2
    logs = (
        -np.log1p(_PRIOR * balance) / 2
        - (n - 1) / 2 * np.log(rest / total)
        + log_ndtr(loss * np.sqrt(shrunk * balance * (n - 1) / rest))
    )
    weights, chances = np.exp(logs - logs.max()), np.zeros(size)
    chances[inside.start + 1 : inside.stop + 1] = weights / weights.sum()
    return Belief(chances, float(2 * weights.mean() * np.exp(min(logs.max(), 200))))
