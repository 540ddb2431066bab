"""Writes a new workbook or fills in a user-supplied template."""

import io
from collections.abc import Sequence
from copy import copy
from typing import Any

from openpyxl import Workbook, load_workbook
from openpyxl.utils import get_column_letter

from config.errors import InputError
from connectors.files.columns import MAX_HEADER_SEARCH_ROWS, TEST_SCHEMA, normalize_name
from connectors.files.delimited import write_csv
from connectors.files.input_file import InputFile
from connectors.files.office import open_archive
from connectors.files.sheet_writer import (
    CellStyle,
    CellValue,
    Sheet,
    StyledCell,
    apply_cell_style,
    compute_row_height,
    fill_sheet,
    get_cell_text,
    make_sheet_names,
    register_style,
    set_cell_value,
    split_long_cells,
)
from connectors.files.tables import find_header_row
from connectors.files.template_rows import reserve_rows

__all__ = [
    "CellStyle",
    "CellValue",
    "Sheet",
    "StyledCell",
    "get_cell_text",
    "write_csv",
    "write_into_template",
    "write_workbook",
]

MAX_TEMPLATE_COLUMNS = 200
ADDED_COLUMN_WIDTH = 40


def write_workbook(sheets: Sequence[Sheet]) -> bytes:
    workbook = Workbook(write_only=True)
    sheets = sheets or [Sheet("Sheet", (), ())]
    for sheet, name in zip(sheets, make_sheet_names(sheet.name for sheet in sheets), strict=True):
        fill_sheet(workbook.create_sheet(name), sheet)
    return _serialize_workbook(workbook)


def write_into_template(template: InputFile, sheet: Sheet, extra_sheets: Sequence[Sheet] = ()) -> bytes:
    """Write the rows of `sheet` below the header of `template`, in its columns and styles, replacing sample rows.

    Missing columns are appended on the right, and `extra_sheets` after the template's sheets.
    """
    with open_archive(template, "Excel"):
        workbook = load_workbook(io.BytesIO(template.data), rich_text=True)
    workbook.template = False
    header, rows = split_long_cells(sheet)
    worksheet, header_row_number, names = _find_template_header(workbook, header, template.name)
    column_map = _map_columns(header, names)
    for column, name in enumerate(header):
        if column not in column_map and any(get_cell_text(row[column]) for row in rows):
            column_map[column] = max(len(names) - 1, *column_map.values()) + 1
            header_cell = worksheet.cell(header_row_number, column_map[column] + 1)
            set_cell_value(header_cell, name)
            header_cell.style = _register_cell_style(worksheet.cell(header_row_number, min(column_map.values()) + 1))
            worksheet.column_dimensions[header_cell.column_letter].width = ADDED_COLUMN_WIDTH
    _write_rows(worksheet, header_row_number, column_map, rows)
    for extra_sheet, name in zip(
        extra_sheets,
        make_sheet_names((extra_sheet.name for extra_sheet in extra_sheets), workbook.sheetnames),
        strict=True,
    ):
        fill_sheet(workbook.create_sheet(name), extra_sheet)
    return _serialize_workbook(workbook)


def _serialize_workbook(workbook: Workbook) -> bytes:
    workbook.save(output := io.BytesIO())
    return output.getvalue()


def _find_template_header(workbook: Any, header: Sequence[str], file_name: str) -> tuple[Any, int, list[str]]:
    """Return the worksheet that matches the most columns of `header`, its header row number and its column names."""
    candidates = []
    for worksheet in workbook.worksheets:
        width, height = min(worksheet.max_column, MAX_TEMPLATE_COLUMNS), min(worksheet.max_row, MAX_HEADER_SEARCH_ROWS)
        cells = worksheet.iter_rows(max_row=height, max_col=width, values_only=True)
        rows = [[str(value or "") for value in row] for row in cells]
        if (start := find_header_row(rows)) is not None and len(_map_columns(header, rows[start])) > 1:
            candidates.append((worksheet, start + 1, rows[start]))
    if not candidates:
        raise InputError(f"{file_name} has no header row for tests. Name its columns like these: {', '.join(header)}.")
    return max(candidates, key=lambda candidate: len(_map_columns(header, candidate[2])))


def _map_columns(header: Sequence[str], names: Sequence[str]) -> dict[int, int]:
    """Map each column of `header` to a template column in `names`, by field or else by name."""
    source_columns, template_columns = TEST_SCHEMA.locate_columns(header), TEST_SCHEMA.locate_columns(names)
    for columns in (source_columns, template_columns):
        if "step number" not in columns and len(columns.get("action", ())) > 1:
            columns["step number"] = columns["action"][1:]  # "Step" beside "Action"
    for field, fallback_field in (("id", "key"), ("action", "text")):
        if field not in template_columns and fallback_field in template_columns:
            template_columns[field] = template_columns.pop(fallback_field)
    column_map = {
        source_columns[field][0]: template_columns[field][0] for field in source_columns if field in template_columns
    }
    by_name = {normalize_name(name): template_column for template_column, name in enumerate(names) if name}
    for column, name in enumerate(header):
        template_column = by_name.get(normalize_name(name))
        if template_column is not None and template_column not in column_map.values():
            column_map.setdefault(column, template_column)
    return column_map


def _register_cell_style(cell: Any) -> str:
    workbook = cell.parent.parent
    return register_style(workbook, f"Storytrace {len(workbook.named_styles)}", cell)


def _write_rows(
    worksheet: Any, header_row_number: int, column_map: dict[int, int], rows: Sequence[Sequence[CellValue]]
) -> None:
    styles = [
        _register_cell_style(worksheet.cell(header_row_number + 1, template_column + 1))
        for template_column in range(worksheet.max_column)
    ]
    reserve_rows(worksheet, header_row_number, len(rows), column_map.values())
    widths = [
        worksheet.column_dimensions[get_column_letter(template_column + 1)].width or 1
        for template_column in column_map.values()
    ]
    for row_number, row in enumerate(rows, header_row_number + 1):
        for template_column, style in enumerate(styles):
            worksheet.cell(row_number, template_column + 1).style = style
        for column, template_column in column_map.items():
            cell, value = worksheet.cell(row_number, template_column + 1), row[column]
            set_cell_value(cell, value)
            alignment = copy(cell.alignment)
            alignment.wrap_text, alignment.vertical = True, alignment.vertical or "top"
            cell.alignment = alignment
            if isinstance(value, StyledCell) and value.tone:
                apply_cell_style(cell, value.tone)
        worksheet.row_dimensions[row_number].height = compute_row_height([row[column] for column in column_map], widths)
