"""Restores a target's machines after whichever run has left something on them."""

import time
from dataclasses import dataclass
from functools import partial

from mitbench.boot.reboot import is_up
from mitbench.controls import Controls
from mitbench.errors import InputError, TargetError, Undone, Unreachable
from mitbench.events import Reporter
from mitbench.hosts.waiting import reconnect
from mitbench.matrix.machines import Target
from mitbench.matrix.model import Matrix
from mitbench.runner.connect import connect
from mitbench.runner.link import Link
from mitbench.runner.undo.claim import StateFolder
from mitbench.runner.undo.owner import RECENT_SECONDS, UNKNOWN_OWNER, Owner, Signs
from mitbench.runner.undo.restore import restore

_LOOK_SECONDS = 1


class LeftAlone(Exception):
    """The machine is at work for a run or a target that is not being restored."""


@dataclass(frozen=True)
class Rescue:
    """One `mitbench restore`."""

    matrix: Matrix
    targets: list[str]
    controls: Controls
    force: bool = False
    only_run: str | None = None
    """The id of the one run that may be undone."""

    def machine(
        self, target: Target, reporter: Reporter, wait: float, is_helper: bool
    ) -> Owner | None:
        """Returns the run that had left something."""
        with connect(target, self.matrix, self.controls.prompts, wait) as host:
            link = Link(host, target, self.matrix.folder, reporter, self.controls.abandon)
            own = StateFolder.of(host)
            if not host.has_root and UNKNOWN_OWNER in [one.owner() for one in _folders(own)]:
                host.ask_for_root()
                own = StateFolder.of(host)
            left_by, others = None, []
            for folder in _folders(own):
                owner = folder.owner()
                if owner and self.only_run not in (None, owner.run):
                    others.append(owner)
                elif owner or not (self.only_run or others):
                    self._restore(folder, owner, link, wait, is_helper)
                    left_by = owner or left_by
            if others and not left_by:
                raise LeftAlone(f"left alone: it is busy with {others[0]}")
            return left_by

    def _restore(
        self, folder: StateFolder, owner: Owner | None, link: Link, wait: float, is_helper: bool
    ) -> None:
        if not folder.is_ours_to_open:
            raise TargetError(f"restoring {folder.path} needs root; log in with sudo")
        if owner:
            for_another = owner.target and owner.target not in self.targets
            if is_helper and for_another and owner.alive is not False:
                raise LeftAlone(f"left alone: it serves {owner.target} in {owner}")
            if not self.force:
                self._outwait(folder, owner, link, wait)
        try:
            restore(folder, owner or _NOBODY, link)
        except Undone:
            raise InputError(f"it has just become busy with {folder.owner()}") from None

    def _outwait(self, folder: StateFolder, owner: Owner, link: Link, wait: float) -> None:
        """Returns once nothing shows that the run is alive."""
        if owner.alive:
            raise InputError(
                f"{owner} is still running. Stop it with Ctrl-C; it restores itself. "
                "If it is stuck, use --force"
            )
        deadline, has_said = time.monotonic() + wait, False
        while owner.alive is None:
            try:
                signs = folder.signs(owner, start_clock=True)
            except Unreachable:
                # The run may be rebooting it, so its power is not ours to cycle.
                left = max(deadline - time.monotonic(), 0)
                reconnect(link.host, left, self.controls.stop, partial(is_up, link.host))
                continue
            # A tuning is meant to outlive its process.
            why = (Signs(signs.is_connected) if owner.lasting else signs).of_life
            if why is None:
                return
            if time.monotonic() > deadline or self.controls.stop.requested:
                raise InputError(
                    f"{owner} is still running: {why}. Stop it there, and it restores itself. If "
                    f"it is dead, use --force, or a --wait of over {RECENT_SECONDS} s"
                )
            if not has_said:
                text = f"{owner} may be alive: {why}. Waiting up to {wait:g} s for it to end"
                link.reporter.say("waiting", text)
                has_said = True
            time.sleep(_LOOK_SECONDS)


# Where no run has been seen, one that appears meanwhile is not to be undone.
_NOBODY = Owner("nobody", "", "", "", "", "")


def _folders(own: StateFolder) -> list[StateFolder]:
    return [*own.of_other_logins(), *own.numbered_ones(), own]
