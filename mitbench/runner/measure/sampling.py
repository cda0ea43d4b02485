"""Whether a workload needs another sample in this boot. Pure."""

import statistics

from mitbench.schema import Sampling


def wants_more(sampling: Sampling, taken: list[float | None]) -> bool:
    """`taken` has each sample's first metric, or None where it failed."""
    if len(taken) < sampling.min:
        return True
    values = [value for value in taken if value is not None]
    if len(taken) >= sampling.max or not values:
        return False
    if len(values) < 2:
        return True
    return statistics.stdev(values) * 100 > sampling.deviation * abs(statistics.fmean(values))
