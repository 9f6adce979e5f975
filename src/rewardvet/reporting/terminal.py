"""A page's summary in the terminal."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text as RichText

from rewardvet.reporting import page as blocks
from rewardvet.reporting.text import inert

_STYLES = {"good": "green", "bad": "red", "warn": "yellow", "quiet": "dim", None: ""}
_PIPED_WIDTH = 120


def show(page: blocks.Page) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _PIPED_WIDTH)
    console.print(_text(page.title, "bold"))
    if page.subtitle:
        console.print(_text(page.subtitle, "dim"))
    for block in page.summary:
        for position, part in enumerate(_parts(block)):
            if position == 0:
                console.print()
            # Commands must survive copying, so the terminal does their wrapping.
            console.print(part, soft_wrap=isinstance(block, blocks.Code))


def _text(text: str, style: str = "") -> RichText:
    return RichText(inert(text), style=style)


def _parts(block: blocks.Block) -> Iterator[RenderableType]:
    match block:
        case blocks.Heading(text):
            yield _text(text, "bold")
        case blocks.Text(text, tone):
            yield _text(text, _STYLES[tone])
        case blocks.Code(text, caption):
            if caption:
                yield _text(caption)
            yield _text("\n".join(f"  {line}" for line in text.split("\n")), "cyan")
        case blocks.Cards(cards):
            yield _grid(
                [_text(c.label), _text(c.value, f"bold {_STYLES[c.tone]}"), _text(c.note)]
                for c in cards
            )
        case blocks.Flaw(severity, tone, title, tag, example, lines, fix):
            heading = _text(title, "bold") + _text(f"  [{tag}]" if tag else "", "magenta")
            body = [heading, *[_text(example, "cyan")] * bool(example), *map(_text, lines)]
            grid = RichTable.grid(padding=(0, 2))
            grid.add_column(width=4)
            grid.add_column(overflow="fold")
            grid.add_row(
                _text(severity, f"bold {_STYLES[tone]}"), Group(*body, _text(f"Fix: {fix}"))
            )
            yield grid
        case blocks.Table(columns, rows, caption):
            table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1))
            for column in columns:
                table.add_column(_text(column), overflow="fold")
            for row in rows:
                table.add_row(*map(_cell, row))
            yield table
            if caption:
                yield _text(caption, "dim")
        case blocks.Steps(title, steps, context):
            yield _text(title, "bold")
            if context:
                yield _text(context, "dim")
            yield _grid(
                [_text(part, _STYLES[s.tone]) for part in (s.mark, s.text, s.note)] for s in steps
            )
        case blocks.Folded(title, inner):
            yield _text(title, "bold")
            for item in inner:
                yield from _parts(item)


def _cell(cell: str | blocks.Badge) -> RichText:
    return _text(cell) if isinstance(cell, str) else _text(cell.text, _STYLES[cell.tone])


def _grid(rows: Iterator[Sequence[RichText]]) -> RichTable:
    grid = RichTable.grid(padding=(0, 2))
    for _ in range(3):
        grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    return grid
