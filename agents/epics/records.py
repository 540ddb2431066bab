"""The result of breaking a specification down into stories."""

from dataclasses import dataclass
from typing import Literal

from connectors.records import NewTicket, TicketSource

# Only a model gives the first three. Without one, "suspect" has a similar story and "unmatched" has none.
CoverageStatus = Literal["covered", "uncovered", "background", "suspect", "unmatched"]


@dataclass(frozen=True, slots=True)
class RequirementCoverage:
    source: TicketSource
    text_with_context: str
    section_text: str
    status: CoverageStatus = "unmatched"
    story: str = ""  # the key of the covering or similar story


@dataclass(frozen=True, slots=True)
class StoryBreakdown:
    requirements: tuple[RequirementCoverage, ...] = ()
    drafts: tuple[NewTicket, ...] = ()
    consulted_stories: tuple[str, ...] = ()  # the keys of all stories that the result draws on
    by_model: bool = False
    notes: tuple[str, ...] = ()

    def filter_requirements(self, *statuses: CoverageStatus) -> list[RequirementCoverage]:
        return [requirement for requirement in self.requirements if requirement.status in statuses]
