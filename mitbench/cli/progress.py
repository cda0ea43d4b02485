"""Shows the runner's events on stderr: a live display on a terminal, plain lines in a log."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from mitbench.cli.output import complain
from mitbench.cli.verbose import is_verbose
from mitbench.runner.events import Emit, Notice, Progress
from mitbench.runner.inspection import Rig
from mitbench.text import duration, printable


def _notice_text(notice: Notice) -> str:
    return f"{'warning: ' if notice.warning else ''}{notice.target}: {notice.text}"


class LogLines:
    def __init__(self) -> None:
        self.last: dict[str, tuple[str, ...]] = {}

    def __call__(self, event: Progress | Notice) -> None:
        if isinstance(event, Notice):
            text = _notice_text(event)
        elif (place := (event.target, event.position, event.activity)) != self.last.get(
            event.target
        ):
            self.last[event.target] = place
            left = f", {duration(event.seconds_left)} left" if event.position else ""
            text = ": ".join(filter(None, place)) + left
        else:
            return
        complain(f"{datetime.now():%H:%M:%S} {text}")


@contextmanager
def display(rigs: list[Rig]) -> Iterator[Emit]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb" or is_verbose():
        yield LogLines()
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    # Where this machine is measured too, nothing is drawn during a sample.
    moving = not any(rig.uses_controller for rig in rigs)
    bars = progress.Progress(
        *[progress.SpinnerColumn()] * moving,
        progress.BarColumn(bar_width=16),
        progress.TextColumn("{task.fields[left]} left", markup=False),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        auto_refresh=moving,
        refresh_per_second=2,
    )
    tasks: dict[str, progress.TaskID] = {}

    def show(event: Progress | Notice) -> None:
        with suppress(OSError):
            if isinstance(event, Notice):
                style = "yellow" if event.warning else None
                console.print(printable(_notice_text(event)), style=style, soft_wrap=True)
                return
            if event.target not in tasks:
                tasks[event.target] = bars.add_task("", total=1, left="")
            parts = (event.target, event.position, f"{event.activity} {event.detail}")
            bars.update(
                tasks[event.target],
                completed=event.fraction,
                description=": ".join(filter(None, parts)),
                left=duration(event.seconds_left),
                refresh=not moving,
            )

    bars.start()
    try:
        yield show
    finally:
        with suppress(OSError):
            bars.stop()
