"""Reads a matrix file, and reports everything that is wrong with it at once."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from mitbench.errors import InputError, did_you_mean
from mitbench.files import read_text
from mitbench.knobs.catalogue import KNOBS
from mitbench.masking import SCRIPT_KEYS, Mask, masked_by_place
from mitbench.matrix import factors, fit, tuning
from mitbench.matrix.configs import Config
from mitbench.matrix.machines import Client, Target
from mitbench.matrix.messages import explain, nearest_name
from mitbench.matrix.model import Machines, Matrix, Outline
from mitbench.matrix.unexpanded import find_unexpanded
from mitbench.matrix.vary import MAX_WORKLOADS, variations
from mitbench.matrix.yaml_tree import KeyPath, Problem, TooManyProblems, Tree, Unreadable, read_tree
from mitbench.stopping import FIRST_LOOK
from mitbench.text import about, count
from mitbench.workloads import Workload, registry

MAX_BYTES = 256 << 10
MAX_NAME = 100
_ABOUT_CONFIGS = ("configs", "factors", "exclude", "baseline")
# A screening design estimates each effect from all of its boots.
_STUDY_ROUNDS = 2

Mode = Literal["whole", "flags", "baseline", "bare"]
"""What the command takes from the file.

flags:    all but the configs, since it chooses flags itself
baseline: all but the knobs, which it chooses itself; configs are optional
bare:     all of it, but configs are optional
"""
Model = TypeVar("Model", bound=BaseModel)


def load_matrix(file: Path, mode: Mode = "whole", here: bool = False) -> Matrix:
    """`here` puts this machine in place of its targets."""
    return parse_matrix(_read(file), file, mode, here)


def load_targets(file: Path, here: bool = False) -> Matrix:
    """The machines alone, so that nothing else can stand in the way of a restore."""
    with _refusing(file):
        return _parse_targets(_read(file), file, here)


def _parse_targets(text: str, file: Path, here: bool) -> Matrix:
    tree, keys = _tree(text, file, here), tuple(Machines.model_fields)
    mask = Mask.of(tree.data)
    tree.data = {key: tree.data[key] for key in keys if key in tree.data}
    tree.problems = [problem for problem in tree.problems if problem.key.startswith(keys)]
    reader = _Reader(tree, file.parent)
    reader.validate(Machines, tree.data, ())
    targets, clients = reader.section(Target, "targets"), reader.section(Client, "clients")
    if tree.problems:
        raise _refusal(file, tree.problems)
    return Matrix(file, text, file.stem, targets, clients=clients, mask=mask, is_here=here)


def _read(file: Path) -> str:
    return read_text(file, MAX_BYTES, "`mitbench init` writes a starter matrix")


@contextmanager
def _refusing(file: Path) -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise _refusal(file, [error.problem]) from None
    except TooManyProblems as error:
        raise InputError(f"the first {_refusal(file, error.problems)}") from None


def _tree(text: str, file: Path, here: bool) -> Tree:
    tree = read_tree(text)
    if not isinstance(tree.data, dict):
        message = "a matrix has the keys targets, configs and workloads; see `mitbench init`"
        raise _refusal(file, [Problem(1, "", message)])
    if here:
        # A `local` target may have hooks and timeouts.
        targets = tree.data["targets"] if isinstance(tree.data.get("targets"), dict) else {}
        own = (pair for pair in targets.items() if isinstance(pair[1], dict) and "local" in pair[1])
        name, keys = next(own, ("here", {}))
        tree.data["targets"] = {name: keys | {"local": True, "allow_changes": True}}
    return tree


def parse_matrix(text: str, file: Path, mode: Mode = "whole", here: bool = False) -> Matrix:
    with _refusing(file):
        return _parse(text, file, mode, here)


def _parse(text: str, file: Path, mode: Mode, here: bool) -> Matrix:
    tree = _tree(text, file, here)
    mask = Mask.of(tree.data)
    if mode == "flags":
        kept = {key: one for key, one in tree.data.items() if key not in _ABOUT_CONFIGS}
        tree.data = {"boots": _STUDY_ROUNDS} | kept | {"configs": {"all-off": "mitigations=off"}}
    if mode == "baseline":
        tree.data.pop("knobs", None)
    if mode in ("baseline", "bare") and "factors" not in tree.data:
        tree.data.setdefault("configs", {"stock": {}})
    if str(tree.data.get("boots")).lower() == "auto":
        tree.data.setdefault("samples", 2)
    reader = _Reader(tree, file.parent)
    outline = reader.validate(Outline, tree.data, ())
    targets, clients = reader.section(Target, "targets"), reader.section(Client, "clients")
    design = reader.design()
    configs, workloads = design.configs, reader.workloads()
    if here:
        configs |= {name: one.model_copy(update={"targets": None}) for name, one in configs.items()}
    baseline, baselines = reader.baselines(design)
    fit.check_targets_of(tree, targets, design, {n: baselines.get(n, baseline) for n in configs})
    warnings = fit.lint_flags(tree, targets, design)
    knobs = reader.knobs()
    find_unexpanded(tree)
    # Under `here`, this machine can do all that another can.
    able = {
        n: one.model_copy(update={"local": False}) if here else one for n, one in targets.items()
    }
    fit.check_knobs(tree, knobs, able, design, workloads)
    fit.check_configs(tree, able, configs)
    fit.check_clients(tree, targets, clients, workloads)
    fit.check_databases(tree, workloads)
    if outline is None or tree.problems:
        raise _refusal(file, tree.problems + tree.mistakes)
    # A local target goes without the knobs that need a boot.
    is_local = any(target.local for target in able.values())
    used = {*knobs, *(name for config in configs.values() for name in config.knobs)}
    knobs_reboot = not is_local and any(KNOBS[name].at_boot for name in used)
    secrets = {name for workload in workloads.values() for name in workload.secrets}
    return Matrix(
        file=file,
        text=text,
        name=outline.name or file.stem,
        targets=targets,
        clients=clients,
        configs=configs,
        levels=design.levels,
        baseline=baseline,
        baselines=baselines,
        needs_reboot=any(config.needs_boot for config in configs.values()) or knobs_reboot,
        is_here=here,
        knobs=knobs,
        workloads=workloads,
        boots=FIRST_LOOK if outline.boots == "auto" else outline.boots,
        stops_early=outline.boots == "auto",
        samples=outline.samples,
        warmup=outline.warmup,
        seed=outline.seed,
        labels=outline.labels,
        warnings=tuple(warnings),
        scripts=reader.scripts,
        mistakes=tuple(_lines(file, tree.mistakes)),
        mask=replace(mask, variables=tuple(secrets)),
    )


def _lines(file: Path, problems: list[Problem]) -> list[str]:
    return [
        f"{file}:{one.line}: " + about(*map(masked_by_place, (one.key, one.message)))
        for one in sorted(set(problems))
    ]


def _refusal(file: Path, problems: list[Problem]) -> InputError:
    lines = _lines(file, problems)
    return InputError("\n".join([f"{count(len(lines), 'problem')} in the matrix", *lines]))


class _Reader:
    def __init__(self, tree: Tree, folder: Path) -> None:
        self.tree = tree
        self.folder = folder
        self.context = {"folder": folder, "listed": set()}
        self.scripts: dict[str, str] = {}

    def validate(
        self, model: type[Model], written: Any, path: KeyPath, varied: Collection[str] = ()
    ) -> Model | None:
        try:
            valid = model.model_validate(written, context=self.context)
        except ValidationError as error:
            for inner, message in explain(error, model):
                under = ("vary",) if ".".join(map(str, inner)) in varied else ()
                self.tree.complain((*path, *under, *inner), message)
            return None
        except OSError as error:
            self.tree.complain(path, f"cannot read {error.filename}: {error.strerror}")
            return None
        for place, part in (
            (path, valid),
            ((*path, "hypervisor"), getattr(valid, "hypervisor", 0)),
        ):
            for key in SCRIPT_KEYS:
                if isinstance(script := getattr(part, key, None), str):
                    self.scripts.setdefault(script, ".".join(map(str, (*place, key))))
        return valid

    def entries(self, *path: str) -> dict[str, Any]:
        entries = self.tree.data
        for key in path:
            entries = entries[key] if isinstance(entries.get(key), dict) else {}
        for name in entries:
            if not (name.isprintable() and name == name.strip() and 0 < len(name) <= MAX_NAME):
                message = f"a name has 1 to {MAX_NAME} printable characters, and no outer spaces"
                self.tree.complain((*path, name), message)
        return dict(entries)

    def section(self, model: type[Model], *path: str) -> dict[str, Model]:
        return {
            name: valid
            for name, written in self.entries(*path).items()
            if (valid := self.validate(model, written, (*path, name))) is not None
        }

    def design(self) -> factors.Design:
        data = self.tree.data
        if (data.get("configs") is None) == (data.get("factors") is None):
            self.tree.complain(("configs",), "exactly one of `configs` and `factors` is required")
        if "exclude" in data and "factors" not in data:
            self.tree.complain(("exclude",), "this goes with `factors`; remove it")
        axes = {name: self.section(Config, "factors", name) for name in self.entries("factors")}
        if len({name.lower() for name in axes}) < len(axes):
            self.tree.complain(("factors",), "their names must differ in more than case")
        if not axes:
            return factors.Design(self.section(Config, "configs"), {})
        if any(not own or len(own) < len(self.entries("factors", n)) for n, own in axes.items()):
            return factors.Design({}, {})
        return factors.expand(self.tree, axes, data.get("exclude"))

    def knobs(self) -> tuple[str, ...]:
        try:
            return tuning.resolve(self.tree.data.get("knobs"), self.folder)
        except InputError as error:
            self.tree.complain(("knobs",), str(error))
            return ()

    def workloads(self) -> dict[str, Workload]:
        workloads: dict[str, Workload] = {}
        for name, written in self.entries("workloads").items():
            path = ("workloads", name)
            model = self._kind(written, path)
            for suffix, valid in self._variations(model, written, path) if model else []:
                if name + suffix in workloads or len(workloads) == MAX_WORKLOADS:
                    message = f"workloads need different names, and {MAX_WORKLOADS} is the most"
                    self.tree.complain(path, f"{name + suffix}: {message}")
                    return workloads
                workloads[name + suffix] = valid
                for key, text in valid.mistakes().items():
                    self.tree.mistakes.append(self.tree.problem((*path, key), text))
        return workloads

    def _variations(
        self, model: type[Workload], written: Any, path: KeyPath
    ) -> Iterator[tuple[str, Workload]]:
        """Those that are valid. They share the large parts that are not varied."""
        shared: dict[str, Any] = {}
        for suffix, keys, moved in variations(self.tree, written, path):
            own = {key: one for key, one in keys.items() if key not in shared}
            known = len(self.tree.problems)
            if valid := self.validate(model, own, path, moved):
                yield suffix, valid.model_copy(update=shared)
                large = {"env", "metrics"} & own.keys() - {key.partition(".")[0] for key in moved}
                optional = (key for key in large if not model.model_fields[key].is_required())
                shared |= {key: getattr(valid, key) for key in optional}
            elif len(self.tree.problems) == known:
                return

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

    def baselines(self, design: factors.Design) -> tuple[str, dict[str, str]]:
        """The first baseline, and each config's own where they are matched."""
        written = self.tree.data.get("baseline")
        names = list(self.entries("configs") or design.configs)
        if design.levels and (matched := factors.matched_baselines(self.tree, design, written)):
            return next(iter(matched.values())), matched
        if isinstance(written, str) and names and written not in names:
            advice = nearest_name(written, names)
            self.tree.complain(("baseline",), f"there is no config {written!r}. {advice}")
        if isinstance(written, dict) and "factors" not in self.tree.data:
            self.tree.complain(("baseline",), "levels go with `factors`; name a config")
        return written if isinstance(written, str) else next(iter(names), ""), {}
