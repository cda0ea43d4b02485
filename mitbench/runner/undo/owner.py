"""Which run has a machine, and whether that run still lives."""

import getpass
import os
import socket
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from mitbench.hosts.facts import BOOT_ID

FORMAT = 1


@dataclass(frozen=True)
class Owner:
    run: str
    folder: str
    user: str
    controller: str
    process: str
    """The controller's boot id, PID namespace, process id and start time."""
    started: str
    target: str = ""
    """For whose sake: a hypervisor or a client may serve several."""
    lasting: bool = False
    """It is meant to outlive its process, until someone restores the machine."""
    format: int = FORMAT

    @classmethod
    def here(cls, run: str, folder: Path, target: str) -> "Owner":
        try:
            user = getpass.getuser()
        except (KeyError, OSError):
            user = str(os.getuid())
        now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
        process = f"{_process_space()} {_process_identity(os.getpid())}"
        return cls(run, str(folder.absolute()), user, socket.gethostname(), process, now, target)

    @property
    def alive(self) -> bool | None:
        """Whether the run's process still lives, or None if that cannot be seen from here."""
        space, _, identity = self.process.partition(" ")
        if not space or space != _process_space():
            return None
        pid = int(identity.partition("@")[0])
        return pid != os.getpid() and _process_identity(pid) == identity

    def has_ended(self, resuming: str | None) -> bool:
        """A run on another controller counts as ended for whoever resumes it."""
        is_dead = self.alive is False or (self.alive is None and self.run == resuming)
        return is_dead and not self.lasting

    def __str__(self) -> str:
        what = "the tuning" if self.lasting else "the run"
        return f"{what} {self.folder} ({self.user}@{self.controller}, since {self.started})"


def _process_space() -> str:
    try:
        return f"{Path(BOOT_ID).read_text().strip()}/{Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return ""


def _process_identity(pid: int) -> str:
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return ""
    return "" if fields[0] == "Z" else f"{pid}@{fields[19]}"


UNKNOWN_OWNER = Owner("", "of another user", "unknown", "unknown", "", "an unknown time")
