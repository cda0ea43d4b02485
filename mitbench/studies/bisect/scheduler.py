"""The scheduler of `bisect`. Each boot is a round of its own, so a search can be replayed."""

import math
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from mitbench.diagnostics import Diagnostic, warning
from mitbench.errors import InputError, did_you_mean
from mitbench.events import Position
from mitbench.hosts.facts import Facts
from mitbench.kernel.catalogue import is_mitigation
from mitbench.kernel.cmdline import parse
from mitbench.kernel.status import has_pti
from mitbench.matrix.configs import Config
from mitbench.matrix.trial import Trial
from mitbench.scheduling import Executes, Requirements
from mitbench.studies.bisect.order import NotBuilt, Order, Question
from mitbench.studies.bisect.result import Bisection, Point, Step, Why
from mitbench.studies.bisect.search import Finding, OutOfBoots, Phase, Search, difference
from mitbench.text import series_name
from mitbench.units import ASSUMED_HIGHER, choose_direction

RESULT = "result"
"""Its key in the run's `study`."""
_OFF = "mitigations=off"
_MOST_PAIRS_OFF = 12


def usual_boots(size: int) -> int:
    """For a step of three times the noise, with its confirmation."""
    return 18 + round(1.5 * math.log2(size))


@dataclass
class Bisector:
    needs: Requirements
    order: Order
    question: Question
    most_boots: int
    boots: int = 0
    points: list[Point] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Of each candidate's last good boot."""
    warnings: list[Diagnostic] = field(default_factory=list)
    metric: str | None = None
    unit: str = ""
    limit: str | None = None

    def requirements(self, facts: Mapping[str, Facts]) -> Requirements:
        return self.needs

    def begin(self, executors: list[Executes]) -> None:
        self.needs.info.study.pop(RESULT, None)

    def run(self, executor: Executes) -> bool:
        order, merges = self.order, []
        search, found = self._search(executor, order)
        while found.verdict == "found" and (inner := order.inside(found.bad)):
            merge = order.candidates[found.bad]
            executor.reporter.say("merge", f"{merge.name} is a merge; searching what it brings")
            deeper = self._search(executor, inner)
            if not deeper[1].is_confirmed:
                text = (
                    f"{merge.name} is a merge, and no commit of its branch was confirmed. "
                    "The loss may need both sides"
                )
                self.warnings.append(
                    warning("merge", f"{text}{', or more boots' * bool(self.limit)}.")
                )
                break
            order, (search, found) = inner, deeper
            merges.append(f"{merge.name} {merge.subject}")
        why = self._why(order, search, found)
        self.needs.info.study[RESULT] = asdict(self._result(order, found, why, merges))
        return True

    def _search(self, executor: Executes, order: Order) -> tuple[Search, Finding]:
        loss = -math.log1p(-self.question.loss / 100)
        search = Search(len(order.candidates), loss, partial(self._boot, executor, order))
        return search, search.run()

    def _boot(self, executor: Executes, order: Order, place: int, phase: Phase) -> float | None:
        one, matrix = order.candidates[place], self.needs.plan.matrix
        name, config = one.name, one.config
        if phase == "off":
            name, config = f"{name} with {_OFF}", _without_mitigations(config)
        trial = Trial(self.boots + 1, name, config, matrix.knobs_of(config))
        if not ((result := executor.stored(trial)).is_done or result.problem):
            self._keep_limits(executor)
            total = max(usual_boots(len(order.candidates)), self.boots + 2)
            noun = "boot" if matrix.needs_reboot else "turn"
            position = Position(
                f"{noun} {trial.round} ({name}, {phase})", self.boots, total, 1, total
            )
            try:
                if order.has_packages:
                    executor.reporter.doing(f"getting the package of {one.name}")
                    package = partial(order.package, place, executor.store.path)
                    trial = replace(trial, package=executor.meanwhile(package))
                result = executor.measure(trial, position)
            except NotBuilt as failure:
                result = executor.pass_over(trial, str(failure))
        self.boots += 1
        if result.problem or (value := self._value(executor, trial)) is None:
            self.skipped[name] = result.problem or "it gave no sample above zero"
            executor.reporter.warn("boot-failed", f"{name}: {self.skipped[name]}")
            return None
        self.skipped.pop(name, None)
        self.facts[name] = result.facts
        self.points.append(Point(one.name, phase, math.exp(value[0])))
        return value[0] * value[1]

    def _keep_limits(self, executor: Executes) -> None:
        pace = executor.reporter.pace
        if self.boots >= self.most_boots:
            self.limit = "--max-boots"
        elif time.monotonic() + pace.trial_seconds + pace.restore_seconds > executor.deadline:
            self.limit = "--max-time"
        if self.limit:
            raise OutOfBoots

    def _value(self, executor: Executes, trial: Trial) -> tuple[float, int] | None:
        """The logarithm of the boot's mean, and -1 if lower is better."""
        means = executor.store.means(executor.reporter.target, trial.round, trial.name)
        if means and self.metric is None:
            self.metric = (
                next(iter(means)) if self.question.metric is None else self.question.metric
            )
            if self.metric not in means:
                raise InputError(
                    f"there is no metric '{self.metric}'. {did_you_mean(self.metric, means)}"
                )
        mean, self.unit, better = means.get(self.metric or "", (0, self.unit, ""))
        if mean <= 0:
            return None
        if not (direction := choose_direction(better, self.unit, None)):
            self.warnings.append(warning("assumed-higher", ASSUMED_HIGHER))
        return math.log(mean), -1 if direction == "lower" else 1

    def _why(self, order: Order, search: Search, found: Finding) -> Why | None:
        if not (found.is_confirmed and found.step and self.needs.plan.matrix.needs_reboot):
            return None
        pairs = min(search.pairs_needed(), _MOST_PAIRS_OFF)
        try:
            before, after = search.pairs(found.good, found.bad, "off", pairs)
        except OutOfBoots:
            before = after = []
        if min(len(before), len(after)) < 2:
            text = f"The two were not measured with {_OFF}, so the cause is not known."
            self.warnings.append(warning("cause-unknown", text))
            return None
        return Why.of(found.step, difference(after, before))

    def _result(
        self, order: Order, found: Finding, why: Why | None, merges: list[str]
    ) -> Bisection:
        good, bad = (order.candidates[place] for place in (found.good, found.bad))
        before, after = (_status(self.facts.get(one.name)) for one in (good, bad))
        names = {*before, *after} if found.is_confirmed else set()
        return Bisection(
            found.verdict,
            self.question.loss,
            series_name(next(iter(self.needs.plan.matrix.workloads)), self.metric or ""),
            self.unit,
            [one.name for one in order.candidates],
            [good.name, bad.name],
            found.is_confirmed,
            Step.of(found.step) if found.step else None,
            self.boots,
            self.points,
            self.skipped,
            bad.subject if found.verdict == "found" else "",
            merges,
            why,
            {
                n: [before.get(n, ""), after.get(n, "")]
                for n in sorted(names)
                if before.get(n) != after.get(n)
            },
            self.limit,
            list(dict.fromkeys(self.warnings)),
        )


def _without_mitigations(config: Config) -> Config:
    others = (str(one) for one in parse(config.cmdline or "").kernel if not is_mitigation(one.name))
    update = {"cmdline": " ".join([*others, _OFF]), "preset": None, "ssbd": False, "stibp": False}
    return config.model_copy(update=update)


def _status(facts: dict[str, Any] | None) -> dict[str, str]:
    if not facts:
        return {}
    own = {"smt": facts["smt"], "pti": "on" if has_pti(facts["cpu_flags"]) else "off"}
    return {**facts["vulnerabilities"], **own}
