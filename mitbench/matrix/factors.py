"""Turns `factors` into configs: the product of their levels, less `exclude`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any, TypeVar

from mitbench.knobs.catalogue import in_order
from mitbench.matrix.configs import Config
from mitbench.matrix.messages import nearest_name
from mitbench.matrix.yaml_tree import KeyPath, Tree
from mitbench.schema import LIMITS, Section

MAX_CONFIGS = 1000
_MAX_COMBINATIONS = 20_000

Levels = dict[str, str]
Part = TypeVar("Part", bound=Section)


class _Clash(Exception):
    pass


@dataclass(frozen=True)
class Design:
    configs: dict[str, Config]
    levels: dict[str, Levels]


def expand(tree: Tree, factors: dict[str, dict[str, Config]], exclude: Any) -> Design:
    design = Design({}, {})
    if math.prod(map(len, factors.values())) > _MAX_COMBINATIONS:
        tree.complain(("factors",), f"these give more than {MAX_CONFIGS} configs; drop some levels")
        return design
    rules = list(_rules(tree, factors, exclude))
    for combination in product(*factors.values()):
        levels, name = dict(zip(factors, combination, strict=True)), "/".join(combination)
        if any(all(levels[factor] in names for factor, names in rule.items()) for rule in rules):
            continue
        if name in design.configs or len(design.configs) == MAX_CONFIGS:
            why = f"configs need different names, and {MAX_CONFIGS} is the most"
            tree.complain(("factors",), f"{name}: {why}")
            break
        try:
            design.configs[name] = reduce(_combine, (factors[f][n] for f, n in levels.items()))
            design.levels[name] = levels
        except _Clash as clash:
            tree.complain(("factors",), f"two factors set `{clash}`; leave it to one of them")
    if not design.configs and not tree.problems:
        tree.complain(("exclude",), "this leaves no config")
    return design


def _rules(
    tree: Tree, factors: dict[str, dict[str, Config]], exclude: Any
) -> Iterator[dict[str, set[str]]]:
    for index, written in enumerate(exclude if isinstance(exclude, list) else []):
        if isinstance(written, dict) and written:
            rule = {key: one if isinstance(one, list) else [one] for key, one in written.items()}
            if _names_levels(tree, ("exclude", index), factors, rule):
                yield {factor: set(names) for factor, names in rule.items()}


def _names_levels(
    tree: Tree, path: KeyPath, factors: dict[str, Any], chosen: dict[str, list[Any]]
) -> bool:
    before = len(tree.problems)
    for factor, names in chosen.items():
        if factor not in factors:
            tree.complain(
                (*path, factor), f"there is no such factor. {nearest_name(factor, factors)}"
            )
            continue
        for name in map(str, names):
            if name not in factors[factor]:
                advice = nearest_name(name, factors[factor])
                tree.complain((*path, factor), f"there is no level {name!r}. {advice}")
    return len(tree.problems) == before


def _combine(first: Part, second: Part) -> Part:
    changes = {}
    for name in second.model_fields_set:
        own, other = getattr(first, name), getattr(second, name)
        unset = name not in first.model_fields_set or own is None
        changes[name] = other if unset else own if other is None else _join(name, own, other)
    return first.model_copy(update=changes)


def _join(name: str, first: Any, second: Any) -> Any:
    if isinstance(first, Section):
        return _combine(first, second)
    if isinstance(first, dict):
        if clashes := [key for key in second if first.get(key, second[key]) != second[key]]:
            raise _Clash(clashes[0])
        return first | second
    if name == "cmdline":
        return f"{first} {second}".strip()
    if name == "packages":
        return [*first, *second]
    if name == "targets":
        return [target for target in first if target in second]
    if name in LIMITS:
        return max(first, second)
    if name == "knobs":
        return in_order((*first, *second))
    if name == "setup":
        return f"({first}\n)\n({second}\n)"
    if name == "teardown":
        return f"({second}\n)\n({first}\n)"
    if first != second:
        raise _Clash(name)
    return first


def matched_baselines(tree: Tree, design: Design, written: Any) -> dict[str, str]:
    """For `baseline: {flags: off}`, or `off` where that is one factor's level."""
    factors: dict[str, dict[str, None]] = {}
    for levels in design.levels.values():
        for factor, level in levels.items():
            factors.setdefault(factor, {})[level] = None
    if isinstance(written, str) and written not in design.configs:
        owners = [factor for factor, levels in factors.items() if written in levels]
        written = {owners[0]: written} if len(owners) == 1 else written
    if not isinstance(written, dict) or not _names_levels(
        tree, ("baseline",), factors, {factor: [level] for factor, level in written.items()}
    ):
        return {}
    matched = {name: "/".join((own | written).values()) for name, own in design.levels.items()}
    for name, baseline in matched.items():
        if baseline not in design.configs:
            tree.complain(
                ("exclude",), f"{name} needs its baseline {baseline}; exclude both or none"
            )
    return matched
