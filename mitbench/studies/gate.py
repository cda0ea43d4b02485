"""Judges tonight's run against references, and its configs against a budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Literal

from mitbench.diagnostics import Diagnostic, warning
from mitbench.errors import Exit, InputError
from mitbench.stats.estimate import ENOUGH_NIGHTS, Estimate, estimate_in_pool
from mitbench.stats.nights import Key, Night, Reading
from mitbench.stats.results import ALPHA
from mitbench.studies.drift import Drift, LostMitigation, drifts, lost_mitigations, unchecked
from mitbench.text import count
from mitbench.units import ASSUMED_HIGHER, Better, choose_direction

FALSE_ALARMS = 0.01
"""The chance of a red night when no series is past its limit. All checks share it."""
POWER = 0.9
_USUAL_CATCH = 10.0
# A check that only a loss beyond this would fail has not judged anything.
_BLIND = 50.0

Kind = Literal["reference", "budget"]
Outcome = Literal["failed", "missing", "undecided", "passed", "improved", "new"]


@dataclass(frozen=True)
class Rules:
    threshold: float = 2.0
    budget: float | None = None
    catch: float | None = None
    strict: bool = False
    better: Better | None = None
    configs: Sequence[str] = ()
    """Patterns for those to judge. Their baselines are needed all the same."""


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

    @property
    def key(self) -> Key:
        return Key(self.target, self.workload, self.metric, self.config)

    @property
    def too_thin(self) -> bool:
        return self.outcome != "failed" and (self.catches_pct or 0) > (self.should_catch_pct or 0)


@dataclass(frozen=True)
class Gate:
    source: str
    references: list[str]
    strict: bool
    checks: list[Check]
    lost_mitigations: list[LostMitigation]
    differences: list[Drift]
    warnings: list[Diagnostic]

    def fails(self, check: Check) -> bool:
        return check.outcome == "failed" or (self.strict and check.outcome == "undecided")

    @property
    def exit(self) -> Exit:
        if self.lost_mitigations or any(map(self.fails, self.checks)):
            return Exit.REGRESSION
        missing = any(check.outcome == "missing" for check in self.checks)
        return Exit.INCOMPLETE if missing else Exit.DONE


_Pending = tuple[Check, Estimate | None]


def run_gate(tonight: Night, references: list[Night], rules: Rules) -> Gate:
    keys = _expected(tonight, references)
    pending = [_against(references, tonight, key, rules) for key in keys if references]
    pending += _budgets(tonight, keys, rules)
    if rules.configs:
        pending = [
            one for one in pending if any(fnmatchcase(one[0].config, p) for p in rules.configs)
        ]
    if not pending:
        raise InputError(
            "there is nothing to judge. Name a reference with --against, or give a run of two or "
            "more configs a --budget; and check --config"
        )
    warnings = list(dict.fromkeys(_warnings(tonight, references, keys, rules)))
    if rules.budget is not None and not any(check.kind == "budget" for check, _ in pending):
        warnings.append(warning("budget-unused", "There is no config to hold to --budget."))
    level = FALSE_ALARMS / max(1, sum(found is not None for _, found in pending))
    return Gate(
        tonight.source,
        [night.source for night in references],
        rules.strict,
        [_judge(check, found, level, rules) if found else check for check, found in pending],
        list(lost_mitigations(references, tonight)),
        drifts(references, tonight),
        warnings,
    )


def _expected(tonight: Night, references: list[Night]) -> list[Key]:
    keys = dict.fromkeys(tonight.readings)
    keys |= {key: None for night in references for key in night.readings if night.measured(key)}
    named = {key._replace(metric="") for key in keys if key.metric}
    nights = [tonight, *references]
    return [key for key in keys if key not in named or any(n.measured(key) for n in nights)]


def _limit(night: Night, key: Key, name: str) -> float | None:
    texts = night.limits.get((key.target, key.workload), {}).get(f"{name}_pct", ())
    try:
        limits = [float(text.removesuffix("%").replace(",", ".")) for text in texts]
        if all(0 <= limit < 100 for limit in limits):
            return min(limits, default=None)
    except ValueError:
        pass
    raise InputError(f"{night.source}: `{name}_pct` is '{texts[0]}'; write 0 to under 100")


def _absence(night: Night, key: Key) -> str | None:
    """Why the night has nothing to judge for this key, if so."""
    reading, failures = night.measured(key), night.failures(key)
    failed = sum(one.failed for one in failures)
    error = "".join([f" ({one.error})" for one in failures if one.error][:1])
    if reading is None:
        return f"no sample{error}"
    if failed > reading.samples:
        return f"{failed} of {failed + reading.samples} samples failed{error}"
    return None


def _against(references: list[Night], tonight: Night, key: Key, rules: Rules) -> _Pending:
    own_limit = _limit(tonight, key, "threshold")
    limit = rules.threshold if own_limit is None else own_limit
    check = Check("reference", *key, "the reference", limit)
    if why := _absence(tonight, key):
        return replace(check, reason=why), None
    earlier = [reading for night in references if (reading := night.measured(key))]
    if any(night.readings for night in references) and not any(
        reading.samples for night in references for reading in night.readings.values()
    ):
        return replace(check, reason="every sample of the reference failed"), None
    if not earlier:
        return replace(check, outcome="new"), None
    return _estimate(check, tonight.readings[key], earlier, rules)


def _budgets(tonight: Night, keys: list[Key], rules: Rules) -> Iterator[_Pending]:
    series = dict.fromkeys(key[:3] for key in keys)
    named = {(target, workload) for target, workload, metric in series if metric}
    for target, workload, metric in series:
        own_limit = _limit(tonight, Key(target, workload, metric, ""), "budget")
        limit = rules.budget if own_limit is None else own_limit
        if limit is None or (not metric and (target, workload) in named):
            continue
        for (owner, config), baseline in tonight.baselines.items():
            if owner != target or config == baseline:
                continue
            key, base = (Key(target, workload, metric, name) for name in (config, baseline))
            check = Check("budget", *key, baseline, limit)
            if why := _absence(tonight, key):
                yield replace(check, reason=why), None
            elif why := _absence(tonight, base):
                yield replace(check, reason=f"the baseline {baseline}: {why}"), None
            else:
                yield _estimate(check, tonight.readings[key], [tonight.readings[base]], rules)


def _direction(readings: list[Reading], rules: Rules) -> Better | None:
    stated = next((one.better for one in readings if one.better), "")
    unit = next((one.unit for one in readings if one.unit), "")
    return choose_direction(stated, unit, rules.better)


def _estimate(check: Check, own: Reading, others: list[Reading], rules: Rules) -> _Pending:
    for name in ("unit", "better"):
        if len(texts := {getattr(one, name) for one in (own, *others)} - {""}) > 1:
            return replace(check, reason=f"`{name}` is both {' and '.join(sorted(texts))}"), None
    if own.hosts and all(one.hosts for one in others):
        shared = set(own.hosts) & {host for one in others for host in one.hosts}
        if not shared:
            return replace(check, reason=f"no host of the pool ran in {check.against} too"), None
        own, others = own.on(shared), [one.on(shared) for one in others if shared & set(one.hosts)]
    boots = [len(one.means) for one in others]
    # Many nights of one boot each show how far one boot strays.
    if len(own.means) < 2 and not (len(others) >= ENOUGH_NIGHTS and max(boots) == 1):
        return replace(check, reason="too few boots: it takes 2, named in a `boot` column"), None
    if sum(boots) < 2:
        return replace(check, reason=f"too few boots in {check.against}: it takes 2"), None
    better = _direction([own, *others], rules) or "higher"
    found = estimate_in_pool(own, others, better)
    why = None if found else f"the mean of {check.against} is zero, so there is no percentage"
    return replace(check, reason=why), found


def _judge(check: Check, found: Estimate, level: float, rules: Rules) -> Check:
    """A failure must outlast the correction for the number of checks. A pass needs none."""
    # Rounded, so that a loss of exactly the limit is not past it by an error in the last digit.
    low, high = (round(end, 9) for end in found.bounds(ALPHA / 2))
    surely_above, surely_below = (round(end, 9) for end in found.bounds(level))
    catches = min(100, found.catches(check.limit_pct, level, POWER))
    outcome: Outcome = "passed"
    if surely_below < -check.limit_pct:
        outcome = "failed"
    elif high < -check.limit_pct and catches > _BLIND:
        outcome = "missing"
        check = replace(check, reason="it looks like a loss, but too few boots to confirm it")
    elif low < -check.limit_pct:
        outcome = "undecided"
    elif check.kind == "reference" and surely_above > check.limit_pct:
        outcome = "improved"
    twice = min(2 * check.limit_pct, 50 + check.limit_pct / 2)
    return replace(
        check,
        outcome=outcome,
        change_pct=found.percent(found.change),
        low_pct=low,
        high_pct=high,
        catches_pct=catches,
        should_catch_pct=rules.catch or max(_USUAL_CATCH, twice),
    )


def _warnings(
    tonight: Night, references: list[Night], keys: list[Key], rules: Rules
) -> Iterator[Diagnostic]:
    yield from tonight.notes
    if tonight.source in [night.source for night in references]:
        yield warning("own-reference", f"{tonight.source} is among its own references.")
    if 1 < len(references) < ENOUGH_NIGHTS:
        yield warning(
            "few-references",
            f"{len(references)} references give only a rough idea of the noise between nights, so "
            f"a false alarm is likelier than with {ENOUGH_NIGHTS} or more.",
        )
    yield from unchecked(references, tonight)
    for key in (key for key in keys if not _absence(tonight, key)):
        readings = [one for night in (tonight, *references) if (one := night.measured(key))]
        if _direction(readings, rules) is None:
            yield warning("assumed-higher", ASSUMED_HIGHER)
        if failed := sum(one.failed for one in tonight.failures(key)):
            where = key._replace(metric="") if key.workload else key
            yield warning("samples-failed", f"{count(failed, 'sample')} failed.", where.label)
