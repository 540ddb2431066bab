"""Parses Confluence storage format: HTML with `ac:` elements for macros and `ri:` elements for resources."""

import re
from html import escape

from connectors.document import Document, Reference
from connectors.markup.html import Element, ElementContext, HtmlReader
from connectors.markup.lines import to_document
from connectors.markup.tree import (
    CHECKBOXES,
    CodeBlock,
    Content,
    Node,
    ParserNote,
    TextRun,
    check_size,
    create_image,
    create_mention,
    create_title_line,
    create_unread_macro_note,
)

PAGE_PLACEHOLDER = "[another page]"  # replaces the title of a page that a macro names
INCLUDED_PAGE_NOTE = "An included page is not read as part of this one."
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)", re.DOTALL)
_IGNORED_TAGS = frozenset(
    {"ac:adf-attribute", "ac:adf-parameter", "ac:parameter", "ac:placeholder"}
    | {"ac:task-id", "ac:task-status", "ac:task-uuid"}
)
_BLOCK_TAGS = frozenset({"ac:adf-content", "ac:caption", "ac:layout-cell", "ac:rich-text-body"})
# Navigation macros have no content of their own.
_NAVIGATION_MACROS = frozenset({"anchor", "children", "floatmenu", "livesearch", "pagetree", "recently-updated", "toc"})
_EMOTICONS = {
    "tick": "✓",
    "cross": "✗",
    "warning": "⚠",
    "information": "ℹ",
    "question": "❓",
    "plus": "➕",
    "minus": "➖",
    "thumbs-up": "👍",
    "thumbs-down": "👎",
}


def read_storage(text: str) -> Document:
    return to_document(parse_storage(text))


def parse_storage(text: str) -> Node:
    check_size(text)
    # Escaping CDATA allows the lenient HTML parser, which accepts named entities and malformed hand-edited pages.
    return _StorageReader().parse(_CDATA.sub(lambda section: escape(section[1]), text))[0]


class _StorageReader(HtmlReader):
    def convert_element(self, element: Element, context: ElementContext) -> list[Content]:
        if ":" not in element.tag and element.tag != "time":
            return super().convert_element(element, context)
        match element.tag:
            case tag if tag in _IGNORED_TAGS:
                return []
            case tag if tag in _BLOCK_TAGS:
                return [Node("block", self.convert_children(element, context))]
            case "ac:structured-macro" | "ac:macro":
                return self._convert_macro(element, context)
            case "ac:link":
                return self._convert_page_link(element, context)
            case "ac:image":
                return self._convert_attached_image(element, context)
            case "ac:task-list":
                return [Node("block", self.convert_children(element, context._replace(lists=(*context.lists, False))))]
            case "ac:task":
                checked = any(
                    _get_text(part).strip() == "complete" for part in _get_children(element, "ac:task-status")
                )
                content = self.convert_children(element, context)
                if next(element.iterancestors("td", "th"), None) is not None:  # a cell has only text
                    return [Node("item", [TextRun(f"{CHECKBOXES[checked]} "), *content])]
                return [Node("item", content, max(len(context.lists) - 1, 0), checked=checked)]
            case "ac:adf-extension":
                return self._convert_extension(element, context)
            case "ac:plain-text-body":
                return [CodeBlock(_get_text(element))]
            case "ac:emoticon":
                return [TextRun(_get_emoticon_text(element))]
            case "time":
                return [TextRun(element.get("datetime") or _get_text(element), bold=context.bold)]
        return self.convert_children(element, context)

    def _convert_macro(self, macro: Element, context: ElementContext) -> list[Content]:
        name = macro.get("ac:name", "")
        parameters = {
            child.get("ac:name", ""): _get_text(child).strip() for child in _get_children(macro, "ac:parameter")
        }
        title = parameters.get("title", "")
        if name == "status":
            return [TextRun(title or parameters.get("colour", ""), bold=context.bold)]
        if name in ("jira", "jiraissues") and (key := parameters.get("key")):
            return [TextRun(key, Reference("ticket", key))]
        if name in _NAVIGATION_MACROS:
            return []
        if _get_children(macro, "ac:rich-text-body", "ac:plain-text-body"):
            return [*([create_title_line(title)] if title else []), *self.convert_children(macro, context)]
        target = next(filter(None, map(_parse_resource, macro.iter())), None)
        if target is None:
            return [create_unread_macro_note(name)]
        # Confluence renders a macro with the viewer's permissions, so the title of the referenced page may be
        # restricted.
        names_page = target.reference is not None and target.reference.kind == "page_title"
        label = TextRun(PAGE_PLACEHOLDER) if names_page else target
        if "include" in name:
            return [Node("block", [label]), ParserNote(INCLUDED_PAGE_NOTE)]
        return [label, create_unread_macro_note(name)] if names_page else [label]

    def _convert_page_link(self, link: Element, context: ElementContext) -> list[Content]:
        target = next(filter(None, map(_parse_resource, link)), TextRun(link.get("ac:anchor", "")))
        context = context._replace(reference=target.reference)
        bodies = _get_children(link, "ac:link-body", "ac:plain-text-link-body")
        label = [part for body in bodies for part in self.convert_children(body, context)]
        if any(_get_text(body).strip() for body in bodies):
            return label
        return [TextRun(target.text, target.reference, context.bold), *label]

    def _convert_attached_image(self, image: Element, context: ElementContext) -> list[Content]:
        sources = filter(None, map(_parse_resource, image))
        description = image.get("ac:alt") or image.get("ac:title", "")
        captions = [
            part for caption in _get_children(image, "ac:caption") for part in self.convert_element(caption, context)
        ]
        return [*(create_image(source.text, description) for source in sources), *captions]

    def _convert_extension(self, extension: Element, context: ElementContext) -> list[Content]:
        """Convert one of an extension's two representations: the HTML fallback if present, otherwise the ADF nodes."""
        nodes = _get_children(extension, "ac:adf-node")
        if not any(part.tag == "ac:adf-content" for node in nodes for part in node.iter()):
            keys = (
                _get_text(part) for part in extension.iter() if part.get("key") in ("extension-title", "extension-key")
            )
            if name := next(keys, ""):
                return [create_unread_macro_note(name)]
        visible = [
            fallback for fallback in _get_children(extension, "ac:adf-fallback") if _get_text(fallback).strip()
        ] or nodes
        return [Node("block", self.convert_children(part, context)) for part in visible]


def _parse_resource(resource: Element) -> TextRun | None:
    """Return the label and reference of a resource identifier, or None."""
    if not (isinstance(resource.tag, str) and resource.tag.startswith("ri:")):
        return None
    if user := resource.get("ri:account-id") or resource.get("ri:username") or resource.get("ri:userkey"):
        return create_mention("", user)
    if title := resource.get("ri:content-title"):
        return TextRun(title, Reference("page_title", title))
    if page_id := resource.get("ri:content-id"):
        return TextRun(f"page {page_id}", Reference("page_id", page_id))
    if name := resource.get("ri:filename"):
        return TextRun(name, Reference("attachment", name))
    if url := resource.get("ri:value"):
        return TextRun(url, Reference("url", url))
    label = resource.get("ri:parameter") or resource.get("ri:space-key")
    return TextRun(label) if label else None


def _get_emoticon_text(element: Element) -> str:
    name = element.get("ac:name", "")
    # Cloud names every newer emoji "blue-star" and stores the actual emoji in the fallback attribute.
    emoji = element.get("ac:emoji-fallback") or element.get("ac:emoji-shortname")
    return _EMOTICONS.get(name) or emoji or ("★" if name == "yellow-star" else f":{name}:")


def _get_children(element: Element, *tags: str) -> list[Element]:
    return [child for child in element if child.tag in tags]


def _get_text(element: Element) -> str:
    return "".join(map(str, element.itertext()))
