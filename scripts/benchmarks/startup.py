"""How soon `check --offline` answers."""

import sys
from pathlib import Path

from scripts.benchmarks.measuring import MITBENCH, Row, cost_of, medians
from tests.helpers import ROOT


def startup(folder: Path) -> list[Row]:
    demo = ROOT / "configs/demo.yaml"
    checked, imported = medians(
        21,
        lambda: 1000 * cost_of(MITBENCH, "check", "--offline", demo).seconds,
        lambda: 1000 * cost_of(sys.executable, "-c", "import scipy.stats").seconds,
    )
    return [
        Row("`check --offline` of the demo", checked, "importing scipy.stats", imported, "ms", 0.5),
    ]
