"""Choosing the machines that a command works on, and saying what is wrong with them."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from mitbench.cli.output import warn
from mitbench.errors import InputError, TargetError, Unreachable, did_you_mean
from mitbench.text import count

if TYPE_CHECKING:
    from mitbench.hosts.host import Host
    from mitbench.matrix.model import Matrix
    from mitbench.runner.inspection import Rig


def host_named(destination: str | None, identity: Path | None, known_hosts: Path | None) -> Host:
    """For the commands that take a HOST and no matrix. Without one, this machine."""
    if not destination:
        from mitbench.hosts.local import LocalHost

        return LocalHost(Path.cwd())
    from mitbench.cli.asking import prompts
    from mitbench.hosts.ssh import SshHost
    from mitbench.hosts.ssh_config import resolve

    return SshHost(resolve(destination, identity, known_hosts), prompts())


def choose_targets(matrix: Matrix, wanted: tuple[str, ...]) -> list[str]:
    pools = [target.pool for target in matrix.targets.values() if target.pool]
    for name in wanted:
        if name not in (*matrix.targets, *pools):
            advice = did_you_mean(name, [*matrix.targets, *pools])
            raise InputError(f"{matrix.file} has no target '{name}'. {advice}")
    targets = matrix.targets.items()
    return [name for name, target in targets if not wanted or {name, target.pool} & set(wanted)]


def one_target(matrix: Matrix, wanted: tuple[str, ...]) -> str:
    names = choose_targets(matrix, wanted)
    if len(names) > 1:
        raise InputError(f"a tuning is for one machine; choose with --target: {', '.join(names)}")
    return names[0]


def warn_about(matrix: Matrix, offline: bool = False) -> None:
    from mitbench.knobs.catalogue import KNOBS
    from mitbench.workloads.base import COMPUTE_ONLY

    # An inspection says the same, knowing the machine.
    for warning in matrix.warnings if offline else ():
        warn(warning)
    if matrix.boots == 1 and matrix.needs_reboot:
        warn("with one boot per config, the flags and the noise between boots cannot be told apart")
    for name in matrix.knobs:
        if KNOBS[name].changes_cost:
            warn(f"the knob {name} changes the cost being measured: {KNOBS[name].changes_cost}")
    if matrix.is_compute_only:
        warn(COMPUTE_ONLY)


def refuse_problems(results: dict[str, Rig | TargetError], may_skip: bool = False) -> list[Rig]:
    """With `may_skip`, a target that is down does not keep the others from running."""
    rigs = [rig for rig in results.values() if not isinstance(rig, TargetError)]
    errors = {name: error for name, error in results.items() if isinstance(error, TargetError)}
    lines = []
    for found in (found for rig in rigs for found in rig.everything):
        for warning in found.warnings:
            warn(f"{found.title}: {warning}")
        lines += [f"{found.title}: {problem}" for problem in found.problems]
    only_down = all(type(error) is Unreachable for error in errors.values())
    if lines or (errors and not (may_skip and rigs and only_down)):
        lines += [f"{name}: {error}" for name, error in errors.items()]
        raise InputError(
            "\n".join([f"{count(len(lines), 'problem')}; nothing was changed", *lines])
        )
    for name, error in errors.items():
        warn(f"{name} is left out, and the others go on: {error}")
    return rigs
