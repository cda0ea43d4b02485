"""Made-up nights, as CSV files."""

import csv
import random
from itertools import product


def night(cli, name, levels, boots=5, noise=0.005, samples=2, **columns):
    """`levels` maps a workload to its value, or to a value for each config."""
    chance = random.Random(name)
    rows = [
        {"workload": workload, "config": config, "boot": boot, "value": value, "unit": "ops/s"}
        | columns
        for workload, level in levels.items()
        for (config, mean), boot in product(_by_config(level).items(), range(boots))
        for value in [mean * chance.gauss(1, noise)] * samples
    ]
    with (cli.folder / name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return name


def _by_config(level):
    return level if isinstance(level, dict) else {"auto": level}
