"""The postings of the in-memory index. Also used alone where terms suffice, since it loads no numeric library."""

import copy
from collections import Counter
from collections.abc import Hashable, Iterable, KeysView
from itertools import islice
from typing import Generic, TypeVar

from agents.retrieval.bm25 import compute_idf

Key = TypeVar("Key", bound=Hashable)

# A near-duplicate shares some of the rarest terms, so common terms are not looked up.
MAX_LOOKUP_TERMS = 4
MAX_POSTINGS_PER_TERM = 300
MAX_CANDIDATES = 24


def compute_jaccard(first: frozenset[str], second: frozenset[str]) -> float:
    shared_count = len(first & second)
    return shared_count / (len(first) + len(second) - shared_count) if shared_count else 0.0


class InvertedIndex(Generic[Key]):
    """Term sets by key."""

    def __init__(self, entries: Iterable[tuple[Key, Iterable[str]]] = ()) -> None:
        self._terms: dict[Key, frozenset[str]] = {}
        self._postings: dict[str, dict[Key, None]] = {}  # dicts, because their order is reproducible
        self._keys_by_terms: dict[frozenset[str], dict[Key, None]] = {}
        for key, terms in entries:
            self.put(key, terms)

    def copy(self) -> "InvertedIndex[Key]":
        other = copy.copy(self)
        other._terms = self._terms.copy()
        other._keys_by_terms = {terms: keys.copy() for terms, keys in self._keys_by_terms.items()}
        other._postings = {term: keys.copy() for term, keys in self._postings.items()}
        return other

    def put(self, key: Key, terms: Iterable[str]) -> None:
        self.remove(key)
        term_set = self._terms[key] = frozenset(terms)
        self._keys_by_terms.setdefault(term_set, {})[key] = None
        for term in term_set:
            self._postings.setdefault(term, {})[key] = None

    def remove(self, key: Key) -> None:
        if (terms := self._terms.pop(key, None)) is None:
            return
        del self._keys_by_terms[terms][key]
        if not self._keys_by_terms[terms]:
            del self._keys_by_terms[terms]
        for term in terms:
            del self._postings[term][key]
            if not self._postings[term]:
                del self._postings[term]

    def get_terms(self, key: Key) -> frozenset[str]:
        return self._terms[key]

    def get_keys_with_term(self, term: str) -> KeysView[Key]:
        return self._postings.get(term, {}).keys()

    def compute_idf(self, term: str) -> float:
        return compute_idf(len(self._postings.get(term, ())), len(self._terms))

    def find_nearest(self, terms: frozenset[str]) -> list[Key]:
        """Return near-duplicate candidates by descending Jaccard similarity, at a cost independent of the key count."""
        term_frequencies = sorted((len(self._postings[term]), term) for term in terms if term in self._postings)
        shared: Counter[Key] = Counter()
        for _, term in term_frequencies[:MAX_LOOKUP_TERMS]:
            shared.update(islice(self._postings[term], MAX_POSTINGS_PER_TERM))
        equal = islice(self._keys_by_terms.get(terms, ()), MAX_CANDIDATES) if terms else ()
        most_shared = sorted(shared, key=shared.__getitem__, reverse=True)[:MAX_CANDIDATES]
        return sorted(dict.fromkeys([*equal, *most_shared]), key=lambda key: -compute_jaccard(terms, self._terms[key]))
