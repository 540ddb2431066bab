"""What a story is reviewed against: its backlog, specification and vision."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from agents.story.backlog import Backlog
from agents.story.specification import Specification
from connectors.document import Document

if TYPE_CHECKING:
    from agents.retrieval.text_index import TextIndex


@dataclass
class StoryContext:
    backlog: Backlog
    documents: Sequence[Document] = ()
    link_only: frozenset[str] = frozenset()  # ids of documents that may be checked against, but not shown
    vision: Sequence[Document] = ()
    ticket_index: "TextIndex[str] | None" = None  # by key; by default the backlog builds one
    specification: Specification = field(init=False)
    goals: Specification = field(init=False)

    def __post_init__(self) -> None:
        self.specification = Specification(self.documents, self.link_only, self.backlog.embedder)
        self.goals = Specification(self.vision, self.link_only, self.backlog.embedder)
