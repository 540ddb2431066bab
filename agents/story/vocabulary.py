"""Matches the story word lists, and extracts topic terms."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property, lru_cache

from agents.text.negation import is_negative
from agents.text.words import FUNCTION_WORDS, split_words, stem_word
from config.lexicons import split_phrases
from config.words import load_word_lists

FORMS = load_word_lists("story_forms")
_WORDS = load_word_lists("story")


class PhraseList:
    """Phrases that match as whole words, in any case."""

    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = frozenset(phrase.lower() for phrase in phrases if phrase)
        self._keywords = frozenset(map(_select_keyword, self._phrases))

    def __contains__(self, text: str) -> bool:
        return text.lower() in self._phrases

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(build_phrase_regex(self._phrases), re.IGNORECASE)

    def may_occur_in(self, text: str) -> bool:
        """Return False if `text` lacks a word of every phrase. Much faster than compiling or running `pattern`."""
        return "" in self._keywords or not self._keywords.isdisjoint(_get_word_set(text))

    def search(self, text: str) -> re.Match[str] | None:
        return self.pattern.search(text) if self.may_occur_in(text) else None

    def find_all(self, text: str) -> list[re.Match[str]]:
        return list(self.pattern.finditer(text)) if self.may_occur_in(text) else []


def _select_keyword(phrase: str) -> str:
    """Return the word of `phrase` that is probably the rarest, or "" if it has only symbols."""
    return max(split_words(phrase), key=lambda word: (word not in FUNCTION_WORDS["english"], len(word)), default="")


@lru_cache(maxsize=64)  # several lists are tested against each line of a story
def _get_word_set(text: str) -> frozenset[str]:
    return frozenset(split_words(text))


def build_phrase_regex(options: Iterable[str]) -> str:
    """Return a regex that matches any of `options` as whole words, longest first."""
    by_initial = defaultdict(list)
    for option in sorted(set(options), key=lambda option: (-len(option), option)):
        by_initial[option[:1].lower()].append(_escape_phrase(option))
    # A lookahead on the first letter avoids trying every phrase at every word.
    groups = (f"(?=(?i:{_escape_phrase(initial)}))(?:{'|'.join(group)})" for initial, group in by_initial.items())
    return rf"(?<![\w-])(?:{'|'.join(groups) or '(?!)'})(?:(?<!\w)|(?![\w-]))"


def _escape_phrase(phrase: str) -> str:
    return re.escape(phrase).replace("'", "['’`]")


def get_word_list(name: str) -> list[str]:
    return split_phrases(_WORDS["lists"][name])


@cache
def get_phrase_list(name: str) -> PhraseList:
    return PhraseList(get_word_list(name))


@cache
def get_custom_phrase_list(name: str, added: tuple[str, ...], allowed: tuple[str, ...]) -> PhraseList:
    """Return the vague or solution word list `name`, plus `added` and minus `allowed`."""
    built_in = REMEDIES if name == "vague" else get_word_list(name)
    return PhraseList({phrase.lower() for phrase in (*built_in, *added)}.difference(map(str.lower, allowed)))


REMEDIES: dict[str, str] = {
    phrase.lower(): remedy for remedy, phrase_list in _WORDS["vague"].items() for phrase in split_phrases(phrase_list)
}
VERBS = frozenset(get_word_list("verbs"))
_FILLER = frozenset(map(stem_word, get_word_list("filler")))
_SYNONYMS = {
    stem_word(word): stem_word(split_phrases(line)[0])
    for line in _WORDS["synonyms"]["same"]
    for word in split_phrases(line)
}


def extract_topic_terms(text: str, language: str = "english") -> frozenset[str]:
    """Return the stems of `text` without filler words, with synonyms mapped to one stem."""
    return frozenset(filter(None, map(_get_term_mapper(language), split_words(text))))


@cache
def _get_term_mapper(language: str) -> Callable[[str], str]:
    @lru_cache(maxsize=100_000)
    def get_topic_term(word: str) -> str:
        term = stem_word(word, language)
        return "" if word in FUNCTION_WORDS.get(language, ()) or term in _FILLER else _SYNONYMS.get(term, term)

    return get_topic_term


def is_refusal(text: str, language: str) -> bool:
    return is_negative(text, language) or bool(get_phrase_list("refusals").search(text))
