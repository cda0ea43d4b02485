"""What the parts of one target's run share."""

import secrets
from dataclasses import dataclass, field
from functools import cached_property

from mitbench.hosts.host import Host
from mitbench.matrix.model import Matrix
from mitbench.matrix.plan import Plan, Slot
from mitbench.runner.fallback import Fallback
from mitbench.runner.link import Link
from mitbench.runner.pace import Pace
from mitbench.runner.preflight import Inspection
from mitbench.runner.record import UndoRecord
from mitbench.stop import Stop
from mitbench.store.writer import RunWriter


@dataclass(frozen=True)
class Context:
    plan: Plan
    found: Inspection
    run: RunWriter
    pace: Pace
    stop: Stop
    """Ends the measuring. The restore follows."""
    abandon: Stop
    """Ends even the restore."""
    tag: str = field(default_factory=lambda: str(10**7 + secrets.randbelow(9 * 10**7)))
    """Names this run's folders and processes on the target."""

    @cached_property
    def link(self) -> Link:
        folder = self.matrix.file.absolute().parent
        return Link(self.host, self.found.target, folder, self.pace.say, self.abandon)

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
        return self.plan.matrix

    def environment(self, slot: Slot) -> dict[str, str]:
        return {"MITBENCH_CONFIG": slot.config, "MITBENCH_ROUND": str(slot.round)}
