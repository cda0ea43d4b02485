"""A report as plain blocks of plain text. Each format lays them out and escapes them."""

from dataclasses import dataclass, field

from mitbench.stats.results import Series


@dataclass(frozen=True)
class Heading:
    text: str
    level: int


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Items:
    texts: list[str]
    warning: bool = False


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    align: str
    """One of '<' and '>' for each column."""
    widths: tuple[int, ...] = ()
    """The least widths, so that tables of one kind line up."""


@dataclass(frozen=True)
class Figures:
    """Where a target's overview plots go, in the formats that have plots."""

    target: str


@dataclass(frozen=True)
class SeriesSection:
    series: Series
    title: str
    blocks: "list[Block]" = field(default_factory=list)


Block = Heading | Paragraph | Items | Table | Figures | SeriesSection
