"""Opens the TCP connection to an sshd, and waits for its greeting."""

import socket
import time
from contextlib import suppress
from typing import Any

from mitbench.stop import POLL_SECONDS, Stop

CONNECT_SECONDS = 10.0
# An abandoned connection still costs a slow host a process, and counts as a failed login. But a
# port forwarder accepts even while the host behind it is down, so the wait has to end.
GREETING_SECONDS = 30.0


class Dialer:
    def __init__(
        self, host: str, port: int, source: str | None = None, family: int = socket.AF_UNSPEC
    ) -> None:
        self.host, self.port, self.source, self.family = host, port, source, family
        self.last_good: tuple[Any, ...] | None = None

    def connect(self, stop: Stop) -> socket.socket:
        """Tries the name's addresses one after another. Raises OSError."""
        found = socket.getaddrinfo(self.host, self.port, self.family, socket.SOCK_STREAM)
        *others, last = sorted(found, key=lambda one: one[4] != self.last_good)
        for family, *_, address in others:
            with suppress(OSError):
                return self._connect(family, address, stop)
        return self._connect(last[0], last[4], stop)

    def _connect(self, family: int, address: tuple[Any, ...], stop: Stop) -> socket.socket:
        with socket.socket(family) as link:
            link.settimeout(CONNECT_SECONDS)
            if self.source:
                try:
                    link.bind((self.source, 0))
                except OSError as error:
                    raise OSError(f"BindAddress {self.source}: {error.strerror}") from None
            link.connect(address)
            # Nagle's algorithm adds 40 ms to every command.
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await_greeting(link, stop)
            self.last_good = address
            return link.dup()


def await_greeting(link: socket.socket, stop: Stop) -> None:
    """Returns once there is something to read, and reads nothing."""
    deadline = time.monotonic() + GREETING_SECONDS
    link.settimeout(POLL_SECONDS)
    while time.monotonic() < deadline:
        stop.check()
        with suppress(TimeoutError):
            if not link.recv(1, socket.MSG_PEEK):
                raise ConnectionResetError(0, "the connection closed")
            link.settimeout(None)
            return
    raise TimeoutError(f"no greeting within {GREETING_SECONDS:.0f} s")
