"""Reads the visible sheets of an Excel workbook as displayed cell text."""

import io
import re
import warnings
from datetime import date, time, timedelta
from typing import Any

from lxml import etree
from openpyxl import load_workbook
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.escape import unescape

from connectors.files.columns import MAX_HEADER_SEARCH_ROWS
from connectors.files.docx.package import PackagePart, R
from connectors.files.grid import FullWidthCellText, Grid, MergedCellText, collect_rows
from connectors.files.input_file import InputFile, normalize_text
from connectors.files.number_formats import format_date, format_number
from connectors.files.office import open_archive
from connectors.files.superscripts import format_superscript, remove_footnote_marks
from connectors.files.symbol_fonts import decode_symbols

CONTINUATION_SUFFIX = " (continued)"  # marks a column with the overflow of the previous column

_MERGED_RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+):([A-Z]+\d+)""")
# An empty string result has t="str".
_UNCALCULATED_FORMULA = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)

# openpyxl warns of styles and extensions that it would drop on saving, which reading does not do.
warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")


def read_xlsx(source: InputFile) -> list[Grid]:
    grids = []
    with open_archive(source, "Excel") as archive:
        workbook = load_workbook(io.BytesIO(source.data), read_only=True, data_only=True, rich_text=True)
        sheets: list[Any] = list(workbook.worksheets)
        workbook_part = PackagePart(archive, "", source.name).get_related_part("officeDocument")
        part_names = {
            entry.get("name"): workbook_part.relationships[entry.get(f"{R}id", "")].target
            for entry in workbook_part.parse_root().iterfind("{*}sheets/{*}sheet")
            if entry.get(f"{R}id")
        }
        for sheet in sheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # many programs record a wrong size
                # openpyxl's streaming mode, which is several times faster, omits merged cells and inline runs.
                xml = archive.read(part_names[sheet.title])
                inline_runs = _parse_inline_runs(xml)
                rows = collect_rows(
                    ([_format_cell(cell, inline_runs) for cell in row] for row in sheet.iter_rows()), source.name
                )
                _expand_merged_cells(rows, xml)
                grids.append(
                    Grid(
                        _join_continuation_columns(rows), sheet.title, uncalculated_cells=_find_uncalculated_cells(xml)
                    )
                )
    return grids


def _parse_inline_runs(sheet_xml: bytes) -> dict[str, CellRichText]:
    """Return the formatted runs of the strings that are stored in the sheet, by coordinate."""
    runs_by_coordinate = {}
    if b"rPr" in sheet_xml:
        for _, row in etree.iterparse(io.BytesIO(sheet_xml), tag="{*}row", resolve_entities=False):
            for string in row.iterfind("{*}c/{*}is[{*}r]"):
                runs_by_coordinate[string.getparent().get("r")] = CellRichText.from_tree(string)
            row.clear()
    return runs_by_coordinate


def _format_cell(cell: Any, inline_runs: dict[str, CellRichText]) -> str:
    value = cell.value
    if value is None:
        return ""
    if inline_runs:
        value = inline_runs.get(cell.coordinate, value)
    font = cell.font
    if isinstance(value, str):
        return "" if font.strike else decode_symbols(normalize_text(unescape(value)), font.name or "")
    if isinstance(value, list | tuple):
        return normalize_text(unescape(_join_runs(value, font)))
    if font.strike:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, date | time | timedelta):
        return format_date(value, cell.number_format)
    return format_number(value, cell.number_format or "")


def _join_runs(runs: Any, cell_font: Any) -> str:
    """Join `runs` without struck text and footnote marks. A run with no font of its own has `cell_font`."""
    text, follows_deletion = "", False
    for run in runs:
        font = getattr(run, "font", cell_font)
        fragment = decode_symbols(str(run), (cell_font.name if font is cell_font else font.rFont) or "")
        if font.strike:
            follows_deletion = True
            continue
        if follows_deletion and text.endswith(" "):
            fragment = fragment.lstrip(" ")
        text += format_superscript(fragment) if font.vertAlign == "superscript" else fragment
        follows_deletion = False
    return remove_footnote_marks(text, ())


def _find_uncalculated_cells(sheet_xml: bytes) -> tuple[tuple[int, int], ...]:
    """Return (row, column) of formulas without a cached result, as written by scripts."""
    coordinates = (coordinate_to_tuple(name.decode()) for name in _UNCALCULATED_FORMULA.findall(sheet_xml))
    return tuple((row - 1, column - 1) for row, column in coordinates)


def _expand_merged_cells(rows: list[list[str]], sheet_xml: bytes) -> None:
    """Repeat each merged cell down its rows, but not across columns, so that its text is read once per row."""
    widest_row = max(rows[:MAX_HEADER_SEARCH_ROWS], key=lambda row: sum(map(bool, row)), default=[])
    used_columns = [column for column, cell in enumerate(widest_row, 1) if cell]
    for first, last in _MERGED_RANGE.findall(sheet_xml):
        (top, column), (bottom, right) = coordinate_to_tuple(first.decode()), coordinate_to_tuple(last.decode())
        if top <= len(rows) and column <= len(rows[top - 1]) and (text := rows[top - 1][column - 1].strip()):
            if (
                len(used_columns) > 1
                and column <= used_columns[0]
                and used_columns[-1] <= right
                and sum(map(bool, rows[top - 1])) == 1
            ):
                rows[top - 1][column - 1] = FullWidthCellText(text)
            for row in rows[top:bottom]:
                if any(row):
                    row += [""] * (column - len(row))
                    row[column - 1] = MergedCellText(text)


def _join_continuation_columns(rows: list[list[str]]) -> list[list[str]]:
    """Trim the cells, and join texts that `write_workbook` split into continuation columns."""
    header = rows[0] if rows else []
    for column in reversed(range(1, len(header))):
        if header[column] == header[column - 1].removesuffix(CONTINUATION_SUFFIX) + CONTINUATION_SUFFIX:
            header[column] = ""
            for row in rows:
                if column < len(row):
                    rest = row.pop(column)
                    row[column - 1] += rest
    return [
        [cell if isinstance(cell, MergedCellText | FullWidthCellText) else cell.strip() for cell in row] for row in rows
    ]
