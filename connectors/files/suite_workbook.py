"""Writes an updated test suite into the sheets, rows and columns of the file that it was read from."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook

from connectors.files.cell_markup import MarkupCellText
from connectors.files.formats import detect_format
from connectors.files.input_file import InputFile
from connectors.files.number_formats import parse_formatted_value
from connectors.files.rich_text import edit_markup, edit_rich_text
from connectors.files.row_edits import EditedRow, build_test_rows, rewrite_test_rows
from connectors.files.row_mapping import RowMapping, move_rows
from connectors.files.sheet_writer import (
    STYLE_ATTRIBUTES,
    CellStyle,
    Sheet,
    StyledCell,
    apply_cell_style,
    fill_sheet,
    is_too_long,
    make_sheet_names,
    set_cell_value,
)
from connectors.files.tables import RecordTable
from connectors.files.tests import STEP_FIELDS, locate_tests
from connectors.files.workbook import write_workbook
from connectors.files.xlsx import CONTINUATION_SUFFIX
from connectors.records import TestCase

# Test data needs no column, since it can follow the action.
_COLUMN_NAMES = {
    "title": "Title",
    "precondition": "Precondition",
    "action": "Action",
    "expected": "Expected Result",
}
_SHAPE_ELEMENT = re.compile(rb"<(?:\w+:)?(?:sp|cxnSp|grpSp)[ >]")


@dataclass(slots=True)
class _TableEdit:
    table: RecordTable
    source_rows: dict[int, Sequence[str]]
    rows_by_number: dict[int, list[EditedRow]] = field(default_factory=dict)  # the rows that replace a source row
    appended_rows: list[EditedRow] = field(default_factory=list)

    def build_rows(
        self, test: TestCase, write_rows: Callable[[RecordTable], list[EditedRow] | None]
    ) -> list[EditedRow]:
        """Return the result of `write_rows`, after appending the columns that `test` needs if there is none without."""
        for appends_columns in (False, True):  # appending copies every row, so it is done only if needed
            table = _append_missing_columns(self.table, test) if appends_columns else self.table
            if (rows := write_rows(table)) and not _has_oversized_cell(rows):
                self.table = table
                return rows
        return []

    def pad_rows(self, numbers: Sequence[int], table: RecordTable) -> list[EditedRow]:
        rows = ((self.source_rows[number], number) for number in numbers)
        return [EditedRow([*cells, *[""] * (len(table.header) - len(cells))], number) for cells, number in rows]

    def replace_rows(self, numbers: Sequence[int], rows: Sequence[EditedRow]) -> None:
        self.rows_by_number.update({number: [] for number in numbers})
        number = numbers[0]
        for row in rows:
            number = row.source_number or number
            self.rows_by_number[number].append(row)

    def iter_rows(self, numbers: Sequence[int]) -> Iterator[EditedRow]:
        for number in numbers:
            yield from self.rows_by_number.get(number, [EditedRow(list(self.source_rows.get(number, ())), number)])
            if number == self.table.row_numbers[-1]:
                yield from self.appended_rows

    def get_source_text(self, row: EditedRow, column: int) -> str:
        cells = self.source_rows.get(row.source_number, ())
        return cells[column] if column < len(cells) else ""

    def get_cell_style(self, row: EditedRow, column: int) -> CellStyle:
        if not row.source_number:
            return "added" if row.cells[column] else ""
        return "changed" if row.cells[column] != self.get_source_text(row, column) else ""


class SuiteWorkbook:
    """The tests of `source`, edited in place. A test that its table's columns cannot hold is rejected."""

    def __init__(self, source: InputFile) -> None:
        self.source = source
        self.tests = {located.test.id: located for located in locate_tests(source)}
        self.edits = {
            name: _TableEdit(table, dict(zip(table.row_numbers, table.rows, strict=True)))
            for name, table in {item.table.sheet_name: item.table for item in self.tests.values()}.items()
        }

    def remove_test(self, test_id: str) -> None:
        located = self.tests[test_id]
        self.edits[located.table.sheet_name].replace_rows(located.row_numbers, [])

    def update_test(self, test: TestCase) -> bool:
        """Return whether the rows of the test with the id of `test` could be rewritten."""
        located = self.tests[test.id]
        edit = self.edits[located.table.sheet_name]
        rows = edit.build_rows(
            test, lambda table: rewrite_test_rows(table, edit.pad_rows(located.row_numbers, table), located.test, test)
        )
        if rows:
            edit.replace_rows(located.row_numbers, rows)
        return bool(rows)

    def add_test(self, test: TestCase, sibling_id: str = "") -> bool:
        """Return whether `test` could be appended to the sheet of `sibling_id`, or else to the first."""
        edit = self.edits[(self.tests.get(sibling_id) or next(iter(self.tests.values()))).table.sheet_name]
        rows = edit.build_rows(test, lambda table: build_test_rows(table, test))
        edit.appended_rows += rows
        return bool(rows)

    def write_bytes(self, extra_sheets: Sequence[Sheet]) -> bytes:
        is_workbook = detect_format(self.source).name == "XLSX"
        workbook = load_workbook(io.BytesIO(self.source.data), rich_text=True) if is_workbook else None
        if workbook is None or any(_has_continuation_column(workbook[name]) for name in self.edits):
            return write_workbook([*map(_build_sheet, self.edits.values()), *extra_sheets])
        workbook.template = False
        for name, edit in self.edits.items():
            if edit.rows_by_number or edit.appended_rows:
                _edit_worksheet(workbook[name], edit)
        names = make_sheet_names((sheet.name for sheet in extra_sheets), workbook.sheetnames)
        for sheet, name in zip(extra_sheets, names, strict=True):
            fill_sheet(workbook.create_sheet(name), sheet)
        workbook.save(output := io.BytesIO())
        return output.getvalue()


def list_copy_notes(source: InputFile) -> list[str]:
    """Return a note for each kind of content in `source` that `SuiteWorkbook.write_bytes` drops."""
    if detect_format(source).name != "XLSX":
        return []
    with ZipFile(io.BytesIO(source.data)) as archive:
        names = archive.namelist()
        drawings = (archive.read(name) for name in names if name.startswith("xl/drawings/"))
        kinds = ["shapes"] * any(map(_SHAPE_ELEMENT.search, drawings)) + ["macros"] * ("xl/vbaProject.bin" in names)
    return [f"The {kind} of {source.name} are not in the updated copy." for kind in kinds]


def _append_missing_columns(table: RecordTable, test: TestCase) -> RecordTable:
    used_fields = {name for step in test.steps for name in STEP_FIELDS if getattr(step, name)}
    used_fields |= {name for name in ("title", "precondition") if getattr(test, name)}
    names = [name for name in _COLUMN_NAMES if name in used_fields and name not in table.columns]
    width = max(map(len, (table.header, *table.rows)))
    header = [*table.header, *[""] * (width - len(table.header)), *(_COLUMN_NAMES[name] for name in names)]
    return replace(
        table,
        header=header,
        rows=[[*row, *[""] * (len(header) - len(row))] for row in table.rows],
        columns=table.columns | {name: [column] for column, name in enumerate(names, width)},
    )


def _has_continuation_column(worksheet: Any) -> bool:
    """Reading joins such a column to the previous one, so the table's columns are not the worksheet's."""
    return any(str(cell.value).endswith(CONTINUATION_SUFFIX) for cell in worksheet[1])


def _has_oversized_cell(rows: Sequence[EditedRow]) -> bool:
    return any(is_too_long(cell) for row in rows for cell in row.cells)


def _build_sheet(edit: _TableEdit) -> Sheet:
    """Return the edited table. A MarkupCellText is written with its markup."""
    rows = [
        [
            StyledCell(
                getattr(cell, "source", "") or edit_markup(edit.get_source_text(row, column), cell),
                edit.get_cell_style(row, column),
            )
            for column, cell in enumerate(row.cells)
        ]
        for row in edit.iter_rows(edit.table.row_numbers)
    ]
    return Sheet(edit.table.sheet_name or "Tests", edit.table.header, rows, frozen_columns=1)


def _edit_worksheet(worksheet: Any, edit: _TableEdit) -> None:
    row_count = worksheet.max_row
    rows = dict(enumerate(edit.iter_rows(range(1, row_count + 2)), 1))
    new_numbers = {row.source_number: number for number, row in rows.items() if row.source_number}
    last_row = edit.table.row_numbers[-1]
    merged_ranges = [merged_range.bounds for merged_range in worksheet.merged_cells.ranges]
    for merged_range in list(worksheet.merged_cells.ranges):
        worksheet.unmerge_cells(str(merged_range))
    move_rows(worksheet, RowMapping(new_numbers, [last_row], new_numbers[last_row + 1] - 1))
    for column, name in enumerate(edit.table.header, 1):
        if name in _COLUMN_NAMES.values() and (cell := worksheet.cell(edit.table.header_number, column)).value is None:
            _write_cell(cell, "", name, "strong", None)
    for number, row in rows.items():
        for column, text in enumerate(row.cells):
            cell = format_cell = worksheet.cell(number, column + 1)
            if not row.source_number:
                format_cell = worksheet.cell(new_numbers.get(last_row, number), column + 1)
                _copy_style(format_cell, cell)
            if style := edit.get_cell_style(row, column):
                _write_cell(cell, edit.get_source_text(row, column), text, style, format_cell.value)
                worksheet.row_dimensions[number].height = None
    for left, top, right, bottom in merged_ranges:
        if numbers := [new_numbers[number] for number in range(top, bottom + 1) if number in new_numbers]:
            texts = {
                number: "".join(rows[number].cells[left - 1 : left]) for number in range(numbers[0], numbers[-1] + 1)
            }
            is_uniform = set(texts.values()) <= {"", texts[numbers[0]]}
            # Only the first cell of a range holds its text, and that cell may be deleted.
            for number in numbers[:1] if is_uniform else numbers:
                if worksheet.cell(number, left).value is None:
                    set_cell_value(worksheet.cell(number, left), texts[number])
            if is_uniform and (right > left or len(numbers) > 1):
                worksheet.merge_cells(start_row=numbers[0], end_row=numbers[-1], start_column=left, end_column=right)


def _copy_style(source_cell: Any, cell: Any) -> None:
    for name in STYLE_ATTRIBUTES:
        if name != "fill":
            setattr(cell, name, copy(getattr(source_cell, name)))


def _write_cell(cell: Any, old_text: str, text: str, style: CellStyle, example_value: object) -> None:
    """Change `cell` from `old_text` to `text`, as a number or date if `example_value` is one and the format fits."""
    runs = None if isinstance(old_text, MarkupCellText) else edit_rich_text(cell, old_text, text)
    cell.value = runs or parse_formatted_value(text, example_value, cell.number_format)
    if cell.value is None:
        set_cell_value(cell, edit_markup(old_text, text))
    apply_cell_style(cell, style)
    cell.quotePrefix = cell.data_type == "s"  # so that a text starting with "=" stays text after someone edits the cell
