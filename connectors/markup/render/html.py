"""Renders HTML that is also valid Confluence storage format."""

from html import escape

from connectors.markup.render.adf import HEADING_LEVEL
from connectors.markup.render.spans import pad_rows, sanitize_spans
from connectors.message import Heading, ItemList, Line, Message, MessageBlock, Paragraph, Quote, Span, Table

_STYLES = {
    "plain": "{}",
    "bold": "<strong>{}</strong>",
    "italic": "<em>{}</em>",
    "code": "<code>{}</code>",
}


def to_html(message: Message) -> str:
    return "\n".join(filter(None, map(part_to_html, message)))


def part_to_html(part: MessageBlock, heading_level: int = HEADING_LEVEL) -> str:
    match part:
        case Heading(text):
            return f"<h{heading_level}>{render_inline((Span(text),))}</h{heading_level}>"
        case Paragraph(spans):
            return f"<p>{render_inline(spans)}</p>"
        case Quote(spans):
            return f"<blockquote><p>{render_inline(spans)}</p></blockquote>"
        case ItemList(items, ordered):
            tag, entries = "ol" if ordered else "ul", "".join(f"<li>{render_inline(item)}</li>" for item in items)
            return entries and f"<{tag}>{entries}</{tag}>"
        case Table(header):
            rows = "".join(
                _render_row(row, "th" if header and index == 0 else "td") for index, row in enumerate(pad_rows(part))
            )
            return rows and f"<table><tbody>{rows}</tbody></table>"


def render_inline(line: Line) -> str:
    return "".join(map(_render_span, sanitize_spans(line)))


def _render_row(cells: tuple[Line, ...], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{render_inline(cell)}</{tag}>" for cell in cells) + "</tr>"


def _render_span(span: Span) -> str:
    styled = _STYLES[span.style].format(escape(span.text).replace("\n", "<br />"))
    return f'<a href="{escape(span.url)}">{styled}</a>' if span.url else styled
