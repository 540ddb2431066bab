"""The `tests` job: syncs one project's tests from the test management tool.

Listing marks tests as due, and reading stores them in batches, so an interrupted job resumes where it stopped.
"""

import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from sqlalchemy import delete, select, update

from bot.core.access_tracking import track_access
from bot.core.job_context import JobContext
from bot.core.services import Services
from bot.messages.counts import format_count
from bot.services import hiding, tool_store
from bot.services.polling import get_load_timestamp
from bot.store.access_problems import clear_problem, record_problem
from bot.store.tables import (
    AccessProblemRow,
    ContainerRow,
    IssueRow,
    ItemRow,
    KeyValueRow,
    MissedEditRow,
    SourceRow,
    ToolTestRow,
)
from config.errors import InputError
from connectors.atlassian.errors import SiteUnavailableError
from connectors.atlassian.escaping import quote_query_literal
from connectors.test_management.base import TestTool
from connectors.test_management.records import ToolTest

TESTS_PER_COMMIT = 100
# Covers clock skew, and the delay before a tool lists a change.
CURSOR_OVERLAP_SECONDS = 120
# Zephyr takes a call per test, so a full sync re-reads only the tests whose last read is oldest.
MAX_ROTATED_LINKED_TESTS, MAX_ROTATED_UNLINKED_TESTS = 400, 100


def request_full_sync(services: Services, project: str) -> None:
    """Queue a job that also lists all ids and re-reads tests. If no tool is set, hide the stored tests instead."""
    if services.test_tool:
        services.database.set_value(f"tests requested:{project}", time.time())
        services.inbox.add("tests", [project], cause="sync")
    else:
        tool_store.hide_tests(services, project, _list_visible_ids(services, project))
        clear_problem(services.database, tool_store.get_problem_subject(project), "unknown")


def sync_tests(context: JobContext, project: str, progress: Callable[[str], None] = lambda _: None) -> None:
    services, tool = context.services, context.services.test_tool
    container = services.database.get(ContainerRow, ("project", project))
    context.subject = f"tests of {project}"
    if not (tool and project in services.projects and container and get_load_timestamp(services, project)):
        return
    if container.hidden_since:
        return
    request = services.database.get_value(f"tests requested:{project}")
    with track_access(services, tool_store.get_problem_subject(project)):
        if tool.name == "xray-datacenter":
            tool.check_access(container.current_key)
            if request:
                _queue_changed_issues(services, container)
        else:
            _mark_due_tests(services, tool, container, is_full=bool(request))
        services.database.execute(delete(KeyValueRow).filter_by(name=f"tests requested:{project}", value=request or ""))
        if _read_due_tests(context, tool, project, progress):
            _finish_first_load(services, project)


def _queue_changed_issues(services: Services, container: ContainerRow) -> None:
    """Compare the steps field of each test, since a step edit in Xray Data Center may not move `updated`."""
    query = select(ItemRow).filter_by(project=container.key).where(ItemRow.test.is_not(None))
    items = services.database.fetch_all(query.where(ItemRow.ticket.is_not(None)))
    stored_steps = {item.issue_id: item.test.steps for item in items if item.test}
    if types := sorted({item.ticket.type for item in items if item.ticket}):
        jql = f"project = {container.remote_id} AND issuetype in ({', '.join(map(quote_query_literal, types))})"
        changed_ids = [
            issue.id
            for issue in services.jira.search_issues(f"{jql} ORDER BY key ASC")
            if issue.steps and issue.steps != stored_steps.get(issue.id)
        ]
        services.inbox.add("ticket", changed_ids, cause=tool_store.CHANGE_CAUSE)


def _mark_due_tests(services: Services, tool: TestTool, container: ContainerRow, is_full: bool) -> None:
    database, project, started = services.database, container.key, time.time()
    cursor_name = f"tests polled {tool.name}:{project}"
    cursor = database.get_value(cursor_name)
    due_ids: set[str] = set()
    if cursor:
        since = datetime.fromtimestamp(float(cursor) - CURSOR_OVERLAP_SECONDS, UTC)
        due_ids.update(tool.list_test_ids(container.current_key, since))
    elif not database.get_value(f"tests loading:{project}"):
        database.set_value(f"tests loading:{project}", started)
    if is_full or not cursor:
        visible_ids = _list_visible_ids(services, project)  # first, so that a test created meanwhile is not hidden
        listed_ids = set(tool.list_test_ids(container.current_key))
        tool_store.hide_tests(services, project, visible_ids - listed_ids)
        due_ids |= (
            listed_ids if tool.tests_are_issues else (listed_ids - visible_ids) | _select_rotated_ids(services, project)
        )
    mark_due(services, project, due_ids)
    database.set_value(cursor_name, started)


def mark_due(services: Services, project: str, ids: Collection[str]) -> None:
    """Have the next `tests` job of `project` read the tests with `ids`."""
    ordered_ids = sorted(ids)
    for start in range(0, len(ordered_ids), TESTS_PER_COMMIT):
        batch = ordered_ids[start : start + TESTS_PER_COMMIT]
        with services.database.begin_transaction() as session:
            stored_ids = set(session.scalars(select(ToolTestRow.id).where(ToolTestRow.id.in_(batch))))
            session.execute(update(ToolTestRow).where(ToolTestRow.id.in_(batch)).values(is_due=True, project=project))
            session.add_all(ToolTestRow(id=id, project=project, is_due=True) for id in batch if id not in stored_ids)


def _list_visible_ids(services: Services, project: str) -> set[str]:
    return set(services.database.fetch_all(select(ToolTestRow.id).filter_by(project=project, hidden_since=None)))


def _select_rotated_ids(services: Services, project: str) -> set[str]:
    query = select(ToolTestRow).filter_by(project=project, hidden_since=None).order_by(ToolTestRow.read_at)
    records = [row.record for row in services.database.fetch_all(query) if row.record]
    linked_ids = [record.id for record in records if record.covered_issue_ids]
    unlinked_ids = [record.id for record in records if not record.covered_issue_ids]
    return {*linked_ids[:MAX_ROTATED_LINKED_TESTS], *unlinked_ids[:MAX_ROTATED_UNLINKED_TESTS]}


def _read_due_tests(context: JobContext, tool: TestTool, project: str, progress: Callable[[str], None]) -> bool:
    """Return whether all due tests were read. At the rate limit, schedule a job that continues."""
    services, read_at = context.services, time.time()
    is_due = select(ToolTestRow.id).filter_by(project=project, is_due=True).order_by(ToolTestRow.id)
    # The tool's key may see more than the bot's Jira account, so an Xray test waits until its issue is stored.
    is_due = is_due.where(ToolTestRow.id.in_(select(IssueRow.id))) if tool.tests_are_issues else is_due
    due_ids = services.database.fetch_all(is_due)
    read_ids: set[str] = set()
    batch: list[ToolTest] = []
    try:
        for record in tool.read_tests(due_ids):
            batch.append(record)
            read_ids.add(record.id)
            if len(batch) == TESTS_PER_COMMIT:
                _store_batch(services, project, batch, read_at)
                batch = []
                progress(f"{len(read_ids)}/{len(due_ids)} tests of {project}")
    except SiteUnavailableError as error:
        if error.retry_after is None or not read_ids:
            raise
        services.inbox.schedule("tests", project, cause="the tool's rate limit", delay_seconds=error.retry_after)
        context.add_note(f"Read {len(read_ids)} of {len(due_ids)} tests; the rest wait for the rate limit.")
        return False
    finally:
        _store_batch(services, project, batch, read_at)
    tool_store.hide_tests(services, project, set(due_ids) - read_ids)
    if read_count := len(read_ids):
        context.add_note(f"Read {format_count(read_count, 'test')} of {project} from {tool.label}.")
    return True


def _store_batch(services: Services, project: str, records: list[ToolTest], read_at: float) -> None:
    readable = [record for record in records if _check_readable(services, record)]
    is_solved = AccessProblemRow.subject.in_([f"test:{record.id}" for record in readable])
    services.database.execute(delete(AccessProblemRow).filter_by(kind="unreadable").where(is_solved))
    is_loading = services.database.get_value(f"tests loading:{project}")
    returned = tool_store.store_tests(services, project, readable, read_at, should_trace=not is_loading)
    for record, hidden_since in returned:
        for story in services.database.fetch_all(select(IssueRow).where(IssueRow.id.in_(record.covered_issue_ids))):
            hiding.replay_missed_edits(services, story.project, story.id, hidden_since)


def _check_readable(services: Services, record: ToolTest) -> bool:
    """Return whether the markup of `record` can be parsed. If not, record the problem and keep its last state."""
    try:
        record.to_test_case(disclosed_keys=[entry.key for entry in record.shared_preconditions])
    except InputError as error:
        record_problem(services.database, f"test:{record.id}", "unreadable", str(error))
        services.database.execute(update(ToolTestRow).filter_by(id=record.id).values(is_due=False, read_at=time.time()))
        return False
    return True


def _finish_first_load(services: Services, project: str) -> None:
    """Trace the loaded tests together, and reassess the edits that were assessed without them."""
    if started := services.database.get_value(f"tests loading:{project}"):
        spaces = services.projects[project].pairing.spaces
        page_ids = services.database.fetch_all(select(SourceRow.page_id).where(SourceRow.space.in_(spaces)).distinct())
        services.inbox.add("trace", [f"project:{project}", *(f"page:{id}" for id in page_ids)], cause="first load")
        hiding.replay_missed_edits(services, project, MissedEditRow.ALL_ISSUES, float(started))
        services.database.execute(delete(KeyValueRow).filter_by(name=f"tests loading:{project}"))
