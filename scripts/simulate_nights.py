#!/usr/bin/env python3
"""How often `mitbench gate` and `mitbench history` cry wolf or miss, on simulated nights.

Each trial goes through the same code as the commands, from the boot means on. Exits with 1 if a
goal is missed.
"""

import argparse
import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from mitbench.errors import Exit
from mitbench.stats.contrast import BootMeans
from mitbench.stats.nights import Key, Night, Reading
from mitbench.studies.checks import FALSE_ALARMS, judge, prepare
from mitbench.studies.gate import Rules, run_gate
from mitbench.studies.history import trace

SERIES, BOOTS, BOOT_NOISE, NIGHTS = 100, 5, 0.01, 60
SHARED_NOISE = 0.04
GATES = [
    ("1, and no noise between nights", 1, 0, 0.1, {}),
    ("1", 1, 0.02, 0.23, {}),
    ("3", 3, 0.02, 0.23, {}),
    ("5", 5, 0.02, 0.23, {}),
    ("5, of which one is at 40%", 5, 0.02, 0.23, {"odd": True}),
    ("10", 10, 0.02, 0.2, {}),
    ("10, of which one is at 40%", 10, 0.02, 0.2, {"odd": True}),
    ("10, and series differ in noise", 10, 0.02, 0.2, {"uneven": True}),
]


def night(name: object, means: np.ndarray) -> Night:
    """`means` has a row of boot means for each series."""
    readings = {
        Key("", str(number), "", "auto"): Reading(
            BootMeans(row), len(row), 0, "ops/s", "higher", ""
        )
        for number, row in enumerate(means)
    }
    return Night(str(name), {}, readings, {}, {}, {}, ())


def nights_of(random, count, night_noise, series=SERIES, spread=1):
    noise = random.normal(0, night_noise, (count, series, 1))
    return 1000 * (1 + spread * (noise + random.normal(0, BOOT_NOISE, (count, series, BOOTS))))


def gate_rates(random, trials, references, night_noise, loss, uneven=False, odd=False):
    """The shares of quiet nights that exit with 1 and with 3, and likewise of planted losses."""
    quiet, planted = Counter(), Counter()
    for _ in range(trials):
        # From a quarter to four times the usual noise. The loss is in a series of the usual.
        spread = 4 ** random.uniform(-1, 1, (SERIES, 1)) if uneven else np.ones((SERIES, 1))
        spread[0] = 1
        tonight, *earlier = nights_of(random, references + 1, night_noise, spread=spread)
        earlier[0] *= 0.4 if odd else 1
        earlier = [night(number, means) for number, means in enumerate(earlier)]
        result = run_gate(night("tonight", tonight), earlier, Rules())
        quiet[result.exit] += 1
        first = result.checks[0]
        own = night("tonight", tonight[:1] * (1 - loss)).readings[first.key]
        others = {one.source: one.readings[first.key] for one in earlier}
        pending = prepare(replace(first, reason=None), own, others, None)
        planted[judge(*pending, FALSE_ALARMS / SERIES, None).outcome] += 1
    counts = quiet[Exit.REGRESSION], quiet[Exit.INCOMPLETE], planted["failed"], planted["missing"]
    return [count / trials for count in counts]


def recipe_rates(random, trials, series=4):
    """As configs/nightly/nightly.sh goes through twelve nights, with a 23% loss from the fourth.

    The shares of trials with a red night before that, and with nothing but red nights after.
    """
    alarms = caught = 0
    for _ in range(trials):
        references, red = [], []
        for number, means in enumerate(nights_of(random, 12, 0.02, series)):
            means[0] *= 0.77 if number >= 3 else 1
            tonight, rules = night(number, means), Rules(2 if len(references) >= 5 else 10)
            result = run_gate(tonight, references or [tonight], rules)
            red.append(result.exit != Exit.DONE)
            references += [tonight] * result.is_fit_as_reference
        alarms, caught = alarms + any(red[:3]), caught + all(red[3:])
    return alarms / trials, caught / trials


def cost_night(random, name, costs: np.ndarray, noises: np.ndarray) -> Night:
    """All that a night measures shares its luck. `costs` has one for each series."""
    luck, rounds = 1000 * random.normal(1, SHARED_NOISE), list(map(str, range(BOOTS)))
    readings = {
        Key("", str(number), "", config): Reading(
            BootMeans(level * random.normal(1, noises[number], BOOTS)),
            *(BOOTS, 0, "ops/s", "higher", ""),
            rounds=rounds,
        )
        for number, cost in enumerate(costs)
        for config, level in (("off", luck), ("auto", luck * (1 - cost)))
    }
    return Night(str(name), {("", "off"): "off", ("", "auto"): "off"}, readings, {}, {}, {}, ())


def cost_rates(random, trials, series, uneven):
    """After ten references, the cost of one series grows from 10% to 18%, and stays so.

    The shares of quiet nights that are red; of first dear nights that fail; and of
    histories that have just that night for it, five nights later.
    """
    usual, counts = np.full(series, 0.1), np.zeros(3)
    dearer = np.concatenate([[0.18], usual[1:]])
    for _ in range(trials):
        noises = BOOT_NOISE * 4 ** (random.uniform(-1, 1, series) * uneven)
        noises[0] = BOOT_NOISE
        references = [cost_night(random, number, usual, noises) for number in range(10)]
        quiet, tonight = (cost_night(random, 10, costs, noises) for costs in (usual, dearer))
        later = [cost_night(random, number, dearer[:1], noises) for number in range(11, 16)]
        first = [
            replace(one, readings={k: v for k, v in one.readings.items() if k.workload == "0"})
            for one in (*references, tonight)
        ]
        steps = [one.source for one in trace(first + later, 1).changes if one.baseline]
        counts += [
            run_gate(quiet, references, Rules()).exit != Exit.DONE,
            run_gate(tonight, references, Rules()).exit == Exit.REGRESSION,
            steps == ["10"],
        ]
    return counts / trials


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


def costs(random, trials) -> bool:
    missed = False
    print("| Series | Quiet nights that are red | Caught | Dated to its night |")
    print("|---|--:|--:|--:|")
    for series, uneven in ((1, False), (10, False), (100, False), (30, True)):
        red, caught, dated = cost_rates(random, trials, series, uneven)
        name = f"{series}{', which differ in noise' * uneven}"
        print(f"| {name} | {red:.1%} | {caught:.1%} | {dated:.1%} |", flush=True)
        # Unlike series tell less of each other's noise, so that row is shown and not held to 99%.
        missed |= red > 0.01 or (caught < 0.99 and not uneven) or dated < 0.95
    return missed


def values(random, trials) -> bool:
    missed = False
    print("| References | Quiet: exit 1 | Quiet: exit 3 | Loss | Exit 1 | Exit 3 |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, references, night_noise, loss, more in GATES:
        rates = gate_rates(random, trials, references, night_noise, loss, **more)
        print(f"| {name} | {rates[0]:.2%} | {rates[1]:.2%} | {loss:.0%} ", end="")
        print(f"| {rates[2]:.1%} | {rates[3]:.1%} |", flush=True)
        # Series that swing by 8% from night to night do now and then seem to lose 20%.
        red = rates[0] if more.get("uneven") else sum(rates[:2])
        missed |= (references >= 5 or not night_noise) and (red > 0.01 or sum(rates[2:]) < 0.95)
    print("\n| Setting | False alarms | Planted | Caught |\n|---|--:|---|--:|")
    for name, planted, (alarms, caught) in [
        ("The recipe", "23% loss", recipe_rates(random, trials)),
        ("History", "5% step", history_rates(random, trials, False)),
        ("The same; one night is 10% off", "5% step", history_rates(random, trials, True)),
    ]:
        print(f"| {name} | {alarms:.2%} | a {planted} | {caught:.1%} |")
        missed |= alarms > 0.02 or caught < 0.95
    return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--costs", action="store_true", help="give the table of costs instead")
    options = parser.parse_args()
    random, trials = np.random.default_rng(options.seed), options.trials
    return int(costs(random, trials) if options.costs else values(random, trials))


if __name__ == "__main__":
    sys.exit(main())
