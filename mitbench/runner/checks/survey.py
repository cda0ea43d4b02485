"""Reaches all the machines that the targets need, and inspects them."""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from mitbench.errors import TargetError, Undone, Unreachable
from mitbench.hosts.facts import Facts, read_facts
from mitbench.hosts.host import Host, Prompts
from mitbench.matrix.machines import Qemu, Target
from mitbench.matrix.model import Matrix
from mitbench.runner.checks import sharing
from mitbench.runner.checks.preflight import inspect
from mitbench.runner.checks.services import find_services
from mitbench.runner.connect import WAIT_SECONDS, connect, start_guest
from mitbench.runner.events import Emit, Notice
from mitbench.runner.inspection import HYPERVISOR, Inspection, Rig
from mitbench.runner.link import Link
from mitbench.runner.undo.claim import StateFolder
from mitbench.runner.undo.record import UndoRecord
from mitbench.runner.undo.restore import needs_reboot, restore
from mitbench.stop import Stop
from mitbench.text import about

_AT_ONCE = 16


@dataclass(frozen=True)
class Purpose:
    consent: Callable[[str, Target, str], None] | None = None
    """For a command that may change machines. Given a machine's title, its keys and how it is to
    be rebooted, it raises InputError unless that is allowed."""
    resuming: str | None = None
    """The id of the run."""
    may_install: bool = False
    choose_configs: Callable[[dict[str, Facts]], Matrix] | None = None
    """For a study that must see the targets first."""
    is_a_search: bool = False


@contextmanager
def survey(
    matrix: Matrix, names: list[str], prompts: Prompts, emit: Emit, purpose: Purpose
) -> Iterator[dict[str, Rig | TargetError]]:
    """The connections last as long as the context."""
    with ExitStack() as stack:
        results: dict[str, Rig | TargetError] = {}
        # One at a time, since a login may ask a question.
        for name in names:
            try:
                results[name] = _Caller(name, matrix, prompts, emit, purpose, stack).rig()
            except TargetError as error:
                results[name] = error
        rigs = [rig for rig in results.values() if isinstance(rig, Rig)]
        if purpose.choose_configs and rigs:
            matrix = purpose.choose_configs({rig.name: rig.machines[0].facts for rig in rigs})
            for rig in rigs:
                rig.machines[0].matrix = matrix
                if rig.hypervisor:
                    rig.hypervisor.matrix = matrix.of_hypervisor()
        sharing.tell_twins_apart(rigs)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            each = pool.map if len(rigs) > 1 else map
            inspected = each(lambda rig: _inspect(rig, matrix, purpose), rigs)
            results |= zip((rig.name for rig in rigs), inspected, strict=True)
        sharing.check_pools(rigs)
        yield results


def _inspect(rig: Rig, matrix: Matrix, purpose: Purpose) -> Rig | TargetError:
    try:
        for found in rig.everything:
            inspect(found, purpose.resuming)
        find_services(rig, matrix)
    except TargetError as error:
        return error
    return rig


@dataclass
class _Caller:
    name: str
    matrix: Matrix
    prompts: Prompts
    emit: Emit
    purpose: Purpose
    stack: ExitStack

    def rig(self) -> Rig:
        matrix, target = self.matrix, self.matrix.targets[self.name]
        hypervisor = None
        if target.hypervisor:
            part = matrix.of_hypervisor()
            hypervisor = self._call(HYPERVISOR, target.hypervisor.as_target(), part)
        clients = {
            name: self._call(
                f"client {name}", matrix.clients[name].as_target(), matrix.of_client(name)
            )
            for name in matrix.clients_used
        }
        for client in clients.values():
            client.is_client = True
        if target.qemu:
            guests = matrix.guests_of(target.qemu)
            machines = [self._start(target, *guest, alone=len(guests) == 1) for guest in guests]
        else:
            machines = [self._call_target(target, hypervisor)]
        return Rig(self.name, machines, hypervisor, clients)

    def _say(self, text: str) -> None:
        self.emit(Notice(self.name, text))

    def _call_target(self, target: Target, hypervisor: Inspection | None) -> Inspection:
        try:
            return self._call("", target, self.matrix)
        except Unreachable as error:
            owner = hypervisor and hypervisor.record.folder.owner()
            if not (hypervisor and owner):
                raise
            folder, consent = hypervisor.record.folder, self.purpose.consent
            if not (consent and owner.has_ended(self.purpose.resuming, folder.signs(owner))):
                raise TargetError(f"{error}. It may have been stopped by {owner}") from None
        # The guest can be checked only once it is up, so these questions come before the checks.
        if hypervisor.matrix.needs_reboot or needs_reboot(folder):
            consent(hypervisor.title, hypervisor.target, f"to restore it after {owner}")
        if self.matrix.needs_reboot:
            consent(self.name, target, "for this run, once its hypervisor has started it")
        self._say(f"restoring its hypervisor after {owner}, which starts it again")
        link = Link(hypervisor.host, hypervisor.target, self.matrix.file.parent, self._say, Stop())
        try:
            hypervisor.facts = restore(folder, owner, link)
        except Undone:
            raise TargetError(f"its hypervisor has become busy with {folder.owner()}") from None
        return self._call("", target, self.matrix, target.reboot_timeout)

    def _call(self, role: str, target: Target, part: Matrix, wait: float = 0) -> Inspection:
        wait = wait or (WAIT_SECONDS if self.purpose.resuming else 0)
        try:
            host = self.stack.enter_context(connect(target, part, self.prompts, wait))
            found = self._meet(role, target, part, host)
        except TargetError as error:
            raise type(error)(about(role, str(error))) from None
        found.port = target.port or 20000 + secrets.randbelow(10000)
        return found

    def _start(self, target: Target, qemu: Qemu, part: Matrix, alone: bool) -> Inspection:
        from mitbench.lab.guest import free_port

        own, port = target.model_copy(update={"qemu": qemu}), free_port()
        forward = port if part.clients_used else None
        host = self.stack.enter_context(start_guest(own, part, self.prompts, self._say, forward))
        found = self._meet("" if alone else f"guest of {next(iter(part.configs))}", own, part, host)
        found.port = port
        return found

    def _meet(self, role: str, target: Target, part: Matrix, host: Host) -> Inspection:
        facts, configs = read_facts(host), part.configs.values()
        other_users = {one.user for one in part.workloads.values()} - {None, facts.user}
        wants_root = (
            part.needs_reboot or part.knobs or any(config.changes_settings for config in configs)
        )
        if wants_root or self.purpose.may_install or (configs and other_users):
            host.ask_for_root()
        found = Inspection(
            self.name, role, target, part, host, facts, UndoRecord(StateFolder.of(host))
        )
        found.may_install, found.is_searched = self.purpose.may_install, self.purpose.is_a_search
        return found
