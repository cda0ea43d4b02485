"""Hands out a run's rounds, and says when there have been enough."""

import itertools
import math
import threading
import time
from collections.abc import Iterator

from mitbench.events import Position
from mitbench.matrix.trial import Trial
from mitbench.scheduling import Executes, Requirements
from mitbench.stopping import FIRST_LOOK
from mitbench.studies.agenda import Agenda, ReadNight, next_agenda
from mitbench.studies.precision import find_series, is_sharp
from mitbench.text import count


class Pool:
    """The hosts that share one series of rounds: whichever is free takes the next.

    Any other target is a pool of one.
    """

    def __init__(
        self, name: str, hosts: int, needs: Requirements, executor: Executes, read: ReadNight
    ) -> None:
        self.name, self.hosts, self.at_work, self.read = name, hosts, hosts, read
        self.plan, self.info = needs.plan, needs.info
        self.matrix = needs.plan.matrix.of_target(name)
        members = [one for one in self.info.targets if self.info.pools.get(one, one) == name]
        self.given_to = {host: executor.store.rounds_of(host) for host in members}
        self.under_way: dict[str, int] = {}
        self.limit: str | None = None
        self.lock = threading.Lock()
        self.info.endings.pop(name, None)

    @property
    def taken(self) -> set[int]:
        return {number for numbers in self.given_to.values() for number in numbers}

    def agenda(self, number: int) -> Agenda | None:
        """None where the round has everything."""
        return self.info.agendas.get(self.name, {}).get(str(number))

    def trials(self, number: int) -> list[Trial]:
        matrix, agenda = self.matrix, self.agenda(number)
        # A resumed run may have a lower cap than it has rounds.
        names = self.plan.orders[number - 1] if number <= self.plan.most_rounds else ()
        configs = (
            (name, matrix.configs[name]) for name in names if name in (agenda or matrix.configs)
        )
        return [
            Trial(number, name, one, matrix.knobs_of(one), tuple(agenda[name]) if agenda else None)
            for name, one in configs
        ]

    def position(self, trial: Trial, index: int) -> Position:
        matrix, agendas = self.matrix, self.info.agendas.get(self.name, {})

        def trials_in(rounds: int) -> int:
            left_out = (
                len(matrix.configs) - len(own) for n, own in agendas.items() if int(n) <= rounds
            )
            return rounds * len(matrix.configs) - sum(left_out)

        sure = max(matrix.boots, trial.round)
        done, total = trials_in(trial.round - 1) + index, trials_in(sure)
        further = (self.plan.most_rounds - sure) * len(self.agenda(sure) or matrix.configs)
        noun = "boot" if matrix.needs_reboot else "turn"
        label = f"{noun} {done + 1}/{total} ({trial.name})"
        return Position(label, done, total, self.hosts, further if self.plan.stopping else 0)

    def rounds_for(self, executor: Executes) -> Iterator[int]:
        # A round that an earlier process began is finished, to keep the data balanced.
        begun = [
            number
            for number in self.given_to[executor.reporter.target]
            if not all(executor.stored(trial).is_done for trial in self.trials(number))
        ]
        yield from begun
        # Every host gets at least one.
        number = self._next(executor, executor.deadline if begun else math.inf)
        while number:
            yield number
            number = self._next(executor, executor.deadline)

    def leave(self, executor: Executes) -> None:
        """A round in which the host has stored nothing is free for the others again."""
        host = executor.reporter.target
        with self.lock:
            number = self.under_way.pop(host, None)
            if number and number not in executor.store.rounds_of(host):
                self.given_to[host].remove(number)
            self.at_work -= 1
            if self.limit and not self.at_work:
                self.info.endings[self.name] = f"{self.limit} {count(len(self.taken), 'round')}"
                executor.reporter.warn("limit-reached", self.info.endings[self.name])

    def _next(self, executor: Executes, deadline: float) -> int | None:
        host, pace = executor.reporter.target, executor.reporter.pace
        with self.lock:
            self.under_way.pop(host, None)
            taken, self.limit = self.taken, None
            number = next(one for one in itertools.count(1) if one not in taken)
            # Only samples show which metrics there are, so a misspelt name shows now.
            if number == 2 and not self.under_way and any(self.info.precision):
                find_series(executor.store.path, self.name, self.info.precision)
            if number > self.matrix.boots and self._is_enough(executor, number):
                return None
            # The restore comes after the round.
            seconds = len(self.trials(number)) * pace.trial_seconds + pace.restore_seconds
            if number > self.plan.most_rounds:
                self.limit = "--precision was not reached in"
            elif time.monotonic() + seconds > deadline:
                self.limit = "--max-time ended it after"
            else:
                self.given_to[host].append(number)
                self.under_way[host] = number
            return None if self.limit else number

    def _is_enough(self, executor: Executes, number: int) -> bool:
        if not (rule := self.plan.stopping):
            return self._is_sharp(executor)
        if number > rule.most_rounds:
            return True
        if not self.agenda(number):
            # A look needs whole rounds, so in a pool the last host to finish goes on alone.
            if self.under_way:
                return True
            agenda = next_agenda(self.read(executor.store.path), self.name, rule, self.matrix)
            if not agenda:
                return True
            with executor.store.turn:
                self.info.agendas.setdefault(self.name, {})[str(number)] = agenda
                executor.store.save_info()
        return False

    def _is_sharp(self, executor: Executes) -> bool:
        wanted, finished = self.info.precision, len(self.taken) - len(self.under_way)
        if not wanted or finished < FIRST_LOOK:
            return not wanted
        return is_sharp(executor.store.path, self.name, wanted, finished, executor.reporter)
