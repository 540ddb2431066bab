"""Folds the edits that only substitute one name into a single change."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.diff.records import Change, ChangedSpan, Replacement
from agents.text.words import FUNCTION_WORDS, stem_word

MAX_NAME_WORDS = 4
# One edit cannot tell a renamed role or term from a rule that now applies to another one.
MIN_CAPITALIZED_OCCURRENCES = 2
MIN_PLAIN_OCCURRENCES = 3

_NAME = re.compile(r"[^\W\d][\w ./@'’-]*")
_WORD = re.compile(r"\w+(?:[-./@]\w+)*")
_IDENTIFIER = re.compile(r"\S*(?:\d|\w[_@]\w|\w\w\.\w\w|[a-z][A-Z])\S*")
_PRECEDING_WORD = re.compile(r"\b[A-ZÀ-Þ]\w* $")
_FOLLOWING_WORD = re.compile(r" [A-ZÀ-Þ]\w*")
_POSSESSIVE = re.compile(r"['’]s$")
_LOOKBEHIND_CHARS = 40


@dataclass(frozen=True, slots=True)
class _Occurrence:
    change_index: int
    span: ChangedSpan


def find_renames(changes: Sequence[Change], old_text: str, new_text: str, language: str) -> dict[int, list[Change]]:
    """Return the replacements of the `changes` that only rename, by index: the first of a name holds its rename."""
    candidates = defaultdict(list)
    for index, change in enumerate(changes):
        for span in change.spans if change.kind == "reworded" else ():
            replacement = _get_replacement(change, span)
            if _is_name(replacement.before, language) and _is_name(replacement.after, language):
                key = tuple(stem_word(text.lower(), language) for text in (replacement.before, replacement.after))
                candidates[key].append(_Occurrence(index, span))
    if not candidates:
        return {}
    old_words, new_words = _index_word_sequences(old_text), _index_word_sequences(new_text)
    renames = []
    for occurrences in candidates.values():
        extended = occurrences if language == "german" else _extend_names(changes, occurrences, language)
        variant_counts = Counter(_get_replacement(changes[item.change_index], item.span) for item in extended)
        replacement = variant_counts.most_common(1)[0][0]
        if (
            len(extended) >= _get_min_occurrences(replacement)
            and _get_words(replacement.before) not in new_words
            and _get_words(replacement.after) not in old_words
        ):
            renames.append((extended, tuple(replacement for replacement, _ in variant_counts.most_common())))
    span_counts = Counter(item.change_index for occurrences, _ in renames for item in occurrences)
    renames_by_index: dict[int, list[Change]] = {
        index: [] for index, count in span_counts.items() if count == len(changes[index].spans)
    }
    for occurrences, variants in renames:
        if indexes := list(
            dict.fromkeys(item.change_index for item in occurrences if item.change_index in renames_by_index)
        ):
            spans = tuple(item.span for item in occurrences if item.change_index == indexes[0])
            rename = _merge_changes([changes[index] for index in indexes])
            renames_by_index[indexes[0]].append(replace(rename, kind="rename", swaps=variants, spans=spans))
    return renames_by_index


def list_identifiers(text: str) -> list[str]:
    """Return the names in `text` that are no plain words: "db-1", "max_size", "retry.limit", "pageSize"."""
    return [word for word in _WORD.findall(text) if word[0].isalpha() and _IDENTIFIER.fullmatch(word)]


def _get_replacement(change: Change, span: ChangedSpan) -> Replacement:
    texts = change.before[span.old_start : span.old_end], change.after[span.new_start : span.new_end]
    return Replacement(*(_POSSESSIVE.sub("", text) for text in texts))


def _is_name(text: str, language: str) -> bool:
    words = text.lower().split()
    return (
        bool(_NAME.fullmatch(text))
        and len(words) <= MAX_NAME_WORDS
        and not {words[0], words[-1]} & FUNCTION_WORDS.get(language, frozenset())
    )


def _get_min_occurrences(replacement: Replacement) -> int:
    if _IDENTIFIER.fullmatch(replacement.before) and _IDENTIFIER.fullmatch(replacement.after):
        return 1
    return MIN_CAPITALIZED_OCCURRENCES if replacement.before[0].isupper() else MIN_PLAIN_OCCURRENCES


def _extend_names(changes: Sequence[Change], occurrences: list[_Occurrence], language: str) -> list[_Occurrence]:
    """Extend the spans over the capitalized neighbors that all have: "Doctor" becomes "Duty Doctor"."""
    for _ in range(MAX_NAME_WORDS):
        neighbors = [_find_neighbors(changes[item.change_index], item.span) for item in occurrences]
        left, right = (
            len(stems := {stem_word(word.strip().lower(), language) for word in words}) == 1
            and _is_name(stems.pop(), language)
            for words in zip(*neighbors, strict=True)
        )
        for index, (item, (preceding, following)) in enumerate(zip(occurrences, neighbors, strict=True)):
            start, end, span = len(preceding) * left, len(following) * right, item.span
            span = ChangedSpan(span.old_start - start, span.old_end + end, span.new_start - start, span.new_end + end)
            occurrences[index] = _Occurrence(item.change_index, span)
    return occurrences


def _find_neighbors(change: Change, span: ChangedSpan) -> tuple[str, str]:
    """Return the unchanged capitalized words before and after `span`, if that is capitalized too."""
    if not change.before[span.old_start].isupper():
        return "", ""
    preceding = _PRECEDING_WORD.search(change.before, max(0, span.old_start - _LOOKBEHIND_CHARS), span.old_start)
    following = _FOLLOWING_WORD.match(change.before, span.old_end)
    return (
        preceding[0] if preceding and change.after.endswith(preceding[0], 0, span.new_start) else "",
        following[0] if following and change.after.startswith(following[0], span.new_end) else "",
    )


def _get_words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text.lower()))


def _index_word_sequences(text: str) -> set[tuple[str, ...]]:
    words = _get_words(text)
    return {words[start : start + size] for size in range(1, MAX_NAME_WORDS + 1) for start in range(len(words))}


def _merge_changes(changes: list[Change]) -> Change:
    """Return the first text change with the blocks of all. A heading's blocks do not contain the name."""
    texts = [change for change in changes if change.element == "text"] or changes
    return replace(
        changes[0],
        element=texts[0].element,
        old_blocks=tuple(block for change in texts for block in change.old_blocks),
        new_blocks=tuple(block for change in texts for block in change.new_blocks),
        old_places=tuple(index for change in texts for index in change.old_places),
        new_places=tuple(index for change in texts for index in change.new_places),
    )
