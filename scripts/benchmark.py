#!/usr/bin/env python3
"""Measures mitbench's own speed and memory, each beside a yardstick in the same run.

Run it with the Python of .venv on an idle machine. Name rows to measure only those.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from scripts.benchmarks import nights, probes, targets

ROWS = {"history": nights.history, "targets": targets.targets, "getpid": probes.getpid}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    names = parser.parse_args().rows or list(ROWS)
    if unknown := set(names) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")
    print("| What | mitbench | Yardstick | Ratio | Goal |\n|---|--:|---|--:|---|")
    missed = False
    for name in names:
        with tempfile.TemporaryDirectory(prefix="mitbench-benchmark-") as folder:
            for row in ROWS[name](Path(folder)):
                print(row, flush=True)
                missed |= row.missed
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
