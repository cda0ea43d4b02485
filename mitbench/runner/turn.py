"""One trial on its machine, carried through dropped links and reboots that nobody asked for."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from mitbench.hosts.facts import read_boot_id, read_facts
from mitbench.matrix.trial import Trial
from mitbench.runner import booting, settings
from mitbench.runner.hypervisor import Hypervisor
from mitbench.runner.job import Ending
from mitbench.runner.link import KeepsDropping
from mitbench.runner.machine import Machine
from mitbench.runner.workload import WorkloadRunner
from mitbench.store.writer import Boot, RunWriter
from mitbench.workloads import Output


@dataclass
class Turn:
    """A trial that is under way. It takes a second boot if the first ends early."""

    trial: Trial
    machine: Machine
    hypervisor: Hypervisor | None
    runners: list[WorkloadRunner]
    store: RunWriter
    boot: Boot | None = None
    boot_number: int = 0
    has_begun: bool = False
    running: WorkloadRunner | None = None

    def take(self, recover: Callable[[], None]) -> None:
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
        if self.running:
            self.running.clean_up()
        if self.boot is None or self._needs_another(self.boot):
            if self.boot:
                text = "it rebooted unasked; the other samples get a new boot"
                self.machine.reporter.warn("rebooted-unasked", text)
            if self.has_begun:
                self._end()
            self.boot, self.running, self.has_begun = None, None, True
            self.boot = self._begin()
            self.boot_number = self.store.add_boot(self.boot)
        for runner in [] if self.boot.problem else self.runners:
            self.running = runner
            runner.measure(self.trial, self.boot_number, self.boot.facts["online"])
        self._end()

    def _needs_another(self, boot: Boot) -> bool:
        if boot.problem or not any(runner.lacks_samples(self.trial) for runner in self.runners):
            return False
        has_ended = read_boot_id(self.machine.host) != boot.facts["boot_id"]
        return has_ended or bool(self.hypervisor and not self.hypervisor.is_in(boot))

    def _begin(self) -> Boot:
        if self.hypervisor is None:
            return booting.begin(self.machine, self.trial)
        outer = self.hypervisor.begin(self.trial)
        if outer.problem:
            facts = asdict(read_facts(self.machine.host))
            boot = replace(outer, facts=facts, problem=f"on the hypervisor, {outer.problem}")
        else:
            boot = booting.begin(self.machine, self.trial)
        facts = boot.facts | {"hypervisor": outer.facts}
        return replace(boot, facts=facts, idle=boot.idle and outer.idle)

    def _end(self) -> None:
        settings.take_back(self.machine, self.trial)
        if self.hypervisor:
            self.hypervisor.end(self.trial)
