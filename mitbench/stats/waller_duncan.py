"""The critical t of Waller and Duncan's Bayes rule (1969)."""

import math

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import stdtr

K_RATIO = 100
_LARGEST_T = 1e3


def critical_t(f: float, df_between: int, df_within: int) -> float:
    """The t at which a difference's expected gain is K_RATIO times its expected loss.

    The expectation runs over x, the true ratio of the variance between groups to that within.
    """
    df = df_between + df_within
    excess = np.exp(np.linspace(-20, math.log(max(f, 1)) + 40, 3000))
    x = 1 + excess
    spread = df_within + df_between * f / x
    log_weights = (
        1.5 * np.log(excess) - (df_between + 3) / 2 * np.log(x) - (df - 1) / 2 * np.log(spread)
    )
    weights = np.exp(log_weights - log_weights.max())
    shrink = np.sqrt(df * excess / (x * spread))

    def expected_excess(t: float) -> float:
        z = t * shrink
        return float(weights @ ((df + z * z) / (df - 1) * stats.t.pdf(z, df) + z * stdtr(df, z)))

    def balance(t: float) -> float:
        return expected_excess(t) - K_RATIO * expected_excess(-t)

    return float(brentq(balance, 0, _LARGEST_T)) if balance(_LARGEST_T) > 0 else _LARGEST_T
