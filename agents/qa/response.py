"""Result types of the Q&A, search, history and reading agents."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from agents.text.scope import Scope
from agents.verification import run_with_fallback
from connectors.models.language_model import LanguageModel

AgentName = Literal["answer", "search", "history", "reading"]
RevisionKind = Literal["first_seen", "added", "changed", "removed", "moved_in", "moved_out"]
RelevanceTier = Literal["most_relevant", "supplementary"]
StatusCallback = Callable[[str], None]  # receives fixed progress texts, never document or model text


@dataclass(frozen=True, slots=True)
class Citation:
    """A quote that code extracted from a document; a model can only reference it."""

    document: str
    page: str
    title: str
    url: str
    section: str
    quote: str
    labelled: str = ""  # for a table row: the cells with their column names
    columns: tuple[str, ...] = ()
    lead: str = ""  # the list introduction or table caption, if `quote` lacks it
    scope: Scope = "in_scope"


@dataclass(frozen=True, slots=True)
class Claim:
    text: str
    citations: tuple[Citation, ...]
    verbatim: bool = False  # `text` consists of the quotes, not of model output
    is_assumption: bool = False


@dataclass(frozen=True, slots=True)
class SearchResult:
    excerpt: Citation
    summary: str  # model-generated; empty without a model
    score: float
    tier: RelevanceTier
    version: str = ""
    author: str = ""
    modified: str = ""


@dataclass(frozen=True, slots=True)
class RequirementRevision:
    """One change in the history of a requirement."""

    document: str
    page: str
    title: str
    url: str
    section: str
    version: str
    author: str
    modified: str
    kind: RevisionKind
    before: str
    after: str
    other_title: str = ""  # title of a move's source or target document


@dataclass(frozen=True, slots=True)
class Response:
    tasks: tuple[AgentName, ...]
    claims: tuple[Claim, ...] = ()
    sources_disagree: bool = False
    results: tuple[SearchResult, ...] = ()
    history: tuple[RequirementRevision, ...] = ()
    summary: str = ""  # model-generated summary of `history`, or the reason why there is no answer
    related: tuple[Citation, ...] = ()  # closest passages if there is no answer
    is_declined: bool = False  # a model read the passages and found no answer
    prompt_documents: frozenset[str] = frozenset()  # ids of the documents whose text reached the model
    notes: tuple[str, ...] = ()
    model_pending: bool = False

    @property
    def answered(self) -> bool:
        return bool(self.claims or self.results or self.history)

    @property
    def citations(self) -> tuple[Citation, ...]:
        """Distinct citations in order of first use: citation number n is `citations[n - 1]`."""
        return tuple(dict.fromkeys(citation for claim in self.claims for citation in claim.citations))

    @property
    def documents(self) -> frozenset[str]:
        """Ids of all documents whose text or title is in the response or may have influenced it."""
        citations = (*self.citations, *self.related, *(result.excerpt for result in self.results))
        return self.prompt_documents.union(
            (citation.document for citation in citations), (revision.document for revision in self.history)
        )


def compute_response(model: LanguageModel | None, compute: Callable[[LanguageModel | None], Response]) -> Response:
    """Return `compute(model)` or, if the model fails, `compute(None)` with a note."""
    outcome = run_with_fallback(model, compute)
    return replace(outcome.value, notes=(*outcome.value.notes, *outcome.notes), model_pending=outcome.model_pending)


def ignore_status(status: str) -> None:
    """The default StatusCallback."""
