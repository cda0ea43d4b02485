#!/usr/bin/env python3
"""Cuts the real guest's power, kills mitbench, drops its link, and gives it configs that panic.

The power is cut once before each command with which mitbench changes or flushes a file, while it
arms a boot and while it restores. The other faults come at random. After a kill the run goes on
through --resume; from all else it must recover by itself. At every boot, the owner's custom.cfg and
grubenv must be whole. In the end the guest must be as it was, and the run must hold each planned
sample once, among them all that it held at each kill.

Run it with the Python of .venv, which scripts/test makes.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from sqlite3 import OperationalError

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.guest.cable import Cable
from tests.guest.machines import Server
from tests.guest.power import Point, PowerSupply, server_with_power_supply
from tests.helpers import Cli, command, stored

GOOD = {"off": "mitigations=off", "auto": "mitigations=auto"}
BAD = {"no-root": "root=/dev/none panic=1", "no-init": "init=/none panic=1"}
SAMPLES = 6
TICK = 0.25
# A value of its own for each sample, and a failure if the boot is not the config's.
SAMPLE = command(
    "grep -q mitigations=$MITBENCH_CONFIG /proc/cmdline && sleep 1 && date +%s%N",
    metrics={"clock": {"pattern": r"(\d{13})", "better": "higher"}},
)
# mitbench rightly gives up on a target that is lost more often than this with no progress.
IN_A_ROW = {"set-up": 4, "turn": 4, "restore": 8}


@dataclass
class Tally:
    wanted: int
    faults: Counter = field(default_factory=Counter)
    seen: set[Point] = field(default_factory=set)
    cut: set[Point] = field(default_factory=set)
    runs: int = 0
    boots: int = 0
    has_failed: bool = False

    @property
    def is_complete(self) -> bool:
        return self.has_failed or (self.faults.total() >= self.wanted and self.seen <= self.cut)


class Run:
    def __init__(self, host: Server, power: PowerSupply, tally: Tally, chance: random.Random):
        self.host, self.power, self.tally, self.chance = host, power, tally, chance
        self.cli = Cli(Path(tempfile.mkdtemp(prefix="mitbench-campaign-")))
        self.out, self.cable = self.cli.folder / "out", Cable(host.guest.port)
        self.early_starts = 0
        self.cli.write("mitbench.log", "")
        self.starts, self.log_start, self.suffered, self.kept = 0, 0, Counter(), []

    def table(self, name: str) -> list[dict]:
        with suppress(OperationalError):
            return stored(self.out, name)
        return []

    def values(self) -> list[float]:
        return [row["value"] for row in self.table("measurements")]

    @property
    def said(self) -> str:
        """By the process that runs now."""
        return self.cli.log[self.log_start :]

    def stage(self) -> tuple[str, int, int]:
        """What mitbench is at, and how far it has come."""
        said = self.said
        if ": restoring\n" in said or "Saving to" not in said:
            return "restore", self.starts, "Saving to" in said
        return "turn" if "): rebooting" in said else "set-up", self.starts, len(self.values())

    def admits(self, fault: str, stage: tuple[str, int, int], most: int, where: object) -> bool:
        if self.suffered[stage] >= most:
            return False
        self.suffered[stage] += 1
        self.tally.faults[fault] += 1
        print(f"{self.tally.faults.total():3} {fault}: {where}", flush=True)
        return True

    def at_point(self, point: Point) -> str:
        self.tally.seen.add(point)
        stage = self.stage()
        if stage[0] == "set-up" and point.is_undo:
            stage = "restore", self.starts, 2
        if point in self.tally.cut:
            return "go"
        if not self.admits("power cut at a step", stage, IN_A_ROW[stage[0]], point):
            return "go"
        self.tally.cut.add(point)
        return self.chance.choice(["cut", "commit"])

    def random_fault(self) -> str | None:
        # Until one of these lines nothing has been changed, so a fault would prove nothing.
        if "Saving to" not in self.said and "restoring what" not in self.said:
            return None
        doing = [line for line in self.cli.log.splitlines() if "warning" not in line][-1]
        # Samples take far less time than reboots, and would otherwise hardly ever be hit.
        seconds_apart = 5 if "): w," in doing else 60
        if self.tally.is_complete or self.chance.random() > TICK / seconds_apart:
            return None
        fault = self.chance.choice(["kill", "dropped link", "dropped link", "power cut at random"])
        # Two cuts in the boots of one turn are what a config that panics looks like.
        most = {"kill": 9, "dropped link": 2, "power cut at random": 1}[fault]
        return fault if self.admits(fault, self.stage(), most, doing) else None

    def carry_out(self) -> None:
        before = self.host.fingerprint()
        hooks = {"before": "echo >/var/lib/drained", "after": "/usr/bin/rm -f /var/lib/drained"}
        target = self.host.target(allow_reboot=True, idle_timeout=0, **hooks)
        bad = self.chance.choice(sorted(BAD))
        matrix = self.cli.matrix(
            targets={"t": target | {"ssh": f"root@127.0.0.1:{self.cable.port}"}},
            configs=GOOD | {bad: BAD[bad]},
            workloads={"w": SAMPLE},
            samples=SAMPLES,
            seed=self.chance.randrange(1000),
        )
        self.power.decide, process = self.at_point, None
        while process is None or process.poll() is None or self.was_too_early(process.returncode):
            if process is None or process.returncode is not None:
                self.starts, self.log_start = self.starts + 1, len(self.cli.log)
                process = self.cli.start("run", matrix, "--out", self.out, "--resume")
            time.sleep(TICK)
            if self.tally.has_failed:
                process.kill()
                return
            if (fault := self.random_fault()) == "kill":
                process.kill()
                process.wait()
                self.kept.append(self.values())
                process = None
            elif fault == "dropped link":
                self.cable.unplug(self.chance.uniform(0, 3))
            elif fault:
                self.host.guest.reset()
        self.power.decide = lambda point: "go"
        self.judge(process.returncode, before)

    def was_too_early(self, exit_code: int) -> bool:
        """A resume that finds the guest still booting changes nothing, and is simply repeated."""
        is_away = "nothing was changed" in self.said and (
            "reach" in self.said or "lost" in self.said
        )
        self.early_starts += exit_code == 2 and is_away
        return exit_code == 2 and is_away and self.early_starts < 9

    def judge(self, exit_code: int, before: list[str]) -> None:
        boots, values = self.table("boots"), self.values()
        config_of = {boot["id"]: boot["config"] for boot in boots}
        counted = [one for one in self.table("samples") if not one["retried"]]
        # 3, because the bad config has no samples.
        assert exit_code == 3, f"exit {exit_code}"
        assert not self.power.damage, f"the owner's files were not whole: {self.power.damage}"
        assert not (changed := set(self.host.fingerprint()) ^ set(before)), changed
        assert not any(one["error"] for one in counted), "a sample failed"
        assert Counter(config_of[one["boot"]] for one in counted) == dict.fromkeys(GOOD, SAMPLES)
        assert all(values[: len(then)] == then for then in self.kept), "a sample was lost"
        assert len(set(values)) == len(values), "a sample was doubled"
        self.tally.faults["config that panics"] += sum(boot["config"] in BAD for boot in boots)


def on_one_guest(tally: Tally, seed: int) -> None:
    chance = random.Random(seed)
    with server_with_power_supply() as (host, power):
        while not tally.is_complete:
            run, cut_before = Run(host, power, tally, chance), len(tally.cut)
            print(f"a run begins, logging to {run.cli.folder}", flush=True)
            try:
                run.carry_out()
            except BaseException as error:
                tally.has_failed = True
                print(f"FAILED, in {run.cli.folder}: {error!r}", flush=True)
                raise
            tally.runs += 1
            if len(tally.cut) == cut_before:
                # The rest come only after a certain other fault, and may never come again.
                tally.seen &= tally.cut
        tally.boots += power.boots


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="at least this many")
    parser.add_argument("--guests", type=int, default=2, help="how many run side by side")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    tally, seeds = Tally(options.faults), range(options.seed, options.seed + options.guests)
    with ThreadPoolExecutor(options.guests) as pool:
        list(pool.map(on_one_guest, [tally] * options.guests, seeds))
    print(f"{tally.faults.total()} faults in {tally.runs} runs: {dict(tally.faults)}")
    print(f"The owner's files were whole at each of {tally.boots} boots.")
    print("No guest was stranded or changed, and no sample was lost or doubled.")


if __name__ == "__main__":
    main()
