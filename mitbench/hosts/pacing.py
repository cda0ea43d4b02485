"""Spaces out the connections to an SSH server, so that nothing there locks the controller out."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from mitbench.errors import LoginRefused, Unreachable
from mitbench.log import Log
from mitbench.stop import Stop

log = Log(__name__)

# `ufw limit` rejects the sixth connection in 30 s. The fifth is left to the user.
MOST_CONNECTIONS, WINDOW_SECONDS = 4, 31.0
# ufw counts a rejected connection twice, so its block ends only at under three in 30 s.
PAUSE_SECONDS = 10.5
# By default, fail2ban bans at the fifth failed login in 10 minutes.
MOST_REFUSALS, REFUSAL_WINDOW_SECONDS = 4, 610.0


class Pacing:
    def __init__(self) -> None:
        self.attempts: deque[float] = deque(maxlen=MOST_CONNECTIONS)
        self.refusals: deque[float] = deque(maxlen=MOST_REFUSALS)
        self.has_failed = False
        self.lock = threading.Lock()

    def seconds_to_wait(self, now: float) -> float:
        times = [now]
        if len(self.attempts) == MOST_CONNECTIONS:
            times.append(self.attempts[0] + WINDOW_SECONDS)
        if self.has_failed:
            times.append(self.attempts[-1] + PAUSE_SECONDS)
        if len(self.refusals) == MOST_REFUSALS:
            times.append(self.refusals[0] + REFUSAL_WINDOW_SECONDS)
        elif self.refusals:
            times.append(self.refusals[-1] + PAUSE_SECONDS * 3 ** (len(self.refusals) - 1))
        return max(times) - now

    def note(self, began: float, error: Unreachable | None) -> None:
        self.attempts.append(began)
        self.has_failed = error is not None
        if isinstance(error, LoginRefused):
            self.refusals.append(began)
        elif error is None:
            self.refusals.clear()

    @contextmanager
    def attempt(self, stop: Stop) -> Iterator[None]:
        """Waits until an attempt is due, and until no other is under way."""
        with stop.holding(self.lock):
            if seconds := self.seconds_to_wait(time.monotonic()):
                log.info("waiting %.1f s before the next connection", seconds)
                stop.sleep(seconds)
            began, failure = time.monotonic(), None
            try:
                yield
            except Unreachable as error:
                failure = error
                raise
            finally:
                self.note(began, failure)


class Unpaced(Pacing):
    """For a guest of mitbench's own that is known to count no connections."""

    def seconds_to_wait(self, now: float) -> float:
        return 0


def pacing_for(host: str, port: int) -> Pacing:
    """Shared by all who connect there, such as the targets that have one hypervisor."""
    # Many names for one loopback port are this machine itself, whose firewall lets loopback pass.
    is_loopback = host in ("localhost", "::1") or host.startswith("127.")
    return Pacing() if is_loopback else _shared(host.lower(), port)


@cache
def _shared(host: str, port: int) -> Pacing:
    return Pacing()
