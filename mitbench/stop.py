"""A request to stop, honoured only at points where stopping is safe."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

POLL_SECONDS = 0.1


class Interrupted(Exception):
    """Raised where the work notices that it was asked to stop."""


class Stop:
    def __init__(self, event: threading.Event | None = None) -> None:
        """`event` is a caller's way to make the request."""
        self.event, self.is_flagged = event, False

    def request(self) -> None:
        # A plain flag, because a signal handler may not take the lock inside threading.Event.
        self.is_flagged = True

    @property
    def requested(self) -> bool:
        return self.is_flagged or bool(self.event and self.event.is_set())

    def check(self) -> None:
        if self.requested:
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, POLL_SECONDS))

    @contextmanager
    def holding(self, lock: threading.Lock) -> Iterator[None]:
        """As `with lock`, but a request ends the wait for it."""
        while not lock.acquire(timeout=POLL_SECONDS):
            self.check()
        try:
            yield
        finally:
            lock.release()
