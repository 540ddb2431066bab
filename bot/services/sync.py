"""Full sync: loads new projects and spaces, and lists all ids to detect removed and restored items. Posts nothing."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice

from sqlalchemy import delete, select

from bot.comments.disclosure import get_cited_ids
from bot.comments.retraction import queue_disclosure_updates
from bot.core.failure_collector import FailureCollector
from bot.core.job_context import JobContext
from bot.core.services import MAX_PARALLEL_REQUESTS, Services
from bot.messages.counts import format_count
from bot.services import containers, issue_store, page_store, polling, purging, reparsing, tool_sync
from bot.services.maintenance import SECONDS_PER_DAY
from bot.services.polling import get_load_timestamp
from bot.store.database import compute_digest
from bot.store.inbox import JobKind
from bot.store.items import replace_tests
from bot.store.revisions import get_page_id, load_revision
from bot.store.tables import AccessProblemRow, AlertRow, CommentRow, IssueRow, ItemRow, SourceRow
from config.settings import Pairing
from connectors.atlassian.records import Ancestry, Container, Issue, Page
from connectors.records import TestCase

ProgressCallback = Callable[[str], None]

ISSUES_PER_COMMIT = 100


def run_sync(context: JobContext, _: str = "", progress: ProgressCallback | None = None) -> None:
    services = context.services

    def report_progress(text: str) -> None:
        services.database.set_value("sync", text)
        if progress:
            progress(text)

    if services.database.get_value("polled") is None:
        services.database.set_value("polled", time.time())
    with FailureCollector() as failures:
        visible = polling.check_containers(context, failures)
        # Retractions come first, since a load can take hours.
        containers.hide_unpaired_containers(services)
        _drop_unquotable_tests(services)
        polling.check_cited_pages(services, visible)
        queue_disclosure_updates(services)
        for pairing in services.settings.pairings:
            if project := visible.get(("project", pairing.project)):
                with failures.isolate():
                    _sync_project(context, pairing, project, report_progress)
        for key in services.settings.spaces:
            if space := visible.get(("space", key)):
                with failures.isolate():
                    _sync_space(context, key, space, report_progress)
        polling.poll_containers(context, visible, failures)
        for key in (key for kind, key in visible if kind == "project"):
            tool_sync.request_full_sync(services, key)
        _queue_unfinished_work(services)
        services.inbox.add("index", cause="sync")
    # Purge only after a complete sync, which has confirmed each hidden item as absent or queued its restoration.
    purging.purge_hidden(services, time.time() - services.settings.keep_days * SECONDS_PER_DAY)


def _sync_project(context: JobContext, pairing: Pairing, project: Container, report_progress: ProgressCallback) -> None:
    services = context.services
    services.database.set_value("jira account", services.jira_account.id)
    if get_load_timestamp(services, pairing.project) is None:
        _load_project(context, pairing, project, report_progress)
    else:
        stored_ids = services.database.fetch_all(select(IssueRow.id).where(IssueRow.project == pairing.project))
        services.inbox.add("ticket", set(stored_ids) ^ set(services.jira.list_issue_ids(project.id)), cause="sync")
    _apply_pairing_change(services, pairing)


def _load_project(context: JobContext, pairing: Pairing, project: Container, report_progress: ProgressCallback) -> None:
    services, key = context.services, pairing.project
    # An interrupted load resumes with its original start timestamp.
    started = float(services.database.get_value(f"loading:{key}") or time.time())
    services.database.set_value(f"loading:{key}", started)
    stored_ids = set(services.database.unfiltered.fetch_all(select(IssueRow.id)))
    total_count = sum(1 for _ in services.jira.list_issue_ids(project.id))
    issues, loaded_count = services.jira.list_issues(project.id), 0

    def read_issue(issue: Issue) -> tuple[IssueRow, ItemRow, list[TestCase] | None] | None:
        with _delegate_failure(services, "ticket", issue.id):
            row = issue_store.build_issue_row(issue, pairing, started)
            # An issue that was edited during the load is left for the next poll.
            row.updated = issue.updated if row.reviewed else ""
            return (
                row,
                issue_store.build_item(services, issue, pairing),
                issue_store.load_attached_tests(context, issue, row),
            )
        return None

    with ThreadPoolExecutor(MAX_PARALLEL_REQUESTS) as pool:
        while batch := list(islice(issues, ISSUES_PER_COMMIT)):
            new_issues = {issue.id: issue for issue in batch if issue.id not in stored_ids}
            loaded = list(filter(None, pool.map(read_issue, new_issues.values())))
            with services.database.begin_transaction() as session:
                session.add_all(stored for row, item, _ in loaded for stored in (row, item))
                for row, _, tests in loaded:
                    if tests:
                        replace_tests(session, key, f"attached:{row.id}", tests, issue_id=row.id)
            stored_ids.update(new_issues)
            loaded_count += len(batch)
            report_progress(f"{loaded_count}/{total_count} tickets of {key}")
    services.database.set_value(f"loaded:{key}", started)
    services.inbox.add("trace", [f"project:{key}"], cause="first load")
    context.add_note(f"Loaded {format_count(loaded_count, 'ticket')} of {key}.")


def _apply_pairing_change(services: Services, pairing: Pairing) -> None:
    """Extract tests and queue tracing for the pages that were stored before `pairing` was added or changed."""
    name, pairing_digest = (
        f"pairing:{pairing.project}",
        compute_digest(pairing.spaces, pairing.may_quote, get_load_timestamp(services, pairing.project)),
    )
    if services.database.get_value(name) != pairing_digest:
        ids = services.database.fetch_all(select(SourceRow.id).where(SourceRow.space.in_(pairing.spaces)))
        for source_id in ids:  # each row is read just before use, because page jobs run concurrently
            if source := services.database.get(SourceRow, source_id):
                page_store.store_tests(services, source, load_revision(services.database, source.id, source.revision))
        services.inbox.add("trace", {f"page:{get_page_id(source_id)}" for source_id in ids}, cause="a pairing changed")
        services.database.set_value(name, pairing_digest)


def _drop_unquotable_tests(services: Services) -> None:
    """Delete the tests from pages that a pairing may no longer quote. A hidden page's tests stay until it is purged."""
    for pairing in services.settings.pairings:
        quotable = SourceRow.space.in_(pairing.spaces if pairing.may_quote else []) | (SourceRow.hidden_since > 0)
        from_pages = (ItemRow.project == pairing.project) & (ItemRow.page_id != "")
        services.database.execute(
            delete(ItemRow).where(from_pages, ItemRow.page_id.not_in(select(SourceRow.id).where(quotable)))
        )


def _sync_space(context: JobContext, key: str, space: Container, report_progress: ProgressCallback) -> None:
    services = context.services
    stored_rows = {
        row.id: row for row in services.database.unfiltered.fetch_all(select(SourceRow).where(SourceRow.kind == "page"))
    }
    remote_versions = {stub.id: str(stub.version) for stub in services.confluence.list_pages(space)}
    space_rows = [
        row for row in stored_rows.values() if row.id in remote_versions or (row.space == key and not row.hidden_since)
    ]
    changed_ids = {
        row.id
        for row in space_rows
        if (remote_versions.get(row.id), key, None) != (row.version, row.space, row.hidden_since)
    }
    services.inbox.add("page", changed_ids, cause="sync")
    # Removing a restriction sends no event for descendant pages.
    restricted = [row for row in space_rows if row.restricted and row.id not in changed_ids]
    services.inbox.add("page", list(polling.find_changed_access(services, restricted)), cause="sync")

    new_page_ids = [page_id for page_id in remote_versions if page_id not in stored_rows]
    restriction_cache: dict[str, bool] = {}

    def fetch_page(page_id: str) -> tuple[Page | None, Ancestry]:
        return services.confluence.get_page(page_id), services.confluence.get_ancestry(page_id, restriction_cache)

    with ThreadPoolExecutor(MAX_PARALLEL_REQUESTS) as pool:
        for start in range(0, len(new_page_ids), MAX_PARALLEL_REQUESTS * 4):
            batch = {
                page_id: pool.submit(fetch_page, page_id)
                for page_id in new_page_ids[start : start + MAX_PARALLEL_REQUESTS * 4]
            }
            for page_id, future in batch.items():
                with _delegate_failure(services, "page", page_id):
                    page, ancestry = future.result()
                    if page and page.space_id == space.id and not services.database.unfiltered.get(SourceRow, page.id):
                        page_store.store_page(context, page, key, ancestry, embed=False)
            report_progress(f"{start + len(batch)}/{len(new_page_ids)} pages of {key}")
    if new_page_ids:
        context.add_note(f"Loaded {format_count(len(new_page_ids), 'page')} of {key}.")


@contextmanager
def _delegate_failure(services: Services, kind: JobKind, item: str) -> Iterator[None]:
    """Queue a separate job for an `item` that fails to load, so that it is reported and retried individually."""
    try:
        yield
    except Exception:  # noqa: BLE001
        # If the site itself is down, this raises and ends the load, instead of failing on every further item.
        (services.jira if kind == "ticket" else services.confluence).get_current_user()
        services.inbox.add(kind, [item], cause="it failed to load")


def _queue_unfinished_work(services: Services) -> None:
    subjects = services.database.fetch_all(select(AccessProblemRow.subject))
    services.inbox.add("ticket", get_cited_ids(subjects, "issue"), cause="it could not be read before")
    services.inbox.add("page", get_cited_ids(subjects, "page"), cause="it could not be read before")
    services.inbox.add("page", reparsing.list_pages_to_reparse(services), cause="an upgrade reads it differently")
    services.inbox.add("ticket", reparsing.list_issues_to_reparse(services), cause="an upgrade reads it differently")
    if not services.settings.dry_run:
        # Alerts that were raised in a dry run are still true, and the page's summary will count them.
        unsent = select(CommentRow.target).where(CommentRow.marker.startswith("alert"), CommentRow.sent == "")
        open_alerts = select(AlertRow.issue_id).where(
            AlertRow.state == "open", ("issue:" + AlertRow.issue_id).in_(unsent)
        )
        services.inbox.add("ticket", services.database.fetch_all(open_alerts), cause="an alert is not posted yet")
