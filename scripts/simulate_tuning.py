#!/usr/bin/env python3
"""Sets the strategies of `mitbench tune` side by side, on simulated hosts with planted noise.

Exits with 1 unless the default reaches greedy's true deviation in half its time, and claims a gain
on at most 5% of the hosts where no knob helps.
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean, geometric_mean

sys.path.insert(0, str(Path(__file__).parent.parent))

from mitbench.studies.tune.confirm import confirm
from mitbench.studies.tune.search import Search
from mitbench.studies.tune.strategies import find_best
from tests.noisy import AVAILABLE, NoisyHost


def tune(strategy, seed, seconds, planted=True):
    host = NoisyHost(seed, seconds, planted)
    search = Search(host.measure, AVAILABLE, seed, may_reboot=True)
    best = find_best(strategy, search) if strategy else ()
    searching, helped = host.seconds, strategy and confirm(search).helped
    return host.deviation(best), host.boot_deviation(best), searching, host.seconds, bool(helped)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sample-seconds", type=float, default=60)
    options = parser.parse_args()
    seeds = range(options.seed * 10**6, options.seed * 10**6 + options.hosts)
    print("| Strategy | Within a boot | Boot means | Search | With confirmation |", end="")
    print(" Gain confirmed | Gain claimed where none is |\n|---|--:|--:|--:|--:|--:|--:|")
    found = {}
    for strategy in ("", "screen", "greedy", "anneal"):
        runs = list(
            zip(*(tune(strategy, seed, options.sample_seconds) for seed in seeds), strict=True)
        )
        within, between = map(geometric_mean, runs[:2])
        search, total, gains = map(fmean, runs[2:])
        false = fmean(tune(strategy, seed, 1, planted=False)[-1] for seed in seeds)
        found[strategy] = within, between, search, false
        rest = f"{search / 3600:.1f} h | {total / 3600:.1f} h | {gains:.0%} | {false:.1%}"
        rest = rest if strategy else "| | |"
        print(f"| {strategy or 'untuned'} | {within:.2f}% | {between:.2f}% | {rest} |")
    ratios = [own / other for own, other in zip(found["screen"][:3], found["greedy"], strict=False)]
    return int(max(ratios[:2]) > 1 or ratios[2] > 0.5 or found["screen"][3] > 0.05)


if __name__ == "__main__":
    sys.exit(main())
