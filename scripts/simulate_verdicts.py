#!/usr/bin/env python3
"""How often mitbench's verdicts are wrong, on simulated boots, beside a t-test on pooled samples.

Each trial goes through the same analysis as `mitbench report`. Exits with 1 if a goal is missed.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from scipy import stats

from mitbench.samples import Samples, tidy
from mitbench.stats.analysis import analyse
from mitbench.stats.results import Options

BETWEEN_BOOTS, WITHIN_A_BOOT, SAMPLES = 0.01, 0.005, 10


def simulate(random: np.random.Generator, trials: int, boots: int, change: float) -> list[float]:
    """The shares of trials with p < 0.05, the truth in the interval, and a pooled p < 0.05."""
    shape = (trials, 2, boots, SAMPLES)
    luck = random.normal(0, BETWEEN_BOOTS, (*shape[:3], 1))
    level = np.array([1, 1 + change / 100]).reshape(1, 2, 1, 1)
    values = 1000 * level * (1 + luck + random.normal(0, WITHIN_A_BOOT, shape))
    trial, config, boot, _ = np.indices(shape).reshape(4, -1)
    frame = pd.DataFrame(
        {"workload": trial, "config": config, "boot": boot, "value": values.ravel()}
    )
    analysis = analyse(Samples(tidy(frame), "simulation"), Options(better="higher"))
    results = [series.comparisons[0] for series in analysis.series]
    pooled = stats.ttest_ind(*values.reshape(trials, 2, -1).swapaxes(0, 1), axis=1).pvalue
    return [
        float(np.mean([result.p < 0.05 for result in results])),
        float(np.mean([result.low_pct <= change <= result.high_pct for result in results])),
        float(np.mean(pooled < 0.05)),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random = np.random.default_rng(options.seed)
    print("| True change | Boots | p < 0.05 | Interval holds the truth | Pooled t-test: p < 0.05 |")
    print("|---|--:|--:|--:|--:|")
    missed = False
    for change, boots in ((0, 3), (0, 5), (0, 10), (-3, 5)):
        found, covered, pooled = simulate(random, options.trials, boots, change)
        print(f"| {change}% | {boots} | {found:.1%} | {covered:.1%} | {pooled:.1%} |")
        missed |= (found < 0.95 if change else found > 0.06) or not 0.93 <= covered <= 0.98
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
