"""The firmware and CPU that QEMU gives a lab guest. Pure."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Platform:
    arch: str = "amd64"
    """As Debian names it."""
    program: str = "qemu-system-x86_64"
    # Meltdown affects it, so the kernel turns PTI on and the flags really act.
    cpu: str = "Haswell-v4"
    console: str = "ttyS0"
    machine: tuple[str, ...] = ()
    flash: tuple[str, ...] = ()
    """UEFI's code, and its variables."""
    packages: tuple[str, ...] = ("qemu-system-x86", "ovmf")
    """Debian's, for the program and for the flash."""

    @property
    def tools(self) -> dict[str, str]:
        return {self.program: self.packages[0], **dict.fromkeys(self.flash[:1], self.packages[1])}

    @property
    def arguments(self) -> list[str]:
        modes = zip(self.flash, ("readonly", "snapshot"), strict=False)
        drives = (f"if=pflash,format=raw,{mode}=on,file={file}" for file, mode in modes)
        return [*self.machine, *(word for drive in drives for word in ("-drive", drive))]


_OVMF, _AAVMF = "/usr/share/OVMF/OVMF", "/usr/share/AAVMF/AAVMF"
PLATFORMS = {
    "bios": Platform(),
    "uefi": Platform(flash=(f"{_OVMF}_CODE_4M.fd", f"{_OVMF}_VARS_4M.fd")),
    # With Microsoft's keys, which sign Debian's shim.
    "secure-boot": Platform(
        machine=("-machine", "q35,smm=on", "-global", "cfi.pflash01.secure=on"),
        flash=(f"{_OVMF}_CODE_4M.secboot.fd", f"{_OVMF}_VARS_4M.ms.fd"),
    ),
    # Meltdown spares this core, but KASLR turns KPTI on all the same. It needs random numbers.
    "arm64": Platform(
        arch="arm64",
        program="qemu-system-aarch64",
        cpu="cortex-a72",
        console="ttyAMA0",
        machine=("-machine", "virt,gic-version=3", "-device", "virtio-rng-pci"),
        flash=(f"{_AAVMF}_CODE.fd", f"{_AAVMF}_VARS.fd"),
        packages=("qemu-system-arm", "qemu-efi-aarch64"),
    ),
}
