"""One look at all that the knobs depend on. The knobs themselves are pure functions of it."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase

from mitbench.hosts.facts import CPU, cpu_list
from mitbench.hosts.host import Host

POLICIES = f"{CPU}/cpufreq/policy*"
THP = "/sys/kernel/mm/transparent_hugepage"
GOVERNOR_SETTINGS = [
    f"{folder}/{governor}/*"
    for folder in (f"{CPU}/cpufreq", POLICIES)
    for governor in ("ondemand", "conservative", "schedutil")
]
CGROUP = "/sys/fs/cgroup"

# The policies of offline CPUs cannot be read, and so drop out.
_SCRIPT = f"""
grep -Hs '' /proc/cmdline /proc/swaps /proc/meminfo /proc/irq/default_smp_affinity \\
    /proc/irq/*/smp_affinity_list /proc/sys/vm/stat_interval /proc/sys/kernel/watchdog \\
    /proc/sys/kernel/randomize_va_space /proc/sys/kernel/perf_event_max_sample_rate \\
    /proc/sys/kernel/perf_cpu_time_max_percent {THP}/enabled {THP}/hugepages-*/enabled \\
    {CGROUP}/cgroup.controllers {CPU}/online {CPU}/isolated {CPU}/nohz_full {CPU}/smt/control \\
    {CPU}/smt/active {CPU}/cpu[0-9]*/online {CPU}/cpu[0-9]*/topology/thread_siblings_list \\
    {CPU}/intel_pstate/no_turbo {CPU}/cpufreq/boost {POLICIES}/boost {POLICIES}/scaling_driver \\
    {POLICIES}/scaling_governor {POLICIES}/scaling_available_governors \\
    {POLICIES}/scaling_m??_freq {POLICIES}/energy_performance_preference \\
    {POLICIES}/scaling_setspeed {" ".join(GOVERNOR_SETTINGS)}
! grep -Eqs '^[^#].*[[:space:]]swap[[:space:]]' /etc/fstab || echo fstab:swap
grep -s -m 1 '^vendor_id' /proc/cpuinfo
for name in nice ionice taskset swapoff; do ! command -v $name >/dev/null || echo tool:$name; done
! grep -qsx irqbalance /proc/[0-9]*/comm || echo tool:irqbalance
"""


@dataclass(frozen=True)
class View:
    files: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> "View":
        files: dict[str, list[str]] = {}
        for line in text.splitlines():
            name, _, content = line.partition(":")
            files.setdefault(name.strip(), []).append(content.strip())
        return cls({name: "\n".join(lines) for name, lines in files.items()})

    def __getitem__(self, path: str) -> str:
        return self.files.get(path, "")

    def matching(self, pattern: str) -> list[str]:
        return [path for path in self.files if fnmatchcase(path, pattern)]

    def has(self, tool: str) -> bool:
        return tool in self["tool"].split()

    @property
    def is_amd(self) -> bool:
        return self["vendor_id"] in ("AuthenticAMD", "HygonGenuine")

    @property
    def online(self) -> list[int]:
        return cpu_list(self[f"{CPU}/online"] or "0")

    def core_of(self, cpu: int) -> list[int]:
        return cpu_list(self[f"{CPU}/cpu{cpu}/topology/thread_siblings_list"] or str(cpu))

    @property
    def quiet_cpu(self) -> int | None:
        """For the workload alone: the first thread of the last core, which outlasts SMT's going."""
        first, *others = self.online
        apart = [min(self.core_of(cpu)) for cpu in others if first not in self.core_of(cpu)]
        return max(apart or others, default=None)

    @property
    def swaps(self) -> list[tuple[str, int, int]]:
        """Each one's file, kilobytes used, and priority."""
        rows = (line.split() for line in self["/proc/swaps"].splitlines()[1:])
        return [(_unescaped(row[0]), int(row[3]), int(row[4])) for row in rows if len(row) == 5]

    @property
    def available_kb(self) -> int:
        found = re.search(r"MemAvailable:\s*(\d+)", self["/proc/meminfo"])
        return int(found[1]) if found else 0


def _unescaped(name: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), name)


def read_view(host: Host) -> View:
    return View.parse(host.run(_SCRIPT, root=host.has_root).stdout)
