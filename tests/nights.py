"""Made-up nights, as CSV files."""

import csv
import random
from itertools import product

from mitbench.hosts.facts import read_facts
from mitbench.hosts.local import LocalHost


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


def calibration(cli, **columns):
    """Under `slow`, each call takes 10 µs more, and each fault 1 µs."""
    facts = read_facts(LocalHost(cli.folder))
    rows = ["workload,metric,config,boot,value,unit,cpu"]
    for metric, added in (
        ("getpid", 9000),
        ("read", 10_000),
        ("open", 12_000),
        ("page-fault", 1000),
    ):
        for config, extra in (("fast", 0), ("slow", added)):
            cpu = columns.get("cpu", facts.cpu)
            rows += [f'calls,{metric},{config},{n},{200 + extra + n},ns,"{cpu}"' for n in range(3)]
    return cli.write("cal.csv", "\n".join(rows))
