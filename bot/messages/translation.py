"""Translates the fixed phrases of a review, so that they match the language in which a model writes."""

from collections.abc import Callable

from config.words import load_word_lists

Translator = Callable[[str], str]


def get_translator(language: str) -> Translator:
    """Return a function that maps an English phrase to `language`, or to itself if there is no translation."""
    if language == "english":
        return str
    phrases = load_word_lists("review_phrases")
    return lambda phrase: str(phrases.get(phrase, {}).get(language, phrase))
