#!/usr/bin/env python3
"""How often `mitbench gate` and `mitbench history` cry wolf or miss, on simulated nights.

Each trial goes through the same code as the commands, from the boot means on. Exits with 1 if a
goal is missed.
"""

import argparse
import sys

import numpy as np

from mitbench.errors import Exit
from mitbench.stats.nights import Key, Night, Reading
from mitbench.studies.gate import Rules, run_gate
from mitbench.studies.history import trace

SERIES, BOOTS, BOOT_NOISE, NIGHTS = 100, 5, 0.01, 60


def night(name: object, means: np.ndarray) -> Night:
    """`means` has a row of boot means for each series."""
    readings = {
        Key("", str(number), "", "auto"): Reading(row, len(row), 0, "ops/s", "higher", "")
        for number, row in enumerate(means)
    }
    return Night(str(name), {}, readings, {}, {}, {}, ())


def gate_rates(random, trials, references, night_noise, loss, uneven=False):
    """The shares of quiet nights that are red, and of planted losses that are named."""
    alarms = caught = 0
    for _ in range(trials):
        # From a quarter to four times the usual noise. The loss is in a series of the usual.
        spread = 4 ** random.uniform(-1, 1, (SERIES, 1)) if uneven else np.ones((SERIES, 1))
        spread[0] = 1
        noise = random.normal(0, night_noise, (references + 1, SERIES, 1))
        noise = noise + random.normal(0, BOOT_NOISE, (references + 1, SERIES, BOOTS))
        tonight, *earlier = 1000 * (1 + spread * noise)
        earlier = [night(number, means) for number, means in enumerate(earlier)]
        alarms += run_gate(night("tonight", tonight), earlier, Rules()).exit != Exit.DONE
        tonight[0] *= 1 - loss
        first = run_gate(night("tonight", tonight), earlier, Rules()).checks[0]
        caught += first.outcome == "failed"
    return alarms / trials, caught / trials


def changes_in(values: np.ndarray) -> list[list[int]]:
    nights = [night(number, column[:, None]) for number, column in enumerate(values.T)]
    return [trend.starts for trend in trace(nights, least_pct=1).trends]


def history_rates(random, trials, odd_night):
    """The shares of flat series with a change, and of steps found alone and within a night."""
    flat, stepped = 1000 * (1 + random.normal(0, 0.01, (2, trials, NIGHTS)))
    if odd_night:
        for values in (flat, stepped):
            off = random.choice([0.9, 1.1], trials)
            values[np.arange(trials), random.integers(NIGHTS, size=trials)] *= off
    steps = random.integers(5, NIGHTS - 4, trials)
    sizes = random.choice([0.95, 1.05], (trials, 1))
    stepped *= np.where(np.arange(NIGHTS) >= steps[:, None], sizes, 1)
    found = [
        len(starts) == 1 and abs(starts[0] - step) <= 1
        for starts, step in zip(changes_in(stepped), steps, strict=True)
    ]
    return float(np.mean([bool(starts) for starts in changes_in(flat)])), float(np.mean(found))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    random, trials = np.random.default_rng(options.seed), options.trials
    rows = [
        ("Gate, one reference", "10% loss", 0.01, gate_rates, (1, 0, 0.1)),
        ("10 references; nights differ by 2%", "20% loss", 0.01, gate_rates, (10, 0.02, 0.2)),
        ("The same; series differ in noise", "20% loss", 0.01, gate_rates, (10, 0.02, 0.2, True)),
        ("3 references; nights differ by 2%", "20% loss", None, gate_rates, (3, 0.02, 0.2)),
        ("One reference; nights differ by 2%", "20% loss", None, gate_rates, (1, 0.02, 0.2)),
        ("History", "5% step", 0.02, history_rates, (False,)),
        ("The same; one night is 10% off", "5% step", 0.02, history_rates, (True,)),
    ]
    print("| Setting | False alarms | Planted | Caught |\n|---|--:|---|--:|")
    missed = False
    for name, planted, goal, simulate, arguments in rows:
        alarms, caught = simulate(random, trials, *arguments)
        print(f"| {name} | {alarms:.2%} | a {planted} | {caught:.1%} |", flush=True)
        missed |= goal is not None and (alarms > goal or caught < 0.95)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
