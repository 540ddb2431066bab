"""The effect of a changed quantity on the items that state it, its boundary values, or data that may derive from it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from agents.diff import Change
from agents.impact.context import ImpactContext
from agents.impact.dependent_lines import DependentLineFinder
from agents.impact.item_fields import ItemField, TextPatch, list_fields
from agents.impact.relevance import RelevanceScorer
from agents.impact.subject_check import (
    SUBJECT_WINDOW_TERMS,
    count_other_terms,
    has_narrower_subject,
    repeats_most_terms,
    repeats_subject,
)
from agents.impact.substitutions import (
    QuantitySet,
    ValueMention,
    ValueReplacement,
    find_value_mentions,
    get_boundary_directions,
    get_direction,
    list_unexplained_data,
    list_value_replacements,
)
from agents.retrieval.subjects import strip_quantities
from agents.text.credentials import MASK
from agents.text.quantities import Quantity, find_quantities
from agents.text.words import extract_terms
from connectors.records import TestCase, Ticket


@dataclass(frozen=True, slots=True)
class ValueUsage:
    """How one item uses the values of one change."""

    mentions: tuple[ValueMention, ...]  # of an old value
    is_outdated: bool  # a mention does not also fit the new value
    is_updated: bool  # it states a new value, and nothing that fits only an old one
    has_old_number: bool  # without the unit or with another noun, so that it may or may not be the old value
    fields: tuple[ItemField, ...]  # those that are not closer to another block with the old value


class ValueAnalyzer:
    def __init__(self, context: ImpactContext, changes: Sequence[Change]) -> None:
        self._context = context
        self.replacements = {change.id: self._list_replacements(change) for change in changes}

    def find_keys(self, change: Change) -> set[str]:
        """Return the items that may state an old value of `change`, or one next to it."""
        values = [replacement.old for replacement in self.replacements[change.id]]
        values += [
            replace(value, amount=amount, number=amount)
            for value in values
            for amount in get_boundary_directions(value)
        ]
        return {key for value in values for key in self._context.work_items.find_by_quantity(value)}

    def list_competing_indexes(self, change: Change) -> list[int]:
        """Return the indexes of the old blocks that have a value of `change`."""
        language = self._context.language
        return self._find_blocks(find_quantities(change.before, language) + find_quantities(change.after, language))

    def analyze_usage(self, change: Change, key: str, scorer: RelevanceScorer) -> ValueUsage:
        language, item, replacements = self._context.language, self._context.get_item(key), self.replacements[change.id]
        is_test = isinstance(item, TestCase)
        fields = self._list_related_fields(
            change, key, scorer, [v for replacement in replacements for v in (replacement.old, replacement.new)]
        )
        mentions = tuple(
            mention
            for item_field in fields
            for replacement in replacements
            for mention in find_value_mentions(item_field, replacement, language)
            if is_test or not mention.direction
        )
        values = [value for item_field in fields for value in find_quantities(item_field.text, language)]
        new_values = {
            value
            for value in values
            for replacement in replacements
            if get_direction(value, replacement.new, replacement.source_text) in ((0, 1, -1) if is_test else (0,))
        }
        is_outdated = any(mention.quantity not in new_values for mention in mentions)
        mentioned_values = {mention.quantity for mention in mentions}
        is_updated = not is_outdated and any(value not in mentioned_values for value in new_values)
        has_old_number = any(_may_be_value(value, replacement.old) for value in values for replacement in replacements)
        return ValueUsage(mentions, is_outdated, is_updated, has_old_number, tuple(fields))

    def find_removed_value(self, change: Change, key: str, scorer: RelevanceScorer) -> str:
        """Return the item's first statement with a value that only the old text of `change` has, or ""."""
        language = self._context.language
        new_values = find_quantities(change.after, language)
        # `analyze_usage` has assessed the exact mentions of a replaced value by their subject.
        replaced_values = [replacement.old for replacement in self.replacements[change.id]]
        statements = (
            item_field.statement
            for value in find_quantities(change.before, language)
            if not value.implied and not any(map(value.is_equivalent, new_values))
            for item_field in self._list_related_fields(change, key, scorer, [value])
            for quantity in find_quantities(item_field.text, language)
            if _may_be_value(quantity, value)
            or (value not in replaced_values and get_direction(quantity, value, "") == 0)
        )
        return next(statements, "")

    def has_changed_kind(self, change: Change, text: str) -> bool:
        kinds = {replacement.old.kind for replacement in self.replacements[change.id]}
        return any(value.kind in kinds and not value.implied for value in find_quantities(text, self._context.language))

    def has_unstated_data(self, change: Change, key: str) -> bool:
        """Return whether the item has a value that the page does not state. A ticket's must be of the changed kind."""
        kinds = {replacement.old.kind for replacement in self.replacements[change.id]}
        text = self._context.get_text(key)
        values = find_quantities(text, self._context.language)
        unstated_kinds = {value.kind for value in values if not self._blocks_by_amount.get((value.kind, value.amount))}
        if key in self._context.work_items.tests:
            return bool(unstated_kinds) or (not values and any(map(str.isdigit, text)))
        return not kinds.isdisjoint(unstated_kinds)

    def build_patches(
        self, change: Change, key: str, mentions: Sequence[ValueMention]
    ) -> dict[ItemField, list[TextPatch]]:
        """Return no patches unless they cover all `mentions` and a test has no other data that may be derived."""
        language, item = self._context.language, self._context.get_item(key)
        new_values = [replacement.new for replacement in self.replacements[change.id]]
        kept_values = [value for value in find_quantities(change.after, language) if value not in new_values]
        if any(value.is_same_quantity(m.quantity) for value in kept_values for m in mentions):
            return {}
        if isinstance(item, TestCase):
            fields, source_text = list_fields(item), mentions[0].replacement.source_text
        else:  # a ticket's other statements are about other rules
            fields, source_text = list(dict.fromkeys(m.item_field for m in mentions)), self._context.old_text
        if list_unexplained_data(fields, mentions, source_text, language):
            return {}
        patches: dict[ItemField, list[TextPatch]] = {}
        for mention in mentions:
            if not (patch := mention.build_patch()):
                return {}
            patches.setdefault(mention.item_field, []).append(patch)
        # Two notations of one value must not merge, as in "7 days (1 week)" to "10 days (10 days)".
        has_merged_notations = any(
            len({text for *_, text in entries}) < len({line.text[start:end] for start, end, _ in entries})
            for line, entries in patches.items()
        )
        return {} if has_merged_notations else patches

    def has_same_subject(self, change: Change, key: str, mentions: Sequence[ValueMention]) -> bool:
        """Return whether the item's words, or a row rule, show that each mention is about the changed rule."""
        context, item, language = self._context, self._context.get_item(key), self._context.language
        blocks = context.get_old_blocks(change)
        nearby_texts = (block.text_with_context for block in blocks + context.list_nearby_blocks(change, 1))
        rule_context = "\n".join([context.old.title, *nearby_texts])
        is_boundary_test = any(mention.direction for mention in mentions)

        def is_about_rule(mention: ValueMention) -> bool:
            item_field, value = mention.item_field, mention.replacement.old
            block = next((block for block in blocks if value.text in block.text), blocks[0])
            text, known_text = item_field.text.replace(MASK, ""), rule_context  # the mask names no subject
            if item_field.name == "action":  # its verbs name no subject, so only the words of the title count
                title_terms = set(extract_terms(item.title, language))
                known_text += "".join(
                    f" {w}" for w in text.split() if title_terms.isdisjoint(extract_terms(w, language))
                )
                text = text.partition(" ")[2]
            statement = item_field.statement if item_field.name == "data" else text
            if isinstance(item, Ticket):
                # A ticket covers several rules, so its title names the subject only for a line that has none.
                has_own_subject = count_other_terms(text, block, language) >= SUBJECT_WINDOW_TERMS
                item_text = text if has_own_subject else f"{item.title}\n{text}"
            else:
                item_text = context.get_text(key)
            return not has_narrower_subject(text, block.text, known_text, language) and (
                repeats_subject(item_text, statement, block, value, language)
                or (is_boundary_test and repeats_most_terms(item_text, block.text, language))
                or any(key in rule.get_row_tests(block.block.text) for rule in context.rules)
            )

        return all(map(is_about_rule, mentions))

    def find_dependent_lines(
        self, change: Change, key: str, usage: ValueUsage, is_block_linked: bool
    ) -> dict[ItemField, list[TextPatch]]:
        """Return a ticket's other lines that may depend on the old value, best first, with any exact patches."""
        if key in self._context.work_items.tests:
            return {}
        language = self._context.language
        terms = frozenset(extract_terms(strip_quantities(change.before), language))
        finder = DependentLineFinder(self.replacements[change.id], terms, self._stated_values, language)
        mention_fields = {mention.item_field for mention in usage.mentions}
        # The data of a ticket that has the new value is presumed current, unless an alert quotes the ticket's words.
        is_current = not (usage.is_outdated or is_block_linked)
        return {
            line: finder.build_boundary_patches(line) if usage.is_outdated else []
            for line in sorted(usage.fields, key=finder.compute_rank)
            if line not in mention_fields
            and (
                finder.has_old_number(line, unless_new=is_current) or (not is_current and finder.has_derived_data(line))
            )
        }

    @cached_property
    def _blocks_by_amount(self) -> dict[tuple[str, float], list[int]]:
        indexes = defaultdict(list)
        for index, block in enumerate(self._context.old_blocks):
            for value in find_quantities(block.text, self._context.language):
                indexes[value.kind, value.amount].append(index)
        return indexes

    @cached_property
    def _stated_values(self) -> QuantitySet:
        texts = dict.fromkeys(block.text for block in self._context.old_blocks + self._context.new_blocks)
        return QuantitySet(value for text in texts for value in find_quantities(text, self._context.language))

    def _find_blocks(self, values: Iterable[Quantity]) -> list[int]:
        amounts = {(value.kind, value.amount) for value in values}
        return [index for amount in amounts for index in self._blocks_by_amount.get(amount, ())]

    def _list_replacements(self, change: Change) -> list[ValueReplacement]:
        if change.kind != "value":
            return []
        source_text = "\n".join(block.text_with_context for block in self._context.get_old_blocks(change))
        return list_value_replacements(change.before, change.after, source_text, self._context.language)

    def _list_related_fields(
        self, change: Change, key: str, scorer: RelevanceScorer, values: Sequence[Quantity]
    ) -> list[ItemField]:
        """Return the fields that are closer to `change` than to any other block with one of `values`."""
        *statements, whole_item = scorer.list_relevances(key, change, self._find_blocks(values))
        if key in self._context.work_items.tests:  # a test is about one thing
            related = {entry.statement for entry in statements if entry.margin + whole_item.margin >= 0}
        else:
            related = {entry.statement for entry in statements if entry.margin >= 0}
        return [item_field for item_field in self._context.get_fields(key) if item_field.statement in related]


def _may_be_value(quantity: Quantity, value: Quantity) -> bool:
    is_compatible = quantity.kind == "number" and (value.kind == "number" or not quantity.counted_words)
    return is_compatible and quantity.number == value.number and not quantity.implied
