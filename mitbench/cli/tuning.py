"""The two things that `tune` does: search for a tuning, and apply one."""

from dataclasses import asdict, replace
from pathlib import Path
from shlex import quote

import click

from mitbench.cli import running, targets
from mitbench.cli.formats import chosen_format, show
from mitbench.cli.output import complain, deliver, refuse_overwriting, warn
from mitbench.cli.progress import LogLines, display
from mitbench.cli.running import Request
from mitbench.cli.signals import Signals
from mitbench.errors import Exit, InputError, TargetError
from mitbench.matrix.load import load_matrix
from mitbench.matrix.model import Matrix
from mitbench.matrix.plan import make_plan
from mitbench.matrix.tuning import Tuning, read_tuning
from mitbench.report import tuning as report
from mitbench.runner.applying import apply_tuning
from mitbench.runner.pace import Pace
from mitbench.runner.restore import NotRestored
from mitbench.runner.session import describe
from mitbench.runner.survey import Purpose, survey
from mitbench.runner.trial_run import TrialRun
from mitbench.stop import Interrupted
from mitbench.store import folder
from mitbench.store.writer import RunWriter
from mitbench.studies.tune.conduct import Conductor
from mitbench.studies.tune.request import Wishes, matrix_to_apply, matrix_to_search

_NAME = "tune"


def _one_target(matrix: Matrix, wanted: tuple[str, ...]) -> str:
    names = targets.choose_targets(matrix, wanted)
    if len(names) > 1:
        raise InputError(f"a tuning is for one machine; choose with --target: {', '.join(names)}")
    return names[0]


def search(
    file: Path, request: Request, wishes: Wishes, format_: str | None, output: Path | None
) -> int:
    refuse_overwriting(output, [file])
    written = load_matrix(file, mode="baseline")
    out, earlier = running.find_run(written, request, _NAME, "baseline")
    name = _one_target(written, tuple(earlier.targets) if earlier else request.wanted)
    wishes = Wishes(**earlier.study[_NAME]["wishes"]) if earlier else wishes
    matrix, notes = matrix_to_search(written, name, wishes)
    flags = targets.config_text(matrix.configs[matrix.baseline])
    complain(f"Tuning {name} for {', '.join(matrix.workloads)}, as {written.baseline}: {flags}")
    for note in notes:
        warn(note)
    plan, prompts = make_plan(matrix, earlier.seed if earlier else None), targets.prompts()
    info = earlier or describe(plan, [name])
    info.pools, info.varied = {}, ["knobs", "cpus"]
    state = info.study.setdefault(_NAME, {"wishes": asdict(wishes)})
    purpose = Purpose(True, earlier.id if earlier else None, request.install, is_a_search=True)
    with Signals() as signals, survey(matrix, [name], prompts, LogLines(), purpose) as results:
        (rig,) = targets.refuse_problems(results)
        found = rig.machines[0]
        if not (found.knobs or found.leftover):
            raise InputError(f"{name} has no knob that may be tried, for the reasons above")
        running.ask_consent(
            [rig], f"some dozens of times, with {flags} and the knobs' flags", prompts, request.yes
        )
        path = out or folder.unused_folder(matrix.name)
        signals.defer()
        with RunWriter(path, info, matrix.text) as writer, display() as emit:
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

    def conclude(path: Path) -> None:
        if result := conduct.result:
            saved = path / folder.TUNING
            deliver(
                Tuning(result.knobs, str(file.absolute()), name).text(report.answer(result)), saved
            )
            if (chosen := chosen_format(format_, output)) == "json":
                deliver(report.render_json(result), output)
            else:
                show(report.outline(result, name), chosen, output)
            complain(f"Saved for a matrix to use as `knobs: {saved}`")

    return running.conclude(path, {name: outcome}, signals.exit_code, conclude)


def apply(file: Path, matrix_file: Path | None, request: Request, wishes: Wishes) -> int:
    tuning = read_tuning(file)
    if not (matrix_file or tuning.matrix):
        raise InputError(f"{file} names no matrix; name the one that has the target")
    if not tuning.knobs:
        click.echo(f"{file} has no knobs, so nothing was changed.")
        return Exit.DONE
    written = load_matrix(matrix_file or Path(tuning.matrix), mode="targets")
    own = (tuning.target,) if tuning.target else ()
    name = _one_target(written, request.wanted or own)
    matrix, prompts = matrix_to_apply(written, name, tuning.knobs, wishes), targets.prompts()
    with (
        Signals() as signals,
        survey(matrix, [name], prompts, LogLines(), Purpose(True)) as results,
    ):
        (rig,) = targets.refuse_problems(results)
        found = rig.machines[0]
        if not (found.knobs or found.leftover):
            raise InputError(f"{name} has none of these knobs, so nothing was changed")
        if not (found.leftover or any(knob.at_boot for knob in found.knobs_now)):
            found.method, found.matrix = None, replace(matrix, needs_reboot=False)
        running.ask_consent([rig], "once, with the knobs' flags", prompts, request.yes)
        signals.defer()
        try:
            plan = make_plan(matrix)
            advice = apply_tuning(
                plan, rig.machines[0], file, LogLines(), signals.stop, signals.abandon
            )
        except Interrupted:
            return signals.exit_code or Exit.INCOMPLETE
        except (TargetError, NotRestored) as error:
            complain(f"error: {name}: {error}")
            return Exit.NOT_RESTORED if isinstance(error, NotRestored) else Exit.INCOMPLETE
    undo = f"mitbench restore {quote(str(matrix.file))} --target {quote(name)}"
    click.echo("\n".join([f"{name} is tuned until its next boot. To end that: {undo}", *advice]))
    return Exit.DONE
