"""Fifty SSH targets beside one."""

from pathlib import Path

from scripts.benchmarks.measuring import MITBENCH, Row, cost_of
from tests.helpers import Cli, command
from tests.sshd import Sshd

TARGETS, ROUNDS, SECONDS = 50, 3, 5


def targets(folder: Path) -> list[Row]:
    """One sshd on loopback plays them all, so their side of the work runs on these cores too."""
    costs = []
    with Sshd(folder / "sshd", state_home=folder / "state") as sshd:
        for number in (1, TARGETS):
            matrix = Cli(folder).matrix(
                targets={f"t{index}": dict(sshd.target) for index in range(number)},
                workloads={"w": command(f"sleep {SECONDS}")},
                boots=ROUNDS,
            )
            costs.append(cost_of(MITBENCH, "run", matrix, "--out", folder / f"out-{number}"))
    one, many = costs
    what = f"{TARGETS} SSH targets, 2 configs × {ROUNDS} rounds of `sleep {SECONDS}`"
    return [
        Row(what, many.seconds, "one target", one.seconds, goal=2),
        Row("The same: peak memory", many.megabytes, "the limit", 500, "MB", goal=1),
    ]
