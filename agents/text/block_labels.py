"""Separates clause numbers and requirement ids ("6.4", "4.1.3.2a", "R3", "REQ-12:") from the text that they label."""

import re

from agents.text.quantities import find_quantities
from agents.text.words import split_words
from config.lexicons import list_phrases

_CLAUSE_NUMBER = r"\d{1,3}(?:\.\d{1,3}){0,7}(?:\.?[a-z]\d{0,2})?"
_REQUIREMENT_ID = r"[A-Z]{1,8}(?:[-_.][A-Z]{1,12}){0,3}[-_.]?\d{1,5}(?:[-.]\d{1,4}){0,5}[a-z]?"
_NAME = rf"(?:{_CLAUSE_NUMBER}|{_REQUIREMENT_ID})"
_LABEL = re.compile(
    rf"""(?P<label>
        (?P<delimited>\[{_NAME}\]:? | \({_NAME}\) | {_NAME}[.)] | {_REQUIREMENT_ID}: | \(?(?:[a-z]|[ivx]{{2,4}})\)
          | §\ ?{_CLAUSE_NUMBER} | \d{{1,3}}(?:\.\d{{1,3}}){{2,7}}[a-z]?:?)
      | (?=\d+\.){_CLAUSE_NUMBER}:? | {_REQUIREMENT_ID}
    )(?:\s+[-–—](?=\s+\D))?(?:\s+|$)""",
    re.VERBOSE,
)
_GROUPED_NUMBER = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+")
_SENTENCE_START = re.compile(r"[\"'“„«(\[]*(\w)")
_ID_COLUMNS = frozenset(list_phrases("structure", "id_columns"))
_QUANTITY_PREFIX_CHARS = 60


def split_label(text: str, language: str = "english") -> tuple[str, str]:
    """Return the leading label of `text` as written, or "", and the remaining text."""
    match = _LABEL.match(text)
    if not match or _GROUPED_NUMBER.fullmatch(match["label"]):
        return "", text
    remainder = text[match.end() :]
    start = _SENTENCE_START.match(remainder)
    # Without a delimiter, "S3 buckets" and "2.5 users" differ from a label only by the case of the next word.
    if remainder and not match["delimited"] and (not start or start[1].islower()):
        return "", text
    return ("", text) if _starts_with_quantity(text, match.end("label"), language) else (match["label"], remainder)


def is_label_cell(cell: str, column_name: str) -> bool:
    """Return whether `cell` is only a label. A number such as "2.5" is one only if `column_name` says so."""
    if column_name == "#" or " ".join(split_words(column_name)) in _ID_COLUMNS:
        return bool(re.fullmatch(rf"{_NAME}[.:)]?", cell))
    return bool(re.fullmatch(_REQUIREMENT_ID, cell))


def _starts_with_quantity(text: str, label_end: int, language: str) -> bool:
    quantities = find_quantities(text[:_QUANTITY_PREFIX_CHARS])
    if not quantities or quantities[0].start or quantities[0].end <= label_end:
        return False
    # "6.4 Days off are ..." starts a sentence with a unit word. Only German capitalizes units in running text.
    return language == "german" or not quantities[0].unit.istitle()
