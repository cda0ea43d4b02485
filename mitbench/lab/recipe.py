"""The kinds of host that the lab can build, each described by a file in kinds/."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Self

from mitbench.lab.platforms import PLATFORMS

DEFAULT_KIND = "fast"
_ALWAYS = ("grub2-common", "systemd-sysv", "openssh-server", "iproute2", "stress-ng")
_BASE_PACKAGES = {
    "amd64": (*_ALWAYS, "linux-image-cloud-amd64", "grub-pc-bin", "postgresql"),
    "arm64": (*_ALWAYS, "linux-image-cloud-arm64", "?essential", "mawk", "mount", "passwd"),
}
# The same for every layout, so that those of one release are made from one image.
_FOR_LAYOUTS = {
    "amd64": ("btrfs-progs", "grub-efi-amd64-signed", "lvm2", "mdadm", "shim-signed"),
    "arm64": ("grub-efi-arm64-bin",),
}


@dataclass(frozen=True)
class Recipe:
    about: str = ""
    release: str = "bookworm"
    """With `-backports`, that release with the newest kernel that Debian has built for it."""
    packages: tuple[str, ...] = ()
    lean: bool = False
    """It has no initramfs and starts only sshd, so it boots in a quarter of the time."""
    separate_boot: bool = False
    user: str = "root"
    """Who logs in. Any other than root gets sudo without a password."""
    counts_connections: bool = True
    """If not, nothing there can lock mitbench out, and it is called as often as need be."""
    setup: str = ""
    """Shell that runs in the new root file system."""
    first_boot: str = ""
    """Shell that runs in the guest, for what needs its kernel or its disk."""

    layout: str = ""
    """Shell that runs in the guest last, to move its boot. It has the functions of layout.sh."""
    platform: str = "bios"
    """What then starts it: a name from platforms.py."""

    @property
    def arch(self) -> str:
        return PLATFORMS[self.platform].arch

    @property
    def all_packages(self) -> tuple[str, ...]:
        return (*_BASE_PACKAGES[self.arch], *self.packages)

    def with_packages(self, packages: Iterable[str]) -> Self:
        anyway = {*_BASE_PACKAGES[self.arch], "coreutils", "mawk", "tar"}
        return replace(self, packages=tuple(sorted({*self.packages, *packages} - anyway)))

    @property
    def before_layout(self) -> Self:
        platform = "bios" if self.arch == "amd64" else self.platform
        tools = ("dosfstools", "fdisk", *_FOR_LAYOUTS[self.arch])
        return replace(self, layout="", platform=platform).with_packages(tools)

    @property
    def scripts(self) -> list[str]:
        """For the new root file system."""
        names = ["common.sh", "bios.sh"] if self.arch == "amd64" else ["foreign.sh", "common.sh"]
        return [*map(script, names + ["lean.sh"] * self.lean), self.setup]


def script(name: str) -> str:
    return (files(__package__) / name).read_text()


def kinds() -> dict[str, Recipe]:
    found = sorted((files(__package__) / "kinds").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): Recipe(**tomllib.loads(file.read_text())).with_packages([])
        for file in found
        if file.name.endswith(".toml")
    }
