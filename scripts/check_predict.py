#!/usr/bin/env python3
"""Sets the forecast of `mitbench predict` beside the measured loss, on the real guest.

One run calibrates, and measures three programs with and without the mitigations. Then each
program is watched on the stock boot, which has them. Takes about 12 minutes on idle cores.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.guest.machines import server
from tests.helpers import Cli, command

PROGRAMS = {
    "dd, a byte at a time": "dd if=/dev/zero of=/dev/null bs=1 count=60000",
    "dd, 4 KiB, upper-cased": "dd if=/dev/zero of=/dev/null bs=4k count=40000 conv=ucase",
    "awk, arithmetic": "awk 'BEGIN { for (i = 0; i < 3000000; i++) sum += i }'",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boots", type=int, default=8)
    cli = Cli(Path(tempfile.mkdtemp(prefix="mitbench-predict-")))
    run = cli.folder / "run"
    print(f"saving to {run}", flush=True)
    workloads = {"calls": {"kind": "syscalls"}} | {n: command(c) for n, c in PROGRAMS.items()}
    with server() as host:
        target = host.target(allow_reboot=True, idle_timeout=10)
        configs = {"off": "mitigations=off", "auto": "mitigations=auto"}
        boots = parser.parse_args().boots
        matrix = cli.matrix(
            targets={"vm": target}, configs=configs, workloads=workloads, boots=boots, samples=2
        )
        cli("run", matrix, "--out", run)
        measured = {one["workload"]: one["comparisons"][0] for one in cli.report(run)["series"]}
        login = ["--host", target["ssh"], "--identity", target["identity"]]
        login += ["--known-hosts", target["known_hosts"], "--format", "json"]
        print("| Program | Calls a second | Forecast | Measured | Error, of the loss |")
        print("|---|--:|--:|--:|--:|")
        for name, program in PROGRAMS.items():
            result = json.loads(cli("predict", run, *login, "--", program).stdout)
            forecast, truth = result["forecasts"][0], measured[name]
            error = abs(forecast["change_pct"] / truth["change_pct"] - 1)
            shown = " | ".join(map(with_range, (forecast, truth)))
            print(f"| {name} | {result['rates']['calls']:,.0f} | {shown} | {error:.0%} |")


def with_range(one: dict) -> str:
    ends = "" if one["low_pct"] is None else f" ({one['low_pct']:+.1f} to {one['high_pct']:+.1f})"
    return f"{one['change_pct']:+.1f}%{ends}"


if __name__ == "__main__":
    main()
