"""Turns `user@host:port` or an alias into the settings that `ssh` itself would use."""

import getpass
import os
import pwd
import re
import shlex
import shutil
import socket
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
_ALGORITHM_LISTS = (
    "KexAlgorithms",
    "Ciphers",
    "MACs",
    "HostKeyAlgorithms",
    "PubkeyAcceptedAlgorithms",
    "CASignatureAlgorithms",
)
# Those that may be why `ssh` gets in and mitbench does not.
_IGNORED = (
    "BindInterface",
    "CheckHostIP",
    "ControlPath",
    "GSSAPIAuthentication",
    "GSSAPIKeyExchange",
    "HostbasedAuthentication",
    "NoHostAuthenticationForLocalhost",
    "PKCS11Provider",
    "ProxyUseFdpass",
    "SecurityKeyProvider",
    "VerifyHostKeyDNS",
)
_OFF = ("no", "false", "none", "internal")
_FAMILIES = {"inet": socket.AF_INET, "inet6": socket.AF_INET6}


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
    bind_address: str | None = None
    family: int = socket.AF_UNSPEC
    certificates: tuple[Path, ...] = ()
    agent: str | None = None
    """Its socket. None stands for $SSH_AUTH_SOCK, and "" for no agent."""
    keys_forbidden_by: str | None = None
    revoked_host_keys: tuple[Path, ...] = ()
    known_hosts_command: tuple[str, ...] = ()
    """The tokens that concern the host key are still in it, and so is %%."""
    strict_host_key_checking: str = "ask"
    """As `ssh -G` spells it: true, ask, accept-new or false."""
    algorithms: tuple[tuple[str, str], ...] = ()
    """Keywords, each with its list."""
    required_rsa_size: int = 1024
    ignored: tuple[str, ...] = ()
    """Keywords that are set, and that mitbench cannot honour."""

    def allows(self, keyword: str, *algorithms: str) -> bool:
        """Whether that list has any of these."""
        listed = dict(self.algorithms).get(keyword)
        return not listed or any(name in listed.split(",") for name in algorithms)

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
    tokens = _local_tokens() | {"h": host, "p": str(port), "r": user, "n": alias}
    tokens |= {"k": option("hostkeyalias", alias), "j": option("proxyjump")}
    if any("%C" in value for values in options.values() for value in values):
        # What goes into this hash depends on the version of ssh.
        tokens["C"] = _options(user, alias, port, "-o", "ControlPath=%C")["controlpath"][0]

    def paths(names: list[str]) -> tuple[Path, ...]:
        names = [name for name in names if name != "none"]
        return tuple(_path(expand_tokens(_expand_variables(name), tokens)) for name in names)

    identities = options.get("identityfile", ["~/.ssh/id_ed25519", "~/.ssh/id_rsa"])
    files = (
        option("userknownhostsfile", "~/.ssh/known_hosts").split()
        + option("globalknownhostsfile").split()
    )
    # `none` leaves no file to add a key to.
    files = [os.devnull if name == "none" else name for name in files]
    jump = None
    for hop in filter(None, expand_tokens(option("proxyjump"), tokens).split(",")):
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
        identities=(identity,) if identity else paths(identities),
        known_hosts=(known_hosts,) if known_hosts else tuple(map(_path, files)),
        identities_only=identity is not None or option("identitiesonly") == "yes",
        host_key_alias=option("hostkeyalias") or None,
        jump=jump,
        proxy_command=expand_tokens(option("proxycommand"), tokens) or None,
        bind_address=option("bindaddress") or None,
        family=_FAMILIES.get(option("addressfamily"), socket.AF_UNSPEC),
        certificates=paths(options.get("certificatefile", [])),
        agent=_agent(option("identityagent", "SSH_AUTH_SOCK")),
        keys_forbidden_by=_keys_forbidden_by(options),
        revoked_host_keys=paths(options.get("revokedhostkeys", [])),
        known_hosts_command=_known_hosts_command(option("knownhostscommand"), tokens),
        strict_host_key_checking=option("stricthostkeychecking", "ask"),
        algorithms=tuple((name, option(name.lower())) for name in _ALGORITHM_LISTS),
        required_rsa_size=int(option("requiredrsasize", "1024")),
        ignored=tuple(name for name in _IGNORED if option(name.lower(), "no") not in _OFF),
    )


def expand_tokens(text: str, tokens: dict[str, str]) -> str:
    return re.sub(r"%(.)", lambda match: tokens.get(match[1], match[0]), text)


def _expand_variables(text: str) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], match[0]), text)


def _local_tokens() -> dict[str, str]:
    name = socket.gethostname()
    user, home = _account()
    account = {"u": user, "i": str(os.getuid()), "d": str(home)}
    return account | {"l": name, "L": name.partition(".")[0], "%": "%"}


def _agent(value: str) -> str | None:
    if value == "SSH_AUTH_SOCK":
        return None
    if value.startswith("$"):
        return os.environ.get(value[1:], "")
    return "" if value == "none" else str(_path(value))


def _keys_forbidden_by(options: dict[str, list[str]]) -> str | None:
    if options.get("pubkeyauthentication", ["yes"])[0] in _OFF:
        return "PubkeyAuthentication"
    if "publickey" not in options.get("preferredauthentications", ["publickey"])[0].split(","):
        return "PreferredAuthentications"
    return None


def _known_hosts_command(text: str, tokens: dict[str, str]) -> tuple[str, ...]:
    try:
        words = shlex.split(text)
    except ValueError:
        raise TargetError("KnownHostsCommand has an open quote; mend ~/.ssh/config") from None
    escaped = {name: value.replace("%", "%%") for name, value in tokens.items()}
    return tuple(expand_tokens(_expand_variables(word), escaped) for word in words)


def _options(user: str | None, host: str, port: int | None, *more: str) -> dict[str, list[str]]:
    """Ask `ssh -G`, which connects nowhere: paramiko follows neither Include nor all of Match."""
    config = Path.home() / ".ssh/config"
    if not shutil.which("ssh"):
        if config.exists():
            raise TargetError(f"reading {config} needs the ssh program; install openssh-client")
        return {}
    command = ["ssh", "-G", "-T", *more]
    if Path.home() != _account()[1]:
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


def _account() -> tuple[str, Path]:
    try:
        entry = pwd.getpwuid(os.getuid())
    except KeyError:
        return str(os.getuid()), Path.home()
    return entry.pw_name, Path(entry.pw_dir)


def _path(name: str) -> Path:
    """`ssh` takes ~ from the account. CI jobs move $HOME, and expect ~/.ssh to move with it."""
    # Path.expanduser raises for an account that does not exist.
    path, usual = Path(os.path.expanduser(name)), _account()[1] / ".ssh"  # noqa: PTH111
    return Path.home() / ".ssh" / path.relative_to(usual) if path.is_relative_to(usual) else path
