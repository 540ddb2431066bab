"""`storytrace impact`: the impact of a specification edit on tickets and tests."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import AsJson
from bot.cli.output_file import validate_output_path
from config.errors import InputError

if TYPE_CHECKING:
    from agents.impact.records import Assessment

app = typer.Typer()


@app.command()
def impact(
    old: Annotated[Path, typer.Argument(help="The specification before the edit.")],
    new: Annotated[Path, typer.Argument(help="The specification after it.")],
    tickets: Annotated[Path | None, typer.Option(help="A table of tickets, such as Jira's CSV export.")] = None,
    tests: Annotated[Path | None, typer.Option(help="A table of tests, such as an Xray export.")] = None,
    plan: Annotated[Path | None, typer.Option(help="Test plans or standards: a document or a directory.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the updated tests to this .xlsx file.")] = None,
    format: Annotated[
        str | None, typer.Option(help="Write a .csv for xray, xray-dc, zephyr or testrail instead.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write a report to this .html or .md file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two versions, which tickets that affects, and how the tests must change."""
    from agents.impact.comparison import compare_versions
    from agents.trace.work_items import WorkItems
    from bot.cli.context import CliContext
    from bot.messages.impact_report import build_impact_report
    from bot.reports.impact_report import REPORT_SUFFIXES, render_impact_report
    from connectors.files.documents import read_document, read_documents
    from connectors.files.input_file import InputFile
    from connectors.files.tests import read_tests
    from connectors.files.tickets import read_tickets
    from connectors.message import make_paragraph

    cli_context = CliContext(as_json)
    format = _resolve_output_format(out, format, tests, [old, new, tickets, tests, plan])
    if report:
        validate_output_path(report, REPORT_SUFFIXES, [old, new, tickets, tests, plan], "--report")
    before, after = (read_document(InputFile.from_path(path)) for path in (old, new))
    tests_file = InputFile.from_path(tests) if tests else None
    test_cases = read_tests(tests_file, cli_context.print_notes) if tests_file else []
    backlog = read_tickets(InputFile.from_path(tickets), cli_context.print_notes) if tickets else []
    plans = read_documents(plan) if plan else []
    assessment = compare_versions(
        before, after, WorkItems(cli_context.embedder, backlog, test_cases), plans, cli_context.model
    )
    cli_context.print_notes(assessment.notes)
    if out and tests_file:
        from bot.reports.test_updates import export_test_updates, list_credential_notes
        from connectors.files.suite_workbook import list_copy_notes

        cli_context.write_import_file(out, export_test_updates(assessment, test_cases, format, tests_file))
        cli_context.print_notes(
            [f"The updated tests are in {out}.", *(list_copy_notes(tests_file) if format == "xlsx" else ())]
        )
        cli_context.print_notes(list_credential_notes(assessment, test_cases))
    has_work_items = bool(tickets or tests)
    if report:
        title = f"Change impact: {' to '.join(_list_distinct_names(old, new))}"
        report.write_text(render_impact_report(assessment, title, report.suffix, has_work_items), encoding="utf-8")
        cli_context.print_notes([f"The report is in {report}."])
    hint = (
        [make_paragraph("Add --tickets or --tests to see what they affect.")]
        if assessment.changes and not has_work_items
        else []
    )
    cli_context.print_result(
        _serialize_assessment(assessment), lambda: (*build_impact_report(assessment, has_work_items), *hint)
    )


def _list_distinct_names(old: Path, new: Path) -> list[str]:
    """Return the file names, or the paths from the common directory if the names are equal."""
    if old.name != new.name:
        return [old.name, new.name]
    paths = [path.resolve() for path in (old, new)]
    common_directory = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(common_directory).as_posix() for path in paths]


def _resolve_output_format(out: Path | None, format: str | None, tests: Path | None, inputs: list[Path | None]) -> str:
    """Validate the output options before the analysis starts, and return the format name."""
    if not out:
        if format:
            raise InputError("--format shapes a file. Name it with --out.")
        return ""
    from bot.reports.test_updates import get_format_suffix
    from connectors.files.import_layouts import LAYOUTS

    if not tests:
        raise InputError("--out writes the updated tests. Name the present ones with --tests.")
    if not format and out.suffix.lower() == ".csv":
        raise InputError(f"A .csv file needs a test tool's layout. Add --format with one of: {', '.join(LAYOUTS)}.")
    output_format = (format or "xlsx").lower()
    validate_output_path(out, [get_format_suffix(output_format)], inputs)
    return output_format


def _serialize_assessment(assessment: "Assessment") -> dict[str, object]:
    def select_fields(record: object, names: str) -> dict[str, object]:
        return {name: getattr(record, name) for name in names.split()}

    return {
        "changes": [select_fields(change, "id kind aspect section before after") for change in assessment.changes],
        "impacts": [
            select_fields(ticket_impact, "ticket change quote why by_model confidence assumption")
            | {"edits": [select_fields(edit, "action before after") for edit in ticket_impact.edits]}
            for ticket_impact in assessment.impacts
        ],
        "test_updates": [
            select_fields(update, "action test change changes text why sibling draft by_model confidence assumption")
            for update in assessment.test_updates
        ],
        "gaps": [change.id for change in assessment.gaps],
        "to_review": [change.id for change in assessment.to_review],
        "ignored": [select_fields(edit, "before after reason") for edit in assessment.ignored],
        "same_meaning": assessment.same_meaning,
        "withdrawn": [select_fields(finding, "item change confidence") for finding in assessment.withdrawn],
        "notes": assessment.notes,
    }
