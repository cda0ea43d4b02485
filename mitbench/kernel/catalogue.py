"""The mitigation flags that kernels know, read from flags.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class Flag:
    arch: Sequence[str] = ("x86_64",)
    values: Sequence[str] = ()
    bare: bool = False
    combine: bool = False
    vendors: Sequence[str] = ()
    file: str = ""
    negates: str = ""
    exact: bool = False
    note: str = ""
    inherit: bool = False


_DATA = tomllib.loads((files(__package__) / "flags.toml").read_text())
FLAGS = {name: Flag(**fields) for name, fields in _DATA["flags"].items()}
OTHER_FLAGS: list[str] = _DATA["others"]
MISNOMERS: dict[str, str] = _DATA["misnomers"]


def canonical(name: str) -> str:
    """In a flag's name, though not in its value, the kernel reads '-' as '_'."""
    return name.replace("-", "_")


def is_mitigation(name: str) -> bool:
    flag = FLAGS.get(canonical(name))
    return flag is not None and not flag.inherit
