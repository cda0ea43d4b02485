"""Matrices with real reboots. They assert on state, never on timing."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from mitbench.lab import standing
from mitbench.lab.recipe import kinds
from tests.guest.machines import VM, server
from tests.helpers import RATE, ROOT, command, is_running, wait_for

pytestmark = pytest.mark.guest

DEMO = yaml.load((ROOT / "configs/demo.yaml").read_text(), yaml.BaseLoader)
STATES = {
    ("off", "Vulnerable", "2"),
    ("auto", "Mitigation: PTI", "2"),
    ("nosmt", "Mitigation: PTI", "1"),
}


def states(rows):
    return {(row["config"], row["vuln.meltdown"], row["cpus"]) for row in rows}


def test_the_flags_act_on_the_bundled_guest(cli):
    result = cli("run", cli.matrix(**DEMO | {"boots": 1, "samples": 1, "warmup": 0}))
    rows = cli.export()
    assert len(rows) >= 6
    assert states(rows) == STATES
    assert "emulator's" in result.stdout
    assert "reboot: Restarting system" in next(cli.folder.glob("*/*/console-vm.log")).read_text()


def test_a_compiled_program_with_its_data_is_measured_from_a_matrix_alone(cli):
    source = """#include <stdio.h>
int main(int argc, char **argv) {
    long n, sum = 0;
    for (FILE *file = fopen(argv[1], "r"); fscanf(file, "%ld", &n) == 1;) sum += n;
    printf("%ld\\n", sum);
}"""
    subprocess.run(
        ["cc", "-static", "-o", "bench", "-x", "c", "-"], input=source, text=True, check=True
    )
    (cli.folder / "data").mkdir()
    cli.write("data/numbers", "".join(f"{number}\n" for number in range(1, 100_001)))
    mine = command("./bench data/numbers", files=["bench", "data/"], metrics=RATE)
    cli("run", cli.matrix(targets=VM, configs={"off": "mitigations=off"}, workloads={"mine": mine}))
    assert [(row["value"], row["pti"]) for row in cli.export()] == [("5000050000.0", "off")]


@pytest.mark.slow
def test_a_guest_that_stays_up_serves_as_a_target(cli, monkeypatch):
    # The record of the guest that stays is the user's own, so the test keeps it elsewhere.
    monkeypatch.setattr(standing, "cache_folder", lambda: cli.folder)
    try:
        matrix = cli.write("m.yaml", cli("lab", "up").stdout)
        assert "Mitigation: PTI" in cli("status", matrix, "--format", "json").stdout
        guest = standing.find()
    finally:
        cli("lab", "down")
    assert not guest.alive
    assert "is not running" in cli("lab", "ssh", "true", code=2).stderr


def test_ctrl_c_leaves_an_ssh_target_as_it_was(cli):
    with server() as host:
        host.sh("printf '# mine, with no newline' >/boot/grub/custom.cfg")
        host.sh("grub-editenv - set next_entry=mine")
        before = host.fingerprint()
        matrix = cli.matrix(
            targets={"t": host.target(after="cat /proc/cmdline >/after")},
            configs={"off": "mitigations=off odd=$a;b"},
            workloads={"quick": command("true"), "slow": command("sleep 600")},
        )
        assert "--yes" in cli("run", matrix, code=2).stderr
        assert host.fingerprint() == before

        process = cli.start("run", matrix, "--yes")
        wait_for(lambda: "): slow" in cli.log or process.poll() is not None, 600)
        assert "mitigations=off odd=$a;b" in host.sh("cat /proc/cmdline")
        process.send_signal(signal.SIGINT)
        assert process.wait(600) == 130, cli.log
        assert host.fingerprint() == before
        assert host.sh("cat /after").strip() == before[0]


@pytest.mark.slow
def test_the_main_job_on_stock_debian(cli):
    with server(kinds()["stock"]) as host:
        host.reboot()  # Its first boot creates files under /var/lib.
        host.sh("systemctl is-system-running --wait || true")
        assert re.search(r"22/tcp +LIMIT", host.sh("ufw status"))
        assert "Welcome" in host.sh("su - admin -c 'bash -ic :' 2>&1")
        before = host.fingerprint()
        assert re.match(r"BOOT_IMAGE=/vmlinuz.* nospectre_v1 site=a\$b;c", before[0])
        keys = {"targets": {"t": host.target("admin", allow_reboot=True)}, "boots": 2}
        said = cli("run", cli.matrix(**DEMO | keys), "--out", "out").stderr
        assert "its boot files are as they were" in said
        rows = cli.export("out")
        assert states(rows) == STATES
        for row in rows:
            assert 'quiet site=a$b;c "acpi_osi=!Windows 2012" panic=10' in row["cmdline"]
        assert "Tukey" in cli("report", "--anova", "out").stdout
        assert not any("updates" in file.read_text() for file in cli.folder.glob("out/raw/*/*"))
        assert host.fingerprint() == before
        assert "UFW LIMIT BLOCK" not in host.sh("journalctl --no-pager _TRANSPORT=kernel")


@pytest.mark.slow
def test_the_main_job_with_fish_busybox_and_sudo_rs(cli):
    with server(kinds()["unusual"]) as host:
        assert "sudo-rs" in host.sh("sudo --version 2>&1")
        assert host.sh("readlink /bin/sh") == "busybox\n"
        before = host.fingerprint()
        keys = {"targets": {"t": host.target("admin", allow_reboot=True)}, "boots": 1}
        cli("run", cli.matrix(**DEMO | keys))
        assert states(cli.export()) == STATES
        assert host.fingerprint() == before


@pytest.mark.slow
def test_the_guest_dies_with_mitbench(cli):
    process = cli.start("run", cli.matrix(**DEMO))
    wait_for(lambda: "Saving to" in cli.log, 600)
    (qemu,) = subprocess.check_output(["pgrep", "-P", str(process.pid)], text=True).split()
    process.kill()
    process.wait()
    wait_for(lambda: not is_running(qemu))


@pytest.mark.slow
def test_a_wheel_does_everything_outside_the_checkout(cli, monkeypatch):
    monkeypatch.undo()  # pip needs the user's own settings.
    venv = Path(cli.folder, "venv")
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "-q", ROOT], check=True)
    cli.matrix(targets={"vm": {"qemu": {}}}, configs={"off": "mitigations=off", "stock": {}})
    for arguments in ("init", "run m.yaml", "report -o page.html"):
        subprocess.run([venv / "bin/mitbench", *arguments.split()], cwd=cli.folder, check=True)
    assert "meltdown" in (cli.folder / "page.html").read_text()
