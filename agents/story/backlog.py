"""Per-project index of stories, so that the cost of one update is independent of the backlog size."""

import copy
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from agents.retrieval.inverted_index import InvertedIndex
from agents.story.nested_terms import NestedTermIndex
from agents.story.omissions import find_omissions
from agents.story.parsing import Story, is_story, is_too_long, parse_story
from agents.story.sentence import SentenceForm
from agents.story.vocabulary import extract_topic_terms
from agents.text.credentials import mask_ticket
from agents.text.quantities import Quantity, find_amounts, find_quantities
from config.story import StorySettings
from connectors.records import Ticket

if TYPE_CHECKING:
    from agents.retrieval.text_index import TextIndex
    from connectors.models.embeddings import Embedder

# A phrase is the backlog's usual form if at least this count and this share of stories use it.
MIN_USUAL_STORIES = 3
MIN_USUAL_SHARE = 0.6
# An omission is the team's habit if more than this share of at least this many stories have it.
MIN_COMMON_SHARE = 0.5
MIN_STORIES_FOR_COMMON = 10
MAX_CLAIMS_PER_STORY = 40  # a story with more quantities than this contains a pasted table
MAX_CLAIM_CHARS = 2000  # a longer line is pasted data, not a rule


@dataclass(frozen=True, slots=True)
class QuantityClaim:
    """A story line that states quantities."""

    text: str
    terms: frozenset[str]
    values: tuple[Quantity, ...]  # without comparators


@dataclass(frozen=True, slots=True)
class BacklogEntry:
    story: Story
    role: frozenset[str]
    need: frozenset[str]
    benefit: frozenset[str]
    claims: tuple[QuantityClaim, ...]
    omissions: frozenset[str]

    @classmethod
    def from_story(cls, story: Story) -> "BacklogEntry":
        sentence = story.sentence
        parts = (sentence.role, sentence.need, sentence.benefit) if sentence else ("", story.headline, "")
        role, need, benefit = (extract_topic_terms(part, story.language) for part in parts)
        claims = tuple(islice(_extract_claims(story), MAX_CLAIMS_PER_STORY))
        return cls(story, role, need, benefit, claims, find_omissions(story))


@dataclass(frozen=True, slots=True)
class BacklogHabits:
    usual_form: SentenceForm
    common_checks: frozenset[str]  # the names of the checks whose omission most stories share


class ProjectStories:
    """The indexed stories of one project, parsed with its settings."""

    def __init__(self, settings: StorySettings) -> None:
        self.settings = settings
        self.entries: dict[str, BacklogEntry] = {}
        self.needs: InvertedIndex[str] = InvertedIndex()
        self.nested_needs: NestedTermIndex[str] = NestedTermIndex()
        self.claims: NestedTermIndex[tuple[str, int]] = NestedTermIndex()
        self._phrase_counts: list[Counter[str]] = [Counter() for _ in SentenceForm._fields]
        self._omission_counts: Counter[str] = Counter()
        self._habits: BacklogHabits | None = None

    def copy(self) -> "ProjectStories":
        other = copy.copy(self)
        other.entries, other.needs, other.claims = self.entries.copy(), self.needs.copy(), self.claims.copy()
        other.nested_needs = self.nested_needs.copy()
        other._phrase_counts = [counts.copy() for counts in self._phrase_counts]
        other._omission_counts = self._omission_counts.copy()
        return other

    def put(self, ticket: Ticket) -> None:
        if is_story(ticket, self.settings) and not is_too_long(ticket):
            entry = self.entries[ticket.key] = BacklogEntry.from_story(parse_story(ticket, self.settings))
            self.needs.put(ticket.key, entry.need)
            self.nested_needs.put(ticket.key, entry.need)
            for index, claim in enumerate(entry.claims):
                self.claims.put((ticket.key, index), claim.terms)
            self._update_counts(entry, 1)

    def remove(self, key: str) -> None:
        if entry := self.entries.pop(key, None):
            self.needs.remove(key)
            self.nested_needs.remove(key, entry.need)
            for index, claim in enumerate(entry.claims):
                self.claims.remove((key, index), claim.terms)
            self._update_counts(entry, -1)

    def get_entry(self, ticket: Ticket) -> BacklogEntry:
        cached = self.entries.get(ticket.key)
        return (
            cached
            if cached and (cached.story.ticket is ticket or cached.story.ticket == ticket)
            else BacklogEntry.from_story(parse_story(ticket, self.settings))
        )

    def get_habits(self) -> BacklogHabits:
        if self._habits is None:
            story_count = len(self.entries)
            common_checks = frozenset(
                name
                for name, count in self._omission_counts.items()
                if story_count >= MIN_STORIES_FOR_COMMON and count > MIN_COMMON_SHARE * story_count
            )
            self._habits = BacklogHabits(SentenceForm(*map(_find_usual_phrase, self._phrase_counts)), common_checks)
        return self._habits

    def _update_counts(self, entry: BacklogEntry, delta: int) -> None:
        self._habits = None
        for name in entry.omissions:
            self._omission_counts[name] += delta
        for counts, phrase in zip(
            self._phrase_counts, entry.story.sentence.form if entry.story.sentence else (), strict=False
        ):
            if phrase:
                counts[phrase] += delta


class Backlog:
    """The tickets of all projects. Without an embedder, only lexical duplicates are found."""

    def __init__(self, tickets: Iterable[Ticket], embedder: "Embedder | None") -> None:
        self.embedder = embedder
        self._tickets: defaultdict[str, dict[str, Ticket]] = defaultdict(dict)
        self._projects: dict[str, ProjectStories] = {}
        self._text_indexes: dict[str, TextIndex[str]] = {}
        self._indexing_lock = threading.Lock()
        for ticket in tickets:
            self.put(ticket)

    def copy(self) -> "Backlog":
        """Return an independent backlog that shares the immutable tickets and entries."""
        other = Backlog([], self.embedder)
        with self._indexing_lock:
            other._tickets.update({project: tickets.copy() for project, tickets in self._tickets.items()})
            other._projects = {project: stories.copy() for project, stories in self._projects.items()}
        return other

    def put(self, ticket: Ticket) -> None:
        self.remove(ticket.key)
        self._tickets[ticket.project][ticket.key] = ticket
        if ticket.project in self._projects:
            self._projects[ticket.project].put(ticket)

    def remove(self, key: str) -> None:
        self._text_indexes.clear()
        for project, tickets in self._tickets.items():
            if tickets.pop(key, None) and project in self._projects:
                self._projects[project].remove(key)

    def get_ticket(self, key: str) -> Ticket | None:
        return next((tickets[key] for tickets in list(self._tickets.values()) if key in tickets), None)

    def get_text_index(self, project: str) -> "TextIndex[str] | None":
        """Return a search index of the tickets of `project`, built on first use; None without an embedder."""
        from agents.retrieval.text_index import TextIndex

        with self._indexing_lock:
            if self.embedder and project not in self._text_indexes:
                texts = {key: mask_ticket(ticket).text for key, ticket in self._tickets[project].items()}
                self._text_indexes[project] = TextIndex(self.embedder, texts)
            return self._text_indexes.get(project)

    def get_project_stories(self, project: str, settings: StorySettings) -> ProjectStories:
        """Return the stories of `project`, indexed lazily because `settings` determine which tickets are stories."""
        with self._indexing_lock:
            cached = self._projects.get(project)
            if cached is None or (cached.settings is not settings and cached.settings != settings):
                cached = self._projects[project] = ProjectStories(settings)
                for ticket in self._tickets[project].values():
                    cached.put(ticket)
            return cached


def find_explicit_values(text: str) -> tuple[Quantity, ...]:
    return tuple(value for value in find_quantities(text) if not value.implied)


def _find_usual_phrase(counts: Counter[str]) -> str:
    phrase, count = counts.most_common(1)[0] if counts else ("", 0)
    return phrase if count >= max(MIN_USUAL_STORIES, MIN_USUAL_SHARE * counts.total()) else ""


def _extract_claims(story: Story) -> Iterator[QuantityClaim]:
    for line in story.lines:
        text = story.sentence.need if story.sentence and line == story.sentence_lines[0] else line.text
        if line.kind in ("code", "heading") or len(text) > MAX_CLAIM_CHARS:
            continue
        if values := tuple(value for value in find_amounts(text) if not value.implied):
            quantity_terms = extract_topic_terms(" ".join(value.text for value in values), story.language)
            yield QuantityClaim(text, extract_topic_terms(text, story.language) - quantity_terms, values)
