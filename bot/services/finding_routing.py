"""Routes each finding of an assessment to the ticket on which it is posted."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from agents.impact.item_fields import compute_item_digest
from agents.impact.records import Assessment, Impact, ResolvedFinding, TestUpdate
from bot.core.project_cache import ProjectView
from bot.store.items import get_original_key
from bot.store.tables import AlertRow, SourceRow

NO_ISSUE = ""


def group_by_issue(assessment: Assessment, view: ProjectView, source: SourceRow) -> dict[str, Assessment]:
    """Split the findings that merit an alert by issue id. Test updates with no target ticket are under NO_ISSUE."""
    assessment = replace(
        assessment,
        impacts=tuple(impact for impact in assessment.impacts if not impact.report_only),
        test_updates=tuple(update for update in assessment.test_updates if not update.report_only),
    )
    fallback_issue_id = source.id.removeprefix("issue:") if source.kind == "story" else NO_ISSUE
    impacts: dict[str, list[Impact]] = {}
    updates: dict[str, list[TestUpdate]] = {}
    for impact in assessment.impacts:
        impacts.setdefault(_get_issue_id(impact.ticket, view), []).append(impact)
    for update in assessment.test_updates:
        updates.setdefault(_find_target_issue(update, assessment, view) or fallback_issue_id, []).append(update)
    return {
        issue_id: build_partial_assessment(assessment, impacts.get(issue_id, []), updates.get(issue_id, []))
        for issue_id in impacts | updates
    }


def build_partial_assessment(assessment: Assessment, impacts: list[Impact], updates: list[TestUpdate]) -> Assessment:
    change_ids = {impact.change for impact in impacts} | {
        change_id for update in updates for change_id in update.change_ids
    }
    changes = tuple(change for change in assessment.changes if change.id in change_ids)
    by_model = any(entry.by_model for entry in impacts) or any(entry.by_model for entry in updates)
    return Assessment(
        changes,
        tuple(impacts),
        tuple(updates),
        model_pending=assessment.model_pending,
        context_items=assessment.context_items if by_model else (),
        by_model=by_model,
        resolved=assessment.resolved,
    )


def has_proposal(findings: Assessment | None) -> bool:
    """Return whether `findings` have wording or a removal for an existing item."""
    return findings is not None and (
        any(impact.edits for impact in findings.impacts)
        or any(update.action in ("modify", "remove") for update in findings.test_updates)
    )


def list_unalerted_suspects(
    assessment: Assessment, view: ProjectView, alerts: list[AlertRow]
) -> tuple[tuple[str, str], ...]:
    """Return (item key, change id) for the suspects that are in none of `alerts`, except secured ones."""
    alerted_keys = {key for alert in alerts for key in get_item_keys(alert.findings)}
    suspects = {(impact.ticket, impact.change) for impact in assessment.impacts if impact.report_only}
    suspects |= {(u.test, change_id) for u in assessment.test_updates if u.report_only for change_id in u.changes}
    return tuple(sorted(pair for pair in suspects if pair[0] not in alerted_keys and pair[0] in view.items.index.texts))


def add_resolved_findings(findings: Assessment, previous: Assessment, view: ProjectView) -> Assessment:
    """Return `findings` with a record of those in `previous` that an edit of their item has resolved."""
    tests = view.secured_items.tests | view.items.tests
    unedited_keys = {
        update.test
        for update in previous.test_updates
        if update.test in tests and update.before and update.before.text == tests[update.test].text
    }
    changes, remaining = {change.id: change for change in previous.changes}, set(_iter_item_changes(findings))
    resolved = (
        ResolvedFinding(key, changes[change_id])
        for key, change_id in _iter_item_changes(previous)
        if (key, change_id) not in remaining and key not in unedited_keys and (not key or key in view.metadata)
    )
    return replace(findings, resolved=tuple(resolved))


def merge_resolved_findings(findings: Assessment, previous: Assessment) -> Assessment:
    """Return `findings` with the resolved findings of `previous`, except those that apply again."""
    active = set(_iter_item_changes(findings))
    resolved = dict.fromkeys((*previous.resolved, *findings.resolved))
    return replace(findings, resolved=tuple(e for e in resolved if (e.item, e.change.id) not in active))


def drop_findings(findings: Assessment) -> Assessment:
    """Return what a withdrawn alert keeps of `findings`: its changes, and no text of a ticket or test."""
    return Assessment(findings.changes, resolved=findings.resolved, changes_revision=findings.changes_revision)


def list_fulfilled_keys(findings: Assessment, view: ProjectView) -> set[str]:
    """Return the keys of the items that now have exactly the text that `findings` propose."""
    digests = {impact.ticket: impact.expected_digest for impact in findings.impacts}
    digests |= {update.test: update.expected_digest for update in findings.test_updates}
    return {
        key
        for items in (view.items, view.secured_items)
        for key, digest in digests.items()
        if (item := items.tickets.get(key) or items.tests.get(key)) and compute_item_digest(item) == digest
    }


def filter_remaining_findings(
    previous: Assessment, current: Assessment, excluded_keys: Collection[str] = ()
) -> Assessment | None:
    """Return the findings of `current` for the tickets and tests in `previous`, or None if there are none."""
    tickets = {impact.ticket for impact in previous.impacts}.difference(excluded_keys)
    tests = {update.test or update.change for update in previous.test_updates}.difference(excluded_keys)
    siblings = {update.sibling for update in previous.test_updates}
    impacts = [impact for impact in current.impacts if impact.ticket in tickets]
    updates = [
        update
        for update in current.test_updates
        if (update.test or update.change) in tests and (update.test or update.sibling in siblings)
    ]
    return build_partial_assessment(current, impacts, updates) if impacts or updates else None


def get_item_keys(findings: Assessment) -> list[str]:
    """Return the keys of the tickets and tests that `findings` refer to."""
    tests = (update.test or update.sibling for update in findings.test_updates)
    return sorted({*(impact.ticket for impact in findings.impacts), *filter(None, tests)})


def _iter_item_changes(findings: Assessment) -> Iterator[tuple[str, str]]:
    yield from ((impact.ticket, impact.change) for impact in findings.impacts)
    for update in findings.test_updates:
        yield from ((update.test, change_id) for change_id in update.change_ids)


def _find_target_issue(update: TestUpdate, assessment: Assessment, view: ProjectView) -> str:
    """Return the id of the test's issue, else of a story that it verifies, else of one that the change affects."""
    test = view.items.tests.get(update.test or update.sibling)
    stories = [key for key in (test.verifies if test else ()) if key in view.items.tickets]
    stories += [
        impact.ticket
        for impact in assessment.impacts
        if impact.change == update.change and impact.ticket in view.items.tickets
    ]
    stories.sort(key=lambda key: view.items.tickets[key].done)
    secured_stories = [key for key in (test.verifies if test else ()) if key in view.secured_items.tickets]
    candidates = [get_original_key(update.test), *stories, get_original_key(update.sibling), *secured_stories]
    return next(filter(None, (_get_issue_id(key, view) for key in candidates)), NO_ISSUE)


def _get_issue_id(key: str, view: ProjectView) -> str:
    metadata = view.metadata.get(key)
    return metadata.issue_id if metadata and metadata.is_issue else NO_ISSUE
