"""Clears the sample rows of a template sheet and preserves its footer."""

from collections.abc import Collection
from typing import Any

from connectors.files.row_mapping import RowMapping, move_rows


def reserve_rows(worksheet: Any, header_row: int, row_count: int, columns: Collection[int]) -> None:
    """Ensure at least `row_count` empty rows below `header_row`. Tests are written to `columns`."""
    footer_row = _find_footer_row(worksheet, header_row, columns)
    end = footer_row or worksheet.max_row + 1
    for merged_range in [
        merged_range
        for merged_range in worksheet.merged_cells.ranges
        if merged_range.max_row > header_row and merged_range.min_row < end
    ]:
        worksheet.unmerge_cells(str(merged_range))
    last_row = header_row + row_count
    if footer_row is None:
        worksheet.delete_rows(header_row + 1, worksheet.max_row)
    else:
        for row in worksheet.iter_rows(min_row=header_row + 1, max_row=footer_row - 1):
            for cell in row:
                cell.value = cell.hyperlink = cell.comment = None
    shift = max(last_row + 2 - footer_row, 0) if footer_row else 0  # an empty row stays above the footer
    if shift or not footer_row:
        worksheet.print_area = None  # it may exclude the appended columns
    new_numbers = {number: number + shift * (number >= end) for number in range(1, worksheet.max_row + 2)}
    move_rows(worksheet, RowMapping(new_numbers, range(header_row + 1, footer_row or last_row), last_row))
    for merged_range in worksheet.merged_cells.ranges:
        if merged_range.min_row >= end:
            merged_range.shift(row_shift=shift)


def _find_footer_row(worksheet: Any, header_row: int, columns: Collection[int]) -> int | None:
    """Return the footer's first row: one that follows an empty row, spans the table or has labels.

    Sample rows directly follow the header or fill several columns.
    """
    full_width_rows = {
        merged_range.min_row
        for merged_range in worksheet.merged_cells.ranges
        if merged_range.size["columns"] >= len(columns)
    }
    footer_row, follows_empty_row = None, False
    for row_number, row in enumerate(worksheet.iter_rows(min_row=header_row + 1, values_only=True), header_row + 1):
        texts = {column: str(value).strip() for column, value in enumerate(row) if value is not None}
        literal_texts = [text for column, text in texts.items() if column in columns and not text.startswith("=")]
        has_label = any(text.rstrip("_. ").endswith(":") for text in texts.values())
        if not texts:
            follows_empty_row = True
        elif (
            has_label
            or row_number in full_width_rows
            or ((follows_empty_row or footer_row) and len(literal_texts) * 2 <= len(columns))
        ):
            footer_row = footer_row or row_number
        else:
            footer_row, follows_empty_row = None, False
    return footer_row
