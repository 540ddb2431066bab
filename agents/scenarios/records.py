"""Intermediate and result records of scenario generation."""

from dataclasses import dataclass
from typing import Literal

from connectors.document import Document, Reference, Section
from connectors.records import Step, TestCase

Priority = Literal["high", "medium", "low"]


@dataclass(frozen=True, slots=True)
class Origin:
    """The document and section that contain a statement."""

    document: str
    section: str
    version: str = ""
    title: str = ""
    url: str = ""
    is_ticket: bool = False


@dataclass(frozen=True, slots=True)
class SourceSection:
    """A section, or the part of it that is to be tested."""

    document: Document
    section: Section
    is_ticket: bool = False

    @property
    def origin(self) -> Origin:
        document = self.document
        heading = f"{self.section.number} {self.section.title}".strip()
        return Origin(document.id, heading, document.version, document.title, document.url, self.is_ticket)


@dataclass(frozen=True, slots=True)
class ScenarioStep:
    action: str
    data: str
    expected: str
    source: str  # the verbatim text on which the expected result is based
    origin: Origin
    # Only results that version 0.1 stored have these two.
    context: tuple[str, ...] = ()
    general: bool = False

    @property
    def text(self) -> str:
        return "\n".join((self.action, self.data, self.expected))


@dataclass(frozen=True, slots=True)
class Scenario:
    id: str
    title: str
    preconditions: tuple[str, ...]
    steps: tuple[ScenarioStep, ...]
    priority: Priority = "medium"
    to_confirm: str = ""  # what it expects although the text does not state it

    @property
    def setup_lines(self) -> tuple[str, ...]:
        """The preconditions, then the assumption, for formats that have no field for it."""
        return (*self.preconditions, f"To confirm: {self.to_confirm}") if self.to_confirm else self.preconditions


@dataclass(frozen=True, slots=True)
class Coverage:
    """The coverage status of one statement."""

    text: str
    origin: Origin
    status: Literal["covered", "uncovered", "background"]
    scenarios: tuple[str, ...] = ()
    reason: str = ""


@dataclass(frozen=True, slots=True)
class ScenarioSet:
    title: str
    scenarios: tuple[Scenario, ...] = ()
    coverage: tuple[Coverage, ...] = ()
    notes: tuple[str, ...] = ()
    model_pending: bool = False
    story: str = ""  # the key of the ticket that the scenarios verify

    @property
    def uncovered(self) -> tuple[Coverage, ...]:
        return tuple(entry for entry in self.coverage if entry.status == "uncovered")

    @property
    def sources(self) -> tuple[str, ...]:
        """Ids of the documents that are quoted, the story itself aside."""
        return tuple(dict.fromkeys(entry.origin.document for entry in self.coverage if not entry.origin.is_ticket))

    def to_test_cases(self) -> list[TestCase]:
        return [self._to_test_case(scenario) for scenario in self.scenarios]

    def _to_test_case(self, scenario: Scenario) -> TestCase:
        pages = dict.fromkeys(step.origin.document for step in scenario.steps if not step.origin.is_ticket)
        return TestCase(
            id=scenario.id,
            title=scenario.title,
            precondition="\n".join(scenario.setup_lines),
            steps=tuple(Step(step.action, step.data, step.expected) for step in scenario.steps),
            verifies=(self.story,) if self.story else (),
            references=tuple(Reference("page_id", page) for page in pages if page),
        )
