"""Separates columns of prose that are drawn row by row, and would otherwise be read as a table."""

from itertools import pairwise
from statistics import median

from connectors.files.pdf.layout import PdfLine
from connectors.files.pdf.reading_order import continues_sentence

MIN_COLUMN_LINES = 3
MIN_WORDS_PER_LINE = 4  # the median of a column
MIN_WIDTH_RATIO = 0.7  # of the narrower column to the wider one
MAX_LINE_DISTANCE = 4  # in font sizes


def separate_columns(lines: list[PdfLine]) -> list[PdfLine]:
    """Return `lines` with each block of side-by-side prose replaced by its left column and then the remainder."""
    result: list[PdfLine] = []
    start = 0
    while start < len(lines):
        end, gutter = _find_block(lines, start)
        block = lines[start:end]
        if len(block) >= MIN_COLUMN_LINES:
            left, right = ([part for line in block if (part := _crop(line, gutter, side))] for side in (True, False))
            if _is_prose(left, right):
                block = left + separate_columns(right)
        result += block
        start = end
    return result


def _find_block(lines: list[PdfLine], start: int) -> tuple[int, float]:
    """Return the end index of the lines that leave the first gap in the row at `start` empty, and an x in that gap."""
    first, end = lines[start], start + 1
    beside = [line for line in lines[end : end + 1] if abs(line.center_y - first.center_y) < first.size]
    segments = sorted((segment for line in (first, *beside) for segment in line.segments), key=lambda span: span.left)
    if len(segments) < 2:
        return end, 0
    left, right = segments[0].right, segments[1].left
    while end < len(lines):
        line = lines[end]
        if not -line.size < line.center_y - lines[end - 1].center_y < MAX_LINE_DISTANCE * line.size:
            break
        edges = [left, *(x for segment in line.segments for x in (segment.left, segment.right)), right]
        gaps = [(max(left, start_x), min(right, end_x)) for start_x, end_x in zip(edges[::2], edges[1::2], strict=True)]
        gap = max(gaps, key=lambda gap: gap[1] - gap[0])
        if gap[1] - gap[0] < line.size:
            break
        (left, right), end = gap, end + 1
    return end, (left + right) / 2


def _crop(line: PdfLine, gutter: float, keeps_left: bool) -> PdfLine | None:
    words = [word for word in line.words if (word.left < gutter) == keeps_left]
    return line.replace_words(words) if words else None


def _is_prose(left: list[PdfLine], right: list[PdfLine]) -> bool:
    """Return whether both columns are wrapped text. In a table, the cells of a row start their sentences together."""
    if min(len(left), len(right)) < MIN_COLUMN_LINES:
        return False
    widths, sentence_starts = [], []
    for column in (left, right):
        continuations = [line for above, line in pairwise(column) if continues_sentence(above, line)]
        word_count = median(len(line.segments[0].text.split()) for line in column)
        if word_count < MIN_WORDS_PER_LINE or len(continuations) * 3 < len(column):
            return False
        widths.append(max(line.segments[0].right - line.left for line in column))
        sentence_starts.append({round(line.center_y) for line in column[1:] if not line.text[0].islower()})
    shared_count = len(sentence_starts[0] & sentence_starts[1])
    is_row_aligned = shared_count > 0 and shared_count * 4 >= min(map(len, sentence_starts)) * 3
    return min(widths) >= max(widths) * MIN_WIDTH_RATIO and not is_row_aligned
