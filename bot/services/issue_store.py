"""Stores a Jira issue and the tests in its attached spreadsheets."""

from dataclasses import replace
from datetime import UTC, datetime

from sqlalchemy import delete, false, update

from bot.core.access_tracking import queue_citing_tickets
from bot.core.job_context import JobContext
from bot.core.services import Services
from bot.services.attachments import read_attachment
from bot.services.tool_store import refresh_referring_tests
from bot.store.access_problems import set_read_errors
from bot.store.database import compute_digest
from bot.store.items import build_issue_item, replace_tests
from bot.store.tables import IssueRow, ItemRow, SourceRow
from bot.store.tool_items import merge_tool_steps
from config.errors import InputError
from config.settings import Pairing
from connectors.atlassian.errors import SiteError, SiteRefusedError
from connectors.atlassian.records import Attachment, Issue
from connectors.document import Block, Document, Reference, Section
from connectors.files.embedded_tests import convert_ticket_to_test, extract_tests_from_document
from connectors.records import TestCase, Ticket

SPREADSHEET_SUFFIXES = (".xlsx", ".csv")


def compute_text_digest(ticket: Ticket) -> str:
    """Return a digest of the words of `ticket`, independent of formatting, status and rank."""
    return compute_digest(ticket.text.split())


def build_story_document(ticket: Ticket) -> Document:
    criteria = ticket.criteria_field.sections if ticket.criteria_field else ()
    title = Section((), 0, (Block("sentence", ticket.title),))
    # A ticked criterion records progress, and is no edit of the story.
    sections = (
        replace(section, blocks=tuple(replace(block, checked=None) for block in section.blocks))
        for section in (title, *ticket.description.sections, *criteria)
    )
    return Document(ticket.key, ticket.title, tuple(sections), url=ticket.url)


def record_action(context: JobContext, row: IssueRow, action: str) -> None:
    """Add `action` to the job's notes, and save it in `row` for the `status` command."""
    context.add_note(action)
    row.last_action = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC: {action}"
    context.services.database.save(row)


def is_test(issue: Issue, pairing: Pairing) -> bool:
    return issue.ticket.type.casefold() in {name.casefold() for name in pairing.test_types}


def build_issue_row(issue: Issue, pairing: Pairing, loaded_at: float) -> IssueRow:
    """Return a new row for `issue`. An issue last updated before `loaded_at` is not reviewed automatically."""
    is_old = datetime.fromisoformat(issue.updated).timestamp() <= loaded_at
    return IssueRow(
        id=issue.id,
        key=issue.ticket.key,
        project=pairing.project,
        secured=issue.secured,
        reviewed=compute_text_digest(issue.ticket) if is_old else "",
        attachments="",
        dismissed=(),
        paused=False,
        last_action="",
    )


def build_item(services: Services, issue: Issue, pairing: Pairing) -> ItemRow:
    """Return the item for `issue`, fetching its remote links from Jira unless it is done."""
    ticket = issue.ticket
    remote_links: tuple[Reference, ...] = ()
    try:
        remote_links = () if ticket.done else services.jira.list_remote_links(issue.id)
    except SiteRefusedError as error:
        if error.status == 401:  # any other refusal means that the site has linking turned off
            raise
    if services.settings.confluence:
        urls = (reference.target for reference in (*ticket.references, *remote_links) if reference.kind == "url")
        remote_links += tuple(
            Reference("page_id", page) for page in map(services.confluence.parse_page_id, urls) if page
        )
    ticket = replace(ticket, remote_links=tuple(dict.fromkeys(remote_links)))
    test = convert_ticket_to_test(ticket) if is_test(issue, pairing) else None
    if test and issue.steps:
        test = replace(test, steps=issue.steps)
    return build_issue_item(pairing.project, issue.id, ticket, test, issue.secured)


def build_item_from_stored_text(issue: Issue, pairing: Pairing, stored: ItemRow) -> ItemRow:
    """Return `stored` with the key, status and security level of an `issue` whose text cannot be read."""
    assert stored.ticket
    ticket = replace(stored.ticket, key=issue.ticket.key, status=issue.ticket.status, done=issue.ticket.done)
    return build_issue_item(pairing.project, issue.id, ticket, stored.test, issue.secured)


def store_access(services: Services, issue: Issue, row: IssueRow, pairing: Pairing) -> None:
    """Record a new security level or project before anything that may fail, so that other tickets retract at once."""
    if (row.secured, row.project) == (issue.secured, pairing.project):
        return
    is_issue_item = (ItemRow.issue_id == issue.id) & (ItemRow.project == row.project)
    # Attached and generated tests have the issue's visibility, so drop them. Attached ones are reread if allowed.
    is_dropped = (
        is_issue_item & (ItemRow.origin != f"issue:{issue.id}")
        if issue.secured or row.project != pairing.project
        else false()
    )
    row.secured, row.project, row.attachments = issue.secured, pairing.project, ""
    with services.database.begin_transaction() as session:
        session.add(row)
        session.execute(delete(ItemRow).where(is_dropped))
        session.execute(
            update(ItemRow).where(is_issue_item).values(secured=issue.secured, project=pairing.project, digest="")
        )
        session.execute(update(SourceRow).filter_by(id=f"issue:{issue.id}").values(restricted=issue.secured))
    refresh_referring_tests(services, issue.id, row.key)
    queue_citing_tickets(services, f"issue:{issue.id}")


def store_issue(context: JobContext, issue: Issue, row: IssueRow, item: ItemRow) -> None:
    row.key, row.updated = item.id, issue.updated
    attached = load_attached_tests(context, issue, row)
    with context.services.database.begin_transaction() as session:
        session.add(row)
        # A move gives an issue a new key.
        session.execute(delete(ItemRow).where(ItemRow.origin == item.origin, ItemRow.id != item.id))
        if context.services.test_tool:
            merge_tool_steps(session, item)
        session.merge(item)
        if attached is not None:
            replace_tests(session, item.project, f"attached:{issue.id}", attached, issue_id=issue.id)


def load_attached_tests(context: JobContext, issue: Issue, row: IssueRow) -> list[TestCase] | None:
    """Return the attached tests, or None to keep the stored ones. Record the read errors of `issue`."""
    services, errors = context.services, [issue.read_error] if issue.read_error else []
    files = [
        file for file in issue.attachments if file.name.lower().endswith(SPREADSHEET_SUFFIXES) and not issue.secured
    ]
    files = [file for file in files if file.author != services.jira_account.id]
    files_digest, tests = compute_digest([file.id for file in files]) if files else "", None
    if row.attachments != files_digest:
        try:
            tests = _read_attached_tests(context, files, row.key)
            row.attachments = files_digest
        except SiteError as error:
            errors.append(f"An attachment could not be downloaded: {error}")
            context.add_note(errors[-1])
    set_read_errors(services.database, f"issue:{issue.id}", errors)
    return tests


def _read_attached_tests(context: JobContext, files: list[Attachment], key: str) -> list[TestCase]:
    tests: dict[str, TestCase] = {}
    for file in sorted(files, key=lambda file: int(file.id)):  # a later upload of a test wins
        try:
            file_tests = extract_tests_from_document(read_attachment(file, context.services.jira.download_attachment))
        except InputError:
            context.add_note(f"Attachment {file.id} of {key} could not be read, so any tests in it are not followed.")
        else:
            tests |= {test.id: replace(test, verifies=test.verifies or (key,)) for test in file_tests}
    return list(tests.values())
