"""Splits text into tokens whose keys are equal only if the tokens provably mean the same."""

import re
import unicodedata
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from agents.text.quantities import Quantity, find_quantities
from agents.text.quantity_lexicon import ORDINALS

MIN_UPPER_CASED_WORDS = 4

_CJK = "\u3040-\u30ff\u3400-\u9fff"
_INVISIBLE = "\u00ad\u200b\u2060\ufe0f\ufeff"
_LETTER = rf"(?:[^\W{_CJK}]|[\u0300-\u036f\u00ad])"
_NUMBER = r"\d+(?:[.,:]\d+)*"
_ATOM = re.compile(rf"{_NUMBER}|{_LETTER}+?(?!{_LETTER})|\S")
_TOKEN = re.compile(rf"{_NUMBER}{_LETTER}*|{_LETTER}+(?:[-./@'’]{_LETTER}+)*|[<>!=]=|[^\s{_INVISIBLE}]")
_UNIT_BOUNDARY = re.compile(r"(?<=\d)(?=[^\W\d])")
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("“”„«»", '"')
    | dict.fromkeys("‘’‚", "'")
    | dict.fromkeys("‐‑–—−", "-")
    | dict.fromkeys(_INVISIBLE, "")
    | {"…": "...", "≥": ">=", "≤": "<=", "≠": "!="}
)


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    start: int
    end: int
    key: Hashable
    quantity: Quantity | None = None

    @property
    def is_value(self) -> bool:
        return self.quantity is not None or self.text[0].isdigit()


def normalize_typography(text: str) -> str:
    return unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)


def split_atoms(text: str) -> list[str]:
    """Return the words, numbers and symbols of `text`. Texts with equal atoms differ only in white space."""
    return _ATOM.findall(_UNIT_BOUNDARY.sub(" ", text))


def is_upper_cased(before: str, after: str) -> bool:
    """Return whether one text is the other in upper case. A short text may be a constant or a unit, and is excluded."""
    return (
        before != after
        and len(before.split()) >= MIN_UPPER_CASED_WORDS
        and (before == after.upper() or after == before.upper())
    )


def split_tokens(text: str, language: str) -> list[Token]:
    """Return the quantities, words, identifiers and symbols of `text`."""
    tokens: list[Token] = []
    start = 0
    for quantity in find_quantities(text, language):
        tokens += _iter_plain_tokens(text, start, quantity.start)
        tokens.append(Token(quantity.text, quantity.start, quantity.end, _get_quantity_key(quantity), quantity))
        start = quantity.end
    return [*tokens, *_iter_plain_tokens(text, start, len(text))]


def _iter_plain_tokens(text: str, start: int, end: int) -> Iterator[Token]:
    for match in _TOKEN.finditer(text, start, end):
        yield Token(match[0], *match.span(), normalize_typography(match[0]))


def _get_quantity_key(quantity: Quantity) -> Hashable:
    """Return a stricter key than `Quantity.is_equivalent`, which also accepts a missing year or half of the day."""
    text = quantity.text.lower()
    notation: Hashable
    if quantity.kind == "number":
        # "1.10" and "007" may be a version and a code; "2nd" and "twice" are not "2".
        is_literal = re.fullmatch(r"0\d+|\d+\.\d?0|\d{12,}", text)
        is_ordinal = text in ORDINALS or re.fullmatch(r"\d+(?:st|nd|rd|th)", text)
        notation = text if is_literal else (bool(is_ordinal), text in ("once", "twice", "thrice"))
    elif quantity.kind == "clock":
        notation = quantity.either_half, tuple(re.findall(r":\d\d:(?!00)(\d\d)", text))
    elif quantity.kind == "date":
        notation = text if "/" in text else ""  # the order of day and month is unknown
    else:
        # "daily" is a frequency and not "24 hours"; "Mb" is not "MB".
        notation = not quantity.unit, bool(re.fullmatch(r"[kKMGT]b", quantity.unit))
    return quantity.kind, f"{quantity.amount:.14g}", notation
