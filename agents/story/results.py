"""Result types of a story review."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from agents.text.digests import compute_short_id
from connectors.records import TextEdit

InvestLetter = Literal["I", "N", "V", "E", "S", "T"]
InvestVerdict = Literal["met", "not met", "not assessed"]
PreviewKind = Literal["title", "story", "criterion", "other"]

INVEST_LETTERS: dict[InvestLetter, str] = {
    "I": "Independent",
    "N": "Negotiable",
    "V": "Valuable",
    "E": "Estimable",
    "S": "Small",
    "T": "Testable",
}


@dataclass(frozen=True, slots=True)
class StoryCitation:
    """A source reference. For a page that may not be quoted, only `document` and `url` are set."""

    document: str
    url: str = ""
    title: str = ""
    section: str = ""
    quote: str = ""
    kind: Literal["page", "ticket", "answer", "story"] = "page"  # for a ticket, `document` is its key


@dataclass(frozen=True, slots=True)
class StoryFinding:
    id: str
    check: str  # name of the check
    invest: InvestLetter
    quote: str
    message: str
    minor: bool = False  # a hint, which neither fails its letter nor triggers a comment
    question: str = ""  # the decision that is left to the author
    source: StoryCitation | None = None
    tickets: tuple[str, ...] = ()
    common: bool = False  # most of the backlog shares the defect, so it triggers no comment
    exact: bool = False  # follows from a field or a setting, so a model cannot withdraw it
    suspect: bool = False  # the rules cannot tell whether `source` is about the same thing
    by_model: bool = False
    merged_ids: tuple[str, ...] = ()  # of the findings that this one replaced

    @property
    def is_worth_a_comment(self) -> bool:
        return not (self.minor or self.common)

    @property
    def offending_words(self) -> str:
        """The words that cause the finding; empty for a missing part, where `quote` is only a location."""
        return "" if self.check in ("missing_criteria", "missing_benefit") else self.quote


@dataclass(frozen=True, slots=True)
class Criterion:
    text: str
    source: StoryCitation | None = None
    changed: bool = False  # new or reworded


@dataclass(frozen=True, slots=True)
class ProposedEdit:
    edit: TextEdit
    source: StoryCitation | None = None
    id: str = ""  # only an assumption has one, by which `apply` names it

    @property
    def summary(self) -> str:
        return self.edit.after or f"Remove: {self.edit.before}"


@dataclass(frozen=True, slots=True)
class PreviewLine:
    """A line of the story with all proposed edits applied."""

    kind: PreviewKind
    text: str  # empty if `change` removes the line
    change: ProposedEdit | None = None
    group: int = 0  # equal for the lines of one sentence or criterion


@dataclass(frozen=True, slots=True)
class SplitStory:
    """One story of a proposed split."""

    title: str
    sentence: str
    criteria: tuple[str, ...] = ()
    is_assumption: bool = False  # it states something that no source does

    @property
    def id(self) -> str:
        """The id by which `apply` creates it; the prefix is that of drafted stories."""
        return compute_short_id("s", self.title, self.sentence, self.criteria)


@dataclass(frozen=True, slots=True)
class Rewrite:
    id: str
    title: str
    text: str
    criteria: tuple[Criterion, ...] = ()
    questions: tuple[str, ...] = ()
    split: tuple[str, ...] = ()  # the sentences of `split_stories`
    edits: tuple[TextEdit, ...] = ()  # in the order of application, without assumptions
    source: StoryCitation | None = None  # source of the new content in `text`
    by_model: bool = False  # whether any edit is model-generated
    changes: tuple[ProposedEdit, ...] = ()  # `edits` in reading order, with their sources
    assumptions: tuple[ProposedEdit, ...] = ()
    split_stories: tuple[SplitStory, ...] = ()
    preview: tuple[PreviewLine, ...] = ()  # the story sentence, the criteria and any other changed line
    has_other_text: bool = False  # the ticket has lines that are not in `preview`, and they stay


@dataclass(frozen=True, slots=True)
class Review:
    key: str
    findings: tuple[StoryFinding, ...]
    verdict: dict[InvestLetter, InvestVerdict]
    rewrite: Rewrite | None = None
    worth_a_comment: bool = False
    sources: tuple[str, ...] = ()  # ids of the documents that are quoted or reached the model
    mentions: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    model_pending: bool = False
    related: tuple[StoryCitation, ...] = ()  # passages that may help to write criteria
    optional_questions: tuple[str, ...] = ()  # for a story without a defect; they trigger no comment
    optional_criteria: tuple[Criterion, ...] = ()  # likewise; not verified, so `apply` never writes them
    context_tickets: tuple[str, ...] = ()  # keys of the tickets whose text reached the model
    input_digest: str = ""  # of all that the model saw; empty if no model assessed the story
    language: str = "english"  # of the messages and the rewrite
    is_refused: bool = False  # the ticket is too long to be reviewed

    def add_notes(self, *notes: str) -> "Review":
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes)))) if notes else self

    @property
    def is_ready(self) -> bool:
        return all(verdict == "met" for verdict in self.verdict.values())


def order_edits(edits: Iterable[TextEdit]) -> tuple[TextEdit, ...]:
    """Return `edits`, given in reading order, in the order of application.

    Inserts run first, while their anchor is unchanged, and in reverse, since each directly follows the anchor.
    """
    edits = list(edits)
    inserts = [edit for edit in edits if edit.action == "insert"]
    return (*reversed(inserts), *(edit for edit in edits if edit.action != "insert"))
