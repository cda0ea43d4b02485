"""A host reached over SSH, as root or through sudo."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import paramiko

from mitbench.errors import TargetError, Unreachable
from mitbench.hosts.host import Host, Prompts, Running
from mitbench.hosts.ssh_config import Address
from mitbench.hosts.ssh_login import LINK_ERRORS, Login
from mitbench.hosts.ssh_shell import Shell
from mitbench.stop import Stop

# Only by sending something does a client learn that its peer has rebooted.
_KEEPALIVE_SECONDS = 15
# The password comes first on stdin, then "go". If sudo does not take it, `read` does.
_WITH_PASSWORD = """sudo -S -k -p '' sh -c 'read a; [ "$a" = go ] || read a; exec sh'"""


class SshHost(Host):
    def __init__(self, address: Address, prompts: Prompts) -> None:
        self.name = str(address)
        self.login = Login(address, prompts)
        self.root_shell: str | None = None
        self.root_preamble = b""
        self.idle_shells: dict[str, Shell] = {}
        self.attendant: Shell | None = None
        self.attendant_script: str | None = None

    def open(self, stop: Stop | None = None) -> None:
        self.close()
        self.login.open(stop or Stop()).set_keepalive(_KEEPALIVE_SECONDS)
        self.attend(self.attendant_script)
        if self.root_shell is None:
            found = self.run('[ "$(id -u)" = 0 ] && echo root || sudo -n sh -c :')
            self.has_root = found.status == 0
            self.root_shell = "sh" if found.stdout == "root\n" else "sudo -n sh"

    def seconds_to_wait(self) -> float:
        return self.login.pacing.seconds_to_wait(time.monotonic())

    def attend(self, script: str | None) -> None:
        if self.attendant:
            self.attendant.close()
        self.attendant, self.attendant_script = None, script
        if script:
            with self._link() as transport:
                self.attendant = Shell(transport, "sh", f"({script}\n); exit\n".encode())

    def ask_for_root(self) -> None:
        if self.has_root or "password" not in self.run("sudo -n true").stderr:
            return
        password = self.login.prompts.secret(f"sudo password for {self.login.address}")
        if password is None:
            return
        # Tried alone first, or sudo would take the lines of a script for further guesses.
        with self._link() as transport:
            trial = Shell(transport, "sudo -S -k -p '' echo accepted", f"{password}\n".encode())
            said = trial.rest()
        if b"accepted" not in said:
            raise TargetError(f"sudo on {self.login.address} refuses that password")
        self.root_shell, self.root_preamble = _WITH_PASSWORD, f"{password}\ngo\n".encode()
        self.has_root = True

    def close(self) -> None:
        self.login.close()
        self.idle_shells.clear()
        self.attendant = None

    def _start(self, script: bytes, root: bool) -> Running:
        # The login shell may be fish or tcsh, so it gets to read little but "sh".
        command, preamble = "sh", b""
        if root and self.root_shell:
            command, preamble = self.root_shell, self.root_preamble
        with self._link() as transport:
            shell = self.idle_shells.pop(command, None)
            if shell is None or shell.has_ended:
                shell = Shell(transport, command, preamble)
            try:
                status = yield from shell.run(script)
            except BaseException:
                shell.close()
                raise
        self.idle_shells[command] = shell
        return status

    @contextmanager
    def _link(self) -> Iterator[paramiko.Transport]:
        transport = self.login.transport
        try:
            if transport is None or not transport.is_active():
                raise EOFError
            yield transport
        except LINK_ERRORS:
            self.close()
            raise Unreachable("the connection was lost") from None
