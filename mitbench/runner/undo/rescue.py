"""Restores a target's machines after whichever run has left something on them."""

from collections.abc import Callable
from dataclasses import dataclass

from mitbench.errors import InputError, TargetError
from mitbench.hosts.host import Prompts
from mitbench.matrix.machines import Target
from mitbench.matrix.model import Matrix
from mitbench.runner.connect import connect
from mitbench.runner.link import Link
from mitbench.runner.undo.owner import Owner
from mitbench.runner.undo.record import UndoRecord
from mitbench.runner.undo.restore import restore
from mitbench.stop import Stop


class Shared(Exception):
    """A hypervisor or a client is at work for a target that is not being restored."""


@dataclass(frozen=True)
class Rescue:
    matrix: Matrix
    targets: list[str]
    prompts: Prompts
    abandon: Stop

    def machine(
        self, target: Target, say: Callable[[str], None], wait: float, is_helper: bool
    ) -> Owner | None:
        """Returns the run that had left something."""
        with connect(target, self.matrix, self.prompts, wait) as host:
            if not host.has_root and UndoRecord(host).owner():
                host.ask_for_root()
            link = Link(host, target, self.matrix.file.absolute().parent, say, self.abandon)
            plain, left_by = UndoRecord(host), None
            for record in (*plain.numbered_ones(), plain):
                if owner := record.owner():
                    self._refuse_live(owner, is_helper)
                restore(record, link)
                if record.owner():
                    raise TargetError(
                        f"restoring {record.system_folder} needs root; log in with sudo"
                    )
                left_by = owner or left_by
            return left_by

    def _refuse_live(self, owner: Owner, is_helper: bool) -> None:
        for_another = owner.target and owner.target not in self.targets
        if is_helper and for_another and owner.alive is not False:
            raise Shared(f"left alone: it serves {owner.target} in {owner}")
        if owner.alive:
            raise InputError(f"{owner} is still running. Stop it with Ctrl-C; it restores itself")
