"""Reads a matrix file, and reports everything that is wrong with it at once."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from mitbench.errors import InputError, did_you_mean
from mitbench.files import read_text
from mitbench.kernel.lint import lint, lint_for_target
from mitbench.matrix.messages import explain
from mitbench.matrix.model import Config, Matrix, Outline, Target
from mitbench.matrix.vary import MAX_WORKLOADS, variations
from mitbench.matrix.yaml_tree import KeyPath, Problem, Tree, Unreadable, read_tree
from mitbench.text import count
from mitbench.workloads import Workload, registry

MAX_BYTES = 256 << 10
MAX_NAME = 100

Model = TypeVar("Model", bound=BaseModel)


def load_matrix(file: Path, targets_only: bool = False) -> Matrix:
    """With `targets_only`, nothing else in the file can stand in the way of a restore."""
    text = read_text(file, MAX_BYTES, "`mitbench init` writes a starter matrix")
    return parse_matrix(text, file, targets_only)


def parse_matrix(text: str, file: Path, targets_only: bool = False) -> Matrix:
    try:
        tree = read_tree(text)
    except Unreadable as error:
        raise _refusal(file, [error.problem]) from None
    if not isinstance(tree.data, dict):
        message = "a matrix has the keys targets, configs and workloads; see `mitbench init`"
        raise _refusal(file, [Problem(1, "", message)])

    if targets_only:
        stand_ins = {
            "configs": {"none": {}},
            "workloads": {"none": {"kind": "command", "run": ":"}},
        }
        tree.data = {"targets": tree.data.get("targets"), **stand_ins}
        tree.problems = [problem for problem in tree.problems if problem.key.startswith("targets")]
    reader = _Reader(tree, file.parent)
    outline = reader.validate(Outline, tree.data, ())
    targets = reader.section("targets", Target)
    configs = reader.section("configs", Config)
    workloads = reader.workloads()
    reader.check_baseline()
    reader.check_local_targets(targets, configs)
    warnings = reader.lint_flags(targets, configs)
    if outline is None or tree.problems:
        raise _refusal(file, tree.problems)
    return Matrix(
        file=file,
        text=text,
        name=outline.name or file.stem,
        targets=targets,
        configs=configs,
        baseline=outline.baseline or next(iter(configs)),
        workloads=workloads,
        boots=outline.boots,
        samples=outline.samples,
        warmup=outline.warmup,
        seed=outline.seed,
        warnings=tuple(warnings),
    )


def _refusal(file: Path, problems: list[Problem]) -> InputError:
    lines = [
        f"{file}:{problem.line}: " + ": ".join(filter(None, (problem.key, problem.message)))
        for problem in sorted(set(problems))
    ]
    return InputError("\n".join([f"{count(len(lines), 'problem')} in the matrix", *lines]))


class _Reader:
    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree = tree
        self.folder = folder

    def validate(
        self, model: type[Model], written: Any, path: KeyPath, varied: Collection[str] = ()
    ) -> Model | None:
        try:
            return model.model_validate(written, context={"folder": self.folder})
        except ValidationError as error:
            for inner, message in explain(error, model):
                under = ("vary",) if ".".join(map(str, inner)) in varied else ()
                self.tree.complain((*path, *under, *inner), message)
            return None

    def entries(self, section: str) -> dict[str, Any]:
        written = self.tree.data.get(section)
        entries = written if isinstance(written, dict) else {}
        for name in entries:
            if not (name.isprintable() and name == name.strip() and 0 < len(name) <= MAX_NAME):
                message = f"a name has 1 to {MAX_NAME} printable characters, and no outer spaces"
                self.tree.complain((section, name), message)
        return entries

    def section(self, section: str, model: type[Model]) -> dict[str, Model]:
        return {
            name: valid
            for name, written in self.entries(section).items()
            if (valid := self.validate(model, written, (section, name)))
        }

    def workloads(self) -> dict[str, Workload]:
        workloads: dict[str, Workload] = {}
        for name, written in self.entries("workloads").items():
            path = ("workloads", name)
            model = self._kind(written, path)
            for suffix, keys, moved in variations(self.tree, written, path) if model else []:
                if name + suffix in workloads or len(workloads) == MAX_WORKLOADS:
                    message = f"workloads need different names, and {MAX_WORKLOADS} is the most"
                    self.tree.complain(path, f"{name + suffix}: {message}")
                    return workloads
                if model and (valid := self.validate(model, keys, path, moved)):
                    workloads[name + suffix] = valid
        return workloads

    def _kind(self, written: Any, path: KeyPath) -> type[Workload] | None:
        keys = written if isinstance(written, dict) else {}
        kind = keys.get("kind")
        if not isinstance(kind, str):
            typos = [key for key in keys if did_you_mean(key, ["kind"]).startswith("Did")]
            if typos and "kind" not in keys:
                self.tree.complain((*path, typos[0]), "unknown key. Did you mean 'kind'?")
            else:
                self.tree.complain(path, f"add `kind:`, one of {', '.join(registry.kinds())}")
            return None
        model = registry.find(kind)
        if model is None:
            advice = did_you_mean(kind, registry.kinds())
            self.tree.complain((*path, "kind"), f"unknown kind {kind!r}. {advice}")
        return model

    def lint_flags(self, targets: dict[str, Target], configs: dict[str, Config]) -> list[str]:
        """Complains of errors, and returns the warnings."""
        only_guests = bool(targets) and all(target.qemu for target in targets.values())
        arch, vendor = ("x86_64", "intel") if only_guests else (None, "")
        warnings = []
        for name, config in configs.items():
            text = config.cmdline or ""
            for finding in lint(text) + lint_for_target(text, arch, vendor):
                if finding.error:
                    self.tree.complain(("configs", name, "cmdline"), finding.message)
                else:
                    warnings.append(f"{name}: {finding.message}")
        return warnings

    def check_baseline(self) -> None:
        baseline, names = self.tree.data.get("baseline"), self.entries("configs")
        if isinstance(baseline, str) and names and baseline not in names:
            advice = did_you_mean(baseline, names)
            self.tree.complain(("baseline",), f"there is no config {baseline!r}. {advice}")

    def check_local_targets(self, targets: dict[str, Target], configs: dict[str, Config]) -> None:
        booting = [name for name, config in configs.items() if config.needs_boot]
        for name, target in targets.items():
            if target.local and booting:
                self.tree.complain(
                    ("targets", name, "local"),
                    f"a local target is never rebooted, but the config '{booting[0]}' sets kernel "
                    "flags. Reach this machine from another with `ssh:`, or try `qemu: {}`",
                )
