"""What `check`, `run` and `restore` share: choosing targets, asking, and showing the plan."""

from __future__ import annotations

import os
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mitbench.cli.output import warn
from mitbench.errors import InputError, TargetError, did_you_mean
from mitbench.text import count, duration

if TYPE_CHECKING:
    from mitbench.hosts.host import Prompts
    from mitbench.matrix.model import Matrix
    from mitbench.matrix.plan import Plan
    from mitbench.runner.preflight import Inspection

matrix_argument = click.argument("file", metavar="MATRIX", type=click.Path(path_type=Path))
target_option = click.option(
    "--target", "wanted", metavar="NAME", multiple=True, help="Only this target. Repeatable."
)


def choose_targets(matrix: Matrix, wanted: tuple[str, ...]) -> list[str]:
    for name in wanted:
        if name not in matrix.targets:
            advice = did_you_mean(name, matrix.targets)
            raise InputError(f"{matrix.file} has no target '{name}'. {advice}")
    return [name for name in matrix.targets if not wanted or name in wanted]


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
        flags = (config.preset or config.cmdline) if config.needs_boot else "the host's own flags"
        settings = [flags or "the kernel's defaults", *(f"${variable}" for variable in config.env)]
        baseline = "  (baseline)" if name == matrix.baseline else ""
        lines.append(f"  {name:<{width}}  {' '.join(settings)}{baseline}")
    lines.append(
        textwrap.fill(
            f"Workloads: {', '.join(matrix.workloads)}",
            100,
            break_on_hyphens=False,
            subsequent_indent="  ",
        )
    )
    total = sum(plan.seconds(matrix.targets[name]) for name in names)
    guesses = ", ".join(plan.guesses(names))
    lines.append(
        f"Expected duration: about {duration(total)}" + (f", guessing {guesses}" if guesses else "")
    )
    return "\n".join(lines)


def warn_about(matrix: Matrix, offline: bool = False) -> None:
    from mitbench.workloads.base import COMPUTE_ONLY

    # An inspection says the same, knowing the machine.
    for warning in matrix.warnings if offline else ():
        warn(warning)
    if matrix.boots == 1 and matrix.needs_reboot:
        warn("with one boot per config, the flags and the noise between boots cannot be told apart")
    if matrix.is_compute_only:
        warn(COMPUTE_ONLY)


def problems_of(found: Inspection | TargetError) -> list[str]:
    return [str(found)] if isinstance(found, TargetError) else found.problems


def refuse_problems(results: dict[str, Inspection | TargetError]) -> list[Inspection]:
    lines = [f"{name}: {text}" for name, found in results.items() for text in problems_of(found)]
    if lines:
        raise InputError(
            "\n".join([f"{count(len(lines), 'problem')}; nothing was changed", *lines])
        )
    return [found for found in results.values() if not isinstance(found, TargetError)]
