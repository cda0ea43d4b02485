"""The tables that sum up a target: bands of loss, wins, and what each config leaves open."""

from collections.abc import Iterator

from mitbench.kernel.status import State, read_status
from mitbench.report import numbers
from mitbench.report.blocks import Block, Heading, Paragraph, Table
from mitbench.stats.results import Analysis, Series, Summary
from mitbench.stats.summary import BANDS

# Counting fewer results than this says nothing that the tables above have not said.
_WORTH_COUNTING = 3


def tally_blocks(analysis: Analysis, target: str, own: list[Series]) -> Iterator[Block]:
    bands = [row for row in analysis.bands if row.target == target]
    if len(own) < _WORTH_COUNTING or not bands:
        return
    yield Heading("Results per band of loss, in percent", 3)
    grouped = any(row.group for row in bands)
    rows = [
        [
            f"{row.config}: {row.group or 'other'}" if grouped else row.config,
            *(str(number or "") for number in row.counts.values()),
        ]
        for row in bands
    ]
    yield Table(["config: group" if grouped else "config", *BANDS], rows, "<" + ">" * len(BANDS))
    wins = [row for row in analysis.wins if row.target == target]
    text = "Wins, by best mean: " + ", ".join(f"{row.config} {row.wins}" for row in wins)
    text += f", of {wins[0].series} series."
    if spreads := sorted((s.spread_pct, s.name) for s in own if s.spread_pct is not None):
        text += (
            f" The spread from best to worst config runs from {spreads[0][0]:,.1f}% "
            f"({spreads[0][1]}) to {spreads[-1][0]:,.1f}% ({spreads[-1][1]})."
        )
    yield Paragraph(text)


def protection_blocks(analysis: Analysis, target: str) -> Iterator[Block]:
    """Each config's cost beside its mitigations, so that the price of a speed-up is in view."""
    configs = [one for one in analysis.mitigations if one.target == target]
    names = sorted({name for one in configs for name in one.status})
    states = {
        name: [read_status(one.status.get(name, "")).state for one in configs] for name in names
    }
    affected = {name: row for name, row in states.items() if set(row) != {State.IMMUNE}}
    if len({(str(one.status), one.cpus) for one in configs}) < 2:
        return
    costs = {
        one.config: numbers.change(one.change_pct)
        for one in analysis.summary
        if one.target == target
    }
    rows = [
        ["performance", *(costs.get(one.config, "baseline") for one in configs)],
        ["CPUs online", *(one.cpus for one in configs)],
        ["SMT", *(one.smt for one in configs)],
        *([name, *map(str, row)] for name, row in affected.items()),
    ]
    yield Heading("What each config costs, and what it leaves open", 3)
    # Four configs fit a line.
    for start in range(0, len(configs), 4):
        part = slice(start + 1, start + 5)
        header = ["", *(one.config for one in configs[start : start + 4])]
        yield Table(header, [[row[0], *row[part]] for row in rows], "<" * len(header))


def side_by_side(analysis: Analysis) -> Iterator[Block]:
    """Each target by itself: different machines are never pooled."""
    if len(analysis.targets) < 2:
        return
    for config in dict.fromkeys(one.config for one in analysis.summary):
        own = [one for one in analysis.summary if one.config == config]
        rows = [
            [
                one.target,
                numbers.change(one.change_pct),
                numbers.interval(one.low_pct, one.high_pct),
                one.verdict + (" (of samples)" if _compares_samples(analysis, one) else ""),
            ]
            for one in own
        ]
        against = " or ".join(dict.fromkeys(one.baseline for one in own))
        yield Table(
            [f"{config} against {against}", "change", "95% interval", "verdict"], rows, "<>><"
        )


def _compares_samples(analysis: Analysis, summary: Summary) -> bool:
    """Whether any comparison that went into the summary tested samples in place of boots."""
    return any(
        one.replicate == "sample" and one.p is not None
        for series in analysis.series
        if series.target == summary.target
        for one in series.comparisons
        if one.config == summary.config and one.change_pct is not None and one.change_pct > -100
    )
