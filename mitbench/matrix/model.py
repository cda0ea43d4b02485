"""The top level of a matrix."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from mitbench.matrix.configs import Config
from mitbench.matrix.machines import Client, Hypervisor, Qemu, Target
from mitbench.schema import Count, Sampling, Section
from mitbench.workloads import Workload
from mitbench.workloads.served import client_of

Named = Annotated[dict[str, Any], Field(min_length=1, max_length=1000)]


class Outline(Section):
    """The top level. Its named entries are validated one by one, so no error hides another."""

    name: str | None = None
    targets: Named
    clients: Named | None = None
    configs: Named | None = None
    factors: Annotated[dict[str, Named], Field(min_length=1, max_length=20)] | None = None
    exclude: Annotated[list[Named], Field(max_length=100)] = []
    baseline: Any = None
    workloads: Named
    knobs: Any = None
    boots: Count = 5
    samples: Sampling = Sampling(min=3, max=3)
    warmup: Annotated[int, Field(ge=0, le=1000)] = 1
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None

    @field_validator("baseline")
    @classmethod
    def _names_something(cls, written: Any) -> Any:
        if not isinstance(written, str | dict | None) or written == {}:
            raise ValueError("name a config, or a factor's level as in {flags: off}")
        return written


@dataclass(frozen=True)
class Matrix:
    file: Path
    text: str
    name: str
    targets: dict[str, Target]
    configs: dict[str, Config]
    baseline: str
    workloads: dict[str, Workload]
    boots: int
    samples: Sampling
    warmup: int
    seed: int | None
    needs_reboot: bool
    knobs: tuple[str, ...] = ()
    clients: dict[str, Client] = field(default_factory=dict)
    levels: dict[str, dict[str, str]] = field(default_factory=dict)
    """Each config's level of each factor."""
    baselines: dict[str, str] = field(default_factory=dict)
    """Each config's own, where baselines are matched within the other factors."""
    warnings: tuple[str, ...] = ()
    """About its flags, before anything is known of the targets."""

    @property
    def meaning(self) -> object:
        """Equal for two matrices that measure the same, however long they wait for a target."""
        measured = {"ssh", "qemu", "local", "boot", "before", "each_boot", "pool", "address"}
        targets = {name: one.model_dump(include=measured) for name, one in self.targets.items()}
        order = [*self.configs], [*self.workloads], self.seed, self.levels, self.knobs
        no_limits = {"threshold": None, "budget": None}
        workloads = [one.model_copy(update=no_limits) for one in self.workloads.values()]
        return targets, self.configs, workloads, self.boots, self.samples, self.warmup, order

    @property
    def clients_used(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(client_of, self.workloads.values()))))

    @property
    def probes(self) -> list[str]:
        names = [name for workload in self.workloads.values() for name in workload.probes()]
        if any(workload.counters for workload in self.workloads.values()):
            names += ["count", "trace"]
        if any(config.restraints for config in self.configs.values()):
            names.append("restrain")
        return list(dict.fromkeys(names))

    @property
    def boots_hypervisors(self) -> bool:
        return any(config.hypervisor is not None for config in self.configs.values())

    def guests_of(self, qemu: Qemu) -> list[tuple[Qemu, "Matrix"]]:
        """Each guest that the configs make of this one, with its part of the matrix."""
        parts: dict[str, tuple[Qemu, dict[str, Config]]] = {}
        for name, config in self.configs.items():
            guest = qemu.changed_by(config.qemu)
            parts.setdefault(guest.model_dump_json(), (guest, {}))[1][name] = config
        return [(guest, replace(self, configs=configs)) for guest, configs in parts.values()]

    def with_flags(self, flags: dict[str, str]) -> "Matrix":
        configs = {name: Config(cmdline=text) for name, text in flags.items()}
        return replace(self, configs=configs, baseline=next(iter(configs)))

    def siblings_of(self, name: str) -> dict[str, Hypervisor]:
        """The other targets that name the same hypervisor, with their commands."""
        own = self.targets[name].hypervisor
        others = {
            other: target.hypervisor for other, target in self.targets.items() if other != name
        }
        return {other: one for other, one in others.items() if one and own and one.ssh == own.ssh}

    def of_hypervisor(self) -> "Matrix":
        configs = {name: config.of_hypervisor for name, config in self.configs.items()}
        return replace(
            self, configs=configs, workloads={}, knobs=(), needs_reboot=self.boots_hypervisors
        )

    def of_client(self, name: str) -> "Matrix":
        own = {key: one for key, one in self.workloads.items() if client_of(one) == name}
        return replace(self, configs={}, workloads=own, knobs=(), needs_reboot=False)

    @property
    def is_compute_only(self) -> bool:
        return all(workload.is_compute_only() for workload in self.workloads.values())

    def sampling_of(self, workload: Workload) -> Sampling:
        return workload.samples or self.samples

    def warmups_of(self, workload: Workload) -> int:
        return self.warmup if workload.warmup is None else workload.warmup
