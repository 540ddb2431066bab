"""Ticket and test case records, independent of their source: Jira, a page or a file."""

from dataclasses import dataclass, field
from typing import Literal

from connectors.document import Document, Reference


@dataclass(frozen=True, slots=True)
class TicketLink:
    relation: str  # as read from this ticket: "is blocked by", "tests", "relates to"
    key: str
    done: bool = False


@dataclass(frozen=True, slots=True)
class Ticket:
    key: str
    title: str = ""
    description: Document = field(default_factory=Document)
    criteria_field: Document | None = None  # None if there is no separate criteria field
    type: str = ""  # empty if the source has no issue type
    subtask: bool = False
    status: str = ""
    done: bool = False
    project: str = ""
    epic: str = ""
    points: float | None = None
    links: tuple[TicketLink, ...] = ()
    remote_links: tuple[Reference, ...] = ()
    url: str = ""

    @property
    def text(self) -> str:
        criteria = self.criteria_field.text if self.criteria_field else ""
        return "\n".join(part for part in (self.title, self.description.text, criteria) if part)

    @property
    def references(self) -> tuple[Reference, ...]:
        criteria = self.criteria_field.references if self.criteria_field else ()
        return (*self.description.references, *criteria, *self.remote_links)


@dataclass(frozen=True, slots=True)
class Step:
    action: str = ""
    data: str = ""
    expected: str = ""


@dataclass(frozen=True, slots=True)
class TestCase:
    __test__ = False  # not a pytest class

    id: str
    title: str = ""
    precondition: str = ""
    steps: tuple[Step, ...] = ()  # empty where the steps could not be read
    verifies: tuple[str, ...] = ()  # keys of stories or requirement ids
    references: tuple[Reference, ...] = ()
    extra: tuple[tuple[str, str], ...] = ()  # other columns of its source, kept for writing it back

    @property
    def text(self) -> str:
        steps = (" | ".join(part for part in (step.action, step.data, step.expected) if part) for step in self.steps)
        return "\n".join(part for part in (self.title, self.precondition, *steps) if part)


@dataclass(frozen=True, slots=True)
class TextEdit:
    """A minimal edit of a ticket's text that leaves the surrounding content unchanged.

    replace: `before`, plain text inside one block, becomes `after`.
    insert:  `after` becomes a block of the same kind following the block whose text is `before`.
    prepend: `after` becomes the first paragraph.
    append:  `after` becomes an item of the list at the end; `before`, if given, is a heading that starts a new list.
    """

    field: Literal["title", "description", "criteria"]
    action: Literal["replace", "insert", "prepend", "append"]
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class TicketSource:
    """A requirement that a new ticket is written for."""

    document: str
    title: str
    url: str
    section: tuple[str, ...]
    quote: str


@dataclass(frozen=True, slots=True)
class TicketAssumption:
    """A part of a new ticket that no source states. It is written only if its id is confirmed."""

    id: str
    text: str
    in_sentence: bool = False  # it continues the story's sentence; otherwise it is a criterion


@dataclass(frozen=True, slots=True)
class NewTicket:
    id: str
    title: str
    text: str
    criteria: tuple[str, ...] = ()
    assumptions: tuple[TicketAssumption, ...] = ()
    sources: tuple[TicketSource, ...] = ()
