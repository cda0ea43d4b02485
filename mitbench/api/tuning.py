"""`tune`: a search for the knobs that quieten a target, and leaving them on."""

from dataclasses import replace
from pathlib import Path
from shlex import quote

from mitbench.api.checking import fetch_sources
from mitbench.api.driver import carry_out
from mitbench.api.one_step import OneStep
from mitbench.api.request import Outcome, Request
from mitbench.controls import Controls
from mitbench.diagnostics import info, warning
from mitbench.errors import Exit, InputError
from mitbench.matrix.load import load_matrix, load_targets
from mitbench.matrix.plan import make_plan
from mitbench.matrix.trial import Trial
from mitbench.matrix.tuning import read_tuning
from mitbench.report.plan import config_text
from mitbench.scheduling import Requirements
from mitbench.studies.runs import describe, find_run
from mitbench.studies.tune.conduct import NAME, Result, Tuner
from mitbench.studies.tune.request import Wishes, matrix_to_apply, matrix_to_search


def search(
    file: Path, request: Request, wishes: Wishes, controls: Controls
) -> tuple[Outcome, str, Result | None]:
    """Also returns the target's name, and what the search has found if it got that far."""
    written = load_matrix(file, mode="baseline")
    fetch_sources(written, controls)
    out, earlier, written = find_run(written, request.out, request.resume, NAME, "baseline")
    name = written.one_target(earlier.targets if earlier else request.targets)
    written = written.of_target(name)
    wishes = Wishes(**earlier.study[NAME]["wishes"]) if earlier else wishes
    matrix, notes = matrix_to_search(written, name, wishes)
    flags, workloads = config_text(matrix.configs[matrix.baseline]), ", ".join(matrix.workloads)
    controls.emit(info("plan", f"Tuning {name} for {workloads}, as {written.baseline}: {flags}"))
    for note in notes:
        controls.emit(warning("search-limited", note))
    tuner, resuming = Tuner(matrix, name, wishes, earlier, flags), earlier.id if earlier else None
    outcome = carry_out(matrix, [name], tuner, replace(request, out=out), resuming, controls)
    return outcome, name, tuner.result


def apply(
    file: Path, matrix_file: Path | None, request: Request, wishes: Wishes, controls: Controls
) -> tuple[Outcome, list[str]]:
    """Also returns what to tell the user, if it has worked."""
    tuning = read_tuning(file)
    if not (matrix_file or tuning.matrix):
        raise InputError(f"{file} names no matrix; name the one that has the target")
    if not tuning.knobs:
        return Outcome(Exit.DONE), [f"{file} has no knobs, so nothing was changed."]
    written = load_targets(matrix_file or Path(tuning.matrix))
    name = written.one_target(request.targets or [*filter(None, [tuning.target])])
    matrix = matrix_to_apply(written, name, tuning.knobs, wishes)
    plan, how, advice = make_plan(matrix), "once, with the knobs' flags", list[str]()
    needs = Requirements(
        plan, describe(plan, [name]), how, needs_a_knob=True, lasting=file, is_stored=False
    )
    trial = Trial(1, "none", matrix.configs["none"], matrix.knobs)
    step = OneStep(needs, lambda executor: advice.extend(executor.keep(trial)))
    outcome = step.on(name, replace(request, install=False), controls)
    undo = f"mitbench restore {quote(str(matrix.file))} --target {quote(name)}"
    said = [f"{name} is tuned until its next boot. To end that: {undo}", *advice]
    return outcome, said if advice else []
