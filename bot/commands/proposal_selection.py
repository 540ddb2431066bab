"""Selects the proposal that `apply` names, and refuses one that is ambiguous or outdated."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bot.commands.alerts import get_open_alerts, is_alert_posted
from bot.commands.registry import (
    ID_PATTERN,
    CommandRefusedError,
    CommandRequest,
)
from bot.comments import disclosure
from bot.services import review
from bot.services.alerts import get_alert_marker
from bot.services.issue_store import compute_text_digest
from bot.services.source_freshness import queue_unassessed_sources
from bot.services.tool_proposals import compute_sources_digest
from bot.store.proposal import Proposal
from bot.store.tables import CommentRow
from bot.store.visibility import TESTS_MARKER
from connectors.atlassian.records import Issue
from connectors.records import TextEdit

ASSUMPTION_ID_PATTERN = r"a\d{1,2}"


@dataclass(frozen=True, slots=True)
class ApplyArguments:
    proposal_id: str  # empty if the command names none
    assumption_ids: frozenset[str]

    @classmethod
    def parse(cls, words: Sequence[str]) -> "ApplyArguments":
        if len({word for word in words if re.fullmatch(ID_PATTERN, word)}) > 1:
            raise CommandRefusedError("Nothing was applied: name one suggestion at a time.")
        return cls(
            next((word for word in words if re.fullmatch(ID_PATTERN, word)), ""),
            frozenset(word for word in words if re.fullmatch(ASSUMPTION_ID_PATTERN, word)),
        )


def select_edits(proposal: Proposal, arguments: ApplyArguments) -> tuple[TextEdit, ...]:
    known_ids = proposal.assumption_ids
    if unknown_ids := sorted(arguments.assumption_ids.difference(known_ids)):
        raise CommandRefusedError(f"Nothing was applied: the suggestion has no assumption {', '.join(unknown_ids)}.")
    if not (proposal.edits or known_ids or proposal.tests):
        ticket_ids = " ".join(ticket.id for ticket in proposal.tickets)
        raise CommandRefusedError(f"Nothing was created. Name the stories to create: apply {ticket_ids}")
    edits = proposal.select_edits(arguments.assumption_ids)
    if not (edits or any(test.assumption_id in ("", *arguments.assumption_ids) for test in proposal.tests)):
        raise CommandRefusedError(
            "Nothing was applied: all of this suggestion is to be confirmed. "
            f"Name the parts that you confirm, as in “storytrace apply {proposal.id} {' '.join(known_ids)}”."
        )
    return edits


def select_proposal(request: CommandRequest, issue: Issue, requested_id: str) -> Proposal:
    thread = request.thread
    comment_rows = thread.list_shown_rows()
    candidates = [(row, row.proposal) for row in comment_rows if row.proposal and requested_id in ("", row.proposal.id)]
    # The proposal of scenarios stays after they are created, and must not make every later `apply` ambiguous.
    candidates = [candidate for candidate in candidates if candidate[0].marker != TESTS_MARKER] or candidates
    if not candidates:
        reason = "that is not the current" if requested_id else "there is no"
        current_ids = ", ".join(row.proposal.id for row in comment_rows if row.proposal)
        hint = f" On offer: {current_ids}." * bool(current_ids)
        raise CommandRefusedError(f"Nothing was applied: {reason} suggestion here.{hint}")
    text_digest = compute_text_digest(issue.ticket)
    if not (candidates := [(row, proposal) for row, proposal in candidates if proposal.basis == text_digest]):
        raise CommandRefusedError("Nothing was applied: the ticket has changed since that suggestion.")
    is_scenarios = candidates[0][0].marker == TESTS_MARKER
    if not (candidates := [(row, proposal) for row, proposal in candidates if not _is_superseded(request, row)]):
        remedy = "Say resume to see the change." if request.row.paused else "Read its update first."
        remedy = "Ask for new scenarios." if is_scenarios else remedy
        raise CommandRefusedError(f"Nothing was applied: what that suggestion rests on has changed since. {remedy}")
    # An alert and a review that propose the same edits are one suggestion.
    ids = {(frozenset(entry.edits), entry.assumptions, entry.tests): entry.id for _, entry in candidates}
    if len(ids) > 1:
        raise CommandRefusedError(f"Nothing was applied. Say which suggestion: {' or '.join(ids.values())}.")
    comment_row, proposal = max(candidates, key=lambda pair: thread.was_shown_before(pair[0].marker, request.comment))
    if not requested_id and not thread.was_shown_before(comment_row.marker, request.comment):
        raise CommandRefusedError(
            f"Nothing was applied: the suggestion changed after you wrote. Read it, then apply {proposal.id}."
        )
    cited = thread.get_cited_sources(comment_row.marker)
    if issue.service_desk and cited:
        raise CommandRefusedError(
            "Nothing was applied: customers can read this ticket, and the suggestion draws on internal text."
        )
    cited_issues = disclosure.verify_access(thread.services, thread.pairing, cited)
    if queue_unassessed_sources(thread.services, cited, cited_issues):
        raise CommandRefusedError(
            "Nothing was applied: what that suggestion rests on has just been edited, and I have not assessed that "
            "edit yet. Read the suggestion again in a few minutes, and then apply it."
        )
    return proposal


def _is_superseded(request: CommandRequest, comment_row: CommentRow) -> bool:
    """Return whether a source of `comment_row` changed without an update of the comment, as happens during a pause."""
    if comment_row.marker == review.MARKER:
        return request.row.paused and not review.is_review_current(request.thread, request.row)
    if comment_row.marker == TESTS_MARKER and comment_row.proposal:
        source_ids = disclosure.get_cited_ids(request.thread.get_cited_sources(TESTS_MARKER), "page")
        return comment_row.proposal.sources_digest != compute_sources_digest(request.context.services, source_ids)
    alerts = (alert for alert in get_open_alerts(request.thread) if get_alert_marker(alert) == comment_row.marker)
    return not any(is_alert_posted(request, alert) for alert in alerts)
