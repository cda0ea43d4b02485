"""`apply`: flags for every later boot, on a simulated host with each way of keeping them."""

import re
import subprocess
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mitbench.boot.permanent.edits import (
    DEFAULTS,
    DROP_IN,
    KERNEL_CMDLINE,
    Change,
    change_in,
    edited,
)
from mitbench.boot.permanent.menu import default_entry
from mitbench.studies.applying import opened
from tests.boot_loaders import ENTRY, OWNERS, keeping_flags, update_grub
from tests.kernel_states import Machine
from tests.simulated import at_script, kill_9, killed

WANTED = {"root=/dev/sda1", "quiet", "site=a", "mitigations=auto", "nopti"}


def running(host):
    return set(host.read("proc/cmdline").split()[1:])


@pytest.fixture
def host(cli, make_host, request):
    host, kind = make_host("t"), getattr(request, "param", "drop-in")
    keeping_flags(host, kind)
    configs = {"fast": "mitigations=auto nopti", "off": "mitigations=off nosmt", "none": {}}
    configs |= {"odd": "x=$y", "small": {"cmdline": "nopti", "cpus": 1}}
    cli.matrix(targets={"t": {"ssh": "t", "idle_timeout": 0}}, configs=configs)
    return host


def apply(cli, *words, code=0):
    said = cli("apply", "m.yaml", *words, code=code)
    return " ".join((said.stderr if code else said.stdout).split())


EACH_WAY = pytest.mark.parametrize("host", ["drop-in", "defaults", "bls"], indirect=True)


@EACH_WAY
@pytest.mark.integration
def test_it_stays_is_replaced_and_goes_without_a_trace(cli, host):
    before = host.fingerprint()
    assert "nopti" in apply(cli, "--config", "fast", "--print")
    assert host.fingerprint() == before
    said = apply(cli, "--config", "fast", "--yes")
    assert "They open: - page-table isolation (PTI): Meltdown: any program reading" in said
    host.boot()
    assert running(host) == WANTED
    assert "already boots" in apply(cli, "--config", "fast", "--yes")
    assert "nopti" not in host.read("boot/loader/entries/other-system.conf")
    apply(cli, "--config", "off", "--yes")
    assert running(host) == {"root=/dev/sda1", *OWNERS.split(), "mitigations=off"}
    assert "It runs without them" in apply(cli, "--undo", "--yes")
    assert host.fingerprint() == before
    assert "Nothing has been applied" in apply(cli, "--undo")


@EACH_WAY
@pytest.mark.integration
def test_an_undo_keeps_what_came_later(cli, host):
    apply(cli, "--config", "fast", "--yes")
    host.write("etc/default/grub", host.read("etc/default/grub").replace("quiet", "quiet mine=1"))
    if line := host.read("etc/kernel/cmdline"):
        host.write("boot/loader/entries/new.conf", f"linux /new\noptions {line}")
    else:
        host.write("boot/kernels", "vmlinuz vmlinuz-old")
        update_grub(host)
    host.hand_over()
    assert "until its next boot" in apply(cli, "--undo")
    assert running(host) == WANTED
    files = [text.decode() for text in host.fingerprint()[1].values() if text]
    assert not any("nopti" in text for text in files)
    assert set(re.findall(r"[\w=]+", host.read("etc/default/grub"))) >= {"mine=1", "nosmt"}
    newer = host.read("boot/loader/entries/new.conf") or host.read("boot/grub/grub.cfg")
    assert re.search("(/new|vmlinuz-old)[^}]* nosmt", newer)


@pytest.mark.parametrize("host", ["bls"], indirect=True)
@pytest.mark.integration
def test_each_file_gets_its_own_change_and_special_entries_none(cli, host):
    host.write("etc/kernel/cmdline", "root=/dev/sda1 nopti\n")
    host.write("etc/default/grub", 'GRUB_CMDLINE_LINUX="rd.luks.uuid=a \\\n  nosmt\\\n quiet"\n')
    others = {"hard": "nosmt pti=on", "other-root": "nosmt rootflags=subvol=b", "same-kernel": ""}
    for name, flags in others.items():
        host.write(f"boot/loader/entries/{name}.conf", ENTRY.format(flags))
    host.hand_over()
    before = host.fingerprint()
    apply(cli, "--config", "off", "--yes")
    assert host.read("etc/kernel/cmdline") == "root=/dev/sda1 mitigations=off nosmt\n"
    assert not any("=off" in host.read(f"boot/loader/entries/{name}.conf") for name in others)
    assert "present `nosmt mitigations=off`" in apply(cli, "--config", "fast", "--yes")
    script = host.read("etc/default/grub") + "echo $GRUB_CMDLINE_LINUX"
    flags = subprocess.check_output(["sh", "-c", script], text=True)
    assert flags == "rd.luks.uuid=a quiet mitigations=auto nopti\n"
    apply(cli, "--undo", "--yes")
    assert host.fingerprint() == before
    host.write("boot/loader/entries/a.conf", ENTRY.format(f"{OWNERS} $kernelopts"))
    assert "Use grubby" in apply(cli, "--config", "fast", "--yes", code=2)


def test_a_drop_in_that_was_made_from_the_printed_steps(cli, host):
    steps = cli("apply", "m.yaml", "--config", "fast", "--print").stdout.partition("Then")[0]
    host.write(DROP_IN[1:], text := textwrap.dedent(steps.partition("\n")[2]))
    update_grub(host)
    host.hand_over()
    assert "Reboot it first" in apply(cli, "--config", "fast", "--yes", code=2)
    host.boot()
    assert "already boots" in apply(cli, "--config", "fast")
    host.write(DROP_IN[1:], f"{text}GRUB_TIMEOUT=9\n")
    assert "lines that are not mitbench's" in apply(cli, "--undo", "--yes", code=2)
    host.write(DROP_IN[1:], text)
    host.hand_over()
    apply(cli, "--undo", "--yes")
    assert (running(host), host.read(DROP_IN[1:])) == ({"root=/dev/sda1", *OWNERS.split()}, "")


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ("nosmt", "", "MDS (ZombieLoad), TAA and MMIO stale data: open between the threads"),
        ("spec_store_bypass_disable=on", "", "except where a program asks for it"),
        ("", "mitigations=auto,no_cross_thread", "STIBP: disabled"),
    ],
)
def test_what_is_opened(before, after, said):
    before, after = map(Machine("skylake-sp", "7.3").recorded, (before, after))
    assert said in " ".join(opened(before, after))
    assert list(opened(after, after)) == []


@pytest.mark.integration
def test_a_later_run_takes_it_for_stock(cli, host):
    apply(cli, "--config", "fast", "--yes")
    before = host.fingerprint()
    targets = {"t": {"ssh": "t", "idle_timeout": 0}}
    cli(
        "run", cli.matrix(targets=targets, configs={"stock": {}, "on": "mitigations=auto"}), "--yes"
    )
    assert {row["config"]: row["pti"] for row in cli.export()} == {"stock": "off", "on": "on"}
    assert host.fingerprint() == before


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("boot/kernels", "vmlinuz-new vmlinuz", "it would boot /boot/vmlinuz-new"),
        ("boot/ucode.img", "", "its initrds would be /boot/ucode.img, not none"),
        ("etc/default/grub.d/zzzz.cfg", "GRUB_CMDLINE_LINUX_DEFAULT=quiet", "it would lack `"),
        ("etc/default/grub.d/a.cfg", "GRUB_CMDLINE_LINUX=untried=1", "would also have `untried=1`"),
        ("pti-is-built-in", "yes", "the flags have failed their trial"),
    ],
)
@pytest.mark.integration
def test_a_boot_that_was_not_tried_is_never_made_the_default(cli, host, file, text, said):
    host.write(file, text)
    host.hand_over()
    before = host.fingerprint()
    assert said in apply(cli, "--config", "fast", "--yes", code=3)
    assert host.fingerprint() == before


def test_a_default_boot_that_comes_out_wrong_is_taken_back(cli, host):
    before = host.fingerprint()
    host.watch = at_script("-mkconfig -o", "after", lambda: host.write("pti-is-built-in", "yes"))
    assert "the change is taken back" in apply(cli, "--config", "fast", "--yes", code=3)
    assert host.fingerprint() == before


@pytest.mark.integration
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    ("script", "nth"),
    [
        ('put "$new"', 1),
        ('put "$new"', 2),
        ('put "$new"', 3),
        ("systemctl reboot -i; else reboot; fi)", 3),
    ],
)
def test_a_controller_that_is_killed_leaves_what_restore_undoes(cli, host, script, nth):
    before = host.fingerprint()
    killed(
        cli,
        [host],
        at_script(script, "after", kill_9, nth),
        "apply",
        "m.yaml",
        "--config",
        "fast",
        "-y",
    )
    assert "nopti" in host.read(DROP_IN[1:])
    cli("restore", "m.yaml")
    assert host.fingerprint() == before


@pytest.mark.parametrize("answers", ["n", "yn"])
def test_a_no_leaves_all_as_it_was(cli, host, monkeypatch, answers):
    before, left = host.fingerprint(), list(answers)
    for module in ("asking", "apply"):
        monkeypatch.setattr(f"mitbench.cli.{module}.is_attended", lambda: True)
    monkeypatch.setattr("click.confirm", lambda *_, **__: left.pop(0) == "y")
    apply(cli, "--config", "fast", code=2)
    assert (host.fingerprint(), left) == (before, [])


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "either --config NAME or --undo"),
        ("--config fast", "Pass --yes, or --print"),
        ("--config fats -y", "Did you mean 'fast'?"),
        ("--config none -y", "none has no kernel flags"),
        ("--config small -y", "also sets `cpus`"),
        ("--config odd -y", "`x=$y` would need quoting"),
    ],
)
def test_refused_before_any_reboot(cli, host, words, said):
    boot = host.read("proc/sys/kernel/random/boot_id")
    assert said in apply(cli, *words.split(), code=2)
    assert host.read("proc/sys/kernel/random/boot_id") == boot


def test_a_guest_that_is_thrown_away_is_refused(cli):
    cli.matrix(targets={"vm": {"qemu": {}}}, configs={"a": "nopti"})
    assert "thrown away" in apply(cli, "--config", "a", "-y", code=2)


WORDS = st.lists(
    st.sampled_from(["nosmt", "nosmt=force", "a.b=1+2", "aXb=112", "quiet"]), max_size=6
)


@given(WORDS, WORDS, WORDS)
def test_the_drop_in_and_each_edit_make_the_same_change(words, added, removed):
    added = [word for word in dict.fromkeys(added) if word not in words]
    change = Change(tuple(added), tuple({*removed} & {*words}))
    assert change_in(edited(DROP_IN, None, change) or "") == (change or None)
    line, wanted = " ".join(["ro", *words]), ["ro", *change.of(words)]
    defaults = f"GRUB_CMDLINE_LINUX_DEFAULT='{line}'\n"
    for text in (
        edited(DEFAULTS, defaults, change),
        defaults + (edited(DROP_IN, None, change) or ""),
    ):
        script = f"{text}echo $GRUB_CMDLINE_LINUX $GRUB_CMDLINE_LINUX_DEFAULT"
        assert subprocess.check_output(["sh", "-ec", script], text=True).split() == wanted
    assert edited(KERNEL_CMDLINE, f"{line} -- x\n", change).split() == [*wanted, "--", "x"]
    assert edited("a.conf", f"options {line}\n", change).split() == ["options", *wanted]


MENU = """
function load_video {
  insmod all_video
}
if [ "${next_entry}" ] ; then
   set default="${next_entry}"
else
   set default="@"
fi
menuentry 'Debian' --class os $menuentry_id_option 'simple' {
    linux (hd0,1)/first ro
    echo 'Loading initial ramdisk ...'
    initrd /ucode.img /initrd.img
}
submenu 'Advanced options' $menuentry_id_option 'advanced' {
    menuentry 'Debian, new' $menuentry_id_option 'new' {
        linux /new
    }
    menuentry 'Debian, old' $menuentry_id_option 'old' {
        linux /old
    }
}
"""


@pytest.mark.parametrize(
    ("default", "saved", "kernels"),
    [
        ("0", "", ["/first"]),
        ("1>1", "", ["/old"]),
        ("Advanced options>Debian, new", "", ["/new"]),
        ("${saved_entry}", "saved_entry=advanced>old", ["/old"]),
        ("${saved_entry}", "", ["/first"]),
        ("gone", "", ["/first"]),
        ("1", "", []),
    ],
)
def test_the_default_entry(default, saved, kernels):
    assert [one.kernel for one in default_entry(MENU.replace("@", default), saved)] == kernels
