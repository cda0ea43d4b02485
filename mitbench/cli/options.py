"""Options that several commands take, and values that click has no type for."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "min": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?) ?(d|h|min|m|s) ?"

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
matrix_argument = click.argument("file", metavar="MATRIX", type=click.Path(path_type=Path))
target_option = click.option(
    "--target",
    "targets",
    metavar="NAME",
    multiple=True,
    help="Only this target or pool. Repeatable.",
)
login_options = together(
    click.option(
        "--target",
        "targets",
        metavar="NAME",
        multiple=True,
        help="The target, if HOST is a matrix.",
    ),
    click.option("--identity", type=EXISTING_FILE, help="The private key for HOST."),
    click.option("--known-hosts", type=EXISTING_FILE, help="The file with HOST's key."),
)


class Percent(click.ParamType):  # type: ignore[type-arg]
    name = "pct"

    def __init__(self, zero: bool = True) -> None:
        self.zero = zero

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        try:
            percent = float(str(value).removesuffix("%"))
        except ValueError:
            percent = -1
        if not (0 < percent < 100 or (self.zero and percent == 0)):
            least = "from 0 to" if self.zero else "above 0 and"
            self.fail(f"expected a percentage {least} under 100, not '{value}'", param, ctx)
        return percent


class NamedPercent(Percent):
    name = "[name=]pct"

    def __init__(self) -> None:
        super().__init__(zero=False)

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        name, _, percent = str(value).rpartition("=")
        return name.strip(), super().convert(percent, param, ctx)


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "time"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        text = str(value).strip().lower()
        text += "s" if re.fullmatch(r"[\d.]+", text) else ""
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
        if not re.fullmatch(f"(?:{_PART})+", text) or not seconds:
            self.fail(f"expected a time such as 90s, 45m or 2h30m, not '{value}'", param, ctx)
        return seconds
