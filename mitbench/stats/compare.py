"""One config against the baseline: the change, its interval and the verdict."""

import math
from bisect import bisect_left
from dataclasses import replace

import numpy as np
from scipy.special import stdtr, stdtrit

from mitbench.stats.blocks import contrast
from mitbench.stats.moments import mean, shifted, variance, welch_df
from mitbench.stats.results import ALPHA, Array, Comparison, Points, Verdict
from mitbench.units import Better

_POWER = 0.8
MOST_REPLICATES = 10_000


def t_critical(df: float) -> float:
    return float(stdtrit(df, 1 - ALPHA / 2))


def percent(ratio: float) -> float:
    return (ratio - 1) * 100


def verdict(low: float, high: float, margin: float) -> Verdict:
    if -margin <= low and high <= margin:
        return "equivalent"
    if high < 0:
        return "worse"
    return "better" if low > 0 else "inconclusive"


def compare(
    config: str, values: Array, base: Array, better: Better, margin: float, log: bool = False
) -> Comparison:
    """Welch's test on the replicates, and the interval for their ratio that agrees with it."""
    top, bottom = (values, base) if better == "higher" else (base, values)
    result = _change(config, _centre(values, log), _centre(base, log), better)
    if min(len(values), len(base)) < 2:
        return replace(result, reason="a single value has no spread; measure at least two boots")
    if log:
        top, bottom = np.log(top), np.log(bottom)
    errors = [variance(top) / len(top), variance(bottom) / len(bottom)]
    if not any(errors):
        return replace(
            result, reason="the values never vary, so the noise is unknown; record more digits"
        )
    df = welch_df(errors, [len(top) - 1, len(bottom) - 1])
    near_top, near_bottom = map(mean, shifted([top, bottom]))
    difference, error = near_top - near_bottom, math.sqrt(sum(errors))
    result = replace(result, p=float(2 * stdtr(df, -abs(difference) / error)))
    if result.change_pct is None:
        return result
    t = t_critical(df)
    if log:
        limits = _exp(difference - t * error), _exp(difference + t * error)
        noise = math.sqrt(variance(top) + variance(bottom))
    else:
        limits = _fieller(mean(top), mean(bottom), errors[0], errors[1], t)
        noise = math.sqrt(variance(top) + variance(bottom)) / mean(bottom)
    if limits[1] == math.inf:
        result = replace(result, reason="the noise is as large as the values; measure more boots")
    else:
        low, high = map(percent, limits)
        result = replace(result, low_pct=low, high_pct=high, verdict=verdict(low, high, margin))
    if result.verdict == "inconclusive":
        have = min(len(values), len(base))
        needed = _replicates_needed(result.change_pct or 0, noise * 100, margin, have)
        result = replace(result, boots_needed=needed)
    return result


def difference_of(values: Array, base: Array) -> tuple[float, float | None, float | None]:
    """With Welch's interval, where each side has a spread."""
    centre = mean(values) - mean(base)
    if min(len(values), len(base)) < 2:
        return centre, None, None
    errors = [variance(one) / len(one) for one in (values, base)]
    df = welch_df(errors, [len(values) - 1, len(base) - 1]) if any(errors) else 1
    reach = t_critical(df) * math.sqrt(sum(errors))
    return centre, centre - reach, centre + reach


def compare_in_pool(
    config: str, own: Points, base: Points, better: Better, margin: float
) -> Comparison:
    """Within each host. On logarithms where it can be, so that a host's speed cancels."""
    log = min(own.means.min(), base.means.min()) > 0
    values, others = (np.log(one.means) if log else one.means for one in (own, base))
    found = contrast(values, own.hosts, others, base.hosts)
    result = _change(config, mean(own.means), mean(base.means), better)
    if found is None or found.error < 1e-14 * np.abs(values).max():
        why = "the values never vary within a host" if found else "too few hosts ran both configs"
        return replace(result, reason=why)
    result = replace(result, p=float(2 * stdtr(found.df, -abs(found.difference) / found.error)))
    if not log:
        return replace(result, reason="a value is zero or negative, so there is no interval")
    centre = found.difference if better == "higher" else -found.difference
    reach = t_critical(found.df) * found.error
    change, low, high = (percent(_exp(min(centre + by, 199))) for by in (0, -reach, reach))
    result = replace(result, change_pct=change, low_pct=low, high_pct=high)
    result = replace(result, value_change_pct=percent(_exp(found.difference)))
    have, outcome = min(len(values), len(others)), verdict(low, high, margin)
    needed = _replicates_needed(change, 100 * found.error * math.sqrt(have), margin, have)
    return replace(
        result, verdict=outcome, boots_needed=needed if outcome == "inconclusive" else None
    )


def _centre(values: Array, log: bool) -> float:
    return math.exp(mean(np.log(values))) if log else mean(values)


def _exp(power: float) -> float:
    return math.exp(power) if power < 200 else math.inf


def _change(config: str, centre: float, base: float, better: Better) -> Comparison:
    top, bottom = (centre, base) if better == "higher" else (base, centre)
    has_ratio = bottom > 0 and top >= 0
    return Comparison(
        config,
        change_pct=percent(top / bottom) if has_ratio else None,
        value_change_pct=percent(centre / base) if base > 0 else None,
        difference=centre - base,
        reason=None if has_ratio else "a mean is zero or negative, so there is no percentage",
    )


def _fieller(
    top: float, bottom: float, top_error: float, bottom_error: float, t: float
) -> tuple[float, float]:
    """The ratios r for which a t-test accepts top = r * bottom. Errors are squared."""
    ratio = top / bottom
    top_part, bottom_part = (t * t * error / bottom / bottom for error in (top_error, bottom_error))
    if bottom_part >= 1:
        return 0, math.inf
    reach = math.sqrt(top_part * (1 - bottom_part) + ratio * ratio * bottom_part)
    return max(0, (ratio - reach) / (1 - bottom_part)), (ratio + reach) / (1 - bottom_part)


def _replicates_needed(change: float, noise: float, margin: float, have: int) -> int | None:
    """Per config, for an 80% chance of a verdict if the change and the noise stay as they are."""
    room = max(abs(change), margin - abs(change))

    def settles(n: int) -> bool:
        df = 2 * (n - 1)
        return bool((t_critical(df) + stdtrit(df, _POWER)) * noise / math.sqrt(n) <= room)

    candidates = range(have + 1, MOST_REPLICATES + 1)
    position = bisect_left(candidates, True, key=settles)
    return candidates[position] if position < len(candidates) else None
