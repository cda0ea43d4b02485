"""Every kind of fault, on the simulated host."""

import random
import signal
import sqlite3
from collections import Counter

import pytest

import mitbench.report.text
import mitbench.stats.analysis  # noqa: F401 (loaded once, before the forks)
from mitbench.errors import Unreachable
from mitbench.store.writer import RunWriter
from mitbench.workloads import Tool
from mitbench.workloads.command import Command
from tests.helpers import command, stored, wait_for
from tests.simulated import at_script, at_step, kill_9, killed

CONFIGS = {"off": "mitigations=off", "auto": "mitigations=auto"}
# Each sample has a number of its own, and says whether its boot was the config's.
SAMPLE = command(
    "grep -q mitigations=$MITBENCH_CONFIG /proc/cmdline && echo >>taken && wc -l <taken",
    metrics={"n": {"pattern": r"(\d+)", "better": "higher"}},
)
# Each takes every twelfth step.
PARTS = [pytest.param(part, marks=pytest.mark.integration) for part in range(12)]


@pytest.fixture
def host(make_host):
    return make_host("simulated")


def matrix(cli, target=(), **keys):
    hooks = {"before": "touch /var/lib/drained", "after": "rm -f /var/lib/drained"}
    target = {"ssh": "simulated", "allow_reboot": True, "idle_timeout": 0, **hooks, **dict(target)}
    defaults = {"configs": CONFIGS, "workloads": {"w": SAMPLE}, "seed": 1}
    return cli.matrix(targets={"t": target}, **defaults | keys)


def count_steps(cli, host):
    moments = []
    host.watch = lambda moment, script: moments.append(moment)
    cli("run", "m.yaml", "--out", "whole")
    return moments.count("before")


def values(folder):
    return [row["value"] for row in stored(folder, "measurements")] if folder.exists() else []


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("part", PARTS)
def test_a_kill_at_every_step_ends_restored_and_complete(cli, host, part):
    matrix(cli, samples=2)
    before, chance = host.fingerprint(), random.Random(part)
    steps = count_steps(cli, host)
    assert steps > 40
    host.watch = lambda *_: None
    for step in range(part, steps, len(PARTS)):
        out = cli.folder / f"run-{step}"
        watch = at_step(step, chance.choice(["before", "after"]), kill_9)
        killed(cli, [host], watch, "run", "m.yaml", "--out", out)
        kept = values(out)
        if chance.random() < 0.5:
            cli("restore", "m.yaml")
            assert host.fingerprint() == before, step
        cli("run", "m.yaml", "--out", out, "--resume")
        assert host.fingerprint() == before, step
        assert Counter(row["config"] for row in cli.export(out)) == {"off": 2, "auto": 2}, step
        assert values(out)[: len(kept)] == kept, step
        assert len(set(values(out))) == 4, step


@pytest.mark.integration
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("fault", ["drop", "reset"])
def test_a_lost_link_at_every_step_costs_no_sample(cli, host, fault):
    matrix(cli, configs={"off": "mitigations=off"})
    before, chance = host.fingerprint(), random.Random(1)

    def lose():
        host.boot() if fault == "reset" else host.close()
        raise Unreachable("the connection was lost")

    codes = []
    for step in range(count_steps(cli, host)):
        host.watch = at_step(step, chance.choice(["before", "after"]), lose)
        result = cli("run", "m.yaml", "--out", f"run-{step}", code=None)
        codes.append(result.exit_code)
        assert host.fingerprint() == before, (step, result.output)
        if result.exit_code == 0:
            assert len(cli.export(f"run-{step}")) == 1
    # Until the checks are through, a lost link is a failed check.
    assert codes == sorted(codes, reverse=True), codes
    assert set(codes) == {2, 0}
    assert codes.count(0) > 20


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_link_lost_just_after_a_dead_run_is_cleared_does_not_end_the_resume(cli, host):
    matrix(cli)
    killed(cli, [host], at_script("start processes", "after", kill_9), "run", "m.yaml")
    drops = []

    def drop_once(moment, script):
        if "grub2 grub" in script and not drops:
            drops.append(moment)
            host.close()
            raise Unreachable("the connection was lost")

    host.watch = drop_once
    assert "restoring what the run" in cli("run", "m.yaml", "--resume").stderr
    assert (len(drops), len(cli.export())) == (1, 2)


def test_a_config_that_does_not_boot_is_left_out_and_the_others_go_on(cli, host):
    before = host.fingerprint()
    said = cli("run", matrix(cli, configs=CONFIGS | {"bad": "root=bad"}, boots=2), code=3).stderr
    assert said.count("(bad): rebooting") == 2
    assert Counter(row["config"] for row in cli.export()) == {"off": 2, "auto": 2}
    assert "of bad is left out" in " ".join(cli.report()["warnings"])
    assert host.fingerprint() == before


def test_a_boot_whose_flags_did_not_act_is_kept_out(cli, host):
    host.write("pti-is-built-in", "yes")
    assert "meltdown reads 'Mitigation: PTI'" in cli("run", matrix(cli), code=3).stderr
    assert {row["config"] for row in cli.export()} == {"auto"}


def test_configs_with_the_same_effect_are_called_out(cli, host):
    host.write("immune", "Not affected")
    host.boot()
    said = cli("run", matrix(cli, boots=2)).stderr
    assert 0 < said.index("seem to change nothing") < said.index("boot 3/4")
    assert "off and auto gave the same" in cli.report()["warnings"][0]


def test_a_silent_host_is_power_cycled(cli, host):
    before = host.fingerprint()
    target = {"reboot_timeout": 0.1, "power_cycle": f"touch {host.root}/power-cycled"}
    said = cli("run", matrix(cli, target, configs={"bad": "hang"} | CONFIGS), code=3).stderr
    assert said.count("(bad): rebooting") == 1
    assert len(cli.export()) == 2
    assert host.fingerprint() == before


def test_a_silent_host_without_a_switch_is_exit_4_and_restore_finishes(cli, host):
    before = host.fingerprint()
    said = cli("run", matrix(cli, {"reboot_timeout": 0.1}, configs={"bad": "hang"}), code=4).stderr
    assert "power-cycle it. Then run `mitbench restore" in said
    cli("restore", "m.yaml", "--wait", 1, code=4)
    host.boot()
    cli("restore", "m.yaml")
    assert host.fingerprint() == before


def test_a_host_that_refuses_root_is_exit_4_and_keeps_its_power(cli, host, monkeypatch):
    start = host._start

    def no_sudo(script, root, feed):
        refused = root and "mitbench.boot" in host.read("proc/cmdline")
        return start(
            b"echo 'sudo: a password is required' >&2; exit 1" if refused else script, root, feed
        )

    monkeypatch.setattr(host, "_start", no_sudo)
    target = {"reboot_timeout": 0.1, "power_cycle": "touch cut"}
    assert "password is required" in cli("run", matrix(cli, target), code=4).stderr
    assert not (cli.folder / "cut").exists()


def test_a_workload_that_always_takes_the_host_down_costs_only_its_own_samples(cli, host):
    def crash(moment, script):
        if moment == "after" and "crash-now" in script:
            host.boot()
            raise Unreachable("the connection was lost")

    host.watch = crash
    workloads = {"crash": command(": crash-now"), "w": SAMPLE}
    cli("run", matrix(cli, configs={"off": "mitigations=off"}, workloads=workloads), code=3)
    assert [row["workload"] for row in cli.export()] == ["w"]


def test_a_full_disk_on_the_controller_restores_and_resumes(cli, host, monkeypatch):
    before, insert = host.fingerprint(), RunWriter._insert

    def full(self, table, row):
        if row.get("sample") == 2:
            raise sqlite3.OperationalError("database or disk is full")
        return insert(self, table, row)

    with monkeypatch.context() as patch:
        patch.setattr(RunWriter, "_insert", full)
        assert "disk is full" in cli("run", matrix(cli), code=3).stderr
    assert host.fingerprint() == before
    cli("run", "m.yaml", "--resume")
    assert [row["value"] for row in cli.export()].count("1.0") == 1
    assert len(cli.export()) == 2


def test_resume_refuses_a_changed_matrix_but_not_a_new_comment(cli, host):
    file = matrix(cli)
    cli("run", file)
    file.write_text(file.read_text() + "# a note\n")
    cli("run", file, "--resume")
    assert len(cli.export()) == 2
    assert "has changed" in cli("run", matrix(cli, samples=2), "--resume", code=2).stderr


def test_flags_that_an_update_copied_into_an_entry_are_found(cli, host):
    update = command("mkdir -p /boot/loader; cat /proc/cmdline >/boot/loader/new.conf")
    said = cli("run", matrix(cli, workloads={"w": update}), code=4).stderr
    assert "were copied into /boot/loader/new.conf" in said


def test_a_one_shot_that_would_stick_is_refused(cli, host):
    host.write("abstraction", "lvm\n")
    before = host.fingerprint()
    said = cli("run", matrix(cli), code=2).stderr
    assert "grubenv is on lvm" in said
    assert "`boot: kexec`" in said
    assert host.fingerprint() == before


def test_a_host_whose_reboots_skip_the_boot_loader_is_refused(cli, host):
    host.write("etc/default/kexec", "LOAD_KEXEC=true\n")
    assert "Set LOAD_KEXEC=false" in cli("check", matrix(cli), code=2).stderr


def test_an_unexpected_error_on_one_target_hides_no_other_that_is_not_restored(cli, make_host):
    make_host("a").kernel = lambda line: {"hung": "yes"}
    other = make_host("b")

    def run_out():
        raise OSError(24, "Too many open files")

    before, other.watch = other.fingerprint(), at_script("a-sample", "before", run_out)
    targets = {name: {"ssh": name, "idle_timeout": 0, "reboot_timeout": 0.1} for name in "ab"}
    keys = {"configs": {"off": "nopti"}, "workloads": {"w": command(": a-sample")}}
    said = cli("run", cli.matrix(targets=targets, **keys), "-y", "--out", "out", code=4).stderr
    assert "error: a: NOT CONFIRMED AS RESTORED" in said
    assert "error: b: OSError: [Errno 24] Too many open files" in said
    assert "in run_out" in (cli.folder / "out/run.log").read_text()
    assert other.fingerprint() == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_dead_run_every_check_is_made_and_shown(cli, make_host):
    first, second = make_host("a"), make_host("b")
    keys = {"configs": {"off": "nopti"}, "workloads": {"w": command(": a-sample")}}
    targets = {name: {"ssh": name, "idle_timeout": 0, "pool": "p"} for name in "ab"}
    cli.matrix(targets=targets, **keys)
    killed(
        cli,
        [second],
        at_script("a-sample", "after", kill_9),
        "run",
        "m.yaml",
        "-y",
        "--target",
        "b",
    )
    first.write("proc/sys/kernel/osrelease", "5.4\n")
    second.write("etc/crypttab", "root /dev/sda2 none luks\n")
    said = cli("run", "m.yaml", "-y", code=2).stderr
    assert "b: it differs from a in kernel" in said
    assert "b: the disk root asks for a passphrase" in said
    assert "nopti" not in second.read("proc/cmdline")


def test_packages_are_installed_under_the_claim_and_after_the_before_hook(cli, host, monkeypatch):
    monkeypatch.setattr(Command, "tools", lambda self: [Tool("new-tool", "new-package")])
    install = "ls $ROOT/var/lib >$ROOT/seen; echo $* >>$ROOT/seen; cp /bin/true $ROOT/bin/new-tool"
    host.stand_in("apt-get", f"case $* in *install*) {install} ;; esac")
    (host.root / "usr/sbin").mkdir(parents=True)
    host.hand_over()
    matrix(cli, configs={"a": {}}, workloads={"w": command("new-tool")})
    assert "apt-get install new-package" in cli("run", "m.yaml", code=2).stderr
    assert "installed new-package" in cli("run", "m.yaml", "--install").stderr
    assert {"drained", "mitbench", "new-package"} <= set(host.read("seen").split())
    assert not list(host.root.glob("usr/sbin/*"))


def test_the_third_ctrl_c_abandons_the_restore(cli):
    target = {"here": {"local": True, "after": "touch restoring; sleep 30"}}
    process = cli.start("run", cli.matrix(targets=target))
    wait_for((cli.folder / "restoring").exists)
    for press in (1, 2, 3):
        process.send_signal(signal.SIGINT)
        wait_for(
            lambda n=press: n == 3 or cli.log.count("restoring the") + cli.log.count("Still") == n
        )
    assert process.wait(20) == 4
    assert "the restore was abandoned" in cli.log
