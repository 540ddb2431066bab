"""Asks the model which of its candidate sources each item derives from. Every call carries control items."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from agents.verification import build_control_batches, count_control_tokens, mix_controls
from config.controls import Control
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel, ReplySchema, count_tokens

CONTROLS_NAME = "trace"
MAX_ITEMS_PER_CALL = 15
TAG_TOKENS = 14  # the number and tags of one text, and its entry in a candidate list


class LinkQuestion(NamedTuple):
    item: str
    sources: tuple[str, ...]  # candidate texts


class LinkAnswer(NamedTuple):
    linked_by_source: dict[str, bool]  # by source text; a candidate that the model is unsure about has no entry
    search_query: str = ""


class LinkVerdict(BaseModel):
    item: int
    linked: list[int]
    unsure: list[int]
    search: str


class LinkVerdicts(ReplySchema):
    verdicts: list[LinkVerdict]


def judge_links(model: LanguageModel, questions: Sequence[LinkQuestion]) -> list[LinkAnswer]:
    """Return one answer for each of `questions`. Raises ModelError if the model fails."""
    control_tokens = count_control_tokens(CONTROLS_NAME, lambda control: f"{control.source}\n{control.text}" * 2)
    capacity = model.max_prompt_tokens - count_tokens(_render_prompt(model, {})) - control_tokens
    parts = {question: list(_split_question(question, capacity)) for question in questions}
    batches: list[list[LinkQuestion]] = []
    # A source is sent once per call, so questions with the same best candidate are kept together.
    for part in sorted({part for group in parts.values() for part in group}, key=lambda part: (part.sources, part)):
        if not batches or len(batches[-1]) == MAX_ITEMS_PER_CALL or _count_tokens([*batches[-1], part]) > capacity:
            batches.append([])
        batches[-1].append(part)
    results = model.map(lambda batch: _judge_batch(model, batch), batches)
    answers = {part: answer for result in results for part, answer in result.items()}

    def merge_answers(question: LinkQuestion) -> LinkAnswer:
        part_answers = [answers[part] for part in parts[question] if part in answers]
        return LinkAnswer(
            {source: linked for answer in part_answers for source, linked in answer.linked_by_source.items()},
            next((answer.search_query for answer in part_answers if answer.search_query), ""),
        )

    return list(map(merge_answers, questions))


def count_link_judge_misses(model: LanguageModel) -> int:
    """Send every control set, and return the number of mislabelled items."""
    return sum(
        model.map(
            lambda batch: batch.count_misses(_get_labels(_request_verdicts(model, batch.items))),
            build_control_batches(CONTROLS_NAME, _create_question),
        )
    )


def _split_question(question: LinkQuestion, capacity: int) -> Iterator[LinkQuestion]:
    """Yield questions that each fit `capacity` tokens. A pair that does not fit gets no verdict."""
    sources: tuple[str, ...] = ()
    for source in dict.fromkeys(question.sources):
        if _count_tokens([LinkQuestion(question.item, (source,))]) > capacity:
            continue
        if _count_tokens([LinkQuestion(question.item, (*sources, source))]) > capacity:
            yield LinkQuestion(question.item, sources)
            sources = ()
        sources += (source,)
    if sources:
        yield LinkQuestion(question.item, sources)


def _count_tokens(questions: Sequence[LinkQuestion]) -> int:
    texts = [*{source for question in questions for source in question.sources}, *(item for item, _ in questions)]
    return sum(count_tokens(text) + TAG_TOKENS for text in texts) + sum(len(sources) for _, sources in questions)


def _judge_batch(model: LanguageModel, questions: Sequence[LinkQuestion]) -> dict[LinkQuestion, LinkAnswer]:
    batch = mix_controls(CONTROLS_NAME, questions, _create_question)
    verdicts, source_ids = _request_verdicts(model, batch.items), _number_sources(batch.items)
    batch.check_labels(model, _get_labels(verdicts))
    return {
        question: LinkAnswer(
            {
                source: source_ids[source] in verdict.linked
                for source in question.sources
                if source_ids[source] not in verdict.unsure
            },
            verdict.search.strip(),
        )
        for item_id, question in zip(batch.real_ids, questions, strict=True)
        if (verdict := verdicts.get(item_id))
    }


def _request_verdicts(model: LanguageModel, questions: Mapping[int, LinkQuestion]) -> dict[int, LinkVerdict]:
    """Return the verdicts by item id, with `linked` restricted to the item's candidates."""

    def find_problems(reply: LinkVerdicts) -> list[str]:
        missing_ids = sorted(questions.keys() - {verdict.item for verdict in reply.verdicts})
        return [f"item {item_id} has no verdict" for item_id in missing_ids]

    reply = model.ask(_render_prompt(model, questions), LinkVerdicts, purpose="linking", check=find_problems).value
    source_ids = _number_sources(questions)
    verdicts = {verdict.item: verdict for verdict in reply.verdicts if verdict.item in questions}
    for item_id, verdict in verdicts.items():
        verdict.linked = sorted({source_ids[source] for source in questions[item_id].sources} & set(verdict.linked))
    return verdicts


def _create_question(control: Control) -> LinkQuestion:
    return LinkQuestion(control.text, (control.source,))


def _get_labels(verdicts: Mapping[int, LinkVerdict]) -> dict[int, str]:
    return {item_id: "linked" if verdict.linked else "unlinked" for item_id, verdict in verdicts.items()}


def _number_sources(questions: Mapping[int, LinkQuestion]) -> dict[str, int]:
    sources = dict.fromkeys(source for question in questions.values() for source in question.sources)
    return {source: source_id for source_id, source in enumerate(sources, 1)}


def _render_prompt(model: LanguageModel, questions: Mapping[int, LinkQuestion]) -> str:
    source_ids = _number_sources(questions)

    def format_item(item_id: int, question: LinkQuestion) -> str:
        candidates = ", ".join(map(str, sorted(source_ids[source] for source in question.sources)))
        return f"Item {item_id}, candidates: {candidates}\n{fence_untrusted_text('item', question.item)}"

    return model.prompts.render(
        "trace/judge",
        sources="\n".join(f"Source {source_ids[text]}\n{fence_untrusted_text('source', text)}" for text in source_ids),
        items="\n".join(map(format_item, questions, questions.values())),
    )
