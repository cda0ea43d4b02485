"""What the commands that measure share: their options, the terminal's controls, and the ending."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mitbench.cli.options import target_option, together
from mitbench.cli.output import complain, warn
from mitbench.cli.signals import Signals
from mitbench.errors import Exit, InputError

if TYPE_CHECKING:
    from mitbench.api.request import Outcome
    from mitbench.controls import Controls

run_options = together(
    click.option(
        "--out",
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="The run folder. Default: a new one under results/.",
    ),
    click.option("-y", "--yes", is_flag=True, help="Reboot the targets without asking."),
    click.option(
        "--install", is_flag=True, help="Install the packaged tools that a target lacks. They stay."
    ),
    click.option("--resume", is_flag=True, help="Finish the run in --out, or the matrix's newest."),
)
request_options = together(target_option, run_options)
boots_option = click.option(
    "--boots",
    type=click.IntRange(1),
    metavar="N",
    help="Rounds, in place of the matrix's. With --resume, adds rounds until the run has N.",
)
max_boots_option = click.option(
    "--max-boots",
    type=click.IntRange(3),
    metavar="N",
    help="The most rounds: 12 for `boots: auto`; for --precision 30, or twice `boots`.",
)


@contextmanager
def at_the_terminal(results: Collection[str] = ()) -> Iterator[tuple["Controls", Signals]]:
    """Events with the codes in `results` go to stdout."""
    from mitbench.cli.asking import prompts
    from mitbench.cli.progress import Display
    from mitbench.controls import Controls

    with Signals() as signals, closing(Display(results)) as display:

        def before_changes() -> None:
            signals.defer()
            display.has_begun = True

        yield Controls(prompts(), display, signals.stop, signals.abandon, before_changes), signals


def conclude(outcome: "Outcome", signals: Signals, report: Callable[[Path], int | None]) -> None:
    """Shows the report and the errors, and exits. A report may give an exit code of its own."""
    code, path = outcome.exit_code, outcome.path
    try:
        if path and signals.exit_code is None:
            verdict = report(path)
            code = verdict if verdict and code != Exit.NOT_RESTORED else code
    except (InputError, OSError) as error:
        warn(f"no report: {error}")
    finally:
        # Last, where it is seen.
        for problem in outcome.diagnostics:
            complain(f"error: {problem}")
    if signals.exit_code and code != Exit.NOT_RESTORED:
        code, rest = signals.exit_code, f", and --resume finishes {path}" if path else ""
        complain(f"Interrupted. The targets are restored{rest}")
    elif code == outcome.exit_code == Exit.INCOMPLETE and path and path.exists():
        complain(f"error: some samples failed or are missing. The rest is in {path}, with a log")
    click.get_current_context().exit(code)
