"""Parses the Atlassian Document Format. The text inside unknown nodes is preserved."""

import re
from datetime import UTC, datetime
from typing import Any

from connectors.document import Document, Reference
from connectors.markup import tree
from connectors.markup.lines import to_document
from connectors.markup.tree import CodeBlock, Content, Image, Node, ParserNote, TextRun

Adf = dict[str, Any]

LIST_TYPES = ("bulletList", "orderedList", "taskList", "decisionList")
ITEM_TYPES = ("listItem", "taskItem", "blockTaskItem", "decisionItem")


def read_adf(document: Adf) -> Document:
    return to_document(parse_adf(document))


def parse_adf(document: Adf) -> Node:
    return Node("block", _convert_node(document, (), 0))


def get_children(node: Adf, key: str = "content") -> list[Adf]:
    content = node.get(key)
    return [child for child in content if isinstance(child, dict)] if isinstance(content, list) else []


def _convert_node(node: Adf, lists: tuple[bool, ...], depth: int) -> list[Content]:
    tree.check_nesting(depth)
    kind, attrs = node.get("type"), _get_mapping(node, "attrs")
    if (leaf := _convert_leaf(node, attrs)) is not None:
        return leaf
    if kind in LIST_TYPES:
        lists = (*lists, kind == "orderedList")
    content = [part for child in get_children(node) for part in _convert_node(child, lists, depth + 1)]
    match kind:
        case "heading":
            return [Node("heading", content, tree.parse_positive_int(attrs.get("level")), origin=node)]
        case _ if kind in ITEM_TYPES:
            checked = {"DONE": True, "TODO": False}.get(_get_string(attrs, "state"))
            return [Node("item", content, max(len(lists) - 1, 0), any(lists[-1:]), origin=node, checked=checked)]
        case "blockquote":
            return [Node("quote", content, origin=node)]
        case "table":
            return [Node("table", content, origin=node)]
        case "tableRow":
            return [Node("row", content, origin=node)]
        case "tableCell" | "tableHeader":
            return [tree.create_cell(content, kind == "tableHeader", attrs.get("rowspan"), attrs.get("colspan"))]
        case "codeBlock":
            return [CodeBlock("".join(_get_string(child, "text") for child in get_children(node)))]
    title = _get_string(attrs, "title")
    return [Node("block", [tree.create_title_line(title), *content] if title else content, origin=node)]


def _convert_leaf(node: Adf, attrs: Adf) -> list[Content] | None:
    match node.get("type"):
        case "text":
            return _convert_text(node)
        case "mention":
            return [tree.create_mention(_get_string(attrs, "text"), _get_string(attrs, "id"), node)]
        case "emoji" | "status":
            return [TextRun(_get_string(attrs, "text", "shortName"), fixed=True, origin=node)]
        case "date":
            return [TextRun(_format_date(_get_string(attrs, "timestamp")), fixed=True, origin=node)]
        case "inlineCard":
            return [_convert_card(node, attrs)]
        case "blockCard" | "embedCard":
            return [Node("block", [_convert_card(node, attrs)], origin=node)]
        case "media" | "mediaInline":
            return [_convert_media(attrs)]
        case "extension" | "inlineExtension" | "syncBlock":
            return [_convert_extension(node, attrs)]
        case "placeholder":
            return []
    return None


def _convert_text(node: Adf) -> list[Content]:
    marks = {_get_string(mark, "type"): _get_mapping(mark, "attrs") for mark in get_children(node, "marks")}
    if "strike" in marks:
        return []
    text, url = _get_string(node, "text"), _get_string(marks.get("link", {}), "href")
    tree.check_size(text)
    reference = Reference("url", url) if url else None
    is_power = marks.get("subsup", {}).get("type") == "sup" and tree.is_exponent(text)
    content: list[Content] = [TextRun("^", fixed=True)] if is_power else []
    # API clients write newlines where the editor writes a hardBreak.
    for line in re.finditer(r"[^\n]+|\n", text):
        run = TextRun(line[0], reference, "strong" in marks, bool(url), node, line.start())
        content.append(Node("block") if line[0] == "\n" else run)
    return content


def _convert_card(node: Adf, attrs: Adf) -> Content:
    data = _get_mapping(attrs, "data")
    url = _get_string(attrs, "url") or _get_string(data, "url")
    if not (label := _get_string(data, "name") or url):
        return ParserNote("A live list of links was not read.")
    return TextRun(label, Reference("url", url) if url else None, fixed=True, origin=node)


def _convert_media(attrs: Adf) -> Image:
    name = _get_string(attrs, "alt")
    if url := _get_string(attrs, "url"):
        return tree.create_image(url, name)
    identity = _get_string(attrs, "id")
    return Image(identity, name, Reference("attachment", name or identity))


def _convert_extension(node: Adf, attrs: Adf) -> Content:
    name = _get_string(attrs, "extensionKey") or node["type"]
    key = _get_string(_get_mapping(_get_mapping(_get_mapping(attrs, "parameters"), "macroParams"), "key"), "value")
    if name == "jira" and key:
        return TextRun(key, Reference("ticket", key), fixed=True, origin=node)
    return tree.create_unread_macro_note(name)


def _format_date(milliseconds: str) -> str:
    try:
        return datetime.fromtimestamp(int(milliseconds) / 1000, UTC).date().isoformat()
    except (ValueError, OverflowError, OSError):
        return milliseconds


def _get_mapping(parent: Adf, key: str) -> Adf:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _get_string(parent: Adf, *keys: str) -> str:
    return next((str(parent[key]) for key in keys if isinstance(parent.get(key), str | int) and parent[key] != ""), "")
