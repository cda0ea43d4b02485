"""The analysis of one series: one metric of one workload on one target."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mitbench.errors import InputError
from mitbench.samples import FACTOR
from mitbench.stats import conditions, diagnostics
from mitbench.stats.compare import compare, percent
from mitbench.stats.moments import mean, variance
from mitbench.stats.results import Comparison, Factorial, Group, Options, Points, Series
from mitbench.stats.table import Rows, Table
from mitbench.text import count
from mitbench.units import ASSUMED_HIGHER, Better, choose_direction

SAMPLES_CAVEAT = (
    "Samples were compared, not boots, so the flags and the noise between boots cannot be told "
    "apart, and the interval may be too narrow. Measure at least 3 boots per config."
)


@dataclass(frozen=True)
class Setting:
    """What the series of one target share."""

    table: Table
    options: Options
    configs: list[str]
    baseline: str
    factors: list[str]


def analyse_series(setting: Setting, key: tuple[str, ...], rows: Rows, failed: Rows) -> Series:
    """`failed` are the workload's samples that failed before they had any metric."""
    table, options = setting.table, setting.options
    target, workload, metric = key
    found = table["config"].split(table.measured(rows))
    measured = {config: found[config] for config in setting.configs if config in found}
    boot_points = {
        config: _points(table, own, by_boot=True)
        for config, own in measured.items()
        if len(labels := table["boot"].split(own)) > 1 and "" not in labels
    }
    by_boot = len(boot_points) == len(measured)
    points = boot_points if by_boot else {c: _points(table, r, False) for c, r in measured.items()}
    lost = table["config"].split(np.concatenate([rows[np.isnan(table.values[rows])], failed]))
    groups = [
        _group(config, points.get(config), len(lost.get(config, ())), by_boot)
        for config in setting.configs
    ]
    unit = _only(table, "unit", rows, key)
    known = choose_direction(_only(table, "better", rows, key), unit, options.better)
    better, warnings = known or "higher", [] if known else [ASSUMED_HIGHER]
    log = options.log and all(one.means.min() > 0 for one in points.values())
    if options.log and not log:
        warnings.append("Some values are zero or negative, so --log was not applied.")
    if missing := [f"{group.missing} of {group.config}" for group in groups if group.missing]:
        total = count(sum(group.missing for group in groups), "sample")
        warnings.append(f"{total} missing or failed: {', '.join(missing)}.")
    if by_boot:
        warnings += diagnostics.outliers(points, options.margin)
    if by_boot or table.seconds is not None:
        warnings += diagnostics.drift(points, options.margin)
    warnings += conditions.differences(table, measured, setting.factors)
    best, spread = _best_and_spread(points, better)
    series = Series(
        target=target,
        workload=workload,
        metric=metric,
        unit=unit,
        better=better,
        group=next(iter(table.distinct("group", rows)), ""),
        replicate="boot" if by_boot else "sample",
        baseline=setting.baseline,
        log=log,
        groups=groups,
        comparisons=[],
        best=best,
        spread_pct=spread,
        warnings=warnings,
        points=points,
        boot_points=boot_points,
    )
    mixed_versions = "bogo" in unit and len(table.distinct("tool_version", rows)) > 1
    series.comparisons.extend(
        _comparison(series, config, options.margin, mixed_versions)
        for config in setting.configs
        if config != setting.baseline
    )
    return _with_tests(series, setting, measured) if options.anova else series


def _only(table: Table, column: str, rows: Rows, key: tuple[str, ...]) -> str:
    values = table.distinct(column, rows)
    if len(values) > 1:
        name = " / ".join(filter(None, key)) or "the samples"
        raise InputError(
            f"the `{column}` of {name} is both '{values[0]}' and '{values[1]}'. Make them agree, "
            "or tell the series apart in a `metric` column"
        )
    return values[0] if values else ""


def _points(table: Table, rows: Rows, by_boot: bool) -> Points:
    values = table.values[rows]
    if by_boot:
        replicate_of, codes = pd.factorize(table["boot"].codes[rows])
        labels = [table["boot"].texts[code] for code in codes]
    else:
        replicate_of, labels = np.arange(len(rows)), []
    sizes = np.bincount(replicate_of)
    origin = values[np.abs(values).argmin()]
    means = origin + np.bincount(replicate_of, values - origin) / sizes if by_boot else values
    if table.seconds is not None:
        order = np.bincount(replicate_of, table.seconds[rows]) / sizes
    elif labels and all(re.fullmatch(r"\d{1,15}", label, re.ASCII) for label in labels):
        order = np.array(labels, float)
    else:
        order = np.arange(len(sizes), dtype=float)
    return Points(values, replicate_of, means, labels, order)


def _group(config: str, points: Points | None, missing: int, by_boot: bool) -> Group:
    if points is None:
        return Group(config, 0, 0, missing)
    means, n, samples = points.means, len(points.means), len(points.values)
    sd = math.sqrt(variance(means)) if n > 1 else None
    group = Group(config, n, samples, missing, mean(means), sd, float(np.median(means)))
    if not by_boot or samples == n:
        return group
    within = float(((points.values - means[points.replicate_of]) ** 2).sum() / (samples - n))
    between = variance(means) - within * float((1 / np.bincount(points.replicate_of)).mean())
    return replace(group, sd_between=math.sqrt(max(0, between)), sd_within=math.sqrt(within))


def _comparison(series: Series, config: str, margin: float, mixed_versions: bool) -> Comparison:
    points = series.points_for(config)
    for name in (series.baseline, config):
        if name not in points:
            return Comparison(config, reason=f"{name} has no sample in this series")
    if mixed_versions:
        return Comparison(config, reason="bogo-ops of different stress-ng versions do not compare")
    values, base = points[config].means, points[series.baseline].means
    result = compare(config, values, base, series.better, margin, series.log)
    if points is series.boot_points:
        return replace(result, replicate="boot")
    return replace(
        result,
        replicate="sample",
        boots_needed=None,
        samples_needed=result.boots_needed,
        caveat=None if result.p is None else SAMPLES_CAVEAT,
    )


def _best_and_spread(points: dict[str, Points], better: Better) -> tuple[list[str], float | None]:
    """The configs with the best mean, and how much better that is than the worst."""
    means = {config: mean(one.means) for config, one in points.items()}
    if len(means) < 2:
        return [], None
    low, high = min(means.values()), max(means.values())
    best = [name for name, value in means.items() if value == (high if better == "higher" else low)]
    return best, percent(high / low) if low > 0 else None


def _with_tests(series: Series, setting: Setting, measured: dict[str, Rows]) -> Series:
    # scipy.stats takes longer to import than a short report takes to make.
    from mitbench.stats.omnibus import advise, run_tests
    from mitbench.stats.posthoc import run_posthoc

    groups = {
        config: np.log(one.means) if series.log else one.means
        for config, one in series.points.items()
    }
    tests = run_tests(list(groups.values()))
    methods = dict.fromkeys(("tukey", *setting.options.posthoc))
    return replace(
        series,
        tests=tests,
        believe=advise(tests, list(groups.values())),
        posthoc={method: run_posthoc(method, groups) for method in methods},
        factorial=_factorial(series, setting, np.concatenate(list(measured.values()))),
    )


def _factorial(series: Series, setting: Setting, rows: Rows) -> Factorial | None:
    from mitbench.stats.factorial import run_factorial

    table = setting.table
    factors = [name for name in setting.factors if len(table[name].split(rows)) > 1]
    if not factors:
        return None
    frame = pd.DataFrame({name: table[name].codes[rows] for name in {*factors, "config", "boot"}})
    # The config is a factor too, unless it is only a name for a combination of the others.
    if frame.groupby(factors)["config"].nunique().max() > 1:
        factors.insert(0, "config")
    if len(factors) < 2:
        return None
    values = pd.Series(table.values[rows])
    if series.replicate == "boot":
        values = values.groupby([frame[name] for name in frame]).mean()
        frame = values.index.to_frame(index=False)
    if series.log and values.min() <= 0:
        return Factorial(factors, [], "some values are zero or negative, which --log cannot take")
    levels = frame[factors].rename(columns=lambda name: name.removeprefix(FACTOR))
    response = np.asarray(values, np.float64)
    return run_factorial(levels, np.log(response) if series.log else response)
