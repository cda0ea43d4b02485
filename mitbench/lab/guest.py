"""Runs a lab image under QEMU's software emulation, reachable on loopback alone."""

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

from mitbench.errors import TargetError, Unreachable
from mitbench.hosts.host import Prompts
from mitbench.hosts.ssh import SshHost
from mitbench.hosts.ssh_config import Address
from mitbench.hosts.waiting import reconnect
from mitbench.lab.tools import RUN_TOOLS, require
from mitbench.stop import Stop
from mitbench.text import last_line

_START_SECONDS = 600


@dataclass(frozen=True)
class Image:
    folder: Path

    @property
    def disk(self) -> Path:
        return self.folder / "disk.raw"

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
class Machine:
    cpus: int = 2
    memory_mb: int = 1024
    # A CPU that Meltdown affects, so that the kernel turns PTI on and the flags really act.
    cpu_model: str = "Haswell-v4"
    extra_arguments: Sequence[str] = ()

    @property
    def threads(self) -> int:
        """Two to a core where that divides, so that `nosmt` has something to turn off."""
        return 1 if self.cpus % 2 else 2


class Guest:
    """Starts on entry and is gone on exit. Its disk is a fresh overlay that has no name."""

    def __init__(
        self, image: Image, machine: Machine, *, keep_changes: bool = False, detach: bool = False
    ) -> None:
        self.image, self.machine = image, machine
        self.keep_changes, self.detach = keep_changes, detach

    def __enter__(self) -> Self:
        require(RUN_TOOLS)
        self.folder = Path(tempfile.mkdtemp(prefix="mitbench-guest-"))
        self.port = _free_port()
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
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def address(self) -> Address:
        return Address(
            "127.0.0.1",
            self.port,
            "root",
            identities=(self.image.client_key,),
            known_hosts=(self.image.known_hosts,),
            identities_only=True,
        )

    def connect(self) -> SshHost:
        host = SshHost(self.address, Prompts())
        host.reset = self._reset
        for _ in range(_START_SECONDS // 10):
            try:
                reconnect(host, 10, Stop())
                return host
            except Unreachable:
                if self.process.poll() is not None:
                    log = (self.folder / "qemu.log").read_text(errors="replace")
                    reason = last_line(log.replace("(qemu)", ""))
                    raise TargetError(f"QEMU stopped: {reason}") from None
        console = last_line((self.folder / "console.log").read_text(errors="replace"))
        raise TargetError(
            f"the lab guest did not start (its console ends: {console}). "
            "Try `mitbench lab build --rebuild`"
        )

    def _reset(self) -> None:
        if self.process.stdin:
            with suppress(BrokenPipeError):
                os.write(self.process.stdin.fileno(), b"system_reset\n")

    def wait_for_power_off(self) -> None:
        try:
            self.process.wait(_START_SECONDS)
        except subprocess.TimeoutExpired:
            raise TargetError("the lab guest did not power off") from None

    def _command(self) -> list[str]:
        machine = self.machine
        disk = str(self.image.disk).replace(",", ",,")
        snapshot = "off" if self.keep_changes else "on"
        options = {
            # QEMU keeps translated code across a reboot, and writing over it is slow. With the
            # default cache of 1 GB, unpacking the next kernel takes up to 30 s instead of 2.
            "-accel": "tcg,thread=multi,tb-size=64",
            "-cpu": machine.cpu_model,
            "-smp": f"{machine.cpus},cores={machine.cpus // machine.threads},"
            f"threads={machine.threads}",
            "-m": str(machine.memory_mb),
            "-display": "none",
            "-monitor": "none" if self.detach else "stdio",
            "-serial": f"file:{self.folder / 'console.log'}",
            "-drive": f"file={disk},format=raw,if=none,id=root,cache=unsafe,snapshot={snapshot}",
            "-device": "nvme,drive=root,serial=root,bootindex=1",
            "-nic": f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{self.port}-:22",
        }
        arguments = [word for option in options.items() for word in option]
        return ["qemu-system-x86_64", "-nodefaults", *arguments, *machine.extra_arguments]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
