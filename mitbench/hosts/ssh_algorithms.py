"""Keeps paramiko to the algorithms and key sizes that ssh_config allows."""

from collections.abc import Sequence

import paramiko

from mitbench.errors import TargetError
from mitbench.hosts.known_hosts import CERTIFICATE, KnownKey
from mitbench.hosts.ssh_config import Address

_RSA_SIGNATURES = ("rsa-sha2-512", "rsa-sha2-256")
# paramiko knows this one by its older name only.
_SYNONYMS = {"curve25519-sha256@libssh.org": "curve25519-sha256"}


def restrict(transport: paramiko.Transport, address: Address, known: list[KnownKey]) -> None:
    options = transport.get_security_options()
    options.kex = _allowed(address, "KexAlgorithms", options.kex)
    options.ciphers = _allowed(address, "Ciphers", options.ciphers)
    options.digests = _allowed(address, "MACs", options.digests)
    # A host has several keys. Ask for one that we can check.
    kinds = {name for entry in known if not entry.marker for name in _signatures(entry.kind)}
    plain = sorted(options.key_types, key=lambda kind: kind not in kinds)
    certified = [kind + CERTIFICATE for kind in plain]
    has_authority = any(entry.marker == "@cert-authority" for entry in known)
    offered = certified + plain if has_authority else plain + certified
    options.key_types = _allowed(address, "HostKeyAlgorithms", offered)
    transport.disabled_algorithms = {
        "pubkeys": [
            name
            for name in _RSA_SIGNATURES
            if not address.allows("PubkeyAcceptedAlgorithms", name, name + CERTIFICATE)
        ]
    }


def check_host_key(transport: paramiko.Transport, address: Address) -> None:
    # paramiko offers certificates whatever it is told.
    if not address.allows("HostKeyAlgorithms", kind := str(transport.host_key_type)):
        raise TargetError(f"{address} offers {kind}, which HostKeyAlgorithms in ssh_config forbids")
    if _is_too_short(key := transport.get_remote_server_key(), address):
        raise TargetError(
            f"the host key of {address} has {key.get_bits()} bits, and RequiredRSASize in "
            f"ssh_config is {address.required_rsa_size}. Give the host a longer key"
        )


def forbids(key: paramiko.PKey, address: Address) -> str | None:
    """The keyword that keeps us from offering this key."""
    kind = key.public_blob.key_type if key.public_blob else key.get_name()
    if not address.allows("PubkeyAcceptedAlgorithms", *_signatures(kind)):
        return "PubkeyAcceptedAlgorithms"
    return "RequiredRSASize" if _is_too_short(key, address) else None


def _is_too_short(key: paramiko.PKey, address: Address) -> bool:
    return key.get_name().startswith("ssh-rsa") and key.get_bits() < address.required_rsa_size


def _signatures(kind: str) -> list[str]:
    is_rsa = kind.startswith("ssh-rsa")
    return [kind.replace("ssh-rsa", name) for name in _RSA_SIGNATURES] if is_rsa else [kind]


def _allowed(address: Address, keyword: str, ours: Sequence[str]) -> list[str]:
    allowed = [name for name in ours if address.allows(keyword, name, _SYNONYMS.get(name, name))]
    if not allowed:
        raise TargetError(
            f"{keyword} in ssh_config allows nothing for {address} that mitbench has. "
            f"Add one of {', '.join(ours)}"
        )
    return allowed
