"""Data types of trace links."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from connectors.records import TestCase, Ticket

WorkItem = Ticket | TestCase
LinkOrigin = Literal["explicit", "recovered", "model", "person"]

# Upper bound for links that are neither explicit nor confirmed by a user.
MAX_INFERRED_SCORE = 0.99
# Below this score, a recovered link often rests on a few shared words, and does not count as coverage.
MIN_STRONG_SCORE = 0.5


@dataclass(frozen=True, slots=True)
class TraceLink:
    """A link from a document or story to a ticket or test that derives from it."""

    source: str
    target: str
    score: float  # from 0 to 1
    why: str
    origin: LinkOrigin
    section: tuple[str, ...] = ()  # section path; empty for the whole document
    quote: str = ""  # the requirement's `Block.text`; empty for a link to a whole section or document

    def confirm_by_model(self) -> "TraceLink":
        why = f"The model chose it among the closest candidates. {self.why}".strip()
        return replace(self, score=max(self.score, MIN_STRONG_SCORE), why=why, origin="model")


@dataclass(frozen=True, slots=True)
class Correction:
    """A user's decision on whether an item is linked to a document."""

    item: str
    document: str
    linked: bool


def get_item_key(item: WorkItem) -> str:
    return item.key if isinstance(item, Ticket) else item.id


def resolve_corrections(corrections: Iterable[Correction]) -> dict[tuple[str, str], bool]:
    """Return the linked state by (source, target). The last correction of a pair takes precedence."""
    return {(correction.document, correction.item): correction.linked for correction in corrections}
