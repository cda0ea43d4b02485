"""Connects to an sshd that may be about to start, and notices at once when it has."""

import itertools
import selectors
import socket
import time
from contextlib import ExitStack, suppress


def knock(host: str, port: int, patience: float, pause: float) -> socket.socket:
    """The first connection on which the host speaks. Another is begun after each `pause`.

    One alone would be slow: the kernel repeats a lost SYN ever more rarely, and a port forwarder
    accepts a connection even while the host behind it is down.
    """
    addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    deadline, failures = time.monotonic() + patience, 0
    with ExitStack() as links, selectors.DefaultSelector() as waiting:
        for family, kind, _, _, address in itertools.cycle(addresses):
            if (left := deadline - time.monotonic()) <= 0:
                break
            try:
                link = links.enter_context(socket.socket(family, kind))
                link.setblocking(False)
                with suppress(BlockingIOError):
                    link.connect(address)
                waiting.register(link, selectors.EVENT_READ, link)
                for key, _ in waiting.select(min(pause, left)):
                    waiting.unregister(key.data)
                    if not key.data.recv(1, socket.MSG_PEEK):
                        raise ConnectionResetError(0, "the connection closed")
                    return _ready(key.data.dup())
            except OSError:
                failures += 1
                if failures >= len(addresses):
                    raise
    raise TimeoutError("timed out")


def _ready(link: socket.socket) -> socket.socket:
    link.setblocking(True)
    # Nagle's algorithm adds 40 ms to every command.
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return link
