"""Finds the term sets that contain a given set or are contained in it, at a bounded cost."""

import copy
from collections.abc import Hashable, Iterable
from itertools import combinations, islice, repeat, starmap
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Terms = frozenset[str]

MAX_SETS_PER_TERM = 2000  # a term that more sets of one size have is too common to look up
MAX_RESULTS = 24
_NO_SETS: set[Terms] = set()


class NestedTermIndex(Generic[Key]):
    """Keys by term set."""

    def __init__(self) -> None:
        self._keys: dict[Terms, dict[Key, int]] = {}  # with the sequence number of each key's insertion
        self._postings: dict[int, dict[str, set[Terms]]] = {}  # by the size of the sets, then by term
        self._insertion_count = 0

    def copy(self) -> "NestedTermIndex[Key]":
        other = copy.copy(self)
        other._keys = {terms: keys.copy() for terms, keys in self._keys.items()}
        other._postings = {
            size: {term: term_sets.copy() for term, term_sets in postings.items()}
            for size, postings in self._postings.items()
        }
        return other

    def put(self, key: Key, terms: Terms) -> None:
        self._insertion_count += 1
        self._keys.setdefault(terms, {})[key] = self._insertion_count
        postings = self._postings.setdefault(len(terms), {})
        for term in terms:
            postings.setdefault(term, set()).add(terms)

    def remove(self, key: Key, terms: Terms) -> None:
        del self._keys[terms][key]
        if not self._keys[terms]:
            del self._keys[terms]
            for term in terms:
                self._postings[len(terms)][term].remove(terms)

    def find_nested(self, terms: Terms, sizes: Iterable[int]) -> list[Key]:
        """Return up to MAX_RESULTS keys whose set is a subset or superset of `terms`, by `sizes` and then by age."""
        keys: list[Key] = []
        for size in filter(self._postings.get, sizes if terms else ()):
            for other in sorted(self._find_sets(terms, size), key=self._get_sequence_number):
                keys += islice(self._keys[other], MAX_RESULTS)
        return keys[:MAX_RESULTS]

    def _get_sequence_number(self, terms: Terms) -> int:
        return next(iter(self._keys[terms].values()))

    def _find_sets(self, terms: Terms, size: int) -> Iterable[Terms]:
        if size == len(terms):
            return (terms,) if terms in self._keys else ()
        postings = sorted(map(self._postings[size].get, terms, repeat(_NO_SETS)), key=len)
        if len(postings[0]) > MAX_SETS_PER_TERM:
            return ()
        if size > len(terms):
            return set.intersection(*postings)
        if size == 1:
            return _NO_SETS.union(*postings)
        # A subset lacks `len(terms) - size` of the terms, so it has two of any selection with two more.
        rarest = [sets for sets in postings[: len(terms) - size + 2] if 0 < len(sets) <= MAX_SETS_PER_TERM]
        return filter(terms.issuperset, _NO_SETS.union(*starmap(set.intersection, combinations(rarest, 2))))
