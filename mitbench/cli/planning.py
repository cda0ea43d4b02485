"""Which run a command begins or resumes, and its plan."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mitbench.cli import targets
from mitbench.cli.output import complain
from mitbench.cli.request import Request
from mitbench.errors import InputError
from mitbench.hosts.facts import Facts
from mitbench.matrix.load import Mode, parse_matrix
from mitbench.matrix.model import Matrix
from mitbench.matrix.plan import make_plan
from mitbench.report.plan import plan_text
from mitbench.runner.session import describe
from mitbench.store import folder
from mitbench.store.folder import RunInfo


@dataclass(frozen=True)
class Study:
    """A command that chooses the configs, as flags, once it has seen the targets."""

    name: str
    choose: Callable[[dict[str, Facts]], dict[str, str]]


class Planner:
    def __init__(
        self,
        matrix: Matrix,
        names: list[str],
        request: Request,
        earlier: RunInfo | None,
        study: Study | None,
    ) -> None:
        self.matrix, self.names, self.request = matrix, names, request
        self.earlier, self.study = earlier, study
        if study is None:
            self._make(matrix)

    def choose(self, machines: dict[str, Facts]) -> Matrix:
        assert self.study
        name = self.study.name
        flags = self.earlier.study[name] if self.earlier else self.study.choose(machines)
        self._make(self.matrix.with_flags(flags))
        self.info.study[name] = flags
        return self.plan.matrix

    def _make(self, matrix: Matrix) -> None:
        precision, most, earlier = self.request.precision, self.request.max_boots, self.earlier
        if earlier:
            precision, most = precision or earlier.precision_pct, most or earlier.max_rounds
        most = _most_rounds(matrix, precision, most)
        self.plan = make_plan(matrix, earlier.seed if earlier else None, most)
        self.info = earlier or describe(self.plan, self.names)
        self.info.precision_pct, self.info.max_rounds = precision, most
        complain(plan_text(self.plan, self.names))
        if precision:
            complain(f"Then more rounds, up to {most}, until every interval is ±{precision:g}%")
        targets.warn_about(matrix)


def _most_rounds(matrix: Matrix, precision: float | None, most: int | None) -> int | None:
    if most and not precision:
        raise InputError("--max-boots is the cap for --precision; add that, or set `boots`")
    if most and most < matrix.boots:
        raise InputError(f"--max-boots is below `boots`, which is {matrix.boots}; raise it")
    return (most or max(30, 2 * matrix.boots)) if precision else None


def find_run(
    matrix: Matrix, request: Request, command: str, mode: Mode
) -> tuple[Path | None, RunInfo | None]:
    """The folder, where it is known already, and the run in it that is to be resumed."""
    path = request.out or (folder.newest_run(matrix.name) if request.resume else None)
    # A run may have been killed before it stored anything.
    if not (path and request.resume and (path / folder.DESCRIPTION).exists()):
        if path:
            folder.refuse_used(path)
        return path, None
    info, kept = folder.read_info(path), path / folder.MATRIX
    text = kept.read_text("utf-8") if kept.exists() else ""
    if (began_by := next(iter(info.study), "run")) != command:
        raise InputError(f"{path} was begun by `mitbench {began_by}`; resume it with that")
    if text and parse_matrix(text, matrix.file, mode).meaning != matrix.meaning:
        raise InputError(
            f"{matrix.file} has changed since that run began, so its samples would not compare. "
            f"Put back the version in {kept}, or start a new run without --resume"
        )
    return path, info
