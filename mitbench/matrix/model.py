"""What a matrix may say."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from mitbench.hosts.ssh_config import split_destination
from mitbench.kernel import cmdline as kernel
from mitbench.kernel.presets import PRESETS
from mitbench.schema import (
    MAX_SECONDS,
    Count,
    Deadline,
    Environment,
    LocalFile,
    Sampling,
    Script,
    Section,
)
from mitbench.workloads import Workload


class Qemu(Section):
    cpus: Annotated[int, Field(ge=1, le=64)] = 2
    packages: list[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9+.-]+$")]] = []


class Target(Section):
    ssh: str | None = None
    qemu: Qemu | None = None
    local: bool = False
    identity: LocalFile | None = None
    known_hosts: LocalFile | None = None
    allow_reboot: bool = False
    boot: Literal["auto", "grub", "grub-persistent", "systemd-boot", "kexec"] = "auto"
    before: Script | None = None
    each_boot: Script | None = None
    after: Script | None = None
    power_cycle: Script | None = None
    hook_timeout: Deadline = 900
    # Longer than the next, so that a boot without network returns by itself before any power cut.
    reboot_timeout: Deadline = 1200
    fallback_timeout: Annotated[int, Field(ge=10, le=MAX_SECONDS)] = 600
    idle_timeout: Annotated[float, Field(ge=0, le=3600)] = 120

    @field_validator("ssh")
    @classmethod
    def _is_destination(cls, destination: str | None) -> str | None:
        split_destination(destination or "")
        return destination

    @field_validator("qemu", mode="before")
    @classmethod
    def _default_guest(cls, options: Any) -> Any:
        return {} if options in (None, "true") else options

    @model_validator(mode="before")
    @classmethod
    def _guests_boot_quickly(cls, written: Any) -> Any:
        is_guest = isinstance(written, dict) and "qemu" in written
        return {"reboot_timeout": 180} | written if is_guest else written

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum((self.ssh is not None, self.qemu is not None, self.local)) != 1:
            raise ValueError("give exactly one of `ssh: user@host`, `qemu: {}` and `local: true`")
        if not self.ssh and (self.identity or self.known_hosts):
            raise ValueError("`identity` and `known_hosts` belong to an `ssh` target")
        return self


class Config(Section):
    cmdline: str | None = None
    preset: Literal["spectre-only", "meltdown-only", "all-nosmt"] | None = None
    env: Environment = {}

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, written: Any) -> Any:
        if written is None:
            return {}
        if isinstance(written, str):
            return {"preset" if written in PRESETS else "cmdline": written}
        return written

    @model_validator(mode="after")
    def _has_one_source_of_flags(self) -> Self:
        if self.preset and self.cmdline is not None:
            raise ValueError("give either `preset` or `cmdline`")
        return self

    @property
    def needs_boot(self) -> bool:
        return self.cmdline is not None or self.preset is not None

    def flags(self, arch: str) -> kernel.Cmdline | None:
        """None stands for the host's own."""
        text = PRESETS[self.preset][arch] if self.preset else self.cmdline
        return None if text is None else kernel.parse(text)


Named = Annotated[dict[str, Any], Field(min_length=1, max_length=1000)]


class Outline(Section):
    """The top level. Its named entries are validated one by one, so no error hides another."""

    name: str | None = None
    targets: Named
    configs: Named
    baseline: str | None = None
    workloads: Named
    boots: Count = 5
    samples: Sampling = Sampling(min=3, max=3)
    warmup: Annotated[int, Field(ge=0, le=1000)] = 1
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None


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
    warnings: tuple[str, ...] = ()
    """About its flags, before anything is known of the targets."""

    @property
    def meaning(self) -> object:
        """Equal for two matrices that measure the same, however long they wait for a target."""
        measured = {"ssh", "qemu", "local", "boot", "before", "each_boot"}
        targets = {name: one.model_dump(include=measured) for name, one in self.targets.items()}
        order = [*self.configs], [*self.workloads], self.seed
        no_limits = {"threshold": None, "budget": None}
        workloads = [one.model_copy(update=no_limits) for one in self.workloads.values()]
        return targets, self.configs, workloads, self.boots, self.samples, self.warmup, order

    @property
    def needs_reboot(self) -> bool:
        return any(config.needs_boot for config in self.configs.values())

    @property
    def is_compute_only(self) -> bool:
        return all(workload.is_compute_only() for workload in self.workloads.values())

    def sampling_of(self, workload: Workload) -> Sampling:
        return workload.samples or self.samples

    def warmups_of(self, workload: Workload) -> int:
        return self.warmup if workload.warmup is None else workload.warmup
