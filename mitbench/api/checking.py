"""`check`: what is wrong with a matrix, and what its targets lack. Changes nothing."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

from mitbench.controls import Controls
from mitbench.diagnostics import Diagnostic, error, info, warning
from mitbench.downloads import fetch, local_copy
from mitbench.errors import InputError
from mitbench.knobs.catalogue import KNOBS
from mitbench.masking import masked_by_place
from mitbench.matrix.model import Matrix
from mitbench.matrix.plan import make_plan
from mitbench.report.plan import plan_text
from mitbench.runner.strict import is_followed
from mitbench.text import count
from mitbench.workloads.base import COMPUTE_ONLY, Site
from mitbench.workloads.command import Command
from mitbench.workloads.phoronix.options import Options as Phoronix


def check(matrix: Matrix, names: list[str], offline: bool, controls: Controls) -> list[Diagnostic]:
    """Returns the errors and warnings. What is only of interest goes to `controls.emit`."""
    controls.emit(info("plan", masked_by_place(plan_text(plan := make_plan(matrix), names))))
    if problems := list(matrix_errors(matrix, offline=offline)):
        return [*matrix_warnings(matrix, offline=True), *problems]
    names = [name for name in names if not offline and not _is_unbuilt(matrix, name, controls)]
    said = list(matrix_warnings(matrix, offline=not names))
    if not names:
        return said
    from mitbench.api.survey import Survey, summary
    from mitbench.runner.testbed import Connector
    from mitbench.scheduling import Requirements
    from mitbench.studies.runs import describe

    fetch_sources(matrix, controls)
    with ExitStack() as stack:
        survey = Survey(Connector(matrix, controls, stack), names)
        said += survey.check(Requirements(plan, describe(plan, names), ""))
        for machine in survey.machines:
            for one in summary(machine, [one for one in said if one.subject == machine.title]):
                controls.emit(one)
        for one in survey.forecast(plan):
            controls.emit(one)
    return [one for one in said if one.severity != "info"] + survey.lost


def fetch_sources(matrix: Matrix, controls: Controls) -> None:
    """Before a run is described, since their contents are part of its workloads."""
    for workload in matrix.workloads.values():
        if isinstance(workload, Phoronix) and workload.source:
            fetch(workload.source, lambda text: controls.emit(info("downloading", text)))


def matrix_errors(
    matrix: Matrix, offline: bool = False, is_resumed: bool = False
) -> Iterator[Diagnostic]:
    """Those that do not keep the matrix from being read."""
    yield from (error("has-no-effect", text) for text in (() if is_resumed else matrix.mistakes))
    wanted = {name: owner for owner, one in matrix.workloads.items() for name in one.secrets}
    for name, owner in () if offline else wanted.items():
        # CI gives an empty value for a secret that it does not have.
        if not os.environ.get(name):
            text = f"{name} is among the `secrets` of {owner}, but is not set here; export it"
            yield error("missing-secret", text)


def matrix_warnings(matrix: Matrix, offline: bool = False) -> Iterator[Diagnostic]:
    # The checks say the same of the flags, knowing the machine.
    yield from (warning("flags", text) for text in (matrix.warnings if offline else ()))
    if matrix.boots == 1 and matrix.needs_reboot:
        text = (
            "with one boot per config, the flags and the noise between boots cannot be told apart"
        )
        yield warning("single-boot", text)
    for name in matrix.knobs:
        if how := KNOBS[name].changes_cost:
            yield warning(
                "knob-changes-cost", f"the knob {name} changes the cost being measured: {how}"
            )
    if matrix.is_compute_only:
        yield warning("compute-only", COMPUTE_ONLY)
    for name, workload in matrix.workloads.items():
        # The checks say more of these, knowing the machine.
        for text in workload.remarks(Site(cpus=1, memory_mb=1 << 30)) if offline else ():
            yield warning("measures-otherwise", text, name)
        metrics = workload.metrics if isinstance(workload, Command) else {}
        unknown = (repr(key) for key, one in metrics.items() if not one.direction)
        if listed := ", ".join(islice(unknown, 10)):
            text = (
                f"the unit does not say which way is better for {listed}, so the gate "
                "cannot judge it. Add `better: higher` or `better: lower`"
            )
            yield warning("no-direction", text, name)
    for script, place in matrix.scripts.items():
        if not is_followed(script):
            text = (
                f"mitbench cannot follow the shell syntax in {place}, so a failure inside a pipe "
                "would go unseen. Mend it, or move it to a file with `set -e -o pipefail`"
            )
            yield warning("script-not-followed", text)


def refusal(problems: list[Diagnostic], what_changed: str = "nothing was changed") -> InputError:
    lines = [f"{count(len(problems), 'problem')}; {what_changed}", *map(str, problems)]
    return InputError("\n".join(lines), problems)


def _is_unbuilt(matrix: Matrix, name: str, controls: Controls) -> bool:
    if not (qemu := matrix.targets[name].qemu):
        return False
    from mitbench.lab.image import image_of
    from mitbench.lab.tools import BUILD_TOOLS, require
    from mitbench.runner.connect import guest_recipe

    guests = [guest for guest, _ in matrix.of_target(name).guests_of(qemu)]
    if any(isinstance(one.image, str) and not local_copy(one.image).exists() for one in guests):
        text = "`run` will download the guest's image first"
    elif all(one.image or image_of(guest_recipe(one, matrix)).exists for one in guests):
        return False
    else:
        require(BUILD_TOOLS)
        text = "`run` will build the lab guest first, which takes a minute or two"
    controls.emit(info("unbuilt", text, name))
    return True
