"""Renders the Atlassian Document Format."""

from collections.abc import Iterable

from connectors.markup.adf import Adf
from connectors.markup.render.spans import pad_rows, sanitize_spans
from connectors.message import Heading, ItemList, Line, Message, MessageBlock, Paragraph, Quote, Span, Table

HEADING_LEVEL = 3  # higher levels are too large in a comment


def to_adf(message: Message) -> Adf:
    return build_document(filter(None, map(part_to_adf, message)))


def build_document(content: Iterable[Adf]) -> Adf:
    return {"type": "doc", "version": 1, "content": list(content)}


def part_to_adf(part: MessageBlock, heading_level: int = HEADING_LEVEL) -> Adf | None:
    """Return the ADF node for `part`, or None for an empty list or table, which the schema forbids."""
    match part:
        case Heading(text):
            return {"type": "heading", "attrs": {"level": heading_level}, "content": render_inline((Span(text),))}
        case Paragraph(spans):
            return build_paragraph(spans)
        case Quote(spans):
            return build_node("blockquote", [build_paragraph(spans)])
        case ItemList(items, ordered):
            entries = [build_node("listItem", [build_paragraph(item)]) for item in items]
            return build_node("orderedList" if ordered else "bulletList", entries) if entries else None
        case Table(header):
            rows = [build_table_row(row, bool(header) and index == 0) for index, row in enumerate(pad_rows(part))]
            return build_node("table", rows) if rows else None


def build_node(kind: str, content: list[Adf]) -> Adf:
    return {"type": kind, "content": content}


def build_paragraph(line: Line) -> Adf:
    return build_node("paragraph", render_inline(line))


def build_table_row(cells: Iterable[Line], is_header: bool = False) -> Adf:
    return build_node(
        "tableRow", [build_node("tableHeader" if is_header else "tableCell", [build_paragraph(cell)]) for cell in cells]
    )


def render_inline(line: Line) -> list[Adf]:
    nodes: list[Adf] = []
    for span in sanitize_spans(line):
        for index, text in enumerate(span.text.split("\n")):
            if index:
                nodes.append({"type": "hardBreak"})
            if text:
                marks = _build_marks(span)
                nodes.append({"type": "text", "text": text} | ({"marks": marks} if marks else {}))
    return nodes


def _build_marks(span: Span) -> list[Adf]:
    names = {"bold": "strong", "italic": "em", "code": "code"}
    marks: list[Adf] = [{"type": names[span.style]}] if span.style in names else []
    if span.url:
        marks.append({"type": "link", "attrs": {"href": span.url}})
    return marks
