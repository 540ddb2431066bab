"""`done`, `pause` and `resume`. During a pause the stored alerts change while their comments do not."""

import json

from sqlalchemy import delete, select

from bot.commands.registry import CommandReply, CommandRequest, PostedAlerts, build_reply, register_command
from bot.comments.threads import TicketThread, is_posted
from bot.messages.counts import format_count
from bot.services.alert_closure import record_closure
from bot.services.alerts import get_alert_marker
from bot.services.issue_store import record_action
from bot.store.database import compute_digest
from bot.store.tables import AlertRow, IssueRow, KeyValueRow
from connectors.message import make_code


@register_command("done")
def close_alerts(request: CommandRequest) -> CommandReply:
    """Close the change alerts that this ticket shows."""
    if not (alerts := get_open_alerts(request.thread)):
        return build_reply("No change alert is open on this ticket.")
    seen_alerts = [alert for alert in alerts if _was_alert_seen(request, alert)]
    sentences = []
    if seen_alerts:
        for alert in seen_alerts:
            alert.state = "done"
            record_closure(alert, "done", request.comment.author.display_name)
        request.context.services.database.save(*seen_alerts)
        sentences.append(f"Closed {format_count(len(seen_alerts), 'change alert')}.")
        record_action(request.context, request.row, sentences[0])
    if unseen_count := len(alerts) - len(seen_alerts):
        sentences.append(
            f"{format_count(unseen_count, 'change alert')} "
            f"{'stays' if unseen_count == 1 else 'stay'} open, because the "
            "latest change was not shown here when you wrote."
        )
        if request.context.services.settings.dry_run:
            sentences.append("The bot is in a dry run.")
        else:
            sentences.append(f"{'Say resume, read' if request.row.paused else 'Read'} it, then say done again.")
    return build_reply(" ".join(sentences))


@register_command("pause")
def pause_ticket(request: CommandRequest) -> CommandReply:
    """Stop reviews and alerts on this ticket."""
    row = request.row
    if row.paused:
        return build_reply("I am already paused on this ticket, until ", make_code("storytrace resume"), ".")
    request.context.services.database.set_value(_get_snapshot_key(row), json.dumps(request.posted_alerts))
    row.paused = True
    record_action(request.context, row, "Paused.")
    return build_reply(
        "Paused. I will post no review or alert here unasked until ", make_code("storytrace resume"), "."
    )


@register_command("resume")
def resume_ticket(request: CommandRequest) -> CommandReply:
    """Start them again, with what was missed."""
    row = request.row
    if not row.paused:
        return build_reply("I am not paused on this ticket.")
    row.paused = False
    record_action(request.context, row, "Resumed.")
    request.context.services.database.execute(delete(KeyValueRow).where(KeyValueRow.name == _get_snapshot_key(row)))
    return build_reply("Resumed.")


def get_open_alerts(thread: TicketThread) -> list[AlertRow]:
    return thread.services.database.fetch_all(
        select(AlertRow).where(AlertRow.issue_id == thread.issue.id, AlertRow.state == "open")
    )


def get_posted_alerts(thread: TicketThread, row: IssueRow) -> PostedAlerts:
    """Return what the comments of the open alerts were last rendered from.

    A ticket's job updates those comments just before it executes commands, unless the ticket is paused.
    """
    if row.paused:
        snapshot = json.loads(thread.services.database.get_value(_get_snapshot_key(row)) or "{}")
        return {marker: tuple(fingerprint) for marker, fingerprint in snapshot.items()}
    return {get_alert_marker(alert): _get_fingerprint(alert) for alert in get_open_alerts(thread)}


def is_alert_posted(request: CommandRequest, alert: AlertRow) -> bool:
    """Return whether the comment of `alert` was rendered from its current findings."""
    return request.posted_alerts.get(get_alert_marker(alert)) == _get_fingerprint(alert)


def _was_alert_seen(request: CommandRequest, alert: AlertRow) -> bool:
    comment_row = request.thread.get_comment_row(get_alert_marker(alert))
    if comment_row is None or not (is_posted(comment_row) and is_alert_posted(request, alert)):
        return False
    return request.thread.was_shown_before(comment_row.marker, request.comment)


def _get_fingerprint(alert: AlertRow) -> tuple[int, str]:
    return alert.revision, compute_digest(alert.findings.impacts, alert.findings.test_updates)


def _get_snapshot_key(row: IssueRow) -> str:
    return f"alerts at pause:{row.id}"
