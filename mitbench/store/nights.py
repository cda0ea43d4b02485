"""A folder of run folders or CSV files, each of which is one night."""

import re
from collections.abc import Sequence
from pathlib import Path

from mitbench.errors import InputError
from mitbench.store.folder import DATABASE, DESCRIPTION


def list_nights(names: Sequence[str]) -> dict[str, str]:
    """The names as typed. A folder of run folders or CSV files stands for them, by name.

    So does a folder that has such a folder for each target, whose name then goes with each night.
    """
    nights = []
    for name in names:
        found = [(one, "") for one in _inside(Path(name)) if _is_night(one)] or [
            (one, folder.name)
            for folder in _inside(Path(name))
            for one in _inside(folder)
            if _is_night(one) and not folder.name.startswith(".")
        ]
        nights += [(str(one), target) for one, target in found] or [(name, "")]
    _refuse_repeats([Path(name) for name, _ in nights])
    return dict(nights)


def _inside(path: Path) -> list[Path]:
    return sorted(path.iterdir(), key=_by_number) if path.is_dir() and not _is_night(path) else []


def _by_number(path: Path) -> str:
    """So that night2 comes before night10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name)


def _is_night(path: Path) -> bool:
    """A run that has lost a file is one too, so that it is refused and not passed over."""
    is_run = any((path / name).exists() for name in (DESCRIPTION, DATABASE))
    return is_run or path.suffix.lower() in (".csv", ".tsv")


def _refuse_repeats(paths: Sequence[Path]) -> None:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is named twice, which would double its samples; name it once")
        seen.add(path.resolve())
