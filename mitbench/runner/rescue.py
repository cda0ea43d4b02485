"""Restores a target's machines after whichever run has left something on them."""

from collections.abc import Callable, Iterator

from mitbench.errors import InputError, TargetError
from mitbench.hosts.host import Prompts
from mitbench.matrix.machines import Target
from mitbench.matrix.model import Matrix
from mitbench.runner.connect import connect
from mitbench.runner.link import Link
from mitbench.runner.record import Owner, UndoRecord
from mitbench.runner.restore import restore
from mitbench.stop import Stop


def machines_of(matrix: Matrix, names: list[str]) -> Iterator[tuple[str, Target]]:
    """A hypervisor comes before its guest, which it may have to start."""
    for name in names:
        target = matrix.targets[name]
        if target.hypervisor:
            yield f"{name}: hypervisor", target.hypervisor.as_target()
        yield name, target
    yield from ((f"client {name}", client.as_target()) for name, client in matrix.clients.items())


def rescue(
    target: Target,
    matrix: Matrix,
    prompts: Prompts,
    say: Callable[[str], None],
    wait: float,
    abandon: Stop,
) -> Owner | None:
    """Returns the run that had left something."""
    with connect(target, matrix, prompts, wait) as host:
        if not host.has_root and UndoRecord(host).owner():
            host.ask_for_root()
        plain, link = (
            UndoRecord(host),
            Link(host, target, matrix.file.absolute().parent, say, abandon),
        )
        left_by = None
        for record in (*plain.numbered_ones(), plain):
            owner = record.owner()
            if owner and owner.alive:
                raise InputError(
                    f"{owner} is still running. Stop it with Ctrl-C; it restores itself"
                )
            restore(record, link)
            if record.owner():
                raise TargetError(f"restoring {record.system_folder} needs root; log in with sudo")
            left_by = owner or left_by
        return left_by
