"""Waits for a host that is booting, or whose link has dropped."""

import time
from collections.abc import Callable

from mitbench.errors import LoginRefused, Unreachable
from mitbench.hosts.host import Host
from mitbench.stop import Stop
from mitbench.text import duration

_RETRY_SECONDS = 0.3
_LONGEST_PAUSE = 120


def reconnect(
    host: Host, seconds: float, stop: Stop, ready: Callable[[], bool] = lambda: True
) -> None:
    """Open `host` again and again, until that works and it is `ready`."""
    start, refusals = time.monotonic(), 0
    while True:
        stop.check()
        waited = time.monotonic() - start
        try:
            # Longer tries later on suit a slow host.
            host.open(patience=2 + waited / 20)
            if ready():
                return
            reason = Unreachable("it has not finished shutting down")
        except Unreachable as error:
            reason = error
        if (left := start + seconds - time.monotonic()) < 0:
            raise type(reason)(f"gave up after {duration(seconds)}: {reason}")
        # Failed logins get the controller banned, so they come ever more rarely.
        refusals = refusals + 1 if isinstance(reason, LoginRefused) else 0
        pause = min(3 ** (refusals - 1), _LONGEST_PAUSE) if refusals else _RETRY_SECONDS
        stop.sleep(min(pause, left))
