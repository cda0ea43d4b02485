"""What is known of a machine before a run, and of all the machines that one target needs."""

from dataclasses import dataclass, field

from mitbench.boot.method import BootMethod
from mitbench.hosts.facts import Facts
from mitbench.hosts.host import Host
from mitbench.matrix.machines import Target
from mitbench.matrix.model import Matrix
from mitbench.runner.record import Owner, UndoRecord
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
    port: int = 0
    """For servers that have a client."""
    services: dict[str, Service] = field(default_factory=dict)
    """By client."""
    method: BootMethod | None = None
    kernels: dict[str, tuple[str, BootMethod]] = field(default_factory=dict)
    """For each `kernel` of the configs: its whole version, and how to boot it."""
    leftover: Owner | None = None
    """A run that has ended without restoring the machine."""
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
        return self.matrix.needs_reboot or any(config.changes_settings for config in configs)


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
    def target(self) -> Target:
        return self.machines[0].target
