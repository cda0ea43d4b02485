"""Whether to believe that a host is the one that was called."""

import subprocess
from base64 import b64encode
from pathlib import Path
from shlex import quote

import paramiko
from paramiko.pkey import PublicBlob

from mitbench.errors import TargetError
from mitbench.hosts import known_hosts
from mitbench.hosts.host import Prompts
from mitbench.hosts.known_hosts import KnownKey
from mitbench.hosts.ssh_config import Address, expand_tokens
from mitbench.text import last_line

_KRL_MAGIC = b"SSHKRL\n\0"
_COMMAND_SECONDS = 60


class HostKeys:
    def __init__(self, address: Address, prompts: Prompts) -> None:
        self.address, self.prompts = address, prompts
        self.name = address.host_key_alias or known_hosts.lookup_name(address.host, address.port)
        self.bare_name = address.host_key_alias or address.host.lower()
        self.accepted: list[KnownKey] = []

    def expected(self) -> list[KnownKey]:
        """What is known before the host shows its key."""
        return self._known(self.name, None) or self._known(self.bare_name, None)

    def verify(self, key: paramiko.PKey, trust_first_key: bool) -> None:
        for file in self.address.revoked_host_keys:
            if _is_revoked(key, file):
                raise TargetError(f"the host key of {self.name} is revoked in {file}")
        known = self._known(self.name, key)
        if self._vouches(known, key):
            return
        if others := [entry for entry in known if not entry.marker]:
            raise TargetError(
                f"the host key of {self.name} has changed: it is now {key.fingerprint}. Someone "
                "may be in between. If you know that the key was replaced, remove "
                f"{others[0].where}"
            )
        # Like ssh, accept a line without the port. Another key there may be another sshd's.
        if self.bare_name != self.name and self._vouches(self._known(self.bare_name, key), key):
            return
        if not trust_first_key:
            self._ask_about(key)
        self._add(key)

    def _known(self, name: str, key: paramiko.PKey | None) -> list[KnownKey]:
        known = self.accepted + known_hosts.keys_for(name, self.address.known_hosts)
        if self.address.known_hosts_command:
            known += known_hosts.keys_in(self._command(name, key), name, "KnownHostsCommand")
        return known

    def _command(self, name: str, key: paramiko.PKey | None) -> str:
        tokens = {"H": name, "I": "ORDER", "t": "NONE", "K": "NONE", "f": "NONE", "%": "%"}
        if key:
            kind, text = _public_line(key).split()
            tokens |= {"I": "HOSTNAME", "t": kind, "K": text, "f": key.fingerprint}
        words = [expand_tokens(word, tokens) for word in self.address.known_hosts_command]
        done = _run("KnownHostsCommand", words, "")
        if done.returncode != 0:
            said = last_line(done.stderr) or f"exit status {done.returncode}"
            raise TargetError(f"KnownHostsCommand failed: {said}. Mend it in ssh_config")
        return done.stdout

    def _vouches(self, known: list[KnownKey], key: paramiko.PKey) -> bool:
        signer, signature = known_hosts.signer(_public_line(key))
        for entry in known:
            if entry.marker == "@revoked" and entry.key in (key.get_base64(), signer):
                raise TargetError(f"the host key of {self.name} is revoked in {entry.where}")
        return any(not entry.marker and entry.key == key.get_base64() for entry in known) or (
            self.address.allows("CASignatureAlgorithms", signature)
            and known_hosts.is_certified(_public_line(key).encode(), self.bare_name, known)
        )

    def _ask_about(self, key: paramiko.PKey) -> None:
        address, policy = self.address, self.address.strict_host_key_checking
        question = f"{self.name} has the unknown host key {key.fingerprint}. Trust it?"
        if policy in ("accept-new", "false") or (
            policy == "ask" and self.prompts.confirm(question)
        ):
            return
        file = quote(str(address.known_hosts[0]))
        how = f"ssh-keyscan -p {address.port} {address.host} >> {file}"
        # ssh-keyscan knows no alias, and connects directly.
        if address.host_key_alias or address.jump or address.proxy_command:
            how = f"echo {quote(self._line(key))} >> {file}"
        raise TargetError(
            f"the host key of {self.name} ({key.fingerprint}) is unknown. "
            f"Check it, then add it: {how}"
        )

    def _add(self, key: paramiko.PKey) -> None:
        file = self.address.known_hosts[0]
        self.accepted.append(KnownKey("", key.get_name(), key.get_base64(), str(file)))
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with file.open("a") as lines:
                lines.write(f"\n{self._line(key)}\n")
        except OSError as error:
            raise TargetError(f"cannot add the host key to {file}: {error.strerror}") from None

    def _line(self, key: paramiko.PKey) -> str:
        return f"{self.name} {key.get_name()} {key.get_base64()}"


def _public_line(key: paramiko.PKey) -> str:
    """As in a .pub file; the certificate, if the host showed one."""
    if certificate := key.public_blob:
        return f"{certificate.key_type} {b64encode(certificate.key_blob).decode()}"
    return f"{key.get_name()} {key.get_base64()}"


def _is_revoked(key: paramiko.PKey, file: Path) -> bool:
    """The file is a key revocation list, which only ssh-keygen reads, or has a key on each line."""
    try:
        content = file.read_bytes()
        if content.startswith(_KRL_MAGIC):
            query = ["ssh-keygen", "-Q", "-f", str(file), "/dev/stdin"]
            done = _run("ssh-keygen", query, f"{_public_line(key)}\n")
            if done.returncode not in (0, 1):
                raise ValueError(last_line(done.stderr))
            return done.returncode == 1
        lines = [line.strip() for line in content.decode(errors="replace").splitlines()]
        listed = [PublicBlob.from_string(one) for one in lines if one and one[0] != "#"]
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is no list of keys"
        raise TargetError(
            f"cannot read {file}: {reason}. RevokedHostKeys names it, so every host key is refused "
            "until it is mended"
        ) from None
    signer, _ = known_hosts.signer(_public_line(key))
    return any(
        known_hosts.has_key(one.key_blob, key.asbytes())
        or b64encode(one.key_blob).decode() == signer
        for one in listed
    )


def _run(name: str, words: list[str], text: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            words, input=text, capture_output=True, errors="replace", timeout=_COMMAND_SECONDS
        )
    except OSError as error:
        raise TargetError(f"cannot run {name}: {words[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise TargetError(f"{name} gave no answer within {_COMMAND_SECONDS} s") from None
