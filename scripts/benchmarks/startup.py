"""How soon the quick commands answer."""

import sys
from pathlib import Path

from scripts.benchmarks.measuring import MITBENCH, Row, cost_of, medians
from scripts.benchmarks.peers import from_pypi
from tests.helpers import ROOT


def startup(folder: Path) -> list[Row]:
    pyperf, demo = from_pypi("pyperf"), ROOT / "configs/demo.yaml"
    helped, peer, checked, imported = medians(
        21,
        lambda: 1000 * cost_of(MITBENCH, "--help").seconds,
        lambda: 1000 * cost_of(pyperf, "--help").seconds,
        lambda: 1000 * cost_of(MITBENCH, "check", "--offline", demo).seconds,
        lambda: 1000 * cost_of(sys.executable, "-c", "import scipy.stats").seconds,
    )
    return [
        Row("`mitbench --help`", helped, "`pyperf --help`", peer, "ms", 0.5),
        Row("`check --offline` of the demo", checked, "importing scipy.stats", imported, "ms", 0.5),
    ]
