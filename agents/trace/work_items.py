"""A mutable, searchable collection of tickets and tests."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import TypeVar, cast

from agents.retrieval.text_index import TextIndex
from agents.text.credentials import mask_test, mask_ticket
from agents.text.quantities import Quantity, find_amounts
from agents.text.quantity_records import MINUTES_PER_HALF_DAY, YEAR_MULTIPLIER
from agents.text.words import detect_language
from connectors.models.embeddings import Embedder
from connectors.records import TestCase, Ticket

Derived = TypeVar("Derived")

LANGUAGE_SAMPLE_SIZE = 20  # item count; the language selects the stemmer


class WorkItems:
    """Tickets and tests in one id namespace: adding an item replaces any item with the same id.

    Credentials are masked on entry, so nothing derived from an item can leak one. No edit may contain a mask.
    """

    def __init__(self, embedder: Embedder, tickets: Iterable[Ticket] = (), tests: Iterable[TestCase] = ()) -> None:
        self.embedder = embedder
        self.tickets: dict[str, Ticket] = {}
        self.tests: dict[str, TestCase] = {}
        self.index: TextIndex[str] = TextIndex(embedder)
        self._by_amount: defaultdict[float, set[str]] = defaultdict(set)
        self._amounts: dict[str, set[float]] = {}
        self._derived: dict[object, object] = {}
        for ticket in tickets:
            self.put(ticket)
        for test in tests:
            self.put(test)

    def copy(self) -> "WorkItems":
        """Return an independent collection that shares the immutable items."""
        other = copy.copy(self)
        other.tickets, other.tests, other.index = self.tickets.copy(), self.tests.copy(), self.index.copy()
        other._by_amount = defaultdict(set, {amount: keys.copy() for amount, keys in self._by_amount.items()})
        other._amounts, other._derived = self._amounts.copy(), {}
        return other

    def get_derived(self, build: Callable[["WorkItems"], Derived]) -> Derived:
        """Return `build(self)`, cached until an item changes."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(Derived, self._derived[build])

    def put(self, item: Ticket | TestCase) -> None:
        self._derived.clear()
        if isinstance(item, Ticket):
            key = item.key
            self.tests.pop(key, None)
            self.tickets[key] = item = mask_ticket(item)
        else:
            key = item.id
            self.tickets.pop(key, None)
            self.tests[key] = item = mask_test(item)
        text = item.text
        self.index.put({key: text})
        self._index_amounts(key, text)
        if len(self.index.texts) <= LANGUAGE_SAMPLE_SIZE:
            self._update_language()

    def remove(self, key: str) -> None:
        self._derived.clear()
        self.tickets.pop(key, None)
        self.tests.pop(key, None)
        self.index.remove([key])
        self._index_amounts(key, "")

    def find_by_quantity(self, value: Quantity) -> set[str]:
        """Return the ids of the items that may contain `value` in any notation."""
        return set().union(*(self._by_amount.get(amount, ()) for amount in _get_index_amounts(value)))

    def _index_amounts(self, key: str, text: str) -> None:
        for amount in self._amounts.pop(key, ()):
            self._by_amount[amount].discard(key)
        if amounts := {amount for value in find_amounts(text) for amount in _get_index_amounts(value)}:
            self._amounts[key] = amounts
            for amount in amounts:
                self._by_amount[amount].add(key)

    def _update_language(self) -> None:
        language = detect_language(" ".join(text[:100] for text in self.index.texts.values()))
        if language != self.index.language:
            self.index = TextIndex(self.embedder, self.index.texts, language)


def _get_index_amounts(value: Quantity) -> set[float]:
    if value.kind in ("clock", "date"):
        return {value.amount % (MINUTES_PER_HALF_DAY if value.kind == "clock" else YEAR_MULTIPLIER)}
    return {round(value.amount, 6), value.number}
