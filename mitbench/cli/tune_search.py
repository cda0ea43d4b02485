"""`tune`: searches for a tuning, and saves it."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from mitbench.cli import running, targets
from mitbench.cli.asking import ask_consent, consent, prompts
from mitbench.cli.formats import Outlet
from mitbench.cli.output import complain, deliver, refuse_overwriting, warn
from mitbench.cli.planning import find_run
from mitbench.cli.progress import LogLines, display
from mitbench.cli.request import Request
from mitbench.cli.signals import Signals
from mitbench.errors import InputError
from mitbench.matrix.load import load_matrix
from mitbench.matrix.plan import make_plan
from mitbench.matrix.tuning import Tuning
from mitbench.report import tuning as report
from mitbench.report.plan import config_text
from mitbench.runner.checks.survey import Purpose, survey
from mitbench.runner.pace import Pace
from mitbench.runner.session import describe
from mitbench.runner.trial_run import TrialRun
from mitbench.store import folder
from mitbench.store.log import RunLog
from mitbench.store.writer import RunWriter
from mitbench.studies.tune.conduct import Conductor, Result
from mitbench.studies.tune.request import Wishes, matrix_to_search

_NAME = "tune"


def search(file: Path, request: Request, wishes: Wishes, outlet: Outlet) -> int:
    refuse_overwriting(outlet.file, [file])
    written = load_matrix(file, mode="baseline")
    out, earlier = find_run(written, request, _NAME, "baseline")
    name = targets.one_target(written, tuple(earlier.targets) if earlier else request.wanted)
    wishes = Wishes(**earlier.study[_NAME]["wishes"]) if earlier else wishes
    matrix, notes = matrix_to_search(written, name, wishes)
    flags = config_text(matrix.configs[matrix.baseline])
    complain(f"Tuning {name} for {', '.join(matrix.workloads)}, as {written.baseline}: {flags}")
    for note in notes:
        warn(note)
    plan = make_plan(matrix, earlier.seed if earlier else None)
    info = earlier or describe(plan, [name])
    info.pools, info.varied = {}, ["knobs", "cpus"]
    state = info.study.setdefault(_NAME, {"wishes": asdict(wishes)})
    purpose = Purpose(
        partial(consent, request.yes),
        earlier.id if earlier else None,
        request.install,
        is_a_search=True,
    )
    with (
        Signals() as signals,
        RunLog() as log,
        survey(matrix, [name], prompts(), LogLines(), purpose) as results,
    ):
        (rig,) = targets.refuse_problems(results)
        found = rig.machines[0]
        if not (found.knobs or found.leftover):
            raise InputError(f"{name} has no knob that may be tried, for the reasons above")
        ask_consent([rig], f"some dozens of times, with {flags} and the knobs' flags", request.yes)
        path = out or folder.unused_folder(matrix.name)
        signals.defer()
        with RunWriter(path, info, matrix.text) as writer, display([rig]) as emit:
            log.write_to(path / folder.LOG)
            complain(f"Saving to {path}")
            conduct = Conductor(
                wishes,
                plan.seed,
                matrix.needs_reboot,
                matrix.warmup,
                request.deadline,
                state,
                writer.save_info,
            )
            run = TrialRun(
                plan,
                rig,
                writer,
                Pace(name, rig.target, plan, emit, 1),
                signals.stop,
                signals.abandon,
            )
            outcome = run.search(conduct, conduct.expected_trials)
            if conduct.result:
                outcome.complete = conduct.result.confirmed
                info.finished = folder.now()
                writer.save_info()

    conclusion = partial(_save_and_show, conduct.result, file, name, outlet)
    return running.conclude(path, {name: outcome}, signals.exit_code, conclusion)


def _save_and_show(
    result: Result | None, matrix_file: Path, target: str, outlet: Outlet, path: Path
) -> None:
    if result:
        tuning = Tuning(result.knobs, str(matrix_file.absolute()), target)
        saved = path / folder.TUNING
        deliver(tuning.text(report.answer(result)), saved)
        outlet.show(lambda: report.outline(result, target), json=lambda: report.render_json(result))
        complain(f"Saved for a matrix to use as `knobs: {saved}`")
