"""The tables that say why: time added to each call, counters, and the TLB's misses."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from mitbench.report import numbers
from mitbench.report.blocks import Block, Heading, Items, Paragraph, Picture, Table
from mitbench.stats.results import Added, Analysis, Aside, Series
from mitbench.workloads.tlb.classify import MOST_CONFUSED
from mitbench.workloads.tlb.workload import CONFUSED, SHARE_UNIT

_CONFIGS_PER_TABLE = 4


def explaining_blocks(analysis: Analysis, target: str, page: bool) -> Iterator[Block]:
    series = [one for one in analysis.series if one.target == target]
    for added in (one for one in analysis.added if one.target == target):
        yield from _added(added, series)
    by_workload: dict[str, list[Aside]] = defaultdict(list)
    for aside in (one for one in analysis.aside if one.target == target):
        by_workload[aside.workload].append(aside)
    for workload, asides in by_workload.items():
        yield Heading(f"Beside the results of {workload}", 3)
        yield from _means([one for one in asides if one.unit != SHARE_UNIT])
        yield from _misses(asides)
        own = [h for h in analysis.histograms if (h.target, h.workload) == (target, workload)]
        if page and own:
            from mitbench.report.histogram_plot import histogram_plot

            yield Picture(partial(histogram_plot, own))


def _added(added: Added, all_series: list[Series]) -> Iterator[Block]:
    rows, baseline = [], ""
    for series in all_series:
        call = series.metric or series.workload
        if call in added.calls and added.workload == (series.workload if series.metric else ""):
            one = next(one for one in series.comparisons if one.config == added.config)
            means, baseline = {group.config: group.mean for group in series.groups}, one.baseline
            times = [numbers.number(means[name]) for name in (baseline, one.config)]
            change = numbers.change(one.value_change_pct)
            rows.append([call, *times, numbers.signed(one.difference), change, one.verdict])
    yield Heading(
        f"What {added.config} adds to each call{f' of {added.workload}' * bool(added.workload)}", 3
    )
    header = ["call", f"{baseline}, ns", f"{added.config}, ns", "added ns", "added time", "verdict"]
    yield Table(header, rows, "<>>>><")
    middle = [added.median_ns, added.lower_quartile_ns, added.upper_quartile_ns]
    ends = [min(added.calls.values()), max(added.calls.values())]
    text = "The median is {} ns. Half of the calls lie within {} to {}, and all within {} to {}."
    yield Paragraph(text.format(*map(numbers.signed, middle + ends)))


def _means(asides: list[Aside]) -> Iterator[Block]:
    configs = list(dict.fromkeys(one.config for one in asides))
    rows: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for one in asides:
        rows[one.metric, one.unit][one.config] = one.mean
    for start in range(0, len(configs), _CONFIGS_PER_TABLE):
        part = configs[start : start + _CONFIGS_PER_TABLE]
        cells = [[*key, *(numbers.number(own.get(c)) for c in part)] for key, own in rows.items()]
        yield Table(["mean", "unit", *part], cells, "<<" + ">" * len(part))


def _misses(asides: list[Aside]) -> Iterator[Block]:
    shares = [one for one in asides if one.unit == SHARE_UNIT]
    shares.sort(key=lambda one: one.metric)
    rows = [
        [
            one.metric,
            one.config,
            f"{one.mean:.1f}%",
            "" if one.difference is None else numbers.change(one.difference),
            "" if one.difference is None else numbers.interval(one.low, one.high),
        ]
        for one in shares
    ]
    if rows:
        yield Table(["TLB", "config", "share", "extra share", "95% interval"], rows, "<<>>>")
    blind = [a.config for a in asides if a.metric == CONFUSED and a.mean > 100 * MOST_CONFUSED]
    if blind:
        some = "some samples give" if any(one.config in blind for one in shares) else "there is"
        text = (
            f"Under {', '.join(blind)}, a TLB hit and a miss cannot be told apart, so {some} "
            "no share of misses. That is so under emulation, and with a coarse timer; elsewhere, "
            "try a higher `limit` or more `pages`."
        )
        yield Items([text], warning=True)
