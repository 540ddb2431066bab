"""Notes on columns that appear to hold a field and are not read."""

import re
from collections.abc import Iterator, Sequence

from connectors.files.columns import ColumnSchema
from connectors.files.tables import RecordTable

_ISSUE_KEY = re.compile(r"[A-Z][A-Z0-9_]*-\d+")
# By field: a pattern for similar column names, and the name that is read.
_SIMILAR_NAMES = {
    "tickets": {
        "title": (r"summary|title", "Summary"),
        "text": (r"^(?!project).*(?:descri|beschreib)|user.?story", "Description"),
        "criteria": (r"[ck]rit[eèé]r|acceptan|akzeptanz|abnahme|\bACs?\b", "Acceptance Criteria"),
        "points": (r"story.?p|\bpoints\b", "Story Points"),
    },
    "tests": {
        "precondition": (r"pre.?(?:cond|requi)", "Precondition"),
        "action": (r"step|schritt|étape|\bpasos?\b|procedure", "Action"),
        "expected": (r"expect|erwart|attendu|esperad", "Expected Result"),
    },
}


def list_unused_column_notes(tables: Sequence[RecordTable], schema: ColumnSchema, file_name: str) -> list[str]:
    notes = (
        f'{file_name}: the column "{name}" was not read. To have it read, rename it to "{expected_name}".'
        for table in tables
        for name, expected_name in _iter_unused_columns(table, schema)
    )
    return list(dict.fromkeys(notes))


def _iter_unused_columns(table: RecordTable, schema: ColumnSchema) -> Iterator[tuple[str, str]]:
    """Yield the name of each unused column that resembles a field without values, and the field's column name."""
    used_columns = {column for columns in table.columns.values() for column in columns}
    patterns = [
        entry
        for field, entry in _SIMILAR_NAMES[schema.row_label].items()
        if not any(table.get_value(row, field) for row in table.rows)
    ]
    lacks_id = not table.columns.keys() & {"id", "key"}
    for column, name in enumerate(table.header):
        expected_name = next(
            (expected for pattern, expected in patterns if re.search(pattern, name, re.IGNORECASE)), ""
        )
        if column in used_columns or not (expected_name or lacks_id):
            continue
        cells = [row[column] for row in table.rows]
        if expected_name and any(cells):
            yield name, expected_name
        elif lacks_id and cells and len(set(cells)) == len(cells) and all(map(_ISSUE_KEY.fullmatch, cells)):
            yield name, "Issue key"
