"""`storytrace rules`: derive coverage rules from a specification and its tests."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import AsJson

app = typer.Typer()


@app.command()
def rules(
    docs: Annotated[Path, typer.Argument(help="A document, a directory, or a table with a document per row.")],
    tests: Annotated[Path, typer.Option(help="A table of tests, such as an Xray export.")],
    plan: Annotated[Path | None, typer.Option(help="Test plans or standards: a document or a directory.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the fewest rules that explain the most tests, and the tests that none explains."""
    from agents.trace import trace_documents
    from agents.trace.coverage import select_covering_links
    from agents.trace.rules import derive_rules, find_unexplained_tests
    from agents.trace.work_items import WorkItems
    from bot.cli.context import CliContext
    from bot.messages.trace import build_rules_message
    from connectors.files.input_file import InputFile
    from connectors.files.tests import read_tests

    cli_context = CliContext(as_json)
    documents, plans = cli_context.load_documents(docs), cli_context.load_documents(plan) if plan else []
    work_items = WorkItems(cli_context.embedder, tests=read_tests(InputFile.from_path(tests), cli_context.print_notes))
    coverage_rules = cli_context.run_with_fallback(
        lambda model: derive_rules(
            documents,
            work_items,
            select_covering_links(trace_documents(documents, work_items, model=model), work_items.tests),
            plans,
            model,
        )
    )
    data = {
        "rules": [asdict(rule) for rule in coverage_rules],
        "unexplained": find_unexplained_tests(coverage_rules, work_items.tests),
    }
    cli_context.print_result(data, lambda: build_rules_message(coverage_rules, work_items.tests))
