"""One slot of the plan, carried through dropped links and reboots that nobody asked for."""

from mitbench.errors import TargetError, Unreachable
from mitbench.hosts.facts import read_boot_id
from mitbench.matrix.plan import Slot
from mitbench.runner.bench import Bench
from mitbench.runner.booting import begin_slot
from mitbench.runner.context import Context
from mitbench.runner.job import Ending
from mitbench.store.writer import Boot
from mitbench.workloads import Output

# How often in a row the target may be lost with no sample gained.
_MOST_SETBACKS = 5


class Turn:
    def __init__(self, context: Context, benches: list[Bench], slot: Slot) -> None:
        self.context, self.benches, self.slot = context, benches, slot
        self.boot: Boot | None = None
        self.number = 0
        self.running: Bench | None = None

    def take(self) -> Boot:
        """Returns the slot's last boot."""
        setbacks, taken = 0, self._taken()
        while True:
            try:
                return self._go_on()
            except Unreachable as error:
                self.context.pace.warn(f"{error}; waiting for it")
                self.context.link.recover()
                self.context.stop.check()
                setbacks, taken = setbacks + 1 if self._taken() == taken else 0, self._taken()
                if setbacks == _MOST_SETBACKS:
                    self._give_up(error)
                    setbacks = 0

    def _go_on(self) -> Boot:
        context = self.context
        if self.running:
            self.running.clean_up()
        if self.boot is None or read_boot_id(context.host) != self.boot.facts["boot_id"]:
            if self.boot and not any(bench.lacks_samples(self.slot) for bench in self.benches):
                return self.boot
            if self.boot:
                context.pace.warn("it rebooted unasked; the rest of the samples get a new boot")
            self.boot = self.running = None
            self.boot = begin_slot(context, self.slot)
            self.number = context.run.add_boot(self.boot)
        for bench in [] if self.boot.problem else self.benches:
            self.running = bench
            bench.measure(self.slot, self.number, self.boot.facts["online"])
        return self.boot

    def _taken(self) -> int:
        return sum(len(bench.taken(self.slot)) for bench in self.benches)

    def _give_up(self, error: Unreachable) -> None:
        if self.running is None or not self.running.lacks_samples(self.slot):
            raise TargetError(f"lost it {_MOST_SETBACKS} times in a row: {error}")
        cause = Ending(Output(""), "the target is lost each time that this workload starts")
        self.running.fail_the_rest(self.slot, self.number, cause)
