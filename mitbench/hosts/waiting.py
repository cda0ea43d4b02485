"""Waits for a host that is booting, or whose link has dropped."""

import time
from collections.abc import Callable
from contextlib import suppress

from mitbench.errors import Unreachable
from mitbench.hosts.host import Host
from mitbench.hosts.pacing import WINDOW_SECONDS
from mitbench.stop import Stop
from mitbench.text import duration

_RETRY_SECONDS = 0.5
# A guest that boots again and again never stops printing.
_MOST_EXTENSIONS = 5


def reconnect(host: Host, seconds: float, stop: Stop, ready: Callable[[], bool]) -> None:
    """Until `host` is `ready`. A guest gets more time for as long as its console moves."""
    start = time.monotonic()
    deadline, printed = start + seconds, _printed(host)
    while True:
        stop.check()
        try:
            if ask(host, ready, stop):
                return
            reason = Unreachable("it has not finished shutting down")
        except Unreachable as error:
            host.close()
            reason = error
        now = time.monotonic()
        if printed != (printed := _printed(host)):
            deadline = min(now + seconds, start + seconds * _MOST_EXTENSIONS)
        # The last attempt comes at the deadline or soon after, unless refused logins forbid that.
        if now > deadline or now + host.seconds_to_wait() > deadline + WINDOW_SECONDS:
            raise type(reason)(f"gave up after {duration(now - start)}: {reason}")
        stop.sleep(min(_RETRY_SECONDS, deadline - now))


def ask(host: Host, question: Callable[[], bool], stop: Stop) -> bool:
    """Over the connection that there is, or else a new one."""
    with suppress(Unreachable):
        return question()
    host.open(stop)
    return question()


def _printed(host: Host) -> int:
    return host.guest.console.stat().st_size if host.guest else 0
