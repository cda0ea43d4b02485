"""Leaves a tuning on, for benchmarks that are run by other means, until someone restores."""

from dataclasses import replace
from pathlib import Path
from shlex import join

from mitbench.errors import TargetError
from mitbench.matrix.plan import Plan
from mitbench.runner.booting import begin_slot
from mitbench.runner.context import Context
from mitbench.runner.events import Emit
from mitbench.runner.inspection import Inspection
from mitbench.runner.pace import Pace, Voice
from mitbench.runner.station import Station
from mitbench.runner.tags import new_tag
from mitbench.runner.undo.owner import Owner
from mitbench.stop import Stop


def apply_tuning(
    plan: Plan, found: Inspection, file: Path, emit: Emit, stop: Stop, abandon: Stop
) -> list[str]:
    """Returns what the user has to do for the knobs that belong to a process or a sample."""
    voice = Voice(Pace(found.name, found.target, plan, emit, 1))
    station, owner = (
        Station(Context(found, voice, stop, abandon, new_tag())),
        Owner.here("", file, found.name),
    )
    station.make_ready()
    context = station.context
    try:
        station.set_up(replace(owner, lasting=True))
        if problem := begin_slot(context, plan.slots[0]).problem:
            raise TargetError(problem)
        stop.check()
        context.record.take_back("timer", phase="late")
    except BaseException:
        station.restore()
        raise
    knobs, view = context.found.knobs_now, context.found.view
    wrapper = join(word for knob in knobs for word in knob.wrapper(view))
    advice = [f"Set: {', '.join(knob.name for knob in knobs)}"]
    advice += [f"Start your benchmark there, as root, with: {wrapper} COMMAND"] if wrapper else []
    return advice + [f"Before each sample: {k.before_sample()}" for k in knobs if k.before_sample()]
