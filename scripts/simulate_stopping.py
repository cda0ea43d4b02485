#!/usr/bin/env python3
"""How right and how quick `boots: auto` and `run --gate` are, through the real schedulers.

Exits with 1 unless the plain rows meet their goals.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parent.parent))

from mitbench.stats.analysis import analyse
from mitbench.stats.results import Options
from mitbench.studies.gate import Rules
from mitbench.studies.rounds import Extent
from mitbench.studies.same_night import judge_night
from tests.planted import REBOOT_SECONDS, REFERENCE, Planted, Weather, night_with

RUNS = {
    "5 boots": (5, Weather(0.3)),
    "10 boots": (10, Weather(0.3)),
    "`auto`": ("auto", Weather(0.3)),
    "`auto`, heavy tails": ("auto", Weather(0.3, heavy_tails=True)),
    "`auto`, steps of 1%": ("auto", Weather(1)),
    "`auto`, one slow boot": ("auto", Weather(0.3, slow_boot=12)),
}
NIGHTS = {
    "plain": Weather(),
    "heavy tails": Weather(heavy_tails=True),
    "steps of 0.3%": Weather(0.3),
    "steps of 1%": Weather(1),
    "one slow boot": Weather(slow_boot=12),
}
# A series takes 12 s in each boot: a warm-up and three samples.
SAMPLE_SECONDS = 3
FIVE_BOOTS = 5 * (REBOOT_SECONDS + 100 * 4 * SAMPLE_SECONDS)


def runs(boots, weather, seeds):
    """Minutes; the shares of right and of false verdicts; and the worst cell's coverage."""
    minutes, right, false, covered = [], [], [], defaultdict(list)
    for seed in seeds:
        host = Planted(REFERENCE, seed, weather).run(boots, Extent())
        minutes.append(host.seconds / 60)
        for series in analyse(host.samples(), Options()).series:
            for one in series.comparisons:
                truth = REFERENCE[series.workload][2 + "abc".index(one.config)]
                right.append(one.verdict == ("worse" if truth else "equivalent"))
                false += [] if truth else [one.verdict in ("worse", "better")]
                covered[series.workload, one.config].append(one.low_pct <= truth <= one.high_pct)
    return fmean(minutes), fmean(right), fmean(false), min(map(fmean, covered.values()))


def nights(loss, weather, seeds):
    """The shares of exit 1 and of exit 3, and the time as a share of five boots of one kernel."""
    exits, seconds = [], []
    for seed in seeds:
        host = Planted(night_with(loss), seed, weather, SAMPLE_SECONDS).run(5, Extent(gate=2))
        night = host.night()
        exits.append(judge_night(night, night.stopping, Rules()).exit)
        seconds.append(host.seconds)
    return exits.count(1) / len(exits), exits.count(3) / len(exits), fmean(seconds) / FIVE_BOOTS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500, help="The harder rows get a fifth.")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.seed * 10**6, options.seed * 10**6 + options.trials)
    few = seeds[: len(seeds) // 5 or 1]
    print("| Run | Minutes | Right | False | Worst cell's coverage |\n|---|--:|--:|--:|--:|")
    for name, setting in RUNS.items():
        minutes, right, false, coverage = runs(*setting, seeds if name == "`auto`" else few)
        print(
            f"| {name} | {minutes:.0f} | {right:.1%} | {false:.1%} | {coverage:.1%} |", flush=True
        )
        if name == "`auto`":
            is_met = minutes <= 180 and right >= 0.95 and false <= 0.01 and coverage >= 0.95
    print("\n| Night | Quiet: exit 1 | Exit 3 | Time | 5% caught | Time | 10% caught |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, weather in NIGHTS.items():
        own = seeds if name == "plain" else few
        (red, missing, time), small, large = (nights(loss, weather, own) for loss in (0, 5, 10))
        caught = f"{small[0]:.1%} | {small[2]:.2f} | {large[0]:.1%}"
        print(f"| {name} | {red:.1%} | {missing:.1%} | {time:.2f} | {caught} |", flush=True)
        if name == "plain":
            is_met &= red <= 0.01 and small[0] >= 0.95 and large[0] >= 0.99 and time <= 1
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
