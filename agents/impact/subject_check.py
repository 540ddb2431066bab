"""Decides by words alone whether an item is about a rule's subject. A paraphrase proves nothing."""

import re
from itertools import pairwise

from agents.text.block_context import ContextBlock
from agents.text.phrases import extract_phrases
from agents.text.quantities import Quantity, find_quantities
from agents.text.words import extract_terms

# This many terms next to a quantity name it, so a text with as many unrelated terms has a subject of its own.
SUBJECT_WINDOW_TERMS = 3
MIN_SHARED_TERMS = 2
_IDENTIFIER = re.compile(r"\S*\d\S*|")
_CLAUSE_END = re.compile(r"[,;(]|[.!?]\s")


def repeats_subject(item_text: str, statement: str, block: ContextBlock, value: Quantity, language: str) -> bool:
    """Return whether `item_text` has the terms that name `value` in `block`, and `statement` has few others."""
    subject_terms = _list_subject_terms(block, value, language)
    rule_terms = _collect_rule_terms(block, language)
    shared_terms = rule_terms.intersection(extract_terms(item_text, language))
    other_count = count_other_terms(statement, block, language)
    key_terms = [term for term in _list_terms(block.row_key, language) if term in subject_terms]
    required_terms = subject_terms if other_count else key_terms or subject_terms[:1]
    required_count = max(min(MIN_SHARED_TERMS, len(rule_terms)), min(other_count + 1, SUBJECT_WINDOW_TERMS))
    return bool(required_terms) and shared_terms.issuperset(required_terms) and len(shared_terms) >= required_count


def count_other_terms(statement: str, block: ContextBlock, language: str) -> int:
    return len(set(_list_terms(statement, language)) - _collect_rule_terms(block, language))


def repeats_most_terms(item_text: str, rule: str, language: str) -> bool:
    """Return whether `item_text` has the first term of `rule` and most others, counted nouns included."""
    counted_words = " ".join(word for value in find_quantities(rule, language) for word in value.counted_words)
    terms = list(dict.fromkeys(_list_terms(f"{rule}, {counted_words}", language)))
    shared_terms = set(terms).intersection(extract_terms(item_text, language))
    return len(shared_terms) > max(MIN_SHARED_TERMS, len(terms) / 2) and terms[0] in shared_terms


def has_narrower_subject(statement: str, rule: str, rule_context: str, language: str) -> bool:
    """Return whether `statement` extends the opening phrase of `rule` by a term that `rule_context` lacks."""
    subject_terms = next(iter(extract_phrases(rule, language)), [])
    known_terms = set(extract_terms(f"{rule}\n{rule_context}", language))
    return any(
        shared in subject_terms and own not in known_terms
        for phrase in extract_phrases(statement, language)
        for pair in pairwise(phrase)
        for shared, own in (pair, pair[::-1])
    )


def _collect_rule_terms(block: ContextBlock, language: str) -> set[str]:
    texts = (block.text, *block.column_names, *block.heading_path[-1:])
    return {term for text in texts for term in _list_terms(text, language)}


def _list_subject_terms(block: ContextBlock, value: Quantity, language: str) -> list[str]:
    """Return a row's key and column, or the last terms of the clause before `value`, or else the first after it."""
    text = block.text
    if block.block.cells:
        cells = zip(block.column_names, block.block.cells, strict=False)
        column_name, text = next(((name, cell) for name, cell in cells if value.text in cell), ("", ""))
        # A row whose key is only an id states its subject in the cell.
        if len(_list_terms(text, language)) < SUBJECT_WINDOW_TERMS or not _IDENTIFIER.fullmatch(block.row_key):
            return _list_terms(block.row_key, language) + _list_terms(column_name, language)
    before, _, after = text.partition(value.text)
    terms = _list_terms(_CLAUSE_END.split(before)[-1] + value.text, language)[-SUBJECT_WINDOW_TERMS:]
    return terms or _list_terms(after, language)[:SUBJECT_WINDOW_TERMS] or _list_terms(before, language)


def _list_terms(text: str, language: str) -> list[str]:
    return [term for phrase in extract_phrases(text, language) for term in phrase]
