"""Splits a chapter into batches, each of which one model call writes scenarios for."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from agents.scenarios.checklist import has_restriction, list_boundary_texts
from agents.scenarios.statements import INTRODUCTION, PRECONDITION, STORY_SENTENCE, Statement
from connectors.models.language_model import LanguageModel, count_tokens

# The reply limit is about half of `max_prompt_tokens`, and a statement's steps take up to half of this.
PROMPT_TOKENS_PER_STATEMENT = 560
MAX_STATEMENTS_PER_BATCH = 28
MAX_CONTEXT_TOKENS = 3000


@dataclass(frozen=True, slots=True)
class Batch:
    checklist: tuple[Statement, ...]  # numbered from 1 in prompts
    context: tuple[Statement, ...]  # the checklist and the text around it, in document order

    def format_text(self, *, is_numbered: bool) -> str:
        """Return the context under its headings, with or without the checklist's numbers and hints."""
        numbers = {statement: number for number, statement in enumerate(self.checklist, 1) if is_numbered}
        lines = []
        for previous, statement in zip((None, *self.context), self.context, strict=False):
            if not previous or _get_heading(previous) != _get_heading(statement):
                lines.append(f"# {_get_heading(statement)}")
            line = statement.text
            if statement in numbers:
                line = f"[{numbers[statement]}] {line}{_format_hints(statement)}"
            lines.append(f"{'  ' * statement.block.depth}- {line}" if statement.block.kind == "item" else line)
        return "\n".join(lines)


def split_into_batches(sections: Sequence[Sequence[Statement]], model: LanguageModel) -> list[Batch]:
    # Text that is out of scope, deleted or undecided could only mislead the writer.
    context_reasons = ("", INTRODUCTION, PRECONDITION, STORY_SENTENCE)
    statements = [
        entry for section in sections for entry in section if entry.text and entry.background in context_reasons
    ]
    max_count = max(1, min(MAX_STATEMENTS_PER_BATCH, model.max_prompt_tokens // PROMPT_TOKENS_PER_STATEMENT))
    max_tokens = min(MAX_CONTEXT_TOKENS, model.max_prompt_tokens // 3)
    checklists = _split_statements([entry for entry in statements if not entry.background], 0, max_count, max_tokens)
    indexes = {statement: index for index, statement in enumerate(statements)}
    return [
        Batch(tuple(checklist), _select_context(statements, [indexes[entry] for entry in checklist], max_tokens))
        for checklist in checklists
    ]


def _split_statements(
    statements: list[Statement], depth: int, max_count: int, max_tokens: int
) -> list[list[Statement]]:
    """Split at the outermost headings that make the parts fit, and join adjacent parts that fit together."""

    def is_fitting(part: Sequence[Statement]) -> bool:
        return len(part) <= max_count and sum(count_tokens(entry.text) for entry in part) <= max_tokens

    if len(statements) <= 1 or is_fitting(statements):
        return [statements] if statements else []
    if depth > max(len(entry.context.heading_path) for entry in statements):
        subtrees = [statements[: len(statements) // 2], statements[len(statements) // 2 :]]
    else:
        subtrees_by_path: dict[tuple[str, ...], list[Statement]] = {}
        for entry in statements:
            subtrees_by_path.setdefault((entry.origin.document, *entry.context.heading_path[:depth]), []).append(entry)
        subtrees = list(subtrees_by_path.values())
    parts: list[list[Statement]] = []
    for subtree in subtrees:
        if parts and is_fitting(parts[-1] + subtree):
            parts[-1] += subtree
        else:
            parts += _split_statements(subtree, depth + 1, max_count, max_tokens)
    return parts


def _select_context(statements: Sequence[Statement], indexes: Sequence[int], max_tokens: int) -> tuple[Statement, ...]:
    """Return the statements at `indexes`, and as many of the nearest others as fit `max_tokens`."""
    selected = set(indexes)
    free_tokens = max_tokens - sum(count_tokens(statements[index].text) for index in selected)
    # Earlier text defines what later text uses, so it counts as nearer.
    first, last = indexes[0], indexes[-1]
    middle = (first + 2 * last) // 3  # where the two distances are equal
    sides = range(middle, -1, -1), range(middle + 1, len(statements))
    for index in heapq.merge(*sides, key=lambda index: max(first - index, 2 * (index - last))):
        if index not in selected:
            free_tokens -= count_tokens(f"{statements[index].origin.section} {statements[index].text}")
            if free_tokens < 0:
                break
            selected.add(index)
    return tuple(statements[index] for index in sorted(selected))


def _get_heading(statement: Statement) -> str:
    return " > ".join(dict.fromkeys(filter(None, (statement.origin.title, *statement.context.heading_path))))


def _format_hints(statement: Statement) -> str:
    hints = [f"boundary values: {'; '.join(texts)}"] if (texts := list_boundary_texts(statement)) else []
    hints += ["needs a negative step"] if has_restriction(statement) else []
    return "".join(f" {{{hint}}}" for hint in hints)
