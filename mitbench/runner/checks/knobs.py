"""Which of a matrix's noise knobs a machine has."""

from mitbench.hosts.facts import is_this_machine
from mitbench.knobs.catalogue import KNOBS, clash, obstacle
from mitbench.knobs.view import read_view
from mitbench.runner.inspection import Inspection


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
