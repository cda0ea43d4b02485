"""Whether a run's intervals are as narrow as `--precision` asks."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from mitbench.errors import InputError, did_you_mean
from mitbench.events import Reporter
from mitbench.text import count

# The spread of two boots is too often small by luck.
LEAST_ROUNDS = 3


def is_sharp(
    run: Path, target: str, wanted: Mapping[str, float], rounds: int, reporter: Reporter
) -> bool:
    from mitbench.stats.analysis import analyse
    from mitbench.stats.results import Options
    from mitbench.stats.width import widest
    from mitbench.store.filters import select_names
    from mitbench.store.reader import read_run

    try:
        every = analyse(select_names(read_run(run), {"target": [target]}), Options()).series
    except InputError:
        return True  # Every sample fails, and more rounds would not help.
    widths = []
    for name, limit in wanted.items():
        named = [one for one in every if _names(name, one.workload, one.metric)]
        if not named:
            known = [
                text for one in every for text in (one.workload, f"{one.workload}/{one.metric}")
            ]
            raise InputError(
                f"--precision names '{name}', which has no samples. {did_you_mean(name, known)} "
                "Then go on with --resume"
            )
        widths.append((*widest(named), limit))
    width, series, limit = max(widths, key=lambda one: one[0] / one[2])
    if series:
        text = f"the widest interval is ±{width:.2f}% ({series}); wanted: ±{limit:g}%"
        reporter.say("precision", f"after {count(rounds, 'round')}, {text}")
    return width <= limit


def _names(pattern: str, workload: str, metric: str) -> bool:
    spellings = (workload, metric, f"{workload}/{metric}", f"{workload} / {metric}")
    return not pattern or any(one == pattern or fnmatchcase(one, pattern) for one in spellings)
