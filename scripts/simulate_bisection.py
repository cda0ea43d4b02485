#!/usr/bin/env python3
"""How many boots `mitbench bisect` needs, and how often it is wrong, through its real scheduler.

Exits with 1 unless the first table meets its goals, and at most 1% name a culprit without a step.
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.planted import PlantedOrder, Weather

# By the number of kernels, and the step in standard deviations: the most boots before confirming.
GOALS = {64: {1: 115, 2: 36, 3: 22, 5: 16}, 1024: {1: 150, 2: 46, 3: 28, 5: 20}}
WEATHERS = {
    "heavy tails": Weather(heavy_tails=True),
    "3% of boots are 8 deviations slow": Weather(slow_boot=33),
    "a drift of 0.05 deviations a boot": Weather(step=0.05),
}


def searches(seeds, *shape, **keys):
    """The mean boots before the first confirmation and in all, and the shares right and wrong."""
    rows = []
    for seed in seeds:
        result = (host := PlantedOrder(*shape, seed, **keys)).run()
        phases = [point["phase"] for point in result["points"]] + ["confirmation"]
        is_found = result["verdict"] == "found"
        is_right = is_found and host.has_step and result["range"][1] == str(host.culprit)
        rows.append((phases.index("confirmation"), result["boots"], is_right, is_found > is_right))
    return map(fmean, zip(*rows, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    seeds, is_met = range(options.seed * 10**6, options.seed * 10**6 + options.trials), True
    print("| Kernels | Step | Boots to search | In all | Right | Wrong | No step: boots | Named |")
    print("|--:|--:|--:|--:|--:|--:|--:|--:|")
    for size, goals in GOALS.items():
        for step, goal in goals.items():
            boots, total, right, wrong = searches(seeds, size, step)
            _, quiet, _, named = searches(seeds, size, step, has_step=False)
            shares = f"{right:.1%} | {wrong:.1%} | {quiet:.0f} | {named:.1%}"
            print(f"| {size:,} | {step} | {boots:.1f} | {total:.0f} | {shares} |", flush=True)
            is_met &= boots <= goal and right >= 0.95 and named <= 0.01
    print("\n| 1,024 kernels and a step of 3, with | Boots in all | Right | Wrong |")
    print("|---|--:|--:|--:|")
    for name, weather in WEATHERS.items():
        _, total, right, wrong = searches(seeds, 1024, 3, weather=weather)
        print(f"| {name} | {total:.0f} | {right:.1%} | {wrong:.1%} |", flush=True)
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
