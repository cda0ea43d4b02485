"""Measures the trials that a scheduler asks for, on one testbed. However that ends, it restores."""

import logging
import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from shlex import join

from mitbench import probes
from mitbench.diagnostics import Diagnostic, error
from mitbench.errors import MitbenchError, TargetError, Undone
from mitbench.events import Position
from mitbench.hosts.facts import read_boot_id, read_facts
from mitbench.matrix.trial import Trial, TrialResult
from mitbench.runner import booting, settings
from mitbench.runner.checks.needs import check_needs
from mitbench.runner.hypervisor import Hypervisor
from mitbench.runner.job import Ending
from mitbench.runner.link import KeepsDropping, Silent
from mitbench.runner.machine import Machine, Role
from mitbench.runner.packages import install
from mitbench.runner.sites import assign_sites, make_folders
from mitbench.runner.testbed import Testbed
from mitbench.runner.undo.owner import Owner
from mitbench.runner.undo.restore import NotRestored, restore
from mitbench.runner.workload import WorkloadRunner
from mitbench.scheduling import Requirements, Scheduler
from mitbench.stop import Interrupted
from mitbench.store.writer import Boot, RunWriter
from mitbench.text import about
from mitbench.workloads import Output, Site
from mitbench.workloads.served import client_of

log = logging.getLogger(__name__)


class Executor:
    """It claims the machines at the first trial that is not stored, and outlasts lost links."""

    def __init__(self, testbed: Testbed, needs: Requirements, store: RunWriter) -> None:
        self.testbed, self.store, self.reporter = testbed, store, testbed.reporter
        self.matrix, self.deadline = needs.plan.matrix, math.inf
        self.knobs, self.stop = testbed.measured[0].checked.knobs, testbed.measured[0].stop
        self.reporter.pace.guess = needs.plan.trial_seconds(testbed.target)
        self.reporter.pace.restore_seconds = needs.plan.reboot_seconds(testbed.target)
        self.owner = Owner.here(store.info.id, needs.lasting or store.path, testbed.name)
        self.owner = replace(self.owner, lasting=needs.lasting is not None)
        outer = testbed.hypervisor
        self.hypervisor = Hypervisor(outer, testbed.measured[0].link) if outer else None
        self.runners: dict[Machine, dict[str, WorkloadRunner]] = {}
        self.is_claimed = self.is_kept = self.reached_end = self.is_complete = False
        self.errors: list[Diagnostic] = []
        self._give_cpus_to(None)

    def carry_out(self, scheduler: Scheduler) -> None:
        """Raises nothing: whatever goes wrong is this target's outcome, in `errors`."""
        try:
            self.is_complete = scheduler.run(self)
            self.reached_end = True
        except Interrupted:
            pass
        except Exception as failure:
            self.errors.append(describe_failure(failure, self.testbed.name))
        finally:
            self._restore()
        for machine in self.testbed.measured:
            self._keep_console(machine)
        self._give_cpus_to(None)
        self.reporter.finish("done" if self.is_complete else "ended with samples missing")

    def stored(self, trial: Trial) -> TrialResult:
        key, values, is_done, has_failures = (self.testbed.name, trial.round, trial.name), {}, True, False
        for name in trial.workloads_of(self.matrix):
            rows, by_boot = self.store.taken(*key, name), defaultdict(list)
            for number, value in rows:
                by_boot[number] += [] if value is None else [value]
            values[name] = max(by_boot.values(), key=len, default=[])
            taken = [value for _, value in rows]
            is_done = is_done and not trial.wants_more(self.matrix, name, taken)
            has_failures = has_failures or None in taken
        boot = self.store.last_boot(*key) or Boot(*key, {})
        knob, values = boot.facts.get("broken_knob"), {} if boot.problem else values
        return TrialResult(values, is_done, has_failures, boot.problem, knob, boot.facts)

    def measure(self, trial: Trial, position: Position) -> TrialResult:
        if not self.stored(trial).is_done:
            machine = self._machine_for(trial)
            self.reporter.pace.begin(position)
            _Turn(self, machine, trial).take()
            self.reporter.pace.end()
            self._keep_console(machine)
        return self.stored(trial)

    def keep(self, trial: Trial) -> list[str]:
        machine = self._machine_for(trial)
        if problem := self.begin(machine, trial).problem:
            raise TargetError(problem)
        self.stop.check()
        machine.record.take_back("timer", phase="late")
        self.is_kept = True
        knobs = machine.checked.knobs_of(trial)
        advice = [f"Set: {', '.join(knob.name for knob in knobs)}"]
        if wrapper := join(word for knob in knobs for word in knob.wrapper(machine.checked.view)):
            advice.append(f"Start your benchmark there, as root, with: {wrapper} COMMAND")
        scripts = filter(None, (knob.before_sample() for knob in knobs))
        return advice + [f"Before each sample: {script}" for script in scripts]

    def begin(self, machine: Machine, trial: Trial) -> Boot:
        if self.hypervisor is None:
            return booting.begin(machine, trial)
        outer = self.hypervisor.begin(trial)
        if outer.problem:
            facts = asdict(read_facts(machine.host))
            boot = replace(outer, facts=facts, problem=f"on the hypervisor, {outer.problem}")
        else:
            boot = booting.begin(machine, trial)
        facts = boot.facts | {"hypervisor": outer.facts}
        return replace(boot, facts=facts, idle=boot.idle and outer.idle)

    def is_in(self, machine: Machine, boot: Boot) -> bool:
        same = read_boot_id(machine.host) == boot.facts["boot_id"]
        return same and (self.hypervisor is None or self.hypervisor.is_in(boot))

    def end(self, machine: Machine, trial: Trial) -> None:
        settings.take_back(machine, trial)
        if self.hypervisor:
            self.hypervisor.end(trial)

    def recover(self, machine: Machine) -> None:
        """A measured machine needs the others too."""
        if machine.role is not Role.MEASURED:
            return machine.link.recover()
        if self.hypervisor:
            self.hypervisor.recover()
        machine.link.recover()
        for name, client in self.testbed.clients.items():
            self.stop.check()
            try:
                client.link.recover()
            except Silent as silence:
                raise Silent(f"client {name}: {silence}") from None
        return self.stop.check()

    def _machine_for(self, trial: Trial) -> Machine:
        """Claimed, set up, and running."""
        self.stop.check()
        if not self.is_claimed:
            self.is_claimed = True
            for one in (*self.testbed.helpers, *self.testbed.measured):
                self._give_cpus_to(one)
                # The connection has been idle while other targets ran, or the user was asked.
                one.link.recover()
                one.link.retry(partial(self._set_up, one), 3, partial(self.recover, one))
            if self.hypervisor:
                self.hypervisor.keep_alive()
        measured = self.testbed.measured
        machine = next(
            (one for one in measured if trial.config in one.matrix.configs.values()), measured[0]
        )
        self._give_cpus_to(machine)
        return machine

    def _set_up(self, machine: Machine) -> None:
        # Half a set-up cannot be trusted, so after a lost link it is undone and begun again.
        if machine.record.owner:
            with suppress(Undone):
                restore(machine.record.folder, self.owner, machine.link)
        machine.claim(self.owner)
        if machine.checked.to_install:
            self._install(machine)
        if machine.role is Role.MEASURED:
            self._prepare_workloads(machine)
        else:
            machine.record_sweep()
        if self.hypervisor and machine.role is Role.HYPERVISOR:
            self.hypervisor.prepare()
        booting.prepare(machine)

    def _install(self, machine: Machine) -> None:
        packages = " ".join(machine.checked.to_install)
        machine.reporter.doing(f"installing {packages}")
        install(machine.host, machine.checked.to_install, machine.abandon)
        text = f"installed {packages}. That is the one change that stays; no new service runs"
        machine.reporter.say("installed", text)
        is_client = machine.role is Role.CLIENT
        said, _ = check_needs(machine.host, machine.facts, machine.matrix, is_client, False, False)
        for problem in (one for one in said if one.severity == "error"):
            raise TargetError(about(machine.reporter.machine, problem.message))

    def _prepare_workloads(self, machine: Machine) -> None:
        # All guests of a target, and all hosts of a pool, get the same work.
        series = self.store.info.pools.get(self.testbed.name, self.testbed.name)
        stock = self.store.keep_stock(series, asdict(machine.facts))
        sizes, matrix = Site(stock["cpus"], stock["memory_mb"]), machine.matrix
        confirm = self.hypervisor.confirm_claim if self.hypervisor else lambda: None
        runners, firsts = {}, dict[str, WorkloadRunner]()
        for name, site in assign_sites(matrix, sizes, machine.facts.scratch, machine.tag).items():
            client = client_of(matrix.workloads[name]) or ""
            own = replace(site, service=machine.checked.services.get(client))
            helper = self.testbed.clients.get(client)
            runners[name] = WorkloadRunner(name, own, machine, helper, self.store, confirm)
            if firsts.setdefault(site.folder, runners[name]) is runners[name]:
                runners[name].make_folders()
        if matrix.probes:
            # Root may run them, so no workload's user may own their folder.
            machine.reporter.doing("building the probes")
            make_folders(machine, site.probes, mode=711)
            host = machine.host
            probes.install(host, machine.facts.arch, matrix.probes, site.probes, host.has_root)
        # Recorded after the folders, so undone before them.
        machine.record_sweep()
        for runner in firsts.values():
            runner.prepare()
        for runner in runners.values():
            runner.share(firsts[runner.jobs.site.folder])
        if runners and all(runner.unprepared for runner in runners.values()):
            raise TargetError("no workload could be prepared, so there is nothing to measure")
        self.runners[machine] = runners

    def _give_cpus_to(self, machine: Machine | None) -> None:
        """A guest of ours that waits for its turn takes no CPU time from the one that has it."""
        for other in self.testbed.measured:
            if other is not machine and other.host.guest:
                other.host.close()
                other.host.guest.pause()
        if machine and machine.host.guest and not machine.host.is_open:
            machine.host.guest.resume()
            machine.link.recover()

    def _keep_console(self, machine: Machine) -> None:
        if machine.host.guest:
            self.store.keep_console(machine.title, machine.host.guest.console)

    def _restore(self) -> None:
        """The hypervisor first, since it may have to start the guest. Clients matter least."""
        self.reporter.pace.end()
        machines = [] if self.is_kept else self.testbed.machines
        for machine in sorted(machines, key=lambda one: one.role is Role.CLIENT):
            try:
                is_outer = machine.role is Role.HYPERVISOR
                (self.hypervisor if self.hypervisor and is_outer else machine).restore()
            except Exception as failure:
                if not isinstance(failure, NotRestored):
                    failure = NotRestored(describe_failure(failure).message, machine.record.folder)
                text = failure.about_a_client if machine.role is Role.CLIENT else str(failure)
                self.errors.append(error("not-restored", text, machine.title))


def describe_failure(failure: Exception, subject: str = "") -> Diagnostic:
    if isinstance(failure, MitbenchError):
        return error(failure.code, str(failure), subject)
    log.info("%s: an unexpected error", subject, exc_info=failure)
    cause = f"{type(failure).__name__}: {failure}"
    return error("unexpected", f"{cause}. The log has where that happened", subject)


class _Turn:
    """One trial on its machine, carried through dropped links and reboots that nobody asked for."""

    def __init__(self, executor: Executor, machine: Machine, trial: Trial) -> None:
        self.executor, self.machine, self.trial = executor, machine, trial
        runners = executor.runners[machine]
        self.runners = [runners[name] for name in trial.workloads_of(machine.matrix)]
        self.boot: Boot | None = None
        self.boot_number, self.has_begun = 0, False
        self.running: WorkloadRunner | None = None

    def take(self) -> None:
        recover = partial(self.executor.recover, self.machine)
        while True:
            try:
                return self.machine.link.retry(self._go_on, recover=recover, progress=self._taken)
            except KeepsDropping:
                if self.running is None or not self.running.lacks_samples(self.trial):
                    raise
                cause = Ending(Output(""), "the target is lost each time that this workload starts")
                self.running.fail_the_rest(self.trial, self.boot_number, cause)

    def _taken(self) -> int:
        return sum(len(runner.taken(self.trial)) for runner in self.runners)

    def _go_on(self) -> None:
        executor, machine, trial = self.executor, self.machine, self.trial
        if self.running:
            self.running.clean_up()
        is_over = self.boot and (self.boot.problem or executor.stored(trial).is_done)
        if not is_over and (self.boot is None or not executor.is_in(machine, self.boot)):
            if self.boot:
                text = "it rebooted unasked; the other samples get a new boot"
                machine.reporter.warn("rebooted-unasked", text)
            if self.has_begun:
                executor.end(machine, trial)
            self.boot, self.running, self.has_begun = None, None, True
            self.boot = executor.begin(machine, trial)
            self.boot_number = executor.store.add_boot(self.boot)
        assert self.boot
        for self.running in [] if self.boot.problem else self.runners:
            self.running.measure(trial, self.boot_number, self.boot.facts["online"])
        executor.end(machine, trial)
