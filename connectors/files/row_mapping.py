"""Inserts and deletes worksheet rows and updates the references to them, which openpyxl does not do."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Mapping
from typing import Any

from openpyxl.formatting.formatting import ConditionalFormattingList
from openpyxl.formula import Tokenizer
from openpyxl.formula.tokenizer import TokenizerError

_ADDRESS = re.compile(r"(?<![\w$])(\$?[A-Z]{1,3}\$?)(\d+)(?::(\$?[A-Z]{1,3}\$?)(\d+))?(?!\w)")


class RowMapping:
    """Maps old to new row numbers. `new_numbers` has every retained row, and one row past the last.

    A range that ended in one of `old_end_rows` is extended to `new_end_row`, the last row of the table.
    """

    def __init__(self, new_numbers: Mapping[int, int], old_end_rows: Container[int], new_end_row: int) -> None:
        self.new_numbers, self.old_numbers = new_numbers, sorted(new_numbers)
        self.old_end_rows, self.new_end_row = old_end_rows, new_end_row

    def map_references(self, text: str) -> str:
        """Map the cell references of a formula."""
        return _ADDRESS.sub(self._map_reference, text)

    def map_areas(self, areas: object) -> str:
        """Map the cells to which a validation, a format or a filter applies. Even a single row is extended."""
        return _ADDRESS.sub(self._map_area, str(areas)).strip()

    def _map_reference(self, address: re.Match[str]) -> str:
        if not address[3]:
            number = int(address[2])
            return "#REF!" if self._is_deleted(number) else f"{address[1]}{self._map_row(number, is_end=False)}"
        is_horizontal = address[2] == address[4] and address[1] != address[3]
        return self._map_range(address, can_extend=not is_horizontal)

    def _map_area(self, address: re.Match[str]) -> str:
        return "" if not address[3] and self._is_deleted(int(address[2])) else self._map_range(address, can_extend=True)

    def _is_deleted(self, number: int) -> bool:
        return number < self.old_numbers[-1] and number not in self.new_numbers

    def _map_range(self, address: re.Match[str], can_extend: bool) -> str:
        first, old_last = self._map_row(int(address[2]), is_end=False), int(address[4] or address[2])
        last = max(first, self._map_row(old_last, is_end=True))
        if can_extend and old_last in self.old_end_rows:
            last = max(last, self.new_end_row)
        return f"{address[1]}{first}:{address[3] or address[1]}{last}"

    def _map_row(self, number: int, is_end: bool) -> int:
        if number > self.old_numbers[-1]:
            return number + self.new_numbers[self.old_numbers[-1]] - self.old_numbers[-1]
        index = bisect_right(self.old_numbers, number) - 1 if is_end else bisect_left(self.old_numbers, number)
        return self.new_numbers[self.old_numbers[max(0, index)]]


def move_rows(worksheet: Any, mapping: RowMapping) -> None:
    """Move the rows of `worksheet` and delete those that `mapping` omits. Merged ranges are not updated."""
    row_count = mapping.old_numbers[-1] - 1
    dimensions = dict(worksheet.row_dimensions)
    worksheet.row_dimensions.clear()
    for number, dimension in dimensions.items():
        if number in mapping.new_numbers:
            dimension.index = mapping.new_numbers[number]
            worksheet.row_dimensions[dimension.index] = dimension
    # From the bottom, so that the numbers of the rows still to be handled stay valid.
    next_old, next_new = row_count + 1, mapping.new_numbers[row_count + 1]
    for old, new in [*reversed(sorted(mapping.new_numbers.items())[:-1]), (0, 0)]:
        if deleted_count := next_old - old - 1:
            worksheet.delete_rows(old + 1, deleted_count)
        if inserted_count := next_new - new - 1:
            worksheet.insert_rows(old + 1, inserted_count)
        next_old, next_new = old, new
    _update_ranges(worksheet, mapping)
    for scope in (worksheet.parent, *worksheet.parent.worksheets):
        for name in scope.defined_names.values():
            name.value = _map_formula(f"={name.value}", mapping, worksheet.title, "")[1:]
    for sheet in worksheet.parent.worksheets:
        for cell in (cell for row in sheet.iter_rows() for cell in row):
            if cell.hyperlink:
                cell.hyperlink.ref = cell.coordinate
            if cell.data_type == "f" and isinstance(cell.value, str):
                cell.value = _map_formula(cell.value, mapping, worksheet.title, sheet.title)


def _update_ranges(worksheet: Any, mapping: RowMapping) -> None:
    if worksheet.print_area:
        worksheet.print_area = _map_formula(f"={worksheet.print_area}", mapping, worksheet.title, "")[1:]
    tables = list(worksheet.tables.values())
    for owner in (worksheet.auto_filter, *tables, *(table.autoFilter for table in tables)):
        if owner and owner.ref:
            owner.ref = mapping.map_areas(owner.ref)
    for validation in worksheet.data_validations.dataValidation:
        validation.sqref = mapping.map_areas(validation.sqref)
    formats, worksheet.conditional_formatting = worksheet.conditional_formatting, ConditionalFormattingList()
    for conditional_format in formats:
        for rule in conditional_format.rules if mapping.map_areas(conditional_format.sqref) else ():
            worksheet.conditional_formatting.add(mapping.map_areas(conditional_format.sqref), rule)


def _map_formula(formula: str, mapping: RowMapping, moved_sheet_name: str, own_sheet_name: str) -> str:
    try:
        tokenizer = Tokenizer(formula)
    except TokenizerError:
        return formula
    for token in tokenizer.items:
        sheet_name, separator, address = token.value.rpartition("!")
        if (
            token.subtype == "RANGE"
            and (sheet_name.strip("'").replace("''", "'") or own_sheet_name) == moved_sheet_name
        ):
            token.value = sheet_name + separator + mapping.map_references(address)
    return "=" + "".join(token.value for token in tokenizer.items)
