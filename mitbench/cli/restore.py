from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from mitbench.cli import targets
from mitbench.cli.options import matrix_argument, target_option
from mitbench.cli.output import complain, say
from mitbench.errors import Exit, InputError, TargetError

if TYPE_CHECKING:
    from mitbench.matrix.machines import Target
    from mitbench.runner.undo.rescue import Rescue


@click.command()
@matrix_argument
@target_option
@click.option(
    "--wait",
    type=click.IntRange(1),
    metavar="SECONDS",
    default=30,
    show_default=True,
    help="How long to wait for a target that is rebooting, and for a run that seems alive.",
)
@click.option("--force", is_flag=True, help="Undo even a run that is seen to be alive.")
@click.option(
    "--run",
    "run_folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Undo only the run in this folder, and leave any other alone.",
)
@click.pass_context
def restore(
    ctx: click.Context,
    file: Path,
    wanted: tuple[str, ...],
    wait: int,
    force: bool,
    run_folder: Path | None,
) -> None:
    """Undo whatever any run left on the targets.

    Reboots a target only if it runs with a config's flags. Works from any machine. A run that is
    still alive is left alone.

    \b
    Example:
      mitbench restore matrix.yaml
    """
    from mitbench.cli.asking import prompts
    from mitbench.cli.signals import Signals
    from mitbench.matrix.load import load_matrix
    from mitbench.runner.undo.rescue import Rescue
    from mitbench.store.folder import DESCRIPTION, read_info

    matrix = load_matrix(file, mode="targets")
    names, run = targets.choose_targets(matrix, wanted), None
    if run_folder:
        # A run describes itself in its folder before it changes anything.
        if not (run_folder / DESCRIPTION).exists():
            say(f"nothing to restore: no run has begun in {run_folder}")
            return
        run = read_info(run_folder).id
    with Signals() as signals:
        signals.defer()
        rescue = Rescue(matrix, names, prompts(), signals.stop, signals.abandon, force, run)
        codes = [code for name in names for code in _restore_target(rescue, name, wait)]
        # A client is never rebooted, and the matrix may not even use it.
        for name, client in matrix.clients.items():
            _restore(rescue, f"client {name}", client.as_target(), wait, "client")
    ctx.exit(max(codes, default=Exit.DONE))


def _restore_target(rescue: Rescue, name: str, wait: float) -> Iterator[Exit]:
    target = rescue.matrix.targets[name]
    if target.qemu:
        say(f"{name}: nothing to restore: the guest is thrown away after each run")
        return
    if target.hypervisor:
        machine = target.hypervisor.as_target()
        code, found = _restore(rescue, f"{name}: hypervisor", machine, wait, "hypervisor")
        yield code
        if found == "shared":
            return
        # It has only just started its guest.
        wait = max(wait, target.reboot_timeout) if found == "restored" else wait
    yield _restore(rescue, name, target, wait)[0]


def _restore(
    rescue: Rescue, name: str, machine: Target, wait: float, role: str = ""
) -> tuple[Exit, Literal["restored", "shared", None]]:
    from mitbench.runner.undo.rescue import LeftAlone
    from mitbench.runner.undo.restore import NotRestored

    level = "warning" if role == "client" else "error"
    try:
        owner = rescue.machine(machine, lambda text: complain(f"{name}: {text}"), wait, bool(role))
    except LeftAlone as reason:
        say(f"{name}: {reason}")
        return Exit.DONE, "shared"
    except InputError as error:
        complain(f"{level}: {name}: {error}")
        return Exit.BAD_INPUT, None
    except (TargetError, NotRestored) as error:
        unseen = isinstance(error, TargetError)
        advice = "\nIt is not confirmed as restored. Try again once it is up." * unseen
        complain(f"{level}: {name}: {error}{advice}")
        return Exit.NOT_RESTORED, None
    say(f"{name}: {f'restored after {owner}' if owner else 'nothing to restore'}")
    return Exit.DONE, "restored" if owner else None
