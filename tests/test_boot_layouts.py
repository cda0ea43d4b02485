"""Which one-shot each kind of host gets, and which hosts are refused. Simulated."""

import re
import struct
import subprocess
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mitbench.boot import uki
from mitbench.boot.method import Unsuitable
from mitbench.boot.stock_entry import find_grub, read_bls
from mitbench.boot.systemd_boot import SystemdBoot
from mitbench.boot.triggers.clock import ClockWindow
from mitbench.kernel.cmdline import parse
from tests.helpers import DATA, command
from tests.simulated import STOCK, kill_9, killed

CLOCK = "sys/class/rtc/rtc0/since_epoch"
LOADER, GLOBAL = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f", "8be4df61-93ca-11d2-aa0d-00e098032b8c"
PROBE = """case $1:$2 in
*=fs:*/efi) echo fat ;;
*=fs:*) cat $ROOT/fs || echo ext2 ;;
*=partmap:*) echo gpt ;;
*=device:*) cat $ROOT/devices ;;
*:*/efi) cat $ROOT/esp-abstraction ;;
*) cat $ROOT/abstraction ;;
esac 2>/dev/null"""


@pytest.fixture
def host(make_host):
    host = make_host("simulated")
    host.stand_in("grub-probe", PROBE)
    host.stand_in("sleep", f"echo $(($(cat $ROOT/{CLOCK}) + 1)) >$ROOT/{CLOCK}")
    host.write(CLOCK, "1800000000\n")
    host.write("boot/grub/i386-pc/datehook.mod", "")
    return host


def set_variable(host, name, text, vendor=LOADER):
    host.write(f"sys/firmware/efi/efivars/{name}-{vendor}", "\6\0\0\0" + "\0".join(text))


def shape(host, *traits):
    files = {
        "lvm": {"abstraction": "lvm"},
        "btrfs": {"fs": "btrfs"},
        "two disks": {"devices": "/dev/sda3\n/dev/sdb3\n"},
        "uefi": {"sys/firmware/efi/x": "", "boot/efi/EFI/x": ""},
        "efi modules": {"boot/grub/x86_64-efi/datehook.mod": ""},
        "mirrored esp": {"esp-abstraction": "diskfilter mdraid1x"},
    }
    for trait in traits:
        for name, text in files.get(trait, {}).items():
            host.write(name, text)
    if "secure boot" in traits:
        set_variable(host, "SecureBoot", "\1", GLOBAL)
    if "env_block" in traits:
        host.write("boot/grub/grub.cfg", host.read("boot/grub/grub.cfg") + "# env_block\n")
        block = "# GRUB Environment Block\nenv_block=512+1\n"
        host.write("boot/grub/grubenv", block.ljust(1024, "#"))
    if "stopped clock" in traits:
        host.stand_in("sleep", "")
    host.hand_over()


def matrix(cli, run="true", configs=None, **target):
    targets = {"t": {"ssh": "simulated", "allow_reboot": True, "idle_timeout": 0} | target}
    configs = configs or {"off": "nopti"}
    return cli.matrix(targets=targets, configs=configs, workloads={"w": command(run)})


@pytest.mark.parametrize(
    ("traits", "guard"),
    [
        (["uefi"], "if save_env next_entry"),
        (["lvm"], 'if [ "$mitbench_armed" = yes ]; then\n'),
        (["btrfs"], "datehook"),
        (["btrfs", "env_block"], 'if save_env -f "${env_block}" next_entry'),
        (["btrfs", "env_block", "two disks"], "datehook"),
        (["lvm", "uefi", "secure boot"], 'if save_env -f "($mitbench_disk)/mitbench.env"'),
        (["lvm", "uefi", "mirrored esp", "efi modules"], "datehook"),
    ],
)
def test_each_layout_gets_a_one_shot_that_ends(cli, host, traits, guard):
    shape(host, *traits)
    before = host.fingerprint()
    file = matrix(cli, "cp /var/lib/mitbench/entry $ROOT/seen", {"off": "nopti", "bad": "root=bad"})
    said = cli("run", file, code=3).stderr
    assert guard in host.read("seen")
    assert [row["vuln.meltdown"] for row in cli.export()] == ["Vulnerable"]
    is_by_clock = "datehook" in host.read("seen")
    assert ("did not start within 600 s" in said, "once more" not in said) == (is_by_clock,) * 2
    assert ("holds for 600 s by the" in cli("check", file).output) == is_by_clock
    assert host.fingerprint() == before


@pytest.mark.parametrize(
    ("traits", "cause"),
    [
        (["lvm", "stopped clock"], "does not tick"),
        (["lvm", "uefi", "mirrored esp"], "would split the mirror; it lacks datehook.mod"),
        (["lvm", "uefi", "mirrored esp", "efi modules", "secure boot"], "under Secure Boot"),
    ],
)
def test_a_one_shot_that_could_stick_is_refused(cli, host, traits, cause):
    shape(host, *traits)
    assert cause in cli("run", matrix(cli), code=2).stderr


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("is_this_boots", [True, False])
def test_the_booted_system_removes_the_clocks_entry_by_itself(cli, host, is_this_boots):
    shape(host, "lvm")
    killed(
        cli,
        [host],
        lambda *_: "nopti" in host.read("proc/cmdline") and kill_9(),
        "run",
        matrix(cli),
    )
    assert (host.root / "boot/grub/mitbench.cfg").exists()
    if not is_this_boots:
        host.write("proc/cmdline", f"{STOCK} mitbench.boot=earlier")
    host.open()
    host.run("sh /var/lib/mitbench/when-booted")
    assert (host.root / "boot/grub/mitbench.cfg").exists() != is_this_boots


@settings(max_examples=25)
@given(
    st.sampled_from([1798761599, 1803859170, 1800000000]) | st.integers(10**9, 3 * 10**9),
    st.integers(1, 400),
    st.sampled_from(["dash", "busybox sh"]),
)
def test_the_window_holds_to_the_second_across_any_date(now, window, shell):
    script = f"cat() {{ echo {now}; }}\n{ClockWindow('/boot/grub', window).choosing_script()}"
    text = subprocess.check_output([*shell.split(), "-ec", script], text=True)
    assert subprocess.run(["grub-script-check"], input=text, text=True).returncode == 0
    limits = dict(re.findall(r'= "(.*)" -a "\$SECOND" -lt (\d+)', text))

    def is_taken(moment):
        at = datetime.fromtimestamp(moment, UTC)
        return at.second < int(
            limits.get(f"{at.year}-{at.month}-{at.day} {at.hour}:{at.minute}", 0)
        )

    taken = [moment for moment in range(now - 200, now + 4000) if is_taken(moment)]
    assert taken == [*range(now - now % 60, now + window)]


def test_a_former_systems_folder_on_the_esp_is_not_taken_for_grubs(host):
    for name in ("centos", "rocky"):
        host.write(f"boot/efi/EFI/{name}/grub.cfg", "# next_entry")
    host.write("etc/os-release", 'ID="rocky"\n')
    shape(host, "uefi")
    host.open()
    assert find_grub(host, parse(STOCK)).folder == "/boot/efi/EFI/rocky"


def image(cmdline=b"root=/dev/sda1\n", signature=0, room=512, name=b".cmdline"):
    """The headers of a PE file with one section."""
    options = struct.pack("<H146xI88x", 0x20B, signature)
    header = struct.pack("<4s2xH12xH2x", b"PE\0\0", 1, len(options))
    section = struct.pack("<8sIIII16x", name, len(cmdline), 4096, room, 1024)
    head = struct.pack("<2s58xI", b"MZ", 64) + header + options + section
    return head.ljust(1024, b"\0") + cmdline.ljust(room, b"\0") + b"the kernel"


def under_systemd_boot(host, selected, files):
    set_variable(host, "LoaderInfo", "systemd-boot 257")
    set_variable(host, "LoaderEntrySelected", selected)
    host.stand_in("bootctl", "echo $ROOT/efi")
    for name, content in files.items():
        host.write(f"efi/{name}", "")
        (host.root / "efi" / name).write_bytes(content)
    host.hand_over()
    host.open()
    return SystemdBoot.detect(host, parse("ro"), 1200)


@pytest.mark.parametrize("name", ["quoted", "backslash", "noslash"])
def test_an_entrys_paths_are_found_as_systemd_boot_finds_them(host, name):
    text = (DATA / f"boot/sdboot-{name}.conf").read_text()
    paths = ["vmlinuz-linux", "intel-ucode.img", "initramfs-linux.img"]
    if name == "quoted":
        paths = [f"EFI/k/box(a)/{one}-6.1.0-9-amd64" for one in ("vmlinuz", "initrd.img")]
    entry = read_bls(text)
    assert [entry.kernel, *entry.initrds] == [f"/{path}" for path in paths]
    files = {"loader/entries/a.conf": text.encode(), **dict.fromkeys(paths, b"")}
    assert under_systemd_boot(host, "a.conf", files)


@pytest.mark.parametrize(
    ("selected", "file", "default"),
    [
        ("box+3.conf", "box+2-1.conf", "box+2-1.conf"),
        ("box+3.conf", "box.conf", "box.conf"),
        ("box.conf", "Box+2-1.conf", "box.conf"),
        ("box", "box.conf", "box"),
    ],
)
def test_an_entry_is_found_whatever_its_boot_counter(host, selected, file, default):
    files = {"loader/entries/box+x.conf": b"", f"loader/entries/{file}": b"linux /k", "k": b""}
    method = under_systemd_boot(host, selected, files)
    assert f"set-default {default}\n" in method.arm_script(parse("nopti"))


def test_an_esp_that_is_not_mounted_is_named_as_the_cause(host):
    with pytest.raises(Unsuitable, match="mount it at /efi"):
        under_systemd_boot(host, "proxmox-6.8.conf", {})


@pytest.mark.parametrize("has_secure_boot", [False, True])
@pytest.mark.parametrize("section", [b".cmdline", b".linux"])
def test_a_unified_image_is_refused_only_where_it_ignores_flags(host, has_secure_boot, section):
    shape(host, *["secure boot"] * has_secure_boot)
    files = {"EFI/Linux/a-6.12+2.efi": image(name=section), "EFI/Linux/a-6.1.efi": image()}
    if has_secure_boot and section == b".cmdline":
        with pytest.raises(Unsuitable, match=r"ignores all flags.*Turn Secure Boot off"):
            under_systemd_boot(host, "a-6.12.efi", files)
        return
    method = under_systemd_boot(host, "a-6.12.efi", files)
    assert "efi /EFI/Linux/a-6.12+2.efi\noptions nopti" in method.arm_script(parse("nopti"))
    if not has_secure_boot:
        assert "/a-6.1.efi\n" in method.with_kernel(host, "6.1").arm_script(parse("nopti"))


def test_a_unified_image_that_the_firmware_starts_is_refused(host):
    set_variable(host, "StubInfo", "systemd-stub 257")
    host.open()
    with pytest.raises(Unsuitable, match="bootctl install"):
        SystemdBoot.detect(host, parse("ro"), 1200)


@pytest.mark.parametrize("ending", [b"", b"\n", b"\n\0"])
@pytest.mark.parametrize("new", ["a", "root=/dev/sda1 nopti mitigations=auto"])
def test_an_images_line_is_changed_alone_and_comes_back_byte_for_byte(host, ending, new):
    file, old = host.root / "boot/a.efi", image(b"root=/dev/sda1" + ending)
    file.write_bytes(old)
    host.hand_over()
    host.open()

    def rewrite(wanted):
        text, section = uki.read_cmdline(host, "/boot/a.efi")
        host.check("patch", f"new=/boot/a.efi\n{uki.rewriting_script(text, section, wanted)}")
        return text

    first = rewrite(new)
    assert file.read_bytes() == image(new.encode() + b"\0" * ending.count(0))
    assert rewrite(first) == new
    assert file.read_bytes() == old
    with pytest.raises(Unsuitable, match="do not fit"):
        rewrite("x" * 513)


def test_a_signed_image_is_left_to_its_owner(host):
    (host.root / "boot/a.efi").write_bytes(image(signature=1400))
    host.open()
    with pytest.raises(Unsuitable, match=r"is signed.*/etc/kernel/cmdline"):
        uki.read_cmdline(host, "/boot/a.efi")


@given(st.integers(0, 400), st.binary(min_size=1, max_size=4), st.integers(0, 1100))
def test_a_damaged_image_is_no_crash(place, noise, length):
    damaged = image()[:place] + noise + image()[place + len(noise) : length]
    assert isinstance(uki.parse_image(damaged), uki.Image | None)
