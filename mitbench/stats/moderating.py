"""Variances of many series, each drawn towards the others', after Smyth (2004)."""

import numpy as np
from scipy.special import digamma, polygamma

from mitbench.stats.results import Array

# Series are never quite alike, whatever a few degrees of freedom say.
_PRIOR_DFS = np.arange(0.5, 20.5, 0.5)
_LEAST_SERIES = 4


def moderated(variances: Array, dfs: Array) -> tuple[Array, Array]:
    """Also returns their degrees of freedom."""
    varies = variances > 0
    if varies.sum() < _LEAST_SERIES:
        return variances, dfs
    halves = dfs[varies] / 2
    logs = np.log(variances[varies]) - digamma(halves) + np.log(halves)
    excess = logs.var(ddof=1) - polygamma(1, halves).mean()
    prior_df = _PRIOR_DFS[np.abs(polygamma(1, _PRIOR_DFS / 2) - excess).argmin()]
    prior = np.exp(logs.mean() + digamma(prior_df / 2) - np.log(prior_df / 2))
    return (prior_df * prior + dfs * variances) / (prior_df + dfs), dfs + prior_df
