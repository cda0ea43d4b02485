import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mitbench.cli.measuring import at_the_terminal, boots_option, max_boots_option, run_options
from mitbench.cli.options import Duration, together
from mitbench.cli.output import complain, say
from mitbench.errors import InputError

if TYPE_CHECKING:
    from mitbench.api.here import Next
    from mitbench.controls import Controls

manual_option = click.option(
    "--manual", is_flag=True, help="Never reboot this machine; say what to do instead."
)
here_options = together(
    click.option("--here", is_flag=True, help="On this machine, across its reboots."), manual_option
)


@click.command()
@click.argument("file", metavar="[MATRIX]", type=click.Path(path_type=Path), required=False)
@run_options
@boots_option
@max_boots_option
@click.option("--max-time", type=Duration(), help="Its deadline. Default: three times the plan.")
@manual_option
@click.option("--status", is_flag=True, help="Show how far it is, or the last run's report.")
@click.option("--stop", is_flag=True, help="End the run, and return to the stock boot.")
@click.option("--in-unit", is_flag=True, hidden=True)
def here(
    file: Path | None,
    boots: int | None,
    max_boots: int | None,
    manual: bool,
    status: bool,
    stop: bool,
    in_unit: bool,
    **options: Any,
) -> None:
    """Measure the machine that you type on, across its reboots.

    Without a MATRIX, it compares the stock state with mitigations=off and nosmt, in about 20
    minutes. It says what will happen, and asks.

    \b
    Examples:
      sudo mitbench here
      mitbench here --status
      sudo mitbench here matrix.yaml --manual
    """
    from mitbench.api import here as api
    from mitbench.api import here_status

    if status and stop:
        raise InputError("give either --status or --stop")
    if status:
        with api.this_machine() as host:
            say(here_status.status(host, options["out"]))
        return
    become_root()
    if stop:
        carry_on(lambda controls: api.stop())
    elif in_unit or (manual and api.is_under_way()):
        carry_on(lambda controls: api.go_on(controls, in_unit))
    else:
        from mitbench.api import here_jobs
        from mitbench.api.request import Request
        from mitbench.studies.rounds import Extent

        request, extent = Request(**options), Extent(boots, max_boots=max_boots)
        carry_on(lambda controls: here_jobs.run(file, request, extent, manual, controls))


def become_root() -> None:
    """sudo's own PATH has neither pipx's folder nor a venv."""
    from mitbench.api import here as api

    sys.dont_write_bytecode = True
    with api.this_machine() as host:
        if host.has_root:
            return
    if not shutil.which("sudo"):
        raise InputError("this needs root, and there is no sudo; run it as root")
    complain("This needs root, so it goes on through sudo.")
    os.execvp("sudo", ["sudo", sys.executable, "-BP", "-m", "mitbench", *sys.argv[1:]])


def carry_on(work: Callable[["Controls"], "Next"]) -> None:
    """Shows what comes next, sets that off, and exits."""
    with at_the_terminal() as (controls, signals):
        step = work(controls)
    if step.text:
        say(step.text)
    step.set_off()
    click.get_current_context().exit(signals.exit_code or step.exit_code)
