"""Reads a table that contains either tickets or tests."""

from collections.abc import Callable, Sequence

from config.errors import InputError
from connectors.files.columns import TEST_SCHEMA, TICKET_SCHEMA
from connectors.files.formats import WEB_PAGE_SUFFIXES, detect_format
from connectors.files.grid import Grid
from connectors.files.input_file import InputFile
from connectors.files.tables import find_header_row, find_table, find_tables, read_grids
from connectors.files.tests import extract_tests_from_tables, is_test_header, list_unused_test_column_notes
from connectors.files.tickets import extract_tickets_from_tables, try_read_jira_search
from connectors.files.unused_columns import list_unused_column_notes
from connectors.records import TestCase, Ticket


def read_items(
    source: InputFile, on_notes: Callable[[list[str]], object] | None = None
) -> list[Ticket] | list[TestCase]:
    """`on_notes` receives the notes on columns that were not read."""
    if tickets := try_read_jira_search(source):
        return tickets
    grids = read_grids(source)
    if has_test_table(grids):
        tables = find_tables(grids, TEST_SCHEMA, source.name)
        if on_notes:
            on_notes(list_unused_test_column_notes(tables, source.name))
        return extract_tests_from_tables(tables)
    tables = find_tables(grids, TICKET_SCHEMA, source.name)
    if on_notes:
        on_notes(list_unused_column_notes(tables, TICKET_SCHEMA, source.name))
    return extract_tickets_from_tables(tables)


def is_item_table(source: InputFile) -> bool:
    """Return whether `source` is a table rather than a document. For a web page, the content decides."""
    file_format = detect_format(source)
    if source.suffix not in WEB_PAGE_SUFFIXES:
        return file_format.kind == "grid"
    from connectors.files.web_exports import is_table_export  # loads the HTML parser

    try:
        if not is_table_export(source):
            return False
    except InputError:  # the document reader accepts HTML without a leading tag, and reports any other error
        return False
    grids = read_grids(source)
    tables = (find_table(grid, TICKET_SCHEMA, source.name) for grid in grids)
    return all(table and table.rows and "id" in table.columns for table in tables) or all(
        has_test_table([grid]) for grid in grids
    )


def has_test_table(grids: Sequence[Grid]) -> bool:
    return any((start := find_header_row(grid.rows)) is not None and is_test_header(grid.rows[start]) for grid in grids)
