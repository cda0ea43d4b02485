"""Connects to an sshd that may be about to start, and notices at once when it has.

One attempt would be slow, since the kernel repeats a lost SYN ever more rarely. So attempts overlap
until one is accepted. No more follow then, as sshd would count each as a failed login.
"""

import itertools
import math
import selectors
import socket
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any

PAUSE = 0.5
Place = tuple[socket.AddressFamily, tuple[Any, ...]]
"""One of a name's addresses."""


@dataclass(frozen=True)
class _Attempt:
    link: socket.socket
    place: Place
    began: float


class Knocker:
    def __init__(self, host: str, port: int) -> None:
        self.host, self.port = host, port
        self.last_good: Place | None = None
        self.quickest_greeting = math.inf

    def connect(self, patience: float) -> socket.socket:
        """The first connection on which the host speaks."""
        found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        places = sorted(((one[0], one[4]) for one in found), key=lambda one: one != self.last_good)
        deadline, turns = time.monotonic() + patience, itertools.cycle(places)
        failed: set[Place] = set()
        with ExitStack() as links, selectors.DefaultSelector() as waiting:
            while (left := deadline - time.monotonic()) > 0:
                try:
                    if not any(self._is_enough(key.data) for key in waiting.get_map().values()):
                        place = next(turns)
                        link = links.enter_context(socket.socket(place[0]))
                        waiting.register(link, selectors.EVENT_READ, _begin(link, place))
                    for key, _ in waiting.select(min(PAUSE, left)):
                        place = key.data.place
                        waiting.unregister(key.fileobj)
                        return self._take(key.data)
                except OSError:
                    failed.add(place)
                    if failed == set(places):
                        raise
        raise TimeoutError("timed out")

    def _is_enough(self, attempt: _Attempt) -> bool:
        try:
            peer = attempt.link.getpeername()[0]
        except OSError:
            return False
        # A port forwarder, such as QEMU's, accepts even while the host behind it is down.
        is_overdue = time.monotonic() - attempt.began > 2 * self.quickest_greeting
        return not (is_overdue and ip_address(peer).is_loopback)

    def _take(self, attempt: _Attempt) -> socket.socket:
        if not attempt.link.recv(1, socket.MSG_PEEK):
            raise ConnectionResetError(0, "the connection closed")
        self.last_good = attempt.place
        self.quickest_greeting = min(self.quickest_greeting, time.monotonic() - attempt.began)
        link = attempt.link.dup()
        link.setblocking(True)
        # Nagle's algorithm adds 40 ms to every command.
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return link


def _begin(link: socket.socket, place: Place) -> _Attempt:
    link.setblocking(False)
    with suppress(BlockingIOError):
        link.connect(place[1])
    return _Attempt(link, place, time.monotonic())
