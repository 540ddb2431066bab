"""Writes one worksheet with screen and print formatting. Text is never stored as a formula."""

import math
import re
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter

from config.errors import InputError
from connectors.files.xlsx import CONTINUATION_SUFFIX

CellStyle = Literal["", "added", "removed", "changed", "warning", "muted", "strong"]

# Excel's limits. Lengths are in UTF-16 code units; an emoji takes two.
MAX_CELL_UNITS = 32_767
MAX_NAME_UNITS = 31
STYLE_ATTRIBUTES = ("font", "fill", "border", "alignment", "number_format", "protection")
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384
MAX_LINK_LENGTH = 2_079
MAX_ROW_POINTS = 409

MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH = 8, 55  # in characters; longer text wraps
NARROW_COLUMN_WIDTH = 28  # lower bound when wide columns are shrunk to fit the page
PAGE_WIDTH = 200  # characters per landscape page at about 75% scale
POINTS_PER_LINE = 15
WIDTH_SAMPLE_ROW_COUNT = 500  # rows sampled to compute a column width

_FILL_COLORS = {"added": "DFF3E3", "removed": "FBE3E1", "changed": "FFF4CC", "warning": "FFE2C2", "header": "1F3A5F"}
_FONT_COLORS = {"removed": "8A1F17", "muted": "666666", "header": "FFFFFF"}
_ALIGNMENT = Alignment(horizontal="left", vertical="top", wrap_text=True)
_BORDER_SIDE = Side(style="thin", color="D0D5DD")
_BORDER = Border(left=_BORDER_SIDE, right=_BORDER_SIDE, top=_BORDER_SIDE, bottom=_BORDER_SIDE)
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LINE_BREAK = re.compile("\r\n|[\r\x0b\x0c]")
_INVALID_NAME_CHARACTERS = re.compile(r"[\s\\/*?:\[\]]+")


@dataclass(frozen=True, slots=True)
class StyledCell:
    text: str
    tone: CellStyle = ""
    url: str = ""


CellValue = StyledCell | str | int | float | None


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[CellValue]]
    frozen_columns: int = 0  # leading columns that stay visible when scrolling


def make_sheet_names(requested_names: Iterable[str], existing_names: Iterable[str] = ()) -> list[str]:
    """Return valid sheet names: length-limited, unique ignoring case, and without reserved characters."""
    used, names = {"history", *(name.casefold() for name in existing_names)}, []
    for requested_name in requested_names:
        base = _INVALID_NAME_CHARACTERS.sub(" ", sanitize_text(requested_name)).strip("' ") or "Sheet"
        name, count = _split_text(base, MAX_NAME_UNITS)[0].rstrip("' "), 1
        while name.casefold() in used:
            count += 1
            name = f"{_split_text(base, MAX_NAME_UNITS - len(f' ({count})'))[0].rstrip()} ({count})"
        used.add(name.casefold())
        names.append(name)
    return names


def fill_sheet(worksheet: Any, sheet: Sheet) -> None:
    header, rows = split_long_cells(sheet)
    if len(rows) >= MAX_SHEET_ROWS or len(header) > MAX_SHEET_COLUMNS:
        raise InputError(f'The sheet "{sheet.name}" has more rows or columns than Excel allows. Write it as CSV.')
    widths = [
        _compute_column_width(name, [row[column] for row in rows[:WIDTH_SAMPLE_ROW_COUNT]])
        for column, name in enumerate(header)
    ]
    widths = _shrink_to_page(widths)
    _configure_layout(worksheet, widths, len(rows), sheet.frozen_columns)

    @cache
    def get_style_name(tone: str, is_link: bool) -> str:
        name = " ".join(filter(None, ("Storytrace", tone, "link" if is_link else "")))
        return register_style(worksheet.parent, name, _create_styled_cell(worksheet, tone, is_link))

    # Styling a cell is slow, so it is reused in later rows of a write-only sheet, whose `append` writes at once.
    reusable_cells: dict[tuple[int, str], Any] = {}
    table: list[Sequence[CellValue]] = [header, *rows]
    for row_number, row in enumerate(table, 1):
        # Excel does not fit a row to its wrapped text until the row is edited.
        worksheet.row_dimensions[row_number].height = compute_row_height(row, widths)
        cells: list[Any] = []
        for column, value in enumerate(row, 1):
            if value in (None, "") and row_number > 1:
                cells.append(None)  # an empty cell is as slow to write as any other; the column has the alignment
                continue
            own_tone, url = (value.tone, value.url) if isinstance(value, StyledCell) else ("", "")
            tone = "header" if row_number == 1 else own_tone
            if not url and (cell := reusable_cells.get((column, tone))):
                cell.value = None
                set_cell_value(cell, value)
            else:
                cell = WriteOnlyCell(worksheet)
                cell.row, cell.column = row_number, column  # a hyperlink is bound to the cell's coordinates
                set_cell_value(cell, value)
                cell.style = get_style_name(tone, bool(cell.hyperlink))
                cell.quotePrefix = True  # so that a text starting with "=" stays text after someone edits the cell
                if not url and worksheet.parent.write_only:
                    reusable_cells[column, tone] = cell
            cells.append(cell)
        worksheet.append(cells)


def register_style(workbook: Any, name: str, template_cell: Any) -> str:
    """Register the format of `template_cell` as a named style, which is faster to assign than six attributes."""
    if name not in workbook.named_styles:
        parts = {part: copy(getattr(template_cell, part)) for part in STYLE_ATTRIBUTES}
        workbook.add_named_style(NamedStyle(name, hidden=True, **parts))
    return name


def set_cell_value(cell: Any, value: CellValue) -> None:
    """Set `cell` to `value`. Text is stored as a string even if it starts like a formula."""
    if value is None:
        return
    if isinstance(value, int | float):
        cell.value = value if math.isfinite(value) else None
    elif text := sanitize_text(get_cell_text(value)):
        cell.value = text
        cell.data_type = "s"
    if (
        isinstance(value, StyledCell)
        and value.url.startswith(("http://", "https://"))
        and len(value.url) <= MAX_LINK_LENGTH
    ):
        cell.hyperlink = sanitize_text(value.url)


def apply_cell_style(cell: Any, tone: str) -> None:
    if tone in _FILL_COLORS:
        cell.fill = PatternFill("solid", start_color=_FILL_COLORS[tone])
    font = copy(cell.font)
    font.color = _FONT_COLORS.get(tone, font.color)
    font.strike = tone == "removed"
    font.bold = font.bold or tone in ("header", "strong")
    cell.font = font


def get_cell_text(value: CellValue) -> str:
    return value.text if isinstance(value, StyledCell) else "" if value is None else str(value)


def sanitize_text(text: str) -> str:
    return text if text.isprintable() else _INVALID_XML_CHARACTER.sub(" ", _LINE_BREAK.sub("\n", text))


def is_too_long(value: CellValue) -> bool:
    return bool(value) and len(_split_text(get_cell_text(value), MAX_CELL_UNITS)) > 1


def compute_row_height(row: Sequence[CellValue], widths: Sequence[float]) -> float:
    line_counts = (
        sum(math.ceil((len(line) + 1) / width) for line in get_cell_text(value).split("\n"))
        for value, width in zip(row, widths, strict=True)
        if value
    )
    return min(max(line_counts, default=1) * POINTS_PER_LINE + 4, MAX_ROW_POINTS)


def _split_text(text: str, max_units: int) -> list[str]:
    if len(text) * 2 <= max_units:
        return [text]
    size = max_units // 2 if max(text) > "\uffff" else max_units
    return [text[start : start + size] for start in range(0, len(text), size)]


def split_long_cells(sheet: Sheet) -> tuple[list[str], list[list[CellValue]]]:
    """Return the header and equal-length rows, with oversized text split into continuation columns."""
    width = max(map(len, (sheet.header, *sheet.rows)))
    header = [*sheet.header, *[""] * (width - len(sheet.header))]
    rows = [[*row, *[None] * (width - len(row))] for row in sheet.rows]
    for column in reversed(range(width)):
        if any(is_too_long(row[column]) for row in rows):
            chunks_by_row = [_split_text(get_cell_text(row[column]), MAX_CELL_UNITS) for row in rows]
            column_count = max(map(len, chunks_by_row))
            header[column + 1 : column + 1] = [header[column] + CONTINUATION_SUFFIX] * (column_count - 1)
            for row, chunks in zip(rows, chunks_by_row, strict=True):
                value = row[column]
                tone, url = (value.tone, value.url) if isinstance(value, StyledCell) else ("", "")
                parts = [StyledCell(chunk, tone, url) for chunk in chunks] if len(chunks) > 1 else [value]
                row[column : column + 1] = [*parts, *[None] * (column_count - len(parts))]
    return header, rows


def _compute_column_width(name: str, values: Sequence[CellValue]) -> float:
    """Return a width that fits 90% of the lines in `values`, and `name` plus the filter button."""
    lengths = sorted(len(line) for value in values for line in get_cell_text(value).split("\n"))
    p90_length, max_length = (lengths[len(lengths) * 9 // 10], lengths[-1]) if lengths else (0, 0)
    # A sparse column still needs enough width to wrap its longest text.
    return min(
        max(p90_length + 3, min(max_length // 3, NARROW_COLUMN_WIDTH), len(name) + 5, MIN_COLUMN_WIDTH),
        MAX_COLUMN_WIDTH,
    )


def _shrink_to_page(widths: Sequence[float]) -> list[float]:
    fitting_limits = (
        limit
        for limit in range(MAX_COLUMN_WIDTH, NARROW_COLUMN_WIDTH, -1)
        if sum(min(w, limit) for w in widths) <= PAGE_WIDTH
    )
    max_width = next(fitting_limits, NARROW_COLUMN_WIDTH)
    return [min(width, max_width) for width in widths]


def _configure_layout(worksheet: Any, widths: Sequence[float], row_count: int, frozen_columns: int) -> None:
    for column, width in enumerate(widths, 1):
        dimension = worksheet.column_dimensions[get_column_letter(column)]
        dimension.width, dimension.alignment = width, _ALIGNMENT
    worksheet.print_options.gridLines = True  # in place of the borders of empty cells
    worksheet.freeze_panes = f"{get_column_letter(frozen_columns + 1)}2"
    if widths:
        worksheet.auto_filter.ref = f"A1:{get_column_letter(len(widths))}{row_count + 1}"
    worksheet.print_title_rows = "1:1"
    worksheet.page_setup.orientation = "landscape"
    worksheet.page_margins.left = worksheet.page_margins.right = 0.3  # inches
    worksheet.page_setup.fitToHeight = 0
    # Scale down for one excess column instead of printing it on a separate page.
    worksheet.page_setup.fitToWidth = max(math.ceil((sum(widths) - NARROW_COLUMN_WIDTH) / PAGE_WIDTH), 1)
    worksheet.sheet_properties.pageSetUpPr.fitToPage = True
    worksheet.oddFooter.center.text = "&A, page &P of &N"


def _create_styled_cell(worksheet: Any, tone: str, is_link: bool) -> Any:
    cell = WriteOnlyCell(worksheet)
    cell.alignment = _ALIGNMENT
    cell.border = _BORDER
    if is_link:
        cell.font = Font(name="Calibri", size=11, color="0B57D0", underline="single")
    apply_cell_style(cell, tone)
    return cell
