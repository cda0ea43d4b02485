"""`restore`: undoes whatever any run has left on a matrix's machines."""

from pathlib import Path

from mitbench.api.request import Outcome
from mitbench.controls import Controls
from mitbench.diagnostics import Diagnostic, Severity, info
from mitbench.errors import Exit, InputError, TargetError
from mitbench.events import Reporter
from mitbench.matrix.machines import Target
from mitbench.matrix.model import Matrix
from mitbench.runner.machine import Role
from mitbench.runner.undo.rescue import LeftAlone, Rescue
from mitbench.runner.undo.restore import NotRestored
from mitbench.stop import Interrupted
from mitbench.store.folder import DESCRIPTION, read_info

_EXITS = {"busy": Exit.BAD_INPUT, "not-restored": Exit.NOT_RESTORED}


def restore(
    matrix: Matrix, names: list[str], wait: float, force: bool, run: Path | None, controls: Controls
) -> Outcome:
    """What became of each machine goes to `controls.emit` as soon as it is known."""
    # A run describes itself in its folder before it changes anything.
    if run and not (run / DESCRIPTION).exists():
        controls.emit(info("nothing-to-restore", f"nothing to restore: no run has begun in {run}"))
        return Outcome(Exit.DONE)
    rescue = Rescue(matrix, names, controls, force, read_info(run).id if run else None)
    said: list[Diagnostic] = []

    def one(subject: str, machine: Target, role: Role, seconds: float = wait) -> str:
        said.append(_restore(rescue, Reporter(subject, controls.emit), machine, role, seconds))
        controls.emit(said[-1])
        return said[-1].code

    controls.before_changes()
    for name in names:
        target, outer = matrix.targets[name], None
        if target.hypervisor:
            outer = one(f"{name}: hypervisor", target.hypervisor.as_target(), Role.HYPERVISOR)
        # A guest that its live run has only just started shows no sign of that run yet.
        if outer not in ("left-alone", "busy"):
            # A hypervisor that was restored has only just started its guest.
            seconds = max(wait, target.reboot_timeout) if outer == "restored" else wait
            one(name, target, Role.MEASURED, seconds)
    for name, client in matrix.clients.items():
        one(f"client {name}", client.as_target(), Role.CLIENT)
    exits = [_EXITS[one.code] for one in said if one.severity == "error"]
    return Outcome(max(exits, default=Exit.DONE), None, [d for d in said if d.severity != "info"])


def _restore(
    rescue: Rescue, reporter: Reporter, machine: Target, role: Role, wait: float
) -> Diagnostic:
    # A client is never rebooted, and the matrix may not even use it.
    severity: Severity = "warning" if role is Role.CLIENT else "error"
    name = reporter.target
    if machine.qemu:
        text = "nothing to restore: the guest is thrown away after each run"
        return info("nothing-to-restore", text, name)
    try:
        if owner := rescue.machine(machine, reporter, wait, role is not Role.MEASURED):
            return info("restored", f"restored after {owner}", name)
        return info("nothing-to-restore", "nothing to restore", name)
    except LeftAlone as reason:
        return info("left-alone", str(reason), name)
    except InputError as error:
        return Diagnostic("busy", severity, name, str(error))
    except Interrupted:
        return Diagnostic("not-restored", severity, name, "interrupted before it was restored")
    except NotRestored as error:
        return Diagnostic("not-restored", severity, name, str(error))
    except TargetError as error:
        text = f"{error}\nIt is not confirmed as restored. Try again once it is up."
        return Diagnostic("not-restored", severity, name, text)
