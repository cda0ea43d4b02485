"""The report for a terminal, within 100 columns."""

import io
from collections.abc import Iterable

from rich import table as rich_table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from mitbench.report.blocks import Block, Heading, Items, Paragraph, Picture, Section, Table
from mitbench.text import printable

WIDTH = 100
_NARROWEST = 14
_VERDICT_STYLES = {
    **dict.fromkeys(("worse", "failed", "missing"), "red"),
    **dict.fromkeys(("better", "improved"), "green"),
    **dict.fromkeys(("inconclusive", "undecided"), "yellow"),
}


def render(blocks: list[Block], colour: bool = False) -> str:
    out = io.StringIO()
    console = Console(file=out, width=WIDTH, force_terminal=colour, force_jupyter=False)
    _print(console, blocks, indent=0)
    return "\n".join(line.rstrip() for line in out.getvalue().strip("\n").split("\n")) + "\n"


def _print(console: Console, blocks: Iterable[Block], indent: int) -> None:
    for block in blocks:
        if isinstance(block, Section):
            console.print(_text(block.title, "bold"))
            _print(console, block.blocks, indent + 2)
        elif not isinstance(block, Picture):
            console.print(Padding(_renderable(block, WIDTH - indent), (0, 0, 1, indent)))


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style, overflow="fold")


def _renderable(block: Heading | Paragraph | Items | Table, width: int) -> RenderableType:
    match block:
        case Heading(words, level):
            rule = {1: "=", 2: "-"}.get(level, "") * min(cell_len(printable(words)), width)
            return _text(words, "bold") + (f"\n{rule}" if rule else "")
        case Paragraph(words):
            return _text(words)
        case Items(texts, warning):
            grid = rich_table.Table.grid(padding=(0, 1))
            for words in texts:
                grid.add_row(_text("Warning:", "yellow") if warning else "-", _text(words))
            return grid
        case Table():
            return _table(block, width)


def _table(block: Table, width: int) -> rich_table.Table:
    table = rich_table.Table(box=None, pad_edge=False, header_style="dim")
    columns = zip(block.header, *block.rows, strict=True)
    widths = [max(cell_len(printable(cell)) for cell in column) for column in columns]
    widths = [max(pair) for pair in zip(widths, block.widths or widths, strict=True)]
    # Words fold before numbers do.
    words = [column for column, align in enumerate(block.align) if align == "<"]
    while sum(widths) + 2 * len(widths[1:]) > width:
        wide = [column for column in words if widths[column] > _NARROWEST] or range(len(widths))
        widths[max(wide, key=lambda column: widths[column])] -= 1
    for name, align, least in zip(block.header, block.align, widths, strict=True):
        table.add_column(_text(name), justify="right" if align == ">" else "left", width=least)
    for row in block.rows:
        style = _VERDICT_STYLES.get(row[-1].partition(" ")[0], "")
        table.add_row(*map(_text, row[:-1]), _text(row[-1], style))
    return table
