"""A whole tuning: the search, within its time, and then the confirmation."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mitbench.errors import TargetError
from mitbench.studies.tune.confirm import Arm, confirm
from mitbench.studies.tune.request import Wishes
from mitbench.studies.tune.search import Search
from mitbench.studies.tune.strategies import find_best
from mitbench.trials import Measure

_CUT = "out_of_time_after"


@dataclass(frozen=True)
class Result:
    strategy: str
    trials: int
    confirmed: bool
    """Whether the confirmation could be carried out."""
    helped: bool
    knobs: tuple[str, ...]
    """Empty unless the winner was confirmed."""
    winner: tuple[str, ...]
    tried: tuple[str, ...]
    arms: list[Arm]
    warnings: list[str] = field(default_factory=list)


@dataclass
class Conductor:
    wishes: Wishes
    seed: int
    may_reboot: bool
    warmups: int
    deadline: float
    state: dict[str, Any]
    """Stored with the run."""
    save: Callable[[], None]
    result: Result | None = None

    def expected_trials(self, knobs: int) -> int:
        fast, searching = self.wishes.fast, knobs
        if self.wishes.strategy == "screen":
            searching = 2 * knobs * (1 if fast else 2) + 3 * knobs * (self.may_reboot and not fast)
        return searching + (15 if fast else 28)

    def __call__(self, measure: Measure, available: tuple[str, ...]) -> None:
        if not available:
            raise TargetError("it has no knob that may be tried; the warnings above say why")
        wishes = self.wishes
        search = Search(measure, available, self.seed, self.may_reboot, wishes.fast, wishes.stop_at)
        search.warmups, search.has_time = self.warmups, lambda: self._has_time(search.trials)
        find_best(wishes.strategy, search)
        found = confirm(search)
        warnings = [f"{name} did not hold, and was left out." for name in sorted(search.broken)]
        if _CUT in self.state:
            warnings.append(f"--max-time ended the search after {search.trials} trials.")
        knobs = found.winner if found.helped else ()
        self.result = Result(
            wishes.strategy,
            search.trials,
            found.complete,
            found.helped,
            knobs,
            found.winner,
            available,
            found.arms,
            warnings,
        )

    def _has_time(self, trials: int) -> bool:
        """A search that was cut short ends at the same trial when it is resumed."""
        if _CUT not in self.state and trials and time.monotonic() > self.deadline:
            self.state[_CUT] = trials
            self.save()
        return bool(trials != self.state.get(_CUT))
