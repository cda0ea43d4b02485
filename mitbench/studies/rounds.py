"""The scheduler of `run`, `attribute` and `advise`: whole rounds, each a shuffle of all configs.

It goes on until the plan ends, the time is up, or the answer is as sharp as was asked.
"""

import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mitbench.errors import InputError
from mitbench.events import Position
from mitbench.hosts.facts import Facts
from mitbench.kernel.effect import alike
from mitbench.kernel.status import has_pti
from mitbench.matrix.model import Matrix
from mitbench.matrix.plan import make_plan
from mitbench.matrix.trial import Trial
from mitbench.scheduling import Executes, Requirements
from mitbench.store.folder import QUESTION, RunInfo
from mitbench.studies.precision import LEAST_ROUNDS, find_series, is_sharp
from mitbench.studies.runs import describe
from mitbench.text import count


@dataclass(frozen=True)
class Extent:
    """How many rounds are wanted, where that is not left to the matrix."""

    boots: int | None = None
    precision: Mapping[str, float] = field(default_factory=dict)
    """Half an interval's width in percentage points, by workload or metric. "" is for all."""
    max_boots: int | None = None


@dataclass(frozen=True)
class Study:
    """A command that chooses the configs, as flags, once it has seen the targets."""

    name: str
    choose: Callable[[dict[str, Facts]], Mapping[str, str | None]]
    question: dict[str, Any] | None = None
    """What the user has asked, if the choice depends on that."""


class Rounds:
    def __init__(
        self,
        matrix: Matrix,
        targets: list[str],
        extent: Extent,
        earlier: RunInfo | None,
        study: Study | None,
        announce: Callable[[Requirements], None],
    ) -> None:
        """`announce` gets the plan as soon as there is one."""
        self.matrix, self.targets, self.extent = matrix, targets, extent
        self.earlier, self.study, self.announce = earlier, study, announce
        self.needs = None if study else self._plan(matrix, {})
        self.pools: dict[str, _Pool] = {}

    def requirements(self, facts: Mapping[str, Facts]) -> Requirements:
        if self.study:
            name = self.study.name
            flags = self.earlier.study[name] if self.earlier else self.study.choose(dict(facts))
            asked = {QUESTION: self.study.question} if self.study.question else {}
            self.needs = self._plan(self.matrix.with_flags(flags), {name: flags, **asked})
        assert self.needs
        return self.needs

    def _plan(self, matrix: Matrix, study: dict[str, Any]) -> Requirements:
        extent, earlier = self.extent, self.earlier
        boots = max(extent.boots or matrix.boots, earlier.rounds if earlier else 0)
        precision = dict(extent.precision or (earlier.precision if earlier else {}))
        if extent.max_boots and not precision:
            raise InputError("--max-boots is the cap for --precision; add that, or set `boots`")
        if (extent.max_boots or boots) < boots:
            raise InputError(f"--max-boots is below `boots`, which is {boots}; raise it")
        most = extent.max_boots or (earlier and earlier.max_rounds) or max(30, 2 * boots)
        most_rounds = max(most, boots) if precision else None
        seed = earlier.seed if earlier else None
        plan = make_plan(replace(matrix, boots=boots), seed, most_rounds)
        info = earlier or describe(plan, self.targets)
        info.study |= study
        if boots > info.rounds:
            info.finished = None
        info.rounds, info.precision, info.max_rounds = boots, precision, most_rounds
        reboots = count(plan.most_rounds * len(matrix.configs) + 1, "time")
        how = f"{'up to ' if precision or earlier else ''}{reboots}, with the configs' kernel flags"
        self.announce(needs := Requirements(plan, info, how))
        return needs

    def begin(self, executors: list[Executes]) -> None:
        assert self.needs
        pools = self.needs.info.pools
        names = [pools.get(one.reporter.target, one.reporter.target) for one in executors]
        for name, hosts in Counter(names).items():
            self.pools[name] = _Pool(name, hosts, self.needs, executors[0])

    def run(self, executor: Executes) -> bool:
        assert self.needs
        host = executor.reporter.target
        pool = self.pools[self.needs.info.pools.get(host, host)]
        try:
            _walk(executor, pool)
        finally:
            pool.leave(executor)
        results = (executor.stored(one) for n in pool.given_to[host] for one in pool.trials(n))
        return all(result.is_done and not result.has_failures for result in results)


def _walk(executor: Executes, pool: "_Pool") -> None:
    reporter, good, failed = executor.reporter, dict[str, tuple[str, object]](), set()
    for rounds_before, number in enumerate(pool.rounds_for(executor)):
        for index, trial in enumerate(pool.trials(number)):
            # A config that has never booted well would only cost more reboots.
            if trial.name in failed:
                continue
            if (result := executor.stored(trial)).is_done:
                good |= {trial.name: _state(result.facts)} if result.facts else {}
                continue
            position = pool.position(trial, index)
            result = executor.measure(trial, position)
            if not result.problem:
                good[trial.name] = _state(result.facts)
            elif trial.name in good:
                text = f"nothing measured in this boot: {result.problem}"
                reporter.warn("boot-failed", f"{position.label}: {text}")
            else:
                failed.add(trial.name)
                text = f"the config has failed, and is left out: {result.problem}"
                reporter.warn("config-failed", f"{position.label}: {text}")
        for text in [] if rounds_before else alike(good):
            reporter.warn("configs-alike", text)


def _state(facts: dict[str, Any]) -> tuple[str, object]:
    outer = _state(facts["hypervisor"])[1] if "hypervisor" in facts else None
    own = facts["vulnerabilities"], facts["cpus"], has_pti(facts["cpu_flags"]), facts["cpu"]
    return facts["cmdline"], (own, outer)


class _Pool:
    """The hosts that share one series of rounds: whichever is free takes the next.

    Any other target is a pool of one.
    """

    def __init__(self, name: str, hosts: int, needs: Requirements, executor: Executes) -> None:
        self.name, self.hosts, self.at_work = name, hosts, hosts
        self.plan, self.info = needs.plan, needs.info
        members = [one for one in self.info.targets if self.info.pools.get(one, one) == name]
        self.given_to = {host: executor.store.rounds_of(host) for host in members}
        self.under_way: dict[str, int] = {}
        self.limit: str | None = None
        self.lock = threading.Lock()
        self.info.endings.pop(name, None)

    @property
    def taken(self) -> set[int]:
        return {number for numbers in self.given_to.values() for number in numbers}

    def trials(self, number: int) -> list[Trial]:
        matrix = self.plan.matrix
        # A resumed run may have a lower cap than it has rounds.
        names = self.plan.orders[number - 1] if number <= self.plan.most_rounds else ()
        configs = ((name, matrix.configs[name]) for name in names)
        return [Trial(number, name, config, matrix.knobs_of(config)) for name, config in configs]

    def position(self, trial: Trial, index: int) -> Position:
        matrix = self.plan.matrix
        done = (trial.round - 1) * len(matrix.configs) + index
        total = max(matrix.boots, trial.round) * len(matrix.configs)
        noun = "boot" if matrix.needs_reboot else "turn"
        return Position(f"{noun} {done + 1}/{total} ({trial.name})", done, total, self.hosts)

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
        # The restore comes after the round.
        seconds = len(self.plan.matrix.configs) * pace.trial_seconds + pace.restore_seconds
        with self.lock:
            self.under_way.pop(host, None)
            taken, self.limit = self.taken, None
            number = next(one for one in itertools.count(1) if one not in taken)
            # Only samples show which metrics there are, so a misspelt name shows now.
            if number == 2 and not self.under_way and any(self.info.precision):
                find_series(executor.store.path, self.name, self.info.precision)
            if number > self.plan.matrix.boots and self._is_sharp(executor):
                return None
            if number > self.plan.most_rounds:
                self.limit = "--precision was not reached in"
            elif time.monotonic() + seconds > deadline:
                self.limit = "--max-time ended it after"
            else:
                self.given_to[host].append(number)
                self.under_way[host] = number
            return None if self.limit else number

    def _is_sharp(self, executor: Executes) -> bool:
        wanted, finished = self.info.precision, len(self.taken) - len(self.under_way)
        if not wanted or finished < LEAST_ROUNDS:
            return not wanted
        return is_sharp(executor.store.path, self.name, wanted, finished, executor.reporter)
