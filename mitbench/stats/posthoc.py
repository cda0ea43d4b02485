"""Which pairs of configs differ. Every method takes groups of unequal size."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from statistics import harmonic_mean

import numpy as np
from scipy import stats
from scipy.special import fdtrc, fdtri

from mitbench.stats import studentized_range, waller_duncan
from mitbench.stats.letters import letter_groups
from mitbench.stats.moments import mean, pooled_variance, shifted, variance, welch_df
from mitbench.stats.omnibus import NO_BLOCKS, anova, too_thin
from mitbench.stats.results import ALPHA, Array, Pair, PostHoc


class _Unavailable(Exception):
    pass


class _Data:
    def __init__(self, groups: dict[str, Array], hosts: int) -> None:
        self.groups, self.k, self.hosts = groups, len(groups), hosts
        self.means = dict(zip(groups, map(mean, shifted(list(groups.values()))), strict=True))
        self.ranked = sorted(groups, key=lambda name: -self.means[name])

    @cached_property
    def pooled(self) -> tuple[float, int]:
        mean_square, df = pooled_variance(list(self.groups.values()), self.hosts)
        if mean_square == 0:
            raise _Unavailable("the values never vary within a config")
        return mean_square, df

    def pooled_error(self, pair: Pair) -> float:
        return math.sqrt(self.pooled[0] * sum(1 / len(self.groups[n]) for n in (pair.a, pair.b)))

    @cached_property
    def harmonic_error(self) -> float:
        """A difference's standard error, as if all groups had their harmonic mean size."""
        return math.sqrt(2 * self.pooled[0] / harmonic_mean(map(len, self.groups.values())))

    @cached_property
    def waller_t(self) -> float:
        f = anova(list(self.groups.values()), self.hosts).f or 0
        return waller_duncan.critical_t(f, self.k - 1, self.pooled[1])


def _decide(pair: Pair, p: float, reach: float | None = None) -> Pair:
    if reach is not None:
        pair = replace(pair, low=pair.diff - reach, high=pair.diff + reach)
    return replace(pair, p=p, significant=p < ALPHA)


def _by_range(pair: Pair, error: float, k: int, df: float) -> Pair:
    unit = error / math.sqrt(2)
    p = studentized_range.survival(abs(pair.diff) / unit, k, df)
    return _decide(pair, p, studentized_range.critical(ALPHA, k, df) * unit)


def _tukey(data: _Data, pair: Pair) -> Pair:
    return _by_range(pair, data.pooled_error(pair), data.k, data.pooled[1])


def _games_howell(data: _Data, pair: Pair) -> Pair:
    both = data.groups[pair.a], data.groups[pair.b]
    errors = [variance(group) / len(group) for group in both]
    if min(map(len, both)) < 2 or not any(errors):
        raise _Unavailable("a config has a single value, or two have values that never vary")
    df = welch_df(errors, [len(group) - 1 for group in both])
    return _by_range(pair, math.sqrt(sum(errors)), data.k, df)


def _scheffe(data: _Data, pair: Pair) -> Pair:
    error, df = data.pooled_error(pair), (data.k - 1, data.pooled[1])
    p = float(fdtrc(*df, (pair.diff / error) ** 2 / df[0]))
    return _decide(pair, p, error * math.sqrt(df[0] * fdtri(*df, 1 - ALPHA)))


def _duncan(data: _Data, pair: Pair) -> Pair:
    """A pair differs only if every range of ranked means that holds it does."""
    first, last = sorted(map(data.ranked.index, (pair.a, pair.b)))

    def p_of_range(start: int, end: int) -> float:
        span = data.means[data.ranked[start]] - data.means[data.ranked[end]]
        q = span / data.harmonic_error * math.sqrt(2)
        tail = studentized_range.survival(q, end - start + 1, data.pooled[1])
        return float(1 - (1 - tail) ** (1 / (end - start)))

    ranges = ((start, end) for start in range(first + 1) for end in range(last, data.k))
    return _decide(pair, max(p_of_range(*ends) for ends in ranges))


def _waller_duncan(data: _Data, pair: Pair) -> Pair:
    """A rule for deciding, which has no p-value."""
    reach = data.harmonic_error * data.waller_t
    limits = replace(pair, low=pair.diff - reach, high=pair.diff + reach)
    return replace(limits, significant=abs(pair.diff) > reach)


def _dscf(data: _Data, pair: Pair) -> Pair:
    """Dwass, Steel, Critchlow and Fligner: each pair is ranked by itself."""
    a, b = data.groups[pair.a], data.groups[pair.b]
    if len(a) == len(b) == 1:
        raise _Unavailable("two configs have a single value each")
    ranks = stats.rankdata(np.concatenate([a, b]))
    spread = len(a) * len(b) / len(ranks) * ranks.var(ddof=1)
    z = (ranks[: len(a)] - ranks.mean()).sum() / math.sqrt(spread) if spread else 0
    return _decide(pair, studentized_range.survival(abs(z) * math.sqrt(2), data.k, math.inf))


_METHODS: dict[str, Callable[[_Data, Pair], Pair]] = {
    "tukey": _tukey,
    "games-howell": _games_howell,
    "scheffe": _scheffe,
    "duncan": _duncan,
    "waller-duncan": _waller_duncan,
    "dscf": _dscf,
}


def run_posthoc(method: str, groups: dict[str, Array], hosts: int = 1) -> PostHoc:
    data, names = _Data(groups, hosts), list(groups)
    plain = [
        Pair(a, b, data.means[a] - data.means[b])
        for position, b in enumerate(names)
        for a in names[position + 1 :]
    ]
    if reason := too_thin(list(groups.values()), hosts):
        return PostHoc(plain, None, reason)
    if hosts > 1 and method in ("games-howell", "dscf"):
        return PostHoc(plain, None, NO_BLOCKS)
    pairs = []
    for pair in plain:
        try:
            pairs.append(_METHODS[method](data, pair))
        except _Unavailable as error:
            pairs.append(pair)
            reason = str(error)
    if reason:
        return PostHoc(pairs, None, reason)
    different = [(pair.a, pair.b) for pair in pairs if pair.significant]
    return PostHoc(pairs, letter_groups(data.ranked, different))
