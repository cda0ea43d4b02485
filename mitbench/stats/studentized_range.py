"""The studentized range distribution, by quadrature on fixed grids.

scipy.stats.studentized_range gives the same numbers, but takes about 0.2 s for one series.
"""

import math
from functools import cache, lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.special import gammainccinv, gammaincinv, ndtr

from mitbench.stats.results import Array

_WIDEST = 16.0
_TAIL = 1e-14


@cache
def _range_tail(groups: int) -> CubicSpline:
    """The chance that `groups` standard normal values span more than w, as a function of w."""
    widths = np.linspace(0, _WIDEST, 1601)
    top, step = np.linspace(-9, 12, 421, retstep=True)
    density = np.exp(-top * top / 2) / math.sqrt(2 * math.pi)
    below = ndtr(top)
    within = below - ndtr(top - widths[:, None])
    tail = groups * step * (density * (below ** (groups - 1) - within ** (groups - 1))).sum(axis=1)
    return CubicSpline(widths, tail)


@lru_cache(maxsize=256)
def _scales(df: float) -> tuple[Array, Array]:
    """Nodes and weights for the distribution of an estimated standard deviation."""
    if df == math.inf:
        return np.ones(1), np.ones(1)
    least, most = (2 * inverse(df / 2, _TAIL) / df for inverse in (gammaincinv, gammainccinv))
    logs = np.linspace(math.log(least) / 2, math.log(most) / 2, 800 if df < 4 else 200)
    weights = np.exp(df * (logs - np.expm1(2 * logs) / 2))
    return np.exp(logs), weights / weights.sum()


def survival(q: float, groups: int, df: float) -> float:
    scales, weights = _scales(df)
    tail = _range_tail(groups)(np.minimum(q * scales, _WIDEST))
    return min(1.0, max(0.0, float(tail @ weights)))


@lru_cache(maxsize=4096)
def critical(alpha: float, groups: int, df: float) -> float:
    return float(brentq(lambda q: survival(q, groups, df) - alpha, 0, 1e4))
