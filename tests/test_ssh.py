"""A real sshd on loopback. It is this machine, so nothing here reboots."""

import os
import signal
import subprocess
from shlex import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mitbench.errors import TargetError, Unreachable
from mitbench.hosts import ssh_shell
from mitbench.stop import Interrupted, Stop
from tests.helpers import command, wait_for
from tests.sshd import Answers, encrypt, host_for, keygen


def check(cli, target, code=0):
    return cli("check", cli.matrix(targets={"t": target}), code=code).output


def test_a_run_over_ssh(cli, sshd):
    workloads = {"w": command('echo "$SSH_CONNECTION"', metrics={"port": {"pattern": r"(\d+)$"}})}
    cli("run", cli.matrix(targets={"t": sshd.target}, workloads=workloads))
    assert [float(row["value"]) for row in cli.export()] == [sshd.port] * 2


def test_the_controller_is_never_rebooted_even_over_ssh(cli, sshd):
    matrix = cli.matrix(targets={"t": sshd.target}, configs={"off": "mitigations=off"})
    assert "the machine that mitbench runs on" in cli("check", matrix, code=2).stderr


def test_much_output_on_both_streams_does_not_deadlock(sshd):
    with host_for(sshd) as host:
        host.open()
        result = host.run("head -c 3000000 /dev/zero >&2; head -c 3000000 /dev/zero; exit 7")
    assert (result.status, len(result.stdout), len(result.stderr)) == (7, 3_000_000, 3_000_000)


def test_a_silent_host_meets_the_deadline(sshd):
    with host_for(sshd) as host:
        host.open()
        with pytest.raises(Unreachable, match="no answer"):
            host.run("sleep 3", timeout=0.2)


def test_one_shell_serves_script_after_script_and_none_leaves_a_trace(sshd):
    with host_for(sshd) as host:
        host.open()
        shell = host.run("cd /; export LEFT=1; set -e; echo $$; exit 3")
        assert host.run("if then 'fi").status == 2
        after = host.run('false; echo $$; printf %s "$LEFT" >&2; cat; pwd >&2')
        assert (shell.status, after.stdout) == (3, shell.stdout)
        assert after.stderr not in ("/\n", "1/\n")


def test_text_reaches_the_shell_and_returns_as_it_is(sshd):
    @settings(max_examples=40)
    @given(st.text(st.characters(codec="utf-8", exclude_characters="\0")) | st.text("'\"$\\\n() "))
    def returns(text):
        result = host.run(f"printf %s {quote(text)}; printf %s {quote(text)} >&2")
        assert (result.stdout, result.stderr) == (text, text)

    with host_for(sshd) as host:
        host.open()
        returns()


def test_a_shell_that_is_killed_is_replaced(sshd):
    with host_for(sshd) as host:
        host.open()
        os.kill(int(host.run("echo $$").stdout), signal.SIGKILL)
        wait_for(lambda: host.idle_shells["sh"].has_ended)
        assert host.run("echo again").stdout == "again\n"
        with pytest.raises(Unreachable):
            host.run("kill -9 $$")


def test_a_shell_that_does_not_answer_is_a_lost_link(sshd, monkeypatch):
    with host_for(sshd) as host:
        host.open()
        shell = int(host.run("echo $$").stdout)
        os.kill(shell, signal.SIGSTOP)
        monkeypatch.setattr(ssh_shell, "TIMEOUT", 0.3)
        with pytest.raises(Unreachable, match="lost"):
            host.run(":", timeout=3600)
        os.kill(shell, signal.SIGKILL)


def test_an_abandoned_script_does_not_hold_up_the_next(sshd):
    stop = Stop()
    stop.request()
    with host_for(sshd) as host:
        host.open()
        with pytest.raises(Interrupted):
            host.run("sleep 2; echo late", stop=stop)
        assert host.run("echo next").stdout == "next\n"


def test_a_closed_port_is_a_clear_error(cli, sshd):
    sshd.__exit__()
    assert "Connection refused" in check(cli, sshd.target, code=2)


def test_an_unknown_host_key_is_refused_unattended(cli, sshd):
    sshd.known_hosts.write_text("")
    assert "ssh-keyscan" in check(cli, sshd.target, code=2)
    assert sshd.known_hosts.read_text() == ""


def test_an_unknown_host_key_is_asked_about_once(sshd):
    sshd.known_hosts.write_text("# mine")
    answers = Answers()
    with host_for(sshd, answers) as host:
        host.open()
        host.open()
    assert len(answers.asked) == 1
    assert sshd.known_hosts.read_text() == f"# mine\n{sshd.name} {sshd.host_key}\n"


def test_a_changed_host_key_is_refused_whatever_the_user_would_say(cli, sshd):
    sshd.known_hosts.write_text(f"{sshd.name} {keygen(cli.folder / 'other')}\n")
    with host_for(sshd, Answers()) as host, pytest.raises(TargetError, match="has changed"):
        host.open()


def test_a_revoked_host_key_is_refused(cli, sshd):
    sshd.known_hosts.write_text(f"{sshd.name} {sshd.host_key}\n@revoked * {sshd.host_key}\n")
    assert "revoked" in check(cli, sshd.target, code=2)


def test_hashed_known_hosts(cli, sshd):
    subprocess.run(["ssh-keygen", "-H", "-f", sshd.known_hosts], check=True, capture_output=True)
    assert sshd.known_hosts.read_text().startswith("|1|")
    assert "ready" in check(cli, sshd.target)


def test_the_known_one_of_several_host_keys_is_chosen(cli, sshd):
    sshd.known_hosts.write_text(f"{sshd.name} {keygen(cli.folder / 'rsa', '-t', 'rsa')}\n")
    sshd.restart(f"HostKey {cli.folder / 'rsa'}")
    assert "ready" in check(cli, sshd.target)


@pytest.mark.parametrize(
    ("signer", "options", "code"),
    [
        ("authority", ["-n", "127.0.0.1"], 0),
        ("authority", ["-n", "other.example"], 2),
        ("authority", ["-n", "127.0.0.1", "-V", "-2d:-1d"], 2),
        ("stranger", ["-n", "127.0.0.1"], 2),
    ],
)
def test_host_certificates(cli, sshd, signer, options, code):
    sshd.known_hosts.write_text(f"@cert-authority [127.0.0.1]:* {keygen('authority')}\n")
    keygen("stranger")
    sign = ["ssh-keygen", "-q", "-s", signer, "-h", "-I", "x", *options, sshd.folder / "host.pub"]
    subprocess.run(sign, check=True)
    sshd.restart(f"HostCertificate {sshd.folder / 'host-cert.pub'}")
    assert ("is unknown" if code else "ready") in check(cli, sshd.target, code)


def test_an_alias_from_an_included_file_through_a_jump_host(cli, sshd):
    (cli.folder / "home/.ssh").mkdir()
    included = cli.write(
        "included",
        f"Host db\n ProxyJump gate\nHost db gate\n HostName 127.0.0.1\n Port {sshd.port} # ours\n"
        f" IdentityFile {sshd.identity}\n",
    )
    cli.write("home/.ssh/config", f"Include {included}\n")
    cli.write("home/.ssh/known_hosts", sshd.known_hosts.read_text())
    assert "ready" in check(cli, {"ssh": "db"})
    assert (sshd.folder / "log").read_text().count("Accepted publickey") == 2


def test_an_encrypted_key_is_unlocked_once(cli, sshd):
    encrypt(sshd)
    assert "needs a passphrase" in check(cli, sshd.target, code=2)
    answers = Answers("sesame")
    with host_for(sshd, answers) as host:
        host.open()
        host.open()
    assert len(answers.asked) == 1


def test_the_agent(cli, sshd, monkeypatch):
    socket = f"/tmp/mitbench-test-agent-{os.getpid()}"
    agent = subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL)
    try:
        monkeypatch.setenv("SSH_AUTH_SOCK", socket)
        add = ["ssh-add", "-q", sshd.identity]
        wait_for(lambda: subprocess.run(add, capture_output=True).returncode == 0)
        encrypt(sshd)
        assert "ready" in check(cli, sshd.target)
        assert "ready" in check(cli, {k: v for k, v in sshd.target.items() if k != "identity"})
    finally:
        agent.terminate()
        agent.wait()
