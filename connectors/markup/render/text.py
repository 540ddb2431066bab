"""Renders plain text."""

from textwrap import indent

from connectors.markup.render.spans import pad_rows, replace_unprintable, sanitize_spans
from connectors.message import Heading, ItemList, Line, Message, MessageBlock, Paragraph, Quote, Span, Table


def to_text(message: Message) -> str:
    return "\n\n".join(filter(None, map(_render_part, message)))


def _render_part(part: MessageBlock) -> str:
    match part:
        case Heading(text):
            return replace_unprintable(text)
        case Paragraph(spans):
            return _render_inline(spans)
        case Quote(spans):
            return indent(_render_inline(spans), "> ")
        case ItemList(items, ordered):
            texts = (_render_inline(item).replace("\n", "\n  ") for item in items)
            return "\n".join(f"{f'{number}.' if ordered else '-'} {text}" for number, text in enumerate(texts, 1))
        case Table():
            return "\n".join(
                f"| {' | '.join(map(_render_inline, row))} |".replace("\n", "\n  ") for row in pad_rows(part)
            )


def _render_inline(line: Line) -> str:
    return "".join(map(_render_span, sanitize_spans(line)))


def _render_span(span: Span) -> str:
    return f"{span.text} ({span.url})" if span.url and span.url != span.text else span.text
