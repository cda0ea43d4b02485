"""`boots: auto`: which workloads of which configs have no verdict yet."""

from collections import defaultdict
from collections.abc import Iterator

from mitbench.stats import sequential
from mitbench.stats.contrast import BootMeans
from mitbench.stats.nights import Key, Night
from mitbench.stopping import FIRST_LOOK, Stopping
from mitbench.units import choose_direction


def unsettled(night: Night, target: str, rule: Stopping) -> Iterator[Key]:
    """What has never given a sample is not among them, since more boots would not help."""
    every: dict[tuple[str, str], list[Key]] = defaultdict(list)
    for key in night.readings:
        if key.target == target and night.measured(key):
            every[key.workload, key.metric].append(key)
    level = sequential.level_for(rule.most_rounds)
    for keys in every.values():
        readings = {key.config: night.readings[key] for key in keys}
        sides = {name: BootMeans(one.boots.values, one.rounds) for name, one in readings.items()}
        series, _ = sequential.by_round(sides)
        for key in keys:
            baseline, own = night.baselines[target, key.config], readings[key.config]
            if key.config == baseline or baseline not in readings:
                continue
            step, rounds = sequential.estimate(series, key.config, baseline) or (None, 0)
            gain = step and (
                -step if choose_direction(own.better, own.unit, None) == "lower" else step
            )
            if not (
                gain and rounds >= FIRST_LOOK and sequential.is_settled(gain, rule.percent, level)
            ):
                yield key
