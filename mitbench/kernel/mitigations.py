"""The mitigations that can be switched by themselves: which run, and how to turn them off."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from mitbench.kernel.cmdline import Cmdline, Token, parse
from mitbench.kernel.lint import settings


@dataclass(frozen=True)
class Mitigation:
    title: str
    off: Mapping[str, str]
    shown: Mapping[str, str]
    needs: str = ""
    leaves: str = ""

    def files_on(self, status: Mapping[str, str]) -> dict[str, str]:
        """The status files that say that it runs, and in which mode."""
        found = {name: re.search(mark, status.get(name, "")) for name, mark in self.shown.items()}
        return {name: match[1] for name, match in found.items() if match}


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / name).read_text())


MITIGATIONS = {name: Mitigation(**keys) for name, keys in _load("mitigations.toml").items()}
VULNERABILITIES: dict[str, list[str]] = _load("vulnerabilities.toml")


def running(status: Mapping[str, str], pti: bool) -> dict[str, str]:
    """The mode of each one whose code runs."""
    modes = {
        name: next(iter(one.files_on(status).values()), "") for name, one in MITIGATIONS.items()
    }
    # `pti=on` shows in no status file on an immune CPU.
    return {name: mode for name, mode in (modes | ({"pti": "PTI"} if pti else {})).items() if mode}


def exposes(name: str, status: Mapping[str, str]) -> str:
    mitigation = MITIGATIONS[name]
    holes = (VULNERABILITIES[file] for file in mitigation.files_on(status))
    text = "; ".join(f"{title}: {allows}" for title, allows in holes)
    return mitigation.leaves or text or "nothing that this CPU is known to be affected by"


def flags_without(names: Iterable[str], stock: Cmdline, arch: str, smt_off: bool) -> str:
    """The host's own mitigation flags, with these turned off. SMT stays as it is."""
    off = parse(" ".join(MITIGATIONS[name].off[arch] for name in names)).kernel
    replaced = {name for name, _, _ in settings(off)} | {"mitigations", "nosmt"}
    kept = [token for name, _, token in settings(stock.mitigation_flags) if name not in replaced]
    tokens = (Token("mitigations", "auto"), *kept, *off, *[Token("nosmt")] * smt_off)
    return str(Cmdline(tokens))
