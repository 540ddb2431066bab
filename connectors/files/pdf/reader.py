"""Converts a PDF to a Document that is independent of line and page breaks."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from config.errors import InputError
from connectors.builder import DocumentBuilder, Inline
from connectors.document import Document
from connectors.files.input_file import InputFile
from connectors.files.layout_heuristics import is_likely_header
from connectors.files.pdf.extraction import extract_pdf
from connectors.files.pdf.headers_footers import remove_headers_and_footers, remove_table_of_contents
from connectors.files.pdf.headings import find_cover_title, find_headings
from connectors.files.pdf.hyphens import LineJoiner
from connectors.files.pdf.layout import STRIKE, PdfPage, PdfTable
from connectors.files.pdf.paragraphs import BULLET, ENUMERATOR, PdfParagraph, group_paragraphs
from connectors.files.pdf.strikes import remove_struck_text
from connectors.files.pdf.tables import detect_aligned_tables, detect_ruled_tables, merge_split_tables

MIN_NESTED_INDENT_POINTS = 9  # right-aligned list numbers differ by less
MIN_ALPHANUMERIC_RATIO = 0.4  # letters and digits among all characters


def read_pdf(source: InputFile) -> Document:
    pages, bookmarks = extract_pdf(source)
    body_size = _estimate_body_size(pages)
    remove_headers_and_footers(pages, body_size)
    lines = [line.text for page in pages for line in page.lines]
    _check_legible(lines, source.name)
    flow = remove_table_of_contents([part for page in pages for part in detect_ruled_tables(page)])
    parts = group_paragraphs(merge_split_tables(detect_aligned_tables(flow)), pages)
    joiner = LineJoiner(lines)
    parts = [part for part in parts if isinstance(part, PdfTable) or not _is_deleted(part)]
    texts = [
        remove_struck_text(joiner.join_lines([line.text for line in part.lines]))
        if isinstance(part, PdfParagraph)
        else ""
        for part in parts
    ]
    headings = find_headings(parts, texts, bookmarks, body_size)

    builder = DocumentBuilder()
    indents: list[float] = []
    for index, (part, text) in enumerate(zip(parts, texts, strict=True)):
        marker = None if index in headings else BULLET.match(text) or ENUMERATOR.match(text)
        if isinstance(part, PdfTable):
            _add_table(builder, part, joiner)
        elif heading := headings.get(index):
            builder.add_heading(heading.title, heading.level, heading.number)
        elif marker:
            left = part.first_line.left
            indents = [*(outer for outer in indents if outer < left - MIN_NESTED_INDENT_POINTS), left]
            builder.add_list_item(Inline(text[marker.end() :]), len(indents) - 1, ordered=marker.re is ENUMERATOR)
        else:
            builder.add_paragraph(Inline(text))
        indents = indents if marker else []
    builder.notes += _build_notes(pages)
    return replace(builder.build(), title=find_cover_title(parts, texts, body_size))


def _is_deleted(paragraph: PdfParagraph) -> bool:
    """Return whether all of `paragraph`, apart from a list number, is struck through."""
    text = " ".join(line.text for line in paragraph.lines)
    if STRIKE not in text:
        return False
    remainder = remove_struck_text(text)
    return not remainder or bool(ENUMERATOR.fullmatch(f"{remainder} "))


def _estimate_body_size(pages: Sequence[PdfPage]) -> float:
    sizes: Counter[float] = Counter()
    for page in pages:
        for line in page.lines:
            sizes[line.size] += len(line.words)
    # Small text in tables and listings may outnumber the prose, so the largest frequent size is the body size.
    return max((size for size, word_count in sizes.items() if word_count * 2 >= max(sizes.values())), default=0)


def _check_legible(lines: Sequence[str], name: str) -> None:
    remedy = "Run text recognition (OCR) on it, or use the file that it was made from."
    characters = "".join(lines).replace(" ", "").replace(".", "").replace(STRIKE, "")
    if not characters:
        raise InputError(f"{name} has no text: its pages are scanned pictures or empty. {remedy}")
    if sum(map(str.isalnum, characters)) < len(characters) * MIN_ALPHANUMERIC_RATIO:
        raise InputError(f"{name} has fonts without a mapping to Unicode. {remedy}")


def _add_table(builder: DocumentBuilder, table: PdfTable, joiner: LineJoiner) -> None:
    rows = [[remove_struck_text(joiner.join_lines(cell)) for cell in row] for row in table.rows]
    while len(rows) > 1 and len(rows[0]) > 1 and len(set(rows[0])) == 1:  # a title across the whole width
        builder.add_paragraph(Inline(rows.pop(0)[0]))
    builder.add_table(
        [[Inline(cell) for cell in row] for row in rows], table.has_bold_header or is_likely_header(rows[0])
    )


def _build_notes(pages: Sequence[PdfPage]) -> list[str]:
    notes = []
    if empty_pages := [number for number, page in enumerate(pages, 1) if not page.lines]:
        notes.append(f"No text was found on {_format_page_list(empty_pages)}: scanned, a picture, or empty.")
    if image_pages := [number for number, page in enumerate(pages, 1) if page.lines and page.has_picture]:
        notes.append(f"The pictures on {_format_page_list(image_pages)} were not read.")
    return notes


def _format_page_list(numbers: list[int]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"pages {ranges}" if len(numbers) > 1 else f"page {ranges}"
