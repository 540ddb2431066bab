"""Rewrites the rows of one test in the layout of its own table."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from difflib import SequenceMatcher

from connectors.files.grid import MergedCellText
from connectors.files.tables import RecordTable
from connectors.files.tests import DATA_LABEL, STEP_FIELDS, parse_test_rows
from connectors.records import Step, TestCase


@dataclass(frozen=True, slots=True)
class EditedRow:
    cells: list[str]
    source_number: int = 0  # 1-based row number in the source sheet, or 0 for a new row


def rewrite_test_rows(
    table: RecordTable, rows: Sequence[EditedRow], old: TestCase, new: TestCase
) -> list[EditedRow] | None:
    """Return `rows`, which hold `old`, edited so that they read back as `new`, or None if no layout does."""
    rows = _write_test_fields(table, rows, old, new)
    layouts = [_write_step_rows, _write_step_lists]
    if len(rows) == 1 and (len(old.steps) > 1 or _has_one_row_per_test(table)):
        layouts.reverse()
    for write_steps in (_substitute_steps, *layouts):
        candidate = write_steps(table, _copy_rows(rows), old.steps, new.steps)
        if _get_content(parse_test_rows(table, [row.cells for row in candidate])) == _get_content(new):
            return candidate
    return None


def build_test_rows(table: RecordTable, test: TestCase) -> list[EditedRow] | None:
    """Return the rows of the new `test`. The key column stays empty, since an import would look the key up."""
    row = EditedRow([""] * len(table.header))
    for column, name in enumerate(table.header):
        row.cells[column] = dict(test.extra).get(name, "")
    for field, value in (("key", ""), ("id", test.id), ("verifies", ", ".join(test.verifies))):
        _set_field(table, row, field, value)
    return rewrite_test_rows(table, [row], TestCase(test.id), test)


def _has_one_row_per_test(table: RecordTable) -> bool:
    names = [table.get_value(row, "key") or table.get_value(row, "id") for row in table.rows]
    return all(names) and len(set(names)) == len(names) and "step number" not in table.columns


def _get_content(test: TestCase) -> list[list[str]]:
    texts = test.title, test.precondition, *(cell for step in test.steps for cell in astuple(step))
    return [text.split() for text in texts]


def _copy_rows(rows: Sequence[EditedRow]) -> list[EditedRow]:
    return [replace(row, cells=list(row.cells)) for row in rows]


def _set_field(table: RecordTable, row: EditedRow, field: str, text: str) -> None:
    if columns := table.columns.get(field):
        column = next((column for column in columns if row.cells[column]), columns[0])
        if row.cells[column] != text:
            row.cells[column] = text


def _list_columns(table: RecordTable, field: str) -> list[int]:
    """Return the columns of `field`, and the free-text columns in which it may be embedded."""
    return [column for name in (field, "script", "text", "action") for column in table.columns.get(name, ())]


def _write_test_fields(table: RecordTable, rows: Sequence[EditedRow], old: TestCase, new: TestCase) -> list[EditedRow]:
    edited_rows = _copy_rows(rows)
    for field, before, after in (("title", old.title, new.title), ("precondition", old.precondition, new.precondition)):
        if before == after:
            continue
        columns = [
            column
            for column in _list_columns(table, field)
            if before and any(before in row.cells[column] for row in rows)
        ]
        for row in edited_rows if columns else ():
            row.cells[columns[0]] = row.cells[columns[0]].replace(before, after, 1)
        if not columns:
            _set_field(table, edited_rows[0], field, after)
    return edited_rows


def _substitute_steps(
    table: RecordTable, rows: list[EditedRow], old: Sequence[Step], new: Sequence[Step]
) -> list[EditedRow]:
    """Replace each step's texts where they stand, which keeps the numbering and markup around them."""
    for field in STEP_FIELDS:
        cells = [(row, column) for column in dict.fromkeys(_list_columns(table, field)) for row in rows]
        index = offset = 0
        for old_step, new_step in zip(old, new, strict=False):
            before, after = getattr(old_step, field), getattr(new_step, field)
            while before and index < len(cells):
                row, column = cells[index]
                text = row.cells[column]
                if (start := text.find(before, offset)) >= 0:
                    if before != after:
                        row.cells[column] = text[:start] + after + text[start + len(before) :]
                    offset = start + len(after)
                    break
                index, offset = index + 1, 0
    return rows


def _write_step_rows(
    table: RecordTable, rows: list[EditedRow], old: Sequence[Step], new: Sequence[Step]
) -> list[EditedRow]:
    """Write one row for each step. A retained step keeps its row, and with it its other columns."""
    step_columns = [column for field in STEP_FIELDS for column in table.columns.get(field, ())]
    step_rows = [row for row in rows if any(row.cells[column] for column in step_columns)] or rows[:1]
    first_cells = list(rows[0].cells)
    result = [row for row in rows if all(row is not step_row for step_row in step_rows)]
    for number, (old_index, step) in enumerate(_match_steps(old, new), 1):
        has_row = old_index < len(step_rows) if old_index is not None else not old and number == 1
        row = step_rows[old_index or 0] if has_row else _build_continuation_row(table, rows)
        texts = {field: getattr(step, field) for field in STEP_FIELDS}
        if step.data and "data" not in table.columns:
            texts["action"] += f"\n{DATA_LABEL}{step.data}"
        for field, text in texts.items():
            _set_field(table, row, field, text)
        if table.get_value(row.cells, "step number").isdigit() or not row.source_number:
            _set_field(table, row, "step number", str(number))
        result.append(row)
    if result and result[0] is not rows[0]:
        for column in _list_test_columns(table):
            result[0].cells[column] = first_cells[column]
            if rows[0].cells[column] != rows[-1].cells[column] or len(rows) == 1:
                rows[0].cells[column] = ""
    return result


def _match_steps(old: Sequence[Step], new: Sequence[Step]) -> Iterator[tuple[int | None, Step]]:
    """Yield each step of `new` with the index of the step of `old` that it keeps or edits."""
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        indexes = list(range(old_start, old_end))
        for step in new[new_start:new_end]:
            index = next((index for index in indexes if _share_text(old[index], step)), None)
            if index is None and old_end - old_start == new_end - new_start:
                index = indexes[0] if indexes else None
            indexes = [other for other in indexes if index is None or other > index]
            yield index, step


def _share_text(old: Step, new: Step) -> bool:
    return any(before and before == after for before, after in zip(astuple(old), astuple(new), strict=True))


def _build_continuation_row(table: RecordTable, rows: Sequence[EditedRow]) -> EditedRow:
    row = EditedRow([""] * len(rows[-1].cells))
    for column in (*table.columns.get("key", ()), *table.columns.get("id", ())):
        if not isinstance(rows[-1].cells[column], MergedCellText):
            row.cells[column] = rows[-1].cells[column]
    return row


def _list_test_columns(table: RecordTable) -> list[int]:
    """Return the columns that describe the whole test: those that are empty or repeated in rows without a title."""
    fields = [field for field in table.columns if field not in (*STEP_FIELDS, "step number")]
    step_columns = {column for field in (*STEP_FIELDS, "step number") for column in table.columns.get(field, ())}
    for previous, row in zip(table.rows, table.rows[1:], strict=False):
        if table.get_value(row, "title") in ("", table.get_value(previous, "title")):
            step_columns.update(column for column, cell in enumerate(row) if cell and cell not in previous)
    known_columns = {column for field in fields for column in table.columns[field]}
    return [column for column in range(len(table.header)) if column in known_columns or column not in step_columns]


def _write_step_lists(
    table: RecordTable, rows: list[EditedRow], old: Sequence[Step], new: Sequence[Step]
) -> list[EditedRow]:
    """Write the steps as numbered lists into the cells of the first row."""
    for field in STEP_FIELDS:
        texts = [getattr(step, field) for step in new]
        lines = [f"{number}. {text}" if len(new) > 1 else text for number, text in enumerate(texts, 1) if text]
        _set_field(table, rows[0], field, "\n".join(lines))
    return rows
