"""A host reached over SSH, as root or through sudo."""

import select
import threading
from contextlib import suppress

import paramiko

from mitbench.errors import Unreachable
from mitbench.hosts.host import Host, Prompts, Running
from mitbench.hosts.ssh_config import Address
from mitbench.hosts.ssh_login import LINK_ERRORS, TIMEOUT, Login
from mitbench.stop import POLL_SECONDS

_KEEPALIVE_SECONDS = 60


class SshHost(Host):
    def __init__(self, address: Address, prompts: Prompts) -> None:
        self.login = Login(address, prompts)
        self.root_shell: str | None = None

    def open(self, patience: float | None = None) -> None:
        self.login.open(patience or TIMEOUT).set_keepalive(_KEEPALIVE_SECONDS)
        if self.root_shell is None:
            found = self.run('[ "$(id -u)" = 0 ] && echo root || sudo -n sh -c :')
            self.has_root = found.status == 0
            self.root_shell = "sh" if found.stdout == "root\n" else "sudo -n sh"

    def close(self) -> None:
        self.login.close()

    def _start(self, script: bytes, root: bool) -> Running:
        transport = self.login.transport
        if transport is None or not transport.is_active():
            raise Unreachable("the connection was lost")
        try:
            # The login shell may be fish or tcsh, so it gets to read nothing but "sh".
            channel = _execute(transport, (root and self.root_shell) or "sh", script)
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
                select.select([channel], [], [], POLL_SECONDS)
        yield stdout, stderr
