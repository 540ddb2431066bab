"""Negation detection by language."""

import re
from functools import cache

from config.lexicons import LANGUAGE_CODES, list_phrases


def is_negative(text: str, language: str = "english") -> bool:
    return language in LANGUAGE_CODES and bool(_compile_negations(language).search(text))


@cache
def _compile_negations(language: str) -> re.Pattern[str]:
    negations = "|".join(list_phrases("words", "negations", language))
    return re.compile(rf"(?<![\w-])(?:{negations}|\w+n['’`]t)(?![\w-])", re.IGNORECASE)
