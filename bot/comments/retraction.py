"""Retracts a ticket's comments when their sources become inaccessible, and restores them afterwards."""

import html
import time
from contextlib import suppress

from sqlalchemy import delete, select

from bot.comments import disclosure
from bot.comments.threads import TicketThread, render_signed
from bot.core.services import Services
from bot.store.database import compute_digest
from bot.store.tables import CitationRow, CommentRow, IssueRow, RetractionRow
from bot.store.visibility import TESTS_MARKER
from connectors.atlassian.errors import SiteError
from connectors.atlassian.records import Attachment
from connectors.markup.body import read_body
from connectors.message import make_paragraph

RETRACTION_NOTICE = (
    make_paragraph(
        "This comment was withdrawn, because a source that it drew on is not known to be open to all here. "
        "It returns if that changes soon."
    ),
)
UNKNOWN_SOURCES_NOTICE = (
    make_paragraph("This comment was withdrawn: the bot has lost its record of the sources. Ask again."),
)
# The citations of a retracted comment stay under this prefix, so that a source's return is noticed.
RETRACTED_PREFIX = "retracted "


def retract_comments(thread: TicketThread) -> list[str]:
    """Retract the comments whose sources may no longer be shown on the ticket, and return their markers."""
    _adopt_unrecorded_comments(thread)
    markers = [
        marker
        for marker, cited in disclosure.get_citations(thread.services, thread.target).items()
        if not marker.startswith(RETRACTED_PREFIX) and not disclosure.is_allowed(thread.services, thread.pairing, cited)
    ]
    for marker in markers:
        if thread.has_comment(marker):
            _save_original(thread, marker)
            thread.upsert_comment(marker, RETRACTION_NOTICE, notify=False)
        else:
            _delete_comment_row(thread, marker)
    return markers


def restore_comments(thread: TicketThread) -> dict[str, float]:
    """Undo each retraction whose sources are accessible again, and return when each marker was retracted."""
    services, markers = thread.services, {}
    for original in services.database.fetch_all(select(RetractionRow).filter_by(target=thread.target)):
        marker, cited = original.marker, thread.get_cited_sources(RETRACTED_PREFIX + original.marker)
        if not disclosure.is_allowed(services, thread.pairing, cited):
            continue
        if (comment_row := thread.get_comment_row(marker)) and is_retracted(comment_row):
            if comment_row.sent != original.sent and services.settings.dry_run:
                continue
            _restore_comment(thread, comment_row, original, cited)
        delete_retraction(services, thread.target, marker)
        markers[marker] = original.created
    return markers


def is_retracted(comment_row: CommentRow | None) -> bool:
    return comment_row is not None and comment_row.html == render_signed(RETRACTION_NOTICE, comment_row.marker)


def delete_retraction(services: Services, target: str, marker: str) -> None:
    services.database.execute(
        delete(RetractionRow).filter_by(target=target, marker=marker),
        delete(CitationRow).filter_by(target=target, marker=RETRACTED_PREFIX + marker),
    )


def queue_disclosure_updates(services: Services) -> None:
    """Queue each ticket with a comment to retract or restore, after a change of settings or of a site's state."""
    for row in services.database.fetch_all(
        select(IssueRow).where(("issue:" + IssueRow.id).in_(select(CitationRow.target)))
    ):
        pairing = services.settings.get_pairing(row.project)
        if any(
            disclosure.is_allowed(services, pairing, cited) == marker.startswith(RETRACTED_PREFIX)
            for marker, cited in disclosure.get_citations(services, f"issue:{row.id}").items()
        ):
            services.inbox.add("ticket", [row.id], cause="a source of its comments changed")


def _adopt_unrecorded_comments(thread: TicketThread) -> None:
    """Rebuild citations from the page links of comments that a restored backup has no record of."""
    services = thread.services
    if not services.settings.confluence:
        return
    comment_rows = {comment_row.marker: comment_row for comment_row in thread.list_comment_rows()}
    for marker in thread.bot_comment_ids:
        comment_row, comment = comment_rows.get(marker), thread.get_comment(marker)
        if comment is None:
            continue
        recorded, cited = html.unescape(comment_row.html) if comment_row else "", thread.get_cited_sources(marker)
        urls = {candidate.target for candidate in read_body(comment.body).references if candidate.kind == "url"}
        page_ids = {page_id for url in urls if (page_id := services.confluence.parse_page_id(url))}
        if unrecorded := {
            candidate for candidate in page_ids if candidate not in recorded and f"page:{candidate}" not in cited
        }:
            thread.set_citations(marker, disclosure.cite_sources(unrecorded, thread.pairing.may_quote) | cited)
            if comment_row:
                comment_row.sent = compute_digest(comment.body)  # so that the next write is not skipped as a repeat
                services.database.save(comment_row)
        workbook = _get_workbook(thread, marker)
        # Scenario comments of format 1 link no page, so one that is not on record could quote any.
        if marker == TESTS_MARKER and not page_ids and workbook and workbook.name not in recorded:
            thread.upsert_comment(marker, UNKNOWN_SOURCES_NOTICE, notify=False)


def _save_original(thread: TicketThread, marker: str) -> None:
    comment_row = thread.get_comment_row(marker) or CommentRow(marker=marker, html="", sent="", attachment="")
    if is_retracted(comment_row):  # an earlier attempt saved it, and then failed to write
        return
    comment = thread.get_comment(marker)
    original = RetractionRow(
        target=thread.target,
        marker=marker,
        created=time.time(),
        body=comment.body if comment else None,
        html=comment_row.html,
        sent=comment_row.sent,
        proposal=comment_row.proposal,
        attachment="",
        attachment_data=None,
    )
    if workbook := _get_workbook(thread, marker):
        with suppress(SiteError):  # the retraction must not wait for it
            original.attachment_data, original.attachment = (
                thread.services.jira.download_attachment(workbook),
                workbook.name,
            )
    thread.set_citations(RETRACTED_PREFIX + marker, thread.get_cited_sources(marker))
    with thread.services.database.begin_transaction() as session:
        session.merge(original)


def _restore_comment(
    thread: TicketThread, comment_row: CommentRow, original: RetractionRow, cited: disclosure.CitedSources
) -> None:
    services = thread.services
    disclosure.verify_access(services, thread.pairing, cited)
    thread.set_citations(comment_row.marker, cited)
    if comment_row.sent != original.sent and (comment := thread.get_comment(comment_row.marker)):
        data = original.attachment_data
        thread.replace_attachment(comment_row, (original.attachment, lambda: data) if data else None)
        services.jira.restore_comment(thread.issue.id, comment.id, original.body, internal=thread.issue.service_desk)
    comment_row.html, comment_row.sent, comment_row.proposal, comment_row.changed = (
        original.html,
        original.sent,
        original.proposal,
        time.time(),
    )
    services.database.save(comment_row)


def _delete_comment_row(thread: TicketThread, marker: str) -> None:
    """Delete the row, citations and workbook of a comment that a user has deleted."""
    if comment_row := thread.get_comment_row(marker):
        thread.replace_attachment(comment_row, None)
    primary_key = {"target": thread.target, "marker": marker}
    thread.services.database.execute(
        delete(CommentRow).filter_by(**primary_key), delete(CitationRow).filter_by(**primary_key)
    )


def _get_workbook(thread: TicketThread, marker: str) -> Attachment | None:
    return next(iter(thread.get_named_attachments(marker)), None)
