"""Compares two texts token by token and separates provably cosmetic edits from all others."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rapidfuzz.distance import Indel

from agents.diff.records import ChangedSpan, IgnoreReason, Replacement
from agents.diff.spelling import is_spelling_variant, is_typo_correction
from agents.diff.tokens import Token, is_upper_cased, normalize_typography, split_atoms, split_tokens
from agents.text.words import FUNCTION_WORDS
from config.lexicons import list_phrases

_REFERENCE_WORDS = "|".join(list_phrases("structure", "reference_words"))
CAPTION_NUMBER = re.compile(
    rf"({_REFERENCE_WORDS})\.? (\d+(?:\.\d+)*)(?: ?[:–—-]|\.?$|\. | (?-i:[A-Z]))", re.IGNORECASE
)

_REFERENCE_PREFIX = re.compile(rf"(?:§|\b({_REFERENCE_WORDS})\.?)\s?$", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(?:^|[.!?:]\s)\W*$")
_FINAL_PUNCTUATION = re.compile(r"(?<=[^\s.,;:])\s?[.,;:]$")
_WORD_HYPHEN = re.compile(r"(?<=[^\W\d])(?<!\b[Rr]e)-(?=[^\W\d]{2})")  # "re-sign" is not "resign"
_WORDS = re.compile(r"[^\W\d_]+(?:[' ][^\W\d_]+)?")
_LOOKBEHIND_CHARS = 20


@dataclass(slots=True)
class TextDifference:
    """The edits between two texts. It is cosmetic if `spans` is empty."""

    spans: list[ChangedSpan] = field(default_factory=list)
    values: list[Replacement] = field(default_factory=list)  # one for each span that substitutes a quantity
    reasons: list[IgnoreReason] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class TextComparer:
    language: str
    old_word_counts: Counter[str]
    new_word_counts: Counter[str]
    # (reference word or "", old number) -> new number, for headings, clauses and captions
    renumbered_labels: Mapping[tuple[str, str], str]

    def compare_texts(self, before: str, after: str, is_literal: bool = False) -> TextDifference:
        """Return the edits from `before` to `after`. With `is_literal`, only white space is cosmetic."""
        difference = TextDifference()
        if split_atoms(before) == split_atoms(after):
            difference.reasons += ["white space"] if before != after else []
            return difference
        if is_upper_cased(before, after) and not is_literal:
            return TextDifference(reasons=["formatting"])
        old_tokens, new_tokens = (
            split_tokens(_FINAL_PUNCTUATION.sub("", text), self.language) for text in (before, after)
        )
        for old, new, span in _iter_differing_runs(old_tokens, new_tokens):
            if not is_literal and (reason := self._find_cosmetic_reason(old, new, span, before, after)):
                difference.reasons.append(reason)
                continue
            is_value = len(old) == len(new) == 1 and _is_value_substitution(old[0], new[0], before)
            last = difference.spans[-1] if difference.spans else None
            if is_value:
                difference.values.append(Replacement(old[0].text, new[0].text))
            elif last and not (before[last.old_end : span.old_start] + after[last.new_end : span.new_start]).strip():
                difference.spans.pop()
                difference.values.clear()  # a quantity that is part of a longer edit is no exact substitution
                span = ChangedSpan(last.old_start, span.old_end, last.new_start, span.new_end)
            difference.spans.append(span)
        difference.reasons = difference.reasons or ["formatting"]
        return difference

    def _find_cosmetic_reason(
        self, old: Sequence[Token], new: Sequence[Token], span: ChangedSpan, before: str, after: str
    ) -> IgnoreReason | None:
        old_text = normalize_typography(before[span.old_start : span.old_end])
        new_text = normalize_typography(after[span.new_start : span.new_end])
        if not (old_text and new_text):
            return None
        if split_atoms(old_text) == split_atoms(new_text):
            return "formatting"
        if [token.key for token in old] == [token.key for token in new]:
            return "equal quantity"
        if any(_WORD_HYPHEN.sub(joint, old_text) == _WORD_HYPHEN.sub(joint, new_text) for joint in ("", " ")):
            return "spelling variant"
        prefix = before[max(0, span.old_start - _LOOKBEHIND_CHARS) : span.old_start]
        if self._is_renumbered_reference(old_text, new_text, prefix):
            return "renumbering"
        is_quoted = normalize_typography(prefix).endswith(("'", '"')) and before[span.old_end :][:1] != " "
        if _WORDS.fullmatch(old_text) and _WORDS.fullmatch(new_text) and not is_quoted:
            return self._compare_words(old_text, new_text, bool(_SENTENCE_START.search(prefix)))
        return None

    def _is_renumbered_reference(self, old: str, new: str, prefix: str) -> bool:
        reference = _REFERENCE_PREFIX.search(prefix)
        if not reference and re.fullmatch(r"[\d.]{1,4}|\d+\.\d+|[A-Za-z]{1,2}\d*", old):
            return False  # without a reference word, "4.2" and "P1" may be values
        word = (reference[1] or "").lower() if reference else ""
        return self.renumbered_labels.get((word, old), self.renumbered_labels.get(("", old))) == new

    def _compare_words(self, old: str, new: str, is_sentence_start: bool) -> IgnoreReason | None:
        if not all(word[1:] == word[1:].lower() for word in (old, new)):
            return None  # an acronym, a unit or an identifier
        is_name = old[0].isupper() and not is_sentence_start and self.language != "german"
        old, new = old.lower(), new.lower()
        if old == new:
            is_symbol = len(old) < 3 and old not in FUNCTION_WORDS.get(self.language, ())
            return None if is_symbol or (len(old) == 1 and not is_sentence_start) else "formatting"
        if is_spelling_variant(old, new, self.language):
            return "spelling variant"
        # A word that the document still uses, or used repeatedly without its correction, is a term.
        is_term = self.new_word_counts[old] > 0 or (self.old_word_counts[old] > 1 and not self.old_word_counts[new])
        return "typo" if not (is_name or is_term) and is_typo_correction(old, new, self.language) else None


def _iter_differing_runs(old: list[Token], new: list[Token]) -> Iterator[tuple[list[Token], list[Token], ChangedSpan]]:
    """Yield the runs of tokens whose texts differ. Runs of equal length are yielded token by token."""
    skeletons = [[None if token.is_value else token.key for token in side] for side in (old, new)]
    # With equal skeletons, quantities pair by position: "10, 15" to "15, 20" is two substitutions.
    keys = skeletons if skeletons[0] == skeletons[1] else [[token.key for token in side] for side in (old, new)]
    old_index = new_index = 0
    for match in Indel.opcodes(*([repr(key) for key in side] for side in keys)).as_matching_blocks():
        if match.a - old_index != match.b - new_index:
            removed, added = old[old_index : match.a], new[new_index : match.b]
            yield (
                removed,
                added,
                ChangedSpan(*_get_range(old, old_index, match.a), *_get_range(new, new_index, match.b)),
            )
            old_index, new_index = match.a, match.b
        old_end, new_end = match.a + match.size, match.b + match.size
        for first, second in zip(old[old_index:old_end], new[new_index:new_end], strict=True):
            if first.text != second.text:
                yield [first], [second], ChangedSpan(first.start, first.end, second.start, second.end)
        old_index, new_index = old_end, new_end


def _get_range(tokens: list[Token], start_index: int, end_index: int) -> tuple[int, int]:
    if start_index < end_index:
        return tokens[start_index].start, tokens[end_index - 1].end
    offset = tokens[start_index - 1].end if start_index else 0
    return offset, offset


def _is_value_substitution(old: Token, new: Token, before: str) -> bool:
    prefix = before[max(0, old.start - _LOOKBEHIND_CHARS) : old.start]
    return old.is_value and new.is_value and not _REFERENCE_PREFIX.search(prefix)
