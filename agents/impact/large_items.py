"""Selects the lines of a very large ticket or test that concern an edit, so that the others cost no time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from agents.diff import Change
from agents.impact.item_fields import ItemField, list_fields
from agents.impact.substitutions import get_direction
from agents.retrieval.inverted_index import InvertedIndex
from agents.text.quantities import find_quantities
from agents.text.words import extract_terms
from connectors.records import TestCase, Ticket

MAX_RANKED_FIELDS = 50  # per change


class FieldIndex:
    """An inverted index of the fields of one item."""

    def __init__(self, item: Ticket | TestCase, language: str) -> None:
        self._fields, self._language = list_fields(item), language
        self._index = InvertedIndex(enumerate(extract_terms(entry.text, language) for entry in self._fields))

    def select_fields(self, changes: Sequence[Change], number_language: str) -> list[ItemField]:
        """Return the first field, which is the title, and those that concern one of `changes`, in reading order."""
        indexes = {index for change in changes for index in self._iter_related_indexes(change, number_language)}
        return [self._fields[index] for index in sorted({0, *indexes})]

    def compute_coverage(self, terms: Collection[str]) -> float:
        """Return the highest ratio of `terms` that one field has."""
        match_counts = Counter(index for term in terms for index in self._index.get_keys_with_term(term))
        return max(match_counts.values(), default=0) / max(1, len(terms))

    def _iter_related_indexes(self, change: Change, number_language: str) -> Iterator[int]:
        """Of the fields that share a term with `change`, yield the best and all with its old name or an old value."""
        scores: defaultdict[int, float] = defaultdict(float)
        for term in sorted(set(extract_terms(f"{change.before}\n{change.after}", self._language))):
            postings = self._index.get_keys_with_term(term)
            for index in postings:
                scores[index] += 1 / len(postings)  # a term that every log line has counts little
        ranking = sorted(scores, key=lambda index: (-scores[index], index))
        yield from ranking[:MAX_RANKED_FIELDS]
        remaining = ((index, self._fields[index].text) for index in ranking[MAX_RANKED_FIELDS:])
        if change.kind == "rename":
            yield from (index for index, text in remaining if change.swaps[0].before.casefold() in text.casefold())
        elif old_values := find_quantities(change.before, number_language):
            for index, text in remaining:
                values = find_quantities(text, number_language)
                if any(get_direction(value, old, change.before) is not None for value in values for old in old_values):
                    yield index


@lru_cache(maxsize=64)
def get_field_index(item: Ticket | TestCase, language: str) -> FieldIndex:
    return FieldIndex(item, language)
