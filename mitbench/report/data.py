"""The report for programs: JSON, and CSV with a row per series and config."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

from mitbench.spreadsheet import to_csv
from mitbench.stats.results import Analysis, Series

FORMAT = 1
_ONLY_WITH_ANOVA = ("tests", "believe", "posthoc", "factorial")
_SERIES = ["target", "workload", "metric", "unit", "better", "replicate", "baseline"]
_GROUP = ["config", "n", "samples", "missing", "mean", "sd", "median"]
_COMPARISON = [
    *("change_pct", "low_pct", "high_pct", "value_change_pct", "p", "verdict"),
    *("boots_needed", "reason", "caveat"),
]


def render_json(analysis: Analysis) -> str:
    return to_json(_fields(analysis))


def to_json(parts: dict[str, Any]) -> str:
    return (
        json.dumps({"format": FORMAT, **parts}, default=_fields, allow_nan=False, indent=1) + "\n"
    )


def _fields(result: Any) -> dict[str, Any]:
    if not is_dataclass(result):
        raise TypeError(f"{type(result)} has no place in a report")
    hidden: tuple[str, ...] = ()
    if isinstance(result, Series):
        hidden = ("points", "boot_points", "baselines", *(() if result.tests else _ONLY_WITH_ANOVA))
    return {f.name: getattr(result, f.name) for f in fields(result) if f.name not in hidden}


def render_csv(analysis: Analysis) -> str:
    rows = []
    for series in analysis.series:
        comparisons = {comparison.config: comparison for comparison in series.comparisons}
        for group in series.groups:
            sources = [(series, _SERIES), (group, _GROUP)]
            row = [getattr(source, name) for source, names in sources for name in names]
            row += [getattr(comparisons.get(group.config), name, None) for name in _COMPARISON]
            row[_SERIES.index("baseline")] = series.baselines[group.config]
            rows.append(row)
    return to_csv(_SERIES + _GROUP + _COMPARISON, rows)
