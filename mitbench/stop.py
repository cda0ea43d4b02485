"""A request to stop, honoured only at points where stopping is safe."""

import time

POLL_SECONDS = 0.1


class Interrupted(Exception):
    """Raised where the work notices that it was asked to stop."""


class Stop:
    # A plain flag, because a signal handler may not take the lock inside threading.Event.
    requested = False

    def check(self) -> None:
        if self.requested:
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.check()
            time.sleep(min(left, POLL_SECONDS))
