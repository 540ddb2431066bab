"""`storytrace review`: check a backlog against INVEST."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import AsJson
from bot.cli.output_file import validate_output_path
from config.errors import InputError

if TYPE_CHECKING:
    from agents.story.results import Review
    from bot.cli.context import CliContext
    from connectors.document import Document
    from connectors.records import Ticket

# Above this ticket count, embeddings would take minutes, and many times as long as all other checks together.
MAX_EMBEDDED_TICKETS = 2000

app = typer.Typer()


@app.command()
def review(
    stories: Annotated[Path | None, typer.Argument(help="A table of stories, such as Jira's export.")] = None,
    docs: Annotated[Path | None, typer.Option(help="The specification: a document, a directory or a table.")] = None,
    jql: Annotated[str, typer.Option(help="Read the stories from Jira with this query instead.")] = "",
    out: Annotated[Path | None, typer.Option(help="Write a report to this .html or .xlsx file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Check stories against INVEST, their backlog and the specification, and suggest rewrites."""
    from agents.story.checks import require_known_checks
    from bot.cli.context import CliContext
    from bot.reports import backlog as report

    cli_context = CliContext(as_json)
    require_known_checks(cli_context.settings)
    if out:
        validate_output_path(out, (".html", ".xlsx"), (stories, docs))
    tickets = _load_tickets(stories, jql, cli_context)
    reviewed = _review_tickets(tickets, cli_context.load_documents(docs) if docs else [], cli_context)
    if out:
        is_workbook = out.suffix.lower() == ".xlsx"
        out.write_bytes(
            report.build_backlog_workbook(reviewed) if is_workbook else report.render_backlog_html(reviewed)
        )
        cli_context.print_notes([f"The report is in {out}."])
    cli_context.print_result(
        {"stories": [_serialize_review(story_review) for _, story_review in reviewed] if as_json else []},
        lambda: (*(() if out else report.build_backlog_details(reviewed)), *report.build_backlog_summary(reviewed)),
    )


def _load_tickets(stories: Path | None, jql: str, cli_context: "CliContext") -> "list[Ticket]":
    if bool(stories) == bool(jql):
        raise InputError("Name either a file of stories or a query after --jql.")
    if stories:
        from connectors.files.input_file import InputFile
        from connectors.files.tickets import read_tickets

        return read_tickets(InputFile.from_path(stories), cli_context.print_notes)
    if not cli_context.settings.jira:
        raise InputError("--jql needs a Jira site, and none is set up. Run `storytrace init`.")
    from connectors.atlassian.errors import SiteError
    from connectors.atlassian.jira import connect_jira

    try:
        jira = connect_jira(cli_context.settings.jira, {"": cli_context.settings.story.issue_types})
        return [issue.ticket for issue in jira.search_issues(jql)]
    except SiteError as error:
        raise InputError(f"The query could not be run: {error}") from error


def _review_tickets(
    tickets: "list[Ticket]", documents: "list[Document]", cli_context: "CliContext"
) -> "list[tuple[Ticket, Review]]":
    from agents.story.backlog import Backlog
    from agents.story.review import StoryContext, is_story, review_quantities, review_story

    is_large = len(tickets) > MAX_EMBEDDED_TICKETS and not (documents and cli_context.model)
    if is_large:
        subjects = "duplicates and the specification's rules" if documents else "duplicates"
        cli_context.print_notes(
            [f"Above {MAX_EMBEDDED_TICKETS} tickets, {subjects} are found by their words, not their meaning."]
        )
    uses_embeddings = not is_large and (len(tickets) > 1 or bool(documents))
    context = StoryContext(Backlog(tickets, cli_context.embedder if uses_embeddings else None), documents)
    settings_by_project = {pairing.project: pairing.story for pairing in cli_context.settings.pairings}
    skipped_types = []

    def review_ticket(ticket: "Ticket") -> "Review | None":
        settings = settings_by_project.get(ticket.project) or cli_context.settings.story
        if is_story(ticket, settings):
            return review_story(ticket, context, settings, cli_context.model)
        skipped_types.append(ticket.type or "Sub-task")
        is_task = ticket.type.casefold() == "task" and not ticket.subtask
        quantity_review = review_quantities(ticket, context, settings) if is_task and documents else None
        return quantity_review if quantity_review and (quantity_review.findings or quantity_review.is_refused) else None

    reviews = cli_context.map_with_progress(review_ticket, tickets, "Reviewing")
    reviewed = [(ticket, review) for ticket, review in zip(tickets, reviews, strict=True) if review]
    if skipped_types:
        types = ", ".join(sorted(set(skipped_types)))
        cli_context.print_notes(
            [f"Not judged as stories: {len(skipped_types)} ticket(s) of type {types}. See story.issue_types."]
        )
    return reviewed


def _serialize_review(review: "Review") -> dict[str, object]:
    rewrite = review.rewrite and {
        "title": review.rewrite.title,
        "text": review.rewrite.text,
        "criteria": [criterion.text for criterion in review.rewrite.criteria],
        "citations": [criterion.source and asdict(criterion.source) for criterion in review.rewrite.criteria],
        "questions": review.rewrite.questions,
        "split": review.rewrite.split,
        "split_stories": list(map(asdict, review.rewrite.split_stories)),
        "assumptions": [entry.summary for entry in review.rewrite.assumptions],
    }
    findings = [
        {
            "id": finding.id,
            "check": finding.check,
            "invest": finding.invest,
            "quote": finding.quote,
            "message": finding.message,
            "minor": finding.minor,
            "source": finding.source and asdict(finding.source),
            "tickets": finding.tickets,
            "common": finding.common,
        }
        for finding in review.findings
    ]
    return {
        "id": review.key,
        "reviewed": not review.is_refused,
        "findings": findings,
        "rewrite": rewrite,
        "related": list(map(asdict, review.related)),
        "verdict": review.verdict,
        "worth_a_comment": review.worth_a_comment,
        "notes": review.notes,
        "optional_questions": review.optional_questions,
        "optional_criteria": [criterion.text for criterion in review.optional_criteria],
    }
