"""The job handler for a ticket that may have changed. All writes to a ticket happen in its job."""

from sqlalchemy import select
from sqlalchemy.orm.exc import StaleDataError

from bot.commands.execution import handle_commands
from bot.comments.retraction import restore_comments, retract_comments
from bot.comments.threads import TicketThread
from bot.core.access_tracking import track_access
from bot.core.failure_collector import FailureCollector
from bot.core.job_context import JobContext, StaleStateError
from bot.services import alert_reassessment, alerts, containers, hiding, impact, issue_store, review, tool_store
from bot.services.polling import get_load_timestamp
from bot.store.access_problems import clear_problem
from bot.store.tables import IssueRow, ItemRow
from bot.store.visibility import TESTS_MARKER
from config.settings import Pairing
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.records import Issue

LOAD_RETRY_SECONDS = 30


def handle_ticket(context: JobContext, issue_id: str) -> None:
    services = context.services
    with track_access(services, f"issue:{issue_id}"):
        issue = services.jira.get_issue(issue_id)
    pairing = containers.find_pairing(services, issue) if issue else None
    row = services.database.unfiltered.get(IssueRow, issue_id)
    if issue is None or pairing is None:
        _hide_ticket(context, issue_id, issue, row)
        return
    context.subject = issue.ticket.key
    load_timestamp = get_load_timestamp(services, pairing.project)
    if load_timestamp is None:
        services.inbox.schedule("ticket", issue_id, cause="after the first load", delay_seconds=LOAD_RETRY_SECONDS)
        context.add_note("Waiting for the project's first load.")
        return

    row = row or issue_store.build_issue_row(issue, pairing, load_timestamp)
    previous_item = services.database.unfiltered.fetch_first(
        select(ItemRow).where(ItemRow.origin == f"issue:{issue_id}")
    )
    if (row.key, row.project) != (issue.ticket.key, pairing.project):
        alerts.move_alerts(services, row, issue.ticket, pairing)
    issue_store.store_access(services, issue, row, pairing)
    if row.hidden_since:
        hiding.replay_missed_edits(services, pairing.project, issue_id, row.hidden_since)
        hiding.unhide_issues(services, IssueRow.id == issue_id)
        tool_store.refresh_referring_tests(services, issue_id, row.key)
    thread = TicketThread(services, issue, pairing)
    with FailureCollector(abort_on=(StaleStateError, StaleDataError)) as failures:
        with failures.isolate():
            _update_disclosure(context, thread, row)
        has_changed = _store_ticket(context, thread, row, previous_item)
        # A step that fails on Confluence or a model blocks neither the other steps nor the commands.
        if row.paused:
            context.add_note("The bot is paused on this ticket.")
        elif issue.read_error:
            issue_store.record_action(context, row, f"Not assessed. {issue.read_error}")
        else:
            with failures.isolate():
                review.reconcile_review(context, thread, row, previous_item.ticket if previous_item else None)
            with failures.isolate():
                impact.process_story_edits(context, issue, pairing)
        earlier_error_count = len(failures.errors)
        with failures.isolate():
            if has_changed:
                alert_reassessment.reopen_after_undo(context, thread)
            alerts.reconcile_alerts(context, thread, row)
        handle_commands(context, thread, row, load_timestamp, next(iter(failures.errors[earlier_error_count:]), None))


def _update_disclosure(context: JobContext, thread: TicketThread, row: IssueRow) -> None:
    if retracted := retract_comments(thread):
        context.add_note("Took back text whose source is no longer open.")
    if review.MARKER in retracted:
        _reset_review(context, row)
    if restored := restore_comments(thread):
        context.add_note("A source of its comments is open again.")
    if review.MARKER in restored:
        _reset_review(context, row)
    if TESTS_MARKER in restored:  # its generated tests were hidden with it
        hiding.replay_missed_edits(context.services, row.project, row.id, restored[TESTS_MARKER])


def _reset_review(context: JobContext, row: IssueRow) -> None:
    row.review, row.reviewed = None, ""
    context.services.database.save(row)


def _store_ticket(context: JobContext, thread: TicketThread, row: IssueRow, previous_item: ItemRow | None) -> bool:
    """Store the ticket, and return whether an input of its trace links changed."""
    services, issue = context.services, thread.issue
    if issue.read_error and previous_item:
        item = issue_store.build_item_from_stored_text(issue, thread.pairing, previous_item)
    else:
        item = issue_store.build_item(services, issue, thread.pairing)
    impact.record_story_edit(services, issue, previous_item, item)
    issue_store.store_issue(context, issue, row, item)
    if previous_item is None or previous_item.id != item.id:
        tool_store.refresh_referring_tests(services, issue.id, item.id)
    if has_changed := _get_trace_inputs(previous_item) != _get_trace_inputs(item):
        services.inbox.add(
            "trace", [thread.target], cause="ticket changed", debounce_seconds=services.settings.quiet_seconds
        )
    return has_changed


def _hide_ticket(context: JobContext, issue_id: str, issue: Issue | None, row: IssueRow | None) -> None:
    services = context.services
    clear_problem(services.database, f"issue:{issue_id}", "unreadable")
    if row is None:
        context.add_note("Not in a paired project.")
        return
    context.subject = row.key
    if issue is None and row.project in services.projects and not row.hidden_since:
        containers.refresh_container(services, "project", row.project)  # the whole project may be hidden
    hiding.hide_issues(services, IssueRow.id == issue_id)
    tool_store.refresh_referring_tests(services, issue_id, row.key)
    context.add_note(
        f"The ticket is gone or hidden. It is no longer used, and is purged after {services.settings.keep_days} days."
    )
    if issue and issue.ticket.key != row.key:
        # The comments moved with the ticket to an unpaired project, whose readers may lack access to the sources.
        thread = TicketThread(services, issue, Pairing(project=issue.ticket.project, may_quote=False))
        try:
            retract_comments(thread)
            alerts.reconcile_label(thread, False)
        except SiteRefusedError as error:
            context.add_note(f"Quotes or the label on {issue.ticket.key} could not be withdrawn: {error}")


def _get_trace_inputs(item: ItemRow | None) -> object:
    """Return the values that the trace links of `item` depend on, which exclude status and formatting."""
    if item is None or item.ticket is None:
        return None
    links = [(link.relation, link.key) for link in item.ticket.links]
    return (item.test or item.ticket).text.split(), item.ticket.references, links, item.secured
