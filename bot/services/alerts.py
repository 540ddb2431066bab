"""Reconciles a ticket's alert comments and label with its stored alerts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sqlalchemy import select

from agents.impact.records import Impact, TestUpdate
from agents.story.results import ProposedEdit, order_edits
from agents.text.credentials import mask_credentials
from bot.comments.retraction import is_retracted
from bot.comments.threads import TicketThread
from bot.core.job_context import JobContext
from bot.core.services import Services
from bot.messages.impact import EditedSource, build_alert_message
from bot.reports.test_updates import build_updates_workbook
from bot.services import finding_routing, impact
from bot.services.alert_reassessment import cite_source, reassess_alert
from bot.services.issue_store import compute_text_digest, record_action
from bot.services.rules import load_plan_pages
from bot.services.tool_proposals import select_tool_updates
from bot.store.database import compute_digest
from bot.store.proposal import ASSUMPTION_ID, Proposal, add_tests, build_proposal
from bot.store.revisions import load_revision
from bot.store.tables import AlertRow, IssueRow, ItemRow, SourceRow
from bot.store.tool_items import list_quoted_preconditions
from bot.store.visibility import TOOL_ORIGIN_PREFIX
from config.settings import Pairing
from connectors.atlassian.errors import SiteRefusedError
from connectors.message import make_paragraph
from connectors.records import Ticket

# More test updates than this do not fit on a screen, so a workbook is attached.
MAX_UPDATES_WITHOUT_WORKBOOK = 3
ORPHANED_ALERT_NOTICE = (
    "Withdrawn: the bot has lost its record of this alert. If it still applies, a newer alert says so."
)
CLOSING_NOTICES = {
    "agrees": "Resolved: the text here agrees with the specification again.",
    "withdrawn": "Withdrawn: the change that this alert was about no longer affects this ticket.",
    "replaced": "Replaced: the text here fits another version of the specification. See the open alert.",
    "done": "Closed: this change alert was marked as done.",
}


def reconcile_alerts(context: JobContext, thread: TicketThread, row: IssueRow) -> None:
    services = context.services
    is_open = False
    query = select(AlertRow).where(AlertRow.issue_id == row.id).order_by(AlertRow.id)
    for alert in services.database.fetch_all(query):
        is_due = alert.state in impact.ACTIVE_STATES or (alert.pending_items and alert.state != "done")
        if is_due and (source := services.database.get(SourceRow, alert.source_id)):
            reassess_alert(context, thread, alert, source)
    # Read again, since a reassessment may replace an alert. Of alerts that share a comment, the newest owns it.
    for alert in {get_alert_marker(alert): alert for alert in services.database.fetch_all(query)}.values():
        source = services.database.get(SourceRow, alert.source_id)
        if source is None:
            continue
        if alert.state == "open":
            is_open |= not row.paused or thread.has_comment(get_alert_marker(alert))
            if not row.paused and _post_alert(thread, alert, source):
                record_action(context, row, f"Told of a change in a {source.kind}.")
        elif alert.state in CLOSING_NOTICES and _post_closing_notice(thread, alert):
            record_action(context, row, CLOSING_NOTICES[alert.state])
    # Withdraw orphaned alert comments: those posted after a restored backup was taken, or before a purge.
    recorded_markers = {comment_row.marker for comment_row in thread.list_comment_rows() if comment_row.html}
    for marker in [
        marker for marker in thread.bot_comment_ids if marker.startswith("alert") and marker not in recorded_markers
    ]:
        thread.upsert_comment(marker, (make_paragraph(ORPHANED_ALERT_NOTICE),))
    try:
        reconcile_label(thread, is_open)
    except SiteRefusedError as error:
        context.add_note(f"The label could not be changed: {error}")


def reconcile_label(thread: TicketThread, should_have_label: bool) -> None:
    services, issue = thread.services, thread.issue
    if not services.settings.dry_run and should_have_label != (services.settings.label in issue.labels):
        (services.jira.add_label if should_have_label else services.jira.remove_label)(
            issue.id, services.settings.label
        )


def move_alerts(services: Services, row: IssueRow, moved_ticket: Ticket, pairing: Pairing) -> None:
    """Update the alerts of `row` to the project and key of `moved_ticket`, where they are reassessed."""
    alerts = services.database.unfiltered.fetch_all(select(AlertRow).where(AlertRow.issue_id == row.id))
    for alert in alerts:
        assessment = alert.findings
        impacts = tuple(replace(entry, ticket=moved_ticket.key) for entry in assessment.impacts)
        updates = tuple(
            replace(entry, test=moved_ticket.key) if entry.test == row.key else entry
            for entry in assessment.test_updates
        )
        resolved = tuple(replace(e, item=moved_ticket.key) if e.item == row.key else e for e in assessment.resolved)
        alert.project = pairing.project
        alert.findings = replace(assessment, impacts=impacts, test_updates=updates, resolved=resolved)
    services.database.save(*alerts)


def get_alert_marker(alert: AlertRow) -> str:
    return f"alert {compute_digest(alert.source_id, alert.baseline)[:6]}"


def _post_closing_notice(thread: TicketThread, alert: AlertRow) -> bool:
    marker = get_alert_marker(alert)
    if alert.pending_items and is_retracted(thread.get_comment_row(marker)):  # keep the retraction notice
        return False
    return thread.has_comment(marker) and thread.upsert_comment(marker, (make_paragraph(CLOSING_NOTICES[alert.state]),))


def _build_edited_source(services: Services, source: SourceRow, baseline: int, revision: int) -> EditedSource:
    old, new = (load_revision(services.database, source.id, number) for number in (baseline, revision))
    has_page_diff = source.kind == "page" and old.version not in ("", new.version)
    diff_url = services.confluence.get_diff_url(source.id, int(old.version), int(new.version)) if has_page_diff else ""
    title = new.id if source.kind == "story" else mask_credentials(new.title)
    return EditedSource(title=title, url=new.url, version=new.version, author=new.author, diff_url=diff_url)


def _post_alert(thread: TicketThread, alert: AlertRow, source: SourceRow) -> bool:
    services, ticket, findings = thread.services, thread.issue.ticket, alert.findings
    quote = thread.pairing.may_quote or source.kind == "story"
    if ticket.done and findings.test_updates:
        findings = finding_routing.build_partial_assessment(findings, [], list(findings.test_updates))
    ticket_updates = [
        update for update in findings.test_updates if update.test == ticket.key and not thread.issue.steps
    ]
    tool_updates = select_tool_updates(thread, findings.test_updates)
    if tool_updates.ticket_update:
        ticket_updates = [tool_updates.ticket_update]
    proposal = None
    if quote:  # applying writes the new wording into the ticket or test, which is quoting
        proposal = _build_alert_proposal(ticket, findings.impacts, ticket_updates)
        proposal = add_tests(proposal, tool_updates.tests, compute_text_digest(ticket))
    message = build_alert_message(
        _build_edited_source(services, source, alert.baseline, alert.revision),
        findings.changes,
        findings.impacts,
        findings.test_updates,
        quote=quote,
        proposal_id=proposal.id if proposal else "",
        assumption_id=ASSUMPTION_ID if proposal and proposal.assumption_ids else "",
        test_urls=tool_updates.urls,
    )
    workbook: tuple[str, Callable[[], bytes]] | None = None
    # Customers can open a service desk's attachments.
    if quote and len(findings.test_updates) > MAX_UPDATES_WITHOUT_WORKBOOK and not thread.issue.service_desk:
        workbook = (
            f"test-updates-{compute_digest(findings.test_updates)[:6]}.xlsx",
            partial(build_updates_workbook, findings),
        )
        message = (*message, make_paragraph(f"All test updates are in the attachment {workbook[0]}."))
    return thread.upsert_comment(
        get_alert_marker(alert), message, cite_source(source, quote) | _cite_items(services, alert), proposal, workbook
    )


def _build_alert_proposal(ticket: Ticket, impacts: Sequence[Impact], updates: Sequence[TestUpdate]) -> Proposal | None:
    """Wording with an assumption was verified as a whole, so all its edits share one assumption id."""
    findings: list[Impact | TestUpdate] = [
        *impacts,
        *(entry for entry in updates if entry.assumption or not entry.draft),
    ]
    edits = [edit for finding in findings if not finding.assumption for edit in finding.edits]
    assumed_edits = [edit for finding in findings if finding.assumption for edit in finding.edits]
    proposal = build_proposal([*edits, *assumed_edits], compute_text_digest(ticket))
    if not (proposal and assumed_edits):
        return proposal
    # `Proposal.select_edits` expects reading order, which reversing the inserts again restores.
    assumptions = tuple(ProposedEdit(edit, id=ASSUMPTION_ID) for edit in order_edits(assumed_edits))
    return replace(proposal, edits=tuple(edits), assumptions=assumptions)


def _cite_items(services: Services, alert: AlertRow) -> dict[str, bool]:
    keys = [*finding_routing.get_item_keys(alert.findings), *alert.findings.context_items]
    is_affected = (ItemRow.project == alert.project) & ItemRow.id.in_(keys)
    items = services.database.fetch_all(select(ItemRow).where(is_affected))
    owners = [(item.issue_id, item.page_id) for item in items]
    tests = [item.test for item in items] + [update.after or update.before for update in alert.findings.test_updates]
    if shared_keys := [key for test in tests if test for key in list_quoted_preconditions(test)]:
        shared_ids = services.database.unfiltered.fetch_all(select(IssueRow.id).where(IssueRow.key.in_(shared_keys)))
        owners += [(issue_id, "") for issue_id in shared_ids]
    if alert.findings.by_model or any(update.action in ("add", "remove") for update in alert.findings.test_updates):
        # The reason of such an update, and a rule in a prompt, may quote the test plan.
        pairing = services.projects[alert.project].pairing
        owners += [("", plan.id) for plan in load_plan_pages(services, pairing) if pairing.may_quote]
    return {item.origin: True for item in items if item.origin.startswith(TOOL_ORIGIN_PREFIX)} | {
        f"{kind}:{owner}": True for ids in owners for kind, owner in zip(("issue", "page"), ids, strict=True) if owner
    }
