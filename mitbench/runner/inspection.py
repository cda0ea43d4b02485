"""What is known of a machine before a run, and of all the machines that one target needs."""

from dataclasses import dataclass, field

from mitbench.boot.method import BootMethod
from mitbench.hosts.facts import Facts
from mitbench.hosts.host import Host
from mitbench.knobs.catalogue import KNOBS, clash
from mitbench.knobs.knob import Knob
from mitbench.knobs.view import View
from mitbench.matrix.machines import Target
from mitbench.matrix.model import Matrix
from mitbench.runner.undo.owner import Owner
from mitbench.runner.undo.record import UndoRecord
from mitbench.workloads.base import Service

HYPERVISOR = "hypervisor"


@dataclass
class Inspection:
    name: str
    """The target's, also for its hypervisor and its clients."""
    role: str
    """Tells the target's machines apart. Empty where the target is just this one."""
    target: Target
    matrix: Matrix
    """The part of it that concerns this machine."""
    host: Host
    facts: Facts
    record: UndoRecord
    is_client: bool = False
    may_install: bool = False
    is_searched: bool = False
    """The matrix's knobs are candidates for `tune`."""
    port: int = 0
    """For servers that have a client."""
    services: dict[str, Service] = field(default_factory=dict)
    """By client."""
    method: BootMethod | None = None
    kernels: dict[str, tuple[str, BootMethod]] = field(default_factory=dict)
    """For each `kernel` of the configs: its whole version, and how to boot it."""
    view: View = field(default_factory=lambda: View({}))
    """Of the stock boot, where there are knobs."""
    knobs: tuple[str, ...] = ()
    """Those of the matrix's that it has."""
    booted: tuple[str, str] | None = None
    """The id of the last good boot of a run, and what it was for."""
    leftover: Owner | None = None
    """A run that has ended without restoring the machine."""
    leftover_reboots: bool = False
    """Whether restoring after it takes a reboot."""
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    disks: list[str] = field(default_factory=list)
    to_install: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.name}: {self.role}" if self.role else self.name

    @property
    def changes_system(self) -> bool:
        configs = self.matrix.configs.values()
        knobs = any(KNOBS[name].is_system_wide for name in self.knobs)
        return self.matrix.needs_reboot or knobs or any(one.changes_settings for one in configs)

    @property
    def knobs_now(self) -> list[Knob]:
        """A search changes the matrix's from one trial to the next."""
        names = [name for name in self.matrix.knobs if name in self.knobs]
        left_out = clash(names, self.view) if names else None
        return [KNOBS[name] for name in names if name != left_out]


@dataclass
class Rig:
    name: str
    machines: list[Inspection]
    """Several, where the configs make different guests of a `qemu` target."""
    hypervisor: Inspection | None
    clients: dict[str, Inspection]

    @property
    def helpers(self) -> list[Inspection]:
        return [*filter(None, [self.hypervisor]), *self.clients.values()]

    @property
    def everything(self) -> list[Inspection]:
        return [*self.helpers, *self.machines]

    @property
    def uses_controller(self) -> bool:
        return any(not found.target.ssh for found in self.everything)

    @property
    def target(self) -> Target:
        return self.machines[0].target
