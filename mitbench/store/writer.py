"""Writes a run as it goes. Each sample is on disk before the call returns. Threads may share it."""

import fcntl
import json
import os
import re
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from mitbench.durable import flush_folder, restrict, write_whole
from mitbench.errors import InputError, MitbenchError
from mitbench.masking import Mask
from mitbench.store import folder
from mitbench.store.folder import RunInfo, has_parts, now
from mitbench.text import slug
from mitbench.workloads import Measurement, Output


class CannotSave(MitbenchError):
    """The run stops, since what it measures would be lost."""

    code = "cannot-save"


@dataclass(frozen=True)
class Boot:
    target: str
    round: int
    config: str
    facts: dict[str, Any]
    reboot_seconds: float | None = None
    idle: bool = True
    emulated: bool = False
    problem: str | None = None
    """Why nothing was measured in this boot."""


@dataclass(frozen=True)
class Sample:
    workload: str
    number: int
    output: Output | None
    measurements: Sequence[Measurement] = ()
    error: str | None = None
    tool_version: str = ""
    warmup: bool = False
    retried: bool = False
    counting: bool = False
    part: str = ""
    histograms: Mapping[str, Mapping[int, int]] = field(default_factory=dict)


class RunWriter:
    def __init__(
        self, path: Path, info: RunInfo, matrix_text: str, source: Path, mask: Mask
    ) -> None:
        """Open the run at `path`, creating whatever of it does not exist yet.

        `info` and `matrix_text` are masked already, and `source` is the file that they come from.
        """
        self.path, self.info, self.mask = path, info, mask
        self.turn = threading.RLock()
        self.console_bytes: dict[Path, int] = {}
        try:
            path.mkdir(parents=True, exist_ok=True)
            self.lock = os.open(path, os.O_RDONLY)
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if (path / folder.DESCRIPTION).exists() and folder.read_info(path).id != info.id:
                folder.refuse_used(path)
            folder.write_info(path, info)
            restrict(path / folder.DESCRIPTION, source)
            write_whole(path / folder.MATRIX, matrix_text.encode(), like=source)
            self.database = sqlite3.connect(path / folder.DATABASE, check_same_thread=False)
            self.database.execute("PRAGMA journal_mode = WAL")
            self.database.execute("PRAGMA synchronous = FULL")
            # Every commit goes on into the main file, so a copy of that alone is whole.
            self.database.execute("PRAGMA wal_autocheckpoint = 1")
            if not self.database.execute("SELECT 1 FROM sqlite_master").fetchone():
                schema = (files(__package__) / "schema.sql").read_text()
                self.database.executescript(f"BEGIN; {schema} COMMIT;")
            if not has_parts(self.database):
                self.database.execute("ALTER TABLE samples ADD part TEXT NOT NULL DEFAULT ''")
            self.stored = (path / folder.DATABASE).stat()
            flush_folder(path.absolute().parent)
        except BlockingIOError:
            os.close(self.lock)
            raise InputError(f"another mitbench is writing to {path}; wait for it") from None
        except (OSError, sqlite3.Error) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot write to {path}: {reason}; choose another --out") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # Back to a single file, which opens from a read-only folder too.
        with suppress(sqlite3.Error):
            self.database.execute("PRAGMA journal_mode = DELETE")
        self.database.close()
        os.close(self.lock)

    def save_info(self) -> None:
        with self._saving():
            folder.write_info(self.path, self.info)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            with self.turn:
                self._require_database()
                yield
                self._require_database()
        except (OSError, sqlite3.Error) as error:
            raise CannotSave(
                f"cannot write to {self.path}: {getattr(error, 'strerror', None) or error}. What "
                "was saved so far is intact; make room, then go on with --resume"
            ) from None

    def _require_database(self) -> None:
        """SQLite would go on writing to a file that is deleted."""
        file = self.path / folder.DATABASE
        if not (file.exists() and os.path.samestat(file.stat(), self.stored)):
            raise CannotSave(
                f"{file} was removed or replaced during the run. If you have moved the folder, "
                "go on there with --out and --resume"
            )

    def keep_stock(self, target: str, facts: dict[str, Any]) -> dict[str, Any]:
        """Returns the first facts that were given for the target."""
        facts = self._masked(facts)
        with self.turn:
            if self.info.stock.setdefault(target, facts) is facts:
                self.save_info()
            return self.info.stock[target]

    def keep_kernels(self, machine: str, versions: dict[str, str]) -> None:
        with self.turn:
            if versions and self.info.kernels.setdefault(machine, versions) is versions:
                self.save_info()

    def keep_parts(
        self, series: str, workload: str, parts: list[dict[str, Any]], left_out: list[str]
    ) -> list[dict[str, Any]]:
        """Returns the first that were given."""
        with self.turn:
            if self.info.parts.setdefault(series, {}).setdefault(workload, parts) is parts:
                self.info.left_out.setdefault(series, []).extend(
                    self.mask.text(f"{workload}: {why}") for why in left_out
                )
                self.save_info()
            return self.info.parts[series][workload]

    def _masked(self, facts: dict[str, Any]) -> dict[str, Any]:
        """A kernel command line may hold a URL."""
        return dict(self.mask.settings(facts))

    def _select(self, query: str, *values: object) -> list[Any]:
        with self.turn:
            return self.database.execute(query, values).fetchall()

    def add_boot(self, boot: Boot) -> int:
        with self.turn:
            if boot.config not in self.info.configs:
                # A search for knobs adds these, and each is the baseline with other knobs.
                self.info.configs.append(boot.config)
                if options := self.info.config_options:
                    options[boot.config] = options[self.info.baseline]
                self.save_info()
        earlier = self._select(
            "SELECT id, facts, problem FROM boots WHERE target = ? AND round = ? AND config = ?",
            *(boot.target, boot.round, boot.config),
        )
        for number, facts, problem in earlier:
            # A resumed round that needs no reboot goes on as the same replicate.
            same = json.loads(facts).get("boot_id") == boot.facts.get("boot_id")
            if same and not problem and not boot.problem:
                return int(number)
        label = f"{boot.round}-{len(earlier) + 1}" if earlier else str(boot.round)
        facts = self._masked(boot.facts)
        row = asdict(boot) | {"facts": json.dumps(facts), "label": label, "started": now()}
        with self._saving(), self.database:
            return self._insert("boots", row)

    def add_sample(self, boot: int, sample: Sample) -> Path:
        """Returns the path of the raw output, less its .stdout or .stderr."""
        output = sample.output
        with self._saving(), self.database:
            last = self.database.execute("SELECT MAX(id) FROM samples").fetchone()[0] or 0
            raw = f"raw/{boot:04d}/{last + 1:06d}-{slug(sample.workload)}"
            if output:
                self.keep_output(raw, output)
            row = {
                "boot": boot,
                "workload": sample.workload,
                "number": sample.number,
                "warmup": sample.warmup,
                "retried": sample.retried,
                "counting": sample.counting,
                "finished": now(),
                "seconds": output.seconds if output else 0,
                "status": output.status if output else None,
                "tool_version": self.mask.text(sample.tool_version),
                "error": sample.error and self.mask.text(sample.error),
                "raw": raw,
                "part": sample.part,
            }
            number = self._insert("samples", row)
            for measurement in sample.measurements:
                metric = self.mask.name(measurement.metric)
                row = asdict(measurement) | {"sample": number, "metric": metric}
                self._insert("measurements", row)
            for name, counts in sample.histograms.items():
                row = {"sample": number, "name": name, "counts": json.dumps(counts)}
                self._insert("histograms", row)
        return self.path / raw

    def keep_output(self, name: str, output: Output) -> Path:
        with self._saving():
            for suffix, text in (("stdout", output.stdout), ("stderr", output.stderr)):
                if text:
                    file = self.path / f"{name}.{suffix}"
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(self.mask.text(text).encode(errors="surrogateescape"))
        return self.path / name

    def keep_console(self, machine: str, console: Path) -> None:
        """A guest's goes away with it, so what is new there is added to the run's copy."""
        copy = self.path / f"console-{slug(machine)}.log"
        with suppress(OSError), console.open("rb") as source, copy.open("ab") as file:
            source.seek(self.console_bytes.get(console, 0))
            shutil.copyfileobj(source, file)
            self.console_bytes[console] = source.tell()

    def rounds_of(self, target: str) -> list[int]:
        query = "SELECT DISTINCT round FROM boots WHERE target = ? ORDER BY round"
        return [number for (number,) in self._select(query, target)]

    def last_boot(self, target: str, round_: int, config: str) -> Boot | None:
        """Of that trial, with its facts and its problem."""
        query = "SELECT facts, problem FROM boots WHERE (target, round, config) = (?, ?, ?)"
        for text, problem in self._select(f"{query} ORDER BY id DESC", target, round_, config):
            facts = json.loads(text)
            # Release 0.1 stored it only in words.
            if found := re.match(r"the knob (\S+) does not hold", problem or ""):
                facts.setdefault("broken_knob", found[1])
            return Boot(target, round_, config, facts, problem=problem)
        return None

    def taken(
        self, target: str, round_: int, config: str, workload: str, part: str
    ) -> list[tuple[int, float | None]]:
        """Each sample's boot and its first value, in order. The value is None where it failed.

        A sample of the whole workload counts for each of its parts.
        """
        return self._select(
            """SELECT b.id, CASE WHEN s.error IS NULL THEN m.value END
            FROM boots b JOIN samples s ON s.boot = b.id
            LEFT JOIN measurements m
                ON m.rowid = (SELECT MIN(rowid) FROM measurements WHERE sample = s.id)
            WHERE (b.target, b.round, b.config, s.workload) = (?, ?, ?, ?) AND s.part IN (?, '')
                AND NOT (s.warmup OR s.retried OR s.counting) ORDER BY s.id""",
            *(target, round_, config, workload, part),
        )

    def means(self, target: str, round_: int, config: str) -> dict[str, tuple[float, str, str]]:
        """Of a trial of one workload: by metric, the mean, its unit and which way is better."""
        rows = self._select(
            """SELECT metric, AVG(value), unit, IFNULL(better, '')
            FROM boots b JOIN samples s ON s.boot = b.id JOIN measurements m ON m.sample = s.id
            WHERE (b.target, b.round, b.config) = (?, ?, ?) AND s.error IS NULL
                AND NOT (s.warmup OR s.retried OR s.counting OR m.aside)
            GROUP BY metric ORDER BY MIN(m.rowid)""",
            *(target, round_, config),
        )
        return {metric: (mean, unit, better) for metric, mean, unit, better in rows}

    def _insert(self, table: str, row: dict[str, Any]) -> int:
        # Bytes that were not UTF-8 on the target stay exact in the raw files alone.
        values = [
            value.encode(errors="replace").decode() if isinstance(value, str) else value
            for value in row.values()
        ]
        marks = ", ".join("?" * len(row))
        cursor = self.database.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", values
        )
        return cursor.lastrowid or 0
