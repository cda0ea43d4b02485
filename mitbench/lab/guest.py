"""Runs a disk image under QEMU, reachable on loopback alone."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mitbench.errors import LoginRefused, TargetError, Unreachable
from mitbench.hosts.facts import read_boot_id
from mitbench.hosts.host import Prompts
from mitbench.hosts.pacing import Unpaced
from mitbench.hosts.ssh import SshHost
from mitbench.hosts.ssh_config import Address
from mitbench.hosts.waiting import reconnect
from mitbench.lab.cloud import AWAIT_CLOUD_INIT, write_seed
from mitbench.lab.keys import new_key
from mitbench.lab.platforms import PLATFORMS, Platform
from mitbench.lab.tools import RUN_TOOLS, require
from mitbench.stop import Stop
from mitbench.text import last_line

_START_SECONDS = 600
# On QEMU's user network.
GUEST_ADDRESS, CONTROLLER_ADDRESS = "10.0.2.15", "10.0.2.2"
_DEVICES = {"nvme": "nvme,serial=root", "virtio": "virtio-blk-pci", "ide": "ide-hd"}


@dataclass(frozen=True)
class Image:
    folder: Path
    counts_connections: bool = True
    platform: Platform = PLATFORMS["bios"]

    @property
    def disk(self) -> Path:
        return self.folder / "disk.raw"

    @property
    def spare_disks(self) -> tuple[Path, Path]:
        """Only a kind with a layout has them."""
        return self.folder / "first.raw", self.folder / "second.raw"

    @property
    def client_key(self) -> Path:
        return self.folder / "id_ed25519"

    @property
    def known_hosts(self) -> Path:
        return self.folder / "known_hosts"

    @property
    def exists(self) -> bool:
        return self.disk.exists()


@dataclass(frozen=True)
class OwnImage:
    disk: Path
    user: str
    identity: Path | None
    least_mb: int = 0
    """The size to which its overlay grows. cloud-init gives that to the root file system."""


@dataclass(frozen=True)
class GuestSpec:
    cpus: int = 2
    memory_mb: int = 1024
    threads: int | None = None
    cpu_model: str | None = None
    kvm: bool = False
    disk: str = "nvme"
    forward: int | None = None
    """A port of the guest that this machine reaches under the same number."""
    extra_arguments: Sequence[str] = ()
    network: bool = False
    """Whether it may open connections, which then come from this machine."""

    def options(self, platform: Platform) -> dict[str, str]:
        # Two to a core where that divides, so that `nosmt` has something to turn off.
        threads = self.threads or (1 if self.cpus % 2 else 2)
        return {
            # QEMU keeps translated code across a reboot, and writing over it is slow. With the
            # default cache of 1 GB, unpacking the next kernel takes up to 30 s instead of 2.
            "-accel": "kvm" if self.kvm else "tcg,thread=multi,tb-size=64",
            "-cpu": self.cpu_model or ("host" if self.kvm else platform.cpu),
            "-smp": f"{self.cpus},cores={self.cpus // threads},threads={threads}",
            "-m": str(self.memory_mb),
            "-device": f"{_DEVICES[self.disk]},drive=root,bootindex=1",
        }


class Guest:
    """Starts on entry and is gone on exit. Its disk is a fresh overlay that has no name."""

    def __init__(
        self,
        image: Image | OwnImage,
        machine: GuestSpec,
        *,
        keep_changes: bool = False,
        detach: bool = False,
    ) -> None:
        self.image, self.machine = image, machine
        self.keep_changes, self.detach = keep_changes, detach
        self.platform = image.platform if isinstance(image, Image) else PLATFORMS["bios"]

    def __enter__(self) -> Self:
        require(self.platform.tools | RUN_TOOLS)
        if self.machine.kvm and not os.access("/dev/kvm", os.R_OK | os.W_OK):
            raise TargetError("`accel: kvm` needs /dev/kvm. Join the group kvm, or remove `accel`")
        self.drive, megabytes = self._drive()
        self.folder = Path(tempfile.mkdtemp(prefix="mitbench-guest-"))
        self.port = free_port()
        self.console.touch()
        if isinstance(self.image, OwnImage):
            write_seed(self.folder / "seed", self.image.user, new_key(self.folder / "key"))
        # The kernel ends QEMU when this process dies, even by kill -9.
        guard = [] if self.detach else ["setpriv", "--pdeathsig", "KILL"]
        with (self.folder / "qemu.log").open("w") as log:
            self.process = subprocess.Popen(
                [*guard, *self._command()],
                stdin=subprocess.DEVNULL if self.detach else subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        if isinstance(self.image, OwnImage):
            if megabytes and megabytes < self.image.least_mb:
                self._tell(f"block_resize root {self.image.least_mb}M")
            self.resume()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def console(self) -> Path:
        return self.folder / "console.log"

    @property
    def address(self) -> Address:
        image = self.image
        if isinstance(image, OwnImage):
            usual = (Path.home() / ".ssh" / name for name in ("id_ed25519", "id_rsa"))
            keys = (self.folder / "key", *([image.identity] if image.identity else usual))
            hosts = (self.folder / "known_hosts",)
            return Address("127.0.0.1", self.port, image.user, keys, hosts, bool(image.identity))
        keys, hosts = (image.client_key,), (image.known_hosts,)
        return Address("127.0.0.1", self.port, "root", keys, hosts, identities_only=True)

    def connect(self, prompts: Prompts | None = None) -> SshHost:
        host, image = SshHost(self.address, prompts or Prompts()), self.image
        host.guest, host.login.advice = self, ""
        if isinstance(image, OwnImage):
            # The port is our own QEMU's, so whichever key answers first is the guest's.
            host.login.trust_first_key = True
        elif not image.counts_connections:
            host.login.pacing = Unpaced()

        def has_started() -> bool:
            if self.process.poll() is not None:
                log = (self.folder / "qemu.log").read_text(errors="replace")
                raise TargetError(f"QEMU stopped: {last_line(log.replace('(qemu)', ''))}")
            return bool(read_boot_id(host))

        try:
            reconnect(host, _START_SECONDS, Stop(), has_started)
        except LoginRefused:
            raise
        except Unreachable:
            advice = "Try `mitbench lab build --rebuild`"
            if isinstance(image, OwnImage):
                advice = "It must boot by BIOS, use DHCP and start sshd; try another `disk`"
            console = last_line(self.console.read_text(errors="replace"))
            raise TargetError(
                f"the guest did not start (its console ends: {console}). {advice}"
            ) from None
        if isinstance(image, OwnImage):
            host.run(AWAIT_CLOUD_INIT, what="wait for cloud-init", timeout=_START_SECONDS)
        return host

    def reset(self) -> None:
        self._tell("system_reset")

    def pause(self) -> None:
        self._tell("stop")

    def resume(self) -> None:
        self._tell("cont")

    def _tell(self, command: str) -> None:
        if self.process.stdin:
            with suppress(BrokenPipeError):
                os.write(self.process.stdin.fileno(), f"{command}\n".encode())

    def wait_for_power_off(self) -> None:
        try:
            self.process.wait(_START_SECONDS)
        except subprocess.TimeoutExpired:
            raise TargetError("the lab guest did not power off") from None

    def _drive(self) -> tuple[str, float | None]:
        """Also returns the disk's size in MB, where its format tells that plainly."""
        path = self.image.disk
        try:
            with path.open("rb") as disk:
                header, length = disk.read(32), disk.seek(0, os.SEEK_END)
        except OSError as error:
            raise TargetError(f"cannot read the image {path}: {error.strerror}") from None
        kind = {b"QFI\xfb": "qcow2", b"KDMV": "vmdk", b"<<< ": "vdi"}.get(header[:4], "raw")
        size = {"raw": length, "qcow2": int.from_bytes(header[24:])}.get(kind)
        return self._overlay(path, kind, "root"), size and size / (1 << 20)

    def _overlay(self, path: Path, kind: str, name: str) -> str:
        file, snapshot = _escaped(path), "off" if self.keep_changes else "on"
        return f"file={file},format={kind},if=none,id={name},cache=unsafe,snapshot={snapshot}"

    def _command(self) -> list[str]:
        machine, closed = self.machine, "off" if self.machine.network else "on"
        forwards = [f"tcp:127.0.0.1:{self.port}-:22"]
        if port := machine.forward:
            forwards += [f"{protocol}:127.0.0.1:{port}-:{port}" for protocol in ("tcp", "udp")]
        options = {
            "-display": "none",
            "-monitor": "none" if self.detach else "stdio",
            "-serial": f"file:{self.console}",
            "-drive": self.drive,
            **machine.options(self.platform),
            "-nic": ",hostfwd=".join([f"user,model=virtio-net-pci,restrict={closed}", *forwards]),
        }
        arguments = [word for option in options.items() for word in option]
        if isinstance(self.image, OwnImage):
            # QEMU shows a folder as a FAT disk. The guest stands still until its own has grown.
            seed = f"file.driver=vvfat,file.dir={_escaped(self.folder / 'seed')},file.label=cidata"
            arguments += ["-S", "-drive", f"{seed},format=raw,if=none,id=seed,readonly=on"]
            arguments += ["-device", "virtio-blk-pci,drive=seed"]
        else:
            # The root disk is 1, and starts the guest only while it is being built.
            orders = (3 if self.keep_changes else 0, 2)
            for disk, order in zip(self.image.spare_disks, orders, strict=True):
                if disk.exists():
                    arguments += ["-drive", self._overlay(disk, "raw", disk.stem), "-device"]
                    arguments += [f"virtio-blk-pci,drive={disk.stem},bootindex={order}"]
            # The bundled guest sets up a route only then, so that without one nothing waits.
            arguments += ["-smbios", "type=1,version=online"] * machine.network
        arguments += [*self.platform.arguments, *machine.extra_arguments]
        return [self.platform.program, "-nodefaults", *arguments]


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
