"""Options that several commands take, and values that click has no type for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mitbench.durations import seconds_in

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

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        name, _, percent = str(value).rpartition("=")
        return name.strip(), super().convert(percent, param, ctx)


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "time"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        try:
            seconds = seconds_in(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)
        return seconds or self.fail("expected a time above 0, such as 90s", param, ctx)


class Label(click.ParamType):  # type: ignore[type-arg]
    name = "name=value"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, str]:
        from mitbench.schema import label_name, label_value

        name, _, text = str(value).partition("=")
        try:
            return label_name(name.strip()), label_value(text)
        except ValueError as error:
            self.fail(f"'{value}' is no NAME=VALUE: {error}", param, ctx)
