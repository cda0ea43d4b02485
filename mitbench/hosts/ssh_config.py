"""Turns `user@host:port` or an alias into the settings that `ssh` itself would use."""

import getpass
import os
import pwd
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from mitbench.errors import TargetError
from mitbench.text import last_line

_DESTINATION = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@\\$-]*)@)?"
    r"(?:\[(?P<bracketed>[\w:.%]+)\]|(?P<host>\w[\w.-]*))(?::(?P<port>\d{1,5}))?"
)
_MAX_JUMPS = 8


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    user: str
    identities: tuple[Path, ...]
    known_hosts: tuple[Path, ...]
    identities_only: bool = False
    host_key_alias: str | None = None
    jump: "Address | None" = None
    proxy_command: str | None = None

    def __str__(self) -> str:
        return f"{self.user}@{self.host}:{self.port}"


def split_destination(text: str) -> tuple[str | None, str, int | None]:
    match = _DESTINATION.fullmatch(text)
    if not match or not 0 < int(match["port"] or 22) < 65536:
        raise ValueError("write user@host, user@host:port or an alias from ~/.ssh/config")
    port = int(match["port"]) if match["port"] else None
    return match["user"], match["host"] or match["bracketed"], port


def resolve(
    destination: str,
    identity: Path | None = None,
    known_hosts: Path | None = None,
    depth: int = 0,
) -> Address:
    if depth > _MAX_JUMPS:
        raise TargetError(f"the ProxyJump lines for {destination} form a loop; mend ~/.ssh/config")
    try:
        user, alias, port = split_destination(destination)
    except ValueError as error:
        raise TargetError(f"'{destination}' is no SSH destination: {error}") from None
    options = _options(user, alias, port)

    def option(name: str, default: str = "") -> str:
        return options.get(name, [default])[0]

    host, port = option("hostname", alias), int(option("port", str(port or 22)))
    user = option("user") or user or getpass.getuser()
    tokens = {"h": host, "p": str(port), "r": user, "n": alias, "d": "~", "%": "%"}

    def expand(text: str) -> str:
        return re.sub(r"%(.)", lambda match: tokens.get(match[1], match[0]), text)

    identities = options.get("identityfile", ["~/.ssh/id_ed25519", "~/.ssh/id_rsa"])
    files = (
        option("userknownhostsfile", "~/.ssh/known_hosts").split()
        + option("globalknownhostsfile").split()
    )
    jump = None
    for hop in filter(None, option("proxyjump").split(",")):
        address = resolve(hop, depth=depth + 1)
        # A matrix's own key and host keys serve the hops as well, beside the user's.
        jump = replace(
            address,
            identities=(*filter(None, [identity]), *address.identities),
            known_hosts=(*filter(None, [known_hosts]), *address.known_hosts),
            jump=jump or address.jump,
        )
    return Address(
        host,
        port,
        user,
        identities=(identity,) if identity else tuple(_path(expand(name)) for name in identities),
        known_hosts=(known_hosts,) if known_hosts else tuple(map(_path, files)),
        identities_only=identity is not None or option("identitiesonly") == "yes",
        host_key_alias=option("hostkeyalias") or None,
        jump=jump,
        proxy_command=expand(option("proxycommand")) or None,
    )


def _options(user: str | None, host: str, port: int | None) -> dict[str, list[str]]:
    """Ask `ssh -G`, which connects nowhere: paramiko follows neither Include nor all of Match."""
    config = Path.home() / ".ssh/config"
    if not shutil.which("ssh"):
        if config.exists():
            raise TargetError(f"reading {config} needs the ssh program; install openssh-client")
        return {}
    command = ["ssh", "-G", "-T"]
    if Path.home() != _account_home():
        command += ["-F", str(config) if config.exists() else "none"]
    command += ["-l", user] if user else []
    command += ["-p", str(port)] if port else []
    done = subprocess.run(
        [*command, "--", host], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    if done.returncode != 0:
        raise TargetError(f"ssh cannot read its configuration: {last_line(done.stderr)}")
    options: dict[str, list[str]] = {}
    for line in done.stdout.splitlines():
        name, _, value = line.partition(" ")
        options.setdefault(name, []).append(value)
    return options


def _account_home() -> Path:
    try:
        return Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        return Path.home()


def _path(name: str) -> Path:
    """`ssh` takes ~ from the account. CI jobs move $HOME, and expect ~/.ssh to move with it."""
    path, usual = Path(name).expanduser(), _account_home() / ".ssh"
    return Path.home() / ".ssh" / path.relative_to(usual) if path.is_relative_to(usual) else path
