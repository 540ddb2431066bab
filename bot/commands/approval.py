"""`approve`, the only page command: it releases the held alerts of an edit that affects many tickets."""

from datetime import datetime

from sqlalchemy import select

from bot.commands.execution import get_logged_ids, is_approver
from bot.commands.parsing import ParsedCommand, parse_commands
from bot.commands.registry import CommandRefusedError, CommandReply, CommandRequest, register_command
from bot.comments.threads import PageThread
from bot.core.job_context import JobContext
from bot.messages.counts import format_count
from bot.services import impact, summary
from bot.services.polling import get_load_timestamp
from bot.store.tables import AlertRow, CommandLogRow, SourceRow
from config.settings import Pairing
from connectors.atlassian.records import Comment
from connectors.markup.body import extract_unquoted_lines
from connectors.markup.storage import parse_storage
from connectors.message import make_paragraph

VERB = "approve"


@register_command(VERB, page_only=True)
def refuse_approval(request: CommandRequest) -> CommandReply:
    """On a Confluence page: release the alerts that wait for approval."""
    raise CommandRefusedError("Nothing was released: write “storytrace approve” on the Confluence page that changed.")


def handle_approvals(
    context: JobContext, thread: PageThread, sources: list[SourceRow], pairings: list[Pairing]
) -> bool:
    """Handle the commands on a page that has a summary comment. Return whether any alert was released."""
    services = context.services
    if thread.get_comment_row(summary.MARKER) is None:
        return False
    since = min((get_load_timestamp(services, pairing.project) or 0 for pairing in pairings), default=0)
    logged_ids, any_released = get_logged_ids(thread), False
    for comment in thread.comments:
        if comment.id in logged_ids or thread.get_marker(comment):
            continue
        commands = parse_commands(extract_unquoted_lines(parse_storage(str(comment.body))), services.confluence_account)
        commands = [parsed for parsed in commands if parsed.action != "verify"]
        if not commands or datetime.fromisoformat(comment.created).timestamp() < since:
            continue
        parsed = max(commands, key=lambda candidate: (candidate.verb, candidate.action) == (VERB, "execute"))
        verb = parsed.logged_verb
        entry = CommandLogRow(target=thread.target, comment_id=comment.id, author=comment.author.label, verb=verb)
        try:
            _require_approve_command(parsed)
            released_count = _release_alerts(thread, comment, sources, pairings)
        except CommandRefusedError as error:
            entry.accepted = False
            context.add_note(f"Refused the command {verb}.")
            thread.upsert_comment(f"reply {comment.id}", (make_paragraph(str(error)),))
        else:
            entry.accepted = any_released = True
            context.add_note(f"Approved {format_count(released_count, 'alert')}.")
        services.database.save(entry)
    return any_released


def _require_approve_command(parsed: ParsedCommand) -> None:
    if parsed.command is None or parsed.command.name != VERB:
        raise CommandRefusedError(
            "Nothing was done: on a page I only take “storytrace approve”. The other commands work on Jira tickets."
        )
    if parsed.action != "execute":
        raise CommandRefusedError("Nothing was released. To approve, write only “storytrace approve” in a new comment.")


def _release_alerts(thread: PageThread, comment: Comment, sources: list[SourceRow], pairings: list[Pairing]) -> int:
    """Release the held alerts that the author of `comment` may approve, and return their count."""
    services, author = thread.services, comment.author
    held = [
        (source, pairing)
        for source in sources
        for pairing in pairings
        if services.database.count(
            select(AlertRow.id).filter_by(source_id=source.id, project=pairing.project, state="held")
        )
    ]
    if not held:
        raise CommandRefusedError("Nothing was released: no alert of this page is waiting for approval.")
    authorised = [
        (source, pairing)
        for source, pairing in held
        if is_approver(author, pairing) or (author.id and author.id == source.editor)
    ]
    if not authorised:
        raise CommandRefusedError(
            "Nothing was released: approve is for the page's last editor and the project's approvers."
        )
    if not thread.was_shown_before(summary.MARKER, comment):
        raise CommandRefusedError(
            "Nothing was released: the summary changed after you wrote. Read it, then approve again."
        )
    return sum(impact.release_held_alerts(services, source.id, pairing.project) for source, pairing in authorised)
