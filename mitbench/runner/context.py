"""What the parts of one machine's run share."""

from dataclasses import dataclass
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

    def run(self, job: Job, client: "Context | None" = None) -> Ending:
        """A workload's job, here or on its client."""
        self.stop.check()
        # The target's timer sees only the jobs that run there.
        self.fallback.keep_alive(silent_for=job.timeout if client else 0)
        ending = run_job((client or self).host, job, self.stop)
        # A shutdown kills the job before it drops the link. No sample may start in that gap.
        if ending.problem and self.found.method and not is_up(self.host):
            raise Unreachable("it began to shut down")
        return ending
