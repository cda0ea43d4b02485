"""One machine's part in a run: made ready, claimed and set up, and in the end restored."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from mitbench.errors import TargetError, Undone, Unreachable
from mitbench.hosts.facts import is_this_machine
from mitbench.runner.booting import boot_files, record_boot_undo
from mitbench.runner.checks.preflight import inspect_again
from mitbench.runner.context import Context
from mitbench.runner.hooks import record_after_hook, run_hook
from mitbench.runner.knobs import stock_files
from mitbench.runner.packages import install
from mitbench.runner.settings import record_stock_values
from mitbench.runner.tags import Kind, sweep_script
from mitbench.runner.undo.owner import Owner
from mitbench.runner.undo.restore import NotRestored, differences, restore
from mitbench.stop import Interrupted
from mitbench.text import about


class Station:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.owner: Owner | None = None
        self.boot_files: dict[str, str] | None = None

    def recover(self) -> None:
        self.context.link.recover()

    def make_ready(self) -> None:
        """Clears what a dead run left and installs what was asked for."""
        found, voice = self.context.found, self.context.voice
        # The connection has been idle while other targets ran, or while the user was asked.
        if not self.context.link.answers():
            self.recover()
        if found.leftover:
            voice.say(f"restoring what {found.leftover} left")
            # If another run has cleared it meanwhile and has begun, the checks will say so.
            with suppress(Undone):
                restore(found.record.folder, found.leftover, self.context.link)
            self._inspect_again(found.may_install)
        found = self.context.found
        if found.to_install and not found.problems:
            packages = " ".join(found.to_install)
            voice.doing(f"installing {packages}")
            install(found.host, found.to_install, self.context.abandon)
            voice.say(
                f"installed {packages}. That is the one change that stays; no new service runs"
            )
            self._inspect_again(may_install=False)
        if problems := self.context.found.problems:
            raise TargetError(about(found.role, problems[0]))

    def _inspect_again(self, may_install: bool) -> None:
        found = self.context.link.persist(partial(inspect_again, self.context.found, may_install))
        self.context = replace(self.context, found=found)

    def set_up(self, owner: Owner) -> None:
        """Half a set-up cannot be trusted, so after a lost link it is undone and begun again."""
        context, self.owner = self.context, owner
        for tries_left in (2, 1, 0):
            try:
                context.record.claim(self.owner)
                self._set_up()
                return
            except Unreachable as error:
                if not tries_left:
                    raise
                context.voice.warn(f"{error}; starting over")
                self.recover()
                with suppress(Undone):
                    restore(context.record.folder, owner, context.link)

    def _set_up(self) -> None:
        context, found = self.context, self.context.found
        lasting = found.target.after or found.changes_system
        lasting = lasting or any(config.teardown for config in context.matrix.configs.values())
        if lasting and found.host.has_root and not is_this_machine(found.facts.boot_id):
            context.fallback.install()
        record_after_hook(context)
        run_hook(context, "before", {})
        self._prepare()
        if found.method:
            self.boot_files = self.boot_files or boot_files(context)
            record_stock_values(context, stock_files(found))
            record_boot_undo(context, found.method)

    def _prepare(self) -> None:
        """What this kind of machine adds to the set-up."""
        self._record_sweep()

    def _record_sweep(self) -> None:
        sweep = sweep_script(self.context.tag + Kind.ANY)
        self.context.record.change("start processes", name="kill", undo=sweep)

    def restore(self) -> None:
        context, found, voice = self.context, self.context.found, self.context.voice
        # A guest is thrown away with its disk.
        if self.owner is None or found.target.qemu:
            return
        voice.doing("restoring")
        try:
            after = restore(context.record.folder, self.owner, context.link)
        except Undone:
            # Another run has the machine, so it was free or restored. That record is not ours.
            return
        changes = [*differences(found.facts, after), *self._changed_boot_files()]
        for change in changes:
            voice.warn(change)
        if found.method:
            files = "" if changes else ", and its boot files are as they were"
            voice.say(f"restored: it runs its stock command line{files}")

    def _changed_boot_files(self) -> list[str]:
        if (before := self.boot_files) is None:
            return []
        try:
            now = self.context.link.persist(partial(boot_files, self.context))
        except (TargetError, Interrupted) as error:
            reason = f"its boot files could not be checked: {str(error) or 'interrupted'}"
            raise NotRestored(reason, self.context.record.folder, may_have_flags=False) from None
        return [
            f"{name} is not as it was before the run. mitbench has taken out its own part, and "
            "has kept what someone else changed"
            for name in sorted({name for name, _ in before.items() ^ now.items()})
        ]
