"""Deletes hidden items after the retention period, or immediately on an admin's request."""

import time
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, Select, delete, select, update

from bot.comments import disclosure
from bot.comments.retraction import RETRACTED_PREFIX, delete_retraction, is_retracted
from bot.core.services import Services
from bot.store.inbox import JobKind
from bot.store.items import get_generated_origin
from bot.store.tables import (
    AccessProblemRow,
    AlertRow,
    AppliedProposalRow,
    CommentRow,
    ContainerRow,
    EditOutcomeRow,
    IssueRow,
    ItemRow,
    JobRow,
    KeyValueRow,
    LinkRow,
    MissedEditRow,
    ModelReplyRow,
    RetractionRow,
    RuleDecisionRow,
    RuleRow,
    SourceRow,
    ToolTestRow,
)
from bot.store.visibility import TESTS_MARKER, TOOL_ORIGIN_PREFIX

LAST_PURGE_KEY = "history purged"  # a release report that starts earlier says that history is missing


@dataclass(frozen=True, slots=True)
class PurgeCounts:
    tickets: int
    pages: int  # attachments included
    retracted_comments: int
    tests: int  # of the test management tool


def count_purgeable(services: Services, hidden_before: float) -> PurgeCounts:
    count = services.database.unfiltered.count
    return PurgeCounts(
        count(select(IssueRow.id).where(_match_expired_issues(hidden_before))),
        count(select(SourceRow.id).where(_match_expired_sources(hidden_before), SourceRow.kind != "story")),
        len(_list_expired_retractions(services, hidden_before)),
        count(select(ToolTestRow.id).where(_match_expired_tests(hidden_before))),
    )


def purge_hidden(services: Services, hidden_before: float) -> PurgeCounts:
    """Delete the items hidden before `hidden_before`.

    Citations hold only ids and are kept, so that a purged ticket's comments can be retracted if it is restored.
    """
    counts = count_purgeable(services, hidden_before)
    for retraction in _list_expired_retractions(services, hidden_before):
        comment_row = services.database.unfiltered.get(CommentRow, (retraction.target, retraction.marker))
        if retraction.marker == TESTS_MARKER and (comment_row is None or is_retracted(comment_row)):
            origin = get_generated_origin(retraction.target.removeprefix("issue:"))
            services.database.execute(delete(ItemRow).filter_by(origin=origin))
        delete_retraction(services, retraction.target, retraction.marker)
    if counts.tests:
        _purge_tests(services, hidden_before)
    if counts.tickets or counts.pages:
        _purge_issues_and_sources(services, hidden_before)
    if counts.tickets or counts.pages or counts.tests:
        services.database.set_value(LAST_PURGE_KEY, time.time())
    _purge_unpaired_containers(services, hidden_before)
    return counts


def delete_hidden_containers(services: Services) -> None:
    """Delete hidden containers, so that each configured key resolves to the project or space that now has it."""
    is_hidden = ContainerRow.hidden_since.is_not(None)
    for key in services.database.fetch_all(select(ContainerRow.key).filter_by(kind="project").where(is_hidden)):
        _purge_project(services, key)
    services.database.execute(delete(ContainerRow).where(is_hidden))


def _match_expired_issues(hidden_before: float) -> ColumnElement[bool]:
    return (IssueRow.hidden_since < hidden_before) & IssueRow.id.not_in(_select_returning("ticket"))


def _match_expired_sources(hidden_before: float) -> ColumnElement[bool]:
    stories = select("issue:" + IssueRow.id).where(_match_expired_issues(hidden_before)).correlate(None)
    pages = (SourceRow.kind != "story") & SourceRow.page_id.not_in(_select_returning("page"))
    return (SourceRow.hidden_since < hidden_before) & (pages | SourceRow.id.in_(stories))


def _match_expired_tests(hidden_before: float) -> ColumnElement[bool]:
    """While the tool fails, it is unknown whether a hidden test has returned."""
    failing = select(AccessProblemRow.subject).filter_by(kind="unknown")
    is_confirmed = ~ToolTestRow.is_due & ("tests:" + ToolTestRow.project).not_in(failing)
    # An Xray test is purged with its issue.
    return (ToolTestRow.hidden_since < hidden_before) & is_confirmed & ToolTestRow.id.not_in(select(IssueRow.id))


def _purge_tests(services: Services, hidden_before: float) -> None:
    """Delete the expired tests, with their copies in resolved alerts and in the records for `undo`."""
    is_expired = _match_expired_tests(hidden_before)
    is_purged = ItemRow.origin.in_(select(TOOL_ORIGIN_PREFIX + ToolTestRow.id).where(is_expired))
    with services.database.begin_transaction() as session:
        keys = set(session.scalars(select(ItemRow.id).where(is_purged)))
        for record in session.scalars(select(AppliedProposalRow).where(AppliedProposalRow.tests != ())):
            record.tests = tuple(write for write in record.tests if write.name not in keys)
        for alert in session.scalars(select(AlertRow).where(AlertRow.state != "open")):
            updates = tuple(entry for entry in alert.findings.test_updates if entry.test not in keys)
            alert.findings = replace(alert.findings, test_updates=updates)
    services.database.execute(
        delete(LinkRow).where(LinkRow.item.in_(select(ItemRow.id).where(is_purged))),
        delete(ItemRow).where(is_purged),
        delete(ToolTestRow).where(is_expired),
        delete(ModelReplyRow),
    )


def _select_returning(kind: JobKind) -> Select[str]:
    """Select the items that a sync has found again and whose jobs have not run yet."""
    return (
        select(JobRow.item).filter_by(kind=kind, cause="sync").where(JobRow.state.in_(("waiting", "queued", "later")))
    )


def _list_expired_retractions(services: Services, created_before: float) -> list[RetractionRow]:
    """Return the retractions created before `created_before`, except those caused only by unknown access."""
    expired = []
    for retraction in services.database.fetch_all(select(RetractionRow).where(RetractionRow.created < created_before)):
        row = services.database.get(IssueRow, retraction.target.removeprefix("issue:"))
        cited = disclosure.get_citations(services, retraction.target).get(RETRACTED_PREFIX + retraction.marker, {})
        if not disclosure.was_last_accessible(
            services, services.settings.get_pairing(row.project) if row else None, cited
        ):
            expired.append(retraction)
    return expired


def _purge_issues_and_sources(services: Services, hidden_before: float) -> None:
    issues = select(IssueRow.id).where(_match_expired_issues(hidden_before))
    issue_targets = select("issue:" + IssueRow.id).where(_match_expired_issues(hidden_before))
    sources = select(SourceRow.id).where(_match_expired_sources(hidden_before))
    page_targets, origins = (
        select(prefix + SourceRow.id).where(_match_expired_sources(hidden_before)) for prefix in ("page:", "source:")
    )
    is_purged = ItemRow.issue_id.in_(issues) | ItemRow.page_id.in_(sources) | ItemRow.origin.in_(origins)
    items = select(ItemRow.id).where(is_purged)
    services.database.execute(
        delete(LinkRow).where(LinkRow.item.in_(items) | LinkRow.source.in_(items) | LinkRow.source.in_(sources)),
        delete(ItemRow).where(is_purged),
        delete(ToolTestRow).where(ToolTestRow.id.in_(issues)),
        *(delete(table).where(table.issue_id.in_(issues)) for table in (AlertRow, MissedEditRow)),
        update(CommentRow).where(CommentRow.target.in_(issue_targets)).values(html="", proposal=None),
        delete(CommentRow).where(CommentRow.target.in_(page_targets)),
        delete(RetractionRow).where(RetractionRow.target.in_(issue_targets)),
        delete(KeyValueRow).where(KeyValueRow.name.in_(select("alerts at pause:" + issues.subquery().c.id))),
        delete(AccessProblemRow).where(AccessProblemRow.subject.in_(issue_targets.union(page_targets))),
        delete(SourceRow).where(_match_expired_sources(hidden_before)),
        delete(IssueRow).where(_match_expired_issues(hidden_before)),
        # Cached replies may contain the purged text, and they are not indexed by source.
        delete(ModelReplyRow),
    )


def _purge_unpaired_containers(services: Services, hidden_before: float) -> None:
    paired = {"project": list(services.projects), "space": services.settings.spaces}
    for row in services.database.fetch_all(select(ContainerRow).where(ContainerRow.hidden_since < hidden_before)):
        if row.kind == "project":
            _purge_project(services, row.key)
        if row.key not in paired[row.kind]:
            services.database.execute(delete(ContainerRow).filter_by(kind=row.kind, key=row.key))


def _purge_project(services: Services, key: str) -> None:
    """Delete the derived data of project `key`. If it becomes visible again, it is loaded as a new project."""
    tables = (ItemRow, AlertRow, EditOutcomeRow, LinkRow, RuleRow, RuleDecisionRow, MissedEditRow, ToolTestRow)
    services.database.execute(
        delete(AccessProblemRow).filter_by(subject=f"tests:{key}"),
        *(delete(table).filter_by(project=key) for table in tables),
        delete(KeyValueRow).where(KeyValueRow.name.endswith(f":{key}", autoescape=True)),
    )
