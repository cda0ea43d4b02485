"""The files on the controller that a workload names: what they are, and what they hold."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from mitbench.errors import InputError

MOST_FILES = 100_000


@dataclass(frozen=True)
class LocalEntry:
    """A file or a folder. A link stands for what it leads to."""

    path: Path
    name: str
    """Where it goes, relative to the workload's folder."""
    status: os.stat_result

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.status.st_mode)

    @property
    def mode(self) -> int:
        """Without setuid and its kin, since the copy has another owner."""
        return self.status.st_mode & 0o777

    @property
    def sha256(self) -> str:
        if self.is_folder:
            return ""
        now = self.status
        return _sha256(self.path, (now.st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns))


def name_of(path: Path) -> str:
    return path.resolve().name if path.name == ".." else path.name


def list_entries(paths: Iterable[Path]) -> list[LocalEntry]:
    """Each folder comes before what it holds."""
    walk = (entry for path in paths for entry in _walk(path, name_of(path), ()))
    entries = list(islice(walk, MOST_FILES + 1))
    if len(entries) > MOST_FILES:
        raise InputError(
            f"there are over {MOST_FILES:,} files. Name an archive, and unpack it in `setup`"
        )
    return entries


def digest(entries: Iterable[LocalEntry]) -> str:
    """Of names, contents and what is executable. Other modes and dates differ between checkouts."""
    lines = [f"{one.sha256} {bool(one.mode & 0o100)} {one.name}\n" for one in entries]
    return hashlib.sha256(os.fsencode("".join(sorted(lines)))).hexdigest()


def _walk(path: Path, name: str, above: tuple[tuple[int, int], ...]) -> Iterator[LocalEntry]:
    try:
        entry = LocalEntry(path, name, path.stat())
        inside = sorted(path.iterdir()) if entry.is_folder else []
    except FileNotFoundError:
        raise InputError(f"{path} does not exist; the path is relative to the matrix") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not (entry.is_folder or stat.S_ISREG(entry.status.st_mode)):
        raise InputError(f"{path} is neither a file nor a folder; leave it out")
    if not os.access(path, os.R_OK):
        raise InputError(f"cannot read {path}: Permission denied")
    if "\n" in name or "\r" in name:
        raise InputError(f"{path} has a line break in its name; rename it")
    if (place := (entry.status.st_dev, entry.status.st_ino)) in above:
        raise InputError(f"{path} is a link to a folder that holds it; remove the link")
    yield entry
    for one in inside:
        yield from _walk(one, f"{name}/{one.name}", (*above, place))


@lru_cache(maxsize=MOST_FILES)
def _sha256(path: Path, version: object) -> str:
    """`version` only keeps a file that has changed out of the cache."""
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
