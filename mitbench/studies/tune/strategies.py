"""The strategies, by the names that --strategy takes."""

from collections.abc import Callable
from contextlib import suppress

from mitbench.studies.tune.jung import anneal, greedy
from mitbench.studies.tune.screen import screen
from mitbench.studies.tune.search import OutOfTime, Search

STRATEGIES: dict[str, Callable[[Search], None]] = {
    "screen": screen,
    "greedy": greedy,
    "anneal": anneal,
}


def find_best(strategy: str, search: Search) -> tuple[str, ...]:
    with suppress(OutOfTime):
        STRATEGIES[strategy](search)
    return search.usable(search.best)
