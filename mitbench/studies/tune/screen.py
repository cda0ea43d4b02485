"""The default search: screening designs on the logarithm of the deviation.

Each short trial sets about half of the knobs, so it says something about all of them. Knobs whose
effect is clear are then fixed, which uncovers the smaller sources of noise for the next pass.
Knobs that need a boot change only between a few boots. Last, the choice and each set with one knob
changed are measured in the same series of boots, to find what matters for the noise of boot means.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from scipy.special import polygamma

from mitbench.knobs.catalogue import KNOBS
from mitbench.stats.screening import orthogonal
from mitbench.studies.tune.search import Search, log_deviation

Batch = tuple[str, ...]
"""Knobs that are switched together."""

# In standard errors.
_CLEAR, _SEEMS_HARMFUL = 2.3, -0.8
_SAMPLES_A_PASS, _BOOTS = 100, 4
# How much less the boot means must deviate with a knob changed, for that to stay.
_BETTER_BY = 2.0


def screen(search: Search) -> None:
    essential = search.best = search.usable(search.of_group("essential"))
    batches = _batches([name for name in search.available if name not in essential])
    evidence: dict[Batch, list[float]] = defaultdict(list)
    for _ in range(1 if search.fast else 2):
        fixed = [batch for batch in batches if abs(_score(evidence[batch])) >= _CLEAR]
        on = [*essential, *(name for one in fixed if _score(evidence[one]) > 0 for name in one)]
        free = [batch for batch in batches if batch not in fixed]
        if not free:
            break
        for batch, score in _one_pass(search, on, free).items():
            evidence[batch].append(score)
        chosen = [name for batch in batches if _is_kept(batch, evidence[batch]) for name in batch]
        search.best = search.usable((*essential, *chosen))
        if search.stop_at and _is_good_enough(search):
            return
    if search.may_reboot and not search.fast:
        _between_boots(search, [batch for batch in batches if not KNOBS[batch[0]].at_boot])


def _batches(names: list[str]) -> list[Batch]:
    on_top = tuple(name for name in names if KNOBS[name].needs)
    return [(name,) for name in names if name not in on_top] + ([on_top] if on_top else [])


def _score(scores: list[float]) -> float:
    """How clearly a knob helps. An earlier pass may have had its effect drowned by others."""
    return max(sum(scores) / math.sqrt(len(scores)), scores[-1], key=abs) if scores else 0


def _is_kept(batch: Batch, scores: list[float]) -> bool:
    """A harmless knob gets the benefit of the doubt: it may quieten what a boot brings with it."""
    return _score(scores) > (_CLEAR if _has_a_price(batch) else _SEEMS_HARMFUL)


def _has_a_price(batch: Batch) -> bool:
    return any(KNOBS[name].changes_cost or KNOBS[name].group == "dangerous" for name in batch)


def _rows(search: Search, free: list[Batch]) -> Iterator[list[Batch]]:
    """Each row shares its boot with its mirror image, so no boot's luck passes for an effect."""
    at_boot, later = ([one for one in free if KNOBS[one[0]].at_boot == side] for side in (1, 0))
    later.sort(key=lambda _: search.chance.random())
    boots = dict.fromkeys(orthogonal(len(at_boot)))
    rows = orthogonal(len(later))
    rows *= -(-len(boots) // len(rows))
    for number, boot in enumerate(boots):
        flags = [batch for batch, on in zip(at_boot, boot, strict=True) if on]
        for row in rows[number :: len(boots)]:
            for side in (True, False):
                yield [*flags, *(one for one, on in zip(later, row, strict=True) if on == side)]


def _one_pass(search: Search, on: list[str], free: list[Batch]) -> dict[Batch, float]:
    rows = list(_rows(search, free))
    samples = max(4, min(12, _SAMPLES_A_PASS // len(rows)))
    design, logs = [], []
    for row in rows:
        knobs = search.usable([*on, *(name for batch in row for name in batch)])
        values = search.run(knobs, samples, search.warmups).values
        if (log := log_deviation(values.values())) is not None:
            design.append([1.0, *(batch[0] in knobs for batch in free)])
            logs.append(log)
    if not logs:
        return {}
    inverse = np.linalg.pinv(np.array(design))
    effects = inverse @ logs
    # What chance alone gives for normal values, or the residuals, where those say that it is more.
    variance = float(polygamma(1, (samples - 1) / 2)) / 4
    if (spare := len(logs) - np.linalg.matrix_rank(np.array(design))) >= 4:
        variance = max(variance, float(((logs - np.array(design) @ effects) ** 2).sum() / spare))
    errors = np.sqrt(variance * (inverse**2).sum(axis=1))
    varied = np.ptp(np.array(design), axis=0) > 0
    return {one: float(-effects[n] / errors[n]) for n, one in enumerate(free, 1) if varied[n]}


def _is_good_enough(search: Search) -> bool:
    log = log_deviation(search.run(search.best, 15, search.warmups).values.values())
    return log is not None and math.exp(log) <= search.stop_at


def _between_boots(search: Search, batches: list[Batch]) -> None:
    """A knob that is off may quieten the boots, and one that is on may freeze a boot's luck."""
    chosen = set(search.best)
    arms = {(): chosen} | {batch: chosen ^ set(batch) for batch in batches}
    means: dict[Batch, dict[str, list[float]]] = {arm: defaultdict(list) for arm in arms}
    for _ in range(_BOOTS if batches else 0):
        for position, arm in enumerate(sorted(arms, key=lambda _: search.chance.random())):
            finding = search.run(arms[arm], 2, search.warmups, fresh=position == 0)
            for workload, values in finding.values.items():
                means[arm][workload].append(statistics.fmean(values))
    logs = {arm: log_deviation(own.values()) for arm, own in means.items()}
    usual = logs.pop(())
    # Most arms differ from the choice in nothing that matters, so their middle is its better guess.
    usual = statistics.median([log for log in (usual, *logs.values()) if log is not None] or [0])
    for batch, log in logs.items():
        is_a_new_price = _has_a_price(batch) and batch[0] not in chosen
        if log is not None and log < usual - math.log(_BETTER_BY * (1.5 if is_a_new_price else 1)):
            chosen ^= set(batch)
    search.best = search.usable(chosen)
