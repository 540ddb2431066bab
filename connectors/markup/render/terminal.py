"""Renders terminal output. Strings are passed to rich as `Text`, so they are never parsed as rich markup."""

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.style import Style
from rich.table import Table as RichTable
from rich.text import Text

from connectors.markup.render.spans import pad_rows, sanitize_spans
from connectors.message import Heading, ItemList, Line, Message, MessageBlock, Paragraph, Quote, Span, Table

_STYLES = {
    "plain": Style(),
    "bold": Style(bold=True),
    "italic": Style(italic=True),
    "code": Style(color="cyan"),
}


def to_terminal(message: Message) -> RenderableType:
    spaced = (
        Group(Text(), _render_part(part)) if index and isinstance(part, Heading) else _render_part(part)
        for index, part in enumerate(message)
    )
    return Group(*spaced)


def _render_part(part: MessageBlock) -> RenderableType:
    match part:
        case Heading(text):
            return _render_inline((Span(text, "bold"),))
        case Paragraph(spans):
            return _render_inline(spans)
        case Quote(spans):
            return Padding(_render_inline(spans), (0, 0, 0, 4), style="italic", expand=False)
        case ItemList(items, ordered):
            grid = RichTable.grid(padding=(0, 1))
            grid.add_column(justify="right", no_wrap=True)
            grid.add_column(overflow="fold")
            for number, item in enumerate(items, 1):
                grid.add_row(f" {number}." if ordered else " •", _render_inline(item))
            return grid
        case Table(header):
            rows = [[_render_inline(cell) for cell in row] for row in pad_rows(part)]
            table = RichTable(box=box.SQUARE, show_header=bool(header), show_lines=True, border_style="dim")
            for name in rows[0] if rows else ():
                table.add_column(name, overflow="fold")
            for row in rows[bool(header) :]:
                table.add_row(*row)
            return table


def _render_inline(line: Line) -> Text:
    text = Text(overflow="fold")
    for span in sanitize_spans(line):
        text.append(span.text, _STYLES[span.style] + Style(link=span.url or None))
    return text
