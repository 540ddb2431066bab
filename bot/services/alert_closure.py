"""Records who closed an alert, when and how, for the release report's audit trail."""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from sqlalchemy import select

from bot.comments.threads import TicketThread
from bot.core.services import Services
from bot.services.finding_routing import get_item_keys
from bot.store.revisions import load_latest_revision
from bot.store.tables import AlertRow, CommandLogRow, ItemRow
from connectors.atlassian.errors import SiteError
from connectors.atlassian.records import IssueEdit

ClosureKind = Literal["done", "applied", "edited", "withdrawn", "replaced"]
_Event = tuple[float, ClosureKind, str]  # timestamp, kind, display name


def record_closure(alert: AlertRow, kind: ClosureKind, author: str = "") -> None:
    alert.closed, alert.closed_how, alert.closed_by = time.time(), kind, author


def attribute_closure(thread: TicketThread, alert: AlertRow, *, is_unlinked: bool) -> None:
    """Record the closure of an `alert` that a reassessment closed, with the author of the event that caused it."""
    if alert.state == "agrees":
        applies = ((timestamp, "applied", author) for timestamp, author in _list_commands(thread, alert, "apply"))
        _, kind, author = max((*applies, *_iter_manual_edits(thread, alert)), default=(0, "edited", ""))
        record_closure(alert, "applied" if kind == "applied" else "edited", author)
    elif is_unlinked:
        record_closure(alert, "withdrawn", max(_list_commands(thread, alert, "unlink"), default=(0, ""))[1])
    else:
        record_closure(alert, "replaced" if alert.state == "replaced" else "withdrawn")


def find_text_edit(services: Services, issue_id: str) -> IssueEdit | None:
    """Return the issue's last text edit. A failed request leaves the editor unknown and does not fail the job."""
    try:
        return services.jira.find_last_text_edit(issue_id)
    except SiteError:
        return None


def _list_commands(thread: TicketThread, alert: AlertRow, verb: str) -> list[tuple[float, str]]:
    """Return the timestamp and the author's display name of each accepted `verb` since `alert` was opened."""
    query = select(CommandLogRow).filter_by(target=thread.target, verb=verb, accepted=True)
    entries = thread.services.database.fetch_all(query.where(CommandLogRow.created >= alert.opened))
    return [(entry.created, entry.author.rpartition(" (")[0] or entry.author) for entry in entries]


def _iter_manual_edits(thread: TicketThread, alert: AlertRow) -> Iterator[_Event]:
    """Yield the last edit of the ticket and of each page with a test of `alert`, if it followed the alert."""
    services, keys = thread.services, get_item_keys(alert.findings)
    edits = []
    edit = find_text_edit(services, thread.issue.id) if thread.issue.ticket.key in keys else None
    if edit and edit.author.id != services.jira_account.id:
        edits.append((edit.created, edit.author.display_name))
    origins = select(ItemRow.origin).where(ItemRow.project == alert.project, ItemRow.id.in_(keys)).distinct()
    for origin in services.database.fetch_all(origins.where(ItemRow.origin.startswith("source:"))):
        if (page := load_latest_revision(services.database, origin.removeprefix("source:"))) and page.modified:
            edits.append((page.modified, page.author))
    for created, author in edits:
        if (timestamp := datetime.fromisoformat(created).timestamp()) >= alert.opened:
            yield timestamp, "edited", author
