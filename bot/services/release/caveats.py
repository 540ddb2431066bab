"""Lists what a report did not assess. A caveat holds counts, and never a title or text."""

import time
from collections.abc import Iterator, Sequence

from sqlalchemy import select

from bot.messages.counts import format_count
from bot.messages.release import format_time
from bot.reports.release_records import Caveat, ReportStory
from bot.services.coverage import find_traced_sources
from bot.services.purging import LAST_PURGE_KEY
from bot.services.release.history import History
from bot.services.release.project_data import ProjectData
from bot.services.release.scope import Period, Scope
from bot.store.tables import (
    AccessProblemRow,
    AlertRow,
    ContainerRow,
    EditOutcomeRow,
    IssueRow,
    ItemRow,
    JobRow,
    LinkRow,
    SourceRow,
)

MAX_MISSED_POLLS = 3
_AGE_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def iter_history_caveats(data: ProjectData, period: Period, history: History) -> Iterator[Caveat]:
    if period.start < period.loaded:
        yield Caveat(
            f"History is missing before the first load on {format_time(period.loaded)}: "
            "earlier edits of stories, and earlier alerts, are unknown."
        )
    if period.start < period.upgraded:
        yield Caveat(
            f"History is incomplete before the upgrade on {format_time(period.upgraded)}: edits of stories may be "
            "missing, and who closed an alert, and when, is unknown."
        )
    if count := len(history.incomplete_ids):
        yield Caveat(
            f"History is missing for {format_count(count, 'page')}: the version at the start of the period is not "
            "stored. Only the changes since the oldest stored version are listed, and there may be more."
        )
    if (purged := float(data.database.get_value(LAST_PURGE_KEY) or 0)) > period.start:
        text = f"History has expired: deleted items were purged with their alerts, last on {format_time(purged)}."
        yield Caveat(text, prevents_ready=False)
    if period.baseline:
        stored_ids = set(data.database.unfiltered.fetch_all(select(SourceRow.id)))
        if count := sum(not key.startswith("issue:") for key in period.baseline.revisions.keys() - stored_ids):
            yield Caveat(f"Deleted and purged, so not compared: {format_count(count, 'page')} of the baseline.", True)


def iter_judgement_caveats(data: ProjectData, scope: Scope, stories: Sequence[ReportStory]) -> Iterator[Caveat]:
    if not data.services.settings.language_model:
        yield Caveat(
            "No language model is set: stories and changes were checked by rules only, which can show a defect "
            "but not that there is none."
        )
    else:
        outcomes = data.database.fetch_all(select(EditOutcomeRow).filter_by(project=data.pairing.project))
        findings = (outcome.findings for outcome in outcomes if outcome.source_id in scope.source_ids)
        if count := sum(bool(entry.model_pending or entry.to_review) for entry in findings):
            edited = format_count(count, "page or story", "pages or stories")
            yield Caveat(f"The model has not judged all of the last edit of {edited}.")
        if count := sum(story.check == "reviewed" and not story.defects for story in stories):
            yield Caveat(f"Reviewed with some INVEST letters not assessed: {format_count(count, 'story', 'stories')}.")
    if count := sum(story.check == "wording" for story in stories):
        yield Caveat(
            f"No current review of {format_count(count, 'open story', 'open stories')}: only the wording was checked, "
            "not conflicts with pages or other stories. The comment “storytrace review” starts one."
        )
    page_ids = {source_id for source_id in scope.source_ids if data.sources[source_id].kind != "story"}
    if not page_ids:
        yield Caveat("No page is linked to these tickets, so no page was compared.")
    if count := len(page_ids - find_traced_sources(data.database, page_ids)):
        yield Caveat(f"The links of {format_count(count, 'page')} are out of date, so tests may be missing here.")
    sources = [data.sources[source_id] for source_id in scope.source_ids]
    if count := sum(source.assessed < source.revision for source in sources):
        yield Caveat(f"The last edit of {format_count(count, 'page or story', 'pages or stories')} has no alerts yet.")
    if count := sum(bool(data.load_revision(key, data.sources[key].revision).notes) for key in page_ids):
        yield Caveat(f"Parts of {format_count(count, 'page')} could not be read.")


def iter_visibility_caveats(data: ProjectData, scope: Scope, epic_key: str) -> Iterator[Caveat]:
    """Count what was left out. This reads hidden rows, but only their ids."""
    reader, project = data.database.unfiltered, data.pairing.project
    issues = reader.fetch_rows(
        select(IssueRow.id, IssueRow.key, IssueRow.project, IssueRow.secured, IssueRow.paused, IssueRow.hidden_since)
    )
    is_closed = SourceRow.restricted | SourceRow.hidden_since.is_not(None)
    closed_sources = select(SourceRow.id).where(SourceRow.space.in_(data.pairing.spaces), is_closed)
    is_excluded_issue = IssueRow.secured | IssueRow.hidden_since.is_not(None) | (IssueRow.project != project)
    is_excluded_link = LinkRow.source.in_(closed_sources) | LinkRow.item.in_(
        select(IssueRow.key).where(is_excluded_issue)
    )
    links = reader.fetch_rows(select(LinkRow.source, LinkRow.item).where(LinkRow.project == project, is_excluded_link))
    related_keys = {key for source, key in links if source in scope.keys}
    if epic_key:
        others = select(ItemRow.id, ItemRow.ticket).where(ItemRow.ticket.is_not(None), ItemRow.test.is_(None))
        is_excluded = ItemRow.secured | (ItemRow.project != project)
        related_keys |= {key for key, ticket in reader.fetch_rows(others.where(is_excluded)) if ticket.epic == epic_key}
    secured_tests = select(ItemRow.id, ItemRow.test).where(ItemRow.secured, ItemRow.test.is_not(None))
    related_keys |= {key for key, test in reader.fetch_rows(secured_tests) if scope.keys.intersection(test.verifies)}
    rows = [
        row
        for row in issues
        if row.id in scope.issue_ids or row.key in related_keys or (scope.is_whole_project and row.project == project)
    ]
    own_rows = [row for row in rows if row.project == project]
    foreign_count = len(scope.issue_ids.union(row.id for row in rows)) - len(own_rows)
    for count, description in (
        (sum(row.secured and not row.hidden_since for row in own_rows), "with a security level"),
        (sum(bool(row.hidden_since) for row in own_rows), "deleted or hidden from the bot"),
        (foreign_count, f"outside {project} or not loaded yet"),
    ):
        if count:
            yield Caveat(f"Left out: {format_count(count, 'ticket')} {description}.", is_private=True)
    if count := sum(row.paused and row.key in scope.keys and row.project == project for row in issues):
        yield Caveat(f"The bot is paused on {format_count(count, 'ticket')}, so edits there are not assessed.")

    closed_ids = set(reader.fetch_all(closed_sources))
    alerted = reader.fetch_rows(select(AlertRow.source_id, AlertRow.issue_id).filter_by(project=project))
    linked_ids = {source for source, key in links if key in scope.keys}
    linked_ids |= {source_id for source_id, issue_id in alerted if issue_id in scope.issue_ids}
    linked_ids |= {
        reference.target
        for key in scope.keys & data.tickets.keys()
        for reference in data.tickets[key].references
        if reference.kind == "page_id"
    }
    if count := len(closed_ids & linked_ids):
        text = f"Left out: {format_count(count, 'restricted, hidden or deleted page')} that these tickets rest on."
        yield Caveat(text, is_private=True)
    if count := len(closed_ids - linked_ids):
        text = f"Left out: {format_count(count, 'restricted, hidden or deleted page')} with no known link to the scope."
        yield Caveat(text, is_private=True, prevents_ready=False)


def iter_freshness_caveats(data: ProjectData, scope: Scope, running_issue_id: str) -> Iterator[Caveat]:
    """`running_issue_id` is the ticket whose job builds the report, and therefore is not pending."""
    database, pairing = data.database, data.pairing
    other_ids = {
        issue_id
        for issue_id, key in database.fetch_rows(select(IssueRow.id, IssueRow.key))
        if key not in scope.keys or issue_id == running_issue_id
    }
    jobs = select(JobRow.kind, JobRow.item).where(JobRow.state.in_(("waiting", "queued", "later", "failed")))
    pending = [
        job
        for job in database.fetch_rows(jobs.where(JobRow.kind.not_in(("poll", "index", "clean"))).distinct())
        if job.kind == "page" or job.item.removeprefix("issue:") not in other_ids
    ]
    if pending:
        yield Caveat(
            f"{format_count(len(pending), 'job is', 'jobs are')} pending or failed, so recent edits may be missing."
        )

    names = [("project", pairing.project), *(("space", key) for key in pairing.spaces)]
    other_subjects = {f"issue:{issue_id}" for issue_id in other_ids} | {
        f"page:{page_id}" for page_id in database.fetch_all(select(SourceRow.id)) if page_id not in scope.source_ids
    }
    other_subjects |= {
        f"{row.kind}:{row.key}" for row in database.fetch_all(select(ContainerRow)) if (row.kind, row.key) not in names
    }
    if count := len(set(database.fetch_all(select(AccessProblemRow.subject))) - other_subjects):
        yield Caveat(
            f"Unreadable or out of reach: {format_count(count, 'site, page or ticket', 'sites, pages or tickets')}."
        )

    containers = [database.get(ContainerRow, name) for name in names]
    if any(container is None or container.hidden_since for container in containers):
        yield Caveat("The project or one of its spaces is gone or hidden from the bot.")
    cursors = (database.get_value(f"polled:{row.kind} {row.remote_id}") for row in containers if row)
    polled = min((float(cursor or database.get_value("polled") or 0) for cursor in cursors), default=0)
    age_seconds = time.time() - polled
    is_overdue = age_seconds > MAX_MISSED_POLLS * data.services.settings.poll_seconds
    age = next((format_count(int(age_seconds // size), unit) for unit, size in _AGE_UNITS if age_seconds >= size), "")
    consequence = (
        "Later edits are missing: start the bot."
        if is_overdue
        else "Later edits count only if a webhook reported them."
    )
    text = f"The last sync was {age or 'less than a minute'} ago. {consequence}"
    yield Caveat(text, prevents_ready=is_overdue, is_routine=not is_overdue)


def iter_scope_caveats(other_change_count: int, unlinked_page_count: int) -> Iterator[Caveat]:
    if other_change_count:
        changes = format_count(other_change_count, "changed requirement")
        yield Caveat(
            f"Outside this scope: {changes} on the same pages, linked only to other tickets.", prevents_ready=False
        )
    if unlinked_page_count:
        pages = format_count(unlinked_page_count, "edited page")
        yield Caveat(f"Outside this scope: {pages} with no link to these tickets.", prevents_ready=False)
