"""Opens an SSH transport: the route, the host's key, then ours."""

import logging
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import paramiko

from mitbench.errors import LoginRefused, TargetError, Unreachable
from mitbench.hosts import known_hosts
from mitbench.hosts.host import Prompts
from mitbench.hosts.pacing import pacing_for
from mitbench.hosts.ssh_config import Address
from mitbench.hosts.tcp import GREETING_SECONDS, Dialer
from mitbench.stop import Stop

log = logging.getLogger(__name__)

LINK_ERRORS = (OSError, EOFError, paramiko.SSHException)
TIMEOUT = 30
# As long as sshd itself waits for a login, by default.
LOGIN_SECONDS = 120

# Without a handler, each refused connection to a booting host prints a traceback.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False


class Login:
    """Keeps what it has learnt, so that a login after a reboot never has to ask again."""

    def __init__(self, address: Address, prompts: Prompts) -> None:
        self.address = address
        self.prompts = prompts
        self.jump = Login(address.jump, prompts) if address.jump else None
        self.transport: paramiko.Transport | None = None
        self.trust_first_key = False
        self.dialer = Dialer(address.host, address.port)
        self.pacing = pacing_for(address.host, address.port)
        self.advice = "Check the address, and that sshd runs"
        self.accepted: list[known_hosts.KnownKey] = []
        self.unlocked: dict[Path, paramiko.PKey | None] = {}

    def open(self, stop: Stop) -> paramiko.Transport:
        self.close()
        with self.pacing.attempt(stop):
            began, outcome = time.monotonic(), "abandoned"
            try:
                transport = self._open(stop)
                outcome = f"logged in to {transport.remote_version}"
                return transport
            except TargetError as error:
                outcome = str(error)
                raise
            finally:
                seconds = time.monotonic() - began
                log.info("%s: connect: %s, after %.2f s", self.address, outcome, seconds)

    def _open(self, stop: Stop) -> paramiko.Transport:
        name = self.address.host_key_alias or known_hosts.lookup_name(
            self.address.host, self.address.port
        )
        known = self.accepted + known_hosts.keys_for(name, self.address.known_hosts)
        try:
            self.transport = paramiko.Transport(self._route(stop))
            _prefer_known_kinds(self.transport, known)
            self.transport.banner_timeout = GREETING_SECONDS
            self.transport.handshake_timeout = self.transport.auth_timeout = LOGIN_SECONDS
            self.transport.start_client(timeout=LOGIN_SECONDS)
            self._verify(name, self.transport.get_remote_server_key(), known)
            self._authenticate(self.transport)
        except LINK_ERRORS as error:
            self.close()
            reason = getattr(error, "strerror", None) or str(error) or "the connection closed"
            advice = self.advice and f". {self.advice}"
            raise Unreachable(f"cannot reach {self.address}: {reason}{advice}") from None
        except BaseException:
            self.close()
            raise
        return self.transport

    def close(self) -> None:
        if self.transport:
            with suppress(*LINK_ERRORS):
                self.transport.close()
            self.transport = None
        if self.jump:
            self.jump.close()

    def _route(self, stop: Stop) -> Any:
        destination = (self.address.host, self.address.port)
        if self.jump:
            return self.jump.open(stop).open_channel(
                "direct-tcpip", destination, ("127.0.0.1", 0), timeout=TIMEOUT
            )
        if self.address.proxy_command:
            return paramiko.ProxyCommand(self.address.proxy_command)
        return self.dialer.connect(stop)

    def _verify(self, name: str, key: paramiko.PKey, known: list[known_hosts.KnownKey]) -> None:
        markers = {entry.marker: entry for entry in known if entry.key == key.get_base64()}
        if revoked := markers.get("@revoked"):
            raise TargetError(f"the host key of {name} is revoked in {revoked.where}")
        if "" in markers or (
            key.public_blob
            and known_hosts.is_certified(
                key.public_blob.key_type.encode() + b" " + b64encode(key.public_blob.key_blob),
                self.address.host_key_alias or self.address.host,
                known,
            )
        ):
            return
        if others := [entry for entry in known if not entry.marker]:
            raise TargetError(
                f"the host key of {name} has changed: it is now {key.fingerprint}. Someone may be "
                f"in between. If you know that the key was replaced, remove {others[0].where}"
            )
        self._ask_about(name, key)

    def _ask_about(self, name: str, key: paramiko.PKey) -> None:
        file = self.address.known_hosts[0]
        if not self.trust_first_key and not self.prompts.confirm(
            f"{name} has the unknown host key {key.fingerprint}. Trust it?"
        ):
            raise TargetError(
                f"the host key of {name} ({key.fingerprint}) is unknown. Check it, then add it: "
                f"ssh-keyscan -p {self.address.port} {self.address.host} >> {file}"
            )
        self.accepted.append(known_hosts.KnownKey("", key.get_name(), key.get_base64(), str(file)))
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with file.open("a") as lines:
                lines.write(f"\n{name} {key.get_name()} {key.get_base64()}\n")
        except OSError as error:
            raise TargetError(f"cannot add the host key to {file}: {error.strerror}") from None

    def _authenticate(self, transport: paramiko.Transport) -> None:
        try:
            agent_keys = (agent := paramiko.Agent()).get_keys()
        except paramiko.SSHException as error:
            raise TargetError(f"the SSH agent failed: {error}. Unset SSH_AUTH_SOCK") from None
        with closing(agent):
            for key in self._keys(list(agent_keys)):
                with suppress(paramiko.AuthenticationException):
                    transport.auth_publickey(self.address.user, key)
                if transport.is_authenticated():
                    return
                # sshd hangs up after too many keys, and when PAM says that it is still booting.
                if not transport.is_active():
                    break
        locked = [str(file) for file, key in self.unlocked.items() if key is None]
        advice = (
            f"{locked[0]} needs a passphrase or is no private key: load it with ssh-add"
            if locked
            else "Name the key with `identity:` in the matrix, or load it with ssh-add"
        )
        raise LoginRefused(f"{self.address} accepts none of the keys offered. {advice}")

    def _keys(self, agent_keys: list[paramiko.AgentKey]) -> Iterator[paramiko.PKey]:
        """Named keys first, as sshd allows only a few tries; a passphrase as the last resort."""
        files = [file for file in self.address.identities if file.is_file()]
        public = {_public_half(file) for file in self.address.identities}
        named = [key for key in agent_keys if key.get_base64() in public]
        yield from named
        plain = {file: self.unlocked.get(file) or _read_key(file, None) for file in files}
        yield from filter(None, plain.values())
        locked = [file for file, key in plain.items() if key is None]
        # A locked key with no .pub beside it may be any of the agent's.
        if not self.address.identities_only or (locked and None in public):
            yield from (key for key in agent_keys if key not in named)
        for file in locked:
            if file not in self.unlocked:
                passphrase = self.prompts.secret(f"Passphrase for {file}")
                self.unlocked[file] = _read_key(file, passphrase) if passphrase else None
                yield from filter(None, [self.unlocked[file]])


def _prefer_known_kinds(transport: paramiko.Transport, known: list[known_hosts.KnownKey]) -> None:
    """A host has several keys. Ask for one that we can check."""
    kinds = {entry.kind for entry in known if not entry.marker}
    if "ssh-rsa" in kinds:
        kinds |= {"rsa-sha2-512", "rsa-sha2-256"}
    options = transport.get_security_options()
    offered = sorted(options.key_types, key=lambda kind: kind not in kinds)
    if any(entry.marker == "@cert-authority" for entry in known):
        offered = [f"{kind}-cert-v01@openssh.com" for kind in offered] + offered
    options.key_types = offered


def _read_key(file: Path, passphrase: str | None) -> paramiko.PKey | None:
    try:
        secret: Any = passphrase.encode() if passphrase else None  # The stubs say str.
        return paramiko.PKey.from_path(file, secret)
    except (TypeError, ValueError, paramiko.SSHException, paramiko.pkey.UnknownKeyType):
        return None
    except OSError as error:
        raise TargetError(f"cannot read the key {file}: {error.strerror}") from None


def _public_half(file: Path) -> str | None:
    try:
        return file.with_name(f"{file.name.removesuffix('.pub')}.pub").read_text().split()[1]
    except (OSError, IndexError, ValueError):
        return None
