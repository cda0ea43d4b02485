"""Getting a target back, after a reboot or a lost connection; by its power switch if need be."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from mitbench.boot.reboot import inhibitors, is_up, start_reboot
from mitbench.errors import LoginRefused, TargetError, Unreachable
from mitbench.events import Reporter
from mitbench.hosts.host import Host
from mitbench.hosts.local import LocalHost
from mitbench.hosts.waiting import ask, reconnect
from mitbench.matrix.machines import Target
from mitbench.runner.job import Job, run_job
from mitbench.runner.strict import strict
from mitbench.stop import Stop
from mitbench.text import duration, last_line

_LAST_CALL_SECONDS = 10

Outcome = TypeVar("Outcome")


class Silent(TargetError):
    """The target has not answered in all the time that it was given."""

    code = "silent"


class KeepsDropping(TargetError):
    """The target comes back, but is lost again each time before anything is gained."""

    code = "keeps-dropping"


@dataclass
class Link:
    """The way to one host."""

    host: Host
    target: Target
    folder: Path
    """Where `power_cycle` runs, on the controller."""
    reporter: Reporter
    abandon: Stop
    given_up: bool = False
    power_cycles: int = 0

    def reboot(self, script: str) -> None:
        self._wait(start_reboot(self.host, script))

    def await_inhibitors(self, stop: Stop) -> str | None:
        """Returns what still blocks a shutdown after `idle_timeout`."""
        deadline, has_said = time.monotonic() + self.target.idle_timeout, False
        while (found := inhibitors(self.host)) and time.monotonic() < deadline:
            if not has_said:
                self.reporter.say("waiting", f"waiting for {found[0]}, which blocks a shutdown")
                has_said = True
            if stop.requested:
                break
            time.sleep(2)
        return found[0] if found else None

    def recover(self) -> None:
        self._wait(partial(is_up, self.host))

    def answers(self) -> bool:
        """Whether it is up now, over the connection that there is or else a new one."""
        with suppress(Unreachable):
            return ask(self.host, partial(is_up, self.host), self.abandon)
        return False

    def retry(
        self,
        attempt: Callable[[], Outcome],
        limit: int = 5,
        recover: Callable[[], None] | None = None,
        progress: Callable[[], int] = int,
    ) -> Outcome:
        """Tries again after each lost link, until `limit` in a row bring no `progress`."""
        losses, reached = 0, progress()
        while True:
            try:
                return attempt()
            except Unreachable as error:
                self.reporter.warn("link-lost", f"{error}; waiting for it")
                (recover or self.recover)()
                losses = losses + 1 if reached == (reached := progress()) else 0
                if losses == limit:
                    raise KeepsDropping(f"lost it {limit} times in a row: {error}") from None

    def _wait(self, ready: Callable[[], bool]) -> None:
        # Ctrl-C does not end this: the restore needs the host to be up as well.
        seconds = _LAST_CALL_SECONDS if self.given_up else self.target.reboot_timeout
        may_cycle = bool(self.target.power_cycle or self.host.guest) and not self.given_up
        while True:
            try:
                reconnect(self.host, seconds, self.abandon, ready)
                self.given_up = False
                return
            except Unreachable as error:
                # A host that refuses us is running, and a cut would only harm it.
                if not may_cycle or isinstance(error, LoginRefused):
                    self.given_up = True
                    raise Silent(f"it did not come back; {error}{self._advice()}") from None
            may_cycle = False
            self.reporter.say("power-cycle", f"silent for {duration(seconds)}; cycling its power")
            self._cycle_power()

    def _advice(self) -> str:
        if guest := self.host.guest:
            console = last_line(guest.console.read_text(errors="replace")) or "nothing"
            return (
                f". The guest's console, which the run folder keeps, ends with: {console}. If this "
                "machine is busy, raise `reboot_timeout`"
            )
        return ". Look at its console. If it only boots slowly, raise `reboot_timeout`"

    def _cycle_power(self) -> None:
        self.power_cycles += 1
        if self.target.power_cycle:
            job = Job(
                strict(self.target.power_cycle, cleans_up=True),
                self.target.hook_timeout,
                keep_children=True,
                what="run `power_cycle`",
            )
            if problem := run_job(LocalHost(self.folder), job, self.abandon).problem:
                self.reporter.warn("power-cycle", f"`power_cycle` failed: {problem}")
        elif self.host.guest:
            self.host.guest.reset()
