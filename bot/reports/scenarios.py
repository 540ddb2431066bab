"""Exports scenarios as a workbook with a coverage sheet, as CSV for a test tool, as Gherkin or as Markdown."""

from dataclasses import replace

from agents.scenarios.records import Scenario, ScenarioSet
from bot.messages.scenarios import format_coverage, format_origin
from bot.reports.gherkin import format_feature
from config.errors import InputError
from connectors.files.import_layouts import LAYOUTS, write_tests
from connectors.files.input_file import InputFile
from connectors.files.workbook import CellStyle, CellValue, Sheet, StyledCell, write_into_template, write_workbook
from connectors.markup.render import to_markdown
from connectors.message import Heading, ItemList, Message, MessageBlock, Table, make_line, make_paragraph
from connectors.records import TestCase

FORMATS = ("xlsx", *LAYOUTS, "gherkin", "md")
SUFFIXES = {"xlsx": ".xlsx", "gherkin": ".feature", "md": ".md"} | dict.fromkeys(LAYOUTS, ".csv")

_STEP_COLUMNS = ("Test ID", "Title", "Preconditions", "Step no", "Action", "Test data", "Expected result", "Priority")
_SOURCE_COLUMNS = ("Source", "Document", "Section", "Version")
_STYLES_BY_STATUS: dict[str, CellStyle] = {"covered": "added", "uncovered": "warning", "background": "muted"}


def export_scenarios(scenario_set: ScenarioSet, format: str, template: InputFile | None = None) -> bytes:
    validate_format(format, has_template=template is not None)
    if format in LAYOUTS:
        return write_tests(_build_import_tests(scenario_set, format), format)
    if format == "gherkin":
        return format_feature(scenario_set).encode()
    if format == "md":
        return to_markdown(_build_report(scenario_set), f"Test scenarios: {scenario_set.title}").encode()
    steps, extra_sheets = (
        _build_steps_sheet(scenario_set),
        [_build_coverage_sheet(scenario_set), _build_summary_sheet(scenario_set)],
    )
    if template:
        return write_into_template(template, steps, extra_sheets)
    return write_workbook([_drop_columns(steps, _find_redundant_columns(scenario_set)), *extra_sheets])


def validate_format(format: str, has_template: bool) -> None:
    if format not in FORMATS:
        raise InputError(f'There is no format "{format}". Choose one of: {", ".join(FORMATS)}.')
    if has_template and format != "xlsx":
        raise InputError(
            f"A template shapes a workbook, not the {format} format. Leave it out, or write an .xlsx file."
        )


def _build_import_tests(scenario_set: ScenarioSet, layout: str) -> list[TestCase]:
    """Return the tests with a priority column. Zephyr Scale calls the medium priority "Normal"."""
    names = {"high": "High", "medium": "Normal" if layout == "zephyr" else "Medium", "low": "Low"}
    return [
        replace(test, extra=(("Priority", names[scenario.priority]),))
        for scenario, test in zip(scenario_set.scenarios, scenario_set.to_test_cases(), strict=True)
    ]


def _find_redundant_columns(scenario_set: ScenarioSet) -> set[str]:
    """Return the constant columns, which waste width, especially in print. The "About" sheet names the source."""
    origins = {entry.origin for entry in scenario_set.coverage}
    is_single_file = len(_list_document_titles(scenario_set)) <= 1 and not any(origin.url for origin in origins)
    redundant_by_column = {"Document": is_single_file, "Version": not any(origin.version for origin in origins)}
    return {name for name, is_redundant in redundant_by_column.items() if is_redundant}


def _drop_columns(sheet: Sheet, names: set[str]) -> Sheet:
    column_indexes = [column for column, name in enumerate(sheet.header) if name not in names]
    rows = [[row[column] for column in column_indexes] for row in sheet.rows]
    return replace(sheet, header=[sheet.header[column] for column in column_indexes], rows=rows)


def _list_document_titles(scenario_set: ScenarioSet) -> list[str]:
    return list(dict.fromkeys(entry.origin.title or entry.origin.document for entry in scenario_set.coverage))


def _build_steps_sheet(scenario_set: ScenarioSet) -> Sheet:
    header: tuple[str, ...] = (*_STEP_COLUMNS, *_SOURCE_COLUMNS)
    rows = [row for scenario in scenario_set.scenarios for row in _build_step_rows(scenario)]
    if scenario_set.story:
        header, rows = (*header, "Story"), [[*row, scenario_set.story] for row in rows]
    return Sheet("Scenarios", header, rows, frozen_columns=1)


def _build_step_rows(scenario: Scenario) -> list[list[CellValue]]:
    """Return one row per step. The title and preconditions appear only in the first row."""
    first_row_cells = (
        StyledCell(scenario.id, "strong"),
        StyledCell(scenario.title, "strong"),
        "\n".join(scenario.setup_lines),
    )
    continuation_cells = (StyledCell(scenario.id, "muted"), "", "")
    return [
        [
            *(first_row_cells if number == 1 else continuation_cells),
            *(number, step.action, step.data, step.expected),
            scenario.priority.capitalize() if number == 1 else "",
            StyledCell(step.source, "muted"),
            StyledCell(step.origin.title or step.origin.document, url=step.origin.url),
            *(step.origin.section, step.origin.version),
        ]
        for number, step in enumerate(scenario.steps, 1)
    ]


def _build_coverage_sheet(scenario_set: ScenarioSet) -> Sheet:
    has_one_document = len(_list_document_titles(scenario_set)) == 1
    rows = [
        (
            StyledCell(
                entry.status.capitalize(),
                "changed" if entry.scenarios and entry.reason else _STYLES_BY_STATUS[entry.status],
            ),
            entry.text,
            ", ".join(entry.scenarios),
            entry.reason,
            StyledCell(
                (has_one_document and entry.origin.section) or format_origin(entry.origin), url=entry.origin.url
            ),
        )
        for entry in scenario_set.coverage
    ]
    return Sheet("Coverage", ("Status", "Statement", "Covered by", "Reason", "Place"), rows)


def _build_summary_sheet(scenario_set: ScenarioSet) -> Sheet:
    totals: list[tuple[CellValue, CellValue]] = [
        ("Subject", scenario_set.title),
        ("Source", ", ".join(_list_document_titles(scenario_set))),
        ("Scenarios written", len(scenario_set.scenarios)),
        ("Steps", sum(len(scenario.steps) for scenario in scenario_set.scenarios)),
        ("Statements", format_coverage(scenario_set)),
    ]
    return Sheet("About", ("Item", "Value"), [*totals, *(("Note", note) for note in scenario_set.notes)])


def _build_report(scenario_set: ScenarioSet) -> Message:
    blocks: list[MessageBlock] = [make_paragraph(format_coverage(scenario_set))]
    for scenario in scenario_set.scenarios:
        blocks.append(Heading(f"{scenario.id} {scenario.title}"))
        blocks.append(make_paragraph(f"Priority: {scenario.priority}"))
        if scenario.setup_lines:
            blocks += [make_paragraph("Preconditions:"), ItemList(tuple(map(make_line, scenario.setup_lines)))]
        rows = (
            (str(number), step.action, step.data, step.expected, f"{step.source} ({format_origin(step.origin)})")
            for number, step in enumerate(scenario.steps, 1)
        )
        header = ("#", "Action", "Data", "Expected result", "Source")
        blocks.append(Table(header, tuple(tuple(map(make_line, row)) for row in rows)))
    gaps = [f"{entry.text} ({entry.reason})" for entry in scenario_set.uncovered]
    for heading, items in (("Not covered", gaps), ("Notes", scenario_set.notes)):
        if items:
            blocks += [Heading(heading), ItemList(tuple(map(make_line, items)))]
    return tuple(blocks)
