"""The report for the tools that teams watch: Prometheus, github-action-benchmark and Bencher."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from mitbench.stats.results import Analysis, Comparison, Group, Series, Summary
from mitbench.text import about

_HELP = {
    "run": "Is 1. The run, with its labels.",
    "run_timestamp_seconds": "The time of the run's first sample.",
    "value": "The mean of a series under a config.",
    "cost_percent": "The performance that a config loses against its baseline.",
    "cost_low_percent": "The lower end of the cost's 95% interval.",
    "cost_high_percent": "The upper end of the cost's 95% interval.",
    "overall_cost_percent": "The cost of a config over all workloads, as a geometric mean.",
    "overall_cost_low_percent": "The lower end of the overall cost's 95% interval.",
    "overall_cost_high_percent": "The upper end of the overall cost's 95% interval.",
}
_LONGEST_MEASURE = 64


def _means(analysis: Analysis) -> Iterator[tuple[Series, Group, float]]:
    for series in analysis.series:
        yield from ((series, one, one.mean) for one in series.groups if one.mean is not None)


def _costs(analysis: Analysis) -> Iterator[tuple[Series, Comparison]]:
    for series in analysis.series:
        yield from ((series, one) for one in series.comparisons if one.change_pct is not None)


def _cost(one: Comparison | Summary) -> dict[str, float]:
    """A loss counts as positive, so the ends of its interval change places."""
    changes = {"": one.change_pct, "low": one.high_pct, "high": one.low_pct}
    return {name: 0 - change for name, change in changes.items() if change is not None}


def render_openmetrics(analysis: Analysis) -> str:
    """Plain gauges without times, so that node_exporter and the Pushgateway take them too."""
    lines: dict[str, list[str]] = {name: [] for name in _HELP}

    def add(name: str, value: float, **labels: str) -> None:
        pairs = ",".join(f'{key}="{_escaped(text)}"' for key, text in labels.items() if text)
        lines[name].append(f"mitbench_{name}{f'{{{pairs}}}' * bool(pairs)} {value!r}")

    def add_cost(name: str, one: Comparison | Summary, **labels: str) -> None:
        for end, cost in _cost(one).items():
            whole = "_".join(filter(None, (name, end, "percent")))
            add(whole, float(cost), **labels, config=one.config, baseline=one.baseline)

    for run in analysis.runs:
        labels = {re.sub(r"\W", "_", f"label_{n}", flags=re.A): t for n, t in run.labels.items()}
        add("run", 1, run_id=run.id or "", title=analysis.title, **labels)
        if run.time:
            seconds = datetime.fromisoformat(run.time).timestamp()
            add("run_timestamp_seconds", seconds, run_id=run.id or "")
    for series, group, mean in _means(analysis):
        kind = {"unit": series.unit, "better": series.better}
        add("value", float(mean), **_names(series), config=group.config, **kind)
    for series, comparison in _costs(analysis):
        add_cost("cost", comparison, **_names(series))
    for summary in analysis.summary:
        add_cost("overall_cost", summary, target=summary.target)
    families = (
        [f"# HELP mitbench_{name} {_HELP[name]}", f"# TYPE mitbench_{name} gauge", *own]
        for name, own in lines.items()
        if own
    )
    return "".join(f"{line}\n" for family in families for line in family) + "# EOF\n"


def _names(series: Series) -> dict[str, str]:
    return {"target": series.target, "workload": series.workload, "metric": series.metric}


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _title(series: Series, config: str) -> str:
    return about(series.target, f"{series.name} ({config})")


def render_github(analysis: Analysis) -> str:
    """For `customBiggerIsBetter`. A file has one direction, and alerts go by ratios, so a time
    becomes a rate, and a cost becomes the share that is left."""
    runs = (
        f"{name}: {text}"
        for run in analysis.runs
        for name, text in {"run": run.id, "time": run.time, **run.labels}.items()
        if text
    )
    entries: list[dict[str, Any]] = []
    extra = "\n".join(runs)
    for series, group, mean in _means(analysis):
        name, unit = _title(series, group.config), series.unit or "value"
        if series.better == "higher":
            entries.append({"name": name, "unit": unit, "value": mean, "extra": extra})
        elif mean > 0:
            measured = f"measured: {mean:g} {series.unit}\n{extra}".strip()
            entries.append(
                {"name": name, "unit": f"1/{unit}", "value": 1 / mean, "extra": measured}
            )
    for series, comparison in _costs(analysis):
        left = {end: 100 - cost for end, cost in _cost(comparison).items()}
        name = _title(series, f"{comparison.config} against {comparison.baseline}")
        entries.append(
            {"name": name, "unit": "% of the baseline", "value": left[""], "extra": extra}
        )
        if len(left) == 3:
            entries[-1]["range"] = f"{left['high']:.2f} to {left['low']:.2f}"
    return json.dumps(entries, allow_nan=False, indent=1) + "\n"


def render_bencher(analysis: Analysis, version: int) -> str:
    """Bencher Metric Format. A project takes one version, and refuses the other."""
    found: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for series, group, mean in _means(analysis):
        # A threshold belongs to a measure, and has one direction.
        suffix = f", {series.better} is better"
        unit = (series.unit or "value").encode()[: _LONGEST_MEASURE - len(suffix)]
        found[_title(series, group.config)][unit.decode(errors="ignore") + suffix] = {"value": mean}
    ends = {"": "value", "low": "lower_value", "high": "upper_value"}
    for series, comparison in _costs(analysis):
        cost = {ends[end]: value for end, value in _cost(comparison).items()}
        found[_title(series, comparison.config)]["cost-percent"] = cost
    whole = {name: [{"measures": own}] if version else own for name, own in found.items()}
    return json.dumps(whole, allow_nan=False, indent=1) + "\n"
