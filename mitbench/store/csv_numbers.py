"""Reads a column of numbers as spreadsheets of any country write them. Pure."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mitbench.units import is_plausible

_MISSING = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "#n/a", "nan", "null", "none"}
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\u2019"
_NAMES = {".": "point", ",": "comma"}


def _form(decimal: str, grouping: str) -> re.Pattern[str]:
    group, mark = f"[{grouping}{_SPACERS}]", re.escape(decimal)
    # The second kind of grouping is India's: 12,34,567.
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return re.compile(rf"[-+−]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?", re.ASCII)


_FORMS = {".": _form(".", ","), ",": _form(",", ".")}
# As programs write them. Any such number is plausible.
_PLAIN = re.compile(r"-?\d{1,20}(?:\.\d{1,25})?", re.ASCII)
_TO_PYTHON = {
    ".": str.maketrans("−", "-", "," + _SPACERS),
    ",": str.maketrans("−,", "-.", "." + _SPACERS),
}
# The decimal mark that goes with a delimiter, where there is a custom.
_CUSTOM = {",": ".", "\t": ".", "|": ".", ";": ","}


class BadNumber(Exception):
    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in _FORMS.values())


def read_numbers(cells: Sequence[str], delimiter: str, decimal: str | None) -> NDArray[np.float64]:
    """One decimal mark serves all the cells. A missing one gives NaN."""
    decimal = decimal or _decimal_mark(cells, delimiter)
    if decimal == "." and all(map(_PLAIN.fullmatch, cells)):
        return np.array(list(map(float, cells)))
    form, table = _FORMS[decimal], _TO_PYTHON[decimal]
    values = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        if form.fullmatch(cell):
            values[index] = value = float(cell.translate(table))
            if not is_plausible(value):
                raise BadNumber(index, f"'{cell}' is too large or too small for a measurement")
        elif is_number(cell):
            raise BadNumber(
                index,
                f"'{cell}' does not go with the decimal {_NAMES[decimal]} of the other values; "
                "write all numbers one way",
            )
        elif not is_missing(cell):
            raise BadNumber(
                index,
                f"'{cell[:60]}' is not a number. Write the number alone, with any unit in a "
                "`unit` column, or leave the cell empty",
            )
    return values


def _decimal_mark(cells: Sequence[str], delimiter: str) -> str:
    doubtful = []
    for index, cell in enumerate(cells):
        if "." in cell or "," in cell:
            fits = [mark for mark, form in _FORMS.items() if form.fullmatch(cell)]
            if len(fits) == 1:
                return fits[0]
            doubtful += [index] if fits else []
    custom = _CUSTOM[delimiter]
    if not doubtful:
        return custom
    # Every mark has three digits after it, as in 1,234.
    first = cells[doubtful[0]]
    if custom not in first or (delimiter != "," and _seems_grouped(cells, doubtful)):
        raise BadNumber(
            doubtful[0],
            f"'{first}' is ambiguous: its mark may be a decimal one or separate thousands. Say "
            "which mark is the decimal one with `--decimal point` or `--decimal comma`",
        )
    return custom


def _seems_grouped(cells: Sequence[str], doubtful: list[int]) -> bool:
    """Whether the whole numbers nearby, such as 987 beside 1.012, speak for thousands."""
    whole = [int(cell) for cell in cells if cell.isascii() and cell.isdigit()]
    marked = [int(re.sub(r"\D", "", cells[index])) / 1000 for index in doubtful]
    return bool(whole) and bool(np.median(whole) > 30 * np.median(marked))
