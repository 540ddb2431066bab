"""Stores and hides the tests of the test management tool, and queues the jobs that depend on them."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import Text, delete, select, type_coerce
from sqlalchemy.orm import Session

from bot.core.services import Services
from bot.services import finding_routing
from bot.store.inbox import JobKind
from bot.store.tables import AccessProblemRow, AlertRow, CitationRow, IssueRow, ItemRow, JobRow, ToolTestRow
from bot.store.tool_items import ReferencedIssues, add_tool_steps, build_tool_item, get_item_origin, is_issue_test
from connectors.test_management.records import ToolTest

CHANGE_CAUSE = "a test changed in its tool"


def get_problem_subject(project: str) -> str:
    """Return the subject under which a failure of the tool for `project` is stored as an access problem."""
    return f"tests:{project}"


def store_tests(
    services: Services, project: str, records: Sequence[ToolTest], read_at: float, *, should_trace: bool = True
) -> list[tuple[ToolTest, float]]:
    """Store `records`, whose request began at `read_at`. Return those that were hidden, with their `hidden_since`."""
    returned, updated_rows = [], []
    with services.database.begin_transaction() as session:
        query = select(ToolTestRow).where(ToolTestRow.id.in_([record.id for record in records]))
        rows = {row.id: row for row in session.scalars(query.order_by(ToolTestRow.id).with_for_update())}
        for record in records:
            row = rows.get(record.id) or ToolTestRow(id=record.id, read_at=0)
            if row.read_at > read_at:  # `apply` has stored a newer state
                continue
            if row.hidden_since and row.record:
                returned.append((record, row.hidden_since))
            row.project, row.record, row.read_at, row.is_due, row.hidden_since = project, record, read_at, False, None
            updated_rows.append(row)
        session.add_all(updated_rows)
        changed_items = _update_items(session, updated_rows, {record.id for record, _ in returned})
        _queue_dependent_jobs(session, project, changed_items, should_trace)
    return returned


def hide_tests(services: Services, project: str, ids: Collection[str]) -> None:
    """Hide the tests with `ids`. For an Xray test, the job of its issue decides whether it is gone."""
    with services.database.begin_transaction() as session:
        items: list[ItemRow] = []
        for row in filter(None, (session.get(ToolTestRow, id) for id in ids)):
            if row.record and not row.hidden_since:
                if is_issue_test(row.record):
                    _add_jobs(session, "ticket", [row.id])
                else:
                    items += session.scalars(select(ItemRow).filter_by(origin=get_item_origin(row.record)))
            session.execute(delete(AccessProblemRow).filter_by(subject=f"test:{row.id}"))
            row.hidden_since, row.is_due = row.hidden_since or time.time(), False
        _queue_dependent_jobs(session, project, items, should_trace=False)


def refresh_referring_tests(services: Services, issue_id: str, key: str) -> None:
    """Rebuild the items of the tests that cover the issue or use it as a shared precondition."""
    if services.test_tool is None:
        return
    text = type_coerce(ToolTestRow.record, Text)
    is_referring = text.contains(f'"{issue_id}"') | text.contains(f'"{key}"', autoescape=True)
    for id in services.database.fetch_all(select(ToolTestRow.id).where(is_referring, ToolTestRow.id != issue_id)):
        with services.database.begin_transaction() as session:
            if row := session.get(ToolTestRow, id, with_for_update=True):
                _queue_dependent_jobs(session, row.project, _update_items(session, [row]), should_trace=True)


def _update_items(session: Session, rows: list[ToolTestRow], returned_ids: Collection[str] = ()) -> list[ItemRow]:
    """Return the items of `rows` that changed or are in `returned_ids`. An unstored issue is left to its job."""
    records = {row: row.record for row in rows if row.record}
    query = select(ItemRow).where(ItemRow.origin.in_([get_item_origin(record) for record in records.values()]))
    items = {item.origin: item for item in session.scalars(query)}
    issues, changed_items = ReferencedIssues(session, list(records.values())), []
    for row, record in records.items():
        item = items.get(get_item_origin(record))
        previous_digest = item.digest if item else ""
        if not is_issue_test(record):
            built = build_tool_item(row.project, record, issues)
            is_stored = item and (item.project, item.digest) == (built.project, built.digest)
            item = item if is_stored else session.merge(built)
        elif item:
            add_tool_steps(item, row, issues)
        if item and (item.digest != previous_digest or record.id in returned_ids):
            item.stored = time.time()
            changed_items.append(item)
    return changed_items


def _queue_dependent_jobs(session: Session, project: str, items: list[ItemRow], should_trace: bool) -> None:
    """Add the jobs in the transaction that changes `items`, so that a crash cannot lose them."""
    if not items:
        return
    keys, origins = {item.id for item in items}, [item.origin for item in items]
    is_unfinished = AlertRow.state.in_(("open", "held", "shipped")) | (AlertRow.pending_items != ())
    issue_ids = {
        alert.issue_id
        for alert in session.scalars(select(AlertRow).filter_by(project=project).where(is_unfinished))
        if alert.issue_id
        and not keys.isdisjoint((*finding_routing.get_item_keys(alert.findings), *alert.pending_items))
    }
    citing = select(CitationRow.target).where(CitationRow.cited.in_(origins))
    issue_ids.update(session.scalars(select(IssueRow.id).where(("issue:" + IssueRow.id).in_(citing))))
    _add_jobs(session, "ticket", issue_ids)
    if should_trace:
        _add_jobs(session, "trace", origins)


def _add_jobs(session: Session, kind: JobKind, items: Collection[str]) -> None:
    session.add_all(JobRow(kind=kind, item=item, cause=CHANGE_CAUSE) for item in items)
