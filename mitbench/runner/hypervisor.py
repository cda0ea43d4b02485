"""A target's hypervisor: booted with a config's flags, while its guests are stopped."""

import threading
import time
from contextlib import suppress

from mitbench.errors import TargetError
from mitbench.hosts.facts import read_boot_id
from mitbench.kernel.cmdline import MARKER
from mitbench.matrix.plan import Slot
from mitbench.runner.booting import begin_slot
from mitbench.runner.context import Context
from mitbench.runner.job import Job, as_undo_step, run_job
from mitbench.runner.link import Link
from mitbench.runner.settings import take_back_config
from mitbench.runner.station import Station
from mitbench.runner.undo.owner import Owner
from mitbench.store.writer import Boot
from mitbench.text import duration


class HypervisorStation(Station):
    def __init__(self, context: Context, guest: Link) -> None:
        super().__init__(context)
        self.guest = guest
        assert guest.target.hypervisor
        self.commands = guest.target.hypervisor
        self.siblings = list(context.matrix.siblings_of(context.found.name).values())
        self.in_use, self.ended = threading.RLock(), threading.Event()

    def _job(self, script: str) -> Job:
        timeout, root = self.commands.hook_timeout, self.context.record.root
        return Job(script, timeout, root=root, keep_children=True, what="stop or start a guest")

    def _run(self, script: str) -> str | None:
        return self.context.run_command(self._job(script))

    def _step(self, script: str) -> str:
        return f"({as_undo_step(self._job(script))})"

    def _prepare(self) -> None:
        self._record_sweep()
        if not self.context.found.method:
            return
        # Both fail for a guest that is in that state already, as after an autostart. Whether ours
        # is up shows when it is restored. A sibling is stopped once more, to make sure.
        stop, start = (
            [f"{self._step(one)} || true"] for one in (self.commands.stop, self.commands.start)
        )
        for number, sibling in enumerate(self.siblings):
            down, up = self._step(sibling.stop), self._step(sibling.start)
            was_up = f'[ ! -e "$state/stopped-{number}" ] ||'
            stop.append(f"{was_up} {down} || true")
            start.append(f"{was_up} {up} || {{ {down} && {up}; }} || failed=yes")
        start.append('[ -z "${failed-}" ] || { echo "another guest did not start again"; exit 1; }')
        will_reboot = f"grep -qF {MARKER}= /proc/cmdline || exit 0"
        undo, late = "\n".join([will_reboot, *stop]), "\n".join(["failed=", *start])
        self.context.record.change("stop the guests", name="guests", undo=undo, late_undo=late)

    def set_up(self, owner: Owner) -> None:
        super().set_up(owner)
        threading.Thread(target=self._keep_alive, daemon=True).start()

    def _keep_alive(self) -> None:
        """Its fallback timer cannot see the jobs that run in the guest."""
        while not self.ended.wait(self.commands.fallback_timeout / 8):
            with self.in_use, suppress(TargetError):
                if not self.ended.is_set() and self.context.link.answers():
                    self.context.fallback.keep_alive()

    def boot(self, slot: Slot) -> Boot:
        with self.in_use:
            if self.context.found.method:
                self._stop_guests()
            boot = begin_slot(self.context, slot)
            self._start_guest()
            return boot

    def is_in(self, boot: Boot) -> bool:
        with self.in_use:
            return bool(read_boot_id(self.context.host) == boot.facts["hypervisor"]["boot_id"])

    def confirm_claim(self) -> None:
        with self.in_use:
            self.context.record.confirm()

    def end(self, slot: Slot) -> None:
        with self.in_use:
            take_back_config(self.context, slot)

    def _stop_guests(self) -> None:
        self.context.voice.doing("stopping the guest")
        # This also makes sure that the record which would start them again is still there.
        lines = [
            f'[ -e "$state/stopped-{n}" ] && again=yes || again=; : >"$state/stopped-{n}"\n'
            f'{self._step(sibling.stop)} 9>&- || [ -n "$again" ] || rm "$state/stopped-{n}"'
            for n, sibling in enumerate(self.siblings)
        ]
        timeout = 600 + len(lines) * self.commands.hook_timeout
        self.context.record.change("stop the guests", "\n".join(lines), timeout=timeout)
        problem = self._run(self.commands.stop)
        deadline = time.monotonic() + self.commands.hook_timeout
        while self.guest.answers():
            if problem:
                raise TargetError(f"the hypervisor's `stop` failed: {problem}")
            if time.monotonic() > deadline:
                waited = duration(self.commands.hook_timeout)
                raise TargetError(f"it still answers {waited} after the hypervisor's `stop`")
            self.context.fallback.keep_alive()
            self.context.abandon.sleep(1)

    def _start_guest(self) -> None:
        if self.guest.answers():
            return
        self.context.voice.doing("starting the guest")
        if problem := self._run(self.commands.start):
            self.context.voice.warn(
                f"`start` failed: {problem}. Waiting for the guest all the same"
            )
        self.context.fallback.keep_alive(silent_for=self.guest.target.reboot_timeout)
        self.guest.recover()

    def recover(self) -> None:
        with self.in_use:
            super().recover()
            if self.owner and self.context.found.method:
                self._start_guest()

    def restore(self) -> None:
        self.ended.set()
        with self.in_use:
            super().restore()
            # Someone else's restore may have taken the step that starts it.
            if self.owner and self.context.found.method and not self.guest.answers():
                with suppress(TargetError):
                    run_job(self.context.host, self._job(self.commands.start), self.context.abandon)
