"""Turns Ctrl-C, SIGTERM and a closed terminal into an orderly stop."""

import os
import signal
from contextlib import suppress
from typing import Self

from mitbench.stop import Stop

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PRESSES_TO_ABANDON = 3


class Signals:
    """Until `defer`, a signal ends the command at once: nothing has been changed yet."""

    def __init__(self) -> None:
        self.stop, self.abandon = Stop(), Stop()
        self.deferred = False
        self.received: list[int] = []

    def __enter__(self) -> Self:
        # Under nohup, SIGHUP is meant to be ignored.
        self.previous = {
            number: signal.signal(number, self._handle)
            for number in _SIGNALS
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
        }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self.previous.items():
            signal.signal(number, handler)

    def defer(self) -> None:
        self.deferred = True

    @property
    def exit_code(self) -> int | None:
        return 128 + self.received[0] if self.received else None

    def _handle(self, number: int, frame: object) -> None:
        if not self.deferred:
            raise SystemExit(128 + number)
        self.received.append(number)
        self.stop.request()
        presses = self.received.count(signal.SIGINT)
        if presses >= _PRESSES_TO_ABANDON:
            self.abandon.request()
            return
        text = "Stopping, and restoring the targets."
        if presses == _PRESSES_TO_ABANDON - 1:
            text = "Still restoring. One more Ctrl-C leaves the target as it is, flags and all."
        # Not print(): the signal may have arrived in the middle of one.
        with suppress(OSError):
            os.write(2, f"\n{text}\n".encode())
