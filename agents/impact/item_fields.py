"""Splits a ticket or test into editable fields, and puts edited fields back together."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from agents.text.digests import compute_digest
from connectors.document import Document
from connectors.records import Step, TestCase, Ticket

FieldName = Literal["title", "description", "criteria", "precondition", "action", "data", "expected"]
TextPatch = tuple[int, int, str]  # start offset, end offset, replacement

STEP_FIELD_NAMES: tuple[FieldName, ...] = ("action", "data", "expected")
# Above Jira's default limit for a text field. A longer text is a pasted log or table, and is searched by line.
MAX_WHOLE_TEXT_CHARS = 40_000

# A line, or a part of a long one that does not end between a number and its unit.
_LINE = re.compile(r"\S.{0,1000}(?:$|(?<!\d)(?= ))|\S+", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class ItemField:
    """A ticket's title, sentence, list item or row, or one cell of a test."""

    name: FieldName
    text: str
    index: int = 0  # of its block or step
    step_text: str = ""  # the whole step, for one of its cells

    @property
    def statement(self) -> str:
        return self.step_text or self.text


def list_fields(item: Ticket | TestCase) -> list[ItemField]:
    """Return the non-empty fields in reading order."""
    fields = [ItemField("title", item.title)]
    if isinstance(item, Ticket):
        fields += _iter_block_fields("description", item.description)
        fields += _iter_block_fields("criteria", item.criteria_field or Document())
    else:
        fields.append(ItemField("precondition", item.precondition))
        for index, step in enumerate(item.steps):
            cells = zip(STEP_FIELD_NAMES, get_cells(step), strict=True)
            step_text = format_step(step)
            fields += [ItemField(name, cell, index, step_text) for name, cell in cells]
    return [item_field for item_field in fields if item_field.text]


def _iter_block_fields(name: FieldName, document: Document) -> Iterator[ItemField]:
    for index, block in enumerate(document.blocks):
        if len(block.text) <= MAX_WHOLE_TEXT_CHARS:
            yield ItemField(name, block.text, index)
        else:
            yield from (ItemField(name, line, index) for line in _LINE.findall(block.text))


def list_statements(fields: Iterable[ItemField]) -> list[str]:
    """Return the texts of `fields`, with the cells of each step joined."""
    return list(dict.fromkeys(item_field.statement for item_field in fields))


def get_cells(step: Step) -> tuple[str, str, str]:
    return step.action, step.data, step.expected


def format_step(step: Step) -> str:
    return " | ".join(filter(None, get_cells(step)))


def apply_patches(text: str, patches: Iterable[TextPatch]) -> str:
    """Apply `patches` simultaneously. Of overlapping patches, the one that starts first and is longest wins."""
    result, offset = "", 0
    for start, end, replacement in sorted(patches, key=lambda patch: (patch[0], -patch[1])):
        if start >= offset:
            result, offset = result + text[offset:start] + replacement, end
    return result + text[offset:]


def apply_wording(test: TestCase, wording: Mapping[ItemField, str]) -> TestCase:
    """Return `test` with the new texts of `wording`. A step whose cells all become empty is dropped."""
    texts = {(entry.name, entry.index): wording.get(entry, entry.text) for entry in list_fields(test)}
    steps = (Step(*(texts.get((name, index), "") for name in STEP_FIELD_NAMES)) for index in range(len(test.steps)))
    return replace(
        test,
        title=texts.get(("title", 0), ""),
        precondition=texts.get(("precondition", 0), ""),
        steps=tuple(step for step in steps if step != Step()),
    )


def map_test_cells(test: TestCase, transform: Callable[[str], str]) -> TestCase:
    """Return `test` with `transform` applied to each cell, in reading order."""
    title, precondition = transform(test.title), transform(test.precondition)
    steps = tuple(Step(*map(transform, get_cells(step))) for step in test.steps)
    return replace(test, title=title, precondition=precondition, steps=steps)


def compute_item_digest(item: Ticket | TestCase) -> str:
    return compute_texts_digest(item_field.text for item_field in list_fields(item))


def compute_texts_digest(texts: Iterable[str]) -> str:
    """Return a digest that ignores white space, and thus how the text is split into fields."""
    return compute_digest("".join("".join(texts).split()), 12)
