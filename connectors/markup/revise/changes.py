"""Computes minimal word-level edits of a line, without modifying links, mentions or other fixed runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from textwrap import shorten
from typing import NamedTuple

from connectors.markup.lines import LayoutLine
from connectors.markup.tree import TextRun

_TOKEN = re.compile(r"\w+|\S")
_MAX_QUOTE_LENGTH = 70  # identifies a sentence in a one-line message


class UnsafeEditError(Exception):
    """An edit is ambiguous or would lose content. The message is shown to the user."""


class SourcePosition(NamedTuple):
    """A character position: a run and an offset in its source."""

    run: TextRun
    offset: int


@dataclass(frozen=True, slots=True)
class CharacterEdit:
    """Replaces `removed` with `text`; if `removed` is empty, inserts `text` between `left` and `right`."""

    removed: list[SourcePosition]
    text: str
    left: SourcePosition | None
    right: SourcePosition | None

    @classmethod
    def from_range(cls, positions: list[SourcePosition], start: int, end: int, text: str) -> "CharacterEdit":
        # Runs without an origin were added by the parser, such as the space between two paragraphs of an item.
        removed = [position for position in positions[start:end] if position.run.origin]
        left, right = (
            positions[index] if 0 <= index < len(positions) and positions[index].run.origin else None
            for index in (start - 1, end)
        )
        if text and not (removed or left or right):
            raise UnsafeEditError(f"There is no text that {quote_excerpt(text)} could be put next to.")
        return cls(removed, text, left, right)


def quote_excerpt(text: str) -> str:
    return f'"{shorten(text, _MAX_QUOTE_LENGTH, placeholder=" …")}"'


def get_positions(line: LayoutLine) -> list[SourcePosition]:
    return [SourcePosition(run, run.start + offset) for run in line.runs for offset in range(len(run.text))]


def compute_word_edits(line: LayoutLine, start: int, end: int, after: str) -> list[CharacterEdit]:
    """Return the edits that turn `line.raw_text[start:end]` into `after`, in text order."""
    text, positions = line.raw_text, get_positions(line)
    old, new = list(_TOKEN.finditer(text, start, end)), list(_TOKEN.finditer(after))
    fixed = [any(position.run.fixed for position in positions[token.start() : token.end()]) for token in old]
    pairs = _match_tokens(old, [token[0] for token in new], fixed)
    unchanged_spans = [
        ((start, start), (0, 0)),
        *((old[i].span(), new[j].span()) for i, j in pairs),
        ((end, end), (len(after),) * 2),
    ]
    changes = []
    for ((_, old_from), (_, new_from)), ((old_to, _), (new_to, _)) in pairwise(unchanged_spans):
        removed, inserted = text[old_from:old_to], after[new_from:new_to]
        if removed[:1].isspace() and inserted.startswith(" "):
            removed, inserted = removed.lstrip(), inserted[1:]
            old_from = old_to - len(removed)
        if removed[-1:].isspace() and inserted.endswith(" "):
            removed, inserted = removed.rstrip(), inserted[:-1]
        if removed or inserted:
            changes.append(CharacterEdit.from_range(positions, old_from, old_from + len(removed), inserted))
    return changes


def _match_tokens(tokens: list[re.Match[str]], new: list[str], fixed: list[bool]) -> Iterator[tuple[int, int]]:
    """Yield (old index, new index) of the retained tokens: all fixed tokens and the matching tokens between them."""
    old = [token[0] for token in tokens]
    old_index = new_index = 0
    for is_fixed, group in groupby(range(len(old)), fixed.__getitem__):
        if is_fixed:
            indexes = list(group)
            label = old[indexes[0] : indexes[-1] + 1]
            candidates = _find_occurrences(label, new, new_index, len(new))
            if not candidates:
                name = quote_excerpt(tokens[0].string[tokens[indexes[0]].start() : tokens[indexes[-1]].end()])
                raise UnsafeEditError(f"The edit would drop, move or reword {name}, which is more than plain text.")
            # The same tokens may also occur earlier as plain text.
            match_start = candidates[
                min(len(_find_occurrences(label, old, old_index, indexes[0])), len(candidates) - 1)
            ]
            yield from _match_range(old, new, slice(old_index, indexes[0]), slice(new_index, match_start))
            yield from zip(indexes, range(match_start, match_start + len(label)), strict=True)
            old_index, new_index = indexes[-1] + 1, match_start + len(label)
    yield from _match_range(old, new, slice(old_index, None), slice(new_index, None))


def _find_occurrences(label: list[str], tokens: list[str], start: int, end: int) -> list[int]:
    return [index for index in range(start, end - len(label) + 1) if tokens[index : index + len(label)] == label]


def _match_range(old: list[str], new: list[str], old_part: slice, new_part: slice) -> Iterator[tuple[int, int]]:
    for i, j, size in SequenceMatcher(None, old[old_part], new[new_part]).get_matching_blocks():
        yield from ((old_part.start + i + step, new_part.start + j + step) for step in range(size))
