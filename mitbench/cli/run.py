from __future__ import annotations

import math
import time
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING

import click

from mitbench.cli import targets
from mitbench.cli.output import complain, warn
from mitbench.cli.types import Duration, Percent
from mitbench.errors import Exit, InputError, TargetError
from mitbench.text import count

if TYPE_CHECKING:
    from mitbench.hosts.host import Prompts
    from mitbench.matrix.model import Matrix
    from mitbench.matrix.plan import Plan
    from mitbench.runner.inspection import Rig
    from mitbench.runner.target_run import Outcome
    from mitbench.store.folder import RunInfo


@click.command()
@targets.matrix_argument
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The run folder. Default: a new one under results/.",
)
@targets.target_option
@click.option("-y", "--yes", is_flag=True, help="Reboot the targets without asking.")
@click.option(
    "--install", is_flag=True, help="Install the packaged tools that a target lacks. They stay."
)
@click.option("--resume", is_flag=True, help="Finish the run in --out, or the matrix's newest.")
@click.option(
    "--max-time", type=Duration(), help="Begin no round that would end later than this, as in 2h."
)
@click.option(
    "--precision", type=Percent(zero=False), help="Add rounds until every interval is within ±this."
)
@click.option(
    "--max-boots",
    type=click.IntRange(3),
    metavar="N",
    help="The most rounds for --precision. Default: 30, or twice `boots`.",
)
@click.pass_context
def run(
    ctx: click.Context,
    file: Path,
    out: Path | None,
    wanted: tuple[str, ...],
    yes: bool,
    install: bool,
    resume: bool,
    max_time: float | None,
    precision: float | None,
    max_boots: int | None,
) -> None:
    """Run a matrix, restore the targets, and print the report.

    \b
    Example:
      mitbench run matrix.yaml --out results/db1 --yes
    """
    from mitbench.cli.progress import LogLines, display
    from mitbench.cli.signals import Signals
    from mitbench.matrix.load import load_matrix
    from mitbench.matrix.plan import make_plan
    from mitbench.runner import session
    from mitbench.runner.survey import Purpose, survey
    from mitbench.runner.target_run import Outcome
    from mitbench.store import folder
    from mitbench.store.writer import RunWriter

    deadline = time.monotonic() + (max_time or math.inf)
    matrix = load_matrix(file)
    if resume:
        out = out or folder.newest_run(matrix.name)
    earlier = _earlier_run(out, matrix) if resume and out else None
    if out and not earlier:
        folder.refuse_used(out)
    names = targets.choose_targets(matrix, wanted or tuple(earlier.targets if earlier else ()))
    if earlier and names != earlier.targets:
        raise InputError(f"{out} is a run of {', '.join(earlier.targets)}; leave --target out")
    if earlier:
        precision, max_boots = precision or earlier.precision_pct, max_boots or earlier.max_rounds
    max_boots = _most_rounds(matrix, precision, max_boots)
    plan = make_plan(matrix, earlier.seed if earlier else None, max_boots)
    info = earlier or session.describe(plan, names)
    info.precision_pct, info.max_rounds = precision, max_boots
    complain(targets.plan_text(plan, names))
    if precision:
        complain(f"Then more rounds, up to {max_boots}, until every interval is ±{precision:g}%")
    targets.warn_about(matrix)
    prompts = targets.prompts()
    purpose = Purpose(will_run=True, resuming=info.id if earlier else None, may_install=install)
    with Signals() as signals, survey(matrix, names, prompts, LogLines(), purpose) as results:
        ready = targets.refuse_problems(results, may_skip=True)
        if not yes:
            _ask_consent(plan, ready, prompts)
        path = out or folder.unused_folder(matrix.name)
        signals.defer()
        with RunWriter(path, info, matrix.text) as writer:
            complain(f"Saving to {path}")
            with display() as emit:
                outcomes = session.run_plan(
                    plan, ready, writer, emit, signals.stop, signals.abandon, deadline
                )
    outcomes |= {
        name: Outcome(error=e) for name, e in results.items() if isinstance(e, TargetError)
    }
    ctx.exit(_conclude(path, outcomes, signals.exit_code))


def _most_rounds(matrix: Matrix, precision: float | None, most: int | None) -> int | None:
    if most and not precision:
        raise InputError("--max-boots is the cap for --precision; add that, or set `boots`")
    if most and most < matrix.boots:
        raise InputError(f"--max-boots is below `boots`, which is {matrix.boots}; raise it")
    return (most or max(30, 2 * matrix.boots)) if precision else None


def _earlier_run(path: Path, matrix: Matrix) -> RunInfo | None:
    """None where the run was killed before it stored anything."""
    from mitbench.matrix.load import parse_matrix
    from mitbench.store import folder

    if not (path / folder.DESCRIPTION).exists():
        return None
    info, kept = folder.read_info(path), path / folder.MATRIX
    text = kept.read_text("utf-8") if kept.exists() else ""
    if text and parse_matrix(text, matrix.file).meaning != matrix.meaning:
        raise InputError(
            f"{matrix.file} has changed since that run began, so its samples would not compare. "
            f"Put back the version in {kept}, or start a new run without --resume"
        )
    return info


def _ask_consent(plan: Plan, ready: list[Rig], prompts: Prompts) -> None:
    for found in (found for rig in ready for found in rig.everything):
        if found.matrix.needs_reboot and not (found.target.allow_reboot or found.target.qemu):
            question = (
                f"Reboot {found.title} ({found.facts.hostname}) "
                f"{'up to ' * bool(plan.spare)}{count(len(plan.slots + plan.spare) + 1, 'time')}, "
                "with the configs' kernel flags?"
            )
            if not prompts.confirm(question):
                raise InputError(
                    f"{found.title} may not be rebooted, so nothing was changed. To allow it, pass "
                    "--yes, or set `allow_reboot: true` on it"
                )


def _conclude(path: Path, outcomes: dict[str, Outcome], signal_code: int | None) -> int:
    from mitbench.cli.report import print_short_report

    try:
        if signal_code is None:
            print_short_report(path)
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
    complain(f"For the statistical tests: mitbench report --anova {quote(str(path))}")
    return Exit.DONE
