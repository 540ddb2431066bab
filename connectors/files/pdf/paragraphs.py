"""Groups lines into paragraphs and list items, across column and page breaks."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from connectors.files.pdf.layout import STRIKE, PdfLine, PdfPage, PdfTable
from connectors.files.symbol_fonts import CHECK_MARKS

PARAGRAPH_GAP_RATIO = 1.25  # relative to the typical line spacing
INDENT_TOLERANCE_POINTS = 3
SIZE_TOLERANCE_POINTS = 1  # inline code and symbols may have a different size

BULLET = re.compile(
    rf"[•●○◦▪■□‣⁃∙·➢►\ue000-\uf8ff]\s*|[-–*o§]\s+|(?=[{CHECK_MARKS}])"
)  # a check mark stays in the text
ENUMERATOR = re.compile(
    r"(?:\(?(?:\d{1,2}|[a-zA-Z]|[ivx]{2,4})\)|(?:\d{1,3}|[a-z]|[ivx]{2,4})\.)\s+|(?:\d{1,3}\.){2,}\s*(?=\D)"
)
_LABEL = re.compile(r"(?:\d+(?:\.\d+)+|\d+[a-z][.)]|\[?[A-Z]{1,8}[-_]?\d[\w.-]*[:\]])\s+[^a-z]")
_FIRST_ENUMERATOR = re.compile(r"\(?[1aAi][.)]")
_SENTENCE_END = re.compile(r"[.!?:;][\"'”’)\]]?$")


@dataclass(slots=True)
class PdfParagraph:
    lines: list[PdfLine]

    @property
    def first_line(self) -> PdfLine:
        return self.lines[0]


def group_paragraphs(flow: Sequence[PdfLine | PdfTable], pages: Sequence[PdfPage]) -> list[PdfParagraph | PdfTable]:
    lines = [part for part in flow if isinstance(part, PdfLine)]
    spacing, margins = _estimate_line_spacing(lines), _Margins(pages)
    parts: list[PdfParagraph | PdfTable] = []
    for part in flow:
        last = parts[-1] if parts else None
        if isinstance(part, PdfTable):
            parts.append(part)
        elif isinstance(last, PdfParagraph) and _is_continuation(
            last, part, spacing, margins.get_right_margin(last.lines[-1])
        ):
            last.lines.append(part)
        else:
            parts.append(PdfParagraph([part]))
    return parts


def _is_continuation(paragraph: PdfParagraph, line: PdfLine, spacing: float, margin: float) -> bool:
    previous_line = paragraph.lines[-1]
    if BULLET.fullmatch(f"{previous_line.text} ") and abs(line.center_y - previous_line.center_y) < line.size:
        return True
    same_column = line.page == previous_line.page and line.center_y > previous_line.center_y - line.size
    if abs(line.size - previous_line.size) > SIZE_TOLERANCE_POINTS:
        return False
    if same_column and line.center_y - previous_line.center_y > spacing * PARAGRAPH_GAP_RATIO * max(
        line.size, previous_line.size
    ):
        return False
    # The line was wrapped if the next one's first word would not have fitted on it.
    is_wrapped = previous_line.right + line.words[0].right - line.words[0].left + line.size * 0.6 > margin
    is_unfinished = not _SENTENCE_END.search(previous_line.text.replace(STRIKE, "")[-2:])
    if _has_list_marker(line):
        return is_wrapped and is_unfinished and _is_false_marker(paragraph, line)
    if (
        is_unfinished
        and line.text[0].islower()
        and (is_wrapped or len(previous_line.words) > 3 or previous_line.text.endswith("-"))
    ):
        return True
    if line.bold != previous_line.bold and (len(paragraph.lines) == 1 or line.bold):
        return False
    is_outside_item = (
        _has_list_marker(paragraph.first_line)
        and line.left <= paragraph.first_line.left + INDENT_TOLERANCE_POINTS
        and not is_unfinished
    )
    return is_wrapped and not is_outside_item


def _has_list_marker(line: PdfLine) -> bool:
    return bool(BULLET.match(line.text) or ENUMERATOR.match(line.text) or _LABEL.match(line.text))


def _is_false_marker(paragraph: PdfParagraph, line: PdfLine) -> bool:
    """Return whether the apparent marker of `line` is a dash or a number at which a sentence wrapped."""
    if line.bold or _FIRST_ENUMERATOR.match(line.text) or not (line.text[0].isalnum() or line.text[0] in "-–("):
        return False
    if not _has_list_marker(paragraph.first_line):
        return abs(line.left - paragraph.lines[-1].left) <= INDENT_TOLERANCE_POINTS and line.text[0] != "-"
    under_text = (
        len(paragraph.first_line.words) > 1
        and abs(line.left - paragraph.first_line.words[1].left) <= INDENT_TOLERANCE_POINTS
    )
    return under_text and line.words[0].text.count(".") < 2 and line.text[0] not in "-–o("


def _estimate_line_spacing(lines: Sequence[PdfLine]) -> float:
    """Return the typical distance between wrapped lines, in font sizes."""
    distances = Counter(
        round((line.center_y - previous_line.center_y) / line.size, 1)
        for previous_line, line in pairwise(lines)
        if line.text[0].islower()
        and line.page == previous_line.page
        and 0.9 < (line.center_y - previous_line.center_y) / line.size < 3
    )
    return max(distances.most_common(1)[0][0] if distances else 0, 1.2)


class _Margins:
    """The right margins of each page, or of each of its two columns."""

    def __init__(self, pages: Sequence[PdfPage]) -> None:
        self._pages = pages
        self._page_edges = {
            width: _estimate_right_edge((line for page in pages if page.width == width for line in page.lines), width)
            for width in {page.width for page in pages}
        }
        self._column_edges = [_find_left_column_edge(page) for page in pages]

    def get_right_margin(self, line: PdfLine) -> float:
        column_edge = self._column_edges[line.page]
        return column_edge if line.right <= column_edge else self._page_edges[self._pages[line.page].width]


def _estimate_right_edge(lines: Iterable[PdfLine], width: float) -> float:
    """Return the 97th percentile of line ends, ignoring outliers, and at least 60% of `width` for short lines."""
    ends = sorted(line.right for line in lines)
    return max(ends[len(ends) * 97 // 100] if ends else 0, width * 0.6)


def _find_left_column_edge(page: PdfPage) -> float:
    """Return the right edge of the left column, or 0 unless `page` has two columns."""
    center = page.width / 2
    left = [line.right for line in page.lines if line.right < center + INDENT_TOLERANCE_POINTS]
    right = sum(line.left > center - INDENT_TOLERANCE_POINTS for line in page.lines)
    return max(left) if min(len(left), right * 2) > len(page.lines) * 0.3 else 0
