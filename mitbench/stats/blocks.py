"""The hosts of a pool as blocks: configs are compared within each host, never across two."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mitbench.stats.results import Array

Hosts = Sequence[str]


class Contrast(NamedTuple):
    difference: float
    error: float
    df: int


def contrast(values: Array, hosts: Hosts, base: Array, base_hosts: Hosts) -> Contrast | None:
    """The two-way fit of host and config. With one round a host, it is the paired t-test."""
    own, other = _by_host(values, hosts), _by_host(base, base_hosts)
    pairs = [(own[host], other[host]) for host in own if host in other]
    df = sum(len(a) + len(b) - 1 for a, b in pairs) - 1
    if df < 1:
        return None
    steps = np.array([a.mean() - b.mean() for a, b in pairs])
    weights = np.array([len(a) * len(b) / (len(a) + len(b)) for a, b in pairs])
    difference = float(np.average(steps, weights=weights))
    squares = sum(float(((cell - cell.mean()) ** 2).sum()) for pair in pairs for cell in pair)
    squares += float(weights @ (steps - difference) ** 2)
    return Contrast(difference, math.sqrt(squares / df / weights.sum()), df)


def _by_host(values: Array, hosts: Hosts) -> dict[str, Array]:
    names = np.array(hosts, object)
    return {host: values[names == host] for host in dict.fromkeys(hosts)}


def levelled(groups: Sequence[tuple[Array, Hosts]]) -> list[Array]:
    """Each group's values, which are positive, as an average host would have given them."""
    effects = host_effects([(np.log(values), hosts) for values, hosts in groups])
    return [values / np.exp([effects[host] for host in hosts]) for values, hosts in groups]


def host_effects(groups: Sequence[tuple[Array, Hosts]]) -> dict[str, float]:
    """How far each host lies above the others, apart from what the groups explain."""
    names = list(dict.fromkeys(host for _, hosts in groups for host in hosts))
    marks = [np.array([[host == name for name in names] for host in on], float) for _, on in groups]
    design = np.concatenate([mark - mark.mean(axis=0) for mark in marks])
    response = np.concatenate([values - values.mean() for values, _ in groups])
    return dict(zip(names, np.linalg.lstsq(design, response, rcond=None)[0].tolist(), strict=True))
