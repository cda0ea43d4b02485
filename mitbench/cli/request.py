"""What the user asks of a run, beside its matrix."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import click

from mitbench.cli.options import target_option, together

request_options = together(
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="The run folder. Default: a new one under results/.",
    ),
    target_option,
    click.option("-y", "--yes", is_flag=True, help="Reboot the targets without asking."),
    click.option(
        "--install", is_flag=True, help="Install the packaged tools that a target lacks. They stay."
    ),
    click.option("--resume", is_flag=True, help="Finish the run in --out, or the matrix's newest."),
)


@dataclass(frozen=True)
class Request:
    out: Path | None
    wanted: tuple[str, ...]
    yes: bool
    install: bool
    resume: bool
    max_time: float | None = None
    precision: float | None = None
    max_boots: int | None = None
    began: float = field(default_factory=time.monotonic)

    @property
    def deadline(self) -> float:
        return self.began + (self.max_time or math.inf)
