"""Converts the body of a DOCX file to a Document."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from config.errors import InputError
from connectors.builder import DocumentBuilder, Inline
from connectors.document import Document
from connectors.files.docx.package import Element, PackagePart, W, find_child, get_local_name, get_property, is_on
from connectors.files.docx.runs import ParagraphContent, RunReader, find_typed_note_marks
from connectors.files.docx.styles import ListNumbering, ParagraphStyle, StyleResolver
from connectors.files.input_file import InputFile
from connectors.files.layout_heuristics import CONTENTS_TITLE, is_likely_header
from connectors.files.office import open_archive

MAX_HEADING_WORDS = 25  # longer text is a numbered clause with a heading style
MAX_BOLD_HEADING_WORDS = 10
MAX_COLUMNS = 63  # Word's limit

_TYPED_BULLET = re.compile(r"\s*(?:[•▪◦·]\s*|[-–*]\s+)(?=\S)")
_EMPTY_LINE = re.compile(r"\n[ \t]*\n")
_TYPED_NUMBER = re.compile(r"\d+(?:\.\d+)*")
_IDENTIFIER = re.compile(r"\[?[A-Z][A-Z_-]*[-_ .]?\d[\d.]*\]?:?")  # list numbering such as REQ-1, REQ-2


@dataclass(frozen=True, slots=True)
class _TableCell:
    inline: Inline
    is_emphasized: bool = False  # bold or shaded


def read_docx(source: InputFile) -> Document:
    with open_archive(source, "Word") as archive:
        main_part = PackagePart(archive, "", source.name).get_related_part("officeDocument")
        body = find_child(main_part.parse_root(), "body")
        if body is None:
            raise InputError(f"{source.name} is not a Word document. Rename it with the extension of its format.")
        return _BodyReader(main_part, body).read()


class _BodyReader:
    def __init__(self, main_part: PackagePart, body: Element) -> None:
        self._body = body
        self._builder = DocumentBuilder()
        self._styles = StyleResolver(main_part.get_related_part("styles").parse_root())
        self._runs = RunReader(main_part, self._styles, find_typed_note_marks(body, self._styles))
        self._numbering = ListNumbering(main_part.get_related_part("numbering").parse_root())
        self._has_headings = any(self._styles.get_paragraph_style(paragraph).level for paragraph in body.iter(f"{W}p"))
        self._title = ""
        self._code_lines: list[str] = []
        self._deferred_content: list[ParagraphContent] = []  # footnotes and images, emitted after a list or table
        self._notes: dict[tuple[str, str], Inline] = {}
        for kind in ("footnote", "endnote"):
            part = main_part.get_related_part(f"{kind}s")
            for note in part.parse_root():
                paragraphs = [RunReader(part, self._styles).read(paragraph).inline for paragraph in note.iter(f"{W}p")]
                self._notes[kind, note.get(f"{W}id", "")] = _join_inlines(paragraphs, " ")

    def read(self) -> Document:
        self._read_container(self._body)
        self._flush_deferred_content()
        if next(self._body.iter(f"{W}altChunk"), None) is not None:
            self._builder.notes.append("An embedded file was not read. Open the document in Word and save it again.")
        return replace(self._builder.build(), title=self._title)

    def _read_container(self, container: Element) -> None:
        for element in _iter_children(container, "p", "tbl"):
            if element.tag == f"{W}p":
                self._read_paragraph(element)
            else:
                self._flush_deferred_content()
                self._read_table(element)

    def _read_paragraph(self, paragraph: Element) -> None:
        style, content = self._styles.get_paragraph_style(paragraph), self._runs.read(paragraph)
        marker, inline = self._numbering.advance_counter(style), content.inline
        text = inline.text.strip()
        if style.in_contents or (CONTENTS_TITLE.fullmatch(text) and self._is_before_contents(paragraph)):
            return
        if style.code and not style.level:
            self._code_lines.append(inline.text.rstrip())
        elif level := self._get_heading_level(style, content):
            self._flush_deferred_content()
            number = marker.text.rstrip(".") if marker and marker.ordered else ""
            self._builder.add_heading(text, level, number, [link for _, link in inline.links])
        elif marker and text:
            self._flush_code()
            label = f"{marker.text} " if not marker.ordered or _IDENTIFIER.fullmatch(marker.text) else ""
            self._builder.add_list_item(
                Inline(label + text, inline.links), 0 if style.level else style.depth, marker.ordered
            )
        elif bullet := _TYPED_BULLET.match(text):
            self._flush_code()
            self._builder.add_list_item(Inline(text[bullet.end() :], inline.links))
        elif text:
            self._flush_deferred_content()
            if style.name == "title" and not self._title:
                self._title = " ".join(text.split())
            self._builder.add_paragraph(inline)
        self._deferred_content.append(content)

    def _is_before_contents(self, paragraph: Element) -> bool:
        """Return whether a table of contents follows `paragraph`; otherwise "Contents" is a regular heading."""
        following = (inner for sibling in paragraph.itersiblings() for inner in sibling.iter(f"{W}p"))
        first = next((inner for inner in following if "".join(map(str, inner.itertext())).strip()), None)
        if first is None:
            return False
        fields = (field.text or "" for field in first.iter(f"{W}instrText"))
        return self._styles.get_paragraph_style(first).in_contents or any(
            field.split()[:1] == ["TOC"] for field in fields
        )

    def _get_heading_level(self, style: ParagraphStyle, content: ParagraphContent) -> int:
        text = content.inline.text.strip()
        word_count = len(text.split())
        if self._has_headings:
            return style.level if 0 < word_count <= MAX_HEADING_WORDS else 0
        # The document has no heading styles, so bold paragraphs are treated as headings.
        is_label = word_count > MAX_BOLD_HEADING_WORDS or text.endswith((".", ":")) or style.name == "title"
        if is_label or not _is_bold(style, content):
            return 0
        return number[0].count(".") + 1 if (number := _TYPED_NUMBER.match(text)) else style.depth + 1

    def _flush_code(self) -> None:
        # Split long listings at empty lines, so that an edit affects only the enclosing block.
        for part in _EMPTY_LINE.split("\n".join(self._code_lines)):
            self._builder.add_code(part)
        self._code_lines = []

    def _flush_deferred_content(self) -> None:
        self._flush_code()
        while self._deferred_content:
            deferred_content, self._deferred_content = self._deferred_content, []
            for content in deferred_content:
                for picture in content.pictures:
                    self._builder.add_image(picture.description, picture.identity, picture.data)
                for note in content.notes:
                    self._builder.add_paragraph(self._notes.get(note, Inline()))
                for box in content.text_boxes:
                    self._read_container(box)
                if content.has_unsupported_graphic:
                    self._builder.notes.append("Charts and SmartArt diagrams were not read.")
            self._flush_code()

    def _read_table(self, table: Element) -> None:
        cells = [list(_iter_children(row, "tc")) for row in _iter_children(table, "tr")]
        if max(map(len, cells), default=0) <= 1:  # a single-column layout table, not data
            for (cell,) in filter(None, cells):
                self._read_container(cell)
            return
        rows = self._read_rows(table)
        # A cell that spans the full width is a title, not a row.
        while len(rows) > 1 and len(rows[0]) > 1 and all(cell is rows[0][0] for cell in rows[0]):
            self._builder.add_paragraph(rows.pop(0)[0].inline)
        has_header_flag = is_on(get_property(next(_iter_children(table, "tr")), "trPr", "tblHeader"))
        self._builder.add_table([[cell.inline for cell in row] for row in rows], has_header_flag or _has_header(rows))

    def _read_rows(self, table: Element) -> list[list[_TableCell]]:
        """Return the rows of `table`, with each merged cell repeated at every position that it spans."""
        rows: list[list[_TableCell]] = []
        for element in _iter_children(table, "tr"):
            row = [_TableCell(Inline())] * min(int(get_property(element, "trPr", "gridBefore") or 0), MAX_COLUMNS)
            for cell_element in _iter_children(element, "tc"):
                cell = self._read_cell(cell_element)
                is_continuation = (
                    get_property(cell_element, "tcPr", "vMerge") in ("on", "continue") and not cell.inline.text
                )
                if is_continuation and rows and len(row) < len(rows[-1]):
                    cell = rows[-1][len(row)]
                row += [cell] * min(int(get_property(cell_element, "tcPr", "gridSpan") or 1), MAX_COLUMNS)
            rows.append(row)
        # Word adds a grid column wherever the borders of two rows differ slightly. It has no distinct content.
        distinct_columns = {
            column for row in rows for column, cell in enumerate(row) if not column or cell is not row[column - 1]
        }
        return [[cell for column, cell in enumerate(row) if column in distinct_columns] for row in rows]

    def _read_cell(self, cell_element: Element) -> _TableCell:
        parts, bold = [], []
        for element in _iter_children(cell_element, "p", "tbl"):
            if element.tag == f"{W}tbl":
                rows = ({id(cell): cell.inline for cell in row}.values() for row in self._read_rows(element))
                parts.append(_join_inlines([_join_inlines(list(row), ", ") for row in rows], "; "))
                continue
            style, content = self._styles.get_paragraph_style(element), self._runs.read(element)
            marker, inline = self._numbering.advance_counter(style), content.inline
            # In a cell, automatic numbers are the row id or the only delimiter between steps.
            label = ""
            if marker and inline.text.strip():
                label = marker.text or "•"
            elif marker and not content.has_deleted_text:
                label = marker.text
            parts.append(Inline(f"{label} {inline.text}", inline.links))
            bold += [_is_bold(style, content)] if content.bold else []
            self._deferred_content.append(content)
        shading = find_child(cell_element, "tcPr", "shd")
        shaded = shading is not None and shading.get(f"{W}fill", "auto").upper() not in ("AUTO", "FFFFFF")
        return _TableCell(_join_inlines(parts, " "), shaded or (bool(bold) and all(bold)))


def _iter_children(container: Element, *names: str) -> Iterator[Element]:
    """Yield the children with tags in `names`, including those wrapped in content controls or tracked changes."""
    for element in container:
        name = get_local_name(element)
        if name in names:
            yield element
        elif name == "sdt":
            is_contents = get_property(element, "sdtPr", "docPartObj", "docPartGallery") == "Table of Contents"
            is_placeholder = find_child(element, "sdtPr", "showingPlcHdr") is not None
            if "tc" in names or not (is_contents or is_placeholder):
                yield from _iter_children(element, *names)
        elif name in ("sdtContent", "customXml", "ins", "moveTo"):
            yield from _iter_children(element, *names)


def _is_bold(style: ParagraphStyle, content: ParagraphContent) -> bool:
    return bool(content.bold) and all(is_on(run_bold) if run_bold else style.bold for run_bold in content.bold)


def _has_header(rows: Sequence[Sequence[_TableCell]]) -> bool:
    filled = [cell for cell in rows[0] if cell.inline.text]
    if filled and all(cell.is_emphasized for cell in filled):
        return True
    labels_at_left = bool(rows[0]) and rows[0][0].is_emphasized
    return not labels_at_left and is_likely_header([cell.inline.text for cell in rows[0]])


def _join_inlines(parts: Sequence[Inline], separator: str) -> Inline:
    text = separator.join(part.text.strip() for part in parts if part.text.strip())
    return Inline(text, [link for part in parts for link in part.links])
