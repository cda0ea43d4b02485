"""Our own keys: which of them to offer a host, and in what order."""

import copy
import io
import os
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from paramiko.pkey import PublicBlob

from mitbench.errors import LoginRefused, TargetError
from mitbench.hosts.host import Prompts
from mitbench.hosts.known_hosts import CERTIFICATE, has_key
from mitbench.hosts.ssh_algorithms import forbids
from mitbench.hosts.ssh_config import Address

_NAME_THE_KEY = "Name the key with `identity:` in the matrix, or load it with ssh-add"


class _AgentKey(paramiko.AgentKey):
    public_blob: Any  # The stubs say None.

    def sign_ssh_data(self, data: Any, algorithm: str | None = None) -> Any:
        # As when a FIDO token is unplugged. paramiko would hang up; the host just says no.
        try:
            return super().sign_ssh_data(data, algorithm)
        except paramiko.SSHException:
            return b""


class Keys:
    """Keeps the unlocked keys, and which key the host took."""

    def __init__(self, address: Address, prompts: Prompts) -> None:
        self.address, self.prompts = address, prompts
        self.unlocked: dict[Path, paramiko.PKey] = {}
        self.asked_about: set[Path] = set()
        self.unusable: dict[Path, str] = {}
        self.last_good = b""

    def authenticate(self, transport: paramiko.Transport) -> None:
        offered: set[bytes] = set()
        notes: set[str] = set()
        methods = ["publickey"]
        with _agent_keys(self.address.agent) as agent_keys:
            for key in self._keys(agent_keys):
                if keyword := forbids(key, self.address):
                    notes.add(f"{keyword} in ssh_config forbids a key. ")
                if keyword or _blob(key) in offered:
                    continue
                offered.add(_blob(key))
                try:
                    methods = transport.auth_publickey(self.address.user, key)
                except paramiko.BadAuthenticationType as error:
                    methods = error.allowed_types
                except paramiko.AuthenticationException:
                    pass
                if transport.is_authenticated():
                    self.last_good = _blob(key)
                    return
                if "publickey" not in methods:
                    raise LoginRefused(
                        f"{self.address} asks for {' or '.join(methods)}, and mitbench logs in "
                        "with a key alone. Allow that in the host's sshd_config"
                    )
                # sshd hangs up after too many keys, and when PAM says that it is still booting.
                if not transport.is_active():
                    if len(offered) > 1:
                        notes.add(f"It hung up after {len(offered)} keys; set IdentitiesOnly. ")
                    break
        notes |= {f"{file} {why}. " for file, why in self.unusable.items()}
        why = "".join(sorted(notes))
        raise LoginRefused(f"{self.address} accepts none of the keys offered. {why}{_NAME_THE_KEY}")

    def _keys(self, agent_keys: list[paramiko.PKey]) -> Iterator[paramiko.PKey]:
        """Named keys first, as sshd allows only a few tries; a passphrase as the last resort."""
        halves = {file: _public_half(file) for file in self.address.identities}
        files = [file for file in halves if os.path.isfile(file) and file.suffix != ".pub"]  # noqa: PTH113
        read = {file: self.unlocked.get(file) or self._read(file, None) for file in files}
        named = [
            key
            for key in agent_keys
            if any(half and has_key(_blob(key), half) for half in halves.values())
        ]
        keys = [*named, *filter(None, read.values())]
        unread = [file for file, key in read.items() if key is None]
        # A locked key with no .pub beside it may be any of the agent's.
        if not self.address.identities_only or not all(halves[file] for file in unread):
            keys += agent_keys
        keys = [one for key in keys for one in self._with_certificates(key)]
        # A FIDO key wants a touch for each try.
        yield from sorted(
            keys, key=lambda key: (_blob(key) != self.last_good, key.get_name().startswith("sk-"))
        )
        for file in unread:
            is_in_agent = any(_blob(key) == halves[file] for key in named)
            if not is_in_agent and file not in self.asked_about:
                self.asked_about.add(file)
                passphrase = self.prompts.secret(f"Passphrase for {file}")
                if passphrase and (key := self._read(file, os.fsencode(passphrase))):
                    self.unlocked[file] = key
                    del self.unusable[file]
                    yield from self._with_certificates(key)

    def _read(self, file: Path, passphrase: bytes | None) -> paramiko.PKey | None:
        try:
            return _private_key(file.read_bytes(), passphrase)
        except (TypeError, ValueError):
            self.unusable[file] = "needs a passphrase or is no private key"
            return None
        except (UnsupportedAlgorithm, paramiko.SSHException):
            self.unusable[file] = "is of a kind that works only through the agent"
        except OSError as error:
            self.unusable[file] = f"cannot be read: {error.strerror}"
        # No passphrase would help.
        self.asked_about.add(file)
        return None

    def _with_certificates(self, key: paramiko.PKey) -> Iterator[paramiko.PKey]:
        """The plain key follows, since a certificate may have expired."""
        beside = [Path(f"{file}-cert.pub") for file in self.address.identities]
        for certificate in filter(None, map(_public_key, self.address.certificates or beside)):
            if has_key(certificate.key_blob, key.asbytes()):
                certified = _again(key) if isinstance(key, _AgentKey) else copy.copy(key)
                certified.public_blob = certificate
                yield certified
        yield key


def _blob(key: paramiko.PKey) -> bytes:
    return key.public_blob.key_blob if key.public_blob else key.asbytes()


def _again(key: paramiko.AgentKey) -> _AgentKey:
    """A copy that can sign, and that is offered with its certificate if it is one."""
    ours = _AgentKey(key.agent, key.blob)
    if key.name.endswith(CERTIFICATE):
        ours.public_blob = PublicBlob(key.name, key.blob)
    return ours


@contextmanager
def _agent_keys(path: str | None) -> Iterator[list[paramiko.PKey]]:
    path = os.environ.get("SSH_AUTH_SOCK", "") if path is None else path
    # paramiko.Agent knows no socket but that of SSH_AUTH_SOCK.
    agent: Any = paramiko.agent.AgentSSH()
    with closing(socket.socket(socket.AF_UNIX)) as link:
        try:
            # Like ssh, go on without an agent that is gone.
            with suppress(OSError):
                if path:
                    link.connect(path)
                    agent._connect(link)
        except paramiko.SSHException as error:
            raise TargetError(
                f"the SSH agent at {path} failed: {error}. Set `IdentityAgent none` for this host"
            ) from None
        yield [_again(key) for key in agent.get_keys()]


def _private_key(data: bytes, passphrase: bytes | None) -> paramiko.PKey:
    """PKey.from_path fails on PKCS #8, and on a good key with a bad certificate beside it."""
    key: object
    if b"BEGIN OPENSSH PRIVATE KEY" in data:
        key = serialization.load_ssh_private_key(data, passphrase)
    else:
        key = serialization.load_pem_private_key(data, passphrase)
    if isinstance(key, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=key)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return paramiko.ECDSAKey(vals=(key, key.public_key()))
    if isinstance(key, ed25519.Ed25519PrivateKey):
        form = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH
        text = key.private_bytes(*form, serialization.NoEncryption()).decode()
        return paramiko.Ed25519Key(file_obj=io.StringIO(text))
    raise UnsupportedAlgorithm(type(key).__name__)


def _public_key(file: Path) -> PublicBlob | None:
    try:
        return PublicBlob.from_file(str(file))
    except (OSError, ValueError):
        return None


def _public_half(file: Path) -> bytes | None:
    found = _public_key(Path(f"{str(file).removesuffix('.pub')}.pub"))
    return found.key_blob if found else None
