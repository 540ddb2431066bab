"""Creates alerts from the edits of a page, attachment or story. Each ticket's job posts its alerts."""

import re
import time
from dataclasses import replace
from datetime import datetime

from sqlalchemy import select

from agents.diff import compute_diff
from agents.impact.records import Assessment, TestUpdate
from bot.core.job_context import JobContext
from bot.core.project_cache import ProjectView
from bot.core.services import Services
from bot.services import finding_routing, moves
from bot.services.alert_closure import find_text_edit, record_closure
from bot.services.edit_assessment import HANDLED_STATES, assess_revisions, list_recent_revisions, load_edit
from bot.services.issue_store import build_story_document, compute_text_digest
from bot.services.rules import load_plan_pages
from bot.store.database import compute_digest
from bot.store.inbox import JobKind
from bot.store.revisions import add_revision, load_revision, mark_assessed
from bot.store.tables import AlertRow, ContainerRow, EditOutcomeRow, ItemRow, MissedEditRow, SourceRow
from config.settings import Pairing
from connectors.atlassian.records import Issue

ACTIVE_STATES = ("open", "held", "shipped", "unplaced")
# The removal of a section waits this many times `quiet_seconds` for its paste on another page, or its undo.
REMOVAL_DELAY_FACTOR = 10


def record_story_edit(services: Services, issue: Issue, previous_item: ItemRow | None, current_item: ItemRow) -> None:
    if not (previous_item and previous_item.ticket and current_item.ticket) or current_item.test or issue.secured:
        return
    source = services.database.get(SourceRow, f"issue:{issue.id}")
    if source is None:
        if previous_item.secured or compute_text_digest(previous_item.ticket) == compute_text_digest(
            current_item.ticket
        ):
            return
        source = SourceRow(id=f"issue:{issue.id}", kind="story", restricted=False)
        add_revision(services.database, source, build_story_document(previous_item.ticket))
    if previous_item.secured or compute_text_digest(previous_item.ticket) != compute_text_digest(current_item.ticket):
        edit = find_text_edit(services, issue.id)
        document = replace(build_story_document(current_item.ticket), modified=edit.created if edit else issue.updated)
        add_revision(services.database, source, replace(document, author=edit.author.display_name if edit else ""))


def process_story_edits(context: JobContext, issue: Issue, pairing: Pairing) -> None:
    if source := context.services.database.get(SourceRow, f"issue:{issue.id}"):
        process_source_edits(context, source, [pairing])


def process_source_edits(context: JobContext, source: SourceRow, pairings: list[Pairing]) -> None:
    database = context.services.database
    if source.restricted:
        return
    if source.kind != "story":
        moves.record_moves(context.services, source, pairings)
    if delay_seconds := _get_removal_delay(context.services, source):
        context.add_note("A section was removed. Its assessment waits a few minutes, in case it is being moved.")
        context.services.inbox.schedule(
            "page", source.page_id, cause="a section was removed", delay_seconds=delay_seconds
        )
        return
    for pairing in pairings:
        container = database.get(ContainerRow, ("project", pairing.project))
        if container and container.hidden_since:
            continue  # the edit is replayed when the project is unhidden
        outcome = database.get(EditOutcomeRow, (source.id, pairing.project))
        missed_edits = database.fetch_all(select(MissedEditRow).filter_by(source_id=source.id, project=pairing.project))
        baselines = [entry.baseline for entry in missed_edits if entry.issue_id == MissedEditRow.ALL_ISSUES]
        if outcome and outcome.findings.model_pending and source.assessed == source.revision:
            baselines.append(outcome.baseline)
        if baselines or missed_edits or source.assessed < source.revision:
            _update_alerts(context, source, pairing, min([source.assessed, *baselines]), missed_edits)
        elif source.kind == "page":
            context.add_note("No new text to compare.")
    if source.assessed < source.revision:
        _queue_origin_alerts(context.services, source)
        mark_assessed(database, source)


def release_held_alerts(services: Services, source_id: str, project: str) -> int:
    """Open the held alerts of `source_id` in `project`, and return their count."""
    held = (AlertRow.source_id == source_id) & (AlertRow.project == project) & (AlertRow.state == "held")
    alerts = services.database.fetch_all(select(AlertRow).where(held))
    for alert in alerts:
        alert.state = "open"
    services.database.save(*alerts)
    services.inbox.add("ticket", [alert.issue_id for alert in alerts], cause="alerts were approved")
    return len(alerts)


def _get_removal_delay(services: Services, source: SourceRow) -> float:
    """Return the seconds to wait if the unassessed edit of a page removes a whole section, and otherwise 0."""
    if source.kind != "page" or source.assessed == source.revision:
        return 0
    old, new = load_edit(services, source, source.assessed, source.revision)
    titles, texts = {section.title for section in new.sections}, {block.text for block in new.blocks}
    if not new.modified or not any(
        section.blocks and section.title not in titles and texts.isdisjoint(block.text for block in section.blocks)
        for section in old.sections
    ):
        return 0
    max_delay = REMOVAL_DELAY_FACTOR * services.settings.quiet_seconds
    delay = datetime.fromisoformat(new.modified).timestamp() + max_delay - time.time()
    return delay if 0 < delay <= max_delay else 0


def _queue_origin_alerts(services: Services, source: SourceRow) -> None:
    """Queue the alerts about text that moved to `source`, since its edit may supersede their wording."""
    origins = [move.origin for move in moves.list_moves(services, source.id) if move.target == source.id]
    query = select(AlertRow).where(AlertRow.source_id.in_(origins), AlertRow.state.in_(ACTIVE_STATES))
    alerts = services.database.fetch_all(query) if origins else []
    for alert in alerts:
        alert.judged = ""
    services.database.save(*alerts)
    services.inbox.add("ticket", [alert.issue_id for alert in alerts if alert.issue_id], cause="moved text changed")


def _update_alerts(
    context: JobContext, source: SourceRow, pairing: Pairing, baseline: int, missed_edits: list[MissedEditRow]
) -> None:
    services = context.services
    with context.open_project(pairing.project) as view:
        assessment = _assess_latest_edit(context, view, source, baseline)
        alerts = _reconcile_stored_alerts(context, view, source, baseline, assessment, missed_edits)
        suspects = finding_routing.list_unalerted_suspects(assessment, view, alerts)
    held_alerts = [alert for alert in alerts if alert.state == "held"]
    if len(held_alerts) <= pairing.max_alerts:
        for alert in held_alerts:
            alert.state = "open"
    outcome = services.database.get(EditOutcomeRow, (source.id, pairing.project))
    with services.database.begin_transaction() as session:
        session.add_all(alerts)
        for entry in missed_edits:
            session.delete(entry)
        # A cosmetic edit keeps the previous outcome, unless it is that outcome's edit and was assessed again.
        if assessment.changes or assessment.is_revert or (outcome and outcome.baseline >= baseline):
            findings = replace(assessment, impacts=(), test_updates=(), context_items=(), suspected_changes=suspects)
            key = {"source_id": source.id, "project": pairing.project}
            session.merge(EditOutcomeRow(**key, baseline=baseline, revision=source.revision, findings=findings))
    issue_ids = [alert.issue_id for alert in alerts if alert.state != "held" and alert.issue_id]
    services.inbox.add("ticket", issue_ids, cause=f"{source.kind} changed")
    _add_assessment_notes(context, source, assessment, alerts)


def _assess_latest_edit(context: JobContext, view: ProjectView, source: SourceRow, baseline: int) -> Assessment:
    """Assess the edit. A revert concerns only the items that may have followed the reverted text."""
    services = context.services
    assessment = assess_revisions(context, view, source, baseline, source.revision)
    old, new = (load_revision(services.database, source.id, number).text for number in (baseline, source.revision))
    if (
        _is_cosmetic(assessment)
        or old == new
        or all(new != entry.text for entry in list_recent_revisions(services, source, baseline))
    ):
        return assessment
    closed = select(AlertRow.findings).filter_by(source_id=source.id, project=view.pairing.project, revision=baseline)
    closed_findings = services.database.fetch_all(closed.where(AlertRow.state.in_(HANDLED_STATES)))
    keys = {key for findings in closed_findings for key in finding_routing.get_item_keys(findings)}
    return replace(
        assessment,
        impacts=tuple(e for e in assessment.impacts if e.confidence == "high" or e.ticket in keys),
        test_updates=tuple(e for e in assessment.test_updates if e.test and (e.confidence == "high" or e.test in keys)),
        gaps=(),
        to_review=(),
        is_revert=True,
    )


def _is_cosmetic(assessment: Assessment) -> bool:
    return not assessment.changes and all(edit.reason != "revert" for edit in assessment.ignored)


def _reconcile_stored_alerts(
    context: JobContext,
    view: ProjectView,
    source: SourceRow,
    baseline: int,
    assessment: Assessment,
    missed_edits: list[MissedEditRow],
) -> list[AlertRow]:
    """Return the active alerts of `source`, updated or closed, and the new ones. The caller saves them."""
    services, project = context.services, view.pairing.project
    latest_findings = finding_routing.group_by_issue(assessment, view, source)
    findings_by_baseline = {baseline: latest_findings}
    change_ids_by_baseline: dict[int, set[str]] = {}

    def get_findings(number: int) -> dict[str, Assessment]:
        if number not in findings_by_baseline:
            older = assess_revisions(context, view, source, number, source.revision)
            findings_by_baseline[number] = finding_routing.group_by_issue(older, view, source)
        return findings_by_baseline[number]

    def has_same_changes(alert: AlertRow) -> bool:
        if alert.baseline not in change_ids_by_baseline:
            diff = compute_diff(*load_edit(services, source, alert.baseline, source.revision))
            change_ids_by_baseline[alert.baseline] = {change.id for change in diff.changes}
        return all(change.id in change_ids_by_baseline[alert.baseline] for change in alert.findings.changes)

    stored_alerts = services.database.fetch_all(
        select(AlertRow)
        .filter_by(source_id=source.id, project=project)
        .where(AlertRow.state.in_(ACTIVE_STATES) | (AlertRow.revision == source.revision))
    )
    alerts = [alert for alert in stored_alerts if alert.state in ACTIVE_STATES]
    handled_issue_ids = {alert.issue_id for alert in stored_alerts}
    baseline_by_issue = dict.fromkeys(latest_findings, baseline)
    baseline_by_issue |= {e.issue_id: e.baseline for e in missed_edits if e.issue_id in get_findings(e.baseline)}
    is_cosmetic = _is_cosmetic(assessment) and not missed_edits
    # An alert covers all edits since its own baseline, the revision that its ticket was written for.
    for alert in alerts:
        is_concerned = alert.issue_id in baseline_by_issue or alert.baseline == baseline
        if is_cosmetic or not (is_concerned or alert.findings.model_pending or not has_same_changes(alert)):
            continue  # neither the alert nor its revision changes, and the model is not asked again
        findings = get_findings(alert.baseline).get(alert.issue_id)
        if findings and _has_same_findings(findings, alert.findings):
            continue
        if not findings and alert.findings.by_model and assessment.model_pending and has_same_changes(alert):
            continue  # code alone cannot withdraw what the model found
        previous_revision, alert.revision = alert.revision, source.revision
        set_findings(services, alert, findings, view, closed_as="withdrawn")
        if not findings:
            alert.findings = replace(alert.findings, changes_revision=previous_revision)
            record_closure(alert, "withdrawn", load_revision(services.database, source.id, source.revision).author)
        if not findings and finding_routing.has_proposal(latest_findings.get(alert.issue_id)):
            handled_issue_ids.discard(alert.issue_id)  # the ticket had followed the previous revision
    for issue_id in baseline_by_issue.keys() - handled_issue_ids:
        findings = get_findings(baseline_by_issue[issue_id])[issue_id]
        if source.kind != "story" or not _is_already_alerted(services, issue_id, findings):
            alert = AlertRow(project=project, source_id=source.id, issue_id=issue_id, state="held")
            alert.baseline, alert.revision = baseline_by_issue[issue_id], source.revision
            set_findings(services, alert, findings, view, closed_as="withdrawn")
            alerts.append(alert)
    return alerts


def compute_inputs_digest(services: Services, view: ProjectView, findings: Assessment) -> str:
    """Return a digest of the items and test plans that `findings` depend on, to detect when to reassess."""
    plans = (
        [(plan.id, plan.version) for plan in load_plan_pages(services, view.pairing)] if findings.test_updates else []
    )
    hidden_keys = [key for key in findings.context_items if key not in view.items.index.texts]
    return compute_digest(view.compute_items_digest(finding_routing.get_item_keys(findings)), plans, *hidden_keys)


def set_findings(
    services: Services, alert: AlertRow, findings: Assessment | None, view: ProjectView, *, closed_as: str
) -> None:
    previous = alert.findings or Assessment()
    if absent := {*finding_routing.get_item_keys(previous), *(alert.pending_items or ())} - view.metadata.keys():
        hidden = select(ItemRow.id).where(ItemRow.project == alert.project, ItemRow.id.in_(absent)).order_by(ItemRow.id)
        alert.pending_items = tuple(services.database.unfiltered.fetch_all(hidden))
    else:
        alert.pending_items = ()
    if findings:
        alert.findings = finding_routing.merge_resolved_findings(findings, previous)
    elif closed_as != "agrees":  # a resolved alert keeps its findings, which link its items to the changed blocks
        alert.findings = finding_routing.drop_findings(previous)
    alert.judged = compute_inputs_digest(services, view, alert.findings)
    tickets = [
        view.items.tickets.get(impact.ticket) or view.secured_items.tickets.get(impact.ticket)
        for impact in alert.findings.impacts
    ]
    if findings is None:
        alert.state = closed_as
    elif alert.issue_id == finding_routing.NO_ISSUE:
        alert.state = "unplaced"
    elif alert.state != "open" and not findings.test_updates and all(ticket and ticket.done for ticket in tickets):
        alert.state = "shipped"
    elif alert.state == "shipped":
        alert.state = "held"


def _has_same_findings(first: Assessment, second: Assessment) -> bool:
    wordings = [[(change.before, change.after) for change in entry.changes] for entry in (first, second)]
    return (first.impacts, first.test_updates, wordings[0]) == (second.impacts, second.test_updates, wordings[1])


def _is_already_alerted(services: Services, issue_id: str, findings: Assessment) -> bool:
    """Return whether active alerts have all test updates of `findings`, as when a story is edited to match a page."""
    active_findings = services.database.fetch_all(
        select(AlertRow.findings).where(AlertRow.issue_id == issue_id, AlertRow.state.in_(ACTIVE_STATES))
    )
    alerted = [entry for earlier in active_findings for entry in earlier.test_updates]

    def is_equivalent(update: TestUpdate, other: TestUpdate) -> bool:
        if update.by_model:  # its wording varies
            return set(re.findall(r"\d+", update.text)) == set(re.findall(r"\d+", other.text))
        return update.action == "review" or update.text == other.text

    return all(
        any(update.test == other.test and is_equivalent(update, other) for other in alerted)
        for update in findings.test_updates
    )


def _add_assessment_notes(
    context: JobContext, source: SourceRow, assessment: Assessment, alerts: list[AlertRow]
) -> None:
    if assessment.changes:
        states = [alert.state for alert in alerts]
        held = f", {states.count('held')} held for approval" if "held" in states else ""
        context.add_note(
            f"{len(assessment.changes)} change(s) of the {source.kind}: {states.count('open')} open alert(s){held}."
        )
    elif source.kind != "story":
        context.add_note(f"The edit of the {source.kind} changes no meaning, so nobody is alerted.")
    if context.model and assessment.changes and not (assessment.by_model or assessment.model_pending):
        context.add_note("The model's replies were unusable, so the edit was assessed without it.")
    if assessment.model_pending:
        context.add_note("The model was not available; its part follows later.")
        kind: JobKind = "ticket" if source.kind == "story" else "page"
        item = source.page_id or source.id.removeprefix("issue:")
        context.schedule_model_retry(kind, item)
