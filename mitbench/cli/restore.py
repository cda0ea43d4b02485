from functools import partial
from pathlib import Path

import click

from mitbench.cli import targets
from mitbench.cli.output import complain
from mitbench.errors import Exit, InputError, TargetError


@click.command()
@targets.matrix_argument
@targets.target_option
@click.option(
    "--wait",
    type=click.IntRange(1),
    metavar="SECONDS",
    default=30,
    show_default=True,
    help="How long to wait for a target that is rebooting.",
)
@click.pass_context
def restore(ctx: click.Context, file: Path, wanted: tuple[str, ...], wait: int) -> None:
    """Undo whatever any run left on the targets.

    Reboots a target only if it runs with a config's flags. Works from any machine.

    \b
    Example:
      mitbench restore matrix.yaml
    """
    from mitbench.cli.signals import Signals
    from mitbench.matrix.load import load_matrix
    from mitbench.runner.rescue import machines_of, rescue
    from mitbench.runner.restore import NotRestored

    matrix = load_matrix(file, targets_only=True)
    code, owner = Exit.DONE, None
    with Signals() as signals:
        signals.defer()
        for name, target in machines_of(matrix, targets.choose_targets(matrix, wanted)):
            if target.qemu:
                click.echo(f"{name}: nothing to restore: the guest is thrown away after each run")
                continue
            # A hypervisor that was restored has only just started its guest.
            seconds = max(wait, target.reboot_timeout) if owner and target.hypervisor else wait
            say, owner = partial(_say, name), None
            try:
                owner = rescue(target, matrix, targets.prompts(), say, seconds, signals.abandon)
                click.echo(
                    f"{name}: {f'restored after {owner}' if owner else 'nothing to restore'}"
                )
            except InputError as error:
                complain(f"error: {name}: {error}")
                code = max(code, Exit.BAD_INPUT)
            except (TargetError, NotRestored) as error:
                unseen = isinstance(error, TargetError)
                advice = "\nIt is not confirmed as restored. Try again once it is up." * unseen
                complain(f"error: {name}: {error}{advice}")
                code = Exit.NOT_RESTORED
    ctx.exit(code)


def _say(name: str, text: str) -> None:
    complain(f"{name}: {text}")
