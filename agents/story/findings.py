"""Filters findings by the settings and the dismissals, and locates them in the story."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from agents.story.checks import CHECKS
from agents.story.conversation import Dismissal
from agents.story.parsing import Story, StoryLine
from agents.story.results import StoryFinding
from agents.text.words import contains_quote

# A story has these at most once, whichever of its words are quoted.
WHOLE_STORY_CHECKS = ("too_big", "well_formed", "missing_benefit", "missing_criteria")


@dataclass(frozen=True)
class FindingFilter:
    """Rejects the findings that are switched off or dismissed."""

    story: Story
    checks_off: Sequence[str]
    dismissed_ids: frozenset[str]
    dismissals: Sequence[Dismissal]

    def filter_findings(self, findings: Iterable[StoryFinding]) -> list[StoryFinding]:
        """Return the distinct reportable `findings`, the most important first."""
        distinct = {
            finding.id: finding
            for finding in sorted(findings, key=lambda finding: not finding.minor)  # a defect replaces a hint
            if finding.check not in self.checks_off
            and finding.id not in self.dismissed_ids
            and not any(self._is_rewording(finding, dismissal) for dismissal in self.dismissals)
        }
        return sorted(distinct.values(), key=lambda entry: (entry.minor, entry.common, CHECKS[entry.check].rank))

    def _is_rewording(self, finding: StoryFinding, dismissal: Dismissal) -> bool:
        """Return whether both object to the same thing. Between two rule findings, only the id decides."""
        if finding.exact or not (finding.by_model or dismissal.by_model):
            return False
        if finding.tickets and dismissal.tickets:
            return not set(finding.tickets).isdisjoint(dismissal.tickets)
        if finding.check == dismissal.check:
            return finding.check in WHOLE_STORY_CHECKS or not set(find_lines(self.story, finding.quote)).isdisjoint(
                find_lines(self.story, dismissal.quote)
            )
        checks = {finding.check, dismissal.check}
        return checks == {"atomic", "too_big"} or (
            checks <= {"ambiguous", "unmeasurable", "well_formed"}
            and (contains_quote(finding.quote, dismissal.quote) or contains_quote(dismissal.quote, finding.quote))
        )


def find_lines(story: Story, quote: str) -> list[StoryLine]:
    return [line for line in story.lines if contains_quote(line.text, quote)]
