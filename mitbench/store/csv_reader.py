"""Reads a CSV file of samples, as mitbench, a spreadsheet or a person wrote it."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mitbench.diagnostics import Diagnostic, warning
from mitbench.errors import InputError
from mitbench.files import read_text
from mitbench.samples import SERIES, Samples, tidy
from mitbench.spreadsheet import unguard
from mitbench.store.csv_header import BadHeader, Header, column_name, find_header
from mitbench.store.csv_numbers import BadNumber, read_numbers

MAX_BYTES = 1 << 30
# Few enough that the garbage collector seldom sees them.
_CHUNK_ROWS = 2_000
_DIRECTIONS = {"": "", "higher": "higher", "hib": "higher", "lower": "lower", "lib": "lower"}
_TOTALS = {"total", "sum", "mean", "average", "avg", "median", "stdev", "sd"}
_VERSIONS = ("kernel", "microcode", "tool_version")
_ROW = "\0row"


class _BadRow(Exception):
    def __init__(self, row: int, message: str) -> None:
        super().__init__(f"row {row}: {message}")


def read_csv(file: Path, decimal: str | None = None) -> Samples:
    text = read_text(file, MAX_BYTES, "name a run folder or a CSV file")
    try:
        header = find_header(text)
        frame = _cells(text, header)
        _refuse_totals(frame, header)
        frame = _lengthen(frame, header) if header.configs else _name_columns(frame, header)
        if frame.empty:
            raise _BadRow(header.line, "there are no samples under this header")
        _check_text(frame)
        frame["value"] = _values(frame, header.delimiter, decimal)
    except (BadHeader, _BadRow) as error:
        raise InputError(f"{file}: {error}") from None
    return Samples(tidy(frame.drop(columns=_ROW)), file.name, notes=tuple(_look_alikes(frame)))


def _rows(text: str, header: Header) -> Iterator[list[str | int]]:
    """Each row under the header, as wide as the header, followed by its line number."""
    lines = map(itemgetter(0), re.finditer(r".*\n|.+", text))
    reader = csv.reader(
        islice(lines, header.line, None), delimiter=header.delimiter, skipinitialspace=True
    )
    width, names, number = len(header.cells), header.names, header.line
    unbalanced = text.count('"') % 2
    try:
        for row in reader:
            start, number = number + 1, header.line + reader.line_num
            if number > start and unbalanced:
                raise _BadRow(start, "a quote opens here and never closes; close or remove it")
            if len(row) != width:
                if any(cell.strip() for cell in row[width:]):
                    raise _BadRow(
                        start,
                        f"{len(row)} cells, but the header has {width}. Put quotes around a cell "
                        f"that holds {header.delimiter!r}",
                    )
                if row and row[0].startswith("#") and len(row) < width:
                    continue
                row = (row + [""] * width)[:width]
            if row[0].strip().lower() == names[0] and list(map(column_name, row)) == names:
                continue
            yield [*row, start]
    except csv.Error as error:
        raise _BadRow(number + 1, f"{error}; look for a quote that is never closed") from None


def _cells(text: str, header: Header) -> pd.DataFrame:
    """The rows that hold anything, in columns numbered from 0. Each distinct text is kept once."""
    texts: list[dict[str, int]] = [{"": 0} for _ in header.cells]
    codes: list[list[NDArray[np.int32]]] = [[np.empty(0, np.int32)] for _ in header.cells]
    numbers = [np.empty(0, np.int32)]
    rows = _rows(text, header)
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        table = np.array(chunk, dtype=object)
        numbers.append(table[:, -1].astype(np.int32))
        for position, known in enumerate(texts):
            local, distinct = pd.factorize(table[:, position])
            overall = [
                known.setdefault(unguard(cell.strip()), len(known)) for cell in distinct.tolist()
            ]
            codes[position].append(np.array(overall, np.int32)[local])
    columns = [np.concatenate(parts) for parts in codes]
    frame = pd.DataFrame(
        {
            position: pd.Categorical.from_codes(column, pd.Index(list(texts[position])))
            for position, column in enumerate(columns)
        }
    )
    frame[_ROW] = np.concatenate(numbers)
    return frame[np.any(columns, axis=0)]


def _name_columns(frame: pd.DataFrame, header: Header) -> pd.DataFrame:
    names = {position: name for position, name in enumerate(header.names) if name}
    return frame[[*names, _ROW]].rename(columns=names)


def _lengthen(frame: pd.DataFrame, header: Header) -> pd.DataFrame:
    labels = {
        position: name
        for position, name in enumerate(header.names)
        if name and position not in header.configs
    }
    parts = [
        frame[[*labels, _ROW]]
        .rename(columns=labels)
        .assign(config=unguard(header.cells[position]), value=frame[position].astype(object))
        for position in header.configs
    ]
    long = pd.concat(parts, ignore_index=True).sort_values(_ROW, kind="stable")
    return long.astype({"config": "category", "value": "category"})


def _refuse(frame: pd.DataFrame, column: object, wrong: Callable[[str], bool], why: str) -> None:
    cells = frame[column]
    bad = frame[cells.isin([text for text in cells.cat.categories if wrong(text)])]
    if not bad.empty:
        raise _BadRow(bad[_ROW].iloc[0], why.replace("{}", bad[column].iloc[0]))


def _refuse_totals(frame: pd.DataFrame, header: Header) -> None:
    if header.names[0] not in ("workload", "metric", "value") and 0 not in header.configs:
        why = "'{}' sums up other rows and is no sample; remove the row"
        _refuse(frame, 0, lambda text: text.lower().rstrip(":") in _TOTALS, why)


def _check_text(frame: pd.DataFrame) -> None:
    _refuse(frame, "config", lambda text: not text, "`config` is empty; fill it in on every row")
    if "better" in frame:
        why = "`better` is '{}'; write higher or lower"
        _refuse(frame, "better", lambda text: text.lower() not in _DIRECTIONS, why)
        frame["better"] = frame["better"].map(lambda text: _DIRECTIONS.get(text.lower(), ""))
    # Merged cells leave a name on their first row alone.
    for name in ("target", "workload"):
        if name in frame and (frame[name] != "").any():
            why = f"`{name}` is empty here but not on other rows; fill it in"
            _refuse(frame, name, lambda text: not text, why)


def _values(frame: pd.DataFrame, delimiter: str, decimal: str | None) -> NDArray[np.float64]:
    codes, cells = pd.factorize(frame["value"])
    try:
        return read_numbers(cells.tolist(), delimiter, decimal)[codes]
    except BadNumber as error:
        raise _BadRow(frame[_ROW].iloc[np.argmax(codes == error.index)], str(error)) from None


def _look_alikes(frame: pd.DataFrame) -> Iterator[Diagnostic]:
    for column in (name for name in (*SERIES, "config", *_VERSIONS) if name in frame):
        seen: dict[str, str] = {}
        for name in frame[column].unique():
            first = seen.setdefault(
                unicodedata.normalize("NFKC", name).casefold().rstrip("."), name
            )
            if first != name:
                row = frame[_ROW][frame[column] == name].iloc[0]
                yield warning(
                    "similar-names",
                    f"Row {row}: the {column} {name!a} is kept apart from {first!a}. A typo?",
                )
