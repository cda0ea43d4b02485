"""A real shutdown inhibitor, and a real LUKS disk that is sealed to an emulated TPM."""

import subprocess
from contextlib import contextmanager

import pytest

from mitbench.lab.recipe import kinds
from tests.guest.machines import server
from tests.helpers import wait_for

pytestmark = [pytest.mark.guest, pytest.mark.slow]

ENROL = """modprobe -a tpm_tis dm_crypt || true
printf secret >/root/key
cryptsetup luksFormat -q --pbkdf pbkdf2 --pbkdf-force-iterations 1000 /dev/vdb3 /root/key
systemd-cryptenroll --unlock-key-file=/root/key --tpm2-device=/dev/tpmrm0 --tpm2-pcrs={} /dev/vdb3
echo 'data /dev/vdb3 none tpm2-device=auto' >/etc/crypttab"""
# A lean guest has masked them.
INHIBIT = """systemctl unmask dbus.socket dbus.service systemd-logind.service
systemctl start dbus.socket systemd-logind.service
systemd-run --unit backup systemd-inhibit --what=shutdown --who=Backup --why='all night' sleep 999
until systemd-inhibit --list | grep -q Backup; do sleep 1; done"""


@contextmanager
def tpm(folder):
    """Yields QEMU's arguments."""
    socket = folder / "tpm"
    words = f"swtpm socket --tpm2 --tpmstate dir={folder} --ctrl type=unixio,path={socket}"
    with subprocess.Popen(words.split()) as process:
        try:
            wait_for(socket.exists)
            chip = "-tpmdev emulator,id=tpm,chardev=socket -device tpm-tis,tpmdev=tpm"
            yield f"-chardev socket,id=socket,path={socket} {chip}".split()
        finally:
            process.kill()


def test_a_sealed_disk_and_an_inhibitor_keep_a_host_from_being_rebooted(cli):
    with tpm(cli.folder) as arguments, server(kinds()["uki"], arguments, cpus=1) as host:
        matrix = cli.matrix(targets={"t": host.target(idle_timeout=3)}, configs={"off": "nopti"})
        boot = host.sh("cat /proc/sys/kernel/random/boot_id")
        host.sh(ENROL.format("7+12"))
        assert "the disk data is sealed" in cli("run", matrix, "--yes", code=2).stderr
        host.sh(ENROL.format("7"))
        assert "the disk data" not in cli("check", matrix).stderr

        host.sh(INHIBIT)
        said = cli("run", matrix, "--yes", code=3).stderr
        assert "Backup (all night) blocks a shutdown, so it was not rebooted" in said
        assert host.sh("cat /proc/sys/kernel/random/boot_id") == boot
