"""Checks a model's findings and withdrawals, and merges them with earlier ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.story.checks import CHECKS
from agents.story.findings import WHOLE_STORY_CHECKS
from agents.story.parsing import Story
from agents.story.replies import RaisedFinding, StoryAssessment
from agents.story.results import StoryCitation, StoryFinding
from agents.story.sources import Source, find_citation
from agents.text.quantities import find_quantities
from agents.verification import find_invented_facts, find_quote

MAX_MESSAGE_WORDS = 60
# The kind of source that must show the defect.
_EVIDENCE_KINDS = {"spec_conflict": "page", "conflict": "ticket", "unique": "ticket"}


def find_prose_problems(text: str, source_texts: Sequence[str], *, allows_numbers: bool = False) -> tuple[str, ...]:
    """Return the invented facts of a message or question. A count in words, as in "three features", is none."""
    allowed = [entry.text for entry in find_quantities(text) if allows_numbers or not any(map(str.isdigit, entry.text))]
    return find_invented_facts(text, [*source_texts, "; ".join(allowed)])


@dataclass(frozen=True)
class FindingMerger:
    story: Story
    sources: Sequence[Source]
    input_texts: Sequence[str]  # all that the model saw

    def find_problems(self, reply: StoryAssessment) -> list[str]:
        problems = [problem for raised in reply.findings for problem in self._find_finding_problems(raised)]
        unquoted = (entry for entry in reply.withdrawn if not self._find_story_quote(entry.quote))
        return problems + [f"withdrawal {entry.candidate}: copy its quote from the story" for entry in unquoted]

    def merge_findings(self, candidates: Sequence[StoryFinding], reply: StoryAssessment) -> list[StoryFinding]:
        """Return the valid findings of `reply`, and the `candidates` that it neither replaces nor withdraws."""
        remaining = dict(enumerate(candidates, 1))
        merged = []
        for raised in (raised for raised in reply.findings if not self._find_finding_problems(raised)):
            replaced = [remaining.pop(number) for number in dict.fromkeys(raised.candidates) if number in remaining]
            merged.append(self._convert_finding(raised, replaced))
        for withdrawal in reply.withdrawn:
            if self._find_story_quote(withdrawal.quote):
                remaining.pop(withdrawal.candidate, None)
        return [*remaining.values(), *merged]

    def _find_story_quote(self, quote: str) -> str | None:
        # A short quote only locates the defect, so it may leave out a comparator or a negation.
        text = self.story.ticket.text
        return find_quote(text, quote) or (quote.strip() if quote.strip() and quote.strip() in text else None)

    def _find_evidence(self, raised: RaisedFinding) -> StoryCitation | None:
        kind = _EVIDENCE_KINDS.get(raised.check)
        return find_citation([entry for entry in self.sources if kind in (None, entry.citation.kind)], raised.evidence)

    def _find_finding_problems(self, raised: RaisedFinding) -> list[str]:
        problems = list(find_prose_problems(raised.message, self.input_texts))
        if not 0 < len(raised.message.split()) <= MAX_MESSAGE_WORDS:
            problems.append("write its message as one short sentence")
        if not self._find_story_quote(raised.quote):
            problems.append("copy its quote exactly from one line of the story")
        if raised.check in _EVIDENCE_KINDS and not self._find_evidence(raised):
            problems.append(f"copy its evidence, a whole clause, exactly from a {_EVIDENCE_KINDS[raised.check]}")
        return [f"finding {raised.check}: {problem}" for problem in problems]

    def _convert_finding(self, raised: RaisedFinding, replaced: Sequence[StoryFinding]) -> StoryFinding:
        quote, source = self._find_story_quote(raised.quote) or "", self._find_evidence(raised)
        tickets = (source.document,) if source and source.kind == "ticket" else ()
        about = "" if raised.check in WHOLE_STORY_CHECKS else tickets[0] if tickets else quote
        finding = CHECKS[raised.check].create_finding(
            quote, " ".join(raised.message.split()), about=about, source=source, tickets=tickets
        )
        return replace(
            finding,
            id=next((entry.id for entry in replaced if entry.check == raised.check), finding.id),
            by_model=True,
            merged_ids=tuple(merged_id for entry in replaced for merged_id in (entry.id, *entry.merged_ids)),
        )
