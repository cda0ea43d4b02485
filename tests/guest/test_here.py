"""`mitbench here` inside a guest, installed from a wheel into a sudo user's venv."""

import base64
import re
import subprocess
import sys
import sysconfig
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from shlex import quote

import pytest
import yaml

from mitbench.errors import TargetError
from mitbench.lab.recipe import kinds
from tests.guest.machines import FAST, server
from tests.helpers import FLAGS, ROOT, command

pytestmark = [
    pytest.mark.guest,
    pytest.mark.slow,
    pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the guest borrows its libraries"),
]

PYTHON = ["python3-venv", "sudo"]
STOCK, LEAN = (one.with_packages(PYTHON) for one in (kinds()["stock"], replace(FAST, user="admin")))
MOUNT = "modprobe -a virtio_pci virtio_blk && mount -o ro /dev/vda /opt"
# The guest has no network, so the libraries that the wheel needs come on a disk.
INSTALL = f"""{MOUNT}
printf '%s\\n' '[Unit]' 'Before=ssh.service' '[Service]' 'Type=oneshot' \\
    "ExecStart=sh -c '{MOUNT}'" >/etc/systemd/system/opt.service
ln -s ../opt.service /etc/systemd/system/multi-user.target.wants/
cd /home/admin; base64 -d >mitbench-0-py3-none-any.whl <<END
{{wheel}}
END
chown admin: *.whl"""
AS_ADMIN = """python3 -m venv --without-pip venv
echo /opt >venv/lib/python3.11/site-packages/libraries.pth
mv mitbench-0-*.whl {name}
venv/bin/python -m pip install -q --no-deps --no-index --ignore-installed *.whl"""


class Box:
    def __init__(self, host):
        self.host = host

    def __call__(self, script):
        login = "cd /home/admin; setpriv --reuid admin --regid admin --init-groups --reset-env"
        return self.host.sh(f"{login} sh -ec {quote(script)} 2>&1")

    def begin(self, out, *more, configs=FLAGS, run="true"):
        keys = {"configs": configs, "workloads": {"w": command(run)}, "boots": 1, "samples": 1}
        keys |= {"warmup": 0, "targets": {"me": {"local": True, "idle_timeout": 0}}}
        self(f"printf %s {quote(yaml.safe_dump(keys))} >m.yaml")
        return self(f"sudo venv/bin/mitbench here m.yaml --yes --out {out} {' '.join(more)}")

    def wait_until(self, test, seconds=900):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(TargetError):
                return self.host.sh(test)
            time.sleep(8)
        pytest.fail(f"never: {test}\n{self.host.sh('journalctl -n 30; cat /home/admin/*/*.txt')}")

    def wait_for_the_end(self, seconds=900):
        self.wait_until("! ls -d /var/lib/mitbench*", seconds)
        self.wait_until("! systemctl list-units --all 'mitbench*' | grep mitbench-")

    def state(self):
        places = "/etc/profile.d /etc/motd.d /etc/xdg /run/mitbench* /root"
        others = f"find {places} 2>/dev/null | sort; find /home/admin ! -user admin"
        return self.host.fingerprint(), self.host.sh(others)


@contextmanager
def installed(folder, recipe, cpus=1):
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT]
    subprocess.run(build, check=True)
    (wheel,), disk = folder.glob("*.whl"), folder / "libraries"
    source = sysconfig.get_path("purelib")
    subprocess.run(["/sbin/mke2fs", "-qt", "ext4", "-d", source, disk, "2G"], check=True)
    drive = f"file={disk},format=raw,if=none,id=opt,readonly=on"
    with server(recipe, ("-drive", drive, "-device", "virtio-blk-pci,drive=opt"), cpus) as host:
        host.sh(INSTALL.format(wheel=base64.encodebytes(wheel.read_bytes()).decode()))
        (box := Box(host))(AS_ADMIN.format(name=wheel.name))
        yield box
    disk.unlink()


def test_plain_here_on_a_stock_debian_shows_what_pti_costs(tmp_path):
    with installed(tmp_path, STOCK) as box:
        box.host.reboot()  # Its first boot creates files under /var/lib.
        box.host.sh("systemctl is-system-running --wait || true")
        before, start = box.state(), time.monotonic()
        # It finds sudo by itself, whose PATH lacks the venv.
        print(box("venv/bin/mitbench here --yes"))
        box.wait_until("grep -q mitbench.boot= /proc/cmdline && [ -e /run/mitbench-here ]")
        assert re.search(r"under way: boot 1/6.* min left", box("venv/bin/mitbench here --status"))
        assert "mitbench is measuring this machine" in box("bash -lic true")
        box.wait_until("systemd-inhibit --list | grep -q mitbench")
        box.wait_for_the_end(3000)
        print(said := box("venv/bin/mitbench here --status"), time.monotonic() - start)
        assert box.state() == before
        assert re.search(r"^calls / rate .* -[\d.]+% worse", said, re.M)
        assert "runs with its own flags" in said
        assert "report.html" in said


def test_a_stop_a_power_cut_a_panic_and_a_deleted_venv_end_in_the_stock_state(tmp_path):
    in_a_sample = "grep -qs 'sleep.60[0]' /proc/[0-9]*/cmdline"
    with installed(tmp_path, LEAN) as box:
        before = box.state()

        def ends_with(out, text):
            box.wait_for_the_end()
            assert text in box(f"cat {out}/*.txt")
            assert box.state() == before

        box.begin("stopped", run="sleep 600")
        box.wait_until(in_a_sample)
        with suppress(TargetError):
            box("sudo venv/bin/mitbench here --stop")
        ends_with("stopped", "was stopped")

        box.begin("cut", run="sleep 600")
        box.wait_until(in_a_sample)
        box.host.guest.reset()
        ends_with("cut", "was reset")

        box.begin("panic", configs={"off": "nopti", "bad": "init=/none panic=1"})
        ends_with("panic", "boot 1 of bad is left out")

        box.begin("gone", run="rm -r /home/admin/venv")
        ends_with("gone", "is gone")


def test_manual_and_apply_take_one_machine_to_a_decision(tmp_path):
    with installed(tmp_path, LEAN) as box:
        before, said = box.state(), box.begin("out", "--manual")
        for expected in ("is armed", "is armed", "Reboot once more"):
            assert expected in said
            box.host.reboot()
            said = box("sudo venv/bin/mitbench here --manual")
        print(said)
        assert "runs with its own flags" in said
        assert box.state() == before

        print(box("sudo venv/bin/mitbench apply m.yaml --config off --here --yes"))
        box.wait_until("[ -e /var/lib/mitbench-applied.json -a ! -e /var/lib/mitbench ]")
        assert "It now boots with `mitigations=off`" in box("venv/bin/mitbench here --status")
        assert "mitigations=off" in box("cat /proc/cmdline")
        with suppress(TargetError):
            box("sudo venv/bin/mitbench apply m.yaml --undo --here --yes")
        box.wait_until("! grep mitigations=off /proc/cmdline")
        assert box.state() == before
