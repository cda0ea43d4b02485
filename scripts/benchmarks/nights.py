"""`history` on a year of run folders."""

import json
import random
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from scripts.benchmarks.measuring import MITBENCH, Row, cost_of
from tests.helpers import Cli, command

NIGHTS, WORKLOADS, METRICS = 365, 10, 5
_BARE_READ = """
import glob, sqlite3
for file in glob.glob("nights/*/samples.db"):
    sqlite3.connect(file).execute(
        "SELECT * FROM measurements JOIN samples ON samples.id = sample").fetchall()
"""


def a_year(folder: Path) -> None:
    """Copies of one real run with fresh noise. From night 200 on, m0 is 5% slower."""
    metrics = {f"m{number}": {"pattern": "(.+)", "unit": "ops/s"} for number in range(METRICS)}
    workloads = {f"w{n}": command("echo 1000", metrics=metrics) for n in range(WORKLOADS)}
    matrix = Cli(folder).matrix(workloads=workloads, boots=5, samples=3)
    cost_of(MITBENCH, "run", matrix, "--out", folder / "one")
    shutil.rmtree(folder / "one/raw")
    chance = random.Random(1)
    for night in range(NIGHTS):
        copy = shutil.copytree(folder / "one", folder / f"nights/{night:03d}")
        with closing(sqlite3.connect(copy / "samples.db")) as database, database:
            database.create_function("noise", 0, lambda: chance.gauss(1, 0.03))
            database.execute(
                "UPDATE measurements SET value = value * noise() * IIF(metric = 'm0', ?, 1)",
                [0.95 if night >= 200 else 1],
            )


def history(folder: Path) -> list[Row]:
    a_year(folder)
    own = cost_of(MITBENCH, "history", "nights", "--format", "json", cwd=folder)
    assert sum(c["metric"] == "m0" for c in json.loads(own.stdout)["changes"]) >= 2 * WORKLOADS
    bare = cost_of(sys.executable, "-c", _BARE_READ, cwd=folder)
    what = f"`history` on {NIGHTS} runs of {WORKLOADS * METRICS} series × 2 configs × 15 samples"
    return [Row(what, own.seconds, "fetching their rows from SQLite", bare.seconds)]
