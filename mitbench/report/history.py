"""What `history` says: each night that changed a level, and on a page, every trend."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from mitbench.report import numbers
from mitbench.report.bisection import how_to_bisect
from mitbench.report.blocks import (
    OPEN_SECTIONS,
    Block,
    Cell,
    Heading,
    Items,
    Paragraph,
    Picture,
    Row,
    Section,
    Table,
    remarks,
    without_empty,
)
from mitbench.report.json_text import to_json
from mitbench.studies.history import Change, History, Trend
from mitbench.text import about, count


def render_json(history: History) -> str:
    return to_json({name: vars(history)[name] for name in ("changes", "sources", "warnings")})


def outline(history: History, page: bool = False) -> list[Block]:
    sources = history.sources
    blocks: list[Block] = [Heading(f"History of {count(len(sources), 'night')}", 1)]
    found = count(len(history.changes), "change") if history.changes else "No change"
    blocks.append(
        Paragraph(
            f"{found} of level in {len(history.trends)} series, from {sources[0]} to {sources[-1]}."
        )
    )
    blocks += remarks(history.warnings)
    by_night: dict[str, list[Change]] = defaultdict(list)
    for change in history.changes:
        by_night[change.source].append(change)
    for source, changes in by_night.items():
        blocks.append(Heading(f"Night {sources.index(source) + 1}: {source}", 2))
        blocks += _night(changes)
    if page:
        blocks += [Heading("Trends", 2), *_trends(history)]
    if history.changes:
        blocks.append(Paragraph("A change is in performance, so negative is always worse."))
    return without_empty(blocks)


def _word(change: Change) -> str:
    return "" if not change.change_pct else "worse" if change.change_pct < 0 else "better"


def _night(changes: list[Change]) -> Iterator[Block]:
    rows: list[Row] = [
        [
            change.key.label,
            numbers.number(change.before),
            numbers.number(change.after),
            change.unit,
            numbers.change(change.change_pct),
            str(change.nights_after),
            Cell(_word(change), verdict=_word(change)),
        ]
        for change in changes
    ]
    yield Table(["series", "before", "after", "unit", "change", "nights held", ""], rows, "<>><>><")
    texts = {
        about(change.target, numbers.difference(**vars(one))): None
        for change in changes
        for one in change.differences
    }
    yield Paragraph(
        "Also changed that night:" if texts else "Nothing else that is recorded changed."
    )
    yield Items(list(texts))
    worst = min(changes, key=lambda change: change.change_pct or 0)
    yield from how_to_bisect(worst.key, worst.change_pct, worst.differences)
    for change in changes:
        if others := [source for source in change.candidates if source != change.source]:
            yield Paragraph(f"{change.key.label} may also have changed at {' or '.join(others)}.")


def _trends(history: History) -> Iterator[Block]:
    from mitbench.report.trend_plots import trend_plot

    by_series: dict[tuple[str, ...], list[Trend]] = defaultdict(list)
    for trend in history.trends:
        by_series[trend.key[:3]].append(trend)
    changes: dict[tuple[str, ...], list[Change]] = defaultdict(list)
    for change in history.changes:
        changes[change.key[:3]].append(change)
    for series, trends in sorted(by_series.items(), key=lambda item: item[0] not in changes):
        key = trends[0].key
        yield Section(
            about(key.target, key.series),
            [Picture(partial(trend_plot, trends, history.sources))],
            folded=series not in changes and len(by_series) > OPEN_SECTIONS,
            chips=[
                Cell(f"{one.config}: {numbers.change(one.change_pct)}", verdict=_word(one))
                for one in changes.get(series, [])
            ],
        )
