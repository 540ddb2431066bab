"""Creates a drafted ticket in Jira exactly once, even if Jira's response is lost."""

import time
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Text, delete, select, type_coerce

from bot.comments.threads import TicketThread
from bot.core.services import Services
from bot.messages.story_drafts import CREATED_MARK, build_ticket_description
from bot.store.tables import IssueRow, ItemRow, KeyValueRow
from config.errors import ServiceUnavailableError
from connectors.atlassian.errors import SiteRefusedError
from connectors.records import NewTicket

# Jira's search may not show a new issue at once, so a failed attempt is repeated only after this long.
SEARCH_LAG_SECONDS = 300
RETRY_SECONDS = 20


def create_ticket(
    thread: TicketThread,
    draft: NewTicket,
    confirmed_ids: Collection[str],
    epic_key: str,
    request_id: str,
    requester_id: str,
) -> tuple[str, bool]:
    """Return the key of the ticket for `draft`, and whether the command `request_id` created it, in any attempt."""
    database, record_name = thread.services.database, _get_record_name("created", thread, draft)
    if record := database.get_value(record_name):
        key, _, creating_request_id = record.partition(" ")
        return key, creating_request_id == request_id
    if not database.get_value(_get_record_name("creating", thread, draft)):
        # The mark in the description identifies the ticket also after a restore from an older backup.
        has_mark = type_coerce(ItemRow.ticket, Text).contains(f"{CREATED_MARK} ({draft.id})")
        if existing_key := database.fetch_first(
            select(ItemRow.id).filter_by(project=thread.pairing.project).where(has_mark)
        ):
            return existing_key, False
    issue_id, key = _find_or_create_issue(thread, draft, confirmed_ids, epic_key)
    database.set_value(f"requester:{issue_id}", requester_id)
    database.set_value(record_name, f"{key} {request_id}")
    thread.services.inbox.add("ticket", [issue_id], cause="the bot created it")
    return key, True


def _find_or_create_issue(
    thread: TicketThread, draft: NewTicket, confirmed_ids: Collection[str], epic_key: str
) -> tuple[str, str]:
    services, attempt_name = thread.services, _get_record_name("creating", thread, draft)
    database, project_id = services.database, thread.issue.project_id
    if attempted_at := database.get_value(attempt_name):
        elapsed = time.time() - float(attempted_at)
        recent = services.jira.list_issues(project_id, timedelta(seconds=elapsed))
        if issue := next((each for each in recent if f"{CREATED_MARK} ({draft.id})" in each.ticket.text), None):
            return issue.id, issue.ticket.key
        if elapsed < SEARCH_LAG_SECONDS:
            message = "Jira did not confirm a new ticket; waiting for its search to show whether it exists."
            raise ServiceUnavailableError(message, retry_after=RETRY_SECONDS)
    type_id = services.jira.find_type_id(
        thread.issue.ticket.project, services.get_story_settings(thread.pairing).issue_types
    )
    database.set_value(attempt_name, time.time())
    try:
        return services.jira.create_issue(
            project_id, type_id, draft.title, build_ticket_description(draft, confirmed_ids), epic_key
        )
    except SiteRefusedError:
        database.execute(delete(KeyValueRow).filter_by(name=attempt_name))
        raise


def get_requester_id(services: Services, row: IssueRow) -> str | None:
    """Return who had the bot create the ticket. Jira names the bot as its reporter."""
    return services.database.get_value(f"requester:{row.id}")


def _get_record_name(state: str, thread: TicketThread, draft: NewTicket) -> str:
    return f"{state} {draft.id}:{thread.issue.id}"
