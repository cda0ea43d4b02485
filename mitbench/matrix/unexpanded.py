"""Finds values of `env` that were written for a shell, which never sees them."""

import re
from functools import lru_cache
from typing import Any

from mitbench.masking import is_secret
from mitbench.matrix.yaml_tree import KeyPath, Tree

# The dynamic loader expands these by itself.
_OF_THE_LOADER = re.compile(r"\$(ORIGIN|LIB|PLATFORM)\b|\$\{(ORIGIN|LIB|PLATFORM)\}")
_AT_THE_START = re.compile(r"\$(?:\{|\(|[A-Za-z_])")
# Not as in `pa$word` or `Outer$Inner`.
_ANYWHERE = re.compile(r"\$[{(]|(?<![A-Za-z0-9$])\$[A-Za-z_]|\$[A-Z_]{2,}+\b|^`.*`$")
_HOME = re.compile(r"(?:^|[:= ])~(?:[a-z_][\w-]*+)?/|(?:^|:)~(?::|$)")


def find_unexpanded(tree: Tree) -> None:
    for section, depth in (("targets", 1), ("configs", 1), ("factors", 2), ("workloads", 1)):
        for path, entry in _entries(tree.data.get(section), (section,), depth):
            for inner, value in _entries(entry, path, 2):
                outer, name = inner[-2:]
                if outer == "vary" and str(name).startswith("env.") and isinstance(value, list):
                    for one in value:
                        _check(tree, inner, str(name).removeprefix("env."), one)
                elif outer == "env":
                    _check(tree, inner, str(name), value)


def _entries(data: Any, path: KeyPath, depth: int) -> list[tuple[KeyPath, Any]]:
    if depth == 0:
        return [(path, data)]
    items = data.items() if isinstance(data, dict) else ()
    return [one for key, value in items for one in _entries(value, (*path, key), depth - 1)]


def _check(tree: Tree, path: KeyPath, name: str, value: Any) -> None:
    if isinstance(value, str) and (advice := _advice(name, value)):
        message = f"{advice}. If the text is meant as it stands, write {{literal: TEXT}}"
        tree.mistakes.append(tree.problem(path, message))


@lru_cache(maxsize=1000)
def _advice(name: str, value: str) -> str | None:
    if is_secret(name, value):
        if _AT_THE_START.match(value):
            return f"`$` is not expanded. Give the workload `secrets: [{name}]` in its place"
        return None
    if _HOME.search(value):
        return "`~` is not expanded. Write the whole path on the target, such as /home/me/lib.so"
    if _ANYWHERE.search(_OF_THE_LOADER.sub("", value) if name.startswith("LD_") else value):
        return (
            "a variable or a command is not expanded here. Write its value; or `export` it in "
            "`run`, where the target's shell expands it; or pass one of the controller's with "
            "`secrets: [NAME]`"
        )
    return None
