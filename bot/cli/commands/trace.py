"""`storytrace trace`: link requirements to tickets or tests."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import AsJson
from bot.cli.output_file import validate_output_path

if TYPE_CHECKING:
    from bot.cli.context import CliContext
    from bot.reports.trace_matrix import TraceMatrix

app = typer.Typer()


@app.command()
def trace(
    sources: Annotated[Path, typer.Argument(help="A table of requirements or stories, a document, or a directory.")],
    targets: Annotated[Path, typer.Argument(help="A table of tickets or tests.")],
    out: Annotated[Path | None, typer.Option(help="Write the trace matrix to this .xlsx or .csv file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Link requirements to the tickets or tests that follow from them, each link with its evidence."""
    from bot.cli.context import CliContext
    from bot.messages.trace import build_trace_message, build_trace_summary

    cli_context = CliContext(as_json)
    if out:
        validate_output_path(out, (".xlsx", ".csv"), (sources, targets))
    matrix = _build_matrix(sources, targets, cli_context)
    if out:
        from bot.reports.trace_workbook import build_matrix_csv, build_matrix_workbook  # openpyxl is slow to import

        out.write_bytes(build_matrix_csv(matrix) if out.suffix.lower() == ".csv" else build_matrix_workbook(matrix))
        cli_context.print_notes([f"The trace matrix is in {out}."])
    links = [
        {"source": matrix.sections.get(link.source, link.source), "target": link.target}
        | {"score": round(link.score, 3), "why": link.why}
        | {"origin": link.origin, "section": link.section, "quote": link.quote}
        for link in matrix.links
    ]
    requirements = [
        {"source": matrix.sections[key], "quote": matrix.quotes[key], "tests": tests}
        for key, tests in matrix.tests_by_requirement.items()
    ]
    cli_context.print_result(
        {"links": links, "requirements": requirements},
        lambda: build_trace_summary(matrix) if out else build_trace_message(matrix),
    )


def _build_matrix(sources: Path, targets: Path, cli_context: "CliContext") -> "TraceMatrix":
    from agents import trace as agent
    from agents.trace.work_items import WorkItems
    from bot.reports.trace_matrix import TraceMatrix
    from connectors.files.input_file import InputFile
    from connectors.files.items import is_item_table, read_items
    from connectors.records import TestCase, Ticket

    items = read_items(InputFile.from_path(targets), cli_context.print_notes)
    if not sources.is_dir() and is_item_table(source := InputFile.from_path(sources)):
        requirements = read_items(source, cli_context.print_notes)
        links = cli_context.run_with_fallback(
            lambda model: agent.trace_items(requirements, items, cli_context.embedder, model)
        )
        return TraceMatrix.from_items(requirements, items, links)
    documents = cli_context.load_documents(sources)
    tickets = [item for item in items if isinstance(item, Ticket)]
    work_items = WorkItems(cli_context.embedder, tickets, [item for item in items if isinstance(item, TestCase)])
    links = cli_context.run_with_fallback(lambda model: agent.trace_documents(documents, work_items, model=model))
    return TraceMatrix.from_documents(documents, items, links)
