"""`review`, `dismiss`, `link`, `unlink`, `status` and `help`."""

from sqlalchemy import select

from bot.commands.alerts import get_open_alerts, is_alert_posted
from bot.commands.arguments import find_named_pages, is_page_list
from bot.commands.registry import (
    COMMANDS,
    ID_PATTERN,
    CommandRefusedError,
    CommandReply,
    CommandRequest,
    build_reply,
    register_command,
)
from bot.comments.threads import TicketThread
from bot.messages.counts import format_count
from bot.messages.review import build_passed_message
from bot.services import review as reviewing
from bot.services.issue_store import record_action
from bot.services.tool_store import get_problem_subject
from bot.store.tables import AccessProblemRow, AlertRow, LinkCorrectionRow
from connectors.message import ItemList, make_code, make_line, make_paragraph


@register_command("review", changes_state=False, needs_text=True)
def review_story(request: CommandRequest) -> CommandReply:
    """Review this story now."""
    thread, row = request.thread, request.row
    if not reviewing.is_reviewable(thread):
        raise CommandRefusedError("This ticket is not of a type that is reviewed as a story.")
    had_comment = prepare_comment(thread, reviewing.MARKER)
    review = reviewing.write_review(request.context, thread, row)
    if review.worth_a_comment:
        return build_reply("The review comment above is up to date.") if had_comment else CommandReply()
    caveats = [f"This leaves out {format_count(len(row.dismissed), 'dismissed finding')}."] if row.dismissed else []
    message = (*build_passed_message(review), *map(make_paragraph, (*caveats, *review.notes)))
    return CommandReply(message, reviewing.collect_citations(review, thread))


def prepare_comment(thread: TicketThread, marker: str) -> bool:
    """Return whether the comment `marker` exists. If it was deleted, force the next write to repost it."""
    if thread.has_comment(marker):
        return True
    if comment_row := thread.get_comment_row(marker):
        comment_row.sent = ""
        thread.services.database.save(comment_row)
    return False


@register_command("dismiss id…", argument_pattern=rf"{ID_PATTERN}([ ,]+{ID_PATTERN})*")
def dismiss_findings(request: CommandRequest) -> CommandReply:
    """Never raise these findings on this story again."""
    row = request.row
    new_ids = set(request.argument_ids) - set(row.dismissed)
    if not new_ids:
        return build_reply("That is dismissed already.")
    if unknown_ids := sorted(new_ids - {finding.id for finding in (row.review.findings if row.review else ())}):
        raise CommandRefusedError(f"Nothing was dismissed: the current review has no finding {', '.join(unknown_ids)}.")
    reviewing.record_dismissals(row, new_ids)
    record_action(request.context, row, f"Dismissed {format_count(len(new_ids), 'finding')}.")
    is_comment_frozen = row.paused or request.thread.issue.ticket.done
    caveat = " The review comment keeps it until the next review." if is_comment_frozen else ""
    return build_reply(f"Dismissed. I will not raise that here again.{caveat}")


@register_command("link page-address", argument_pattern=None, verify_argument=is_page_list)
def link_pages(request: CommandRequest) -> CommandReply:
    """Say that this ticket rests on that page."""
    outcome = "Linked" if _save_link_corrections(request, linked=True) else "That is linked already"
    return build_reply(f"{outcome}. Later changes of that page will be checked against this ticket.")


@register_command("unlink page-address", argument_pattern=None, verify_argument=is_page_list)
def unlink_pages(request: CommandRequest) -> CommandReply:
    """Say that this ticket does not rest on that page."""
    outcome = "Unlinked" if _save_link_corrections(request, linked=False) else "That is unlinked already"
    return build_reply(f"{outcome}. Changes of that page will not be reported here.")


@register_command("status", changes_state=False)
def show_status(request: CommandRequest) -> CommandReply:
    """Tell what the bot last did here, and why."""
    row, services = request.row, request.context.services
    states = services.database.fetch_all(select(AlertRow.state).where(AlertRow.issue_id == row.id))
    unposted_count = sum(not is_alert_posted(request, alert) for alert in get_open_alerts(request.thread))
    tool_problem = services.database.get(AccessProblemRow, (get_problem_subject(row.project), "unknown"))
    lines = [
        row.last_action or "I have done nothing on this ticket yet.",
        "I am paused on this ticket." if row.paused else "",
        reviewing.get_skip_reason(request.thread, row),
        f"Open change alerts: {states.count('open')}.",
        f"Of those, with a change that is not shown here yet: {unposted_count}." if unposted_count else "",
        f"Alerts waiting for approval: {states.count('held')}." if "held" in states else "",
        f"Alerts not posted because the ticket is done: {states.count('shipped')}." if "shipped" in states else "",
        f"Dismissed findings: {len(row.dismissed)}." if row.dismissed else "",
        "The test management tool is not available: its tests are as last read, and writes to it wait."
        if tool_problem
        else "",
        "The bot is in a dry run, so it writes nothing to Jira." if services.settings.dry_run else "",
        "" if request.context.model else "No language model is set, so only checks in code run.",
    ]
    return CommandReply((ItemList(tuple(make_line(text) for text in lines if text)),))


@register_command("help", argument_pattern=r"\w*", changes_state=False)
def show_help(request: CommandRequest) -> CommandReply:
    """List the commands."""
    usages = (
        make_line(
            make_code(command.usage),
            f" {command.help}",
            " *" if command.changes_state and not command.page_only else "",
        )
        for _, command in sorted(COMMANDS.items())
    )
    return CommandReply(
        (
            make_paragraph("Start a line with ", make_code("storytrace"), " or mention me, then:"),
            ItemList(tuple(usages)),
            make_paragraph("* For the reporter, the assignee and the project's approvers."),
        )
    )


def _save_link_corrections(request: CommandRequest, *, linked: bool) -> bool:
    """Return whether any stored correction changed."""
    services, row = request.context.services, request.row
    if not is_page_list(request):
        raise CommandRefusedError(
            "Nothing was changed. Give only the address of an unrestricted page in this project's spaces."
        )
    stored = services.database.fetch_all(select(LinkCorrectionRow.page_id).filter_by(issue_id=row.id, linked=linked))
    page_ids = set(find_named_pages(request)) - set(stored)
    with services.database.begin_transaction() as session:
        for page_id in page_ids:
            session.merge(LinkCorrectionRow(issue_id=row.id, page_id=page_id, linked=linked))
    services.inbox.add("trace", [f"issue:{row.id}"], cause="a link was corrected")
    if page_ids:
        record_action(
            request.context, row, f"{'Linked' if linked else 'Unlinked'} {format_count(len(page_ids), 'page')}."
        )
    return bool(page_ids)
