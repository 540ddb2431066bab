"""Applies the CSS that changes the meaning of an HTML page: strikes, hidden text, superscripts and symbol fonts."""

import re
from collections.abc import Iterator
from typing import Any, cast

import cssselect
import tinycss2
from lxml import etree

from connectors.files.superscripts import MAX_BASE_LENGTH, format_superscript, remove_footnote_marks
from connectors.files.symbol_fonts import decode_symbols

Element = etree._Element

MAX_SYMBOL_COUNT = 3  # a longer text is prose, which a browser displays in a fallback font

_RELEVANT_VALUE = re.compile(r"line-through|super|display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_PROPERTIES = {
    "text-decoration": "decoration",
    "text-decoration-line": "decoration",
    "vertical-align": "alignment",
    "display": "display",
    "visibility": "visibility",
}
# A hidden block is usually a collapsed section or an inactive tab, which the reader can open.
_INLINE_TAGS = frozenset({"a", "b", "em", "font", "i", "small", "span", "strong", "sub", "sup", "u"})
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # lxml parses but does not store these
_FONT_FAMILY = re.compile(r"""font-family\s*:\s*["']?([\w ]+)""", re.IGNORECASE)
_INLINE_SPECIFICITY = (1_000_000, 0, 0)


class _RightToLeftTranslator(cssselect.HTMLTranslator):
    """Translates combinators to conditions, because libxml2 evaluates `p//span` in quadratic time."""

    def xpath_descendant_combinator(self, left: Any, right: Any) -> Any:
        return right.add_condition(f"ancestor::{left}")

    def xpath_child_combinator(self, left: Any, right: Any) -> Any:
        return right.add_condition(f"parent::{left}")

    def xpath_direct_adjacent_combinator(self, left: Any, right: Any) -> Any:
        return right.add_condition(f"preceding-sibling::*[1]/self::{left}")

    def xpath_indirect_adjacent_combinator(self, left: Any, right: Any) -> Any:
        return right.add_condition(f"preceding-sibling::{left}")


def apply_styles(root: Element) -> None:
    """Empty the struck-through and hidden elements and the footnote marks under `root`, and decode its symbols."""
    for element in cast(list[Element], root.xpath("//*[@face or @style]")):
        if (text := element.text) and len(text.strip()) <= MAX_SYMBOL_COUNT and not _CONTROL_CHARACTER.search(text):
            family = _FONT_FAMILY.search(element.get("style", ""))
            element.text = decode_symbols(text, family[1] if family else element.get("face", ""))
    for (element, property_name), value in _compute_styles(root).items():
        is_hidden = (property_name, value) in (("display", "none"), ("visibility", "hidden"))
        if (property_name == "decoration" and "line-through" in value) or (is_hidden and element.tag in _INLINE_TAGS):
            # The element stays, since a table cell still occupies its column.
            _clear_content(element)
        elif property_name == "alignment" and value == "super" and element.tag in ("span", "a", "font", "small"):
            element.tag = "sup"
    if root.find(".//sup") is not None:
        for element in list(_iter_footnote_marks(root)):
            _clear_content(element)


def _clear_content(element: Element) -> None:
    element.text = None
    element.attrib.pop("style", "")
    element.attrib.pop("href", "")
    del element[:]


def _iter_footnote_marks(root: Element) -> Iterator[Element]:
    preceding_text = ""
    for event, element in etree.iterwalk(root, events=("start", "end")):
        if event == "start" and element.tag == "sup":
            mark = format_superscript("".join(cast(Iterator[str], element.itertext())).strip())
            links_to_note = element.xpath("boolean((.|..|.//a)[starts-with(@href, '#')])")
            text = remove_footnote_marks(preceding_text + mark, [mark] if links_to_note else ())
            if not text.endswith(mark):
                yield element
        preceding_text = (preceding_text + ((element.text if event == "start" else element.tail) or ""))[
            -MAX_BASE_LENGTH:
        ]


def _compute_styles(root: Element) -> dict[tuple[Element, str], str]:
    """Return the cascaded value of each property in `_PROPERTIES`, by element."""
    sheets = [sheet.text or "" for sheet in root.iter("style") if _is_screen_media(sheet.get("media", ""))]
    styled_elements = cast(list[Element], root.xpath("//*[@style]"))
    has_relevant_rule = any(map(_RELEVANT_VALUE.search, sheets))
    styled_elements = [
        element for element in styled_elements if has_relevant_rule or _RELEVANT_VALUE.search(element.get("style", ""))
    ]
    matches = [
        (is_important, _INLINE_SPECIFICITY, [element], name, value)
        for element in styled_elements
        for is_important, name, value in _parse_declarations(element.get("style", ""))
    ]
    for sheet in sheets if has_relevant_rule else ():
        for rule in _iter_screen_rules(tinycss2.parse_stylesheet(sheet)):
            if declarations := _parse_declarations(rule.content):
                for specificity, elements in _select_elements(root, tinycss2.serialize(rule.prelude)):
                    matches += [(flag, specificity, elements, name, value) for flag, name, value in declarations]
    matches.sort(key=lambda match: match[:2])
    return {(element, name): value for _, _, elements, name, value in matches for element in elements}


def _is_screen_media(query: str) -> bool:
    return any(medium.strip() in ("", "all", "screen") for medium in query.lower().split(","))


def _iter_screen_rules(rules: list[Any]) -> Iterator[Any]:
    for rule in rules:
        is_media = rule.type == "at-rule" and rule.lower_at_keyword == "media" and rule.content
        if is_media and _is_screen_media(tinycss2.serialize(rule.prelude)):
            yield from (inner for inner in tinycss2.parse_rule_list(rule.content) if inner.type == "qualified-rule")
        elif rule.type == "qualified-rule":
            yield rule


def _parse_declarations(block: Any) -> list[tuple[bool, str, str]]:
    """Return (is important, property, value) for each declaration of `_PROPERTIES` in `block`."""
    return [
        (entry.important, _PROPERTIES[entry.lower_name], tinycss2.serialize(entry.value).strip().lower())
        for entry in tinycss2.parse_blocks_contents(block)
        if entry.type == "declaration" and entry.lower_name in _PROPERTIES
    ]


def _select_elements(root: Element, selectors: str) -> list[tuple[tuple[int, int, int], list[Element]]]:
    """Return the specificity and the elements of each selector. As in a browser, an invalid list matches nothing."""
    translator = _RightToLeftTranslator()
    try:
        return [
            (selector.specificity(), cast(list[Element], root.xpath(translator.selector_to_xpath(selector))))
            for selector in cssselect.parse(selectors)
            if not selector.pseudo_element
        ]
    except (cssselect.SelectorError, etree.XPathError):
        return []
