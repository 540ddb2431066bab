"""`stories` on an epic, and the part of `apply` that creates drafted stories."""

from sqlalchemy import select

from agents.epics.breakdown import break_down
from agents.epics.drafting import DRAFT_ID_PREFIX
from agents.story.parsing import is_story
from agents.text.credentials import mask_document
from agents.text.digests import compute_short_id
from bot.commands.arguments import is_chapter_reference, require_quoting, resolve_chapter
from bot.commands.controls import prepare_comment
from bot.commands.registry import CommandRefusedError, CommandReply, CommandRequest, build_reply, register_command
from bot.comments import disclosure
from bot.core.chapters import select_chapter
from bot.core.page_retrieval import load_pages
from bot.messages.story_drafts import build_breakdown_message
from bot.services import ticket_creation
from bot.services.issue_store import compute_text_digest, record_action
from bot.store.proposal import Proposal
from bot.store.revisions import load_latest_revision
from bot.store.tables import CommentRow, LinkCorrectionRow
from config.errors import InputError
from connectors.atlassian.errors import SiteRefusedError
from connectors.document import Document
from connectors.message import ItemList, Line, make_line, make_link, make_paragraph
from connectors.records import NewTicket

MARKER = "stories"
MAX_LINES_PER_LIST = 15


@register_command(
    "stories [page address or chapter]", argument_pattern=None, verify_argument=is_chapter_reference, needs_text=True
)
def propose_stories(request: CommandRequest) -> CommandReply:
    """On an epic: list the requirements that no story covers, and draft stories for them."""
    thread, context = request.thread, request.context
    services, epic = context.services, thread.issue.ticket
    if not thread.issue.is_epic:
        raise CommandRefusedError("Nothing was done: this ticket is not an epic. Give that command on an epic.")
    require_quoting(request)
    documents = [select_chapter(*resolve_chapter(request))] if request.argument else _load_linked_pages(request)
    settings = services.get_story_settings(thread.pairing)
    with context.open_project(thread.pairing.project) as view:
        stories = [ticket for ticket in view.items.tickets.values() if is_story(ticket, settings)]
    cited = disclosure.cite_sources(document.id for document in documents)
    try:
        breakdown = break_down(documents, stories, services.embedder, context.model)
    except InputError as error:
        raise CommandRefusedError(f"Nothing was done. {error}", cited) from error
    child_keys = {story.key for story in stories if story.epic == epic.key}
    basis = compute_text_digest(epic)
    proposal = Proposal(compute_short_id("p", breakdown.drafts, basis), (), basis, tickets=breakdown.drafts)
    had_comment = prepare_comment(thread, MARKER)
    thread.upsert_comment(
        MARKER,
        build_breakdown_message(breakdown, child_keys=child_keys, max_lines=MAX_LINES_PER_LIST),
        cited | disclosure.cite_tickets(services, breakdown.consulted_stories),
        proposal if breakdown.drafts else None,
    )
    record_action(context, request.row, f"Looked for requirements without a story: {len(breakdown.drafts)} draft(s).")
    return build_reply("The result is in the comment with the stories above.") if had_comment else CommandReply()


def _list_offered_tickets(request: CommandRequest) -> dict[str, tuple[CommentRow, NewTicket]]:
    """Return the drafts that the ticket's comments show, by id."""
    return {
        draft.id: (row, draft)
        for row in request.thread.list_shown_rows()
        if row.proposal
        for draft in row.proposal.tickets
    }


def try_create_stories(request: CommandRequest) -> CommandReply | None:
    """Create the drafts that `apply` names, with the assumptions that it names. Return None if it is about none."""
    thread, services = request.thread, request.context.services
    offers, ids = _list_offered_tickets(request), request.argument_ids
    if not any(each.startswith(DRAFT_ID_PREFIX) for each in ids):
        if (
            offers
            and thread.issue.is_epic
            and not any(row.proposal and row.proposal.edits for row in thread.list_comment_rows())
        ):
            raise CommandRefusedError(f"Nothing was created. Name the drafts to create: apply {' '.join(offers)}")
        return None
    chosen = [offers[each] for each in dict.fromkeys(ids) if each in offers]
    known_ids = {*offers, *(assumption.id for _, draft in chosen for assumption in draft.assumptions)}
    if unknown_ids := [each for each in ids if each not in known_ids]:
        raise CommandRefusedError(f"Nothing was created: no current draft that you named has {', '.join(unknown_ids)}.")
    for row, draft in chosen:
        _require_current(request, row, draft)
    for marker in {row.marker for row, _ in chosen}:
        disclosure.verify_access(services, thread.pairing, thread.get_cited_sources(marker))
    epic_key = thread.issue.ticket.key if thread.issue.is_epic else thread.issue.ticket.epic
    lines: list[Line] = []
    for _, draft in chosen:
        try:
            key, is_new = ticket_creation.create_ticket(
                thread, draft, ids, epic_key, request.id, request.comment.author.id
            )
        except SiteRefusedError as error:
            remedy = "The bot needs Create Issues, and the project must require no field but summary and description."
            lines.append(make_line(f"Not created: {draft.id}. {error} {remedy}"))
        else:
            link = make_link(key, services.jira.get_issue_url(key))
            lines.append(make_line("Created " if is_new else "Already created as ", link, f" ({draft.id})"))
            record_action(request.context, request.row, "Created drafted stories.")
    return CommandReply((ItemList(tuple(lines)), make_paragraph("Undo does not delete tickets; do that in Jira.")))


def _require_current(request: CommandRequest, row: CommentRow, draft: NewTicket) -> None:
    services, issue = request.context.services, request.thread.issue
    if services.settings.dry_run:
        raise CommandRefusedError("Nothing was created: the bot is in a dry run.")
    if issue.secured or issue.service_desk:
        raise CommandRefusedError("Nothing was created: a new ticket could have other readers than this comment.")
    if row.marker != MARKER and row.proposal and row.proposal.basis != compute_text_digest(issue.ticket):
        raise CommandRefusedError("Nothing was created: the ticket has changed since that suggestion.")
    for source in draft.sources:
        document = mask_document(load_latest_revision(services.database, source.document) or Document())
        if not any(source.quote == block.labelled_text for block in document.blocks):
            raise CommandRefusedError(
                f"Nothing was created: a source of {draft.id} has changed since. Ask for new drafts."
            )


def _load_linked_pages(request: CommandRequest) -> list[Document]:
    services = request.context.services
    corrections = select(LinkCorrectionRow.page_id, LinkCorrectionRow.linked).filter_by(issue_id=request.row.id)
    with request.context.open_project(request.thread.pairing.project) as view:
        epic = view.items.tickets.get(request.row.key, request.thread.issue.ticket)  # the stored one has remote links
    is_linked = {each.target: True for each in epic.references if each.kind == "page_id"}
    is_linked |= dict(services.database.fetch_rows(corrections))
    if pages := load_pages(services, request.thread.pairing, [page for page in is_linked if is_linked[page]]):
        return pages
    raise CommandRefusedError("This epic links to no page that I can use. Add a page's address or a chapter's name.")
