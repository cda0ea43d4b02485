from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mitbench.cli import targets
from mitbench.cli.output import complain
from mitbench.errors import Exit, InputError, TargetError

if TYPE_CHECKING:
    from mitbench.matrix.model import Matrix
    from mitbench.stop import Stop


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
    from mitbench.runner.restore import NotRestored

    matrix = load_matrix(file, targets_only=True)
    code = Exit.DONE
    with Signals() as signals:
        signals.defer()
        for name in targets.choose_targets(matrix, wanted):
            try:
                click.echo(f"{name}: {_restore(matrix, name, wait, signals.abandon)}")
            except InputError as error:
                complain(f"error: {name}: {error}")
                code = max(code, Exit.BAD_INPUT)
            except (TargetError, NotRestored) as error:
                unseen = isinstance(error, TargetError)
                advice = "\nIt is not confirmed as restored. Try again once it is up." * unseen
                complain(f"error: {name}: {error}{advice}")
                code = Exit.NOT_RESTORED
    ctx.exit(code)


def _restore(matrix: Matrix, name: str, wait: int, abandon: Stop) -> str:
    from mitbench.runner import restore as restoring
    from mitbench.runner.connect import connect
    from mitbench.runner.link import Link
    from mitbench.runner.record import UndoRecord

    target = matrix.targets[name]
    if target.qemu:
        return "nothing to restore: the guest is thrown away after each run"

    def say(text: str) -> None:
        complain(f"{name}: {text}")

    with connect(target, matrix, targets.prompts(), say, wait) as host:
        if not host.has_root and UndoRecord(host).owner():
            host.ask_for_root()
        record = UndoRecord(host)
        owner = record.owner()
        if owner and owner.alive:
            raise InputError(f"{owner} is still running. Stop it with Ctrl-C; it restores itself")
        restoring.restore(record, Link(host, target, matrix.file.absolute().parent, say, abandon))
        if record.owner():
            raise TargetError(f"restoring {record.system_folder} needs root; log in with sudo")
        return f"restored after {owner}" if owner else "nothing to restore"
