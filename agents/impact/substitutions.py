"""Exact substitutions of quantities and names. Anything that is not exact yields no wording."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from agents.diff import Change
from agents.impact.item_fields import ItemField, TextPatch
from agents.text.boundary_values import get_adjacent_value, list_boundary_values
from agents.text.credentials import MASK
from agents.text.quantities import Quantity, find_quantities
from agents.text.quantity_format import format_amount, format_quantity
from agents.text.quantity_records import MINUTES_PER_HALF_DAY, YEAR_MULTIPLIER

AMOUNT_PRECISION = 9  # decimal places
MIN_DISTINCTIVE_NUMBER = 1000  # a bare number of this size, such as a port, needs no unit to be recognised
_TOKEN_WITH_DIGIT = re.compile(r"\w*\d\w*")


@dataclass(frozen=True, slots=True)
class ValueReplacement:
    old: Quantity
    new: Quantity
    source_text: str  # the old block with its context, where a column name may state the unit


@dataclass(frozen=True, slots=True)
class ValueMention:
    """A quantity of an item that is the old value of `replacement` (`direction` 0), or one step above or below it."""

    item_field: ItemField
    quantity: Quantity
    replacement: ValueReplacement
    direction: int

    def build_patch(self) -> TextPatch | None:
        quantity, old, new = self.quantity, self.replacement.old, self.replacement.new
        if not self.direction:
            text = format_quantity(quantity, new)
        elif old.kind == new.kind == quantity.kind and (adjacent := get_adjacent_value(new, self.direction)):
            text = format_amount(quantity, adjacent.amount) or ""
        else:
            text = ""
        # "1 book" to "2 book", and "an 8 MB" to "an 5 MB", would need inflection.
        is_count_of_one = bool(quantity.counted_words) and 1 in (quantity.number, new.number + self.direction)
        preceding_text = self.item_field.text[: quantity.start]
        if not text or is_count_of_one or _breaks_article(preceding_text, quantity.text, text):
            return None
        return quantity.start, quantity.end, text


class QuantitySet:
    """Contains each quantity that is equivalent to one of `values`."""

    def __init__(self, values: Iterable[Quantity]) -> None:
        self._buckets: defaultdict[tuple[str, str], list[Quantity]] = defaultdict(list)
        for value in values:
            self._buckets[self._get_key(value)].append(value)

    def __contains__(self, value: Quantity) -> bool:
        return any(map(value.is_equivalent, self._buckets.get(self._get_key(value), ())))

    @staticmethod
    def _get_key(value: Quantity) -> tuple[str, str]:
        modulus = {"clock": MINUTES_PER_HALF_DAY, "date": YEAR_MULTIPLIER}.get(value.kind)
        return value.kind, f"{value.amount % modulus if modulus else value.amount + 0.0:.10g}"


@lru_cache(maxsize=16)
def _index_quantities(text: str, language: str) -> QuantitySet:
    return QuantitySet(find_quantities(text, language))


def list_value_replacements(before: str, after: str, source_text: str, language: str) -> list[ValueReplacement]:
    """Pair the quantities of `before` and `after` by position, and return the pairs that differ."""
    old_values, new_values = find_quantities(before, language), find_quantities(after, language)
    if len(old_values) != len(new_values):
        return []
    pairs = zip(old_values, new_values, strict=True)
    return [ValueReplacement(old, new, source_text) for old, new in pairs if not old.is_equivalent(new)]


def find_value_mentions(item_field: ItemField, replacement: ValueReplacement, language: str) -> Iterator[ValueMention]:
    for quantity in find_quantities(item_field.text, language):
        direction = get_direction(quantity, replacement.old, replacement.source_text)
        if direction is not None:
            yield ValueMention(item_field, quantity, replacement, direction)


def get_direction(quantity: Quantity, value: Quantity, source_text: str) -> int | None:
    """Return 0 if `quantity` is `value`, 1 or -1 if it is the boundary value above or below, and otherwise None."""
    if quantity.implied and not value.implied:
        return None
    if value.kind == "number" and not value.counted_words and quantity.number == value.number:
        unit = " ".join(quantity.counted_words[:1]) or quantity.unit
        return 0 if unit.casefold() in source_text.casefold() or value.number >= MIN_DISTINCTIVE_NUMBER else None
    if not quantity.is_comparable(value):
        return None
    if quantity.is_equivalent(value):
        return 0
    return get_boundary_directions(value).get(round(quantity.amount, AMOUNT_PRECISION))


@lru_cache(maxsize=4096)
def get_boundary_directions(value: Quantity) -> dict[float, int]:
    """Return the direction of each boundary value by its amount. "At most 8" is tested with 9; 7 is sample data."""
    tested_amounts = {boundary.amount for boundary in list_boundary_values(value)}
    return {
        round(adjacent.amount, AMOUNT_PRECISION): direction
        for direction in (1, -1)
        if (adjacent := get_adjacent_value(value, direction))
        and (not tested_amounts or adjacent.amount in tested_amounts)
    }


def list_unexplained_data(
    fields: Sequence[ItemField], mentions: Sequence[ValueMention], source_text: str, language: str
) -> list[str]:
    """Return the values in `fields` that are neither `mentions` nor in `source_text`, and so may be derived."""
    stated_values = _index_quantities(source_text, language)
    replacements = {mention.replacement for mention in mentions}
    mentioned = {(mention.item_field, mention.quantity) for mention in mentions}
    unexplained = []
    for item_field in fields:
        values = find_quantities(item_field.text, language)
        unexplained += [
            value.text
            for value in values
            if (item_field, value) not in mentioned
            and not value.implied
            and (
                value not in stated_values
                or any(value.number == replacement.old.number for replacement in replacements)
            )
        ]
        unexplained += [
            token[0]
            for token in _TOKEN_WITH_DIGIT.finditer(item_field.text)
            if not any(v.start < token.end() and token.start() < v.end for v in values) and token[0] not in source_text
        ]
        is_sample_string = item_field.name == "data" and not values and " " not in item_field.text
        if is_sample_string and any(_may_have_length(item_field.text, entry.old) for entry in replacements):
            unexplained.append(item_field.text)
    return unexplained


def _may_have_length(text: str, length: Quantity) -> bool:
    """Return whether the length of `text` may be within 1 of `length`. A masked text may have any count."""
    return length.kind == "number" if MASK in text else abs(len(text) - length.number) <= 1


def compile_name_pattern(name: str) -> re.Pattern[str]:
    """Return a pattern for `name` as whole words, in any letter case."""
    return re.compile(r"(?<!\w)" + r"\s+".join(map(re.escape, name.split())) + r"(?!\w)", re.IGNORECASE)


def find_rename_patches(text: str, change: Change) -> list[TextPatch] | None:
    """Return the patches of a rename in `text`, or None if it has a form of the name that is not exactly the name."""
    old, new = change.swaps[0].before, change.swaps[0].after
    new_spans = [match.span() for match in compile_name_pattern(new).finditer(text)] if old in new else []
    patches = []
    for match in re.finditer(rf"(?<!\w){re.escape(old)}\w*", text, re.IGNORECASE):
        if any(start <= match.start() < end for start, end in new_spans) or match[0] == new:
            continue
        if match[0][len(old) :].isdigit():
            continue  # another identifier: "db-1" and "db-10"
        is_exact = match[0] == old or (" " in old and len(match[0]) == len(old))
        if not is_exact or _breaks_article(text[: match.start()], old, new):
            return None
        patches.append((*match.span(), new))
    return patches


def _breaks_article(preceding_text: str, old: str, new: str) -> bool:
    """Return whether the English article before `old` may not fit `new`."""
    old_vowel, new_vowel = (bool(re.match(r"(?i)[aeiou8]|1[18](?!\d)", text)) for text in (old, new))
    return old_vowel != new_vowel and bool(re.search(r"(?i)\ban? $", preceding_text))
