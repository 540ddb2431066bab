"""Parses HTML. The reader is also the base of the HTML-derived formats."""

import re
from dataclasses import replace
from hashlib import sha256
from typing import NamedTuple

from lxml import etree

from config.errors import InputError
from connectors.document import Document, Reference
from connectors.markup.lines import to_document
from connectors.markup.tree import (
    CHECKBOXES,
    CodeBlock,
    Content,
    Image,
    Node,
    ParserNote,
    TextRun,
    check_nesting,
    check_size,
    create_cell,
    create_image,
    is_exponent,
)

Element = etree._Element

BLOCK_TAGS = frozenset(
    {"address", "article", "aside", "br", "caption", "center", "dd", "details", "div", "dl", "dt", "fieldset"}
    | {"figcaption", "figure", "footer", "form", "header", "hr", "legend", "main", "nav", "option", "p", "section"}
    | {"summary"}
)
_HIDDEN_TAGS = frozenset({"del", "s", "strike", "noscript", "script", "style", "template", "title"})
_EMBEDDED_TAGS = frozenset({"audio", "embed", "iframe", "object", "svg", "video"})
_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_HIDDEN_STYLE = re.compile(r"line-through|display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
# The classes of a generated table of contents in the exports of Confluence and Word, and its ARIA role.
_TABLE_OF_CONTENTS = re.compile(r"(?<!\S)(?:toc-macro|MsoToc(?:\d|Heading)|doc-toc)(?!\S)")
_INVISIBLE_INPUT_TYPES = frozenset({"hidden", "password", "submit", "reset", "button", "image", "file"})
_BOLD_STYLE = re.compile(r"font-weight\s*:\s*(?:bold|[6-9]00)", re.IGNORECASE)


class ElementContext(NamedTuple):
    """Formatting inherited from ancestor elements."""

    bold: bool = False
    reference: Reference | None = None
    lists: tuple[bool, ...] = ()  # for each ancestor list, whether it is ordered


def read_html(text: str) -> Document:
    return HtmlReader().read(text)


def parse_html(text: str) -> Node:
    return HtmlReader().parse(text)[0]


class HtmlReader:
    def __init__(self) -> None:
        self._depth = 0

    def read(self, text: str) -> Document:
        tree, title = self.parse(text)
        return replace(to_document(tree), title=title)

    def parse(self, text: str) -> tuple[Node, str]:
        """Return the content tree and the title."""
        check_size(text)
        # The HTML parser defines no entities and fetches nothing. This module, not the parser, limits size and depth.
        parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
        source = re.sub(r"</(?:body|html)\s*>|\x00|\ufeff", "", text, flags=re.IGNORECASE)  # as browsers do
        root = etree.fromstring(source.encode(errors="replace") or b" ", parser)
        tree = Node("block", [] if root is None else self._convert_root(root))
        if fatal := parser.error_log.filter_from_fatals():
            raise InputError(f"The markup cannot be read past line {fatal[0].line}. Save it again and retry.")
        title = "" if root is None else root.findtext("head/title") or ""
        return tree, " ".join(title.split())

    def _convert_root(self, root: Element) -> list[Content]:
        if root.xpath("boolean(//style|//sup|//@style|//@face)"):
            from connectors.markup.style_sheets import apply_styles  # loads the CSS libraries

            apply_styles(root)
        return self.convert_children(root, ElementContext())

    def convert_children(self, element: Element, context: ElementContext) -> list[Content]:
        self._depth += 1
        check_nesting(self._depth)
        content: list[Content] = [_create_run(element.text, context)] if element.text else []
        for child in element:
            if isinstance(child.tag, str):  # not a comment
                content += self.convert_element(child, context)
            if child.tail:
                content.append(_create_run(child.tail, context))
        self._depth -= 1
        return content

    def convert_element(self, element: Element, context: ElementContext) -> list[Content]:
        tag, style = element.tag, element.get("style")
        is_hidden = element.get("hidden", "until-found") != "until-found"
        if is_hidden or tag in _HIDDEN_TAGS or (style and _HIDDEN_STYLE.search(style)):
            return []
        if _TABLE_OF_CONTENTS.search(f"{element.get('class', '')} {element.get('role', '')}"):
            return []
        if tag in ("input", "select"):
            return [_create_run(_get_control_text(element), context)]
        if tag in _EMBEDDED_TAGS:
            # <embed> has no end tag, so the parser treats the following siblings as its children.
            following = self.convert_children(element, context) if tag == "embed" else []
            return [ParserNote(f"Embedded content ({tag}) was not read."), *following]
        if tag == "img":
            return _convert_image(element)
        if tag == "pre":
            return [CodeBlock(_join_preformatted(self.convert_children(element, context)))]
        if tag in ("b", "strong") or (style and _BOLD_STYLE.search(style)):
            context = context._replace(bold=True)
        if tag in ("ul", "ol"):
            return [
                Node("block", self.convert_children(element, context._replace(lists=(*context.lists, tag == "ol"))))
            ]
        if tag == "a":
            return self._convert_link(element, context)
        return _wrap_content(element, self.convert_children(element, context), context)

    def _convert_link(self, element: Element, context: ElementContext) -> list[Content]:
        url = element.get("href", "").strip()
        if not url or url.startswith("#") or url.lower().startswith(("javascript:", "data:")):
            return self.convert_children(element, context)
        reference = Reference("url", url)
        label = self.convert_children(element, context._replace(reference=reference))
        return (
            label
            if any(not isinstance(part, TextRun) or part.text.strip() for part in label)
            else [TextRun(url, reference)]
        )


def _create_run(text: str, context: ElementContext) -> TextRun:
    """Return a run without soft hyphens and zero-width spaces, which would split words and numbers."""
    return TextRun(text.replace("\xad", "").replace("\u200b", ""), context.reference, context.bold)


def _find_task_checkbox(item: Element) -> Element | None:
    if next(item.iterancestors("td", "th"), None) is not None:  # a cell has only text
        return None
    candidates = (box for child in item for box in (child if child.tag in ("p", "label") else (child,)))
    return next((box for box in candidates if box.tag == "input" and box.get("type") == "checkbox"), None)


def _get_control_text(control: Element) -> str:
    """Return the displayed value of an `input` or `select` element."""
    if control.tag == "select":
        options = list(control.iter("option"))
        default = [] if "multiple" in control.attrib else options[:1]
        selected = [option for option in options if "selected" in option.attrib] or default
        return ", ".join((option.text or "").strip() for option in selected)
    input_type = control.get("type", "").lower()
    if input_type not in ("checkbox", "radio"):
        return "" if input_type in _INVISIBLE_INPUT_TYPES else control.get("value", "")
    item = next(control.iterancestors("li"), None)
    is_task_state = item is not None and _find_task_checkbox(item) is control
    return "" if is_task_state else f"{CHECKBOXES['checked' in control.attrib]} "


def _wrap_content(element: Element, content: list[Content], context: ElementContext) -> list[Content]:
    tag = element.tag
    if tag in BLOCK_TAGS:
        return [Node("block", content)]
    if tag in ("td", "th"):
        parent = element.getparent()
        in_head = parent is not None and next(parent.iterancestors(), parent).tag == "thead"
        return [create_cell(content, tag == "th" or in_head, element.get("rowspan"), element.get("colspan"))]
    if tag == "li":
        checked = None if (box := _find_task_checkbox(element)) is None else "checked" in box.attrib
        return [Node("item", content, max(len(context.lists) - 1, 0), any(context.lists[-1:]), checked=checked)]
    if tag == "tr":
        return [Node("row", content)]
    if tag == "table":
        return [Node("block" if element.get("role") == "presentation" else "table", content)]
    if tag == "blockquote":
        return [Node("quote", content)]
    if tag in _HEADING_LEVELS:
        return [Node("heading", content, _HEADING_LEVELS[tag])]
    if tag == "sup" and is_exponent("".join(part.text for part in content if isinstance(part, TextRun))):
        return [TextRun("^"), *content]
    return content


def _convert_image(element: Element) -> list[Content]:
    source, description = element.get("src", ""), element.get("alt", "")
    if "emoticon" in element.get("class", "") or not source:
        return [TextRun(element.get("data-emoji-fallback") or description)]
    if source.startswith("data:"):
        return [Image(sha256(source.encode()).hexdigest(), description)]
    return [create_image(source, description)]


def _join_preformatted(content: list[Content]) -> str:
    lines = (
        _join_preformatted(part.children) + "\n" if isinstance(part, Node) else part.text
        for part in content
        if not isinstance(part, Image | ParserNote)
    )
    return "".join(lines)
