"""Parses a bot comment stored on the fake server into a `Message` for terminal output."""

from typing import Any, cast

from bot.demo.site.rendering import convert_to_adf
from connectors.markup.body import Body
from connectors.message import Heading, ItemList, Line, Message, MessageBlock, Paragraph, Quote, Span, Table

Node = dict[str, Any]
STYLES_BY_MARK = {"code": "code", "strong": "bold", "em": "italic"}


def parse_comment(body: Body) -> Message:
    return tuple(map(_parse_part, convert_to_adf(body)["content"]))


def _parse_part(node: Node) -> MessageBlock:
    match node["type"]:
        case "heading":
            return Heading(_get_text(node))
        case "blockquote":
            return Quote(_parse_spans(node))
        case "bulletList" | "orderedList":
            return ItemList(tuple(map(_parse_spans, node["content"])), node["type"] == "orderedList")
        case "table":
            header, *rows = (row["content"] for row in node["content"])
            return Table(tuple(map(_get_text, header)), tuple(tuple(map(_parse_spans, row)) for row in rows))
    return Paragraph(_parse_spans(node))


def _parse_spans(node: Node) -> Line:
    if node["type"] == "hardBreak":
        return (Span("\n"),)
    if node["type"] != "text":
        return tuple(span for child in node.get("content", ()) for span in _parse_spans(child))
    marks = {mark["type"] for mark in node.get("marks", ())}
    style = next((style for mark, style in STYLES_BY_MARK.items() if mark in marks), "plain")
    return (Span(node["text"], cast(Any, style)),)


def _get_text(node: Node) -> str:
    return "".join(span.text for span in _parse_spans(node))
