"""`storytrace stories`: the requirements that no story covers, and drafts for them."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.options import AsJson
from bot.cli.output_file import validate_output_path

app = typer.Typer()


@app.command()
def stories(
    spec: Annotated[Path, typer.Argument(help="A specification file, or a directory of them.")],
    tickets: Annotated[Path | None, typer.Option(help="The existing stories, such as a Jira export.")] = None,
    section: Annotated[str | None, typer.Option(help="A chapter's name or number. Default: all chapters.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the drafts as a .csv file for Jira's importer.")] = None,
    epic: Annotated[str, typer.Option(help="The key of the epic that the drafts are imported under.")] = "",
    as_json: AsJson = False,
) -> None:
    """List the requirements that no story covers and, with a model, draft stories for them."""
    from agents.epics.breakdown import break_down
    from agents.story.parsing import is_story
    from bot.cli.context import CliContext
    from bot.core.chapters import select_chapter
    from bot.messages.story_drafts import build_breakdown_message
    from bot.reports.story_drafts import build_import_csv, serialize_breakdown
    from config.errors import InputError
    from connectors.files.input_file import InputFile
    from connectors.files.tickets import read_tickets

    context = CliContext(as_json)
    if out:
        validate_output_path(out, [".csv"], [spec, tickets])
        if context.model is None:
            raise InputError("--out writes drafted stories, which needs a language model; set STORYTRACE_MODEL.")
    documents = context.load_documents(spec)
    if section:
        if len(documents) > 1:
            raise InputError("--section needs one file, not a directory.")
        documents = [select_chapter(documents[0], section)]
    settings = context.settings.story
    existing = read_tickets(InputFile.from_path(tickets), context.print_notes) if tickets else []
    with context.show_progress("Looking for uncovered requirements"):
        stories = [ticket for ticket in existing if is_story(ticket, settings)]
        breakdown = break_down(documents, stories, context.embedder, context.model)
    context.print_result(serialize_breakdown(breakdown), lambda: build_breakdown_message(breakdown))
    context.print_notes(breakdown.notes if as_json else ())
    if out and breakdown.drafts:
        context.write_import_file(
            out, build_import_csv(breakdown.drafts, next(iter(settings.issue_types), "Story"), epic)
        )
        context.print_notes(
            [f"Wrote {len(breakdown.drafts)} draft(s) to {out}, without the lines that are to confirm."]
        )
    elif out:
        context.print_notes([f"There is no draft, so {out} was not written."])
