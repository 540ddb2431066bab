"""Assesses stored alerts again after an edit, an undo, or the return of a hidden item."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select

from agents.impact.records import Assessment
from bot.comments import disclosure
from bot.comments.threads import TicketThread
from bot.core.job_context import JobContext
from bot.core.project_cache import ProjectView
from bot.core.services import Services
from bot.services import finding_routing, impact
from bot.services.alert_closure import attribute_closure
from bot.services.edit_assessment import assess_revisions
from bot.store.tables import AlertRow, AppliedProposalRow, LinkCorrectionRow, RevisionRow, SourceRow

MAX_INTERMEDIATE_REVISIONS = 10


def reassess_alert(context: JobContext, thread: TicketThread, alert: AlertRow, source: SourceRow) -> None:
    """Reassess `alert`, because an edit of the ticket or its tests may have resolved some or all findings."""
    services, pairing = context.services, thread.pairing
    previous_state = (alert.state, alert.judged, alert.pending_items)
    correction = services.database.get(LinkCorrectionRow, (alert.issue_id, source.page_id))
    if correction and not correction.linked:
        alert.state, alert.pending_items = "withdrawn", ()
        alert.findings = replace(finding_routing.drop_findings(alert.findings), resolved=())
    elif not disclosure.is_allowed(services, pairing, cite_source(source, quoted=False)):
        if alert.state == "open":
            alert.pending_items = (*alert.pending_items, *finding_routing.get_item_keys(alert.findings))
            alert.state, alert.findings = "withdrawn", finding_routing.drop_findings(alert.findings)
    else:
        with context.open_project(pairing.project) as view:
            if _is_covered_by_older_alert(services, alert):
                impact.set_findings(services, alert, None, view, closed_as="replaced")
            elif not view.metadata.keys().isdisjoint(alert.pending_items):
                _reassess_returned_items(context, view, alert, source)
            if (
                alert.state in impact.ACTIVE_STATES
                and impact.compute_inputs_digest(services, view, alert.findings) != alert.judged
            ):
                _reassess_edited_items(context, view, alert, source)
        if previous_state[0] == "shipped" and alert.state in impact.ACTIVE_STATES and not thread.issue.ticket.done:
            alert.state = "open"
    if (alert.state, alert.judged, alert.pending_items) != previous_state:
        if alert.state != previous_state[0] and alert.state not in impact.ACTIVE_STATES:
            attribute_closure(thread, alert, is_unlinked=bool(correction and not correction.linked))
        services.database.save(alert)
        if source.page_id and alert.state != previous_state[0]:
            services.inbox.add(
                "page", [source.page_id], cause="an alert changed", debounce_seconds=services.settings.quiet_seconds
            )


def reopen_after_undo(context: JobContext, thread: TicketThread) -> None:
    """Reopen the alerts that an undone proposal had resolved, if the restored text contradicts their source."""
    services, issue = context.services, thread.issue
    undone = select(AppliedProposalRow.original).where(
        AppliedProposalRow.issue_id == issue.id, AppliedProposalRow.undone_by != ""
    )
    if not any(
        original and original.items() <= issue.fields.items() for original in services.database.fetch_all(undone)
    ):
        return
    mark_resolved_alerts_pending(services, issue.id, issue.ticket.key, ("agrees",))


def mark_resolved_alerts_pending(services: Services, issue_id: str, key: str, states: Sequence[str]) -> None:
    """Have the ticket's newest alert of each source and each of `states` assessed again, after an undo."""
    query = select(AlertRow).filter_by(issue_id=issue_id).where(AlertRow.state.in_(states)).order_by(AlertRow.id)
    alerts = {(alert.source_id, alert.state): alert for alert in services.database.unfiltered.fetch_all(query)}
    for alert in alerts.values():
        # Pending, and not assessed here, because the source may be hidden now.
        alert.pending_items = (*alert.pending_items, key)
    services.database.save(*alerts.values())


def queue_test_alerts(services: Services, project: str, source_id: str) -> None:
    """Have the active alerts of `source_id` that propose tests reassessed, after a decision on a rule."""
    query = select(AlertRow).filter_by(project=project, source_id=source_id)
    query = query.where(AlertRow.state.in_(impact.ACTIVE_STATES), AlertRow.issue_id != finding_routing.NO_ISSUE)
    alerts = [alert for alert in services.database.fetch_all(query) if alert.findings.test_updates]
    for alert in alerts:
        alert.judged = ""
        alert.pending_items = (*alert.pending_items, *finding_routing.get_item_keys(alert.findings))
    services.database.save(*alerts)
    services.inbox.add("ticket", [alert.issue_id for alert in alerts], cause="a rule was rejected or restored")


def queue_pending_alerts(services: Services, source_ids: list[str]) -> None:
    """Queue the tickets whose alerts on `source_ids` wait for a reassessment."""
    is_pending = AlertRow.source_id.in_(source_ids) & (AlertRow.pending_items != ()) & (AlertRow.state == "agrees")
    issue_ids = services.database.fetch_all(select(AlertRow.issue_id).where(is_pending))
    services.inbox.add("ticket", issue_ids, cause="an alert is due to be assessed again")


def _reassess_edited_items(context: JobContext, view: ProjectView, alert: AlertRow, source: SourceRow) -> None:
    previous, revision = alert.findings, max(alert.revision, source.assessed)
    keys = finding_routing.get_item_keys(previous)
    # Text that equals a proposal was checked when it was proposed. An empty `judged` means that its source changed.
    fulfilled_keys = finding_routing.list_fulfilled_keys(previous, view) if alert.judged else set()
    open_keys = [key for key in keys if key not in fulfilled_keys]
    adds_tests = any(not update.test for update in previous.test_updates)
    assessment = Assessment()
    if open_keys or adds_tests:
        assessment = assess_revisions(
            context, view, source, alert.baseline, revision, None if adds_tests else open_keys
        )
    is_visible = view.metadata.keys() >= set(keys)
    if previous.by_model and context.model and assessment.changes and not assessment.by_model:
        context.add_note("The model failed, so an alert of its own stays as it is.")
        if assessment.model_pending:
            context.schedule_model_retry("ticket", alert.issue_id)
        if is_visible and view.items.index.texts.keys() >= set(previous.context_items):
            return
    findings = finding_routing.filter_remaining_findings(previous, assessment, fulfilled_keys)
    if open_keys and not finding_routing.has_proposal(findings) and _replace_alert(context, view, alert, source):
        return
    findings = findings and finding_routing.add_resolved_findings(findings, previous, view)
    impact.set_findings(context.services, alert, findings, view, closed_as="agrees" if is_visible else "withdrawn")


def _replace_alert(context: JobContext, view: ProjectView, alert: AlertRow, source: SourceRow) -> bool:
    """Replace `alert` if its items were edited to match a revision between its baseline and the current one."""
    keys, revision = finding_routing.get_item_keys(alert.findings), max(alert.revision, source.assessed)
    query = select(RevisionRow.number).filter_by(source_id=source.id).where(RevisionRow.assessed_at.is_not(None))
    query = query.where(RevisionRow.number > alert.baseline, RevisionRow.number < revision)
    query = query.order_by(RevisionRow.number.desc()).limit(MAX_INTERMEDIATE_REVISIONS)
    for baseline in context.services.database.fetch_all(query):
        assessment = assess_revisions(context, view, source, baseline, revision, keys, uses_model=False)
        findings = finding_routing.filter_remaining_findings(alert.findings, assessment)
        if finding_routing.has_proposal(findings):
            successor = AlertRow(project=alert.project, source_id=source.id, issue_id=alert.issue_id, state=alert.state)
            successor.baseline, successor.revision = baseline, revision
            impact.set_findings(context.services, successor, findings, view, closed_as="withdrawn")
            impact.set_findings(context.services, alert, None, view, closed_as="replaced")
            context.services.database.save(alert, successor)
            return True
    return False


def _reassess_returned_items(context: JobContext, view: ProjectView, alert: AlertRow, source: SourceRow) -> None:
    """Assess the edit for the whole ticket again. After a newer alert, only its own proposals reopen `alert`."""
    newer = select(AlertRow.id).filter_by(issue_id=alert.issue_id, source_id=source.id).where(AlertRow.id > alert.id)
    has_newer_alert = context.services.database.fetch_first(newer)
    findings = None
    if alert.state == "agrees" or not has_newer_alert:
        assessment = assess_revisions(context, view, source, alert.baseline, max(alert.revision, source.assessed))
        findings = finding_routing.group_by_issue(assessment, view, source).get(alert.issue_id)
    if has_newer_alert and not _has_proposal_for_same_text(findings, alert.findings):
        alert.pending_items = ()
        return
    closed_as = "withdrawn" if alert.state in impact.ACTIVE_STATES else alert.state
    if alert.state not in impact.ACTIVE_STATES:
        alert.state, alert.revision = "open", max(alert.revision, source.assessed)
    impact.set_findings(context.services, alert, findings, view, closed_as=closed_as)


def _has_proposal_for_same_text(findings: Assessment | None, previous: Assessment) -> bool:
    """Return whether `findings` have a proposal for a change of the same old text as one in `previous`."""
    if findings is None:
        return False
    old_texts = {change.before for change in previous.changes}
    change_ids = {change.id for change in findings.changes if change.before in old_texts}
    impacts = [entry for entry in findings.impacts if entry.change in change_ids and entry.confidence == "high"]
    updates = [entry for entry in findings.test_updates if not change_ids.isdisjoint(entry.changes)]
    return bool(impacts) or finding_routing.has_proposal(Assessment(test_updates=tuple(updates)))


def _is_covered_by_older_alert(services: Services, alert: AlertRow) -> bool:
    """Return whether an alert that an undo has reopened is about the same items and the same new text."""
    query = select(AlertRow.findings).filter_by(issue_id=alert.issue_id, source_id=alert.source_id, state="open")
    return alert.state == "open" and any(
        {change.after for change in alert.findings.changes} <= {change.after for change in older.changes}
        and set(finding_routing.get_item_keys(alert.findings)) <= set(finding_routing.get_item_keys(older))
        for older in services.database.fetch_all(query.where(AlertRow.baseline < alert.baseline))
    )


def cite_source(source: SourceRow, quoted: bool) -> dict[str, bool]:
    return {source.id: True} if source.kind == "story" else disclosure.cite_sources([source.id], quoted)
