"""Joins lines, using the document's vocabulary to distinguish line-break hyphens from compound hyphens."""

import re
from collections.abc import Sequence
from itertools import pairwise

SOFT_HYPHEN = "\u00ad"

_WORD = re.compile(r"[^\W\d]+(?:-[^\W\d]+)*")
_HYPHENATED_PREFIX = re.compile(r"([^\W\d]+)[-‐]$")
_WORD_SUFFIX = re.compile(r"[^\W\d]+")
_ALWAYS_HYPHENATED = frozenset({"self", "non", "e", "well", "cross", "third"})
_AFTER_OPEN_HYPHEN = frozenset({"and", "or", "und", "oder"})  # "pre- and post-conditions"


class LineJoiner:
    def __init__(self, lines: Sequence[str]) -> None:
        text = "\n".join(lines).lower()
        self._words = set(_WORD.findall(re.sub(r"(?<!\w)\w+[-‐]\n\w+", " ", text)))
        halves = [pair for line, following in pairwise(lines) if (pair := _split_hyphenated_word(line, following))]
        self._uses_hyphenation = any(prefix + suffix in self._words for prefix, suffix in halves)

    def join_lines(self, lines: Sequence[str]) -> str:
        parts = [self._resolve_line_ending(line, following) for line, following in pairwise(lines)]
        return "".join((*parts, *lines[-1:])).replace(SOFT_HYPHEN, "")

    def _resolve_line_ending(self, line: str, following: str) -> str:
        if line.endswith(SOFT_HYPHEN):
            return line
        if not line.endswith(("-", "‐", "/")) or not line[-2:-1].isalnum():
            return f"{line} "
        halves = _split_hyphenated_word(line, following)
        if not halves:
            return line
        prefix, suffix = halves
        if suffix in _AFTER_OPEN_HYPHEN and prefix + suffix not in self._words:
            return f"{line} "
        return line[:-1] if self._is_one_word(prefix, suffix) and "://" not in line.rpartition(" ")[2] else line

    def _is_one_word(self, prefix: str, suffix: str) -> bool:
        if f"{prefix}-{suffix}" in self._words or prefix + suffix in self._words:
            return f"{prefix}-{suffix}" not in self._words
        known = [half in self._words for half in (prefix, suffix) if len(half) > 2]
        # Word does not hyphenate by default; without hyphenation, one known half suffices to keep the hyphen.
        is_compound = known == [True, True] if self._uses_hyphenation else any(known)
        return not is_compound and prefix not in _ALWAYS_HYPHENATED


def _split_hyphenated_word(line: str, following: str) -> tuple[str, str] | None:
    if not line.endswith(("-", "‐")):
        return None
    prefix, suffix = _HYPHENATED_PREFIX.search(line[-40:]), _WORD_SUFFIX.match(following)
    return (prefix[1].lower(), suffix[0]) if prefix and suffix and suffix[0].islower() else None
