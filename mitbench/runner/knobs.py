"""Sets the noise knobs after a boot."""

from mitbench.errors import TargetError, Undone, Unreachable
from mitbench.knobs.catalogue import KNOBS
from mitbench.knobs.view import read_view
from mitbench.runner.context import Context
from mitbench.runner.inspection import Inspection
from mitbench.runner.settings import change_for_this_boot, keep_files, set_files


def boot_flags(found: Inspection) -> str:
    return " ".join(filter(None, (knob.flags(found.view) for knob in found.knobs_now)))


def stock_files(found: Inspection) -> list[str]:
    """Those whose values a reboot must not lose. Interrupts get new numbers in each boot."""
    knobs = [KNOBS[name] for name in found.knobs if not KNOBS[name].best_effort]
    knobs.sort(key=lambda knob: knob.stage)
    return [
        path for knob in knobs for path in (*knob.disturbs(found.view), *knob.files(found.view))
    ]


def apply_knobs(context: Context) -> str | None:
    """Returns why one does not hold, if so."""
    stock, knobs = context.found.view, context.found.knobs_now
    stages = sorted({knob.stage for knob in knobs})
    for stage in stages:
        view, own = read_view(context.host), [knob for knob in knobs if knob.stage == stage]
        if stage == stages[0] and (later := [knob for knob in knobs if knob not in own]):
            # It changes what a later one would save: without turbo, a minimum reads lower.
            keep_files(context, [path for knob in later for path in knob.files(view)])
        files = {knob: knob.files(view) for knob in own}
        values = {path: value for one in files.values() for path, value in one.items()}
        refused = set_files(context, values, [path for one in own for path in one.disturbs(view)])
        for knob, paths in files.items():
            problems = [refused[path] for path in paths if path in refused]
            if problems and (not knob.best_effort or len(problems) == len(paths)):
                return _failed(knob.name, problems[0])
            if not paths and knob.files(stock) and not knob.takes_cpus:
                return _failed(knob.name, "its files do not exist in this boot")
            if knob.at_boot and not knob.holds(view, stock):
                return _failed(knob.name, f"{knob.flags(stock)} has not acted")
            if change := knob.change(view, stock):
                try:
                    change_for_this_boot(context, f"set {knob.name}", change.script, change.undo)
                except (Unreachable, Undone):
                    raise
                except TargetError as error:
                    return _failed(knob.name, str(error))
    return None


def _failed(name: str, why: str) -> str:
    return f"the knob {name} does not hold: {why}"
