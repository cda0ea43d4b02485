"""What follows from targets that share a machine, or that claim to be alike."""

from collections import defaultdict

from mitbench.runner.inspection import HYPERVISOR, Inspection, Rig
from mitbench.runner.undo.record import UndoRecord

_CONTROLLER = "the controller"
_ALIKE = ("arch", "cpu", "cpus", "microcode", "kernel", "vulnerabilities")


def tell_twins_apart(rigs: list[Rig]) -> None:
    """Gives each name of one machine an undo record of its own."""
    by_machine: dict[str, dict[str, list[Inspection]]] = defaultdict(lambda: defaultdict(list))
    for rig in rigs:
        for found in [*rig.machines, *rig.helpers]:
            # Targets that share a hypervisor or a client take turns with it.
            name = found.role if found.is_client or found.role == HYPERVISOR else found.title
            by_machine[found.facts.boot_id][name].append(found)
    for names in by_machine.values():
        taken: dict[str, int] = defaultdict(int)
        for name, twins in names.items():
            other = next((one for one in names if one != name), None)
            if other and (twins[0].changes_system or twins[0].matrix.knobs):
                twins[0].problems.append(
                    f"it is the same machine as {other}, which its configs would disturb; drop one"
                )
            elif len(taken) == 1 and sum(taken.values()) == 1 and not twins[0].is_client:
                twins[0].warnings.append(f"it is the same machine as {other}; each slows the other")
            taken[twins[0].record.folder.path] += 1
            if (number := taken[twins[0].record.folder.path]) > 1:
                for found in twins:
                    found.record = UndoRecord(found.record.folder.numbered(number))


def check_pools(rigs: list[Rig]) -> None:
    for lane in lanes(rigs):
        pools = [rig.target.pool for rig in lane]
        for rig in lane[1:]:
            if rig.target.pool and pools.count(rig.target.pool) > 1:
                rig.machines[0].warnings.append(
                    "it shares a client or a hypervisor with others of its pool, so the first of "
                    "them takes all their rounds"
                )
    firsts: dict[str, Inspection] = {}
    for rig in (rig for rig in rigs if rig.target.pool):
        found = rig.machines[0]
        first = firsts.setdefault(rig.target.pool or "", found)
        if found.leftover or first.leftover:
            continue
        differ = [name for name in _ALIKE if vars(found.facts)[name] != vars(first.facts)[name]]
        if abs(found.facts.memory_mb - first.facts.memory_mb) > first.facts.memory_mb / 20:
            differ.append("memory")
        if differ:
            found.problems.append(
                f"it differs from {first.name} in {', '.join(differ)}; take it out of the pool"
            )


def lanes(rigs: list[Rig]) -> list[list[Rig]]:
    """Lanes run side by side. Targets that would disturb each other share one."""
    shared = {machine for rig in rigs for machine in _leans_on(rig)}
    found: list[tuple[set[str], list[Rig]]] = []
    for rig in rigs:
        machines, members = _leans_on(rig) | ({rig.machines[0].facts.boot_id} & shared), [rig]
        for lane in [lane for lane in found if lane[0] & machines]:
            found = [other for other in found if other is not lane]
            machines, members = machines | lane[0], lane[1] + members
        found.append((machines, members))
    return [members for _, members in found]


def _leans_on(rig: Rig) -> set[str]:
    controller = {_CONTROLLER} if rig.uses_controller else set()
    return {found.facts.boot_id for found in rig.helpers} | controller
