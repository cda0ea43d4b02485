"""The scheduler of `run`, `attribute` and `advise`: whole rounds, each a shuffle of all configs.

It goes on until the plan ends, the time is up, or the answer is as sharp as was asked. Under a
stopping rule, the later rounds have only what `agenda.py` chooses.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mitbench.errors import InputError
from mitbench.hosts.facts import Facts
from mitbench.kernel.effect import alike
from mitbench.kernel.status import has_pti
from mitbench.matrix.model import Matrix
from mitbench.matrix.plan import make_plan
from mitbench.scheduling import Executes, Requirements
from mitbench.stopping import FRESH_ROUNDS, HIGHEST_CAP, MARGIN, SCREEN_ROUNDS, USUAL_CAP, Stopping
from mitbench.store.folder import QUESTION, RunInfo
from mitbench.studies.agenda import ReadNight, read_night
from mitbench.studies.pool import Pool
from mitbench.studies.runs import describe
from mitbench.text import count


@dataclass(frozen=True)
class Extent:
    """How many rounds are wanted, where that is not left to the matrix."""

    boots: int | None = None
    precision: Mapping[str, float] = field(default_factory=dict)
    """Half an interval's width in percentage points, by workload or metric. "" is for all."""
    max_boots: int | None = None
    gate: float | None = None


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
        read: ReadNight = read_night,
    ) -> None:
        """`announce` gets the plan as soon as there is one."""
        self.matrix, self.targets, self.extent = matrix, targets, extent
        self.earlier, self.study, self.announce, self.read = earlier, study, announce, read
        self.needs = None if study else self._plan(matrix, {})
        self.pools: dict[str, Pool] = {}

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
        rule = None if self.study else _stopping(matrix, extent, earlier)
        boots = rule.least_rounds if rule else matrix.boots
        boots = max(extent.boots or boots, earlier.rounds if earlier else 0)
        precision = dict(extent.precision or (earlier.precision if earlier else {}))
        if extent.max_boots and not (precision or rule):
            raise InputError(
                "--max-boots is the cap for `boots: auto` or --precision; add one, or set `boots`"
            )
        if (extent.max_boots or boots) < boots:
            raise InputError(f"--max-boots is below `boots`, which is {boots}; raise it")
        most = extent.max_boots or (earlier and earlier.max_rounds) or max(30, 2 * boots)
        most_rounds = max(most, boots) if precision else None
        seed = earlier.seed if earlier else None
        plan = make_plan(replace(matrix, boots=boots, stops_early=False), seed, most_rounds, rule)
        info = earlier or describe(plan, self.targets)
        info.study |= study
        if boots > info.rounds or Stopping.read(info.stopping) != rule:
            info.finished = None
        info.stopping = str(rule) if rule else None
        info.rounds, info.precision, info.max_rounds = boots, precision, most_rounds
        reboots = count(plan.most_rounds * len(matrix.configs) + 1, "time")
        how = (
            "up to " * bool(precision or earlier or rule)
            + f"{reboots}, with the configs' kernel flags"
        )
        self.announce(needs := Requirements(plan, info, how))
        return needs

    def begin(self, executors: list[Executes]) -> None:
        assert self.needs
        pools = self.needs.info.pools
        names = [pools.get(one.reporter.target, one.reporter.target) for one in executors]
        for name, hosts in Counter(names).items():
            self.pools[name] = Pool(name, hosts, self.needs, executors[0], self.read)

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


def _stopping(matrix: Matrix, extent: Extent, earlier: RunInfo | None) -> Stopping | None:
    """A run keeps the kind of rule that it began with, since its intervals depend on that."""
    rule = Stopping.read(earlier.stopping) if earlier else None
    if extent.gate is not None:
        wanted = Stopping("gate", extent.gate, SCREEN_ROUNDS + FRESH_ROUNDS)
        if earlier and rule != wanted:
            raise InputError(f"that run was not begun with --gate {extent.gate:g}; leave that out")
        if len(matrix.configs) < 2:
            raise InputError("--gate compares configs; add a reference, such as `kernel: previous`")
        rule = wanted
    elif matrix.stops_early and not (earlier or extent.boots or extent.precision):
        rule = Stopping("auto", MARGIN, extent.max_boots or USUAL_CAP)
    if rule and (extent.precision or (rule.kind == "gate" and (extent.boots or extent.max_boots))):
        name = "--gate" if rule.kind == "gate" else "`boots: auto`"
        raise InputError(
            f"{name} chooses the boots of this run; leave the other flags for that out"
        )
    if rule and rule.kind == "auto":
        # A lower cap would narrow the intervals of looks that were taken under the higher one.
        rule = replace(
            rule, most_rounds=max(rule.most_rounds, extent.max_boots or 0, extent.boots or 0)
        )
        if rule.most_rounds > HIGHEST_CAP:
            raise InputError(f"`boots: auto` takes at most {HIGHEST_CAP} rounds; ask for fewer")
    return rule


def _walk(executor: Executes, pool: Pool) -> None:
    reporter, good, failed = executor.reporter, dict[str, tuple[str, object]](), set()
    # Whether a config has proved itself must not depend on where this process began.
    for trial in (one for number in pool.given_to[reporter.target] for one in pool.trials(number)):
        if (result := executor.stored(trial)).facts and not result.problem:
            good[trial.name] = _state(result.facts)
    for rounds_before, number in enumerate(pool.rounds_for(executor)):
        for index, trial in enumerate(pool.trials(number)):
            # A config that has never booted well would only cost more reboots.
            if trial.name in failed or executor.stored(trial).is_done:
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
