"""Finds a workload's class by its `kind`, importing only the modules that a matrix uses."""

from pkgutil import resolve_name

from mitbench.errors import InputError
from mitbench.workloads.base import Workload

ENTRY_POINTS = "mitbench.workloads"
_BUILT_IN = {
    "command": "command:Command",
    "coreutils": "coreutils:Coreutils",
    "fio": "fio:Fio",
    "hackbench": "hackbench:Hackbench",
    "himeno": "himeno:Himeno",
    "iperf3": "iperf3:Iperf3",
    "linpack": "linpack:Linpack",
    "nginx": "nginx:Nginx",
    "perf-bench": "perf_bench:PerfBench",
    "pgbench": "pgbench.workload:Pgbench",
    "phoronix": "phoronix.workload:Phoronix",
    "redis": "redis:Redis",
    "stress-ng": "stress_ng:StressNg",
    "sysbench": "sysbench:Sysbench",
    "syscalls": "syscalls:Syscalls",
    "tlb": "tlb.workload:Tlb",
    "unixbench": "unixbench:UnixBench",
}


def _added() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group=ENTRY_POINTS)}


def kinds() -> list[str]:
    return sorted({*_BUILT_IN, *_added()})


def find(kind: str) -> type[Workload] | None:
    name = f"{__package__}.{_BUILT_IN[kind]}" if kind in _BUILT_IN else _added().get(kind)
    if name is None:
        return None
    try:
        found = resolve_name(name)
    except Exception as error:
        raise InputError(
            f"the workload kind '{kind}' does not load from {name}: {error}. Reinstall its package"
        ) from None
    if not (isinstance(found, type) and issubclass(found, Workload)):
        raise InputError(f"{name} is no subclass of mitbench.workloads.Workload; mend its package")
    return found
