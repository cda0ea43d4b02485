"""What a bisection has found. Its run stores this."""

from dataclasses import dataclass, field
from typing import Literal

from mitbench.diagnostics import Diagnostic
from mitbench.stats.compare import percent_of_log
from mitbench.stats.contrast import Estimate, summed
from mitbench.studies.bisect.search import Phase, Verdict

Cause = Literal["mitigation", "partly", "other", "unknown"]


@dataclass(frozen=True)
class Step:
    change_pct: float
    low_pct: float
    high_pct: float

    @classmethod
    def of(cls, gain: Estimate) -> "Step":
        return cls(*map(percent_of_log, (gain.difference, *gain.interval())))


@dataclass(frozen=True)
class Why:
    cause: Cause
    without: Step
    """The step between the same two under `mitigations=off`."""
    mitigations: Step
    """The rest of it."""
    share_pct: float

    @classmethod
    def of(cls, step: Estimate, off: Estimate) -> "Why":
        rest = summed(
            step.difference - off.difference, [(one.error**2, one.df) for one in (step, off)]
        )
        share = min(max(100 * rest.difference / step.difference, 0), 100)
        has_rest, has_own = (one.interval()[1] < 0 for one in (rest, off))
        cause: Cause = "partly" if has_rest and has_own else "unknown"
        if has_rest and (share >= 90 or (share >= 50 and not has_own)):
            cause = "mitigation"
        elif has_own and (share <= 10 or (share <= 50 and not has_rest)):
            cause = "other"
        return cls(cause, Step.of(off), Step.of(rest), share)


@dataclass(frozen=True)
class Point:
    config: str
    phase: Phase
    value: float


@dataclass(frozen=True)
class Bisection:
    verdict: Verdict
    loss_pct: float
    series: str
    unit: str
    order: list[str]
    range: list[str]
    """The last that is known to be good, and the first that is known to be bad."""
    is_confirmed: bool
    step: Step | None
    boots: int
    points: list[Point]
    skipped: dict[str, str]
    subject: str = ""
    merges: list[str] = field(default_factory=list)
    """Those through which the search has come, outermost first."""
    why: Why | None = None
    status: dict[str, list[str]] = field(default_factory=dict)
    """The status files that differ across the step, with both texts."""
    limit: str | None = None
    """What has ended the search early."""
    warnings: list[Diagnostic] = field(default_factory=list)
