"""Start-up files, login shells and sudo, behind a real sshd on loopback."""

import os
import shutil

import pytest

from mitbench.errors import LoginRefused, TargetError, Unreachable
from mitbench.hosts import ssh_shell
from mitbench.hosts.facts import read_facts
from mitbench.runner.job import Job, run_job
from mitbench.stop import Interrupted, Stop
from tests.helpers import command, wait_for
from tests.sshd import Answers, host_for

PASSWORD = "it's $ecret \\n"
START_UP_FILES = {
    "bash": ".bashrc",
    "zsh": ".zshenv",
    "fish": ".config/fish/config.fish",
    "tcsh": ".tcshrc",
}


def log_in_with(sshd, shell, start_up="", sh=None):
    """As if `shell` were the account's, and `sh` the system's. bin/ comes first on its PATH."""
    programs = sshd.folder / "bin"
    programs.mkdir(exist_ok=True)
    if sh:
        (programs / "sh").symlink_to(shutil.which(sh))
    if shell in START_UP_FILES:
        file = sshd.folder / START_UP_FILES[shell]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{start_up}\n")
    # The account's own shell runs this line, and must not read that file itself.
    home = f"HOME={sshd.folder} PATH={programs}:/usr/bin:/bin SHLVL=0"
    sshd.home = programs
    sshd.restart(f'ForceCommand exec env {home} {shell} -c "$SSH_ORIGINAL_COMMAND"')


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh", "fish", "tcsh", "busybox sh"])
def test_a_run_under_each_login_shell(cli, sshd, shell):
    log_in_with(sshd, shell, "echo noise >/dev/stderr; printf 'Welcome 42'; cd /usr; umask 077")
    workloads = {"w": command("n=$((3 + 4)); echo $n", metrics={"n": {"pattern": r"\A(\d+)"}})}
    cli("run", cli.matrix(targets={"t": sshd.target}, workloads=workloads))
    assert {row["value"] for row in cli.export()} == {"7.0"}


@pytest.mark.parametrize("sh", ["dash", "bash"])
@pytest.mark.parametrize(
    "start_up",
    [
        "printf Welcome; printf noise >&2",
        "echo 'echo noise' >~/env; export BASH_ENV=~/env ENV=~/env",
        "set -o errexit -o noclobber -o nounset -o xtrace -o noglob; export SHELLOPTS",
        "shopt -s failglob; export BASHOPTS",
        "cat() { echo noise; }; id() { echo noise; }; export -f cat id",
        "export CDPATH=/usr; cd /; umask 077",
        "read answer; read another",
        "head -n 1",
    ],
)
def test_a_start_up_file_leaves_no_trace(sshd, sh, start_up):
    log_in_with(sshd, "bash", start_up, sh)
    script = "pwd; umask; false; : >f; : >f; (cd lib) 2>&-; echo $unset [f] none* | cat"
    script = f"{script}; bash -c '{script}'"
    expected = (f"{sshd.folder}\n0022\nf none*\n" * 2, "")
    with host_for(sshd) as host:
        host.open()
        job = run_job(host, Job(script, 60)).output
        assert (job.stdout, job.stderr) == expected
        assert read_facts(host).user == sshd.user


def test_a_slow_start_does_not_count_against_a_script(sshd):
    log_in_with(sshd, "bash", "sleep 1.5")
    with host_for(sshd) as host:
        host.root_shell = "sh"
        host.open()
        assert host.run("echo done", timeout=1).stdout == "done\n"


def test_a_start_that_never_ends_is_named_and_can_be_interrupted(sshd, monkeypatch):
    log_in_with(sshd, "bash", "touch ~/begun; cat >/dev/null")

    class OnceBegun(Stop):
        requested = property(lambda _: (sshd.folder / "begun").exists())

    with host_for(sshd) as host:
        with pytest.raises(Interrupted):
            host.open(OnceBegun())
        monkeypatch.setattr(ssh_shell, "LOGIN_SECONDS", 0.3)
        with pytest.raises(Unreachable, match="start-up files"):
            host.open()


def test_a_login_that_gives_no_shell_says_why(sshd):
    log_in_with(sshd, "bash", "echo This account is closed; exit 1")
    with host_for(sshd) as host, pytest.raises(LoginRefused, match="no shell: This account is"):
        host.open()


def test_the_attendant_outwaits_a_start_up_file_and_ends_with_the_connection(sshd):
    log_in_with(sshd, "bash", "until [ -e ~/go ]; do head -n 1; done")
    with host_for(sshd) as host:
        host.root_shell = "sh"
        host.open()
        host.attend("touch begun; cat >input; touch ended")
        (sshd.folder / "go").touch()
        wait_for((sshd.folder / "begun").exists)
        assert not (sshd.folder / "ended").exists()
    wait_for((sshd.folder / "ended").exists)
    assert (sshd.folder / "input").read_text() == ""


def stand_in_sudo(sshd, refusal, then='exec env AS=root "$@"'):
    """It wants a password, unless `refusal` is empty. `id` says that the login is not root."""
    log_in_with(sshd, "dash")
    (sshd.folder / "password").write_text(PASSWORD)
    scripts = {
        "id": "echo 1000",
        "sudo": f"""
if [ "$1" = -n ]; then
    [ -z '{refusal}' ] || {{ echo '{refusal}' >&2; exit 1; }}
    shift
else
    read -r given; shift 4
    [ "$given" = "$(cat ~/password)" ] || {{ echo 'Authentication failed' >&2; exit 1; }}
fi
{then}""",
    }
    for name, script in scripts.items():
        (sshd.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (sshd.folder / "bin" / name).chmod(0o755)


@pytest.mark.parametrize(
    "refusal",
    ["", "sudo: a password is required", "sudo-rs: interactive authentication is required"],
)
def test_sudo_is_given_a_password_if_it_refuses_without(sshd, log, refusal):
    stand_in_sudo(sshd, refusal)
    answers = Answers(PASSWORD)
    with host_for(sshd, answers) as host:
        for _ in range(2):
            host.open()
            host.ask_for_root()
            assert host.has_root
            assert host.run("echo $AS", root=True).stdout == "root\n"
    assert len(answers.asked) == bool(refusal)
    assert "as root" in log.read_text()
    assert "ecret" not in log.read_text()


@pytest.mark.parametrize(
    ("password", "said"), [("wrong $ecret", "Authentication failed"), (PASSWORD, "no sudoer")]
)
def test_a_refusal_comes_in_sudos_own_words(sshd, log, password, said):
    stand_in_sudo(sshd, "no", then="echo no sudoer >&2; exit 1")
    with host_for(sshd, Answers(password)) as host:
        host.open()
        with pytest.raises(TargetError, match=f"refuses: {said}"):
            host.ask_for_root()
        assert not host.has_root
    assert "ecret" not in log.read_text()


@pytest.mark.parametrize("password", [None, ""])
def test_without_a_password_there_is_no_root(sshd, password):
    stand_in_sudo(sshd, "no")
    with host_for(sshd, Answers(password)) as host:
        host.open()
        host.ask_for_root()
        assert not host.has_root


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can switch users")
@pytest.mark.parametrize("sh", ["bash", "busybox"])
def test_a_job_switches_user_and_is_pinned(sshd, sh):
    log_in_with(sshd, "dash", sh=sh)
    cpu = str(min(os.sched_getaffinity(0)))
    script = "id -un; grep Cpus_allowed_list /proc/self/status"
    with host_for(sshd) as host:
        host.open()
        output = run_job(host, Job(script, 60, root=True, user="nobody", pin=cpu)).output
    assert output.stdout.split() == ["nobody", "Cpus_allowed_list:", cpu]
