"""Runs the plan on one target. However that ends, its machines are restored."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

from mitbench.errors import MitbenchError
from mitbench.kernel.effect import alike
from mitbench.kernel.status import has_pti
from mitbench.matrix.plan import Plan, Slot
from mitbench.runner import events
from mitbench.runner.context import Context
from mitbench.runner.hypervisor import HypervisorStation
from mitbench.runner.inspection import Inspection, Rig
from mitbench.runner.measured_station import MeasuredStation
from mitbench.runner.pace import Pace, Voice
from mitbench.runner.rounds import Rounds
from mitbench.runner.station import Station
from mitbench.runner.tags import new_tag
from mitbench.runner.turn import Turn
from mitbench.runner.undo.owner import Owner
from mitbench.runner.undo.restore import NotRestored
from mitbench.stop import Interrupted, Stop
from mitbench.store.writer import Boot, RunWriter
from mitbench.text import about
from mitbench.workloads import Site


@dataclass
class Outcome:
    complete: bool = False
    """Every planned sample was taken, and none failed."""
    reached_end: bool = False
    error: MitbenchError | None = None
    not_restored: str | None = None


class TargetRun:
    def __init__(
        self, plan: Plan, rig: Rig, run: RunWriter, pace: Pace, stop: Stop, abandon: Stop
    ) -> None:
        self.plan, self.rig, self.run, self.pace, self.stop = plan, rig, run, pace, stop
        tag = new_tag()

        def context(found: Inspection) -> Context:
            return Context(found, Voice(pace, found.role), stop, abandon, tag)

        clients = {name: Station(context(found)) for name, found in rig.clients.items()}
        self.machines = [MeasuredStation(context(found), run, clients) for found in rig.machines]
        self.helpers: list[Station] = [*clients.values()]
        if rig.hypervisor:
            guest = self.machines[0]
            guest.hypervisor = HypervisorStation(context(rig.hypervisor), guest.context.link)
            self.helpers.append(guest.hypervisor)
        self.outcome = Outcome()

    def pause(self) -> None:
        for machine in self.machines:
            machine.pause()

    def _attempt(self, series: str, work: Callable[[], None]) -> None:
        try:
            self.stop.check()
            self._make_ready(series)
            work()
            self.outcome.reached_end = True
        except NotRestored as error:
            self.outcome.not_restored = str(error)
        except MitbenchError as error:
            self.outcome.error = error
        except Interrupted:
            pass
        finally:
            for machine in self.machines:
                machine.keep_console()
        for problem in filter(None, (self.outcome.error, self.outcome.not_restored)):
            events.log.info("error: %s: %s", self.rig.name, problem)

    def carry_out(self, rounds: Rounds, deadline: float) -> Outcome:
        outcome = self.outcome
        self._attempt(rounds.target, lambda: self._measure(rounds, deadline))
        rounds.leave(self.pace)
        self.pause()
        outcome.complete = outcome.reached_end and not any(
            None in bench.taken(slot) or bench.lacks_samples(slot)
            for number in rounds.given_to[self.rig.name]
            for slot in self.plan.round(number)
            for bench in self._machine_of(slot).benches
        )
        self.pace.finish("done" if outcome.complete else "ended with samples missing")
        return outcome

    def _machine_of(self, slot: Slot) -> MeasuredStation:
        return next(one for one in self.machines if slot.config in one.context.matrix.configs)

    def _switch_to(self, machine: MeasuredStation) -> None:
        for other in self.machines:
            if other is not machine:
                other.pause()
        machine.resume()

    def _make_ready(self, series: str) -> None:
        for helper in self.helpers:
            helper.make_ready()
        for machine in self.machines:
            self._switch_to(machine)
            machine.make_ready()
            # All guests of a target, and all hosts of a pool, get the same work.
            stock = self.run.keep_stock(series, asdict(machine.context.found.facts))
            machine.lay_out(Site(stock["cpus"], stock["memory_mb"]))

    def _measure(self, rounds: Rounds, deadline: float) -> None:
        def is_done(number: int) -> bool:
            slots = self.plan.round(number)
            return not any(self._machine_of(slot).lacks_samples(slot) for slot in slots)

        numbers = rounds.unfinished(self.pace, is_done, deadline)
        if first := next(numbers, None):
            with self._claimed():
                self._walk(chain([first], numbers))

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        owner = Owner.here(self.run.info.id, self.run.path, self.rig.name)
        try:
            for helper in self.helpers:
                helper.set_up(owner)
            for machine in self.machines:
                self._switch_to(machine)
                machine.set_up(owner)
            yield
        finally:
            self._restore()

    def _walk(self, numbers: Iterable[int]) -> None:
        good: dict[str, Boot] = {}
        failed = set()
        for position, number in enumerate(numbers):
            for slot in self.plan.round(number):
                machine = self._machine_of(slot)
                # A config that has never booted well would only cost more reboots.
                if slot.config in failed or not machine.lacks_samples(slot):
                    continue
                self.stop.check()
                self.pace.begin(slot)
                self._switch_to(machine)
                boot = Turn(machine, slot).take()
                if not boot.problem:
                    good[slot.config] = boot
                elif slot.config in good:
                    self.pace.warn(f"nothing measured in this boot: {boot.problem}")
                else:
                    failed.add(slot.config)
                    self.pace.warn(f"the config has failed, and is left out: {boot.problem}")
                self.pace.end()
            if position == 0:
                for text in alike({name: _state(boot.facts) for name, boot in good.items()}):
                    self.pace.warn(text)

    def _restore(self) -> None:
        """The hypervisor first, since it may have to start the guest. Clients matter least."""
        self.pace.end()
        failures, stations = [], [*self.helpers, *self.machines]
        for station in sorted(stations, key=lambda one: one.context.found.is_client):
            found = station.context.found
            try:
                station.restore()
            except NotRestored as error:
                text = error.about_a_client if found.is_client else str(error)
                failures.append(about(found.role, text))
        self.outcome.not_restored = "\n".join(failures) or None


def _state(facts: dict[str, Any]) -> tuple[str, object]:
    outer = _state(facts["hypervisor"])[1] if "hypervisor" in facts else None
    own = facts["vulnerabilities"], facts["cpus"], has_pti(facts["cpu_flags"]), facts["cpu"]
    return facts["cmdline"], (own, outer)
