"""A config's performance as a share of its baseline's, in which the luck of a night cancels."""

import math
from dataclasses import replace

import numpy as np

from mitbench.stats.contrast import BootMeans
from mitbench.stats.nights import Key, Night, Reading, in_rounds
from mitbench.units import Better, choose_direction


def share_of(night: Night, key: Key, baseline: str, fallback: Better | None) -> Reading | None:
    """None where either lacks samples, or where there is no ratio."""
    own, base = night.measured(key), night.measured(key._replace(config=baseline))
    if not (own and base) or own.unit != base.unit:
        return None
    better = choose_direction(own.better, own.unit, fallback)
    if better is None or min(own.boots.values.min(), base.boots.values.min()) <= 0:
        return None
    a, b = (one.boots.logs() for one in in_rounds(own, base))
    logs = _paired(a, b)
    shares = np.exp((_apart(a, b) if logs is None else logs) * (1 if better == "higher" else -1))
    return replace(own, boots=BootMeans(shares), unit="", better="higher", rounds=())


def cost_pct(share: float) -> float:
    return 100 * (1 - share)


def _paired(a: BootMeans, b: BootMeans) -> np.ndarray | None:
    """By round, or by host."""
    own, base = (one.block_means() if one.blocks else {} for one in (a, b))
    steps = [own[block] - base[block] for block in own if block in base]
    return np.array(steps) if len(steps) > 1 else None


def _apart(a: BootMeans, b: BootMeans) -> np.ndarray:
    """The boots of the noisier side, spread out so that their mean has the error of both."""
    errors = [one.squared_error if len(one) > 1 else 0 for one in (a, b)]
    noisier = a.values if errors[0] >= errors[1] else -b.values
    stretch = math.sqrt(sum(errors) / max(errors)) if any(errors) else 0
    return np.asarray(a.values.mean() - b.values.mean() + stretch * (noisier - noisier.mean()))
