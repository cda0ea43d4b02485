"""Which config each config is compared with: one for all, or one matched within other factors."""

from collections.abc import Iterator

from mitbench.errors import InputError, did_you_mean
from mitbench.samples import BASELINE, FACTOR
from mitbench.stats.table import Column, Rows

Levels = dict[str, dict[str, str]]


def levels_of(columns: dict[str, Column], rows: Rows) -> Levels:
    """Each config's levels, of the factors that have one level in each config."""
    configs = columns["config"].split(rows)
    found = {
        name.removeprefix(FACTOR): {config: column.distinct(own) for config, own in configs.items()}
        for name, column in columns.items()
        if name.startswith(FACTOR)
    }
    whole = [name for name, own in found.items() if all(len(one) == 1 for one in own.values())]
    return {config: {name: found[name][config][0] for name in whole} for config in configs}


def choose_baselines(
    columns: dict[str, Column], rows: Rows, wanted: str | None, usual: str
) -> dict[str, str]:
    """`wanted` is the user's: a config, a level, or FACTOR=LEVEL."""
    configs = columns["config"].split(rows)
    if wanted is None and BASELINE in columns:
        stated = {config: columns[BASELINE].distinct(own) for config, own in configs.items()}
        return {config: next(iter(names), usual) for config, names in stated.items()}
    if wanted is None or wanted in columns["config"].texts:
        return dict.fromkeys(configs, wanted or usual)
    levels = levels_of(columns, rows)
    choices = {f"{name}={level}" for own in levels.values() for name, level in own.items()}
    factor, equals, level = wanted.partition("=")
    spellings = (wanted, factor.lower() + equals + level)
    fitting = [one for one in choices if one in spellings or wanted == one.partition("=")[2]]
    if len(fitting) != 1:
        advice = did_you_mean(wanted, [*configs, *sorted(choices)])
        raise InputError(f"there is no config '{wanted}' to be the baseline. {advice}")
    return dict(_matched(levels, *fitting[0].partition("=")[::2]))


def _matched(levels: Levels, factor: str, level: str) -> Iterator[tuple[str, str]]:
    by_levels = {tuple(own.values()): config for config, own in reversed(levels.items())}
    for config, own in levels.items():
        wanted = tuple((own | {factor: level}).values())
        yield config, by_levels.get(wanted, "/".join(wanted))
