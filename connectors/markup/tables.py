"""Table structure: merged cell expansion and header detection."""

from collections.abc import Callable
from itertools import takewhile

from connectors.markup.tree import Content, Node, TextRun

MAX_COLUMN_SPAN = 1000  # as in HTML
_EMPTY_CELL = Node("cell")

CellTexts = dict[Node, list[TextRun]]


def collect_rows(table: Node) -> tuple[dict[Node, list[Node]], list[Content]]:
    """Return the cells by row, and the content of `table` that is not in a cell."""
    rows: dict[Node, list[Node]] = {}
    other_content: list[Content] = []
    for row in table.children:
        if not (isinstance(row, Node) and row.kind == "row"):
            other_content.append(row)
            continue
        rows[row] = []
        for cell in row.children:
            if isinstance(cell, Node) and cell.kind in ("cell", "header_cell"):
                rows[row].append(cell)
            else:
                other_content.append(cell)
    return rows, other_content


def build_grid(rows: dict[Node, list[Node]], reserve_cells: Callable[[int], None]) -> list[tuple[Node, list[Node]]]:
    """Return each row with one cell per column. `reserve_cells` receives each cell count before allocation."""
    grid: list[dict[int, Node]] = [{} for _ in rows]
    for row_index, cells in enumerate(rows.values()):
        column = 0
        for cell in cells:
            while column in grid[row_index]:
                column += 1
            spanned, width = grid[row_index : row_index + cell.row_span], min(cell.column_span, MAX_COLUMN_SPAN)
            reserve_cells(len(spanned) * width - 1)
            for grid_row in spanned:
                for covered in range(column, column + width):
                    grid_row.setdefault(covered, cell)
    width = max((max(grid_row, default=-1) + 1 for grid_row in grid), default=0)
    reserve_cells(width * len(grid))
    return [
        (row, [grid_row.get(column, _EMPTY_CELL) for column in range(width)])
        for row, grid_row in zip(rows, grid, strict=True)
    ]


def is_title_row(cells: list[Node]) -> bool:
    """Return whether a single cell spans all columns of exactly this row."""
    return len(cells) > 1 and cells[0].row_span == 1 and all(cell is cells[0] for cell in cells)


def count_header_rows(grid: list[list[Node]], texts: CellTexts) -> int:
    def is_marked_header(cells: list[Node]) -> bool:
        return all(cell.kind == "header_cell" for cell in cells if texts.get(cell))

    def is_bold(cells: list[Node]) -> bool:
        runs = (run for cell in cells for run in texts.get(cell, ()))
        return all(run.bold or not any(map(str.isalnum, run.text)) for run in runs)

    if len(grid) < 2:
        return 0
    if is_marked_header(grid[0]):
        # An additional header row names the columns under a merged cell.
        merged = takewhile(
            lambda index: is_marked_header(grid[index + 1]) and _has_merged_cells(grid[index]), range(len(grid) - 2)
        )
        return 1 + len(list(merged))
    return int(is_bold(grid[0]) and not is_bold(grid[1]))


def build_column_names(header_rows: list[list[Node]], texts: CellTexts) -> list[list[TextRun]]:
    names = []
    for column in zip(*header_rows, strict=True):
        parts = [texts[cell] for cell in dict.fromkeys(column) if texts.get(cell)]
        names.append([run for part in parts for run in (TextRun(" / ", fixed=True), *part)][1:])
    return names


def _has_merged_cells(cells: list[Node]) -> bool:
    return any(cell.column_span > 1 for cell in cells)
