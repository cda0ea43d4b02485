"""What the commands that print a result share: choosing its format, and rendering it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mitbench.cli.output import deliver

if TYPE_CHECKING:
    from mitbench.report.blocks import Block

_ENDINGS = {".txt": "text", ".md": "markdown", ".json": "json", ".csv": "csv", ".html": "html"}


def format_option(*formats: str) -> Callable[..., Any]:
    return click.option(
        "--format",
        "format_",
        type=click.Choice(["text", "markdown", "json", *formats]),
        help="Default: by the ending of -o, or text.",
    )


def chosen_format(format_: str | None, output: Path | None) -> str:
    return format_ or _ENDINGS.get(output.suffix.lower() if output else "", "text")


def show(blocks: list[Block], format_: str = "text", output: Path | None = None) -> None:
    if format_ == "html":
        from mitbench.report import html

        deliver(html.render(blocks), output)
    elif format_ == "markdown":
        from mitbench.report import markdown

        deliver(markdown.render(blocks), output)
    else:
        from mitbench.report import text

        colour = output is None and sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        deliver(text.render(blocks, colour), output)
