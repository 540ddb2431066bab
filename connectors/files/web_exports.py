"""Reads HTML that is exported under an Office suffix: MHTML as .doc, and tables as .xls."""

import email
from collections.abc import Iterator
from dataclasses import replace
from email.errors import CloseBoundaryNotFoundDefect

from config.errors import InputError
from connectors.document import Document
from connectors.files.cell_markup import render_cell
from connectors.files.grid import MAX_CELLS, FullWidthCellText, Grid, MergedCellText
from connectors.files.input_file import InputFile
from connectors.markup import tables
from connectors.markup.html import parse_html, read_html
from connectors.markup.tree import Node, TextRun


def read_web_document(source: InputFile) -> Document:
    return read_html(_extract_html(source, "Word", ".docx"))


def read_html_tables(source: InputFile) -> list[Grid]:
    all_rows = [
        _read_rows(table, source.name) for table in _iter_tables(parse_html(_extract_html(source, "Excel", ".xlsx")))
    ]
    if not all_rows:
        raise InputError(f"{source.name} is not a table: it is a web page without one. Export it again.")
    # Jira writes its banner and footer as tables with one cell per row.
    all_rows = [rows for rows in all_rows if any(sum(map(bool, row)) > 1 for row in rows)] or all_rows
    return [Grid(rows, f"Table {number}") for number, rows in enumerate(all_rows, 1)]


def is_table_export(source: InputFile) -> bool:
    """Return whether the page is Jira's issue table, or has tables and no other text than headings."""
    html = _extract_html(source, "Word", ".docx")
    root = parse_html(html)
    return any(True for _ in _iter_tables(root)) and ('id="issuetable"' in html or not _has_prose(root))


def _has_prose(node: Node) -> bool:
    return any(
        child.kind not in ("table", "heading") and _has_prose(child)
        if isinstance(child, Node)
        else isinstance(child, TextRun) and child.text.strip()
        for child in node.children
    )


def _extract_html(source: InputFile, program: str, suffix: str) -> str:
    if source.data.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"<") and b"<Workbook" not in source.data[:2000]:
        return source.decode_text()
    message = email.message_from_bytes(source.data.removeprefix(b"\xef\xbb\xbf").lstrip())
    if any(isinstance(defect, CloseBoundaryNotFoundDefect) for defect in message.defects):
        raise InputError(f"{source.name} is truncated. Export it again.")
    for part in message.walk():
        if part.get_content_type() == "text/html" and isinstance(data := part.get_payload(decode=True), bytes):
            return replace(source, data=data).decode_text()
    raise InputError(f"{source.name} is in an old or unknown format. Open it in {program} and save it as {suffix}.")


def _iter_tables(node: Node) -> Iterator[Node]:
    for child in node.children:
        if isinstance(child, Node):
            yield from [child] if child.kind == "table" else _iter_tables(child)


def _read_rows(table: Node, file_name: str) -> list[list[str]]:
    cell_count = 0

    def reserve_cells(count: int) -> None:
        nonlocal cell_count
        cell_count += count
        if cell_count > MAX_CELLS:
            raise InputError(f"{file_name} has more than {MAX_CELLS:,} cells. Split it into parts.")

    rows: list[list[str]] = []
    texts: dict[Node, str] = {}
    for _, cells in tables.build_grid(tables.collect_rows(table)[0], reserve_cells):
        rows.append(row := [])
        for column, cell in enumerate(cells):
            if column and cell is cells[column - 1]:
                row.append("")
            elif cell in texts:
                row.append(texts[cell] and MergedCellText(texts[cell]))
            else:
                texts[cell] = render_cell(Node("block", cell.children))
                row.append(FullWidthCellText(texts[cell]) if tables.is_title_row(cells) else texts[cell])
    return rows
