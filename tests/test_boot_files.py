"""The owner's boot files, through power cuts, full disks and an admin's edits. Simulated."""

import os
import subprocess

import pytest

from mitbench.boot.grub import GrubOneShot
from mitbench.boot.grub_syntax import Entry
from mitbench.boot.stock_entry import Grub
from mitbench.boot.triggers.next_entry import NextEntry
from mitbench.durable import SHELL_FUNCTIONS
from mitbench.errors import Unreachable
from mitbench.kernel.cmdline import parse
from tests.helpers import command
from tests.simulated import at_script, kill_9, killed

CUSTOM, GRUBENV = "boot/grub/custom.cfg", "boot/grub/grubenv"
MENU, DEFAULTS = "boot/grub/grub.cfg", "etc/default/grub"
AS_THEY_WERE = "boot files are as they were"


@pytest.fixture
def host(make_host):
    return make_host("simulated")


def matrix(cli, run="true", boot="auto", **keys):
    target = {"ssh": "simulated", "allow_reboot": True, "idle_timeout": 0, "boot": boot}
    workloads = {"w": command(run)}
    return cli.matrix(targets={"t": target}, configs={"off": "nopti"}, workloads=workloads, **keys)


def grubenv(host, *arguments):
    words = ["grub-editenv", host.root / GRUBENV, *(arguments or ["list"])]
    return subprocess.check_output(words, text=True)


# Each command is noted. A file that is new or renamed and not yet flushed is what a cut empties.
CUT = """n=$(($(cat $ROOT/count) + 1)); echo $n >$ROOT/count
if [ $n = "$(cat $ROOT/cut-at)" ]; then
    while read -r file; do [ ! -f "$file" ] || : >"$file"; done <$ROOT/unflushed
    : >$ROOT/unflushed; : >$ROOT/was-cut; kill -9 0
fi
"""
STAND_INS = {
    "sync": """[ $# = 0 ] && : >$ROOT/unflushed
for one; do
    grep -vxF "$(readlink -f "$one")" $ROOT/unflushed >$ROOT/rest; cat $ROOT/rest >$ROOT/unflushed
    echo "$(readlink -f "$one")" >>$ROOT/flushed
done""",
    "cp": 'for last; do :; done; readlink -f "$last" >>$ROOT/unflushed; exec /bin/cp "$@"',
    "mv": """[ $# = 2 ] || { option=$1; shift; }
grep -qxF "$(readlink -f "$1")" $ROOT/flushed || readlink -f "$2" >>$ROOT/unflushed
grep -vxF "$(readlink -f "$1")" $ROOT/flushed >$ROOT/rest; cat $ROOT/rest >$ROOT/flushed
exec /bin/mv $option "$@" """,
    "dd": 'exec /bin/dd "$@"',
}


@pytest.mark.parametrize("boot", ["grub", "grub-persistent"])
@pytest.mark.parametrize(
    "stride",
    [pytest.param(5, marks=pytest.mark.integration), pytest.param(1, marks=pytest.mark.slow)],
)
def test_a_power_cut_before_any_command_leaves_each_file_whole(cli, host, boot, stride):
    grubenv(host, "set", "owner=mine")
    for name, script in STAND_INS.items():
        host.stand_in(name, CUT + script)
    for name in ("cut-at", "unflushed", "flushed"):
        host.write(name, "")
    host.write("count", "0")
    host.hand_over()
    before, old = host.fingerprint(), {name: host.read(name) for name in (CUSTOM, DEFAULTS)}
    matrix(cli, boot=boot)
    cli("run", "m.yaml", "--out", "whole")
    commands, cuts = int(host.read("count")), []

    def lose_power(moment, script):
        if (host.root / "was-cut").exists():
            (host.root / "was-cut").unlink()
            cuts.append(script)
            assert all(host.read(name).startswith(text) for name, text in old.items())
            assert "owner=mine" in grubenv(host)
            assert "linux /boot/vmlinuz" in host.read(MENU)
            host.boot()
            raise Unreachable("the connection was lost")

    host.watch = lose_power
    for number in range(commands, 0, -stride):
        host.write("count", "0")
        host.write("cut-at", str(number))
        cli("run", "m.yaml", "--out", f"cut-{number}")
        assert host.fingerprint() == before, number
    assert len(cuts) == len(range(commands, 0, -stride)) > 5


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    ("name", "damage"),
    [(CUSTOM, "# the owner's" + "\0" * 200), (CUSTOM, "\0" * 200), (CUSTOM, ""), (GRUBENV, "")],
    ids=["NULs at the end", "only NULs", "empty", "empty grubenv"],
)
def test_a_damaged_file_comes_back_from_its_copy(cli, host, name, damage):
    before = host.fingerprint()
    killed(cli, [host], at_script("a-sample", "after", kill_9), "run", matrix(cli, ": a-sample"))
    host.write(name, damage)
    cli("restore", "m.yaml")
    assert host.fingerprint() == before


@pytest.mark.parametrize("text", [None, "", "a\n", "a", "a\n\n\n", "caf\xe9\r\n"])
def test_custom_cfg_returns_with_its_bytes_mode_and_date(cli, host, text):
    file = host.root / CUSTOM
    file.unlink()
    if text is not None:
        file.write_bytes(text.encode("latin-1"))
        file.chmod(0o640)
        os.utime(file, (1e9, 1e9))
    host.hand_over()
    before = host.fingerprint()
    assert AS_THEY_WERE in cli("run", matrix(cli, boots=2)).stderr
    assert host.fingerprint() == before
    assert text is None or (file.stat().st_mode & 0o777, file.stat().st_mtime) == (0o640, 1e9)


@pytest.mark.parametrize("shell", ["dash", "bash", "busybox sh"])
@pytest.mark.parametrize("owners", [None, "# mine"])
def test_arming_and_its_undo_work_in_each_shell(tmp_path, shell, owners):
    folder, state = tmp_path / "grub", tmp_path / "state"
    for one in (folder, state):
        one.mkdir()
    subprocess.run(["grub-editenv", folder / "grubenv", "create"], check=True)
    if owners:
        (folder / "custom.cfg").write_text(owners)
    grub = Grub("grub", str(folder), "ext2", "", "", "")
    method = GrubOneShot(grub, Entry("/vmlinuz", ()), parse("ro"), NextEntry("grub"))

    def after(*scripts):
        for script in scripts:
            # A whole `sync` would wait for every other test's files.
            text = f"sync() {{ :; }}; state={state}{SHELL_FUNCTIONS}{script}"
            subprocess.run([*shell.split(), "-ec", text], check=True)
        return {file.name: file.read_text() for file in folder.iterdir()}

    before = after()
    armed = after(method.backup_script(), method.arm_script(parse("ro nopti")))
    assert "next_entry=mitbench-once" in armed["grubenv"]
    assert "mitbench.cfg" in armed["custom.cfg"]
    assert "nopti" in armed["mitbench.cfg"]
    assert after(method.disarm_script(), method.undo_script(), method.late_undo_script()) == before


def test_linked_files_stay_linked(cli, host):
    for name in (CUSTOM, GRUBENV):
        elsewhere = (host.root / name).rename(host.root / "etc" / name.rpartition("/")[2])
        (host.root / name).symlink_to(elsewhere)
    before = host.fingerprint()
    cli("run", matrix(cli))
    assert host.fingerprint() == before
    assert all((host.root / name).is_symlink() for name in (CUSTOM, GRUBENV))


@pytest.mark.parametrize(("boot", "name"), [("grub", CUSTOM), ("grub-persistent", DEFAULTS)])
def test_an_admins_edit_is_kept_and_named(cli, host, boot, name):
    host.write(name, "# old\n")
    said = cli("run", matrix(cli, f"echo '# new' >>/{name}", boot, boots=2)).stderr
    assert host.read(name) == "# old\n# new\n# new\n"
    assert f"/{name} is not as it was" in said
    assert AS_THEY_WERE not in said


def test_a_menu_that_an_admin_has_made_anew_is_kept(cli, host):
    cli("run", matrix(cli, "echo '# theirs' >>/boot/grub/grub.cfg", "grub-persistent", boots=2))
    assert host.read(MENU).endswith("# custom.cfg\n# theirs\n# theirs\n")


def test_a_one_shot_that_an_admin_sets_during_the_run_waits_for_its_end(cli, host):
    once = "test $MITBENCH_ROUND = 2 || grub-editenv /boot/grub/grubenv set next_entry=rescue a=b"
    cli("run", matrix(cli, once, boots=2))
    assert sorted(grubenv(host).split()) == ["a=b", "next_entry=rescue"]


def test_a_menu_that_cannot_be_made_leaves_no_draft(cli, host):
    host.stand_in("grub-mkconfig", 'echo half >"$2.new"; echo No space left >&2; exit 1')
    before = host.fingerprint()
    assert "No space left" in cli("run", matrix(cli, boot="grub-persistent"), code=3).stderr
    assert host.fingerprint() == before


@pytest.mark.parametrize("boot", ["grub", "grub-persistent"])
@pytest.mark.parametrize("fault", ["cannot be written", "is full"])
def test_a_boot_that_is_read_only_or_full_is_refused_by_the_checks(cli, host, boot, fault):
    if fault == "is full":
        host.stand_in("stat", "echo 3 4096 100 100")
    else:
        (host.root / "boot/grub").chmod(0o555)
    assert f"/boot/grub {fault}" in cli("check", matrix(cli, boot=boot), code=2).stderr
    (host.root / "boot/grub").chmod(0o755)


def test_a_boot_that_turns_read_only_before_any_change_needs_no_restore(cli, host):
    before = host.fingerprint()

    def close():
        for file in (host.root / "boot/grub", host.root / CUSTOM, host.root / GRUBENV):
            file.chmod(0o555)

    host.watch = at_script("script-check", "before", close)
    assert "could not arm the next boot" in cli("run", matrix(cli), code=3).stderr
    assert host.fingerprint() == before
    (host.root / "boot/grub").chmod(0o755)
