"""Asks the model which story, if any, covers each requirement."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import Literal, NamedTuple

from pydantic import BaseModel

from agents.epics.records import RequirementCoverage
from agents.verification import build_control_batches, count_control_tokens, find_quote, mix_controls
from agents.verification.batching import MIN_SOURCE_TOKENS, split_text
from config.controls import Control
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel, ReplySchema, count_tokens

CONTROLS_NAME = "epics"
MAX_REQUIREMENTS_PER_CALL = 25


class CoverageQuestion(NamedTuple):
    requirement: str
    story_texts: tuple[str, ...]


class CoverageVerdict(BaseModel):
    statement: int
    status: Literal["covered", "uncovered", "background"]
    story: int = 0
    story_quote: str = ""


class CoverageVerdicts(ReplySchema):
    verdicts: list[CoverageVerdict]


def judge_coverage(
    model: LanguageModel, requirements: Sequence[RequirementCoverage], candidates: Sequence[Mapping[str, str]]
) -> list[RequirementCoverage]:
    """`candidates` has, for each requirement, story texts by key. One without a valid verdict stays "unmatched"."""
    capacity = model.max_prompt_tokens - count_control_tokens(CONTROLS_NAME, lambda each: each.source + each.text)
    keys_by_text: dict[str, str] = {}
    question_groups = []
    for requirement, stories in zip(requirements, candidates, strict=True):
        question = CoverageQuestion(requirement.text_with_context, tuple(stories.values()))
        if count_tokens(_render_prompt(model, {1: question})) <= capacity or not stories:
            keys_by_text |= {text: key for key, text in stories.items()}
            question_groups.append([question])
        else:
            limit = max(capacity // 2, MIN_SOURCE_TOKENS)
            fragments = {fragment: key for key, text in stories.items() for fragment in split_text(text, limit)}
            keys_by_text |= fragments
            question_groups.append([question._replace(story_texts=(fragment,)) for fragment in fragments])
    # The questions about one fragment are adjacent, so that they share a call.
    questions = [group[0] for group in question_groups if len(group) == 1]
    questions += sorted(chain(*(group for group in question_groups if len(group) > 1)), key=attrgetter("story_texts"))

    def judge_batch(batch_questions: list[CoverageQuestion]) -> dict[CoverageQuestion, tuple[CoverageVerdict, str]]:
        batch = mix_controls(CONTROLS_NAME, batch_questions, _create_question)
        verdicts, story_texts = _request_verdicts(model, batch.items), _number_stories(batch.items)
        batch.check_labels(model, {statement_id: verdict.status for statement_id, verdict in verdicts.items()})
        return {
            batch.items[statement_id]: (verdict, keys_by_text.get(story_texts.get(verdict.story, ""), ""))
            for statement_id in batch.real_ids
            if (verdict := verdicts.get(statement_id))
        }

    results = model.map(judge_batch, _split_questions(model, questions, capacity))
    verdicts = {question: verdict for result in results for question, verdict in result.items()}
    return [
        _merge_verdicts(requirement, [verdicts.get(question) for question in group])
        for requirement, group in zip(requirements, question_groups, strict=True)
    ]


def count_coverage_misses(model: LanguageModel) -> int:
    """Send every control set, and return the number of mislabelled statements."""
    return sum(
        batch.count_misses({key: verdict.status for key, verdict in _request_verdicts(model, batch.items).items()})
        for batch in build_control_batches(CONTROLS_NAME, _create_question)
    )


def _merge_verdicts(
    requirement: RequirementCoverage, verdicts: Sequence[tuple[CoverageVerdict, str] | None]
) -> RequirementCoverage:
    """`verdicts` has (verdict, story key) for each question about `requirement`. One covering story is enough."""
    if key := next((key for verdict, key in filter(None, verdicts) if verdict.status == "covered" and key), ""):
        return replace(requirement, status="covered", story=key)
    statuses = {entry[0].status if entry else None for entry in verdicts}
    if statuses <= {"uncovered", "background"}:
        return replace(requirement, status="uncovered" if "uncovered" in statuses else "background")
    return requirement


def _split_questions(
    model: LanguageModel, questions: list[CoverageQuestion], capacity: int
) -> list[list[CoverageQuestion]]:
    """Fill each batch up to `capacity` tokens. A story that several requirements share is sent, and counted, once."""
    batches: list[list[CoverageQuestion]] = []
    for question in questions:
        extended = [*batches[-1], question] if batches else []
        prompt = _render_prompt(model, dict(enumerate(extended)))
        if 0 < len(extended) <= MAX_REQUIREMENTS_PER_CALL and count_tokens(prompt) <= capacity:
            batches[-1] = extended
        else:
            batches.append([question])
    return batches


def _request_verdicts(model: LanguageModel, questions: Mapping[int, CoverageQuestion]) -> dict[int, CoverageVerdict]:
    story_texts = _number_stories(questions)

    def is_valid(verdict: CoverageVerdict) -> bool:
        return verdict.status != "covered" or bool(find_quote(story_texts.get(verdict.story, ""), verdict.story_quote))

    def find_problems(reply: CoverageVerdicts) -> list[str]:
        missing_ids = questions.keys() - {verdict.statement for verdict in reply.verdicts if is_valid(verdict)}
        return [f"statement {key} needs a verdict, with a phrase copied from its story" for key in sorted(missing_ids)]

    reply = model.ask(_render_prompt(model, questions), CoverageVerdicts, purpose="coverage", check=find_problems)
    return {verdict.statement: verdict for verdict in reply.value.verdicts if is_valid(verdict)}


def _number_stories(questions: Mapping[int, CoverageQuestion]) -> dict[int, str]:
    return dict(enumerate(sorted({text for question in questions.values() for text in question.story_texts}), 1))


def _create_question(control: Control) -> CoverageQuestion:
    return CoverageQuestion(control.text, (control.source,))


def _render_prompt(model: LanguageModel, questions: Mapping[int, CoverageQuestion]) -> str:
    stories = (
        f"Story {key}\n{fence_untrusted_text('story', text)}" for key, text in _number_stories(questions).items()
    )
    statements = "\n".join(f"{key}. {question.requirement}" for key, question in questions.items())
    return model.prompts.render(
        "epics/coverage", stories="\n".join(stories), statements=fence_untrusted_text("statements", statements)
    )
