"""Writes a trace matrix as CSV or as a workbook."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bot.reports.trace_matrix import TraceMatrix
from connectors.files.workbook import CellValue, Sheet, StyledCell, get_cell_text, write_csv, write_workbook

# A larger grid is too sparse to read and slow to open; the other sheets hold the same links.
MAX_GRID_CELLS = 100_000
NO_LINK_CELL = StyledCell("No link", "warning")
NO_TEST_CELL = StyledCell("No test", "warning")


def build_matrix_csv(matrix: TraceMatrix) -> bytes:
    sheet = _build_links_sheet(matrix)
    return write_csv(sheet.header, ([get_cell_text(value) for value in row] for row in sheet.rows))


def build_matrix_workbook(matrix: TraceMatrix) -> bytes:
    by_source = {key: [link.target for link in links] for key, links in matrix.by_source.items()}
    by_target = {key: [link.source for link in links] for key, links in matrix.by_target.items()}
    sources_sheet = _build_coverage_sheet("Sources", ("Source", "Title", "Links", "Targets"), matrix.sources, by_source)
    if tests := matrix.tests_by_requirement:
        rows = [
            [*row, (", ".join(tests[key]) or NO_TEST_CELL) if key in tests else ""]
            for key, row in zip(by_source, sources_sheet.rows, strict=True)
        ]
        sources_sheet = replace(sources_sheet, header=(*sources_sheet.header, "Covered by"), rows=rows)
    sheets = [
        _build_links_sheet(matrix),
        sources_sheet,
        _build_coverage_sheet("Targets", ("Target", "Title", "Links", "Sources"), matrix.targets, by_target),
    ]
    is_grid_within_limit = max(len(matrix.sources), 10) * len(matrix.targets) <= MAX_GRID_CELLS
    return write_workbook([*sheets, _build_grid_sheet(matrix)] if is_grid_within_limit else sheets)


def _build_links_sheet(matrix: TraceMatrix) -> Sheet:
    """Build a sheet with one row per link and one per unlinked source or target."""
    rows: list[list[CellValue]] = []
    for key, links in matrix.by_source.items():
        source = key, matrix.sources[key]
        rows += [
            [*source, link.target, matrix.targets[link.target], round(link.score, 2), link.origin, link.why]
            for link in links
        ] or [[*source, "", "", None, NO_LINK_CELL, ""]]
    rows += [
        ["", "", key, matrix.targets[key], None, NO_LINK_CELL, ""]
        for key, target_links in matrix.by_target.items()
        if not target_links
    ]
    return Sheet("Links", ("Source", "Source title", "Target", "Target title", "Score", "Origin", "Why"), rows)


def _build_coverage_sheet(
    name: str, header: Sequence[str], titles: Mapping[str, str], linked: dict[str, list[str]]
) -> Sheet:
    rows: list[list[CellValue]] = [
        [key, titles[key], len(linked_keys), ", ".join(linked_keys) or NO_LINK_CELL]
        for key, linked_keys in linked.items()
    ]
    return Sheet(name, header, rows, frozen_columns=1)


def _build_grid_sheet(matrix: TraceMatrix) -> Sheet:
    marks = {(link.source, link.target): StyledCell("X" if link.score == 1 else "x", "added") for link in matrix.links}
    rows: list[list[CellValue]] = [
        [key, *(marks.get((key, target_key)) for target_key in matrix.targets)] for key in matrix.sources
    ]
    return Sheet("Matrix", ("X: stated, x: recovered", *matrix.targets), rows, frozen_columns=1)
