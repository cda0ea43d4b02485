"""Finds a CSV file's delimiter and header row, and tells the long layout from the wide. Pure."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from mitbench.errors import did_you_mean
from mitbench.samples import COLUMNS, FACTOR
from mitbench.store.csv_numbers import is_missing, is_number

_DELIMITERS = "\t;,|"
_ROWS_SEARCHED = 100
# In the wide layout these describe the row. Every other column is a config.
_ROW_LABELS = {
    *COLUMNS,
    *("#", "date", "group", "id", "index", "iteration", "kernel", "microcode", "n", "no", "no."),
    *("note", "notes", "comment", "rep", "repetition", "round", "run", "sample", "time"),
    *("timestamp", "tool_version", "trial", "threads", "clients", "cpus", "cores"),
}
_SYNONYMS = {"configuration": "config", "units": "unit"}


class BadHeader(Exception):
    pass


@dataclass(frozen=True)
class Header:
    delimiter: str
    line: int
    cells: list[str]
    """As written."""
    labels: frozenset[int] = frozenset()
    """Columns of the wide layout whose cells show that they hold no samples."""

    @property
    def names(self) -> list[str]:
        names = [column_name(cell) for cell in self.cells]
        if 0 in self.labels and names[0] in ("", "test", "benchmark", "name"):
            names[0] = "workload" if "workload" not in names and names[0] else ""
        return names

    @property
    def configs(self) -> list[int]:
        """The positions of the wide layout's columns of values. Empty for the long layout."""
        if "value" in self.names:
            return []
        return [
            position
            for position, name in enumerate(self.names)
            if re.sub(r"[ _.]*#$|[ _.](no\.?|nr\.?|number|id)$", "", name) not in ("", *_ROW_LABELS)
            and position not in self.labels
            and not name.startswith(FACTOR)
        ]


def column_name(cell: str) -> str:
    name = cell.strip().lower()
    return _SYNONYMS.get(name, name)


def find_header(text: str) -> Header:
    start = text[: 1 << 18]
    tables = {delimiter: _first_rows(start, delimiter) for delimiter in _DELIMITERS}
    candidates = [header for headers in tables.values() for header in headers]
    for header in candidates:
        if {"config", "value"} <= set(header.names):
            return _without_repeats(header)
    for header in candidates:
        for present, absent in (("config", "value"), ("value", "config")):
            if present in header.names:
                raise BadHeader(_lacks(header, absent))
    for headers in tables.values():
        if wide := _wide_header(headers):
            return _without_repeats(wide)
    raise BadHeader(
        "found no header row. Write one with the columns `config` and `value`, or with one "
        "column per config. For another tool's result file, use `mitbench import`"
    )


def _first_rows(text: str, delimiter: str) -> list[Header]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in islice(reader, _ROWS_SEARCHED):
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Header(delimiter, reader.line_num, cells))
    except csv.Error:
        pass  # Reading the whole file reports this, with its row.
    return rows


def _lacks(header: Header, name: str) -> str:
    near = [cell for cell in header.cells if did_you_mean(cell, [name]).startswith("Did")]
    advice = f"Rename '{near[0]}'" if near else f"It has: {', '.join(header.cells)[:200]}"
    return f"row {header.line}: the header has no `{name}` column. {advice}"


def _wide_header(rows: list[Header]) -> Header | None:
    """The first row that is as wide as the numbers under it. A title is narrower."""
    for position, row in enumerate(rows[:-1]):
        below = rows[position + 1 :]
        widths = sorted(len(other.cells) for other in below)
        wide_enough = len(row.cells) >= max(2, widths[len(widths) // 2])
        if wide_enough and row.configs and any(map(is_number, below[0].cells)):
            measured = [cell for cell in row.cells if re.fullmatch(r"\d+([.,]\d+)?", cell)]
            # Configs may be named like versions, but a file may also simply lack its header.
            if position == 0 and len(measured) == len(row.cells) and _alike(row, below[0]):
                return None
            labelled = replace(row, labels=frozenset(_label_columns(row, below)))
            return labelled if labelled.configs else None
    return None


def _label_columns(header: Header, below: list[Header]) -> Iterator[int]:
    for position in range(len(header.cells)):
        cells = [row.cells[position] for row in below if row.cells[position:]]
        counts_rows = cells in ([str(n + start) for n in range(len(cells))] for start in (0, 1))
        is_index = position == 0 and counts_rows and len(header.cells) > 2 and len(cells) > 1
        # A cell that begins with a digit may be a number with a unit, which gets its own message.
        is_text = cells and all(re.match(r"[^\W\d]{2}", c) and not is_missing(c) for c in cells)
        if is_index or is_text:
            yield position


def _alike(first: Header, second: Header) -> bool:
    pairs = zip(first.cells, second.cells, strict=False)
    return all(len(re.split("[.,]", a)[0]) == len(re.split("[.,]", b)[0]) for a, b in pairs)


def _without_repeats(header: Header) -> Header:
    configs = set(header.configs)
    names = [
        header.cells[position] if position in configs else name
        for position, name in enumerate(header.names)
    ]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise BadHeader(f"row {header.line}: the column '{name}' appears twice; rename one")
    return header
