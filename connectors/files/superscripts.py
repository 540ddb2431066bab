"""Distinguishes exponents, which are kept as Unicode superscripts, from footnote marks, which are removed."""

import re
import unicodedata
from collections.abc import Collection, Iterable

MAX_BASE_LENGTH = 24  # characters before a superscript that are inspected

_DIGITS, _LETTERS = "⁰¹²³⁴⁵⁶⁷⁸⁹", "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏᵐⁿˣ"
_SUPERSCRIPTS = str.maketrans("0123456789abcdefghijkmnx+-−–()[]", f"{_DIGITS}{_LETTERS}⁺⁻⁻⁻⁽⁾⁽⁾")
_CONVERTIBLE = re.compile(r"[-−–+\d\s.,()\[\]]+|\s*\(?[a-z](?:[-−+]\d+)?\)?\s*")
_MARK = re.compile(rf"⁽?(?:[{_DIGITS}]+|[{_LETTERS}])⁾?")
_SUPERSCRIPT = re.compile(rf"[{_DIGITS}{_LETTERS}⁺⁻⁽⁾]+(?:(?:, ?|\.)[{_DIGITS}]+⁾?)*")
_BASE = re.compile(r"(?:(?P<prefix>[^\w\s]?)(?P<number>\d+(?:[.,]\d+)*)|[^\W\d]+|\))$")
_UNIT = re.compile(r"[kcdmµμn]?m|m?s|sec|ft|in|yd|mi|(?:kilo|centi|milli)?met(?:er|re)s?|inch(?:es)?|feet")
_CHEMICAL_ELEMENT = re.compile(r"[A-Z][a-z]?\b(?! [a-z])")


def format_superscript(text: str) -> str:
    """Return the raised `text` in Unicode superscripts, so that 10³ is not 103. A word such as "th" is unchanged."""
    return text.translate(_SUPERSCRIPTS) if _CONVERTIBLE.fullmatch(text) else text


def find_note_marks(lines: Iterable[str]) -> set[str]:
    """Return the marks with which the footnotes among `lines` start."""
    return {match[0] for line in lines if (match := _MARK.match(line))}


def remove_footnote_marks(text: str, note_marks: Collection[str]) -> str:
    """Remove the superscripts of `text` that refer to a note. `note_marks` decides the ambiguous ones."""
    if text.isascii():
        return text
    return _SUPERSCRIPT.sub(lambda match: "" if _is_footnote_mark(match, note_marks) else match[0], text)


def _is_footnote_mark(match: re.Match[str], note_marks: Collection[str]) -> bool:
    superscript, has_note = match[0], match[0] in note_marks
    if "," in superscript or superscript.endswith("⁾"):
        return not any(sign in superscript for sign in "⁺⁻")
    if superscript.strip(_DIGITS) or superscript.startswith("⁰"):  # a letter, a sign, a decimal or a degree sign
        return has_note
    base = _BASE.search(match.string[max(match.start() - MAX_BASE_LENGTH, 0) : match.start()])
    if not base:  # the start of a note, or after punctuation, unless it is the mass number of an isotope
        return len(superscript) == 1 or not _CHEMICAL_ELEMENT.match(match.string, match.end())
    if superscript == "¹" or any(unicodedata.category(sign) == "Sc" for sign in base["prefix"] or ""):
        return True
    if base["number"]:
        return has_note and base["number"] not in ("2", "10")
    if superscript in "²³" and _UNIT.fullmatch(base[0]):
        return False
    return has_note or len(base[0]) > 2  # a variable has one or two letters
