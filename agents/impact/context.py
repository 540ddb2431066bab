"""The inputs of one assessment, and the texts that describe a change to the retriever and the model."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from agents.diff import Change
from agents.impact.item_fields import MAX_WHOLE_TEXT_CHARS, ItemField, list_fields, list_statements
from agents.impact.large_items import FieldIndex, get_field_index
from agents.text.block_context import ContextBlock, list_context_blocks
from agents.text.quantity_lexicon import detect_number_language
from agents.text.words import extract_terms
from agents.trace.rules import Rule
from agents.trace.work_items import WorkItems
from connectors.document import Block, Document
from connectors.records import TestCase, Ticket


@dataclass(frozen=True, slots=True)
class KnownLinks:
    """What is known about the relation of items, by key, to the edited document."""

    linked: Collection[str] = frozenset()
    unlinked: Collection[str] = frozenset()  # excluded by a user
    by_block: Mapping[str, Collection[str]] = field(default_factory=dict)  # by the text of a block of the old version


@dataclass(frozen=True)
class ImpactContext:
    old: Document  # both with credentials masked
    new: Document
    changes: Sequence[Change]
    work_items: WorkItems
    rules: Sequence[Rule]
    rejected_rules: Sequence[Rule]
    links: KnownLinks
    only: Collection[str] | None
    _fields: dict[str, list[ItemField]] = field(default_factory=dict, init=False)  # the cache of `get_fields`

    @cached_property
    def old_blocks(self) -> list[ContextBlock]:
        return list_context_blocks(self.old)

    @cached_property
    def new_blocks(self) -> list[ContextBlock]:
        return list_context_blocks(self.new)

    @cached_property
    def old_text(self) -> str:
        return self.old.text

    @cached_property
    def new_text(self) -> str:
        return self.new.text

    @cached_property
    def large_items(self) -> dict[str, FieldIndex]:
        index = self.work_items.index
        keys = (key for key, text in index.texts.items() if len(text) > MAX_WHOLE_TEXT_CHARS)
        return {key: get_field_index(self.get_item(key), index.language) for key in keys}

    @cached_property
    def language(self) -> str:
        return detect_number_language(self.old_text or self.new_text)

    def get_item(self, key: str) -> Ticket | TestCase:
        return self.work_items.tickets.get(key) or self.work_items.tests[key]

    def get_fields(self, key: str) -> list[ItemField]:
        """Return the item's fields. Of a large item, return only those that concern a change."""
        if key not in self._fields:
            if field_index := self.large_items.get(key):
                self._fields[key] = field_index.select_fields(self.changes, self.language)
            else:
                self._fields[key] = list_fields(self.get_item(key))
        return self._fields[key]

    def get_text(self, key: str) -> str:
        """Return the item's text. Of a large item, return only that of `get_fields`."""
        if key in self.large_items:
            return "\n".join(list_statements(self.get_fields(key)))
        return self.work_items.index.texts[key]

    def extract_terms(self, change: Change) -> set[str]:
        return set(extract_terms(f"{change.before}\n{change.after}", self.work_items.index.language))

    def find_keys_with_terms(self, terms: Iterable[str]) -> set[str]:
        """Return the items that have all of `terms`, or none if `terms` is empty."""
        key_sets = [set(self.work_items.index.get_keys_with_term(term)) for term in terms]
        return set.intersection(*key_sets) if key_sets else set()

    def is_eligible(self, key: str) -> bool:
        is_selected = self.only is None or key in self.only
        return (
            is_selected and key in self.work_items.index.texts and key not in self.links.unlinked and key != self.new.id
        )

    def get_block_links(self, change: Change) -> set[str]:
        return {key for block in change.old_blocks for key in self.links.by_block.get(block.text, ())}

    def get_old_blocks(self, change: Change) -> list[ContextBlock]:
        return [self.old_blocks[index] for index in change.old_places]

    def get_new_blocks(self, change: Change) -> list[ContextBlock]:
        return [self.new_blocks[index] for index in change.new_places]

    def list_nearby_blocks(self, change: Change, distance: int) -> list[ContextBlock]:
        """Return the other blocks of the changed section that are at most `distance` blocks from `change`."""
        blocks = self.new_blocks if change.new_places else self.old_blocks
        indexes = change.new_places or change.old_places
        if not indexes:
            return []
        nearby = range(max(0, indexes[0] - distance), min(len(blocks), indexes[-1] + distance + 1))
        section_index, own_indexes = blocks[indexes[0]].section_index, set(indexes)
        return [blocks[i] for i in nearby if i not in own_indexes and blocks[i].section_index == section_index]


def label_rows(text: str, blocks: Sequence[Block]) -> str:
    """Return `text` with the cells of each table row prefixed by their column names."""
    for block in (block for block in blocks if block.header):
        text = text.replace(block.text, block.labelled_text, 1)
    return text


def format_change(context: ImpactContext, change: Change, distance: int) -> str:
    """Describe `change` for a prompt, with the blocks that are at most `distance` away."""
    before, after = label_rows(change.before, change.old_blocks), label_rows(change.after, change.new_blocks)
    lines = [f"In: {change.context.text}"] * bool(change.context.text)
    if change.kind == "rename":
        lines.append(f"Renamed everywhere: {change.swaps[0].before} -> {change.swaps[0].after}")
    lines += [f"Was: {before}", f"Now: {after}"] if before and after else []
    lines += [f"Added: {after}"] * (not before) + [f"Removed: {before}"] * (not after)
    if change.element != "text":
        lines += [f"Applies to: {block.labelled_text}" for block in change.new_blocks[: 4 * distance]]
    if nearby_blocks := context.list_nearby_blocks(change, distance):
        lines.append("Nearby: " + "\n".join(entry.block.labelled_text for entry in nearby_blocks))
    return "\n".join(lines)
