"""Reads documents from a file, a directory, or a table with one document per row."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from config.errors import InputError
from connectors.builder import DocumentBuilder, Inline
from connectors.document import Document, Section
from connectors.files.cell_markup import MarkupCellText, parse_cell_markup, read_cells
from connectors.files.columns import DOCUMENT_SCHEMA, MAX_HEADER_SEARCH_ROWS, is_jira_export
from connectors.files.formats import FORMATS_BY_SUFFIX, detect_format
from connectors.files.grid import Grid
from connectors.files.input_file import InputFile
from connectors.files.items import has_test_table
from connectors.files.prose import read_prose
from connectors.files.tables import find_header_row, find_table, make_unique_ids, read_grids, require_rows

# Users expect these to be read, so the directory reader reports them as skipped.
UNSUPPORTED_DOCUMENT_SUFFIXES = frozenset({".odt", ".rtf", ".ods", ".ppt", ".pptx", ".odp", ".pages"})


def is_readable(name: str) -> bool:
    return PurePosixPath(name).suffix.lower() in FORMATS_BY_SUFFIX


def read_document(source: InputFile) -> Document:
    file_format = detect_format(source)
    if file_format.kind == "grid":
        return _attach_file_metadata(_convert_grids_to_document(read_grids(source)), source)
    return _attach_file_metadata(
        file_format.load_reader()(source.decode_text() if file_format.kind == "markup" else source), source
    )


def read_documents(path: Path) -> list[Document]:
    if not path.is_dir():
        return read_documents_from_file(InputFile.from_path(path))
    documents = [document for file in _list_document_files(path) for document in _read_directory_entry(file, path)]
    if not documents:
        raise InputError(f"{path} contains no documents. Name a directory with Markdown, HTML, DOCX or PDF files.")
    return _assign_unique_ids(documents)


def read_documents_from_file(source: InputFile) -> list[Document]:
    """Return one document per row if `source` is a table of texts, otherwise a single document."""
    if detect_format(source).kind != "grid":
        return [read_document(source)]
    grids = read_grids(source)
    candidate_tables = [find_table(grid, DOCUMENT_SCHEMA, source.name) for grid in grids if any(map(any, grid.rows))]
    tables = [table for table in candidate_tables if table]
    if not tables or not all(candidate_tables) or has_test_table(grids):
        return [_attach_file_metadata(_convert_grids_to_document(grids), source)]
    require_rows(tables, DOCUMENT_SCHEMA, source.name)
    from_jira = all(is_jira_export(table.header) for table in tables)
    rows = [(table, row) for table in tables for row in table.rows]
    documents = []
    for document_id, (table, row) in zip(
        make_unique_ids(table.get_value(row, "id") for table, row in rows), rows, strict=True
    ):
        cells = table.get_cells([row], "text") + table.get_cells([row], "criteria")
        cells = [parse_cell_markup(cell, blocks_only=from_jira) for cell in cells]
        has_markup = from_jira or MarkupCellText in map(type, cells)
        body = read_cells(cells, from_jira, "\n\n") if has_markup else read_prose("\n\n".join(map(str, cells)))
        title, version, url = (str(table.get_value(row, field)) for field in ("title", "version", "url"))
        documents.append(
            Document(document_id, title or _find_top_heading(body), body.sections, version, url, notes=body.notes)
        )
    return documents


def _list_document_files(directory: Path) -> list[Path]:
    """List the documents under `directory`, excluding hidden paths and Office lock files."""
    return sorted(
        file
        for file in directory.rglob("*")
        if (is_readable(file.name) or file.suffix.lower() in UNSUPPORTED_DOCUMENT_SUFFIXES)
        and not any(part.startswith((".", "~$")) for part in file.relative_to(directory).parts)
        and file.is_file()
    )


def _read_directory_entry(file: Path, directory: Path) -> list[Document]:
    name = file.relative_to(directory).as_posix()
    try:
        return read_documents_from_file(replace(InputFile.from_path(file), name=name))
    except InputError as error:
        return [Document(name, file.stem, notes=(str(error),))]


def _assign_unique_ids(documents: list[Document]) -> list[Document]:
    ids = make_unique_ids(document.id for document in documents)
    return [
        document if document.id == unique_id else replace(document, id=unique_id)
        for document, unique_id in zip(documents, ids, strict=True)
    ]


def _attach_file_metadata(document: Document, source: InputFile) -> Document:
    if not document.sections and not document.notes:
        # The empty section distinguishes an empty file from an unreadable one, whose last known text is kept.
        note = f"{source.name} holds no text. Check that it is the right file, and that it was saved."
        document = replace(document, sections=(Section((), 0, ()),), notes=(note,))
    return replace(document, id=source.name, title=document.title or _find_top_heading(document) or source.stem)


def _find_top_heading(document: Document) -> str:
    """Return the first heading if it outranks all others; one of several chapters is not the document title."""
    titled_sections = [section for section in document.sections if section.level]
    return (
        titled_sections[0].title
        if titled_sections and all(other.level > titled_sections[0].level for other in titled_sections[1:])
        else ""
    )


def _convert_grids_to_document(grids: Sequence[Grid]) -> Document:
    builder = DocumentBuilder()
    non_empty_grids = [grid for grid in grids if any(map(any, grid.rows))]
    for grid in non_empty_grids:
        if len(non_empty_grids) > 1:
            builder.add_heading(grid.name, 1)
        start = _find_table_start(grid.rows)
        for row in grid.rows[:start]:
            builder.add_paragraph(Inline(" ".join(row)))
        used_columns = sorted({column for row in grid.rows[start:] for column, cell in enumerate(row) if cell})
        cells = [
            [Inline(str(parse_cell_markup(row[column]))) for column in used_columns if column < len(row)]
            for row in grid.rows[start:]
        ]
        builder.add_table(cells, has_header=True)
    if any(grid.uncalculated_cells for grid in grids):
        builder.notes.append("Formulas with no saved result were not read. Open the file in Excel and save it again.")
    return builder.build()


def _find_table_start(rows: list[list[str]]) -> int:
    """Return the index of the first nearly full-width row, or of an earlier row with known column names."""
    widths = [sum(map(bool, row)) for row in rows[:MAX_HEADER_SEARCH_ROWS]]
    max_width = max(widths)
    first_wide_index = next(index for index, width in enumerate(widths) if width * 3 >= max_width * 2)
    header_index = find_header_row(rows[:first_wide_index])
    return header_index if header_index is not None and widths[header_index] * 2 > max_width else first_wide_index
