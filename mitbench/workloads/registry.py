"""Finds a workload's class by its `kind`, importing only the modules that a matrix uses."""

from pkgutil import resolve_name

from mitbench.workloads.base import Workload

_BUILT_IN = {
    "command": "command:Command",
    "pgbench": "pgbench:Pgbench",
    "stress-ng": "stress_ng:StressNg",
}


def kinds() -> list[str]:
    return sorted(_BUILT_IN)


def find(kind: str) -> type[Workload] | None:
    if kind not in _BUILT_IN:
        return None
    found: type[Workload] = resolve_name(f"mitbench.workloads.{_BUILT_IN[kind]}")
    return found
