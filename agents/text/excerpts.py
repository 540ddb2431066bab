"""Truncates texts and lists for display."""

import re
from collections.abc import Sequence
from itertools import chain

from agents.text.words import FUNCTION_WORDS, detect_language


def truncate_words(text: str, max_words: int = 14) -> str:
    """Return a verbatim prefix of at most `max_words` words, preferably ending at a clause or a content word."""
    text = text.strip()
    if not (rest := text.split(maxsplit=max_words)[max_words:]):
        return text
    prefix = text.removesuffix(rest[0]).rstrip()
    ends = list(re.finditer(r"\S+", prefix))[max_words // 2 :][::-1]
    function_words = FUNCTION_WORDS.get(detect_language(text), frozenset())
    clauses = (word.end() - 1 for word in ends if word[0][-1] in ",;:")
    phrases = (word.end() for word in ends if word[0].casefold() not in function_words)
    return prefix[: next(chain(clauses, phrases), None)]


def truncate_characters(text: str, max_characters: int) -> str:
    return text if len(text) <= max_characters else f"{text[:max_characters].rstrip()}…"


def extract_excerpt(text: str, start: int, end: int, max_words: int) -> str:
    """Return `text[start:end]` with up to `max_words` words of context on each side."""
    # The part adjacent to the span is the remainder of its word, usually empty.
    before, after = text[:start].split(" "), text[end:].split(" ")
    part_count = max_words + 1
    excerpt = " ".join(before[-part_count:]) + text[start:end] + " ".join(after[:part_count])
    return "…" * (len(before) > part_count) + excerpt + "…" * (len(after) > part_count)


def join_limited(names: Sequence[str], limit: int, separator: str = ", ") -> str:
    return separator.join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
