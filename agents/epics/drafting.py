"""Has the model draft stories for uncovered requirements, and verifies each part of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from agents.epics.records import RequirementCoverage
from agents.text.digests import compute_short_id
from agents.verification import DeclaredQuantity, Draft, Verification, find_invented_facts, verify_items
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel, ReplySchema
from connectors.records import NewTicket, TicketAssumption

DRAFT_ID_PREFIX = "s"
MAX_TITLE_LENGTH = 255  # Jira's limit


class WrittenStory(BaseModel):
    statements: list[int]
    title: str
    need: str
    benefit: str
    criteria: list[str]
    quantities: list[DeclaredQuantity] = []


class WrittenStories(ReplySchema):
    stories: list[WrittenStory]


class RepairedPart(BaseModel):
    part: int
    text: str


class RepairedParts(ReplySchema):
    parts: list[RepairedPart]


@dataclass(frozen=True, slots=True)
class _StoryPart:
    story_index: int
    kind: Literal["title", "need", "benefit", "criterion"]
    text: str


def draft_stories(model: LanguageModel, requirements: Sequence[RequirementCoverage]) -> list[NewTicket]:
    """A draft is dropped if its title, its need or all of its criteria fail verification."""
    by_section: dict[str, list[RequirementCoverage]] = {}
    for requirement in requirements:
        by_section.setdefault(requirement.section_text, []).append(requirement)
    # A section that would fill much of the window is represented by its uncovered statements alone.
    groups = [
        group
        for section_text, members in by_section.items()
        for group in (
            [members]
            if len(section_text.encode()) <= model.max_prompt_tokens // 2
            else [[replace(member, section_text=member.text_with_context)] for member in members]
        )
    ]
    instructions = _render_prompt(model, [])
    batches = model.split_into_batches(groups, _format_group, instructions, rewrites=True)
    results = model.map(lambda batch: _draft_batch(model, [each for group in batch for each in group]), batches)
    return [ticket for tickets in results for ticket in tickets]


def _draft_batch(model: LanguageModel, requirements: list[RequirementCoverage]) -> list[NewTicket]:
    valid_ids = set(range(1, len(requirements) + 1))

    def is_valid(story: WrittenStory) -> bool:
        return bool(story.statements) and set(story.statements) <= valid_ids

    def find_problems(reply: WrittenStories) -> list[str]:
        missing_ids = valid_ids.difference(*(story.statements for story in filter(is_valid, reply.stories)))
        return [f"statement {statement_id} is in no story" for statement_id in sorted(missing_ids)]

    reply = model.ask(_render_prompt(model, requirements), WrittenStories, purpose="stories", check=find_problems)
    stories = list(filter(is_valid, reply.value.stories))
    covered = [[requirements[number - 1] for number in sorted(set(story.statements))] for story in stories]

    def create_draft(part: _StoryPart) -> Draft:
        story = stories[part.story_index]
        sources = tuple(dict.fromkeys(requirement.section_text for requirement in covered[part.story_index]))
        text = f"{story.need} {part.text}" if part.kind == "benefit" else part.text
        return Draft(text, sources, find_invented_facts(part.text, sources, story.quantities))

    def repair_parts(failures: list[Verification[_StoryPart]]) -> list[_StoryPart | None]:
        sources = dict.fromkeys(source for failure in failures for source in create_draft(failure.item).sources)
        listed = "\n".join(
            f"{index}. {each.item.text} (Fault: {each.reason})" for index, each in enumerate(failures, 1)
        )
        prompt = model.prompts.render(
            "epics/repair",
            sections=fence_untrusted_text("sections", "\n\n".join(sources)),
            parts=fence_untrusted_text("parts", listed),
        )
        texts = {
            each.part: each.text.strip() for each in model.ask(prompt, RepairedParts, purpose="repair").value.parts
        }
        return [replace(each.item, text=texts[key]) if texts.get(key) else None for key, each in enumerate(failures, 1)]

    parts = [part for index, story in enumerate(stories) for part in _list_parts(index, story)]
    accepted = [each for each in verify_items(model, parts, create_draft, repair=repair_parts) if each.is_accepted]
    tickets = (
        _build_ticket([each for each in accepted if each.item.story_index == index], story_requirements)
        for index, story_requirements in enumerate(covered)
    )
    return list(filter(None, tickets))


def _list_parts(index: int, story: WrittenStory) -> list[_StoryPart]:
    parts = [
        _StoryPart(index, "title", " ".join(story.title.split())),
        _StoryPart(index, "need", story.need.strip()),
        _StoryPart(index, "benefit", story.benefit.strip()),
        *(_StoryPart(index, "criterion", criterion.strip()) for criterion in story.criteria),
    ]
    return [part for part in parts if part.text]


def _build_ticket(parts: list[Verification[_StoryPart]], requirements: list[RequirementCoverage]) -> NewTicket | None:
    texts = {part.item.kind: part.item.text for part in parts}
    supported = [part.item for part in parts if part.status == "supported"]
    criteria = tuple(part.text for part in supported if part.kind == "criterion")
    if not (criteria and "need" in texts and 0 < len(texts.get("title", "")) <= MAX_TITLE_LENGTH):
        return None
    ticket_id = compute_short_id(DRAFT_ID_PREFIX, texts["title"], texts["need"], criteria)
    is_need_supported = any(part.kind == "need" for part in supported)
    benefit = next((part.text for part in supported if part.kind == "benefit"), "") if is_need_supported else ""
    assumptions = tuple(
        TicketAssumption(
            compute_short_id("a", ticket_id, part.item.text), part.item.text, part.item.kind != "criterion"
        )
        for part in parts
        if part.item.kind != "title" and part.item.text not in (*criteria, benefit)
        if part.item.kind != "need" or not is_need_supported
    )
    text = f"{texts['need']} {benefit}".strip() if is_need_supported else ""
    sources = tuple(requirement.source for requirement in requirements)
    return NewTicket(ticket_id, texts["title"], text, criteria, assumptions, sources)


def _format_group(requirements: list[RequirementCoverage]) -> str:
    return "\n".join((requirements[0].section_text, *(each.text_with_context for each in requirements)))


def _render_prompt(model: LanguageModel, requirements: list[RequirementCoverage]) -> str:
    sections = "\n\n".join(dict.fromkeys(requirement.section_text for requirement in requirements))
    statements = "\n".join(f"{number}. {each.text_with_context}" for number, each in enumerate(requirements, 1))
    return model.prompts.render(
        "epics/draft",
        sections=fence_untrusted_text("sections", sections),
        statements=fence_untrusted_text("statements", statements),
        quantities=model.prompts.render("verification/quantities"),
    )
