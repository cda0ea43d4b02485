"""The machines that a matrix names: targets, their hypervisors, and clients."""

from ipaddress import ip_address
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from mitbench.hosts.ssh_config import split_destination
from mitbench.schema import (
    MAX_SECONDS,
    Deadline,
    Environment,
    FileOrUrl,
    LocalFile,
    Percent,
    Script,
    Section,
    Size,
    Time,
)

_RELEASES = {"12": "bookworm", "13": "trixie"}


def _one_address(text: str) -> str:
    try:
        address = ip_address(text)
    except ValueError:
        raise ValueError("give an IP address, such as 10.0.0.5") from None
    if address.is_unspecified or "%" in text:
        raise ValueError("give one address of the machine, with no zone, such as 10.0.0.5")
    return str(address)


IpAddress = Annotated[str, AfterValidator(_one_address)]
Release = Annotated[
    Literal["bookworm", "trixie", "trixie-backports"],
    BeforeValidator(lambda written: _RELEASES.get(str(written), written)),
]
Memory = Annotated[Size, BeforeValidator(lambda size: f"{size}M" if str(size).isdigit() else size)]


class Qemu(Section):
    cpus: Annotated[int, Field(ge=1, le=255)] = 2
    threads: Annotated[int, Field(ge=1, le=8)] | None = None
    memory: Memory = "1G"
    cpu_model: Annotated[str, Field(pattern=r"^\w[\w.-]*(,[-+]?\w[\w.=-]*)*$")] | None = None
    accel: Literal["tcg", "kvm"] = "tcg"
    release: Release = "bookworm"
    packages: list[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9+.-]+$")]] = []
    image: FileOrUrl | None = None
    user: Annotated[str, Field(pattern=r"^\w[\w.@-]*$")] = "root"
    disk: Literal["nvme", "virtio", "ide"] = "nvme"
    disk_size: Size = "20G"
    network: bool = False

    def changed_by(self, other: "Qemu | None") -> "Qemu":
        if other is None:
            return self
        changes = {name: getattr(other, name) for name in other.model_fields_set}
        packages = [*self.packages, *changes.get("packages", [])]
        return self.model_copy(update=changes | ({"packages": packages} if packages else {}))

    @property
    def problem(self) -> str | None:
        """Asked once a config's changes are in."""
        if self.cpus % (self.threads or 1):
            return f"{self.cpus} CPUs do not divide into cores of {self.threads} threads"
        if self.image and {"release", "packages"} & self.model_fields_set:
            return "`release` and `packages` are for the bundled guest; remove them, or `image`"
        if not self.image and {"user", "disk", "disk_size"} & self.model_fields_set:
            return "`user`, `disk` and `disk_size` belong to your own `image`"
        if self.accel == "tcg" and (self.cpu_model or "").partition(",")[0] == "host":
            return "the CPU model `host` needs `accel: kvm`"
        return None


class Endpoint(Section):
    """How a machine is reached, and how long it is waited for."""

    ssh: str | None = None
    identity: LocalFile | None = None
    known_hosts: LocalFile | None = None
    # Longer than fallback_timeout, so that a boot without network returns before any power cut.
    reboot_timeout: Deadline = 1200

    @field_validator("ssh")
    @classmethod
    def _is_destination(cls, destination: str | None) -> str | None:
        split_destination(destination or "")
        return destination

    def as_target(self) -> "Target":
        """The runner treats every machine alike."""
        return Target.model_construct(**{n: v for n, v in self if n in Target.model_fields})


class Rebootable(Endpoint):
    allow_reboot: bool = False
    allow_sealed_disk: bool = False
    boot: Literal["auto", "grub", "grub-persistent", "systemd-boot", "kexec"] = "auto"
    before: Script | None = None
    each_boot: Script | None = None
    after: Script | None = None
    power_cycle: Script | None = None
    hook_timeout: Deadline = 900
    fallback_timeout: Annotated[int, Field(ge=10, le=MAX_SECONDS), Time] = 600
    idle_timeout: Annotated[float, Field(ge=0, le=3600), Time] = 120


class Hypervisor(Rebootable):
    ssh: str
    stop: Script
    start: Script


class Client(Endpoint):
    local: bool = False
    address: IpAddress | None = None
    reboot_timeout: Deadline = 60

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, written: Any) -> Any:
        return {"ssh": written} if isinstance(written, str) else written

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if self.local == bool(self.ssh):
            raise ValueError("give exactly one of `ssh: user@host` and `local: true`")
        return self


class Target(Rebootable):
    qemu: Qemu | None = None
    local: bool = False
    allow_changes: bool = False
    allow_dangerous: bool = False
    hypervisor: Hypervisor | None = None
    pool: Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")] | None = None
    address: IpAddress | None = None
    port: Annotated[int, Field(ge=1024, le=65535)] | None = None
    env: Environment = {}
    threshold: Percent | None = None
    budget: Percent | None = None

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
        if self.local and self.identity:
            raise ValueError("`identity` belongs to an `ssh` target")
        if not self.ssh and (self.known_hosts or self.hypervisor):
            raise ValueError("`known_hosts` and `hypervisor` belong to an `ssh` target")
        if self.qemu and (self.address or self.port):
            raise ValueError("mitbench gives a `qemu` guest its `address` and `port`; remove them")
        return self
