import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mitbench.boot.grub_syntax import Entry, arguments, find_entry, menu_entry
from mitbench.kernel.cmdline import Cmdline, Token, parse
from tests.helpers import DATA

UBUNTU = """
menuentry 'Ubuntu' --class ubuntu $menuentry_id_option 'simple' {
	recordfail
	savedefault
	insmod ext2
	search --no-floppy --fs-uuid --set=root 1234
	if [ "${initrdfail}" = 1 ]; then
		echo	'initrdless boot failed. Attempting with initrd.'
		linux	/vmlinuz-6.8 root=PARTUUID=7c ro console=ttyS0
		echo	'Loading initial ramdisk ...'
		initrd	/microcode.cpio /initrd.img-6.8
	else
		linux	/vmlinuz-6.8 root=PARTUUID=7c ro console=ttyS0 panic=-1
	fi
	initrdfail
}
menuentry 'Old' {
	search --set=root 5678
	linux16 /vmlinuz-3.10 root=/dev/sda1
	initrd16 /initramfs-3.10.img
}
"""
GUARD = ("set next_entry=", "save_env next_entry")
SETUP = ("insmod ext2", "search --no-floppy --fs-uuid --set=root 1234")


def test_finds_the_entry_with_all_its_initrds():
    booted = parse("BOOT_IMAGE=/vmlinuz-6.8 root=PARTUUID=7c ro console=ttyS0")
    initrds = ("/microcode.cpio", "/initrd.img-6.8")
    assert find_entry(UBUNTU, booted) == Entry("/vmlinuz-6.8", initrds, SETUP)


def test_a_boot_without_initrd_stays_without():
    booted = parse("BOOT_IMAGE=/vmlinuz-6.8 root=PARTUUID=7c ro console=ttyS0 panic=-1")
    assert find_entry(UBUNTU, booted) == Entry("/vmlinuz-6.8", (), SETUP)


def test_keeps_the_distributions_spelling_of_the_commands():
    entry = find_entry(UBUNTU, parse("BOOT_IMAGE=(hd0,gpt2)/vmlinuz-3.10 root=/dev/sda1"))
    assert entry == Entry(
        "/vmlinuz-3.10", ("/initramfs-3.10.img",), ("search --set=root 5678",), "16"
    )


def test_a_kernel_with_no_entry_is_not_guessed():
    assert find_entry(UBUNTU, parse("BOOT_IMAGE=/vmlinuz-6.9")) is None


def test_grubs_own_escapes_are_not_doubled():
    assert shlex.split(arguments(parse(r"owner=o\'neil"))) == ["owner=o'neil"]


@settings(max_examples=40)
@given(st.lists(st.text("a'\"$;{}#|&<> \t`", min_size=1), min_size=1, max_size=4))
def test_any_text_stays_one_argument_for_the_real_parser(values):
    line = Cmdline(tuple(Token("x", value) for value in values))
    assert shlex.split(arguments(line)) == [f"x={value}" for value in values]
    entry = menu_entry(Entry("/vmlinuz", ("/initrd",)), line, line, GUARD)
    assert subprocess.run(["grub-script-check"], input=entry, text=True).returncode == 0


def test_another_kernel_gets_the_initrd_of_ubuntus_second_try():
    line = parse("BOOT_IMAGE=/vmlinuz-6.8 root=PARTUUID=7c ro console=ttyS0 panic=-1")
    entry = find_entry(UBUNTU, line, has_booted=False)
    assert entry.initrds == ("/microcode.cpio", "/initrd.img-6.8")


@pytest.mark.parametrize(
    ("body", "initrds"),
    [
        ("linux /k\nstray words\necho x\ninitrd /a /b", ("/a", "/b")),
        ("if x; then\nlinux /k\nelse\nlinux /other\nfi\ninitrd /a", ("/a",)),
        ("if x; then\nlinux /k\nelse\nif y; then z; fi\nlinux /other\ninitrd /a\nfi", ()),
        ("linux /k\n}\nmenuentry b {\nlinux /other\ninitrd /a", ()),
    ],
)
def test_the_initrds_are_those_that_grub_would_load(body, initrds):
    assert find_entry(f"menuentry a {{\n{body}\n}}", parse("BOOT_IMAGE=/k")).initrds == initrds


def test_a_line_that_was_split_loses_no_initrd():
    menu = (DATA / "boot/split-linux-line-grub.cfg").read_text()
    assert len(find_entry(menu, parse("BOOT_IMAGE=/@snap/7/boot/vmlinuz-linux")).initrds) == 2


def test_a_variable_that_names_the_device_stays_one():
    line = parse("BOOT_IMAGE=(hd0,gpt1)//kernels/aaaa-linux-6.6.1-bzImage")
    entry = find_entry((DATA / "boot/nixos-grub.cfg").read_text(), line)
    text = menu_entry(entry, parse("ro"), line, GUARD)
    assert "\tsearch --set=drive1 " in text
    assert """if ! initrd "($drive1)"'//kernels/cccc""" in text
    assert subprocess.run(["grub-script-check"], input=text, text=True).returncode == 0


@pytest.mark.parametrize("initrds", [(), ("/initrd",)])
def test_an_entry_needs_no_command_that_fedora_lacks_and_never_ends_at_the_menu(initrds):
    text = menu_entry(Entry("/vmlinuz", initrds), parse("nopti"), parse("ro"), GUARD)
    assert "true" not in text
    assert text.partition("\telse")[0].split()[-2:] == ["boot", "reboot"]
