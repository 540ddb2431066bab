"""Loader for the lexicons: one TOML file per language, and common.toml for language-neutral symbols."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

# Snowball stemmer name to file name. English is first because it is the default language.
LANGUAGE_CODES = {
    "english": "en",
    "german": "de",
    "french": "fr",
    "spanish": "es",
    "italian": "it",
    "portuguese": "pt",
    "dutch": "nl",
}
COMMON = "common"


@cache
def load_lexicon(language: str) -> dict[str, Any]:
    """Return the lexicon of `language`, which is a key of LANGUAGE_CODES or COMMON."""
    name = COMMON if language == COMMON else LANGUAGE_CODES[language]
    return tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8"))


def split_phrases(phrases: str) -> list[str]:
    """Return the entries of a comma-separated lexicon value."""
    return [phrase.strip() for phrase in phrases.split(",") if phrase.strip()]


def list_phrases(table: str, key: str, language: str | None = None) -> list[str]:
    """Return the entries of `table`.`key` in the lexicon of `language`, by default in all lexicons."""
    return [
        phrase
        for name in ([language] if language else [*LANGUAGE_CODES, COMMON])
        for phrase in split_phrases(load_lexicon(name).get(table, {}).get(key, ""))
    ]


def index_table(table: str, language: str | None = None) -> dict[str, Any]:
    """Return the value of each spelling in the keys of `table`, for `language` or by default for all lexicons."""
    return {
        spelling: value
        for name in ([language] if language else [*LANGUAGE_CODES, COMMON])
        for spellings, value in load_lexicon(name).get(table, {}).items()
        for spelling in split_phrases(spellings)
    }
