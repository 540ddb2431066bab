"""Detects the header row of each sheet and maps its columns to fields."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from config.errors import InputError
from connectors.files.columns import (
    KNOWN_COLUMN_NAMES,
    MAX_HEADER_SEARCH_ROWS,
    MAX_NAME_LENGTH,
    ColumnSchema,
    normalize_name,
)
from connectors.files.formats import FORMATS, HTML_TABLE_FORMAT, WEB_PAGE_SUFFIXES, detect_format, format_save_hint
from connectors.files.grid import Grid, MergedCellText
from connectors.files.input_file import InputFile

TextRow = Sequence[str]

MAX_NAMES_IN_MESSAGE = 8
MAX_NOTE_LINES = 2  # more rows under one header are data
MAX_CAPTION_WORDS = 5  # longer text in the id column may be misplaced content, and is kept

_FRONT_MATTER = re.compile(
    r"readme|cover(?:sheet|page)?|deckblatt|legende?|instructions|glossary?|changelog|(?:change|revision|version)history"
)
# Metadata labels on a cover sheet.
_COVER_LABEL = re.compile(
    r"(?:document)?(?:title|version|revision|date|status|author|owner)|project|client|customer|description|purpose"
    r"|(?:prepared|approved|reviewed|created)by|lastupdated|titel|datum|autor|projekt"
)


@dataclass(frozen=True, slots=True)
class RecordTable:
    header: TextRow
    rows: Sequence[TextRow]  # non-empty, and padded to at least the header's length
    columns: dict[str, list[int]]  # column indices by field, by priority
    sheet_name: str = ""
    header_number: int = 0
    row_numbers: Sequence[int] = ()  # 1-based numbers of `rows` in the sheet

    def get_value(self, row: TextRow, field: str) -> str:
        """Return the first non-empty cell of `row` among the columns of `field`."""
        for column in self.columns.get(field, ()):
            if row[column]:
                return row[column]
        return ""

    def get_values(self, rows: Iterable[TextRow], field: str) -> list[str]:
        """Return the distinct non-empty texts of `rows` in the columns of `field`."""
        return list(map(str, self.get_cells(rows, field)))

    def get_cells(self, rows: Iterable[TextRow], field: str) -> list[str]:
        """Like `get_values`, but each cell keeps its `str` subclass."""
        columns = self.columns.get(field, ())
        return list({row[column]: None for row in rows for column in columns if row[column]})


def read_grids(source: InputFile) -> list[Grid]:
    file_format = detect_format(source)
    if source.suffix in WEB_PAGE_SUFFIXES:
        file_format = HTML_TABLE_FORMAT
    if file_format.kind != "grid":
        remedy = format_save_hint(other for other in FORMATS if other.kind == "grid")
        raise InputError(f"{source.name} is not a table. {remedy}")
    grids: list[Grid] = file_format.load_reader()(source)
    return grids


def find_tables(grids: Sequence[Grid], schema: ColumnSchema, file_name: str) -> list[RecordTable]:
    """Return the tables in `grids` that match `schema`, excluding cover sheets and legends."""
    candidates = [(grid, table) for grid in grids if (table := find_table(grid, schema, file_name))]
    tables = [table for grid, table in candidates if len(grids) == 1 or not _is_front_matter(grid.name, table)]
    if not tables:
        raise InputError(_format_missing_column_error(grids, schema, file_name))
    # A single matching column may be a coincidence, unless a sheet with more matches uses that name too.
    confirmed_names = {
        name for table in tables if len(table.columns) > 1 and table.rows for name in _get_column_names(table)
    }
    if confirmed_names:
        tables = [
            table
            for table in tables
            if len(table.columns) > 1
            or (_get_column_names(table) <= confirmed_names and not _is_cover_note(grids[0], table))
        ]
    require_rows(tables, schema, file_name)
    return tables


def require_rows(tables: Sequence[RecordTable], schema: ColumnSchema, file_name: str) -> None:
    if not any(table.rows for table in tables):
        raise InputError(f"{file_name} has a header and no {schema.row_label} below it. Add them, or export it again.")


def _get_column_names(table: RecordTable) -> set[str]:
    return {normalize_name(name) for name in table.header if name}


def _is_front_matter(sheet_name: str, table: RecordTable) -> bool:
    if table.columns.keys() & {"id", "key"}:
        return False
    names = _get_column_names(table)
    lists_revisions = normalize_name(table.header[0]) in ("version", "revision", "rev") and "date" in names
    # A cover sheet has its labels in the first column, or above its only row.
    first_cells = [next(filter(None, row)) for row in table.rows]
    labels = [
        cell for cell in first_cells if cell.endswith(":") or _COVER_LABEL.fullmatch(normalize_name(cell.split(":")[0]))
    ]
    is_cover = (labels and len(labels) * 2 >= len(first_cells)) or (
        len(first_cells) == 1 and {"version", "author"} <= names
    )
    return bool(lists_revisions or is_cover or _FRONT_MATTER.fullmatch(normalize_name(sheet_name)))


def _is_cover_note(first_sheet: Grid, table: RecordTable) -> bool:
    """Return whether `table` is a short note under a heading such as "Summary" below the first sheet's title."""
    has_title = table.sheet_name == first_sheet.name and any(map(any, first_sheet.rows[: table.header_number - 1]))
    return (
        has_title
        and len(table.rows) <= MAX_NOTE_LINES
        and _get_column_names(table) <= {"title", "summary", "description"}
    )


def is_caption(name: str) -> bool:
    """Return whether the id `name` of an otherwise empty row is a caption such as "Sprint 1" or "Total"."""
    words = name.split()
    return len(words) <= MAX_CAPTION_WORDS and not (len(words) == 1 and any(map(str.isdigit, name)))


def find_table(grid: Grid, schema: ColumnSchema, file_name: str) -> RecordTable | None:
    header_index = find_header_row(grid.rows)
    if header_index is None:
        return None
    header = grid.rows[header_index]
    columns = schema.locate_columns(header)
    if not any(field in columns for field in schema.required_fields):
        return None
    required_columns = {
        column for field in ("id", "key", "criteria", *schema.required_fields) for column in columns.get(field, ())
    }
    for row_index, column in grid.uncalculated_cells:
        if row_index > header_index and column in required_columns:
            raise InputError(
                f'{file_name}: "{header[column]}" in row {row_index + 1} is a formula with no saved result. '
                "Open the file in Excel and save it again."
            )
    rows, row_numbers = [], []
    for row_number, row in enumerate(grid.rows[header_index + 1 :], header_index + 2):
        if grid.separator and any(row[len(header) :]):
            if len(header) > 1:
                raise InputError(
                    f"{file_name}: row {row_number} has more cells than the header has names. "
                    f"Put quotation marks around text that holds {grid.separator!r}, or name the column."
                )
            row = [f"{grid.separator} ".join(row)]  # a single-column list, whose separators are unquoted
        if row != header and has_own_text(row):
            rows.append(row + [""] * (len(header) - len(row)))
            row_numbers.append(row_number)
    return RecordTable(list(map(str, header)), rows, columns, grid.name, header_index + 1, row_numbers)


def has_own_text(cells: Iterable[str]) -> bool:
    """Return whether one of `cells` has text that is not repeated from a merged cell above."""
    return bool(set(map(type, filter(None, cells))) - {MergedCellText})


def find_header_row(rows: Sequence[TextRow]) -> int | None:
    """Return the index of the leading row with the most known column names; ties go to the widest, then first."""
    best_index, best_score = None, (0, 0)
    for index, row in enumerate(rows[:MAX_HEADER_SEARCH_ROWS]):
        known_name_count = len(KNOWN_COLUMN_NAMES.intersection(map(normalize_name, _get_header_candidates(row))))
        score = (known_name_count, sum(map(bool, row)))
        if known_name_count and score > best_score:
            best_index, best_score = index, score
    return best_index


def _get_header_candidates(row: TextRow) -> list[str]:
    """Return the non-empty cells of `row`, or none if they are label-value pairs such as "Status:", "Draft"."""
    non_empty_cells = [cell for cell in row if cell]
    labels, values = non_empty_cells[::2], non_empty_cells[1::2]
    is_alternating = all(cell.endswith(":") for cell in labels) and not any(cell.endswith(":") for cell in values)
    return [] if values and is_alternating else non_empty_cells


def make_unique_ids(ids: Iterable[str]) -> list[str]:
    """Replace a missing id with its row number and add a suffix such as `#2` to a duplicate."""
    original_ids = [str(original_id) for original_id in ids]
    reserved_ids, unused, repeat_counts, unique = set(original_ids), set(original_ids), Counter[str](), []
    for row_number, original_id in enumerate(original_ids, 1):
        candidate = base = original_id or str(row_number)
        if not original_id or original_id not in unused:
            while candidate in reserved_ids:
                repeat_counts[base] = max(repeat_counts[base], 1) + 1
                candidate = f"{base}#{repeat_counts[base]}"
        unused.discard(original_id)
        reserved_ids.add(candidate)
        unique.append(candidate)
    return unique


def _format_missing_column_error(grids: Sequence[Grid], schema: ColumnSchema, file_name: str) -> str:
    largest = max((grid.rows for grid in grids), key=lambda rows: sum(map(any, rows)), default=[])
    top_rows = list(islice(filter(any, largest), MAX_HEADER_SEARCH_ROWS))
    expected_names = " or ".join(f'"{field}"' for field in schema.required_fields[:2])
    if not top_rows:
        return f"{file_name} is empty. It needs a header row with a column named {expected_names}."
    names = [" ".join(cell.split())[:MAX_NAME_LENGTH] for cell in top_rows[find_header_row(top_rows) or 0] if cell]
    actual_names = ", ".join(names[:MAX_NAMES_IN_MESSAGE])
    return (
        f"{file_name} has no column for {schema.row_label} (found: {actual_names}). "
        f"Name one {expected_names} in a header within the first {MAX_HEADER_SEARCH_ROWS} rows."
    )
