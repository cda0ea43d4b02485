"""The report for programs: JSON, and CSV with a row per series and config."""

from typing import Any

from mitbench.diagnostics import Diagnostic
from mitbench.report.json_text import fields_of, to_json
from mitbench.spreadsheet import to_csv
from mitbench.stats.results import Analysis, Series
from mitbench.text import about

_ONLY_WITH_ANOVA = ("tests", "believe", "posthoc", "factorial")
_SERIES = ["target", "workload", "metric", "unit", "better", "replicate", "baseline"]
_GROUP = ["config", "n", "samples", "missing", "mean", "sd", "median"]
_COMPARISON = [
    *("change_pct", "low_pct", "high_pct", "value_change_pct", "p", "verdict"),
    *("boots_needed", "reason", "caveat"),
]


def render_json(analysis: Analysis) -> str:
    return to_json(fields_of(analysis) | {"series": list(map(_shown, analysis.series))})


def _shown(series: Series) -> dict[str, Any]:
    hidden = ("points", "boot_points", "baselines", *(() if series.tests else _ONLY_WITH_ANOVA))
    return {name: value for name, value in fields_of(series).items() if name not in hidden}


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


def warnings_of(analysis: Analysis) -> list[Diagnostic]:
    """The CSV has no place for them."""
    own = [
        warning.about(about(series.target, series.name))
        for series in analysis.series
        for warning in series.warnings
    ]
    return [*analysis.warnings, *own]
