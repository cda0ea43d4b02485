"""Reads known_hosts as OpenSSH does. paramiko's reader fails on markers and ignores wildcards."""

import base64
import hmac
import time
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import paramiko
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from mitbench.errors import TargetError

CERTIFICATE = "-cert-v01@openssh.com"


@dataclass(frozen=True)
class KnownKey:
    marker: str
    kind: str
    key: str
    where: str


def lookup_name(host: str, port: int) -> str:
    return host.lower() if port == 22 else f"[{host.lower()}]:{port}"


def keys_for(name: str, files: Iterable[Path]) -> list[KnownKey]:
    keys = []
    for file in files:
        try:
            keys += keys_in(file.read_text(errors="replace"), name, str(file))
        except FileNotFoundError:
            continue
        except OSError as error:
            raise TargetError(f"cannot read {file}: {error.strerror}") from None
    return keys


def keys_in(text: str, name: str, source: str) -> list[KnownKey]:
    keys = []
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.split()
        marker = fields.pop(0) if fields and fields[0].startswith("@") else ""
        if len(fields) >= 3 and not fields[0].startswith("#") and _matches(name, fields[0]):
            keys.append(KnownKey(marker, fields[1], fields[2], f"{source}:{number}"))
    return keys


def _matches(name: str, patterns: str) -> bool:
    if patterns.startswith("|1|"):
        try:
            salt, digest = map(base64.b64decode, patterns[3:].split("|"))
        except ValueError:
            return False
        return hmac.digest(salt, name.encode(), "sha1") == digest
    # In a host pattern, '[' is an ordinary character.
    hits = [
        pattern
        for pattern in patterns.lower().split(",")
        if fnmatchcase(name, pattern.removeprefix("!").replace("[", "[[]"))
    ]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


def has_key(blob: bytes, key: bytes) -> bool:
    """Whether `blob` is that plain key, or a certificate for it."""
    return _after_kind(blob).startswith(_after_kind(key))


def _after_kind(blob: bytes) -> bytes:
    message = paramiko.Message(blob)
    if message.get_binary().endswith(CERTIFICATE.encode()):
        message.get_binary()  # The nonce. The key's own fields follow.
    return message.get_remainder()


def signer(line: str) -> tuple[str, str]:
    """A certificate's authority in base64, and the algorithm that it signed with. Else empty."""
    try:
        signed = serialization.load_ssh_public_identity(line.encode())
        if not isinstance(signed, serialization.SSHCertificate):
            return "", ""
        authority = _authority(signed)
    except (ValueError, UnsupportedAlgorithm):
        return "", ""
    # The signature follows the authority's key, and begins with its algorithm.
    rest = base64.b64decode(line.split()[1]).rpartition(base64.b64decode(authority))[2]
    algorithm = paramiko.Message(paramiko.Message(rest).get_binary()).get_binary()
    return authority, algorithm.decode(errors="replace")


def _authority(signed: serialization.SSHCertificate) -> str:
    form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return signed.signature_key().public_bytes(*form).split()[1].decode()


def is_certified(certificate: bytes, host: str, known: list[KnownKey]) -> bool:
    """Whether a trusted, unrevoked authority vouches, today, for this host's name."""
    try:
        signed = serialization.load_ssh_public_identity(certificate)
        if not isinstance(signed, serialization.SSHCertificate):
            return False
        signed.verify_cert_signature()
    except (ValueError, InvalidSignature, UnsupportedAlgorithm):
        return False
    markers = {entry.marker for entry in known if entry.key == _authority(signed)}
    names = [name.decode(errors="replace") for name in signed.valid_principals]
    return (
        "@cert-authority" in markers
        and "@revoked" not in markers
        and signed.type == serialization.SSHCertificateType.HOST
        and not signed.critical_options
        and signed.valid_after <= time.time() < signed.valid_before
        and (not names or any(fnmatchcase(host.lower(), name) for name in names))
    )
