#!/usr/bin/env python3
"""Kills mitbench, drops its link and gives it configs that panic, at random, on the real guest.

Each run goes on, through --resume, until it ends by itself. Then the guest must be as it was, and
the run must hold each planned sample once, among them all that it held at each kill.
Run it with the Python of .venv, which scripts/test makes.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.guest.cable import Cable
from tests.guest.machines import Server, server
from tests.helpers import Cli, command, stored, wait_for

GOOD = {"off": "mitigations=off", "auto": "mitigations=auto"}
BAD = {"no-root": "root=/dev/none panic=1", "no-init": "init=/none panic=1"}
SAMPLES = 6
TICK = 0.25
# A value of its own for each sample, and a failure if the boot is not the config's.
SAMPLE = command(
    "grep -q mitigations=$MITBENCH_CONFIG /proc/cmdline && sleep 1 && date +%s",
    metrics={"clock": {"pattern": r"(\d+)", "better": "higher"}},
)


def values(out: Path) -> list[float]:
    return [row["value"] for row in stored(out, "measurements")]


def one_run(host: Server, cable: Cable, cli: Cli, chance: random.Random, budget: int) -> Counter:
    before, faults, out = host.fingerprint(), Counter(), cli.folder / "out"
    hooks = {"before": "touch /var/lib/drained", "after": "rm -f /var/lib/drained"}
    target = host.target(allow_reboot=True, idle_timeout=0, **hooks)
    target["ssh"] = f"root@127.0.0.1:{cable.port}"
    matrix = cli.matrix(
        targets={"t": target},
        configs=GOOD | BAD,
        workloads={"w": SAMPLE},
        samples=SAMPLES,
        seed=chance.randrange(1000),
    )
    process, kept, starts = None, [], 0
    while process is None or process.poll() is None:
        if process is None:
            process, starts = cli.start("run", matrix, "--out", out, "--resume"), starts + 1
            # Before this line nothing has been changed, so a fault would prove nothing.
            wait_for(lambda p=process, n=starts: cli.log.count("Saving to") == n or p.poll(), 600)
        time.sleep(TICK)
        doing = [line for line in cli.log.splitlines() if "warning" not in line][-1]
        # Samples take far less time than reboots, and would otherwise hardly ever be hit.
        seconds_apart = 5 if "): w," in doing else 45
        if (
            faults.total() < budget
            and chance.random() < TICK / seconds_apart
            and not process.poll()
        ):
            fault = chance.choice(["kill", "dropped link", "dropped link"])
            faults[fault] += 1
            print(f"{fault}, with {len(values(out))} samples stored, after: {doing}", flush=True)
            if fault == "kill":
                process.kill()
                process.wait()
                kept.append(values(out))
                process = None
            else:
                cable.unplug(chance.uniform(0, 3))
    # 3, because the bad configs have no samples.
    assert process.returncode == 3, f"exit {process.returncode}"
    assert host.fingerprint() == before, "the guest is not as it was"
    assert Counter(row["config"] for row in cli.export(out)) == dict.fromkeys(GOOD, SAMPLES)
    assert all(values(out)[: len(then)] == then for then in kept), "a sample was lost"
    assert len(set(values(out))) == len(values(out)), "a sample was doubled"
    faults["bad boot"] = sum(boot["config"] in BAD for boot in stored(out, "boots"))
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, faults, runs = random.Random(options.seed), Counter(), 0
    with server() as host:
        cable = Cable(host.guest.port)
        while (left := options.faults - faults.total()) > 0:
            cli = Cli(Path(tempfile.mkdtemp(prefix="mitbench-campaign-")))
            print(f"run {(runs := runs + 1)}, logging to {cli.folder}", flush=True)
            faults += one_run(host, cable, cli, chance, budget=min(left, 14))
    print(f"{faults.total()} faults in {runs} runs, {dict(faults)}: none stranded, no sample lost")


if __name__ == "__main__":
    main()
