"""Renders a whole `Document` for the fake Atlassian server."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from itertools import groupby

from connectors.document import Block, Document
from connectors.markup.adf import Adf
from connectors.markup.render import adf, html, wiki
from connectors.markup.render.spans import replace_unprintable
from connectors.message import Heading, Line, MessageBlock, Paragraph, Span, Table

_MAX_HEADING_LEVEL = 6


@dataclass(slots=True)
class _List:
    ordered: bool
    items: list[tuple[Line, list["_List"]]] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Code:
    text: str


def document_to_adf(document: Document) -> Adf:
    def render_part(part: MessageBlock | _List | _Code, level: int = 0) -> Adf | None:
        if isinstance(part, _Code):
            return adf.build_node("codeBlock", [{"type": "text", "text": part.text}])
        if isinstance(part, _List):
            contents = (
                [adf.build_paragraph(line), *filter(None, map(render_part, nested))] for line, nested in part.items
            )
            items = [adf.build_node("listItem", content) for content in contents]
            return adf.build_node("orderedList" if part.ordered else "bulletList", items)
        return adf.part_to_adf(part, level)

    return adf.build_document(filter(None, (render_part(part, level) for part, level in _iter_parts(document))))


def document_to_wiki(document: Document) -> str:
    def render_items(bullets: _List, outer: str) -> Iterator[str]:
        marker = outer + ("#" if bullets.ordered else "*")
        for line, nested in bullets.items:
            yield f"{marker} {wiki.render_inline(line)}"
            for inner in nested:
                yield from render_items(inner, marker)

    def render_part(part: MessageBlock | _List | _Code, level: int) -> str:
        if isinstance(part, _Code):
            fence = next((fence for fence in ("{noformat}", "{code}") if fence not in part.text), None)
            return f"{fence}\n{part.text}\n{fence}" if fence else wiki.render_inline((Span(part.text, "code"),))
        return "\n".join(render_items(part, "")) if isinstance(part, _List) else wiki.part_to_wiki(part, level)

    return "\n\n".join(render_part(part, level) for part, level in _iter_parts(document))


def document_to_storage(document: Document) -> str:
    def render_part(part: MessageBlock | _List | _Code, level: int = 0) -> str:
        if isinstance(part, _Code):
            return f"<pre>{escape(part.text)}</pre>"
        if isinstance(part, _List):
            items = "".join(
                f"<li>{html.render_inline(line)}{''.join(map(render_part, nested))}</li>" for line, nested in part.items
            )
            return f"<ol>{items}</ol>" if part.ordered else f"<ul>{items}</ul>"
        return html.part_to_html(part, level)

    return "\n".join(render_part(part, level) for part, level in _iter_parts(document))


def _iter_parts(document: Document) -> Iterator[tuple[MessageBlock | _List | _Code, int]]:
    for section in document.sections:
        level = min(max(section.level, 1), _MAX_HEADING_LEVEL)
        if section.title:
            yield Heading(section.title), level
        for _, blocks in groupby(section.blocks, lambda block: (block.group, block.kind)):
            yield from ((part, level) for part in _convert_group(list(blocks)))


def _convert_group(blocks: list[Block]) -> list[MessageBlock | _List | _Code]:
    first = blocks[0]
    match first.kind:
        case "item":
            return list(_build_lists(blocks))
        case "row":
            return [Table(first.header, tuple(_build_cells(block) for block in blocks))]
        case "code":
            return [_Code(replace_unprintable(block.text)) for block in blocks]
        case "image":  # the fake server stores no attachments
            return [Paragraph((Span(f"[Image: {block.text or block.image}]"),)) for block in blocks]
    return [Paragraph(tuple(span for block in blocks for span in (Span(" "), *_build_line(block.text, block)))[1:])]


def _build_lists(blocks: list[Block]) -> list[_List]:
    outermost: list[_List] = []
    for block in blocks:
        lists = outermost
        for _ in range(block.depth):
            lists = lists[-1].items[-1][1] if lists else lists
        if not lists or lists[-1].ordered != block.ordered:
            lists.append(_List(block.ordered))
        lists[-1].items.append((_build_line(block.text, block), []))
    return outermost


def _build_cells(row: Block) -> tuple[Line, ...]:
    longest = row.cells.index(max(row.cells, key=len))
    return tuple(_build_line(cell, row) if index == longest else (Span(cell),) for index, cell in enumerate(row.cells))


def _build_line(text: str, block: Block) -> Line:
    """Return `text` as spans. A block does not store link positions, so its URLs are attached to the last words."""
    urls = [link.target for link in block.references if link.kind == "url" and link.target not in block.text]
    words = text.rsplit(" ", len(urls))
    linked = zip(words, ["", *urls][-len(words) :], strict=True)
    return tuple(span for word, url in linked for span in (Span(" "), Span(word, url=url)))[1:]
