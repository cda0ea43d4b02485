"""Which run has a machine, and whether that run still lives."""

import fcntl
import getpass
import hashlib
import json
import os
import socket
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from mitbench.hosts.facts import BOOT_ID
from mitbench.text import printable

FORMAT = 1
# A run that has lost its link calls again at once, and then every 10.5 s.
RECENT_SECONDS = 25
# No run waits this long for its target, unless its matrix says so.
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Signs:
    """What the target shows of the run that has it."""

    is_connected: bool = False
    silent_for: float | None = None
    """Seconds since its last word. None if it leaves none: it is restoring, or of release 0.1."""

    @property
    def of_life(self) -> str | None:
        if self.is_connected:
            return "its connection is open"
        if self.silent_for is not None and 0 <= self.silent_for < RECENT_SECONDS:
            return f"it was there {self.silent_for:.0f} s ago"
        return None


@dataclass(frozen=True)
class Owner:
    """The run that has a machine, as the machine stores it."""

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
        """Whether the run is still going, or None if that cannot be seen from here."""
        space, _, identity = self.process.partition(" ")
        if not space or space != _process_space():
            return None
        pid = int(identity.partition("@")[0])
        if _process_identity(pid) != identity:
            return False
        # A process may do one run after another, or several at once. Each locks its own folder.
        return _is_locked(Path(self.folder)) or (False if pid == os.getpid() else None)

    @property
    def text(self) -> str:
        """As it is stored."""
        return json.dumps(asdict(self))

    @property
    def key(self) -> str:
        """Names the files by which all can see that this run, in this process, has a machine."""
        return hashlib.sha256(f"{self.run} {self.process}".encode()).hexdigest()[:12]

    def has_ended(self, resuming: str | None, signs: Signs) -> bool:
        """A run on another controller counts as ended for whoever resumes it."""
        if self.lasting or self.alive is not None:
            return not (self.lasting or self.alive)
        is_abandoned = (signs.silent_for or 0) > _ABANDONED_SECONDS
        return not signs.is_connected and (self.run == resuming or is_abandoned)

    def __str__(self) -> str:
        if self == UNKNOWN_OWNER:
            return "a run of another user"
        what = "the tuning" if self.lasting else "the run"
        return printable(
            f"{what} {self.folder} ({self.user}@{self.controller}, since {self.started})"
        )


def _is_locked(folder: Path) -> bool:
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
    return False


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


UNKNOWN_OWNER = Owner("", "", "", "", "", "")
