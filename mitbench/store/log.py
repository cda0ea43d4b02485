"""The log in a run folder: each connection, script and event."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Self, TextIO

FORMAT = logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%Y-%m-%d %H:%M:%S")
ROOT = logging.getLogger("mitbench")


class RunLog(logging.Handler):
    """Holds the lines of the checks back, since the folder is made only once they have passed."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(FORMAT)
        self.waiting: list[str] = []
        self.file: TextIO | None = None

    def __enter__(self) -> Self:
        self.earlier_level = ROOT.level
        ROOT.setLevel(logging.DEBUG)
        ROOT.addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        ROOT.removeHandler(self)
        ROOT.setLevel(self.earlier_level)
        with suppress(OSError):
            if self.file:
                self.file.close()

    def write_to(self, path: Path) -> None:
        # A log that cannot be written stops nothing. The samples will say so for themselves.
        with suppress(OSError):
            self.file = path.open("a", buffering=1, encoding="utf-8", errors="replace")
            self.file.writelines(self.waiting)

    def emit(self, record: logging.LogRecord) -> None:
        line = f"{self.format(record)}\n"
        with suppress(OSError):
            self.file.write(line) if self.file else self.waiting.append(line)
