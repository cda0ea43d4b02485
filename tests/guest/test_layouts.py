"""The lab's kinds of boot layout: each runs a matrix, survives a panic, and takes `apply`."""

import pytest

from mitbench.lab.recipe import kinds
from tests.guest.machines import server
from tests.helpers import command, stored

pytestmark = [pytest.mark.guest, pytest.mark.slow]

PANIC = "init=/none panic=1"
CLOCK, ESP, NEXT_ENTRY = "insmod datehook", "mitbench.env", "save_env next_entry"
# What shows that the guest is what its kind says, and how mitbench's entry is then chosen.
LAYOUTS = {
    "raid": ("grep -q raid1 /proc/mdstat && [ ! -d /sys/firmware/efi ]", CLOCK),
    "raid-uefi": ("findmnt /boot/efi | grep -q /dev/md1 && [ -d /sys/firmware/efi ]", CLOCK),
    "secure-boot": ("dmesg | grep -q 'locked down' && findmnt /boot | grep -q lab-boot", ESP),
    "btrfs": ("grep -q =/@boot/ /proc/cmdline", CLOCK),
    "env-block": ("grub-editenv - list | grep -q env_block=", "${env_block}"),
    "dracut": ("findmnt / | grep -q lab-root && [ -d /run/initramfs ]", CLOCK),
    "ubuntu-like": ("grep -q panic=-1 /proc/cmdline", NEXT_ENTRY),
    "fedora-like": ("grep -q ^blscfg /boot/grub2/grub.cfg", NEXT_ENTRY),
    "uki": ("ls /sys/firmware/efi/efivars/StubInfo-*", "efi /EFI/Linux/debian-"),
    "arm64": ("dmesg | grep -q 'isolation forced ON by KASLR'", NEXT_ENTRY),
}
CONFIGS = {
    # No root file system, which dracut would answer with a shell.
    "dracut": {"bad": "root=/dev/none rd.retry=4"},
    "arm64": {"off": "mitigations=off kpti=0 odd=$a;b", "auto": "mitigations=off"},
}
# The firmware's entries, and whether the halves of each mirror agree.
BEYOND_FILES = """
cksum /sys/firmware/efi/efivars/BootOrder-* 2>&1 || true
[ ! -d /sys/block/md1 ] || { sync; head -c 8M /dev/vda2 | cksum; head -c 8M /dev/vdb2 | cksum; } |
    uniq | wc -l
"""


def has_pti(boot):
    return any(f'"{flag}"' in boot["facts"] for flag in ("pti", "kpti"))


@pytest.mark.parametrize("kind", sorted({*LAYOUTS, *(n for n, k in kinds().items() if k.layout)}))
def test_a_layout_boots_falls_back_and_takes_apply(cli, kind):
    proof, trigger = LAYOUTS[kind]
    with server(kinds()[kind], cpus=1) as host:
        host.sh(proof)
        before = host.fingerprint(), host.sh(BEYOND_FILES)
        configs = {"off": "mitigations=off odd=$a;b", "auto": "mitigations=auto", "bad": PANIC}
        if kind == "ubuntu-like":
            generic = host.sh("ls /lib/modules | grep -v cloud").strip()
            configs["auto"] = {"cmdline": "mitigations=auto", "kernel": generic}
        entry = command(f"grep -qF '{trigger}' /var/lib/mitbench/entry")
        targets = {"t": host.target(allow_reboot=True, idle_timeout=0, reboot_timeout=180)}
        matrix = cli.matrix(
            targets=targets, configs=configs | CONFIGS.get(kind, {}), workloads={"w": entry}
        )
        said = cli("run", matrix, "--out", "out", code=3).stderr
        print(said)
        assert "(bad): the config has failed" in said
        assert "its boot files are as they were" in said
        boots = {boot["config"]: boot for boot in stored(cli.folder / "out", "boots")}
        assert "came back on another boot entry" in boots["bad"]["problem"]
        assert [has_pti(boots[name]) for name in ("off", "auto")] == [False, True]
        rows = {row["config"]: row for row in cli.export("out") if row["value"]}
        assert ({*rows}, " odd=$a;b " in rows["off"]["cmdline"]) == ({"off", "auto"}, True)
        assert (host.fingerprint(), host.sh(BEYOND_FILES)) == before

        flag = "kpti=0" if kind == "arm64" else "nopti"
        matrix = cli.matrix(targets=targets, configs={"small": flag})
        print(cli("apply", matrix, "--config", "small", "--yes").output)
        assert flag in host.sh("cat /proc/cmdline").split()
        cli("apply", matrix, "--undo", "--yes")
        assert (host.fingerprint(), host.sh(BEYOND_FILES)) == before
