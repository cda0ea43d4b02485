"""What a run stores about its matrix, and whether a matrix still fits a run that is resumed."""

import json
import platform
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mitbench import __version__
from mitbench.errors import InputError
from mitbench.files import read_text
from mitbench.kernel.tunables import shown_name
from mitbench.knobs.catalogue import FORMER_PRESETS, in_order
from mitbench.masking import MASK, Mask
from mitbench.matrix.configs import Config
from mitbench.matrix.load import MAX_BYTES, Mode, parse_matrix
from mitbench.matrix.masked_copy import masked_copy
from mitbench.matrix.model import Matrix
from mitbench.matrix.plan import Plan
from mitbench.matrix.yaml_tree import read_tree
from mitbench.schema import LIMITS, Section
from mitbench.store import folder
from mitbench.store.folder import RunInfo
from mitbench.studies.identity import AMOUNTS, Identities, with_stored_defaults

_OF_A_TARGET = {"ssh", "qemu", "local", "boot", "before", "each_boot", "pool", "address", "env"}


def describe(plan: Plan, targets: list[str]) -> RunInfo:
    matrix, identities = plan.matrix, Identities(plan.matrix.mask)
    libraries = {name: version(name) for name in ("numpy", "scipy", "pandas", "paramiko")}
    series = {matrix.targets[name].pool or name: matrix.targets[name] for name in targets}
    return RunInfo(
        id=secrets.token_hex(6),
        name=matrix.name,
        started=folder.now(),
        seed=plan.seed,
        targets=targets,
        configs=list(matrix.configs),
        baseline=matrix.baseline,
        workloads={name: identities.stored(one) for name, one in matrix.workloads.items()},
        rounds=matrix.boots,
        versions={"mitbench": __version__, "python": platform.python_version(), **libraries},
        levels=matrix.levels,
        baselines=matrix.baselines,
        varied=sorted({fact for config in matrix.configs.values() for fact in config.varies}),
        pools={name: pool for name in targets if (pool := matrix.targets[name].pool)},
        knobs=list(matrix.knobs),
        matrix_file=str(matrix.file),
        is_here=matrix.is_here,
        labels=matrix.mask.settings(matrix.labels),
        skipped={
            name: others
            for name in series
            if (others := [n for n, one in matrix.configs.items() if not one.applies_to(name)])
        },
        target_limits=_limits(series),
        config_limits=_limits(matrix.configs),
        config_options={name: _options(one, matrix.mask) for name, one in matrix.configs.items()},
    )


def _limits(owners: Mapping[str, Section]) -> dict[str, dict[str, float]]:
    found = {n: one.model_dump(include={*LIMITS}, exclude_none=True) for n, one in owners.items()}
    return {name: own for name, own in found.items() if own}


def _options(config: Config, mask: Mask) -> dict[str, str]:
    """All that it sets apart from kernel flags, by names such as `sysctl.vm.swappiness`."""

    def flatten(keys: tuple[str, ...], value: Any) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict):
            for key, one in value.items():
                yield from flatten((*keys, shown_name(key).removeprefix("/sys/")), one)
        elif isinstance(value, tuple):
            yield from [(".".join(keys), ",".join(value))] if value else []
        elif isinstance(value, list | bool):
            yield from [(".".join(keys), json.dumps(value))] if value else []
        elif value is not None:
            yield ".".join(keys), value.name if isinstance(value, Path) else str(value)

    flags = {"cmdline": True, "preset": True}
    no_options = flags | dict.fromkeys((*LIMITS, "targets"), True)
    written = config.model_dump(exclude_unset=True, exclude={**no_options, "hypervisor": flags})
    return dict(flatten((), mask.settings(written)))


def matrix_copy(matrix: Matrix, path: Path) -> str:
    """The text for the run folder at `path`. A run that is resumed keeps the one that it has."""
    return masked_copy(_kept_text(path) or matrix.text)


def _kept_text(path: Path) -> str:
    file = path / folder.MATRIX
    return read_text(file, 4 * MAX_BYTES) if file.exists() and file.stat().st_size else ""


def find_run(
    matrix: Matrix, out: Path | None, resume: bool, command: str, mode: Mode
) -> tuple[Path | None, RunInfo | None, Matrix]:
    """The folder, where it is known already; the run in it that is to be resumed; and the matrix
    with the defaults that this run began with."""
    path = out or (folder.newest_run(matrix.name) if resume else None)
    for name, workload in matrix.workloads.items():
        for copied in workload.copied_files():
            if (path or folder.RESULTS).resolve().is_relative_to(copied.resolve()):
                raise InputError(
                    f"the run folder would lie in {copied}, which {name} copies as one of its "
                    "`files`. Choose an --out elsewhere, or name only what the workload needs"
                )
    # A run may have been killed before it stored anything.
    if not (path and resume and (path / folder.DESCRIPTION).exists()):
        if path:
            folder.refuse_used(path)
        return path, None, matrix
    info, kept, text = folder.read_info(path), path / folder.MATRIX, _kept_text(path)
    if (began_by := next(iter(info.study), "run")) != command:
        raise InputError(f"{path} was begun by `mitbench {began_by}`; resume it with that")
    if info.is_here != matrix.is_here:
        raise InputError(f"{path} was begun otherwise; use: {folder.resume_command(info, path)}")
    from mitbench.store.reader import refuse_damaged

    refuse_damaged(path)
    changed, remedy = _changed_files(matrix, info, mode), "Put that back"
    if text and _meaning(parse_matrix(text, matrix.file, mode, matrix.is_here)) != _meaning(matrix):
        changed, remedy = str(matrix.file), f"Put back the version in {kept}"
        remedy += f", with your secrets in place of {MASK}" if MASK in text else ""
    if changed:
        raise InputError(
            f"{changed} has changed since that run began, so its samples would not compare. "
            f"{remedy}, or start a new run without --resume"
        )
    workloads = {
        name: with_stored_defaults(one, info.workloads.get(name, {}))
        for name, one in matrix.workloads.items()
    }
    for name, stored in info.workloads.items():
        # Release 0.1 stored them.
        if name in workloads and Mask.of(stored).settings(stored) != stored:
            info.workloads[name] = Identities(matrix.mask).stored(workloads[name])
    matrix = replace(matrix, workloads=workloads)
    return path, info, _with_its_knobs(matrix) if info.is_of_first_release else matrix


def _with_its_knobs(matrix: Matrix) -> Matrix:
    """Release 0.1 recorded none, and its preset `pyperf` had one more."""
    written = read_tree(matrix.text).data.get("knobs")
    if matrix.knobs and "pyperf" in (written if isinstance(written, list) else [written]):
        return replace(matrix, knobs=in_order((*matrix.knobs, *FORMER_PRESETS["pyperf"])))
    return matrix


def _meaning(matrix: Matrix) -> object:
    """Equal for two matrices that measure the same, however often and however long they wait."""
    hide, identities = matrix.mask.settings, Identities(matrix.mask)
    targets = {n: hide(one.model_dump(include=_OF_A_TARGET)) for n, one in matrix.targets.items()}
    configs = [
        (name, hide(one.model_dump(exclude={*LIMITS}))) for name, one in matrix.configs.items()
    ]
    workloads = [
        (name, identities.of(one), one.model_dump(include=AMOUNTS))
        for name, one in matrix.workloads.items()
    ]
    order = configs, matrix.seed, matrix.levels, matrix.knobs
    return targets, workloads, matrix.samples, matrix.warmup, order


def _changed_files(matrix: Matrix, info: RunInfo, mode: Mode) -> str | None:
    """A run of release 0.1 has no record of them."""
    identities = Identities(matrix.mask)
    for name, workload in matrix.workloads.items():
        for option, then in info.workloads.get(name, {}).get("contents", {}).items():
            if identities.contents(workload).get(option) != then:
                return f"what `{option}` of {name} names"
    own = (
        info.config_options.get(name, {}).get("knobs", "") != ",".join(config.knobs)
        for name, config in matrix.configs.items()
        if name in info.configs
    )
    if mode != "baseline" and (info.knobs not in (None, list(matrix.knobs)) or any(own)):
        return "the tuning that `knobs` names"
    return None
