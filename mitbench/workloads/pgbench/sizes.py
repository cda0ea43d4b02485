"""The size of the data and of the load, fixed once for a target."""

from dataclasses import dataclass
from itertools import product

from mitbench.workloads.base import Site

MB_PER_SCALE = 15

# The scale for each MB of RAM, as in the Phoronix profile. That is 0.05, 3 and 9 times RAM.
_SIZES = {"buffer": 0.003, "mostly-ram": 0.2, "on-disk": 0.6}
# Clients and threads for each CPU. `single` has one of each.
_LOADS = {"single": (0, 0), "normal": (4, 1), "heavy": (16, 2)}
PRESETS = {
    f"{size}-{load}-{mode}": (size, load, mode)
    for size, load, mode in product(_SIZES, _LOADS, ("read-only", "read-write"))
}


@dataclass(frozen=True)
class Sizes:
    scale: int
    clients: int
    threads: int


def of_preset(name: str, site: Site) -> Sizes:
    size, load, _ = PRESETS[name]
    clients, threads = (max(1, each * site.cpus) for each in _LOADS[load])
    return Sizes(max(1, round(_SIZES[size] * site.memory_mb)), clients, threads)


def scale_for(ram_percent: float, site: Site) -> int:
    return max(1, round(site.memory_mb * ram_percent / 100 / MB_PER_SCALE))
