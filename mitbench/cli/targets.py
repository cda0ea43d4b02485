"""What `check`, `run` and `restore` share: choosing targets, asking, and showing the plan."""

from __future__ import annotations

import os
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mitbench.cli.output import warn
from mitbench.errors import InputError, TargetError, Unreachable, did_you_mean
from mitbench.text import count, duration

if TYPE_CHECKING:
    from mitbench.hosts.host import Host, Prompts
    from mitbench.matrix.configs import Config, Settings
    from mitbench.matrix.model import Matrix
    from mitbench.matrix.plan import Plan
    from mitbench.runner.inspection import Rig

matrix_argument = click.argument("file", metavar="MATRIX", type=click.Path(path_type=Path))
target_option = click.option(
    "--target",
    "wanted",
    metavar="NAME",
    multiple=True,
    help="Only this target or pool. Repeatable.",
)


def login_options(command: Callable[..., None]) -> Callable[..., None]:
    file = click.Path(exists=True, dir_okay=False, path_type=Path)
    command = click.option("--known-hosts", type=file, help="The file with HOST's key.")(command)
    return click.option("--identity", type=file, help="The private key for HOST.")(command)


def host_named(destination: str | None, identity: Path | None, known_hosts: Path | None) -> Host:
    """For the commands that take a HOST and no matrix. Without one, this machine."""
    if not destination:
        from mitbench.hosts.local import LocalHost

        return LocalHost(Path.cwd())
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


def prompts() -> Prompts:
    from mitbench.hosts.host import Prompts

    class Terminal(Prompts):
        def confirm(self, question: str) -> bool:
            return click.confirm(question, err=True)

        def secret(self, question: str) -> str | None:
            return str(click.prompt(question, hide_input=True, err=True))

    return Terminal() if _is_attended() else Prompts()


def _is_attended() -> bool:
    if os.environ.get("CI") or sys.stdin is None or not sys.stdin.isatty():
        return False
    try:
        # A job in the background would be stopped as it reads the terminal.
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True


def plan_text(plan: Plan, names: list[str]) -> str:
    matrix = plan.matrix
    least, most = plan.samples
    turns = count(len(plan.slots), "boot" if matrix.needs_reboot else "turn")
    lines = [
        f"{matrix.name}: {count(len(matrix.configs), 'config')} × "
        f"{count(matrix.boots, 'round')} = {turns}"
        f"{'' if matrix.needs_reboot else ' (no reboots)'} and "
        f"{'' if least == most else f'{least} to '}{count(most, 'sample')} per target"
    ]
    width = max(map(len, matrix.configs))
    for name, config in matrix.configs.items():
        baseline = "  (baseline)" if matrix.baselines.get(name, matrix.baseline) == name else ""
        lines.append(f"  {name:<{width}}  {config_text(config)}{baseline}")
    lines.append(
        textwrap.fill(
            f"Workloads: {', '.join(matrix.workloads)}",
            100,
            break_on_hyphens=False,
            subsequent_indent="  ",
        )
    )
    lines += [f"Knobs: {', '.join(matrix.knobs)}"] if matrix.knobs else []
    total = plan.seconds(names)
    guesses = ", ".join(plan.guesses(names))
    lines.append(
        f"Expected duration: about {duration(total)}" + (f", guessing {guesses}" if guesses else "")
    )
    return "\n".join(lines)


def config_text(config: Config) -> str:
    parts = [" ".join([_settings_text(config), *(f"${variable}" for variable in config.env)])]
    parts += [f"{name.upper()} for the workloads" for name in config.restraints]
    if config.qemu:
        guest = config.qemu.model_dump(exclude_unset=True, mode="json")
        parts.append(f"guest: {', '.join(f'{key} {value}' for key, value in guest.items())}")
    if config.hypervisor:
        parts.append(f"hypervisor: {_settings_text(config.hypervisor)}")
    return "; ".join(parts)


def _settings_text(settings: Settings) -> str:
    from mitbench.kernel.tunables import shown_name

    flags = " ".join(filter(None, (settings.preset, settings.cmdline))) or "the kernel's defaults"
    parts = [flags if settings.sets_flags else "the host's own flags"]
    parts += [f"kernel {settings.kernel}"] if settings.kernel else []
    parts += [count(settings.cpus, "CPU")] if settings.cpus else []
    parts += [f"{shown_name(path)}={value}" for path, value in settings.files.items()]
    return ", ".join(parts + (["its own setup"] if settings.setup else []))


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
