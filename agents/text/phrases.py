"""Splits a text into phrases: runs of consecutive terms."""

import re
from collections.abc import Iterator
from functools import lru_cache

from agents.text.comparators import match_comparator
from agents.text.quantities import find_quantities
from agents.text.words import extract_terms, split_words

_PUNCTUATION = re.compile(r"[^\w\s-]|\n")


@lru_cache(maxsize=256)
def extract_phrases(text: str, language: str) -> tuple[list[str], ...]:
    return tuple(_iter_phrases(text, language))


def _iter_phrases(text: str, language: str) -> Iterator[list[str]]:
    """Yield each run of terms that no function word, quantity, comparator or punctuation interrupts."""
    for value in reversed(find_quantities(text, language)):
        match = match_comparator(text, value) if value.comparator else None
        start = match.start if match and match.phrase != "named" else value.start
        text = f"{text[:start]},{text[value.end :]}"
    for clause in _PUNCTUATION.split(text):
        phrase: list[str] = []
        for word in (*split_words(clause), ""):
            if terms := extract_terms(word, language):
                phrase += terms
            elif phrase:
                yield phrase
                phrase = []
