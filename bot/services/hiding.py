"""Soft-deletes inaccessible tickets and pages, and replays the edits that they missed when they are restored."""

import time
from collections.abc import Collection

from sqlalchemy import ColumnElement, func, select, update

from bot.core.access_tracking import queue_citing_tickets
from bot.core.services import Services
from bot.store.access_problems import clear_problem
from bot.store.revisions import get_page_id, is_descendant_of
from bot.store.tables import AlertRow, CitationRow, IssueRow, ItemRow, MissedEditRow, RevisionRow, SourceRow


def hide_issues(services: Services, condition: ColumnElement[bool], hidden_since: float | None = None) -> None:
    _set_issues_hidden_since(services, condition & IssueRow.hidden_since.is_(None), hidden_since or time.time())


def unhide_issues(services: Services, condition: ColumnElement[bool]) -> None:
    _set_issues_hidden_since(services, condition & IssueRow.hidden_since.is_not(None), None)


def hide_pages(services: Services, condition: ColumnElement[bool]) -> None:
    hide_sources(
        services, services.database.fetch_all(select(SourceRow.id).where(SourceRow.kind != "story", condition))
    )


def hide_sources(services: Services, source_ids: Collection[str]) -> None:
    """Hide pages or attachments from the agents, from search and from the comments that cite them."""
    for source_id in source_ids:
        if not services.database.get(SourceRow, source_id):
            continue
        # A label, and an alert that was never posted, have no citation.
        alerted = services.database.fetch_all(select(AlertRow.issue_id).filter_by(source_id=source_id, state="open"))
        services.database.execute(update(SourceRow).filter_by(id=source_id).values(hidden_since=time.time()))
        services.inbox.add("ticket", alerted, cause="a source was removed")
        queue_citing_tickets(services, f"page:{get_page_id(source_id)}")
        clear_problem(services.database, f"page:{source_id}", "unreadable")
    if source_ids:  # last, so that retractions do not depend on the index being up
        services.index.remove(*source_ids)


def recheck_descendants(services: Services, page_id: str) -> None:
    descendants = select(SourceRow.id).where(is_descendant_of(page_id), SourceRow.kind == "page")
    services.inbox.add("page", services.database.unfiltered.fetch_all(descendants), cause="a page above it changed")


def replay_missed_edits(services: Services, project: str, issue_id: str, since: float) -> None:
    """Queue each source edited after `since` for reassessment for `issue_id`, which may be ALL_ISSUES."""
    database, pairing = services.database, services.settings.get_pairing(project)
    if pairing is None:
        return
    stories = select("issue:" + IssueRow.id).filter_by(project=project)
    edited = SourceRow.id.in_(select(RevisionRow.source_id).where(RevisionRow.assessed_at >= since))
    sources = select(SourceRow).where(
        SourceRow.space.in_(pairing.spaces) | SourceRow.id.in_(stories),
        edited | (SourceRow.assessed < SourceRow.revision),
    )
    for source in database.unfiltered.fetch_all(sources):
        baseline = database.fetch_first(
            select(func.max(RevisionRow.number)).filter_by(source_id=source.id).where(RevisionRow.assessed_at < since)
        )
        if baseline and baseline < source.revision:
            with database.begin_transaction() as session:
                session.merge(MissedEditRow(source_id=source.id, project=project, issue_id=issue_id, baseline=baseline))
            if source.kind == "story":
                services.inbox.add("ticket", [source.id.removeprefix("issue:")], cause="a hidden ticket has returned")
            else:
                services.inbox.add("page", [source.page_id], cause="a hidden ticket has returned")


def replay_edits_for_page_tests(services: Services, page_id: str, since: float) -> None:
    """Replay missed edits for the stories that the tests on `page_id` verify, where their updates are posted."""
    tests = services.database.unfiltered.fetch_all(select(ItemRow).filter_by(page_id=page_id))
    keys = {key for item in tests if item.test for key in item.test.verifies}
    for story in services.database.fetch_all(select(IssueRow).where(IssueRow.key.in_(keys))):
        replay_missed_edits(services, story.project, story.id, since)


def _set_issues_hidden_since(services: Services, condition: ColumnElement[bool], hidden_since: float | None) -> None:
    database = services.database
    subjects = select("issue:" + IssueRow.id).where(condition)
    citing = database.unfiltered.fetch_all(select(CitationRow.target).where(CitationRow.cited.in_(subjects)).distinct())
    database.execute(
        update(SourceRow).where(SourceRow.id.in_(subjects)).values(hidden_since=hidden_since),
        # A newer `stored` makes every worker's project view load the items again.
        update(ItemRow).where(ItemRow.issue_id.in_(select(IssueRow.id).where(condition))).values(stored=time.time()),
        update(IssueRow).where(condition).values(hidden_since=hidden_since),
    )
    affected = select(IssueRow.id).where(("issue:" + IssueRow.id).in_(citing))
    services.inbox.add(
        "ticket", database.fetch_all(affected) if citing else (), cause="a source of its comments changed"
    )
