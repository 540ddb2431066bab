"""Verifies the wording that the agents propose: exact checks, then the quality analyst's call and one repair."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from agents.story.draft import MAX_TITLE_CHARACTERS, LineChange, list_editable_lines
from agents.story.findings import find_lines
from agents.story.parsing import Story, StoryLine
from agents.story.replies import CriteriaRefinement, Refinement, RepairedParts, StoryRefinement, WrittenChange
from agents.story.results import SplitStory, StoryCitation, StoryFinding
from agents.story.sentence import parse_sentence
from agents.story.sources import Source, find_citation
from agents.text.credentials import MASK
from agents.verification import (
    DeclaredQuantity,
    Draft,
    Verification,
    find_invented_facts,
    find_lost_facts,
    verify_items,
)
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel

MAX_CHANGES = 12
MAX_SPLIT_STORIES = 6
MAX_ADDED_WORDS = 60
_CONFLICT_CHECKS = ("spec_conflict", "conflict", "inconsistent")

Part = LineChange | SplitStory


@dataclass
class ProposedWording:
    """The changes and the split that the agents have proposed so far."""

    story: Story
    sources: Sequence[Source]
    input_texts: Sequence[str]  # all that the model saw
    changes: list[LineChange] = field(default_factory=list)
    split: list[SplitStory] = field(default_factory=list)
    quantities: list[DeclaredQuantity] = field(default_factory=list)
    criteria_numbers: set[int] | None = None  # of the story's lines that an agent counts as criteria
    dropped_count: int = 0

    def find_problems(self, reply: Refinement, findings: Sequence[StoryFinding]) -> list[str]:
        problems = [
            f"line {written.line} cannot be replaced" for written in reply.changes if not self._convert(written, reply)
        ]
        quantities = [*self.quantities, *reply.quantities]
        for part in self._list_parts(reply):
            prefix = f'"{_format_part(part)[:30]}…"'
            problems += [f"{prefix}: {problem}" for problem in self._find_part_problems(part, findings, quantities)]
        return problems

    def add_reply(self, reply: Refinement) -> None:
        """Add the parts of `reply`. A later change of a line, opening or split replaces the earlier one."""
        self.quantities += reply.quantities
        if isinstance(reply, CriteriaRefinement):
            numbers = (*reply.sound_criteria, *(written.line for written in reply.changes))
            self.criteria_numbers = {number - 1 for number in numbers} | (self.criteria_numbers or set())
        parts = self._list_parts(reply)
        self.split = [part for part in parts if isinstance(part, SplitStory)] or self.split
        changes = [*self.changes, *(part for part in parts if isinstance(part, LineChange))]
        by_target = {change.text if change.target == "criterion" else change.target: change for change in changes}
        self.changes = list(by_target.values())

    def format_parts(self) -> list[str]:
        return [
            *(f"{_describe_target(change)}: {change.text or '(removed)'}" for change in self.changes),
            *(f"Split: {_format_part(part)}" for part in self.split),
        ]

    def verify(self, model: LanguageModel, findings: Sequence[StoryFinding], requirement: str, context: str) -> None:
        """Drop the parts that fail, and mark the assumptions. `context` is the story and sources, for a repair."""
        changes, split = self.changes[:MAX_CHANGES], self.split[:MAX_SPLIT_STORIES]
        removals = [replace(change, is_assumption=True) for change in changes if not change.text]
        parts: list[Part] = [*(change for change in changes if change.text), *split]
        verifications = verify_items(
            model,
            parts,
            lambda part: self._create_draft(part, findings),
            requirement=requirement,
            repair=lambda failed: self._repair(model, failed, findings, context),
        )
        accepted = [
            replace(entry.item, is_assumption=entry.item.is_assumption or entry.status == "assumption")
            for entry in verifications
            if entry.is_accepted
        ]
        proposed_count = len(self.changes) + len(self.split)
        self.changes = [*(part for part in accepted if isinstance(part, LineChange)), *removals]
        self.split = [part for part in accepted if isinstance(part, SplitStory)]
        self.split = self.split if len(self.split) > 1 else []
        self.dropped_count = proposed_count - len(self.changes) - len(self.split)

    def _list_parts(self, reply: Refinement) -> list[Part]:
        changes = [change for written in reply.changes if (change := self._convert(written, reply))]
        stories = reply.split if isinstance(reply, StoryRefinement) else []
        return [
            *(change for change in changes if change.text != _get_old_text(change)),
            *(
                SplitStory(_normalize(story.title), _normalize(story.sentence), tuple(map(_normalize, story.criteria)))
                for story in stories
            ),
        ]

    def _convert(self, written: WrittenChange, reply: Refinement) -> LineChange | None:
        change = LineChange("opening" if isinstance(reply, StoryRefinement) else "criterion", "")
        if written.line:
            line = next((line for line in list_editable_lines(self.story) if line.number + 1 == written.line), None)
            if line is None:
                return None
            change = replace(change, target=line)
        return self._set_wording(change, written.text, written.evidence)

    def _set_wording(self, change: LineChange, text: str, evidence: str) -> LineChange:
        own_text = Source("", self.story.ticket.text, StoryCitation("", kind="story"))
        answers = [source for source in self.sources if source.citation.kind == "answer"]
        citation = find_citation([*answers, own_text, *self.sources], evidence)
        return replace(change, text=_normalize(text), source=citation, is_assumption=citation is None)

    def _list_disputed_lines(self, findings: Sequence[StoryFinding]) -> list[StoryLine]:
        conflicts = (finding for finding in findings if finding.check in _CONFLICT_CHECKS and not finding.minor)
        return [line for finding in conflicts for line in find_lines(self.story, finding.quote)]

    def _is_correction(self, change: LineChange, findings: Sequence[StoryFinding]) -> bool:
        """Return whether `change` may drop a value of its line: a finding or the owner says that the story is wrong."""
        kind = change.source.kind if change.source else ""
        disputed_lines = self._list_disputed_lines(findings)
        return kind == "answer" or change.target in disputed_lines or (kind == "page" and bool(disputed_lines))

    def _find_part_problems(
        self, part: Part, findings: Sequence[StoryFinding], quantities: Sequence[DeclaredQuantity]
    ) -> tuple[str, ...]:
        problems = list(find_invented_facts(_format_part(part), self.input_texts, quantities))
        if MASK in _format_part(part):
            problems.append(f"leave out {MASK}")
        if isinstance(part, SplitStory):
            if not (part.sentence and part.criteria and self._is_plain_title(part.title)):
                problems.append("give a plain title, a sentence and criteria")
            return tuple(problems)
        old_text = _get_old_text(part)
        if len(part.text.split()) > len(old_text.split()) + MAX_ADDED_WORDS:
            problems.append("make it much shorter")
        if isinstance(part.target, StoryLine) and part.target.field == "title":
            holds_sentence = part.target in self.story.sentence_lines and 0 < len(part.text) <= MAX_TITLE_CHARACTERS
            if not (holds_sentence or self._is_plain_title(part.text)):
                problems.append("keep the title a short, plain label")
        if part.text and not self._is_correction(part, findings):
            references = self.story.ticket.references
            attachment_names = [reference.target for reference in references if reference.kind == "attachment"]
            problems += find_lost_facts(old_text, part.text, attachment_names)
        return tuple(problems)

    def _is_plain_title(self, title: str) -> bool:
        return 0 < len(title) <= MAX_TITLE_CHARACTERS and not parse_sentence(title, self.story.language)

    def _create_draft(self, part: Part, findings: Sequence[StoryFinding]) -> Draft:
        # A disputed line is no source: it would support the defect and contradict its correction.
        corrections = [change.target for change in self.changes if self._is_correction(change, findings)]
        excluded = [*self._list_disputed_lines(findings), *corrections]
        story_text = "\n".join(line.text for line in self.story.lines if line not in excluded)
        sources = [f"The story\n{story_text}", *(source.labelled_text for source in self.sources)]
        if isinstance(part, LineChange) and (old_text := _get_old_text(part)):
            caveat = ", which is wrong in part; correcting it is no conflict" if part.target in excluded else ""
            sources.append(f"The line that the draft replaces{caveat}\n{old_text}")
        return Draft(_format_part(part), tuple(sources), self._find_part_problems(part, findings, self.quantities))

    def _repair(
        self, model: LanguageModel, failed: list[Verification[Part]], findings: Sequence[StoryFinding], context: str
    ) -> list[Part | None]:
        # A part with an exact problem has had its repair in the call that wrote it.
        repairable = {
            number: entry
            for number, entry in enumerate(failed, 1)
            if not self._find_part_problems(entry.item, findings, self.quantities)
        }
        if not repairable:
            return [None] * len(failed)
        parts = "\n\n".join(
            f"Part {number}\n{_format_part(entry.item)}\nProblem: {entry.reason}"
            for number, entry in repairable.items()
        )
        instructions = map(model.prompts.render, ("story/repair", "verification/quantities"))
        prompt = "\n\n".join([*instructions, context, fence_untrusted_text("parts", parts)])
        reply = model.ask(prompt, RepairedParts, purpose="repair").value
        self.quantities += reply.quantities
        repaired: dict[int, Part] = {}
        for written in (entry for entry in reply.parts if entry.part in repairable and entry.text.strip()):
            part = repairable[written.part].item
            if isinstance(part, LineChange):
                repaired[written.part] = self._set_wording(part, written.text, written.evidence)
            elif len(lines := [_normalize(line) for line in written.text.splitlines() if line.strip()]) > 2:
                repaired[written.part] = SplitStory(lines[0], lines[1], tuple(lines[2:]))
        return [repaired.get(number) for number in range(1, len(failed) + 1)]


def _normalize(text: str) -> str:
    return " ".join(text.split())


def _get_old_text(change: LineChange) -> str:
    return change.target.text if isinstance(change.target, StoryLine) else ""


def _describe_target(change: LineChange) -> str:
    return f"Line {change.target.number + 1}" if isinstance(change.target, StoryLine) else f"New {change.target}"


def _format_part(part: Part) -> str:
    return part.text if isinstance(part, LineChange) else "\n".join((part.title, part.sentence, *part.criteria))
