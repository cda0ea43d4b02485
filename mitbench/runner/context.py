"""What the parts of one machine's run share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from mitbench.boot.reboot import is_up
from mitbench.errors import Unreachable
from mitbench.hosts.host import Host
from mitbench.matrix.model import Matrix
from mitbench.matrix.plan import Slot
from mitbench.runner.inspection import Inspection
from mitbench.runner.job import Ending, Job, run_job
from mitbench.runner.link import Link
from mitbench.runner.pace import Voice
from mitbench.runner.undo.fallback import Fallback
from mitbench.runner.undo.record import UndoRecord
from mitbench.stop import Stop


@dataclass(frozen=True)
class Context:
    found: Inspection
    voice: Voice
    stop: Stop
    """Ends the measuring. The restore follows."""
    abandon: Stop
    """Ends even the restore."""
    tag: str
    """Names this run's folders and processes on the target."""
    other_claims: list[Callable[[], None]] = field(default_factory=list)
    """Each raises Undone if a machine that bears on the samples, the hypervisor, is lost."""

    @cached_property
    def link(self) -> Link:
        folder = self.matrix.file.absolute().parent
        return Link(self.host, self.found.target, folder, self.voice.say, self.abandon)

    @cached_property
    def fallback(self) -> Fallback:
        return Fallback(self.record, self.found.target.fallback_timeout)

    @property
    def host(self) -> Host:
        return self.found.host

    @property
    def record(self) -> UndoRecord:
        return self.found.record

    @property
    def matrix(self) -> Matrix:
        return self.found.matrix

    def environment(self, slot: Slot) -> dict[str, str]:
        return {"MITBENCH_CONFIG": slot.config, "MITBENCH_ROUND": str(slot.round)}

    def run_command(self, job: Job) -> str | None:
        """One of the owner's, which Ctrl-C does not cut short. Returns why it failed."""
        return run_job(self.host, job, self.abandon, self.record.is_held).problem

    def run(self, job: Job, client: "Context | None" = None) -> Ending:
        """A workload's job, here or on its client."""
        self.stop.check()
        # The target's timer sees only the jobs that run there.
        self.fallback.keep_alive(silent_for=job.timeout if client else 0)
        machine = client or self
        ending = run_job(machine.host, job, self.stop, machine.record.is_held)
        if client:
            self.record.confirm()
        for confirm in self.other_claims:
            confirm()
        # A shutdown kills the job before it drops the link. No sample may start in that gap.
        if ending.problem and self.found.method and not is_up(self.host):
            raise Unreachable("it began to shut down")
        return ending
