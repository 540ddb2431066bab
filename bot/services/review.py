"""Reconciles a story's single review comment with its current text."""

from dataclasses import replace

from sqlalchemy import select

from agents.diff import compute_diff
from agents.story.conversation import Conversation, Dismissal, ReviewHistory
from agents.story.parsing import is_too_long
from agents.story.results import Review
from agents.story.review import TOO_LONG_NOTE, StoryContext, build_refused_review, is_story, review_story
from bot.comments.disclosure import cite_sources, cite_tickets, is_allowed
from bot.comments.threads import TicketThread
from bot.core.job_context import JobContext, StaleStateError
from bot.core.page_retrieval import find_related_pages, load_pages
from bot.core.project_cache import ProjectView
from bot.messages.review import build_resolved_message, build_review_message
from bot.services.issue_store import build_story_document, compute_text_digest, is_test, record_action
from bot.store.database import compute_digest
from bot.store.proposal import build_rewrite_proposal
from bot.store.tables import IssueRow, ItemRow, SourceRow
from connectors.models.language_model import LanguageModel
from connectors.records import Ticket

MARKER = "review"


def is_reviewable(thread: TicketThread) -> bool:
    settings = thread.services.get_story_settings(thread.pairing)
    return is_story(thread.issue.ticket, settings) and not is_test(thread.issue, thread.pairing)


def is_review_current(thread: TicketThread, row: IssueRow) -> bool:
    """Return whether the ticket's text and the pages that `row.review` cites are unchanged since the last check."""
    return row.reviewed == _compute_review_digest(thread, thread.issue.ticket, row.review)


def get_skip_reason(thread: TicketThread, row: IssueRow) -> str:
    """Return why the ticket is not reviewed automatically, or an empty string."""
    if not is_reviewable(thread):
        return "This type of ticket is not reviewed."
    if thread.issue.ticket.done:
        return "The story is done, so it is not reviewed."
    if is_too_long(thread.issue.ticket):
        return TOO_LONG_NOTE
    if row.review is None and is_review_current(thread, row):
        return "The story is not assessed: a review follows an edit of its meaning, or the command review."
    return ""


def reconcile_review(context: JobContext, thread: TicketThread, row: IssueRow, previous_ticket: Ticket | None) -> None:
    """Review the story if its meaning or its sources changed. `previous_ticket` is the previously stored version."""
    ticket = thread.issue.ticket
    # `row.reviewed` stays as it is, so that an edit of a done story is reviewed when the story is reopened.
    if reason := get_skip_reason(thread, row):
        context.add_note(reason)
    elif is_review_current(thread, row) and not (row.review and row.review.model_pending):
        context.add_note("The text has not changed since its review, so there is no new one.")
    elif (
        previous_ticket
        and row.reviewed == _compute_review_digest(thread, previous_ticket, row.review)
        and _is_cosmetic(context, thread, row, previous_ticket)
    ):
        if (comment_row := thread.get_comment_row(MARKER)) and comment_row.proposal:
            comment_row.proposal = replace(comment_row.proposal, basis=compute_text_digest(ticket))
            context.services.database.save(comment_row)
        _save_review(thread, row, row.review)
        record_action(context, row, "The last edit changed no meaning, so there is no new review.")
    else:
        write_review(context, thread, row)


def write_review(context: JobContext, thread: TicketThread, row: IssueRow) -> Review:
    services, ticket = context.services, thread.issue.ticket
    review = assess_story(context, thread, row, context.model)
    if context.token_count:
        # The author may have edited the story during the model call.
        current_issue = services.jira.get_issue(thread.issue.id)
        if current_issue is None or compute_text_digest(current_issue.ticket) != compute_text_digest(ticket):
            raise StaleStateError
    proposal = build_rewrite_proposal(review.rewrite, compute_text_digest(ticket)) if review.rewrite else None
    if review.rewrite and proposal:
        review = replace(review, rewrite=replace(review.rewrite, id=proposal.id))
    if review.worth_a_comment:
        thread.upsert_comment(MARKER, build_review_message(review), collect_citations(review, thread), proposal)
        action = f"Reviewed the story: {len(review.findings)} finding(s)."
    else:
        if thread.has_comment(MARKER):
            thread.upsert_comment(MARKER, build_resolved_message(review))
        action = TOO_LONG_NOTE if review.is_refused else "Reviewed the story and found nothing worth a comment."
    if review.model_pending:
        context.schedule_model_retry("ticket", row.id)
        action += " The model was not available; its part follows later."
    elif row.conversation:
        answers = tuple(replace(answer, is_new=False) for answer in row.conversation.answers)
        row.conversation = replace(row.conversation, answers=answers, applied_digest="")
    if services.settings.dry_run:
        action += " Nothing was posted in this dry run."
    _save_review(thread, row, review)
    record_action(context, row, action)
    return review


def record_dismissals(row: IssueRow, finding_ids: set[str]) -> None:
    """Dismiss these findings of `row.review` and those that they replaced, and mark the review as outdated."""
    findings = [finding for finding in row.review.findings if finding.id in finding_ids] if row.review else []
    dismissals = (Dismissal(finding.check, finding.quote, finding.by_model, finding.tickets) for finding in findings)
    conversation = row.conversation or Conversation()
    row.conversation = replace(conversation, dismissals=(*conversation.dismissals, *dismissals))
    merged_ids = (merged_id for finding in findings for merged_id in finding.merged_ids)
    row.dismissed, row.reviewed = tuple(sorted({*row.dismissed, *finding_ids, *merged_ids})), ""


def record_applied_text(row: IssueRow, ticket: Ticket) -> None:
    """Mark the text of `ticket` as written by `apply`, so that its review proposes nothing new."""
    row.conversation = replace(row.conversation or Conversation(), applied_digest=compute_text_digest(ticket))


def collect_citations(review: Review, thread: TicketThread) -> dict[str, bool]:
    # A key that the author wrote is no disclosure.
    mentioned_keys = set(review.mentions) - {reference.target for reference in thread.issue.ticket.references}
    return (
        cite_sources(_list_finding_pages(review), quoted=False)
        | cite_sources(review.sources)
        | cite_tickets(thread.services, mentioned_keys.union(review.context_tickets))
    )


def assess_story(
    context: JobContext, thread: TicketThread, row: IssueRow, model: LanguageModel | None, ticket: Ticket | None = None
) -> Review:
    """Review `ticket`, by default the stored version of the story. Nothing is stored or posted."""
    services, pairing = context.services, thread.pairing
    if ticket is None:
        stored = services.database.get(ItemRow, (pairing.project, row.key))
        ticket = stored.ticket if stored and stored.ticket else thread.issue.ticket
    if is_too_long(ticket):
        return build_refused_review(ticket)
    documents = find_related_pages(services, pairing, row.id, ticket)
    vision = load_pages(services, pairing, pairing.vision_pages if pairing.may_quote else ())
    history = _load_history(thread, row)
    with context.open_project(pairing.project) as view:
        story_context = StoryContext(
            view.backlog,
            documents=tuple(documents),
            link_only=frozenset(() if pairing.may_quote else (document.id for document in documents)),
            vision=tuple(vision),
            ticket_index=view.items.index,
        )
        settings, dismissed_ids = services.get_story_settings(pairing), frozenset(row.dismissed)
        return review_story(_redact_hidden_links(ticket, view), story_context, settings, model, dismissed_ids, history)


def _load_history(thread: TicketThread, row: IssueRow) -> ReviewHistory:
    """Return the stored conversation and review, without text that the ticket's readers may no longer see."""
    services, conversation = thread.services, row.conversation or Conversation()
    visible_comment_ids = (
        {comment.id for comment in thread.comments if not comment.restricted} if conversation.answers else set()
    )
    answers = tuple(
        answer
        if is_allowed(services, thread.pairing, cite_sources(answer.sources) | cite_tickets(services, answer.tickets))
        and len(cite_tickets(services, answer.tickets)) == len(answer.tickets)
        else replace(answer, suggestion="", sources=(), tickets=())
        for answer in conversation.answers
        if answer.id.partition(".")[0] in visible_comment_ids
    )
    is_reusable = row.review and is_allowed(services, thread.pairing, collect_citations(row.review, thread))
    return ReviewHistory(
        replace(conversation, answers=answers),
        row.review if is_reusable else None,
        conversation.applied_digest == compute_text_digest(thread.issue.ticket),
    )


def _list_finding_pages(review: Review) -> list[str]:
    return [finding.source.document for finding in review.findings if finding.source and finding.source.kind == "page"]


def _redact_hidden_links(ticket: Ticket, view: ProjectView) -> Ticket:
    """Return `ticket` with links redacted or removed where its readers may not see the linked ticket."""
    links = [
        link if link.key in view.items.index.texts else replace(link, key="a ticket of another project")
        for link in ticket.links
        if link.key in view.items.index.texts or not link.key.startswith(f"{ticket.project}-")
    ]
    return replace(ticket, links=tuple(links))


def _is_cosmetic(context: JobContext, thread: TicketThread, row: IssueRow, previous_ticket: Ticket) -> bool:
    """Return whether the stored review, or its absence, is still valid after the edit of `previous_ticket`."""
    ticket = thread.issue.ticket
    if (
        is_too_long(previous_ticket)
        or compute_diff(build_story_document(previous_ticket), build_story_document(ticket)).changes
    ):
        return False
    if row.review is None:
        return True
    rewrite = row.review.rewrite
    edits = (*rewrite.edits, *(assumption.edit for assumption in rewrite.assumptions)) if rewrite else ()
    quotes = [finding.quote for finding in row.review.findings] + [edit.before for edit in edits]
    if row.review.model_pending or any(quote in previous_ticket.text and quote not in ticket.text for quote in quotes):
        return False
    old_ids, new_ids = (
        {finding.id for finding in assess_story(context, thread, row, None, version).findings}
        for version in (previous_ticket, None)
    )
    return old_ids == new_ids


def _save_review(thread: TicketThread, row: IssueRow, review: Review | None) -> None:
    row.review, row.reviewed = review, _compute_review_digest(thread, thread.issue.ticket, review)
    thread.services.database.save(row)


def _compute_review_digest(thread: TicketThread, ticket: Ticket, review: Review | None) -> str:
    """Return a digest of the text of `ticket` and the revisions of the pages that `review` cites."""
    cited = [*review.sources, *_list_finding_pages(review)] if review else []
    if not cited:
        return compute_text_digest(ticket)
    revisions = select(SourceRow.revision).where(SourceRow.id.in_(cited)).order_by(SourceRow.id)
    return compute_digest(compute_text_digest(ticket), thread.services.database.fetch_all(revisions))
