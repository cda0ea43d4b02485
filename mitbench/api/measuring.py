"""The commands that measure. Each gives the driver a matrix and a scheduler."""

from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from mitbench.api.checking import fetch_sources, matrix_warnings
from mitbench.api.driver import carry_out
from mitbench.api.request import Outcome, Request
from mitbench.controls import Controls
from mitbench.diagnostics import info, warning
from mitbench.errors import InputError
from mitbench.hosts.facts import Facts
from mitbench.masking import masked_by_place
from mitbench.matrix.load import Mode, load_matrix
from mitbench.matrix.model import Matrix
from mitbench.matrix.part import part_of
from mitbench.report.plan import plan_text
from mitbench.scheduling import Requirements
from mitbench.store.folder import QUESTION, RunInfo, read_info
from mitbench.studies.rounds import Extent, Rounds, Study
from mitbench.studies.runs import find_run

if TYPE_CHECKING:
    from mitbench.studies.advise.advice import Question


def run(
    matrix: Matrix, request: Request, extent: Extent, controls: Controls, study: Study | None = None
) -> Outcome:
    mode: Mode = "flags" if study else "whole"
    command = study.name if study else "run"
    if request.out and request.is_continued:
        begun = read_info(request.out)
        scheduler = Rounds(matrix, begun.targets, extent, begun, study, lambda needs: None)
        return carry_out(matrix, begun.targets, scheduler, request, begun.id, controls)
    fetch_sources(matrix if request.resume else part_of(matrix, request.workloads, ()), controls)
    out, earlier, matrix = find_run(matrix, request.out, request.resume, command, mode)
    matrix = matrix if study else _as_requested(matrix, request, earlier)
    names = matrix.choose_targets(request.targets or (earlier.targets if earlier else ()))
    if not (names := [name for name in names if matrix.of_target(name).configs]):
        raise InputError("none of these configs applies to these targets; see their `targets`")
    if earlier and names != earlier.targets:
        raise InputError(f"{out} is a run of {', '.join(earlier.targets)}; leave --target out")
    if earlier and study and study.question not in (None, earlier.study.get(QUESTION)):
        raise InputError(f"{out} was begun with other options; resume it with none but --out")
    scheduler = Rounds(matrix, names, extent, earlier, study, partial(_announce, names, controls))
    resuming = earlier.id if earlier else None
    return carry_out(matrix, names, scheduler, replace(request, out=out), resuming, controls)


def _as_requested(matrix: Matrix, request: Request, earlier: RunInfo | None) -> Matrix:
    """A run that is resumed keeps the part and the labels that it began with."""
    labels = dict(request.labels)
    if not earlier:
        part = part_of(matrix, request.workloads, request.configs)
        return replace(part, labels=matrix.labels | labels)
    part = part_of(
        matrix, request.workloads or [*earlier.workloads], request.configs or earlier.configs
    )
    is_same = ({*part.workloads}, {*part.configs}) == ({*earlier.workloads}, {*earlier.configs})
    if not (is_same and matrix.mask.settings(labels).items() <= earlier.labels.items()):
        raise InputError("that run began with another --workload, --config or --label; drop them")
    return part


def _announce(names: list[str], controls: Controls, needs: Requirements) -> None:
    lines = [masked_by_place(plan_text(needs.plan, names))]
    if wanted := needs.info.precision:
        goals = [
            f"{f'each interval of {name}' if name else 'every interval'} is ±{width:g}%"
            for name, width in wanted.items()
        ]
        lines.append(
            f"Then more rounds, up to {needs.plan.most_rounds}, until {' and '.join(goals)}"
        )
    controls.emit(info("plan", "\n".join(lines)))
    asked = needs.info.study.get(QUESTION, {})
    if asked.get("ceiling") and asked["untrusted"] != "nothing":
        text = (
            "`mitigations=off` opens everything to the code that you do not trust. Stop all "
            "untrusted work on the targets first, and see that it does not start at boot"
        )
        controls.emit(warning("ceiling", text))
    for one in matrix_warnings(needs.plan.matrix):
        controls.emit(one)


def attribute(file: Path, request: Request, extent: Extent, controls: Controls) -> Outcome:
    from mitbench.studies.screening import choose_configs

    study = Study("attribute", choose_configs)
    return run(load_matrix(file, mode="flags"), request, extent, controls, study)


def advise(
    matrix: Matrix,
    question: "Question | None",
    request: Request,
    extent: Extent,
    controls: Controls,
) -> Outcome:
    """A run that is resumed knows its question. May raise NothingToMeasure."""
    from mitbench.studies.advise.candidates import choose_configs

    def choose(machines: dict[str, Facts]) -> dict[str, str | None]:
        if question is None:
            raise InputError("there is no run to resume; start one with --untrusted")
        return choose_configs(question, machines)

    study = Study("advise", choose, asdict(question) if question else None)
    return run(matrix, request, extent, controls, study)
