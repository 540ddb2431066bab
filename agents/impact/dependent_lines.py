"""Finds a ticket's lines that do not state a changed value, but have data that may depend on it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agents.impact.item_fields import ItemField, TextPatch
from agents.impact.substitutions import (
    QuantitySet,
    ValueReplacement,
    find_value_mentions,
    get_direction,
    list_unexplained_data,
)
from agents.text.quantities import Quantity, find_quantities
from agents.text.words import extract_terms

_INTEGER = re.compile(r"(?<![\w.,-])\d{1,9}(?![.,]?\d)")


@dataclass(frozen=True, slots=True)
class DependentLineFinder:
    """Checks lines against the `replacements` of one change."""

    replacements: Sequence[ValueReplacement]
    rule_terms: frozenset[str]  # of the old text, without its quantities
    stated_values: QuantitySet  # in either version of the document
    language: str

    def build_boundary_patches(self, line: ItemField) -> list[TextPatch]:
        """Return patches if `line` is about the rule and all its data are boundary values of an explicit limit."""
        mentions = [
            mention
            for replacement in self.replacements
            for mention in find_value_mentions(line, replacement, self.language)
        ]
        is_exact = (
            self._shares_term(line)
            and all(m.replacement.old.comparator and m.quantity.comparator is None for m in mentions)
            and not list_unexplained_data([line], mentions, "", self.language)
        )
        patches = [patch for mention in mentions if (patch := mention.build_patch())]
        return patches if is_exact and len(patches) == len(mentions) else []

    def has_old_number(self, line: ItemField, *, unless_new: bool) -> bool:
        """Return whether `line` has an old number or one next to it in any notation, such as "day 8" for "7 days"."""
        values = find_quantities(line.text, self.language)
        kinds = {"number", *(replacement.old.kind for replacement in self.replacements)}
        numbers = [value.number for value in self._list_open_values(line) if value.kind in kinds] + [
            int(match[0])
            for match in _INTEGER.finditer(line.text)
            if not any(value.start <= match.start() < value.end for value in values)
        ]
        return any(
            abs(number - replacement.old.number) <= 1 and not (unless_new and abs(number - replacement.new.number) <= 1)
            for number in numbers
            for replacement in self.replacements
        )

    def has_derived_data(self, line: ItemField) -> bool:
        """Return whether `line` has a value that the document lacks, of the changed kind or about the rule."""
        return any(
            self._shares_term(line) or any(value.is_comparable(replacement.old) for replacement in self.replacements)
            for value in self._list_open_values(line)
            if not any(
                abs(value.number - replacement.new.number) <= 1 < abs(value.number - replacement.old.number)
                for replacement in self.replacements
            )
        )

    def compute_rank(self, line: ItemField) -> tuple[bool, int]:
        """Return a sort key that puts lines with an old number first, then those with most terms of the rule."""
        shared_terms = self.rule_terms.intersection(extract_terms(line.text, self.language))
        return not self.has_old_number(line, unless_new=False), -len(shared_terms)

    def _list_open_values(self, line: ItemField) -> list[Quantity]:
        """Return the values of `line` that are next to an old value, or that the document does not state."""
        return [
            value
            for value in find_quantities(line.text, self.language)
            if not value.implied
            and (
                any(get_direction(value, replacement.old, replacement.source_text) for replacement in self.replacements)
                or value not in self.stated_values
            )
        ]

    def _shares_term(self, line: ItemField) -> bool:
        return not self.rule_terms.isdisjoint(extract_terms(line.text, self.language))
