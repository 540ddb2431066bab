"""Scenarios before they have an id, and their conversion to result records."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from agents.scenarios.records import Priority, Scenario, ScenarioStep
from agents.scenarios.statements import Statement
from agents.text.digests import compute_digest
from agents.text.excerpts import truncate_characters

MAX_TITLE_CHARS = 140  # readable, and well below Jira's summary limit of 255
ID_LENGTH = 6


@dataclass(frozen=True, slots=True)
class StepDraft:
    action: str
    data: str
    expected: str
    statements: tuple[Statement, ...]  # the first is the source of `expected`
    is_negative: bool = False  # tests what must be refused or must not happen


@dataclass(frozen=True, slots=True)
class ScenarioDraft:
    title: str
    steps: tuple[StepDraft, ...]
    preconditions: tuple[str, ...] = ()
    priority: Priority = "medium"
    is_partial: bool = False  # the steps test only a part of their statement
    to_confirm: str = ""

    @property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(dict.fromkeys(statement for step in self.steps for statement in step.statements))

    @property
    def text(self) -> str:
        step_texts = (text for step in self.steps for text in (step.action, step.data, step.expected))
        return "\n".join(filter(None, (self.title, *self.preconditions, *step_texts)))


def build_scenarios(drafts: Iterable[ScenarioDraft], story_key: str) -> list[Scenario]:
    key_counts: Counter[str] = Counter()
    scenarios = []
    for draft in drafts:
        # The id depends on the words of the first source, but not on its numbers or on the requested chapter.
        source = draft.statements[0]
        words = re.sub(r"[\d\W]+", " ", source.quote).casefold()
        key = "\n".join((story_key, source.origin.document, source.topic, words))
        key_counts[key] += 1
        scenarios.append(
            Scenario(
                "TS-" + compute_digest(f"{key}\n{key_counts[key]}", ID_LENGTH).upper(),
                truncate_characters(" ".join(draft.title.split()), MAX_TITLE_CHARS),
                draft.preconditions,
                tuple(map(_build_step, draft.steps)),
                draft.priority,
                draft.to_confirm,
            )
        )
    return scenarios


def _build_step(step: StepDraft) -> ScenarioStep:
    source = step.statements[0]
    return ScenarioStep(step.action, step.data, step.expected, source.quote, source.origin)
