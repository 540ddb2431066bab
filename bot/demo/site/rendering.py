"""Converts stored markup to HTML for display, and to and from Markdown for editing."""

import difflib
from typing import Any

import lxml.html
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from bot.demo.site.content import Json
from connectors.markup.body import Body, read_body
from connectors.markup.render import convert_html_to_markdown, document_to_adf, document_to_storage
from connectors.markup.storage import read_storage

_HEADING_TAGS = {f"h{level}" for level in range(1, 7)}
_TABLE_TAGS = {"table", "thead", "tbody", "tr", "th", "td"}
_ALLOWED_TAGS = {"p", "blockquote", "pre", "code", "strong", "em", "del", "s", "ul", "ol", "li", *_TABLE_TAGS}


def convert_to_adf(body: Body) -> Json:
    return body if isinstance(body, dict) else document_to_adf(read_body(body))


def is_http_url(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def sanitize_html(storage: str) -> Markup:
    """Keep structure, emphasis and HTTP links of `storage`; reduce all other elements to their text."""
    return _render_children(lxml.html.fragment_fromstring(storage, create_parent="div"))


def convert_markdown_to_storage(text: str) -> str:
    return str(MarkdownIt("commonmark", {"html": False}).enable("table").render(text))


def convert_storage_to_markdown(storage: str) -> str:
    return convert_html_to_markdown(document_to_storage(read_storage(storage)))


def diff_lines(old: str, new: str) -> list[tuple[str, str]]:
    """Return the lines of `old` and `new`, each tagged "same", "removed" or "added"."""
    before, after = (read_storage(storage).text.splitlines() for storage in (old, new))
    lines = []
    for opcode, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        lines += [("same" if opcode == "equal" else "removed", line) for line in before[start:end]]
        lines += [("added", line) for line in after[new_start:new_end] if opcode != "equal"]
    return lines


def _render_children(element: Any) -> Markup:
    children = (_render_element(child) + (child.tail or "") for child in element)
    return escape(element.text or "") + Markup().join(children)


def _render_element(element: Any) -> Markup:
    tag = element.tag
    if not isinstance(tag, str):  # an HTML comment
        return Markup()
    if tag == "br":
        return Markup("<br>")
    if tag == "a" and is_http_url(element.get("href", "")):
        return Markup('<a href="{}">{}</a>').format(element.get("href"), _render_children(element))
    if tag in _HEADING_TAGS:
        anchor = "-".join(element.text_content().split())
        return Markup('<{0} id="{1}">{2}</{0}>').format(tag, anchor, _render_children(element))
    return (
        Markup("<{0}>{1}</{0}>").format(tag, _render_children(element))
        if tag in _ALLOWED_TAGS
        else _render_children(element)
    )
