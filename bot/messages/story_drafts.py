"""Messages about uncovered requirements and drafted stories, and the description of a story that is created."""

from collections.abc import Collection

from agents.epics.records import RequirementCoverage, StoryBreakdown
from bot.messages.counts import build_truncated_list, format_count
from connectors.message import (
    Heading,
    ItemList,
    Line,
    Message,
    MessageBlock,
    make_bold,
    make_code,
    make_italic,
    make_line,
    make_link,
    make_paragraph,
)
from connectors.records import NewTicket, TicketSource

NO_MODEL_NOTE = "Coverage was not judged and nothing was drafted: that takes a language model (the model setting)."
CREATED_MARK = "Drafted by Storytrace"


def build_breakdown_message(
    breakdown: StoryBreakdown, *, child_keys: Collection[str] | None = None, max_lines: int = 1000
) -> Message:
    """`child_keys` are the epic's own stories. Without an epic it is None, and no ids for `apply` are shown."""
    parts: list[MessageBlock] = [make_paragraph(make_bold(_format_headline(breakdown)))]
    for draft in breakdown.drafts:
        parts += _build_draft_parts(draft, show_ids=child_keys is not None)
    drafted = {source for draft in breakdown.drafts for source in draft.sources}
    uncovered = [each for each in breakdown.filter_requirements("uncovered") if each.source not in drafted]
    elsewhere = [each for each in breakdown.filter_requirements("covered") if each.story not in (child_keys or ())]
    document_count = len({each.source.document for each in breakdown.requirements})
    for title, requirements in (
        ("No story, and no draft passed the fact check", uncovered),
        ("Not assessed" if breakdown.by_model else "No similar story", breakdown.filter_requirements("unmatched")),
        ("Check whether this story covers it", breakdown.filter_requirements("suspect")),
        ("Has a story" if child_keys is None else "Covered by a story outside this epic", elsewhere),
    ):
        if requirements:
            lines = [_format_requirement(each, names_document=document_count > 1) for each in requirements]
            parts += [make_paragraph(make_bold(title)), build_truncated_list(lines, max_lines)]
    if breakdown.drafts and child_keys is not None:
        example = make_code(f"storytrace apply {breakdown.drafts[0].id}")
        parts.append(
            make_paragraph(
                "Reply ", example, ", with one or more ids, to create stories under this epic. ",
                "Add the id of a line under “To confirm” to include it.",
            )
        )  # fmt: skip
    notes = breakdown.notes or (() if breakdown.by_model else (NO_MODEL_NOTE,))
    return (*parts, *(make_paragraph(make_italic(note)) for note in notes))


def build_ticket_description(ticket: NewTicket, confirmed_ids: Collection[str] = ()) -> Message:
    """Of the assumptions, only those in `confirmed_ids` are written."""
    confirmed = [assumption for assumption in ticket.assumptions if assumption.id in confirmed_ids]
    text = " ".join(filter(None, (ticket.text, *(each.text for each in confirmed if each.in_sentence))))
    criteria = (*ticket.criteria, *(each.text for each in confirmed if not each.in_sentence))
    parts: list[MessageBlock] = [make_paragraph(text)] if text else []
    if criteria:
        parts += [Heading("Acceptance criteria"), ItemList(tuple(map(make_line, criteria)))]
    if ticket.sources:
        # Links only: a copy of the requirement would go stale, and would be alerted beside the criteria.
        parts += [Heading("Sources"), ItemList(tuple(dict.fromkeys(map(_format_location, ticket.sources))))]
    return (*parts, make_paragraph(make_italic(f"{CREATED_MARK} ({ticket.id})")))


def _format_headline(breakdown: StoryBreakdown) -> str:
    if not breakdown.by_model:
        unmatched_count = len(breakdown.filter_requirements("unmatched"))
        return f"No similar story for {unmatched_count} of {format_count(len(breakdown.requirements), 'statement')}."
    total = len(breakdown.requirements) - len(breakdown.filter_requirements("background"))
    if not total:
        return "No requirement was found there."
    headline = f"Stories cover {len(breakdown.filter_requirements('covered'))} of {format_count(total, 'requirement')}."
    return f"{headline} {format_count(len(breakdown.drafts), 'draft')} for the rest:" if breakdown.drafts else headline


def _build_draft_parts(draft: NewTicket, show_ids: bool) -> list[MessageBlock]:
    def format_id(draft_id: str) -> Line:
        return make_line(" ", make_code(draft_id)) if show_ids else ()

    parts: list[MessageBlock] = [
        make_paragraph(make_bold(draft.title), format_id(draft.id), f"\n{draft.text}".rstrip())
    ]
    parts.append(ItemList(tuple(map(make_line, draft.criteria))))
    parts += [make_paragraph("To confirm: ", each.text, format_id(each.id)) for each in draft.assumptions]
    for location in dict.fromkeys(map(_format_location, draft.sources)):
        quotes = " · ".join(source.quote for source in draft.sources if _format_location(source) == location)
        parts.append(make_paragraph("Source: ", make_italic(quotes), " (", location, ")"))
    return parts


def _format_requirement(requirement: RequirementCoverage, *, names_document: bool) -> Line:
    source = requirement.source
    is_section_enough = source.section and not names_document
    location = make_link(source.section[-1], source.url) if is_section_enough else _format_location(source)
    story = f"{requirement.story}: " if requirement.story else ""
    return make_line(story, make_italic(source.quote), " (", location, ")")


def _format_location(source: TicketSource) -> Line:
    name = ", ".join(dict.fromkeys(filter(None, (source.title or source.document, *source.section[-1:]))))
    return make_line(make_link(name, source.url))
