"""Waits for a host that is booting, or whose link has dropped."""

import time
from collections.abc import Callable

from mitbench.errors import Unreachable
from mitbench.hosts.host import Host
from mitbench.stop import Stop
from mitbench.text import duration

_RETRY_SECONDS = 0.3


def reconnect(
    host: Host, seconds: float, stop: Stop, ready: Callable[[], bool] = lambda: True
) -> None:
    """Open `host` again and again, until that works and it is `ready`."""
    start = time.monotonic()
    while True:
        stop.check()
        waited = time.monotonic() - start
        try:
            # Short tries notice the host soon; longer ones later on suit a slow host.
            host.open(patience=2 + waited / 20)
            if ready():
                return
            reason = Unreachable("it has not finished shutting down")
        except Unreachable as error:
            reason = error
        if time.monotonic() - start > seconds:
            raise type(reason)(f"gave up after {duration(seconds)}: {reason}")
        stop.sleep(_RETRY_SECONDS)
