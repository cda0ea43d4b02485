#!/usr/bin/env python3
"""Measures mitbench's own speed and memory, each beside a yardstick in the same run.

Run it with the Python of .venv on an idle machine. Name rows to measure only those.
"""

import argparse
import compileall
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from scripts.benchmarks import analysis, nights, probes, samples, startup, targets
from tests.helpers import ROOT

ROWS = {
    "startup": startup.startup,
    "per-sample": samples.per_sample,
    "wall-time": samples.wall_time,
    "cpu-use": samples.cpu_use,
    "analysis": analysis.analysis,
    "history": nights.history,
    "targets": targets.targets,
    "getpid": probes.getpid,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    names = parser.parse_args().rows or list(ROWS)
    if unknown := set(names) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")
    # As pip leaves an installed package, and the peers.
    compileall.compile_dir(ROOT / "mitbench", quiet=1)
    print("| What | mitbench | Yardstick | Ratio | Goal |\n|---|--:|---|--:|---|")
    missed = False
    for name in names:
        with tempfile.TemporaryDirectory(prefix="mitbench-benchmark-") as folder:
            os.environ["MITBENCH_STATE_HOME"] = folder
            for row in ROWS[name](Path(folder)):
                print(row, flush=True)
                missed |= row.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
