"""The keyword model of both indexes: BM25 sparse vectors over stems, exact words and stem bigrams, and the IDF."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from agents.text.words import detect_language, extract_content_words, stem_word

# Lower than the usual k1 and b: in short texts, term presence matters more than term frequency.
BM25_K1 = 0.7
BM25_B = 0.65
# A constant instead of the measured average, so that adding a text changes no other text's vector.
AVERAGE_TERM_COUNT = 40
# Exact words still match if a text is too short for language detection and is stemmed incorrectly.
EXACT_WEIGHT = 0.5
BIGRAM_WEIGHT = 0.6


def compute_idf(document_frequency: int, document_count: int) -> float:
    """Return the BM25 inverse document frequency, as Qdrant computes it. It is always positive."""
    return math.log((document_count + 1) / (document_frequency + 0.5))


def build_text_vector(text: str, language: str) -> dict[int, float]:
    """Return term weights by term hash, without the IDF, which the index applies."""
    stems, exact, bigrams = _build_term_groups(extract_content_words(text, language), language)
    length_norm = BM25_K1 * (1 - BM25_B + BM25_B * len(stems) / AVERAGE_TERM_COUNT)
    counts = Counter(map(_hash_term, (*stems, *exact, *bigrams)))
    return {term: count * (BM25_K1 + 1) / (count + length_norm) for term, count in counts.items()}


def build_query_vector(query: str, text_languages: Iterable[str] = ()) -> dict[int, float]:
    """Return term weights by term hash, with stems in the language of `query` and in each of `text_languages`."""
    query_language = detect_language(query)
    words = extract_content_words(query, query_language)
    return {
        _hash_term(term): weight
        for language in {query_language, *text_languages}
        for group, weight in zip(_build_term_groups(words, language), (1.0, EXACT_WEIGHT, BIGRAM_WEIGHT), strict=True)
        for term in group
    }


def _build_term_groups(words: list[str], language: str) -> tuple[list[str], list[str], list[str]]:
    stems = [stem_word(word, language) for word in words]
    return stems, [f"={word}" for word in words], [f"{first} {second}" for first, second in pairwise(stems)]


def _hash_term(term: str) -> int:
    return zlib.crc32(term.encode())
