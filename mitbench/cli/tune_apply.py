"""`tune --apply`: leaves a tuning on."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from shlex import quote

from mitbench.cli import targets
from mitbench.cli.asking import ask_consent, consent, prompts
from mitbench.cli.output import complain, say
from mitbench.cli.progress import LogLines
from mitbench.cli.request import Request
from mitbench.cli.signals import Signals
from mitbench.errors import Exit, InputError, TargetError
from mitbench.matrix.load import load_matrix
from mitbench.matrix.plan import make_plan
from mitbench.matrix.tuning import read_tuning
from mitbench.runner.applying import apply_tuning
from mitbench.runner.checks.survey import Purpose, survey
from mitbench.runner.undo.restore import NotRestored
from mitbench.stop import Interrupted
from mitbench.studies.tune.request import Wishes, matrix_to_apply


def apply(file: Path, matrix_file: Path | None, request: Request, wishes: Wishes) -> int:
    tuning = read_tuning(file)
    if not (matrix_file or tuning.matrix):
        raise InputError(f"{file} names no matrix; name the one that has the target")
    if not tuning.knobs:
        say(f"{file} has no knobs, so nothing was changed.")
        return Exit.DONE
    written = load_matrix(matrix_file or Path(tuning.matrix), mode="targets")
    own = (tuning.target,) if tuning.target else ()
    name = targets.one_target(written, request.wanted or own)
    matrix = matrix_to_apply(written, name, tuning.knobs, wishes)
    purpose = Purpose(partial(consent, request.yes))
    with (
        Signals() as signals,
        survey(matrix, [name], prompts(), LogLines(), purpose) as results,
    ):
        (rig,) = targets.refuse_problems(results)
        found = rig.machines[0]
        if not (found.knobs or found.leftover):
            raise InputError(f"{name} has none of these knobs, so nothing was changed")
        if not (found.leftover or any(knob.at_boot for knob in found.knobs_now)):
            found.method, found.matrix = None, replace(matrix, needs_reboot=False)
        ask_consent([rig], "once, with the knobs' flags", request.yes)
        signals.defer()
        try:
            plan = make_plan(matrix)
            advice = apply_tuning(plan, found, file, LogLines(), signals.stop, signals.abandon)
        except Interrupted:
            return signals.exit_code or Exit.INCOMPLETE
        except (TargetError, NotRestored) as error:
            complain(f"error: {name}: {error}")
            return Exit.NOT_RESTORED if isinstance(error, NotRestored) else Exit.INCOMPLETE
    undo = f"mitbench restore {quote(str(matrix.file))} --target {quote(name)}"
    say("\n".join([f"{name} is tuned until its next boot. To end that: {undo}", *advice]))
    return Exit.DONE
