"""The matrix's `knobs`: a preset, a list, or a file that `mitbench tune` has saved."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from mitbench.errors import InputError, did_you_mean
from mitbench.files import read_text
from mitbench.knobs.catalogue import KNOBS, PRESETS, in_order
from mitbench.matrix.configs import Config
from mitbench.matrix.yaml_tree import Unreadable, read_tree

FORMAT = 1
_TAKE_CPUS = ("nosmt", "maxcpus", "nr_cpus", "smt/control", "/online")


@dataclass(frozen=True)
class Tuning:
    knobs: tuple[str, ...]
    matrix: str = ""
    target: str = ""

    def text(self, remark: str) -> str:
        keys = {
            "format": FORMAT,
            "knobs": list(self.knobs),
            "matrix": self.matrix,
            "target": self.target,
        }
        comment = "".join(f"# {line}\n" for line in remark.splitlines())
        return comment + yaml.safe_dump(keys, sort_keys=False)


def read_tuning(file: Path, advice: str = "check the name") -> Tuning:
    try:
        keys = read_tree(read_text(file, 64 << 10, advice)).data
    except Unreadable as error:
        raise InputError(f"{file}:{error.problem.line}: {error.problem.message}") from None
    version = str(keys.get("format")) if isinstance(keys, dict) else ""
    if not version.isdecimal() or not isinstance(keys.get("knobs"), list):
        raise InputError(f"{file} is no tuning; name the tuning.yaml that `mitbench tune` saved")
    if len(version) > 9 or int(version) > FORMAT:
        raise InputError(f"{file} is from a newer mitbench; upgrade this one")
    return Tuning(
        _named(keys["knobs"]), str(keys.get("matrix") or ""), str(keys.get("target") or "")
    )


def resolve(written: Any, folder: Path) -> tuple[str, ...]:
    if isinstance(written, str) and written not in (*PRESETS, *KNOBS):
        advice = f"it is no preset or knob either. {did_you_mean(written, [*PRESETS, *KNOBS])}"
        return read_tuning(folder / written, advice).knobs
    return _named([] if written is None else written if isinstance(written, list) else [written])


def _named(names: list[Any]) -> tuple[str, ...]:
    for name in map(str, names):
        if name not in (*PRESETS, *KNOBS):
            raise InputError(f"there is no knob {name!r}. {did_you_mean(name, [*KNOBS, *PRESETS])}")
    knobs = in_order(knob for name in names for knob in PRESETS.get(name, [name]))
    for name in knobs:
        if KNOBS[name].needs not in ("", *knobs):
            raise InputError(f"{name} works only on top of {KNOBS[name].needs}; add that")
    return knobs


def erased_factor(name: str, configs: dict[str, Config]) -> str | None:
    """What a config sets that this knob would override, or make meaningless."""
    knob = KNOBS[name]
    marks = knob.touches + (_TAKE_CPUS if knob.takes_cpus else ())
    for config_name, config in configs.items():
        for word in _settings(config):
            if any(mark in word for mark in marks) or (knob.takes_cpus and word == "cpus"):
                return f"`{word}` of the config {config_name}"
    return None


def _settings(config: Config) -> Iterator[str]:
    yield from config.flag_text("x86_64").split()
    yield from config.files
    if config.cpus or (config.qemu and {"cpus", "threads"} & config.qemu.model_fields_set):
        yield "cpus"
