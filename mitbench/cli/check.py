from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mitbench.cli import targets
from mitbench.cli.options import matrix_argument, target_option
from mitbench.cli.output import say
from mitbench.text import count, printable

if TYPE_CHECKING:
    from mitbench.matrix.model import Matrix
    from mitbench.runner.inspection import Inspection


@click.command()
@matrix_argument
@click.option("--offline", is_flag=True, help="Check the file alone; contact no target.")
@target_option
def check(file: Path, offline: bool, wanted: tuple[str, ...]) -> None:
    """Validate a matrix, show its plan, and inspect the targets.

    Changes nothing.

    \b
    Example:
      mitbench check matrix.yaml
    """
    from mitbench.matrix.load import load_matrix
    from mitbench.matrix.plan import make_plan
    from mitbench.report.plan import plan_text

    matrix = load_matrix(file)
    names = targets.choose_targets(matrix, wanted)
    say(plan_text(make_plan(matrix), names))
    reachable = [name for name in names if not offline and not _is_unbuilt_guest(matrix, name)]
    targets.warn_about(matrix, offline=not reachable)
    if reachable:
        _inspect(matrix, reachable)


def _is_unbuilt_guest(matrix: Matrix, name: str) -> bool:
    qemu = matrix.targets[name].qemu
    if qemu is None:
        return False
    from mitbench.lab.image import image_of
    from mitbench.lab.tools import BUILD_TOOLS, require
    from mitbench.runner.connect import guest_recipe

    guests = [guest for guest, _ in matrix.guests_of(qemu) if not guest.image]
    if all(image_of(guest_recipe(guest, matrix)).exists for guest in guests):
        return False
    require(BUILD_TOOLS)
    say(f"{name}: `run` will build the lab guest first, which takes a minute or two")
    return True


def _inspect(matrix: Matrix, names: list[str]) -> None:
    from mitbench.cli.asking import prompts
    from mitbench.cli.progress import LogLines
    from mitbench.errors import TargetError
    from mitbench.runner.checks.survey import Purpose, survey

    with survey(matrix, names, prompts(), LogLines(), Purpose()) as results:
        for rig in results.values():
            for found in [] if isinstance(rig, TargetError) else rig.everything:
                say(_summary(found))
                for disk in found.disks:
                    say(f"  {disk}")
                if found.matrix.workloads and not found.is_client:
                    _list_noise(found)
        targets.refuse_problems(results)


def _summary(found: Inspection) -> str:
    facts = found.facts
    parts = [facts.cpu, count(facts.cpus, "CPU"), f"kernel {facts.kernel}"]
    if found.method:
        parts.append(f"boots by {found.method.name}")
    state = "not ready" if found.problems else "ready"
    return printable(f"{found.title}: {state} ({', '.join(filter(None, parts))})")


def _list_noise(found: Inspection) -> None:
    from mitbench.knobs.catalogue import noise_sources
    from mitbench.knobs.view import read_view

    for knob, noise in noise_sources(read_view(found.host)).items():
        if knob not in found.knobs:
            say(f"  noise: {noise} (knob: {knob})")
