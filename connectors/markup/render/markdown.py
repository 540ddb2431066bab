"""Renders a message as GitHub-flavoured Markdown without parsing HTML, which is too slow for thousands of rows."""

import re

from connectors.markup.render.spans import pad_rows, sanitize_spans
from connectors.message import Heading, ItemList, Line, Message, MessageBlock, Paragraph, Quote, Span, Table

# Inline syntax anywhere, a "!" that could precede a link, and the markers that start a block.
_SYNTAX = re.compile(r"[\\`*_~\[\]<>&|#]|!\Z|\A[-+=]")
_LIST_NUMBER = re.compile(r"\A(\d+)(?=[.)](?:\s|\Z))")
_EMPHASIS = {"bold": ("**", "strong"), "italic": ("*", "em")}
# Next to one of these characters, or to none, CommonMark always accepts an emphasis delimiter.
EMPHASIS_BOUNDARIES = ("", *" .,:;?()\"'")


def to_markdown(message: Message, title: str = "") -> str:
    """`title`, if given, is the level-1 heading."""
    blocks = (f"# {_render_line((Span(title),))}" if title else "", *map(_render_block, message))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _render_block(block: MessageBlock) -> str:
    match block:
        case Heading(text):
            return f"## {_render_line((Span(text),))}"
        case Paragraph(spans):
            return _render_line(spans)
        case Quote(spans):
            return f"> {_render_line(spans)}"
        case ItemList(items, ordered):
            markers = (f"{number}." if ordered else "-" for number in range(1, len(items) + 1))
            return "\n".join(f"{marker} {_render_line(item)}" for marker, item in zip(markers, items, strict=True))
        case Table(header):
            if not (rows := [list(map(_render_line, row)) for row in pad_rows(block)]):
                return ""
            width = len(rows[0])
            rows = [rows[0], ["---"] * width, *rows[1:]] if header else [[""] * width, ["---"] * width, *rows]
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _render_line(line: Line) -> str:
    spans, parts = list(sanitize_spans(line)), []
    for index, span in enumerate(spans):
        text = _escape(span.text if index else span.text.lstrip())
        if span.text.isspace():
            parts.append(text)
            continue
        if span.style == "code":
            is_literal = span.text == text == text.strip()
            text = f"`{text}`" if is_literal else f"<code>{text}</code>"
        elif span.style != "plain":
            delimiter, tag = _EMPHASIS[span.style]
            before, after = spans[index - 1 : index] if index else [], spans[index + 1 : index + 2]
            is_delimited = (
                text
                and text == text.strip()
                and all(_is_boundary(other, other.text[-1]) for other in before)
                and all(_is_boundary(other, other.text[0]) for other in after)
            )
            text = f"{delimiter}{text}{delimiter}" if is_delimited else f"<{tag}>{text}</{tag}>"
        parts.append(f"[{text}]({span.url})" if span.url else text)
    return "".join(parts)


def _is_boundary(span: Span, character: str) -> bool:
    return span.style == "plain" and not span.url and character in EMPHASIS_BOUNDARIES


def _escape(text: str) -> str:
    """A newline becomes `<br>`, since it would end a table row or let the following text start a block."""
    return _LIST_NUMBER.sub(r"\1\\", _SYNTAX.sub(r"\\\g<0>", text)).replace("\n", "<br>")
