"""A host reached over SSH, as root or through sudo."""

import select
import threading
from contextlib import suppress

import paramiko

from mitbench.errors import TargetError, Unreachable
from mitbench.hosts.host import Host, Prompts, Running
from mitbench.hosts.ssh_config import Address
from mitbench.hosts.ssh_login import LINK_ERRORS, TIMEOUT, Login
from mitbench.stop import POLL_SECONDS

# Only by sending something does a client learn that its peer has rebooted.
_KEEPALIVE_SECONDS = 15
# The password comes first on stdin, then "go". If sudo does not take it, `read` does.
_WITH_PASSWORD = """sudo -S -k -p '' sh -c 'read a; [ "$a" = go ] || read a; exec sh'"""


class SshHost(Host):
    def __init__(self, address: Address, prompts: Prompts) -> None:
        self.login = Login(address, prompts)
        self.root_shell: str | None = None
        self.root_preamble = b""

    def open(self, patience: float | None = None) -> None:
        self.login.open(patience or TIMEOUT).set_keepalive(_KEEPALIVE_SECONDS)
        if self.root_shell is None:
            found = self.run('[ "$(id -u)" = 0 ] && echo root || sudo -n sh -c :')
            self.has_root = found.status == 0
            self.root_shell = "sh" if found.stdout == "root\n" else "sudo -n sh"

    def ask_for_root(self) -> None:
        if self.has_root or "password" not in self.run("sudo -n true").stderr:
            return
        password = self.login.prompts.secret(f"sudo password for {self.login.address}")
        if password is None:
            return
        # Tried alone first, or sudo would take the lines of a script for further guesses.
        trial = self._talk("sudo -S -k -p '' echo accepted", f"{password}\n".encode())
        if b"accepted" not in b"".join(stdout for stdout, _ in trial):
            raise TargetError(f"sudo on {self.login.address} refuses that password")
        self.root_shell, self.root_preamble = _WITH_PASSWORD, f"{password}\ngo\n".encode()
        self.has_root = True

    def close(self) -> None:
        self.login.close()

    def _start(self, script: bytes, root: bool) -> Running:
        # The login shell may be fish or tcsh, so it gets to read little but "sh".
        if root and self.root_shell:
            return self._talk(self.root_shell, self.root_preamble + script)
        return self._talk("sh", script)

    def _talk(self, command: str, stdin: bytes) -> Running:
        transport = self.login.transport
        if transport is None or not transport.is_active():
            raise Unreachable("the connection was lost")
        try:
            channel = _execute(transport, command, stdin)
            try:
                status = yield from _drain(channel)
            finally:
                with suppress(*LINK_ERRORS):
                    channel.close()
        except LINK_ERRORS:
            status = -1
        if status < 0:
            self.close()
            raise Unreachable("the connection was lost")
        return status


def _execute(transport: paramiko.Transport, command: str, stdin: bytes) -> paramiko.Channel:
    # paramiko waits without limit for the answer to exec_command.
    watchdog = threading.Timer(TIMEOUT, transport.close)
    watchdog.start()
    try:
        channel = transport.open_session(timeout=TIMEOUT)
        channel.exec_command(command)
        channel.sendall(stdin)
        channel.shutdown_write()
    finally:
        watchdog.cancel()
    return channel


def _drain(channel: paramiko.Channel) -> Running:
    """Read both streams as they come: they share one window, and a full one blocks the other."""
    while True:
        ended = channel.closed or (channel.eof_received and channel.exit_status_ready())
        stdout = channel.recv(1 << 20) if channel.recv_ready() else b""
        stderr = channel.recv_stderr(1 << 20) if channel.recv_stderr_ready() else b""
        if not stdout and not stderr:
            if ended:
                return channel.recv_exit_status()
            if channel.eof_received:
                channel.status_event.wait(POLL_SECONDS)
            else:
                _wait_for(channel)
        yield stdout, stderr


def _wait_for(channel: paramiko.Channel) -> None:
    # select() takes no descriptor above 1023, which a few hundred targets reach.
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    poller.poll(POLL_SECONDS * 1000)
