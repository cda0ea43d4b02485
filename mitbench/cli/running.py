"""Carries out a matrix for a command: checks, consent, progress, and the exit code."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from mitbench.cli import targets
from mitbench.cli.output import complain, warn
from mitbench.errors import Exit, InputError, TargetError
from mitbench.text import count

if TYPE_CHECKING:
    from mitbench.hosts.facts import Facts
    from mitbench.hosts.host import Prompts
    from mitbench.matrix.load import Mode
    from mitbench.matrix.model import Matrix
    from mitbench.runner.inspection import Rig
    from mitbench.runner.target_run import Outcome
    from mitbench.store.folder import RunInfo

Command = TypeVar("Command", bound=Callable[..., None])

_OPTIONS = [
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="The run folder. Default: a new one under results/.",
    ),
    targets.target_option,
    click.option("-y", "--yes", is_flag=True, help="Reboot the targets without asking."),
    click.option(
        "--install", is_flag=True, help="Install the packaged tools that a target lacks. They stay."
    ),
    click.option("--resume", is_flag=True, help="Finish the run in --out, or the matrix's newest."),
]


def request_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class Request:
    out: Path | None
    wanted: tuple[str, ...]
    yes: bool
    install: bool
    resume: bool
    max_time: float | None = None
    precision: float | None = None
    max_boots: int | None = None
    began: float = field(default_factory=time.monotonic)

    @property
    def deadline(self) -> float:
        return self.began + (self.max_time or math.inf)


@dataclass(frozen=True)
class Study:
    """A command that chooses the configs, as flags, once it has seen the targets."""

    name: str
    choose: Callable[[dict[str, Facts]], dict[str, str]]


def carry_out(
    matrix: Matrix, request: Request, report: Callable[[Path], None], study: Study | None = None
) -> int:
    """Returns the exit code."""
    from mitbench.cli.progress import LogLines, display
    from mitbench.cli.signals import Signals
    from mitbench.runner import session
    from mitbench.runner.survey import Purpose, survey
    from mitbench.runner.target_run import Outcome
    from mitbench.store import folder
    from mitbench.store.writer import RunWriter

    command = study.name if study else "run"
    out, earlier = find_run(matrix, request, command, "flags" if study else "whole")
    names = targets.choose_targets(
        matrix, request.wanted or tuple(earlier.targets if earlier else ())
    )
    if earlier and names != earlier.targets:
        raise InputError(f"{out} is a run of {', '.join(earlier.targets)}; leave --target out")
    planner = _Planner(matrix, names, request, earlier, study)
    prompts = targets.prompts()
    purpose = Purpose(
        True, earlier.id if earlier else None, request.install, planner.choose if study else None
    )
    with Signals() as signals, survey(matrix, names, prompts, LogLines(), purpose) as results:
        ready = targets.refuse_problems(results, may_skip=True)
        plan = planner.plan
        times = "up to " * bool(plan.spare) + count(len(plan.slots + plan.spare) + 1, "time")
        ask_consent(ready, f"{times}, with the configs' kernel flags", prompts, request.yes)
        path = out or folder.unused_folder(matrix.name)
        signals.defer()
        with RunWriter(path, planner.info, matrix.text) as writer:
            complain(f"Saving to {path}")
            with display() as emit:
                outcomes = session.run_plan(
                    plan, ready, writer, emit, signals.stop, signals.abandon, request.deadline
                )
    down = {name: error for name, error in results.items() if isinstance(error, TargetError)}
    outcomes |= {name: Outcome(error=error) for name, error in down.items()}
    return conclude(path, outcomes, signals.exit_code, report)


class _Planner:
    def __init__(
        self,
        matrix: Matrix,
        names: list[str],
        request: Request,
        earlier: RunInfo | None,
        study: Study | None,
    ) -> None:
        self.matrix, self.names, self.request = matrix, names, request
        self.earlier, self.study = earlier, study
        if study is None:
            self._make(matrix)

    def choose(self, machines: dict[str, Facts]) -> Matrix:
        assert self.study
        name = self.study.name
        flags = self.earlier.study[name] if self.earlier else self.study.choose(machines)
        self._make(self.matrix.with_flags(flags))
        self.info.study[name] = flags
        return self.plan.matrix

    def _make(self, matrix: Matrix) -> None:
        from mitbench.matrix.plan import make_plan
        from mitbench.runner.session import describe

        precision, most, earlier = self.request.precision, self.request.max_boots, self.earlier
        if earlier:
            precision, most = precision or earlier.precision_pct, most or earlier.max_rounds
        most = _most_rounds(matrix, precision, most)
        self.plan = make_plan(matrix, earlier.seed if earlier else None, most)
        self.info = earlier or describe(self.plan, self.names)
        self.info.precision_pct, self.info.max_rounds = precision, most
        complain(targets.plan_text(self.plan, self.names))
        if precision:
            complain(f"Then more rounds, up to {most}, until every interval is ±{precision:g}%")
        targets.warn_about(matrix)


def _most_rounds(matrix: Matrix, precision: float | None, most: int | None) -> int | None:
    if most and not precision:
        raise InputError("--max-boots is the cap for --precision; add that, or set `boots`")
    if most and most < matrix.boots:
        raise InputError(f"--max-boots is below `boots`, which is {matrix.boots}; raise it")
    return (most or max(30, 2 * matrix.boots)) if precision else None


def find_run(
    matrix: Matrix, request: Request, command: str, mode: Mode
) -> tuple[Path | None, RunInfo | None]:
    """The folder, where it is known already, and the run in it that is to be resumed."""
    from mitbench.matrix.load import parse_matrix
    from mitbench.store import folder

    path = request.out or (folder.newest_run(matrix.name) if request.resume else None)
    # A run may have been killed before it stored anything.
    if not (path and request.resume and (path / folder.DESCRIPTION).exists()):
        if path:
            folder.refuse_used(path)
        return path, None
    info, kept = folder.read_info(path), path / folder.MATRIX
    text = kept.read_text("utf-8") if kept.exists() else ""
    if (began_by := next(iter(info.study), "run")) != command:
        raise InputError(f"{path} was begun by `mitbench {began_by}`; resume it with that")
    if text and parse_matrix(text, matrix.file, mode).meaning != matrix.meaning:
        raise InputError(
            f"{matrix.file} has changed since that run began, so its samples would not compare. "
            f"Put back the version in {kept}, or start a new run without --resume"
        )
    return path, info


def ask_consent(ready: list[Rig], how: str, prompts: Prompts, given: bool) -> None:
    for found in (found for rig in ready for found in rig.everything):
        if found.matrix.needs_reboot and not (
            given or found.target.allow_reboot or found.target.qemu
        ):
            question = f"Reboot {found.title} ({found.facts.hostname}) {how}?"
            if not prompts.confirm(question):
                raise InputError(
                    f"{found.title} may not be rebooted, so nothing was changed. To allow it, pass "
                    "--yes, or set `allow_reboot: true` on it"
                )


def conclude(
    path: Path,
    outcomes: dict[str, Outcome],
    signal_code: int | None,
    report: Callable[[Path], None],
) -> int:
    try:
        if signal_code is None:
            report(path)
    except (InputError, OSError) as error:
        warn(f"no report: {error}")
    finally:
        # Last, where it is seen.
        for name, outcome in outcomes.items():
            for problem in filter(None, (outcome.error, outcome.not_restored)):
                complain(f"error: {name}: {problem}")
    if any(outcome.not_restored for outcome in outcomes.values()):
        return Exit.NOT_RESTORED
    if signal_code:
        complain(f"Interrupted. The targets are restored, and --resume finishes {path}")
        return signal_code
    if not all(outcome.complete for outcome in outcomes.values()):
        complain(f"error: some samples failed or are missing. The rest is in {path}")
        return Exit.INCOMPLETE
    return Exit.DONE
