"""`storytrace demo`."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import AsJson
from config.test_tools import ToolName

app = typer.Typer()


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the comments have arrived.")] = False,
    tickets: Annotated[Path | None, typer.Option(help="Your own tickets, in place of the sample project.")] = None,
    tests: Annotated[Path | None, typer.Option(help="Your own tests.")] = None,
    docs: Annotated[Path | None, typer.Option(help="Your own specification: a document or a directory.")] = None,
    datacenter: Annotated[bool, typer.Option("--datacenter", help="Act as Data Center, not as Cloud.")] = False,
    test_tool: Annotated[ToolName | None, typer.Option(help="Keep the tests in this tool, and update one.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Port of the practice site; any free one if 0.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Watch the bot work on a practice Jira and Confluence. Needs no account."""
    from bot.cli.context import CliContext
    from bot.cli.demo_runner import run_demo
    from bot.demo.project import load_sample_project, load_user_project
    from config.errors import InputError

    if datacenter and test_tool not in (None, "xray-datacenter"):
        raise InputError(f"--test-tool {test_tool} needs Jira Cloud; leave out --datacenter.")
    cli_context = CliContext(as_json)
    project = (
        load_user_project(tickets, tests, docs, cli_context.embedder, cli_context.print_notes)
        if tickets or tests or docs
        else load_sample_project()
    )
    cli_context.print_notes(note for document in project.documents for note in document.notes)
    is_datacenter = datacenter or test_tool == "xray-datacenter"
    run_demo(cli_context, project, "datacenter" if is_datacenter else "cloud", port, once=once, tool=test_tool)
