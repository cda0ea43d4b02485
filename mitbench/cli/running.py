"""Carries out a matrix for a command: checks, consent, progress, and the exit code."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from mitbench.cli import targets
from mitbench.cli.asking import ask_consent, consent, prompts
from mitbench.cli.output import complain, warn
from mitbench.cli.planning import Planner, Study, find_run
from mitbench.cli.progress import LogLines, display
from mitbench.cli.request import Request
from mitbench.cli.signals import Signals
from mitbench.errors import Exit, InputError, TargetError
from mitbench.matrix.model import Matrix
from mitbench.runner import session
from mitbench.runner.checks.survey import Purpose, survey
from mitbench.runner.target_run import Outcome
from mitbench.store import folder
from mitbench.store.log import RunLog
from mitbench.store.writer import RunWriter
from mitbench.text import count


def carry_out(
    matrix: Matrix, request: Request, report: Callable[[Path], None], study: Study | None = None
) -> int:
    """Returns the exit code."""
    command = study.name if study else "run"
    out, earlier = find_run(matrix, request, command, "flags" if study else "whole")
    names = targets.choose_targets(
        matrix, request.wanted or tuple(earlier.targets if earlier else ())
    )
    if earlier and names != earlier.targets:
        raise InputError(f"{out} is a run of {', '.join(earlier.targets)}; leave --target out")
    planner = Planner(matrix, names, request, earlier, study)
    purpose = Purpose(
        partial(consent, request.yes),
        earlier.id if earlier else None,
        request.install,
        planner.choose if study else None,
    )
    with (
        Signals() as signals,
        RunLog() as log,
        survey(matrix, names, prompts(), LogLines(), purpose) as results,
    ):
        ready = targets.refuse_problems(results, may_skip=True)
        plan = planner.plan
        times = "up to " * bool(plan.spare) + count(len(plan.slots + plan.spare) + 1, "time")
        ask_consent(ready, f"{times}, with the configs' kernel flags", request.yes)
        path = out or folder.unused_folder(matrix.name)
        signals.defer()
        with RunWriter(path, planner.info, matrix.text) as writer:
            log.write_to(path / folder.LOG)
            complain(f"Saving to {path}")
            with display(ready) as emit:
                outcomes = session.run_plan(
                    plan, ready, writer, emit, signals.stop, signals.abandon, request.deadline
                )
    down = {name: error for name, error in results.items() if isinstance(error, TargetError)}
    outcomes |= {name: Outcome(error=error) for name, error in down.items()}
    return conclude(path, outcomes, signals.exit_code, report)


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
        rest = f" The rest is in {path}, with a log" if path.exists() else ""
        complain(f"error: some samples failed or are missing.{rest}")
        return Exit.INCOMPLETE
    return Exit.DONE
