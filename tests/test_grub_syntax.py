import shlex
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from mitbench.boot.grub_syntax import Entry, arguments, find_entry, menu_entry
from mitbench.kernel.cmdline import Cmdline, Token, parse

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
    entry = menu_entry(Entry("/vmlinuz", ("/initrd",)), line, line)
    assert subprocess.run(["grub-script-check"], input=entry, text=True).returncode == 0
