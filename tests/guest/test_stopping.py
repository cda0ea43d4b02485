"""`boots: auto` and the nightly recipe's same-night gate, on the guest."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.guest.machines import FAST, server
from tests.helpers import RATE, ROOT, command

pytestmark = [pytest.mark.guest, pytest.mark.slow]


def test_auto_finishes_the_demos_question(cli):
    demo = yaml.load((ROOT / "configs/demo.yaml").read_text(), yaml.BaseLoader)
    file = cli.write("m.yaml", yaml.safe_dump(demo | {"boots": "auto"}))
    print(cli("run", file, "--out", "out").output)
    series = {one["workload"]: one["comparisons"] for one in cli.report("out")["series"]}
    assert {(one["verdict"], one["ended"]) for one in series["syscalls"]} == {("worse", "settled")}
    assert {one["ended"] for one in series["reads"]} <= {"settled", "cap"}


def test_the_recipe_measures_the_right_two_kernels_after_an_update(cli):
    with server(FAST.with_packages(["linux-image-6.12-cloud-amd64"]), cpus=1) as host:
        # The update comes while it runs the old kernel.
        host.sh("grub-reboot '1>2'")
        host.reboot()
        assert host.sh("uname -r").startswith("6.1.")
        cli.matrix(
            "matrix.yaml",
            targets={"db1": host.target(idle_timeout=0)},
            configs={"old": {"kernel": "previous"}, "new": {"kernel": "newest"}},
            workloads={"w": command("echo $((1000 + MITBENCH_ROUND))", metrics=RATE)},
        )
        assert "its default boot seems to have 6.12" in cli("check", "matrix.yaml").stderr
        env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        for step in ("measure", "gate"):
            subprocess.run([ROOT / "configs/nightly/nightly.sh", step, "db1"], env=env, check=True)
        kernels = {(row["config"], row["kernel"][:4]) for row in cli.export("out/db1/run")}
        assert kernels == {("old", "6.1."), ("new", "6.12")}
