"""Extracts the text, links, images, text boxes and footnotes of a Word paragraph."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from connectors.builder import Inline
from connectors.document import Reference
from connectors.files.docx.equations import linearize_equation
from connectors.files.docx.package import Element, PackagePart, R, W, find_child, get_local_name, get_property, is_on
from connectors.files.docx.styles import RunStyle, StyleResolver
from connectors.files.input_file import normalize_text
from connectors.files.superscripts import find_note_marks, format_superscript, remove_footnote_marks
from connectors.files.symbol_fonts import decode_symbols

_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SYMBOL_CODE = re.compile(r"(?!00[01]|D[89A-F])[0-9A-F]{4}", re.IGNORECASE)  # no control code or surrogate
_HYPERLINK = re.compile(r'\s*HYPERLINK\s+"([^"]+)"')
_GENERATED_LIST = re.compile(r"\s*(?:TOC|INDEX)\b")


@dataclass(frozen=True, slots=True)
class DocxImage:
    description: str
    identity: str
    data: bytes


@dataclass(slots=True)
class ParagraphContent:
    fragments: list[str] = field(default_factory=list)
    links: list[tuple[str, Reference]] = field(default_factory=list)
    pictures: list[DocxImage] = field(default_factory=list)
    text_boxes: list[Element] = field(default_factory=list)
    notes: list[tuple[str, str]] = field(default_factory=list)  # "footnote" or "endnote", and its id
    bold: list[str] = field(default_factory=list)  # the explicit bold property of each run
    has_unsupported_graphic: bool = False  # a chart or a diagram
    has_deleted_text: bool = False
    note_marks: Collection[str] = ()

    @property
    def inline(self) -> Inline:
        text = normalize_text("".join(self.fragments).replace("\u00ad", ""))
        return Inline(remove_footnote_marks(text, self.note_marks), self.links)


@dataclass(slots=True)
class _Field:
    form_value: str  # Word displays it without storing it as the result
    instruction: str = ""
    result_fragments: list[str] | None = None  # None until its result starts


class RunReader:
    """Reads a part's paragraphs in order, because a field such as the table of contents spans many."""

    def __init__(self, part: PackagePart, styles: StyleResolver, note_marks: Collection[str] = ()) -> None:
        self._part, self._styles, self._note_marks = part, styles, note_marks
        self._paragraph_style_id = ""
        self._fields: list[_Field] = []

    def read(self, paragraph: Element) -> ParagraphContent:
        content = ParagraphContent(note_marks=self._note_marks)
        self._paragraph_style_id = get_property(paragraph, "pPr", "pStyle")
        self._read_children(paragraph, content)
        return content

    def _read_children(self, parent: Element, content: ParagraphContent) -> None:
        for element in parent:
            name = get_local_name(element)
            if name == "r":
                self._read_run(element, content)
            elif name == "oMath":
                self._add_text(linearize_equation(element), RunStyle(), content)
            elif name == "sdt" and find_child(element, "sdtPr", "showingPlcHdr") is not None:
                continue  # "Click here to enter text"
            elif name != "pPr":
                start = len(content.fragments)
                self._read_children(element, content)
                related = self._part.relationships.get(element.get(f"{R}id", ""))
                if url := related.target if related else _parse_hyperlink(element.get(f"{W}instr", "")):
                    content.links.append(("".join(content.fragments[start:]), Reference("url", url)))

    def _read_run(self, run: Element, content: ParagraphContent) -> None:
        style = self._styles.get_run_style(run, self._paragraph_style_id)
        for element in run:
            name = get_local_name(element)
            if name == "t":
                self._add_text(decode_symbols(element.text or "", style.font_name), style, content)
            elif name in _CHARACTERS:
                self._add_text(_CHARACTERS[name], style, content)
            elif name == "sym":
                self._add_text(_read_symbol(element), style, content)
            elif name == "fldChar":
                self._handle_field_event(element, style, content)
            elif name == "instrText" and self._fields:
                self._fields[-1].instruction += element.text or ""
            elif not style.is_visible:
                continue
            elif name == "ruby" and (base := find_child(element, "rubyBase")) is not None:
                self._read_children(base, content)
            elif name in ("footnoteReference", "endnoteReference"):
                content.notes.append((name.removesuffix("Reference"), element.get(f"{W}id", "")))
                if is_on(element.get(f"{W}customMarkFollows", "")):
                    return  # the rest of the run is the mark
            elif name in ("drawing", "pict", "object", "AlternateContent"):
                self._read_graphic(element, content, "")

    def _add_text(self, text: str, style: RunStyle, content: ParagraphContent) -> None:
        if any(field.result_fragments is None or _GENERATED_LIST.match(field.instruction) for field in self._fields):
            return
        if not style.is_visible:
            content.has_deleted_text = True
            return
        if style.is_raised:
            text = format_superscript(text)
        content.fragments.append(text)
        if text.strip():
            content.bold.append(style.bold)
        if self._fields and (result_fragments := self._fields[-1].result_fragments) is not None:
            result_fragments.append(text)

    def _handle_field_event(self, element: Element, style: RunStyle, content: ParagraphContent) -> None:
        event = element.get(f"{W}fldCharType")
        if event == "begin":
            self._fields.append(_Field(_read_form_value(find_child(element, "ffData"))))
        elif self._fields and event == "separate":
            self._fields[-1].result_fragments = []
        elif self._fields:
            closed_field = self._fields.pop()
            if closed_field.form_value and not "".join(closed_field.result_fragments or ()).strip():
                self._add_text(closed_field.form_value, style, content)
            if url := _parse_hyperlink(closed_field.instruction):
                content.links.append(("".join(closed_field.result_fragments or ()), Reference("url", url)))

    def _read_graphic(self, parent: Element, content: ParagraphContent, description: str) -> None:
        for element in parent:
            name = get_local_name(element)
            description = element.get("descr") or element.get("alt") or description
            if name == "txbxContent":
                content.text_boxes.append(element)
            elif name in ("chart", "relIds"):
                content.has_unsupported_graphic = True
            elif name in ("blip", "imagedata"):
                keys = (element.get(R + attribute, "") for attribute in ("embed", "id", "link"))
                if related := self._part.relationships.get(next(filter(None, keys), "")):
                    data = b"" if related.external else self._part.read(related.target)
                    identity = hashlib.sha256(data).hexdigest() if data else related.target
                    content.pictures.append(DocxImage(description, identity, data))
            else:
                self._read_graphic(element, content, description)


def find_typed_note_marks(body: Element, styles: StyleResolver) -> set[str]:
    """Return the marks of the notes that were typed as paragraphs of `body` instead of inserted as footnotes."""
    first_runs = (run for paragraph in body.iter(f"{W}p") if (run := find_child(paragraph, "r")) is not None)
    texts = ((run, run.findtext(f"{W}t") or "") for run in first_runs)
    return find_note_marks(
        format_superscript(text) if styles.get_run_style(run, "").is_raised else text for run, text in texts
    )


def _read_symbol(symbol: Element) -> str:
    code = symbol.get(f"{W}char", "")
    return (
        decode_symbols(chr(int(code, 16)), symbol.get(f"{W}font", "")) if _SYMBOL_CODE.fullmatch(code.zfill(4)) else ""
    )


def _read_form_value(form_data: Element | None) -> str:
    """Return the displayed value of a legacy check box or drop-down field, or an empty string for any other field."""
    if (box := find_child(form_data, "checkBox")) is not None:
        return "☒" if is_on(get_property(box, "checked") or get_property(box, "default")) else "☐"
    if (options := find_child(form_data, "ddList")) is not None:
        labels = {str(index): entry.get(f"{W}val", "") for index, entry in enumerate(options.iter(f"{W}listEntry"))}
        return labels.get(get_property(options, "result") or get_property(options, "default") or "0", "")
    return ""


def _parse_hyperlink(instruction: str) -> str:
    return link[1] if (link := _HYPERLINK.match(instruction)) else ""
