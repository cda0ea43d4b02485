"""The keywords of ssh_config, against a real sshd on loopback. `ssh` itself is the reference."""

import gc
import os
import signal
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from mitbench.errors import LoginRefused, TargetError, Unreachable
from mitbench.hosts import pacing, tcp
from mitbench.hosts.host import Prompts
from mitbench.hosts.ssh import SshHost
from mitbench.hosts.ssh_config import resolve
from mitbench.hosts.waiting import reconnect
from mitbench.stop import Stop
from tests.helpers import wait_for
from tests.sshd import Answers, Sshd, encrypt, keygen

CONFIG = Path("home/.ssh/config")


def configure(sshd, *lines, name="db", identity=True):
    """`lines` come first, so they win."""
    usual = ["HostName 127.0.0.1", f"Port {sshd.port}", f"UserKnownHostsFile {sshd.known_hosts}"]
    usual += [f"IdentityFile {sshd.identity}"] * identity
    CONFIG.parent.mkdir(exist_ok=True)
    with CONFIG.open("a") as config:
        config.write("\n  ".join([f"Host {name}", *lines, *usual]) + "\n")


def host(name="db", prompts=None):
    return closing(SshHost(resolve(name), prompts or Prompts()))


def ssh_gets_in():
    line = ["ssh", "-F", CONFIG, "-o", "BatchMode=yes", "-o", "UpdateHostKeys=no", "db", "true"]
    return subprocess.run(line, capture_output=True, stdin=subprocess.DEVNULL).returncode == 0


def both_get_in():
    with host() as db:
        db.open()
        return db.run("echo in").stdout == "in\n" and ssh_gets_in()


def refusal():
    """What mitbench says, where ssh fails too."""
    with host() as db, pytest.raises(TargetError) as caught:
        db.open()
    assert not ssh_gets_in()
    return str(caught.value)


def sign(key, *options):
    if not Path("authority").exists():
        keygen("authority", "-t", "rsa", "-b", "2048")
    subprocess.run(["ssh-keygen", "-q", "-s", "authority", "-I", "x", *options, key], check=True)


def count(sshd, text):
    return (sshd.folder / "log").read_text().count(text)


@contextmanager
def agent(*keys):
    path = f"/tmp/mitbench-test-agent-{os.getpid()}"
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL) as process:
        try:
            add, env = ["ssh-add", "-q", *keys], {"SSH_AUTH_SOCK": path, "PATH": os.defpath}
            wait_for(lambda: subprocess.run(add, env=env, capture_output=True).returncode == 0)
            yield path
        finally:
            process.terminate()


def write_fido_key(file):
    """Laid out as in OpenSSH's PROTOCOL.u2f. ssh-keygen makes none without a token."""

    def pack(*fields):
        return b"".join(len(field).to_bytes(4) + field for field in fields)

    public = pack(b"sk-ssh-ed25519@openssh.com", bytes(range(32)), b"ssh:")
    private = bytes(8) + public + b"\1" + pack(b"handle", b"", b"")
    private += bytes(range(1, -len(private) % 8 + 1))
    body = b"openssh-key-v1\0" + pack(b"none", b"none", b"") + (1).to_bytes(4)
    text, label = b64encode(body + pack(public, private)).decode(), "OPENSSH PRIVATE KEY"
    file.write_text(f"-----BEGIN {label}-----\n{text}\n-----END {label}-----\n")
    file.chmod(0o600)


@pytest.mark.parametrize("form", ["text", "krl"])
@pytest.mark.parametrize("revoked", ["sshd/host.pub", "authority.pub", "sshd/client.pub"])
def test_revoked_host_keys(cli, sshd, form, revoked):
    sign("sshd/host.pub", "-h", "-n", "127.0.0.1")
    sshd.restart(f"HostCertificate {sshd.folder}/host-cert.pub")
    sshd.known_hosts.write_text(f"@cert-authority * {Path('authority.pub').read_text()}")
    cli.write("revoked", f"# old keys\n\n{Path(revoked).read_text()}")
    if form == "krl":
        subprocess.run(["ssh-keygen", "-q", "-k", "-f", "revoked", revoked], check=True)
    configure(sshd, f"RevokedHostKeys {cli.folder}/revoked")
    assert both_get_in() if "client" in revoked else "is revoked in" in refusal()


@pytest.mark.parametrize("content", [None, "no key\n", "SSHKRL\n\0cut short"])
def test_an_unreadable_list_revokes_every_key(cli, sshd, content):
    if content:
        cli.write("revoked", content)
    configure(sshd, f"RevokedHostKeys {cli.folder}/revoked")
    assert "RevokedHostKeys" in refusal()


def test_a_forbidden_signature_of_an_authority(sshd):
    sign("sshd/host.pub", "-h", "-n", "127.0.0.1", "-t", "ssh-rsa")
    sshd.restart(f"HostCertificate {sshd.folder}/host-cert.pub")
    sshd.known_hosts.write_text(f"@cert-authority * {Path('authority.pub').read_text()}")
    configure(sshd)
    assert "is unknown" in refusal()


def test_a_known_key_without_the_port(sshd):
    configure(sshd)
    sshd.known_hosts.write_text(f"127.0.0.1 {sshd.host_key}\n")
    assert both_get_in()
    sshd.known_hosts.write_text(f"127.0.0.1 {keygen('other')}\n")
    assert "is unknown" in refusal()


def test_known_hosts_command(sshd):
    sshd.known_hosts.write_text("")
    configure(sshd, 'KnownHostsCommand /bin/echo "[%h]:%p" %t %K')
    assert both_get_in()


@pytest.mark.parametrize("command", ["/bin/false", "/nowhere"])
def test_a_known_hosts_command_that_fails(sshd, command):
    sshd.known_hosts.write_text("")
    configure(sshd, f"KnownHostsCommand {command}")
    assert "KnownHostsCommand" in refusal()


@pytest.mark.parametrize("policy", ["accept-new", "no"])
def test_a_new_key_may_be_accepted_and_a_changed_one_never(sshd, policy):
    sshd.known_hosts.write_text("")
    configure(sshd, f"StrictHostKeyChecking {policy}")
    assert both_get_in()
    sshd.known_hosts.write_text(f"{sshd.name} {keygen('other')}\n")
    with host() as db, pytest.raises(TargetError, match="has changed"):
        db.open()


def test_strict_checking_asks_nobody_and_its_advice_works_under_an_alias(sshd):
    configure(sshd, "StrictHostKeyChecking yes", "HostKeyAlias other")
    with host(prompts=Answers()) as db, pytest.raises(TargetError, match="unknown") as caught:
        db.open()
    subprocess.run(str(caught.value).partition("add it: ")[2], shell=True, check=True)
    assert both_get_in()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("Ciphers aes128-ctr", "Ciphers aes256-ctr"),
        ("Ciphers chacha20-poly1305@openssh.com", "Ciphers aes256-ctr"),
        ("MACs hmac-sha2-256\nCiphers aes128-ctr", "MACs hmac-sha2-512"),
        ("KexAlgorithms ecdh-sha2-nistp256", "KexAlgorithms ecdh-sha2-nistp384"),
        ("HostKeyAlgorithms rsa-sha2-512", ""),
        ("PubkeyAcceptedAlgorithms rsa-sha2-512", ""),
        ("PubkeyAuthentication no", ""),
        ("PreferredAuthentications password", ""),
    ],
)
def test_what_ssh_config_forbids_is_refused_by_name(sshd, ours, theirs):
    sshd.restart(theirs)
    configure(sshd, ours)
    assert ours.split()[0] in refusal()


def test_a_short_rsa_host_key(cli, sshd):
    sshd.known_hosts.write_text(f"{sshd.name} {keygen('rsa', '-t', 'rsa', '-b', '2048')}\n")
    sshd.restart(f"HostKey {cli.folder}/rsa")
    configure(sshd, "RequiredRSASize 3072")
    assert "RequiredRSASize" in refusal()


def test_keys_that_cannot_be_used_are_passed_over(cli, sshd):
    write_fido_key(cli.folder / "fido")
    cli.write("junk", "junk").chmod(0o600)
    cli.write("sshd/client-cert.pub", "junk")
    configure(sshd, *(f"IdentityFile {cli.folder}/{name}" for name in ("fido", "junk", "none")))
    assert both_get_in()
    sshd.authorized_keys.write_text("")
    assert "fido is of a kind that works only through the agent" in refusal()


def test_an_agents_key_that_cannot_sign_is_passed_over(cli, sshd):
    write_fido_key(cli.folder / "fido")
    encrypt(sshd)
    with agent("fido") as path:
        configure(sshd, f"IdentityAgent {path}")
        with host(prompts=Answers("sesame")) as db:
            db.open()
            assert db.run("echo in").stdout == "in\n"


@pytest.mark.parametrize(
    "kind", ["rsa -b 2048", "rsa -b 2048 -m PEM", "rsa -b 2048 -m PKCS8", "ecdsa", "ecdsa -m PEM"]
)
def test_kinds_of_key_and_tokens_in_their_names(cli, sshd, monkeypatch, kind):
    monkeypatch.setenv("KEYS", str(cli.folder))
    name = f"{sshd.user}-{os.getuid()}-db-{sshd.port}-%"
    sshd.authorized_keys.write_text(keygen(name, "-t", *kind.split()))
    configure(sshd, "IdentityFile ${KEYS}/%u-%i-%n-%p-%%", identity=False)
    assert both_get_in()


def test_an_expired_certificate_beside_a_good_key(sshd):
    sign("sshd/client.pub", "-n", sshd.user, "-V", "-2d:-1d")
    configure(sshd)
    assert both_get_in()


@pytest.mark.parametrize("place", ["beside", "named", "agent", "named for the agent's key"])
def test_user_certificates(cli, sshd, place):
    sign("sshd/client.pub", "-n", sshd.user)
    sshd.authorized_keys.write_text(f"cert-authority {Path('authority.pub').read_text()}")
    lines = []
    if "named" in place:
        lines += [f"CertificateFile {Path('sshd/client-cert.pub').rename(cli.folder / 'cert')}"]
    with agent(sshd.identity) as path:
        lines += [f"IdentityAgent {path if 'agent' in place else 'none'}"]
        configure(sshd, *lines, identity="agent" not in place)
        assert both_get_in()


def test_the_key_that_worked_is_the_only_one_offered_next_time(cli, sshd):
    keygen("other")
    sshd.restart("LogLevel VERBOSE")
    with agent("other") as path:
        configure(sshd, f"IdentityAgent {path}", f"IdentityFile {cli.folder}/other")
        with host() as db:
            db.open()
            db.open()
    assert (count(sshd, "Failed publickey"), count(sshd, "Accepted publickey")) == (1, 2)


def test_a_host_that_wants_a_password_too(sshd):
    sshd.restart("PasswordAuthentication yes", "AuthenticationMethods publickey,password")
    configure(sshd)
    assert "asks for password" in refusal()


@pytest.mark.parametrize("question", ["host key", "passphrase"])
def test_an_answer_that_comes_after_sshd_has_hung_up(sshd, question):
    class Slow(Answers):
        def confirm(self, question):
            wait_for(lambda: not db.login.is_open)
            return super().confirm(question)

        def secret(self, question):
            self.confirm(question)
            return "sesame"

    encrypt(sshd) if question == "passphrase" else sshd.known_hosts.write_text("")
    sshd.restart("LoginGraceTime 2")
    configure(sshd)
    with host(prompts=Slow()) as db:
        db.open()
        assert (db.run("echo in").stdout, len(db.login.prompts.asked)) == ("in\n", 1)


def test_an_ignored_keyword_is_named_when_the_login_fails(cli, sshd):
    configure(sshd, f"ControlPath {cli.folder}/master", "PKCS11Provider /nowhere.so")
    assert "ControlPath" not in cli("check", cli.matrix(targets={"t": {"ssh": "db"}})).output
    sshd.authorized_keys.write_text("")
    with host() as db, pytest.raises(LoginRefused, match="ignores ControlPath, PKCS11Provider"):
        db.open()


def test_bind_address(sshd):
    configure(sshd, "BindAddress 127.0.0.2")
    with host() as db:
        db.open()
        assert db.run("echo $SSH_CLIENT").stdout.startswith("127.0.0.2 ")


def test_a_proxy_command_goes_through_a_shell_and_outlives_ctrl_c(cli, sshd):
    configure(sshd, "ProxyCommand ~/proxy $((%p + 0))")
    cli.write("home/proxy", '#!/bin/sh\nexec busybox nc 127.0.0.1 "$1"\n').chmod(0o755)
    assert both_get_in()
    with host() as db:
        db.open()
        proxy = db.login.proxy.process
        proxy.send_signal(signal.SIGINT)
        assert db.run("echo in").stdout == "in\n"
    assert proxy.returncode is not None


@pytest.mark.parametrize(
    ("command", "said"), [("sh -c 'echo no way >&2' token", "no way"), ("nc token )", "exec ...")]
)
def test_a_proxy_command_that_fails_is_heard_but_not_quoted(sshd, monkeypatch, log, command, said):
    monkeypatch.setenv("SHELL", "/bin/bash")
    configure(sshd, f"ProxyCommand {command}")
    message = refusal()
    assert said in message.partition("ProxyCommand says")[2]
    assert "token" not in message + log.read_text()


@pytest.fixture
def gate(cli, sshd, monkeypatch):
    monkeypatch.setattr(pacing, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(pacing, "WINDOW_SECONDS", 0)
    with Sshd(cli.folder / "gate", cli.folder / "state") as server:
        configure(server, name="gate")
        configure(sshd, "ProxyJump gate", name="db db2")
        yield server


def test_one_connection_to_a_jump_host_serves_all_and_ends_with_the_last(gate):
    def come_and_go(target):
        for _ in range(3):
            target.open()
        return target.run("echo in").stdout

    with host() as db, host("db2") as db2, ThreadPoolExecutor() as pool:
        assert list(pool.map(come_and_go, [db, db2])) == ["in\n"] * 2
        transport = db.login.tunnel.jump.login.transport
    assert count(gate, "Accepted publickey") == 1
    del db, db2
    gc.collect()
    assert not transport.is_active()


@pytest.mark.parametrize("way", ["refusing", "dropping", "silent"])
def test_a_target_that_is_down_is_no_failure_of_the_jump_host(gate, sshd, monkeypatch, way):
    with host() as db:
        db.open()
        with sshd.away(way), monkeypatch.context() as patch:
            patch.setattr(tcp, "CONNECT_SECONDS", 0.3 if way == "dropping" else 10)
            patch.setattr(tcp, "GREETING_SECONDS", 0.3 if way == "silent" else 10)
            with pytest.raises(Unreachable, match=f"cannot reach {db.name}"):
                db.open()
        assert not db.login.tunnel.jump.login.pacing.has_failed
        reconnect(db, 60, Stop(), lambda: db.run(":").status == 0)
    assert count(gate, "Accepted publickey") == 1


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_jump_host_is_connected_again(gate, monkeypatch, death):
    with host() as db:
        db.open()
        with db.login.tunnel.jump.login.transport.open_session() as session:
            session.exec_command("echo $PPID")
            server = int(session.makefile().read())
        os.kill(server, death)
        monkeypatch.setattr(tcp, "CONNECT_SECONDS", 1)
        monkeypatch.setattr(tcp, "GREETING_SECONDS", 2)
        try:
            db.open()
        finally:
            if death == signal.SIGSTOP:
                os.kill(server, signal.SIGKILL)
        assert db.run("echo in").stdout == "in\n"
    assert count(gate, "Accepted publickey") == 2


def test_too_many_keys_are_named_as_the_cause(cli, sshd):
    for name in "abc":
        keygen(name)
    sshd.restart("MaxAuthTries 2")
    configure(sshd, *(f"IdentityFile {cli.folder}/{name}" for name in "abc"))
    assert "set IdentitiesOnly" in refusal()
