"""The noise knobs in a run: which of them a machine has, and setting them after a boot."""

from mitbench.errors import TargetError, Unreachable
from mitbench.hosts.facts import is_this_machine
from mitbench.knobs.catalogue import KNOBS, clash, obstacle
from mitbench.knobs.view import read_view
from mitbench.runner.context import Context
from mitbench.runner.inspection import Inspection
from mitbench.runner.settings import change_for_this_boot, keep_files, set_files


def check_knobs(found: Inspection) -> None:
    """A search takes what it may have. A run that asks for more than it may is refused."""
    if not found.matrix.knobs:
        return
    found.view = read_view(found.host)
    may_change = found.target.allow_changes or not is_this_machine(found.facts.boot_id)
    skipped: dict[str, list[str]] = {}
    for name in found.matrix.knobs:
        knob, why = KNOBS[name], obstacle(name, found.view)
        if not found.host.has_root:
            why = "knobs need root"
        elif not why and knob.at_boot and not found.matrix.needs_reboot:
            why = "that takes a reboot"
        elif not why and knob.is_system_wide and not may_change:
            why = "this is the machine that mitbench runs on; set `allow_changes: true` to allow it"
            if not found.is_searched:
                found.problems.append(f"the knob {name} changes system settings, and {why}")
                continue
        skipped.setdefault(why or "", []).append(name)
    found.knobs = tuple(skipped.pop("", ()))
    if not found.is_searched and (left_out := clash(found.knobs, found.view)):
        skipped["it would take the isolated CPU offline"] = [left_out]
    found.warnings += [f"skipping {', '.join(names)}: {why}" for why, names in skipped.items()]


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
    if len(stages) > 1:
        # An early stage changes what a later one would save: without turbo, a minimum reads lower.
        view = read_view(context.host)
        later = [path for knob in knobs if knob.stage > stages[0] for path in knob.files(view)]
        keep_files(context, later)
    for stage in stages:
        view, own = read_view(context.host), [knob for knob in knobs if knob.stage == stage]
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
                except Unreachable:
                    raise
                except TargetError as error:
                    return _failed(knob.name, str(error))
    return None


def _failed(name: str, why: str) -> str:
    return f"the knob {name} does not hold: {why}"
