"""Means and variances that know rounding error from real variation."""

import numpy as np

from mitbench.stats.results import Array


def mean(values: Array) -> float:
    # Subtracting one of the values first keeps the digits in which large values differ.
    return float(values[0] + (values - values[0]).mean())


def is_constant(values: Array) -> bool:
    return bool(np.ptp(values) <= 4 * np.finfo(float).eps * np.abs(values).max())


def variance(values: Array) -> float:
    return 0.0 if is_constant(values) else float((values - values[0]).var(ddof=1))


def pooled_variance(groups: list[Array]) -> tuple[float, int]:
    """The mean square within the groups, and its degrees of freedom."""
    df = sum(len(group) - 1 for group in groups)
    return sum(variance(group) * (len(group) - 1) for group in groups) / df, df


def welch_df(variances: list[float], dfs: list[float]) -> float:
    """Welch and Satterthwaite's degrees of freedom for a sum of independent variances."""
    total = sum(variances)
    return 1 / sum((part / total) ** 2 / df for part, df in zip(variances, dfs, strict=True))
