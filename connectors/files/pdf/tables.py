"""Detects PDF tables from rulings or from column-aligned words."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from connectors.files.pdf.layout import PdfLine, PdfPage, PdfTable, Ruling, Span

TOLERANCE_POINTS = 3  # maximum misalignment between segments of one ruling
MAX_RULINGS_PER_PAGE = 2_000  # more rulings indicate a drawing
PAGE_BORDER_HEIGHT_RATIO = 0.93  # a longer ruling is a page border
MIN_ALIGNED_ROWS = 3
MAX_ROW_DISTANCE = 3  # in font sizes

_LABEL = re.compile(r"\W|\w|\(?\w{1,4}[.)]|[\d.]+\.\d+\.?|\S+:")  # in front of a list item or a clause


@dataclass(slots=True)
class _RulingGrid:
    vertical_rulings: list[Ruling]
    horizontal_rulings: list[Ruling]
    columns: list[float]
    rows: list[float]

    def contains_line(self, line: PdfLine) -> bool:
        return (
            self.rows[0] < line.center_y < self.rows[-1]
            and self.columns[0] - TOLERANCE_POINTS < line.left < self.columns[-1]
        )

    def find_cell_origin(self, row: int, column: int) -> tuple[int, int]:
        """Return (row, column) of the top left position of the possibly merged cell."""
        y = (self.rows[row] + self.rows[row + 1]) / 2
        while column and not _has_ruling(self.vertical_rulings, self.columns[column], y):
            column -= 1
        x = (self.columns[column] + self.columns[column + 1]) / 2
        while row and not _has_ruling(self.horizontal_rulings, self.rows[row], x):
            row -= 1
        return row, column


def detect_ruled_tables(page: PdfPage) -> list[PdfLine | PdfTable]:
    """Return the lines of `page`, with those inside a grid replaced by a table."""
    flow: list[PdfLine | PdfTable] = list(page.lines)
    for grid in (
        _find_grids(page) if len(page.vertical_rulings) + len(page.horizontal_rulings) <= MAX_RULINGS_PER_PAGE else ()
    ):
        inside = {
            index: line for index, line in enumerate(flow) if isinstance(line, PdfLine) and grid.contains_line(line)
        }
        if inside:
            flow[min(inside)] = _build_table(grid, list(inside.values()))
            flow = [part for index, part in enumerate(flow) if index not in inside or isinstance(part, PdfTable)]
    return flow


def detect_aligned_tables(flow: Sequence[PdfLine | PdfTable]) -> Iterator[PdfLine | PdfTable]:
    index = 0
    while index < len(flow):
        first = flow[index]
        rows, line_count = _find_aligned_rows(flow, index)
        if isinstance(first, PdfLine) and len(rows) >= MIN_ALIGNED_ROWS:
            yield PdfTable(rows, first.page, first.bold)
            index += line_count
        else:
            yield first
            index += 1


def merge_split_tables(flow: Iterable[PdfLine | PdfTable]) -> list[PdfLine | PdfTable]:
    """Merge tables and rows that were split by a page break."""
    parts: list[PdfLine | PdfTable] = []
    for part in flow:
        last = parts[-1] if parts else None
        if not (isinstance(part, PdfTable) and isinstance(last, PdfTable) and _is_table_continuation(last, part)):
            parts.append(part)
            continue
        rows = part.rows[1:] if part.rows[0] == last.rows[0] else part.rows
        if rows and _is_row_continuation(rows[0]):
            last.rows[-1] = [above + below for above, below in zip(last.rows[-1], rows.pop(0), strict=True)]
        last.rows += rows
        last.page = part.page
    return parts


def _is_table_continuation(table: PdfTable, following: PdfTable) -> bool:
    has_new_header = following.has_bold_header and following.rows[0] != table.rows[0]
    return following.page == table.page + 1 and len(following.rows[0]) == len(table.rows[0]) and not has_new_header


def _is_row_continuation(row: list[list[str]]) -> bool:
    return not row[0] or (not all(row) and all(cell[0][0].islower() for cell in row if cell))


def _find_grids(page: PdfPage) -> Iterator[_RulingGrid]:
    groups: list[list[Ruling]] = []
    bottom = 0.0
    for ruling in sorted(_merge_rulings(page.vertical_rulings), key=lambda ruling: ruling.start):
        if ruling.end - ruling.start > page.height * PAGE_BORDER_HEIGHT_RATIO:
            continue
        if not groups or ruling.start > bottom + TOLERANCE_POINTS:
            groups.append([])
        groups[-1].append(ruling)
        bottom = max(bottom, ruling.end)
    all_horizontal = _merge_rulings(page.horizontal_rulings)
    for vertical in groups:
        top, bottom = min(ruling.start for ruling in vertical), max(ruling.end for ruling in vertical)
        horizontal = [
            ruling
            for ruling in all_horizontal
            if top - TOLERANCE_POINTS <= ruling.position <= bottom + TOLERANCE_POINTS
            and any(
                ruling.start - TOLERANCE_POINTS <= other.position <= ruling.end + TOLERANCE_POINTS for other in vertical
            )  # or it underlines a word
        ]
        columns = _cluster_positions(
            [ruling.position for ruling in vertical]
            + [end for ruling in horizontal for end in (ruling.start, ruling.end)]
        )
        rows = _cluster_positions([top, bottom, *(ruling.position for ruling in horizontal)])
        if len(columns) > 2 and len(rows) > 1 and horizontal:
            yield _RulingGrid(vertical, horizontal, columns, rows)


def _merge_rulings(rulings: Sequence[Ruling]) -> list[Ruling]:
    positions = _cluster_positions([ruling.position for ruling in rulings])
    merged: list[Ruling] = []
    for ruling in sorted(
        Ruling(positions[bisect(positions, ruling.position) - 1], ruling.start, ruling.end) for ruling in rulings
    ):
        if merged and merged[-1].position == ruling.position and ruling.start <= merged[-1].end + TOLERANCE_POINTS:
            merged[-1] = merged[-1]._replace(end=max(ruling.end, merged[-1].end))
        else:
            merged.append(ruling)
    return merged


def _cluster_positions(positions: list[float]) -> list[float]:
    clusters: list[float] = []
    for position in sorted(positions):
        if not clusters or position - clusters[-1] > TOLERANCE_POINTS:
            clusters.append(position)
    return clusters


def _has_ruling(rulings: list[Ruling], position: float, offset: float) -> bool:
    return any(
        abs(ruling.position - position) <= TOLERANCE_POINTS and ruling.start <= offset <= ruling.end
        for ruling in rulings
    )


def _build_table(grid: _RulingGrid, lines: list[PdfLine]) -> PdfTable:
    width = len(grid.columns) - 1
    origins = [[grid.find_cell_origin(row, column) for column in range(width)] for row in range(len(grid.rows) - 1)]
    cells: dict[tuple[int, int], list[str]] = defaultdict(list)
    for line in lines:
        words = defaultdict(list)
        for word in line.words:
            column = min(max(bisect(grid.columns, (word.left + word.right) / 2) - 1, 0), width - 1)
            words[origins[bisect(grid.rows, line.center_y) - 1][column]].append(word.text)
        for origin, texts in words.items():
            cells[origin].append(" ".join(texts))
    used_rows, used_columns = (sorted(set(axis)) for axis in zip(*cells, strict=True))
    rows = [[cells[origins[row][column]] for column in used_columns] for row in used_rows]
    top = [line for line in lines if line.center_y < grid.rows[used_rows[0] + 1]]
    return PdfTable(rows, lines[0].page, all(line.bold for line in top))


def _find_aligned_rows(flow: Sequence[PdfLine | PdfTable], start: int) -> tuple[list[list[list[str]]], int]:
    """Return the rows aligned with the line at `start`, and the number of lines consumed."""
    first = flow[start]
    if isinstance(first, PdfTable) or len(first.segments) < 2 or _LABEL.fullmatch(first.segments[0].text):
        return [], 0
    columns, previous_line = list(first.segments), first
    rows, line_count = [[[segment.text] for segment in columns]], 1
    for index in range(start + 1, len(flow)):
        line = flow[index]
        if isinstance(line, PdfTable) or line.center_y - previous_line.center_y > MAX_ROW_DISTANCE * line.size:
            break
        column_indices = _match_columns(line.segments, columns)
        if not column_indices or column_indices == [0]:
            break
        if column_indices[0] == 0:
            rows.append([[] for _ in columns])
        for column_index, segment in zip(column_indices, line.segments, strict=True):
            rows[-1][column_index].append(segment.text)
            column = columns[column_index]
            columns[column_index] = column._replace(
                left=min(column.left, segment.left), right=max(column.right, segment.right)
            )
        previous_line, line_count = line, line_count + 1
    return rows, line_count


def _match_columns(segments: Sequence[Span], columns: Sequence[Span]) -> list[int]:
    """Return the column index of each segment, or an empty list unless each overlaps exactly one column."""
    matches = [
        [index for index, column in enumerate(columns) if segment.left < column.right and column.left < segment.right]
        for segment in segments
    ]
    return (
        [column_indices[0] for column_indices in matches]
        if all(len(column_indices) == 1 for column_indices in matches)
        else []
    )
