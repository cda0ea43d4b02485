"""Faults on a real guest. scripts/fault_campaign.py does many more, at random."""

import os
import pty
import subprocess
import sys

import pytest

from mitbench.errors import TargetError
from tests.guest.machines import WITH_TOOLS, server
from tests.helpers import command, stored, wait_for

pytestmark = pytest.mark.guest


def test_the_timer_spares_a_long_workload_and_restores_an_abandoned_host(cli):
    with server() as host:
        before = host.fingerprint()
        target = host.target(allow_reboot=True, fallback_timeout=20, after="touch /undrained")
        workloads = {"long": command("sleep 35"), "last": command("sleep 5")}
        matrix = cli.matrix(targets={"t": target}, configs={"off": "nopti"}, workloads=workloads)
        process = cli.start("run", matrix, "--out", "out")
        wait_for(lambda: "): last" in cli.log or process.poll() is not None, 600)
        process.kill()
        process.wait()
        assert [sample["error"] for sample in stored(cli.folder / "out", "samples")] == [None]

        def restored():
            try:
                return host.sh("sleep 5; ls /undrained; test ! -e /var/lib/mitbench")
            except TargetError:
                return False

        wait_for(restored, 600)
        assert host.fingerprint() == before


@pytest.mark.slow
def test_a_reboot_during_a_sample_and_a_sudo_password(cli, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    with server(WITH_TOOLS) as host:
        host.sh("""useradd -m -G sudo admin; echo admin:sesame | chpasswd
cp -r /root/.ssh /home/admin/; chown -R admin: /home/admin""")
        before = host.fingerprint()
        once = "test -e /rebooted || { touch /rebooted; sync; systemctl reboot; sleep 600; }"
        matrix = cli.matrix(
            targets={"t": host.target("admin", allow_reboot=True, idle_timeout=5)},
            configs={"off": "nopti"},
            workloads={"w": command(once, user="root")},
        )
        assert "sudo password" in cli("check", matrix, code=2).stderr
        keyboard, terminal = pty.openpty()
        with (cli.folder / "mitbench.log").open("w") as log:
            run = [sys.executable, "-m", "mitbench", "run", matrix, "--out", "out"]
            process = subprocess.Popen(
                run, stdin=terminal, stdout=log, stderr=log, start_new_session=True
            )
        wait_for(lambda: "sudo password for" in cli.log)
        os.write(keyboard, b"sesame\n")
        assert process.wait(900) == 0, cli.log
        assert cli.log.count("sudo password for") == 1
        assert [(row["boot"], row["pti"]) for row in cli.export("out")] == [("1-2", "off")]
        files = [file for file in cli.folder.rglob("*") if file.is_file()]
        assert not any(b"sesame" in file.read_bytes() for file in files)
        assert host.fingerprint() == before


@pytest.mark.slow
def test_a_guest_that_hangs_is_reset_and_the_others_go_on(cli):
    target = {"qemu": {}, "reboot_timeout": 45, "idle_timeout": 0}
    configs = {"hangs": "rootdelay=9999", "off": "nopti"}
    said = cli("run", cli.matrix(targets={"vm": target}, configs=configs), code=3).stderr
    assert said.count("cycling its power") == 2
    assert [row["config"] for row in cli.export()] == ["off"]


@pytest.mark.slow
def test_a_full_disk_on_the_target_costs_one_sample(cli):
    with server() as host:
        before = host.fingerprint()
        fill = "cd $MITBENCH_FOLDER; touch /full a b; fallocate -l 99G a; cat /dev/zero >b"
        matrix = cli.matrix(
            targets={"t": host.target(allow_reboot=True, idle_timeout=0)},
            configs={"off": "nopti"},
            workloads={"w": command(f"test -e /full || {{ {fill}; }}")},
            boots=3,
        )
        assert "No space left" in cli("run", matrix, code=3).stderr
        assert len(cli.export()) == 2
        assert host.fingerprint() == before
