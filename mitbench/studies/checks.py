"""One check of the gate: a series or a cost against its references, or against a budget."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple

from mitbench.stats.nights import Key, Night, Reading
from mitbench.stats.references import ENOUGH_NIGHTS, Change, change_from
from mitbench.stats.results import ALPHA
from mitbench.text import count
from mitbench.units import Better, choose_direction

FALSE_ALARMS = 0.01
"""The chance of a red night when no series is past its limit. All checks share it."""
POWER = 0.9
_USUAL_CATCH = 10.0
# A check that only a loss beyond this would fail has not judged anything.
_BLIND = 50.0
# A loss of this size, and this many points beyond the limit, is never green.
_FAR, _FAR_BEYOND = 20.0, 10.0
# Nor is one that falls this short of it, if its 95% interval lies beyond 10% and the limit.
NEARLY = 5.0

Kind = Literal["reference", "cost", "budget"]
Cause = Literal["machine", "mitigations", "baseline"]
Outcome = Literal["failed", "missing", "undecided", "passed", "improved", "new"]


@dataclass(frozen=True)
class Check:
    kind: Kind
    target: str
    workload: str
    metric: str
    config: str
    against: str
    limit_pct: float
    outcome: Outcome = "missing"
    change_pct: float | None = None
    low_pct: float | None = None
    high_pct: float | None = None
    catches_pct: float | None = None
    should_catch_pct: float | None = None
    reason: str | None = None
    failed_samples: int = 0
    retries: int = 0
    odd_references: tuple[str, ...] = ()
    fresh_rounds: int = 0
    """Those in which `run --gate` has tried to confirm it."""
    value: float | None = None
    reference_value: float | None = None
    """Of what it is held against. Both are means; for a cost, in percent."""
    unit: str = ""
    cause: Cause | None = None

    @property
    def key(self) -> Key:
        return Key(self.target, self.workload, self.metric, self.config)

    @property
    def label(self) -> str:
        after = {"budget": " against ", "cost": ", cost over "}.get(self.kind)
        return self.key.label + (after + self.against if after else "")

    @property
    def too_thin(self) -> bool:
        return self.outcome != "failed" and (self.catches_pct or 0) > (self.should_catch_pct or 0)

    @property
    def looks_worse(self) -> bool:
        """By so much that, as a reference, this night would hide the same loss on the next."""
        loss = -(self.change_pct or 0)
        is_own = self.kind != "budget" and self.cause != "baseline"
        return is_own and loss > max(self.limit_pct, _FAR_BEYOND)


class Pending(NamedTuple):
    """It can be judged once the number of checks is known. A `reason` keeps it from passing."""

    check: Check
    change: Change | None = None


class Attempts(NamedTuple):
    """At one workload under one config."""

    good: int
    failed: int
    retries: int
    error: str

    @classmethod
    def of(cls, nights: list[Night], key: Key) -> "Attempts":
        parts = [one for night in nights for one in night.failures(key)]
        return cls(
            sum(one.samples for one in parts),
            sum(one.failed for one in parts),
            sum(one.retries for one in parts),
            "".join([f" ({one.error})" for one in parts if one.error][:1]),
        )

    @property
    def absence(self) -> str | None:
        """Why there is nothing to judge, if so."""
        if not self.good:
            return f"no sample{self.error}"
        return self.account if self.failed > self.good else None

    @property
    def account(self) -> str:
        failed = f"{self.failed} of {self.failed + self.good} samples failed{self.error}"
        retried = f"{count(self.retries, 'attempt')} failed and had to be repeated"
        return ", and ".join([failed] * bool(self.failed) + [retried] * bool(self.retries))

    def fail_more_than(self, usual: "Attempts") -> bool:
        """What timed out may have been the slowest, so the rest would flatter the night."""
        bad, usual_bad = self.failed + self.retries, usual.failed + usual.retries
        if not usual_bad:
            return self.failed > 0 or self.retries > 1
        if not bad:
            return False
        from scipy.stats import hypergeom

        # Fisher's exact test.
        everything = self.good + bad + usual.good + usual_bad
        chance = hypergeom.sf(bad - 1, everything, bad + usual_bad, self.good + bad)
        return bool(chance < FALSE_ALARMS)


def prepare(
    check: Check, own: Reading, others: dict[str, Reading], fallback: Better | None
) -> Pending:
    """`others` are by source."""
    readings = [own, *others.values()]
    check = replace(check, value=float(own.boots.values.mean()), unit=own.unit)
    texts = {name: {getattr(one, name) for one in readings} - {""} for name in ("unit", "better")}
    for name, found in texts.items():
        if len(found) > 1:
            return _unjudged(check, f"`{name}` is both {' and '.join(sorted(found))}")
    better = choose_direction("".join(texts["better"]), "".join(texts["unit"]), fallback)
    if better is None:
        why = "nothing says whether higher or lower is better; give it a `better`, or pass --better"
        return _unjudged(check, why)
    if all(one.boots.blocks for one in readings):
        shared = set(own.boots.blocks) & {h for one in others.values() for h in one.boots.blocks}
        if not shared:
            return _unjudged(check, f"no host of the pool ran in {check.against} too")
        own = own.on(shared)
        others = {name: on for name, one in others.items() if len((on := one.on(shared)).boots)}
    boots = [len(one.boots) for one in others.values()]
    # Many nights of one boot each show how far one boot strays.
    if len(own.boots) < 2 and not (len(others) >= ENOUGH_NIGHTS and max(boots) == 1):
        return _unjudged(check, "too few boots: it takes 2, named in a `boot` column")
    if sum(boots) < 2:
        return _unjudged(check, f"too few boots in {check.against}: it takes 2")
    change = change_from([one.boots for one in others.values()], own.boots, better)
    if change is None:
        return _unjudged(check, f"the mean of {check.against} is zero, so there is no percentage")
    odd = tuple(list(others)[number] for number in change.odd)
    usual = fmean(
        fmean(one.boots.values.tolist()) for name, one in others.items() if name not in odd
    )
    return Pending(replace(check, odd_references=odd, reference_value=usual), change)


def _unjudged(check: Check, why: str) -> Pending:
    return Pending(replace(check, reason=why))


def far_for(limit: float) -> float:
    return max(_FAR, limit + min(_FAR_BEYOND, (100 - limit) / 2))


def judge(check: Check, change: Change, level: float, catch: float | None) -> Check:
    """A failure must outlast the correction for the number of checks. A pass needs none."""
    # Rounded, so that a loss of exactly the limit is not past it by an error in the last digit.
    low, high = (round(end, 9) for end in change.bounds(ALPHA / 2))
    surely_above, surely_below = (round(end, 9) for end in change.bounds(level))
    limit, loss = check.limit_pct, -round(change.percent(change.seeming), 9)
    catches = min(100, change.catches(limit, level, POWER))
    far = far_for(limit)
    is_nearly_shown = loss >= far - NEARLY and high < -max(limit, _FAR_BEYOND)
    outcome: Outcome = "passed"
    reason = check.reason
    if surely_below < -limit:
        outcome = "failed"
    elif loss >= far or is_nearly_shown or (high < -limit and catches > _BLIND):
        outcome = "missing"
        reason = (
            f"it looks like a loss of {loss:.0f}%, but there is too much noise, or too few boots "
            "to confirm it"
        )
    elif reason:
        outcome = "missing"
    elif low < -limit:
        outcome = "undecided"
    elif check.kind != "budget" and surely_above > limit:
        outcome = "improved"
    return replace(
        check,
        outcome=outcome,
        reason=reason,
        change_pct=change.percent(change.estimate.difference),
        low_pct=low,
        high_pct=high,
        catches_pct=catches,
        should_catch_pct=catch or max(_USUAL_CATCH, min(2 * limit, 50 + limit / 2)),
    )
