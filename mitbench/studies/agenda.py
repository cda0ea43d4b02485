"""What each round measures, in a run that has a stopping rule.

The choice for a round is stored before that round begins, so a resumed run makes the same ones.
"""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mitbench.matrix.model import Matrix
from mitbench.stopping import Stopping

if TYPE_CHECKING:
    from mitbench.stats.nights import Night

Agenda = dict[str, list[str]]
"""By config, its workloads. A config that has none is not booted."""
ReadNight = Callable[[Path], "Night"]


def read_night(run: Path) -> "Night":
    from mitbench.stats.nights import condense
    from mitbench.store.reader import read_run

    return condense(str(run), read_run(run, with_gaps=True))


def next_agenda(night: "Night", target: str, rule: Stopping, matrix: Matrix) -> Agenda:
    if rule.kind == "auto":
        from mitbench.studies.settling import unsettled as still_open
    else:
        from mitbench.studies.same_night import unconfirmed as still_open

    wanted = defaultdict(set)
    for key in still_open(night, target, rule):
        for config in (key.config, night.baselines[target, key.config]):
            wanted[config].add(key.workload)
    return {config: [w for w in matrix.workloads if w in own] for config, own in wanted.items()}
