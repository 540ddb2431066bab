"""Explains a trace link by the shared words and the closest sentence."""

from collections.abc import Callable
from functools import cache, lru_cache

from agents.text.credentials import MASK
from agents.text.excerpts import truncate_characters
from agents.text.words import extract_content_words, extract_terms, stem_word
from connectors.sentences import split_sentences

MAX_SHARED_WORDS = 6
MAX_QUOTE_CHARACTERS = 240
MAX_CACHED_TEXTS = 30_000  # the same items are explained for many pages


class LinkExplainer:
    def __init__(self, language: str, compute_idf: Callable[[str], float]) -> None:
        self._language = language
        self._compute_idf = cache(compute_idf)

    def explain_link(self, source: str, target: str) -> str:
        quote = truncate_characters(self._find_closest_sentence(source, target), MAX_QUOTE_CHARACTERS)
        shared = ", ".join(self._find_shared_words(source, target))
        reason = f"Shared words: {shared}" if shared else "Close in meaning, with no shared words"
        return f"{reason}. Closest sentence: “{quote}”"

    def _find_closest_sentence(self, text: str, other: str) -> str:
        """Return the sentence of `text` with the highest weighted term overlap with `other`."""
        other_terms = _index_words(other, self._language)
        sentences = _split_sentence_terms(text, self._language) or [("", ())]
        return max(
            sentences, key=lambda sentence: sum(self._compute_idf(term) for term in sentence[1] if term in other_terms)
        )[0]

    def _find_shared_words(self, source: str, target: str) -> list[str]:
        word_by_term, target_terms = _index_words(source, self._language), _index_words(target, self._language)
        shared = [term for term in word_by_term if term in target_terms]
        rarest = sorted(shared, key=self._compute_idf, reverse=True)[:MAX_SHARED_WORDS]
        return [word_by_term[term] for term in shared if term in rarest]


@lru_cache(maxsize=MAX_CACHED_TEXTS)
def _index_words(text: str, language: str) -> dict[str, str]:
    """Return the first content word of each term, in the order of `text`."""
    word_by_term: dict[str, str] = {}
    for word in extract_content_words(text.replace(MASK, ""), language):
        word_by_term.setdefault(stem_word(word, language), word)
    return word_by_term


@lru_cache(maxsize=MAX_CACHED_TEXTS)
def _split_sentence_terms(text: str, language: str) -> list[tuple[str, tuple[str, ...]]]:
    sentences = (
        sentence for line in text.splitlines() for sentence in split_sentences(line.strip().removeprefix("- "))
    )
    return [(sentence, tuple(sorted(set(extract_terms(sentence, language))))) for sentence in sentences]
