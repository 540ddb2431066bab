"""Recognizes spelling variants and corrected typos."""

import re
from functools import cache

from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

from config.lexicons import LANGUAGE_CODES

MIN_COMPOUND_PART_CHARS = 4

# British to American spelling. The minimum stem lengths exclude pairs such as four/for and filled/filed.
_ENGLISH_VARIANTS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=\w{3}[iy])s(?=(?:e[sdr]?|ers|ing|ations?|able)$)", "z"),
        (r"(?<=\w{3})our", "or"),
        (r"(?<=\w\wt)re(?=s?$)", "er"),
        (r"(?<=\w{3}[aeo])ll(?=(?:ed|ing|ers?)$)|(?<=\w{3}[aio])ll(?=(?:ments?|s)?$)", "l"),
        (r"(?<=\w{3})ogue(?=s?$)", "og"),
        (r"(?<=\w{3})ence(?=s?$)", "ense"),
        (r"dgement", "dgment"),
    )
]
_GERMAN_VARIANTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})


def is_spelling_variant(old: str, new: str, language: str) -> bool:
    """Return whether the lower-case words `old` and `new` are spellings of one word."""
    if old.replace(" ", "") == new.replace(" ", ""):
        # A short part can be a word of its own, as in "in active" and "not able".
        return min(map(len, f"{old} {new}".split())) >= MIN_COMPOUND_PART_CHARS
    if language == "german" and old.translate(_GERMAN_VARIANTS) == new.translate(_GERMAN_VARIANTS):
        return len(_load_dictionary(language).known([old, new])) < 2  # "Maße" and "Masse" are two words
    return language == "english" and _americanize_word(old) == _americanize_word(new)


def is_typo_correction(old: str, new: str, language: str) -> bool:
    """Return whether the lower-case non-word `old` is one edit away from the word `new`."""
    # An edit of the first letter can be a prefix with a meaning, as in async/sync.
    is_same_start = old[0] == new[0] or old[:2] == new[1::-1]
    if language not in LANGUAGE_CODES or len(old) < 3 or " " in old or not is_same_start or OSA.distance(old, new) != 1:
        return False
    dictionary = _load_dictionary(language)
    return new in dictionary and old not in dictionary and not _is_compound(old, new, dictionary)


def _is_compound(old: str, new: str, dictionary: SpellChecker) -> bool:
    """Return whether `old` may be a term built from two words, such as "restake", and not a misspelling of `new`."""
    if sorted(old) == sorted(new) or re.sub(r"(.)\1", r"\1", old) == re.sub(r"(.)\1", r"\1", new):
        return False  # transposed and doubled letters do not form terms
    return any(
        old[index:] in dictionary and (index == 2 or old[:index] in dictionary)
        for index in range(2, len(old) - MIN_COMPOUND_PART_CHARS + 1)
    )


def _americanize_word(word: str) -> str:
    for pattern, replacement in _ENGLISH_VARIANTS:
        word = pattern.sub(replacement, word)
    return word


@cache
def _load_dictionary(language: str) -> SpellChecker:
    return SpellChecker(language=LANGUAGE_CODES[language])
