"""Selects the sources that the model sees, and finds its quotes in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from agents.story.backlog import BacklogEntry, ProjectStories
from agents.story.context import StoryContext
from agents.story.conversation import OwnerAnswer
from agents.story.parsing import Story
from agents.story.results import StoryCitation
from agents.story.specification import Specification
from agents.text.credentials import mask_ticket
from agents.text.excerpts import truncate_characters
from agents.verification import find_quote
from connectors.models.language_model import count_tokens
from connectors.records import Ticket

MAX_NEAREST_STORIES = 5
MAX_TICKET_CHARACTERS = 700
MAX_EPIC_CHARACTERS = 1500
MAX_SPECIFICATION_TOKENS = 3000
MAX_VISION_TOKENS = 600
SPECIFICATION_BUDGET_SHARE = 0.6  # of the tokens that a small window leaves for sources


@dataclass(frozen=True, slots=True)
class Source:
    label: str  # what the text is, for the model
    text: str
    citation: StoryCitation  # without a quote

    @property
    def labelled_text(self) -> str:
        return f"{self.label}\n{self.text}"


def collect_sources(
    entry: BacklogEntry, context: StoryContext, project: ProjectStories, max_tokens: int
) -> list[Source]:
    """Return the relevant sections, the epic, the nearest stories and the vision, within `max_tokens`."""
    story = entry.story
    specification_tokens = min(MAX_SPECIFICATION_TOKENS, int(max_tokens * SPECIFICATION_BUDGET_SHARE))
    sections = _select_sections(story, context.specification, "Page", specification_tokens)
    epic = context.backlog.get_ticket(story.ticket.epic)
    candidates = [
        *sections,
        *([_convert_ticket(epic, "Epic", MAX_EPIC_CHARACTERS)] if epic else []),
        *(_convert_ticket(other, "Ticket", MAX_TICKET_CHARACTERS) for other in _find_nearest(entry, context, project)),
        *(
            goal
            for goal in _select_sections(story, context.goals, "Vision", MAX_VISION_TOKENS)
            if all(goal.text != section.text for section in sections)
        ),
    ]
    return list(_limit_tokens(candidates, max_tokens))


def convert_answer(answer: OwnerAnswer) -> Source:
    return Source("The owner's answer, which outranks the story", answer.text, StoryCitation("", kind="answer"))


def find_citation(sources: Sequence[Source], quote: str) -> StoryCitation | None:
    """Return the citation of the first of `sources` that contains `quote`, with the source's exact words."""
    for source in sources:
        if exact_quote := find_quote(source.text, quote):
            return replace(source.citation, quote=exact_quote)
    return None


def _select_sections(story: Story, specification: Specification, label: str, max_tokens: int) -> list[Source]:
    ranked = [
        Source(
            f"{label}: {' > '.join(filter(None, (passage.citation.title, *passage.path)))}",
            passage.text,
            passage.citation,
        )
        for passage in specification.rank_passages(story)
    ]
    return list(_limit_tokens(ranked, max_tokens))


def _limit_tokens(sources: Sequence[Source], max_tokens: int) -> Iterator[Source]:
    for source in sources:
        if (token_count := count_tokens(source.labelled_text)) <= max_tokens:
            max_tokens -= token_count
            yield source


def _find_nearest(entry: BacklogEntry, context: StoryContext, project: ProjectStories) -> list[Ticket]:
    ticket = entry.story.ticket
    if index := context.ticket_index or context.backlog.get_text_index(ticket.project):
        queries = [entry.story.subject, ticket.text]
        hits = index.search(queries, MAX_NEAREST_STORIES, exclude=[ticket.key], among=project.entries.keys())
        keys = [hit.key for hit in hits if hit.is_relevant]
    else:
        keys = [key for key in project.needs.find_nearest(entry.need) if key != ticket.key][:MAX_NEAREST_STORIES]
    return [project.entries[key].story.ticket for key in sorted(keys)]


def _convert_ticket(ticket: Ticket, label: str, max_characters: int) -> Source:
    return Source(
        f"{label} {ticket.key} ({'done' if ticket.done else 'open'})",
        truncate_characters(mask_ticket(ticket).text, max_characters),
        StoryCitation(ticket.key, ticket.url, ticket.key, kind="ticket"),
    )
