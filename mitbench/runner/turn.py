"""One slot of the plan, carried through dropped links and reboots that nobody asked for."""

from mitbench.errors import TargetError, Unreachable
from mitbench.matrix.plan import Slot
from mitbench.runner.job import Ending
from mitbench.runner.measure.bench import Bench
from mitbench.runner.measured_station import MeasuredStation
from mitbench.store.writer import Boot
from mitbench.workloads import Output

# How often in a row the target may be lost with no sample gained.
_MOST_SETBACKS = 5


class Turn:
    def __init__(self, station: MeasuredStation, slot: Slot) -> None:
        self.station, self.slot = station, slot
        self.context, self.benches = station.context, station.benches
        self.boot: Boot | None = None
        self.number = 0
        self.running: Bench | None = None
        self.begun = False

    def take(self) -> Boot:
        """Returns the slot's last boot."""
        setbacks, taken = 0, self._taken()
        while True:
            try:
                boot = self._go_on()
                self.station.end(self.slot)
                return boot
            except Unreachable as error:
                self.context.voice.warn(f"{error}; waiting for it")
                self.station.recover()
                self.context.stop.check()
                setbacks, taken = setbacks + 1 if self._taken() == taken else 0, self._taken()
                if setbacks == _MOST_SETBACKS:
                    self._give_up(error)
                    setbacks = 0

    def _go_on(self) -> Boot:
        station = self.station
        if self.running:
            self.running.clean_up()
        if self.boot and (self.boot.problem or not station.lacks_samples(self.slot)):
            return self.boot
        if self.boot is None or not station.is_in(self.boot):
            if self.boot:
                self.context.voice.warn("it rebooted unasked; the other samples get a new boot")
            if self.begun:
                station.end(self.slot)
            self.boot, self.running, self.begun = None, None, True
            self.boot = station.begin(self.slot)
            self.number = self.station.run.add_boot(self.boot)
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
