"""Tokenization, stemming and language detection."""

import re
import threading
from functools import lru_cache

import Stemmer

from config.lexicons import LANGUAGE_CODES, list_phrases

FUNCTION_WORDS = {language: frozenset(list_phrases("words", "function_words", language)) for language in LANGUAGE_CODES}
OTHER_LANGUAGE = "other"

_CJK_RANGES = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese have no spaces between words
_WORD = re.compile(rf"[{_CJK_RANGES}]|\d+(?:[.:]\d+)+|[^\W_{_CJK_RANGES}]+")
_DOTTED_NUMBER = re.compile(r"[.:](?<=\d.)\d")
# A translation table that lowers the case of letters and turns everything but letters and digits into a space.
_ASCII_TABLE = bytes(code if bytes([code]).isalnum() else ord(" ") for code in range(256)).lower()
_NOT_LATIN = re.compile(r"[^\W\d_a-zA-ZÀ-ɏ]")
_ACCENTED = re.compile(r"[À-ɏ]")
_NON_ENGLISH_WORDS = frozenset().union(*FUNCTION_WORDS.values()) - FUNCTION_WORDS["english"]
_stemmers = threading.local()


def split_words(text: str) -> list[str]:
    if text.isascii() and not _DOTTED_NUMBER.search(text):
        return text.encode().translate(_ASCII_TABLE).decode().split()  # the result of `_WORD`, several times faster
    return _WORD.findall(text.casefold())


def detect_language(text: str, default: str = "english") -> str:
    """Return a key of FUNCTION_WORDS, or OTHER_LANGUAGE. Text with too few function words gets `default`."""
    sample = text[:2000]
    is_ascii = sample.isascii()
    if not is_ascii and len(_NOT_LATIN.findall(sample)) > len(sample) / 4:
        return OTHER_LANGUAGE
    tokens = split_words(sample)
    english_count = sum(map(FUNCTION_WORDS["english"].__contains__, tokens))
    if not _NON_ENGLISH_WORDS.isdisjoint(tokens):
        counts = {language: sum(map(words.__contains__, tokens)) for language, words in FUNCTION_WORDS.items()}
        best = max(counts, key=counts.__getitem__)
        if counts[best] >= max(2, len(tokens) / 8) and counts[best] > english_count:
            return best
    if not is_ascii and english_count < len(tokens) / 8 < len(_ACCENTED.findall(sample)):
        return OTHER_LANGUAGE
    return "english" if english_count >= 2 else default


@lru_cache(maxsize=200_000)
def stem_word(word: str, language: str = "english") -> str:
    if language not in FUNCTION_WORDS:
        return word
    # Stemmers are stateful, so they are thread-local.
    if not hasattr(_stemmers, language):
        setattr(_stemmers, language, Stemmer.Stemmer(language))
    return str(getattr(_stemmers, language).stemWord(word))


def extract_content_words(text: str, language: str = "english") -> list[str]:
    function_words = FUNCTION_WORDS.get(language, frozenset())
    return [word for word in split_words(text) if word not in function_words]


def extract_terms(text: str, language: str = "english") -> list[str]:
    """Return the stems of the content words in order. Terms are comparable only within one `language`."""
    return [stem_word(word, language) for word in extract_content_words(text, language)]


def contains_quote(source: str, quote: str) -> bool:
    """Return whether `source` contains the word sequence of `quote`, ignoring case, whitespace and punctuation."""
    normalized_quote = " ".join(split_words(quote))
    return bool(normalized_quote) and f" {normalized_quote} " in f" {' '.join(split_words(source))} "
