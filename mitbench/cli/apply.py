from pathlib import Path
from typing import TYPE_CHECKING

import click

from mitbench.cli.asking import is_attended
from mitbench.cli.here import become_root, carry_on, here_options
from mitbench.cli.measuring import at_the_terminal, conclude
from mitbench.cli.options import matrix_argument, target_option
from mitbench.cli.output import say
from mitbench.errors import Exit, InputError

if TYPE_CHECKING:
    from mitbench.api.applying import Application
    from mitbench.api.request import Outcome
    from mitbench.cli.signals import Signals


@click.command()
@matrix_argument
@click.option("--config", "name", metavar="NAME", help="The config whose flags are to stay.")
@target_option
@click.option("--undo", is_flag=True, help="Take back what `apply` has changed.")
@click.option("--print", "only_print", is_flag=True, help="Show the steps, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Reboot and apply without asking.")
@here_options
def apply(
    file: Path,
    name: str | None,
    targets: tuple[str, ...],
    undo: bool,
    only_print: bool,
    yes: bool,
    here: bool,
    manual: bool,
) -> None:
    """Make a config's kernel flags permanent.

    It boots them once, shows what they open, and asks. They then stay through reboots and kernel
    updates, until --undo.

    \b
    Examples:
      mitbench apply matrix.yaml --config allowed
      mitbench apply matrix.yaml --config allowed --print
      mitbench apply matrix.yaml --undo
      sudo mitbench apply matrix.yaml --config allowed --here
    """
    from mitbench.api.applying import Application
    from mitbench.api.request import Request

    if bool(name) == undo:
        raise InputError("give either --config NAME or --undo")
    if manual and not here:
        raise InputError("--manual goes with --here; add that, or leave it out")
    if here:
        become_root()
    request = Request(None, targets, yes=yes, dry_run=only_print)
    with at_the_terminal() as (controls, _):
        plan = Application.of(file, name, request, controls, here)
    if only_print:
        say(plan.steps(undo))
    elif undo:
        _undo(plan, manual)
    elif plan.is_in_force:
        say(f"{plan.target} already boots with `{plan.flags}`, so nothing was changed.")
    elif yes or is_attended():
        _apply_here(plan, manual) if here else _apply(plan)
    else:
        raise InputError("nobody is here to agree, so nothing was changed. Pass --yes, or --print")


def _agree(plan: "Application", account: list[str]) -> None:
    say(f"{plan.target} has booted once with `{plan.flags}`, and the flags have acted.")
    say("\n".join(account))
    question = f"Make them permanent on {plan.target}, and reboot it once more?"
    if not (plan.request.yes or click.confirm(question, err=True)):
        raise InputError("nothing was made permanent")


def _apply_here(plan: "Application", manual: bool) -> None:
    """Nobody is there to ask after the trial, so the question waits for the next call."""
    from mitbench.api import here_jobs

    if account := here_jobs.earlier_trial(plan):
        _agree(plan, account)
    elif not plan.request.yes:
        say("This only tries the flags. Afterwards, run the same command again to decide.")
    carry_on(lambda controls: here_jobs.apply(plan, bool(account), manual, controls))


def _apply(plan: "Application") -> None:
    with at_the_terminal() as (controls, signals):
        outcome, account = plan.try_out(controls)
    _end_unless_done(outcome, signals)
    _agree(plan, account)
    with at_the_terminal() as (controls, signals):
        outcome = plan.make_permanent(controls)
    if outcome.exit_code == Exit.DONE:
        say(f"{plan.target} now boots with `{plan.flags}`. To take that back: {plan.undo_command}")
    else:
        _end_unless_done(outcome, signals)


def _undo(plan: "Application", manual: bool) -> None:
    from mitbench.api.applying import NOT_REBOOTED

    if not (record := plan.layout.record).is_in_force:
        say(f"Nothing has been applied to {plan.target}.")
        return
    with at_the_terminal() as (controls, signals):
        outcome, why = plan.undo(controls)
    if outcome.exit_code != Exit.DONE:
        _end_unless_done(outcome, signals)
    ending = f"They stay in force until its next boot: {why}." if why else "It runs without them."
    lead = f"The flags of {record.config} are out of the boot files of {plan.target}."
    if plan.matrix.is_here and why == NOT_REBOOTED and not manual:
        from mitbench.api.here import offer_reboot

        say(f"{lead} They stay in force until its next boot.")
        carry_on(lambda controls: offer_reboot(plan.may_reboot(controls)))
    say(f"{lead} {ending}")


def _end_unless_done(outcome: "Outcome", signals: "Signals") -> None:
    if outcome.exit_code != Exit.DONE or signals.exit_code:
        conclude(outcome, signals, lambda folder: None)
