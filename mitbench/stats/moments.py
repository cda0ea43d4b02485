"""Means and variances that know rounding error from real variation."""

import numpy as np

from mitbench.stats.results import Array


def shifted(groups: list[Array]) -> list[Array]:
    """Moved towards zero together, which keeps the digits in which large values differ."""
    origin = min((group[np.abs(group).argmin()] for group in groups), key=abs)
    return [group - origin for group in groups]


def mean(values: Array) -> float:
    origin = values[np.abs(values).argmin()]
    return float(origin + (values - origin).mean())


def is_constant(values: Array) -> bool:
    return bool(np.ptp(values) <= 4 * np.finfo(float).eps * np.abs(values).max())


def variance(values: Array) -> float:
    return 0.0 if is_constant(values) else float((values - values[0]).var(ddof=1))


def pooled_variance(groups: list[Array], hosts: int = 1) -> tuple[float, int]:
    """The mean square within the groups, and its df. `hosts` had their levels taken out."""
    df = sum(len(group) - 1 for group in groups) - (hosts - 1)
    return sum(variance(group) * (len(group) - 1) for group in groups) / df, df


def welch_df(variances: list[float], dfs: list[float]) -> float:
    """Welch and Satterthwaite's degrees of freedom for a sum of independent variances."""
    total = sum(variances)
    return 1 / sum((part / total) ** 2 / df for part, df in zip(variances, dfs, strict=True))
