"""Resolves paragraph styles and computes automatic list numbering."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from connectors.files.docx.package import Element, W, find_child, get_local_name, get_property, is_on
from connectors.files.symbol_fonts import CHECK_MARKS, decode_symbols

BODY_OUTLINE_LEVEL = 9  # Word's value for body text
MAX_INHERITANCE_DEPTH = 20  # guards against cyclic basedOn references
MIN_RAISED_OFFSET = 6  # half-points; a smaller offset only aligns the text

# Built-in styles have English names in the file, regardless of Word's UI language.
_HEADING = re.compile(r"heading ?([1-9])")
_CONTENTS = re.compile(r"toc ?(?:\d|heading)|contents (?:\d|heading)|table of figures")
_CODE = re.compile(r"\b(?:code|preformatted|verbatim)\b")
_PLACEHOLDER = re.compile(r"%([1-9])")
_ROMAN = tuple(zip((100, 90, 50, 40, 10, 9, 5, 4, 1), ("c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"), strict=True))


@dataclass(frozen=True, slots=True)
class ParagraphStyle:
    name: str = ""
    level: int = 0  # heading level; 0 for body text
    list_id: str = ""
    depth: int = 0
    bold: bool = False
    code: bool = False

    @property
    def in_contents(self) -> bool:
        return bool(_CONTENTS.fullmatch(self.name))


@dataclass(frozen=True, slots=True)
class RunStyle:
    font_name: str = ""
    is_visible: bool = True  # neither hidden nor struck through
    is_raised: bool = False
    bold: str = ""  # the explicit property of the run


@dataclass(frozen=True, slots=True)
class ListMarker:
    text: str
    ordered: bool


class StyleResolver:
    def __init__(self, root: Element) -> None:
        self._definitions = {style.get(f"{W}styleId", ""): style for style in root.iterchildren(f"{W}style")}
        self._resolved: dict[str, ParagraphStyle] = {}
        self._run_properties: dict[str, dict[str, str]] = {"": {}}

    def get_run_style(self, run: Element, paragraph_style_id: str) -> RunStyle:
        explicit = _read_run_properties(run)
        properties = (
            self._resolve_run_properties(paragraph_style_id)
            | self._resolve_run_properties(explicit.get("rStyle", ""))
            | explicit
        )
        offset = properties.get("position", "")
        return RunStyle(
            properties.get("rFonts", ""),
            not any(is_on(properties.get(name, "")) for name in ("vanish", "strike", "dstrike")),
            properties.get("vertAlign") == "superscript" or (offset.isdecimal() and int(offset) >= MIN_RAISED_OFFSET),
            explicit.get("b", ""),
        )

    def _resolve_run_properties(self, style_id: str, inheritance_depth: int = 0) -> dict[str, str]:
        if style_id not in self._run_properties and inheritance_depth <= MAX_INHERITANCE_DEPTH:
            definition = self._definitions.get(style_id)
            base = self._resolve_run_properties(get_property(definition, "basedOn"), inheritance_depth + 1)
            self._run_properties[style_id] = base | _read_run_properties(definition)
        return self._run_properties.get(style_id, {})

    def get_paragraph_style(self, paragraph: Element) -> ParagraphStyle:
        properties = find_child(paragraph, "pPr")
        return _apply_overrides(self.resolve_style(get_property(properties, "pStyle")), properties)

    def resolve_style(self, style_id: str, inheritance_depth: int = 0) -> ParagraphStyle:
        if not style_id or inheritance_depth > MAX_INHERITANCE_DEPTH:
            return ParagraphStyle()
        if style_id not in self._resolved:
            definition = self._definitions.get(style_id)
            base = self.resolve_style(get_property(definition, "basedOn"), inheritance_depth + 1)
            name = (get_property(definition, "name") or style_id).lower()
            heading, bold = _HEADING.fullmatch(name), get_property(definition, "rPr", "b")
            style = _apply_overrides(base, find_child(definition, "pPr"))
            self._resolved[style_id] = replace(
                style,
                name=name,
                level=int(heading[1]) if heading else style.level,
                bold=is_on(bold) if bold else base.bold,
                code=base.code or bool(_CODE.search(name)),
            )
        return self._resolved[style_id]


class ListNumbering:
    """Tracks the counters of each list in document order."""

    def __init__(self, root: Element) -> None:
        self._lists = {entry.get(f"{W}numId", ""): entry for entry in root.iterchildren(f"{W}num")}
        schemes = list(root.iterchildren(f"{W}abstractNum"))
        by_style = {
            get_property(scheme, "styleLink"): scheme for scheme in schemes if get_property(scheme, "styleLink")
        }
        self._schemes = {
            scheme.get(f"{W}abstractNumId", ""): by_style.get(get_property(scheme, "numStyleLink"), scheme)
            for scheme in schemes
        }
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._started: set[tuple[str, int]] = set()

    def advance_counter(self, style: ParagraphStyle) -> ListMarker | None:
        entry = self._lists.get(style.list_id)
        if entry is None:
            return None
        scheme_id = get_property(entry, "abstractNumId")
        scheme = self._schemes.get(scheme_id, entry)
        levels = {
            int(level.get(f"{W}ilvl", "0")): level
            for definition in (scheme, entry)
            for level in definition.iter(f"{W}lvl")
        }
        # Lists with the same abstract numbering share counters, unless a list has a startOverride.
        counts = self._counts[scheme_id]
        if (style.list_id, style.depth) not in self._started:
            self._started.add((style.list_id, style.depth))
            for override in entry.iterchildren(f"{W}lvlOverride"):
                if override.get(f"{W}ilvl") == str(style.depth) and (start := get_property(override, "startOverride")):
                    counts[style.depth] = int(start) - 1
        for depth in range(style.depth + 1):
            first = int(get_property(levels.get(depth), "start") or 1)
            counts[depth] = counts.get(depth, first - 1) + 1 if depth == style.depth else counts.get(depth, first)
        for deeper in [depth for depth in counts if depth > style.depth]:
            del counts[deeper]
        level = levels.get(style.depth)
        if get_property(level, "numFmt") in ("bullet", "none"):
            bullet = decode_symbols(get_property(level, "lvlText"), _read_run_properties(level).get("rFonts", ""))
            # A tick or a cross says whether the item applies. An empty box is one of Word's decorative bullets.
            return ListMarker(bullet if bullet in CHECK_MARKS.replace("☐", "") else "", ordered=False)

        def format_placeholder(placeholder: re.Match[str]) -> str:
            depth = int(placeholder[1]) - 1
            number_format = (
                "decimal" if is_on(get_property(level, "isLgl")) else get_property(levels.get(depth), "numFmt")
            )
            return _format_number(counts.get(depth, 1), number_format)

        return ListMarker(_PLACEHOLDER.sub(format_placeholder, get_property(level, "lvlText")).strip(), ordered=True)


def _read_run_properties(parent: Element | None) -> dict[str, str]:
    properties = {}
    for element in () if (container := find_child(parent, "rPr")) is None else container:
        if (name := get_local_name(element)) != "rFonts":
            properties[name] = element.get(f"{W}val", "on")
        elif font_name := element.get(f"{W}asciiTheme") or element.get(f"{W}ascii"):
            properties[name] = font_name
    return properties


def _apply_overrides(style: ParagraphStyle, properties: Element | None) -> ParagraphStyle:
    if outline := get_property(properties, "outlineLvl"):
        style = replace(style, level=int(outline) + 1 if int(outline) < BODY_OUTLINE_LEVEL else 0)
    if (numbering := find_child(properties, "numPr")) is not None:
        depth = min(int(get_property(numbering, "ilvl") or style.depth), BODY_OUTLINE_LEVEL)
        style = replace(style, list_id=get_property(numbering, "numId") or style.list_id, depth=depth)
    return style


def _format_number(number: int, number_format: str) -> str:
    if number_format.endswith("Letter") and 0 < number < 1000:
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif number_format.endswith("Roman") and 0 < number < 400:
        text = ""
        for value, letters in _ROMAN:
            repeat_count, number = divmod(number, value)
            text += letters * repeat_count
    else:
        text = f"{number:02}" if number_format == "decimalZero" else str(number)
    return text.upper() if number_format.startswith("upper") else text
