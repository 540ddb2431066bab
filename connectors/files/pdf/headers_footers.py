"""Removes pagination-dependent text: headers, footers, page numbers and the table of contents."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from connectors.files.layout_heuristics import CONTENTS_TITLE
from connectors.files.pdf.layout import PdfLine, PdfPage, PdfTable

MARGIN_HEIGHT_RATIO = 0.14  # height of the header and footer areas relative to the page
MAX_MARGIN_LINES = 5
MIN_SEPARATION_RATIO = 1.7  # line distance in font sizes; lines within a paragraph are closer
MAX_FONT_SIZE_RATIO = 1.25  # relative to the body size; repeated chapter headings are larger
BAND_HEIGHT_POINTS = 4
MIN_UNTITLED_ENTRIES = 5  # fewer dot-leader lines without a "Contents" title are a value list
MAX_LINES_BETWEEN_ENTRIES = 2

_NUMBERS = re.compile(r"\d+|\b[ivx]+\b")
_PAGE_NUMBER = re.compile(r"[-–—\s]*(?:(?:page|seite|p\.)\s*)?(?:\d{1,4}|[ivx]{1,5})(?:\s*(?:/|of|von)\s*\d+)?[-–—\s]*")
_PAGE_OF = re.compile(r"\b(?:page|seite) \d+ ?(?:/|of|von) ?\d+")
_LEADER = re.compile(r"[.·…_] ?[.·…_] ?[.·…_] ?(\d{1,4}|[ivx]{1,5})$")


def remove_headers_and_footers(pages: Sequence[PdfPage], body_size: float) -> None:
    bands: dict[tuple[bool, int], list[tuple[PdfLine, bool]]] = defaultdict(list)
    for page in pages:
        _clear_unreliable_artifact_tags(page)
        for at_top in (True, False):
            for line, is_separated in _iter_margin_lines(page, at_top):
                from_edge = line.center_y if at_top else page.height - line.center_y
                bands[at_top, round(from_edge / BAND_HEIGHT_POINTS)].append((line, is_separated))
    removed_line_ids = {
        id(line) for band in bands.values() for line in _find_repeated_lines(band, len(pages), body_size)
    }
    for page in pages:
        page.lines = [line for line in page.lines if id(line) not in removed_line_ids]


def _clear_unreliable_artifact_tags(page: PdfPage) -> None:
    """Ignore the tags of `page` if its body is tagged as non-content too, as some exporters do."""
    margin = page.height * MARGIN_HEIGHT_RATIO
    if any(line.is_artifact and margin < line.center_y < page.height - margin for line in page.lines):
        for line in page.lines:
            line.is_artifact = False


def _iter_margin_lines(page: PdfPage, at_top: bool) -> Iterator[tuple[PdfLine, bool]]:
    """Yield the lines in the top or bottom margin, each with whether whitespace separates it from the body."""
    lines = sorted(page.lines, key=lambda line: line.center_y, reverse=not at_top)[: MAX_MARGIN_LINES + 1]
    count = sum(
        (line.center_y if at_top else page.height - line.center_y) < page.height * MARGIN_HEIGHT_RATIO for line in lines
    )
    gaps = [
        abs(inner.center_y - outer.center_y) > MIN_SEPARATION_RATIO * outer.size for outer, inner in pairwise(lines)
    ]
    gaps += [len(lines) <= MAX_MARGIN_LINES]
    return ((line, any(gaps[index:count])) for index, line in enumerate(lines[:count]))


def _find_repeated_lines(band: list[tuple[PdfLine, bool]], page_count: int, body_size: float) -> Iterator[PdfLine]:
    """Yield the lines of `band`, all at one vertical position, that repeat across pages."""
    texts = [line.text.lower() for line, _ in band]
    patterns = [_NUMBERS.sub("#", text) for text in texts]
    pages_with_pattern = Counter(
        pattern for pattern, _ in {(pattern, line.page) for pattern, (line, _) in zip(patterns, band, strict=True)}
    )
    pages_with_text = Counter(texts)
    # Lines that differ in a number are the same header only if that number tracks the page index.
    offsets = [
        {(pattern, int(number) - line.page) for number in re.findall(r"\b\d{1,4}\b", text)}
        for (line, _), text, pattern in zip(band, texts, patterns, strict=True)
    ]
    pages_with_offset = Counter(offset for line_offsets in offsets for offset in line_offsets)
    repeats = [
        pages_with_pattern[pattern] > 1
        and (pages_with_text[text] > 1 or any(pages_with_offset[o] > 1 for o in line_offsets))
        for text, pattern, line_offsets in zip(texts, patterns, offsets, strict=True)
    ]
    is_repeated_band = sum(repeats) >= max(2, len(band) * 0.6, page_count * 0.3)
    for (line, is_separated), text, repeated in zip(band, texts, repeats, strict=True):
        is_small = line.size <= body_size * MAX_FONT_SIZE_RATIO
        is_page_number = bool(_PAGE_NUMBER.fullmatch(text) or _PAGE_OF.search(text))
        is_on_most_pages = pages_with_text[text] >= max(3, page_count * 0.8)
        in_band = (
            is_repeated_band
            and (is_separated or is_on_most_pages)
            and (repeated or len(text.split()) < 2 * MAX_MARGIN_LINES)
        )
        if line.is_artifact or (is_small and (in_band or (is_separated and is_page_number))):
            yield line


def remove_table_of_contents(flow: list[PdfLine | PdfTable]) -> list[PdfLine | PdfTable]:
    dropped: set[int] = set()
    index = 0
    while index < len(flow):
        first = flow[index]
        has_title = isinstance(first, PdfLine) and bool(CONTENTS_TITLE.fullmatch(first.text))
        entries = _find_contents_entries(flow, index + has_title, has_title)
        if len(entries) >= (1 if has_title else MIN_UNTITLED_ENTRIES):
            dropped.update(range(index, entries[-1] + 1))
            index = entries[-1]
        index += 1
    return [part for part_index, part in enumerate(flow) if part_index not in dropped]


def _find_contents_entries(flow: list[PdfLine | PdfTable], start: int, has_title: bool) -> list[int]:
    """Return the indices of the lines from `start` that end in ascending page numbers."""
    entries: list[int] = []
    last_page = 0
    for index in range(start, len(flow)):
        line = flow[index]
        max_gap = MAX_LINES_BETWEEN_ENTRIES if has_title or entries else 0
        if isinstance(line, PdfTable) or index - (entries[-1] + 1 if entries else start) > max_gap:
            break
        leader = _LEADER.search(line.text[-12:])
        number = leader[1] if leader else line.segments[-1].text if has_title and len(line.segments) > 1 else ""
        if leader or number.isdecimal():
            page = int(number) if number.isdecimal() else last_page
            if page < last_page and not has_title:
                break
            entries.append(index)
            last_page = page
    return entries
