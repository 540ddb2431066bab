"""Lookup tables of numbers and units from the lexicons, with number parsing and spelling."""

import re
from collections.abc import Iterable

from agents.text.words import FUNCTION_WORDS, OTHER_LANGUAGE, detect_language, split_words
from config.lexicons import LANGUAGE_CODES, index_table, list_phrases, load_lexicon

Unit = tuple[str, float]  # dimension, and size in the dimension's base unit


def build_alternation(options: Iterable[str]) -> str:
    """Return a regex for the longest matching option, grouped by first character for fast rejection."""
    suffixes: dict[str, list[str]] = {}
    for option in sorted(options, key=len, reverse=True):
        suffixes.setdefault(option[0], []).append(re.escape(option[1:]))
    return f"(?:{'|'.join(re.escape(first) + '(?:' + '|'.join(rest) + ')' for first, rest in suffixes.items())})"


def _index_units(table: str, language: str | None = None) -> dict[str, Unit]:
    return {
        spelling.lower(): (kind, size)
        for forms, (kind, size) in index_table(table, language).items()
        for spelling in forms.split("/")
    }


ENGLISH_NUMBERS: dict[str, int] = index_table("numbers", "english")
NUMBERS: dict[str, int] = index_table("numbers")
ORDINALS: dict[str, int] = index_table("ordinals")
MONTHS: dict[str, int] = index_table("months")
MULTIPLIERS: dict[str, int] = index_table("multipliers")
CURRENCIES = _index_units("currencies")
CURRENCY_KINDS = frozenset(kind for kind, _ in CURRENCIES.values())
UNITS = _index_units("units") | CURRENCIES  # by lower-case spelling
SYMBOLS: dict[str, Unit] = {symbol: (kind, size) for symbol, (kind, size) in index_table("symbols").items()}

_UNIT_FORMS = {form: forms for key in index_table("units") for forms in [key.lower().split("/")] for form in forms}
_ENGLISH_UNIT_FORMS = {
    form: forms for key in index_table("units", "english") for forms in [key.split("/")] for form in forms
}
VOCABULARIES = {
    language: FUNCTION_WORDS[language].union(
        _index_units("units", language),
        *(list_phrases("comparators", key, language) for key in load_lexicon(language)["comparators"]),
    )
    for language in LANGUAGE_CODES
}

_SCALES = ("dozen", "hundred", "thousand", "million", "billion")
_SCALE = build_alternation(_SCALES)
_ONES = build_alternation(word for word, value in NUMBERS.items() if value < 10)
_TENS = build_alternation(word for word, value in NUMBERS.items() if 20 <= value < 100)
_BELOW_HUNDRED = rf"(?:{_TENS}[ -]{_ONES}|{build_alternation(set(NUMBERS) - set(_SCALES))})\b"
DIGITS = (
    r"[1-9]\d{0,2}(?:,\d{3}){1,4}(?:\.\d+)?(?!\d)|[1-9]\d{0,2}(?:(?:\.\d{3}){1,4},\d+|(?:\.\d{3}){2,4})(?!\d)"
    r"|[1-9]\d{0,2}(?:['’\u00a0\u202f]\d{3}|[ ]000|[ ]\d{3}(?=,\d\d\b)){1,4}(?:[.,]\d+)?(?!\d)"
    r"|\d{1,18}(?:[.,]\d{1,18})?"
)
NUMBER = (
    rf"(?:{DIGITS})(?:(?:[ ](?![kK]))?(?-i:{build_alternation(MULTIPLIERS)})\b|[ ]{_SCALE}\b)?"
    rf"|(?:{_BELOW_HUNDRED}|(?:a[ ])?{_SCALE}\b)(?:[ -]{_SCALE}\b|(?<=[dn])(?:[ ]and)?[ ]{_BELOW_HUNDRED}){{0,6}}"
)


def get_unit(spelling: str) -> Unit | None:
    return SYMBOLS.get(spelling) or UNITS.get(spelling.lower())


def inflect_unit(spelling: str, is_singular: bool) -> str:
    """Return the singular or plural of the unit `spelling` in its letter case, or `spelling` if it has none."""
    forms = _ENGLISH_UNIT_FORMS.get(spelling.lower()) or _UNIT_FORMS.get(spelling.lower(), [])
    if len(forms) < 2 or (spelling.lower() == forms[0]) == is_singular:
        return spelling
    form = forms[0 if is_singular else 1]
    return form.upper() if spelling.isupper() else form.title() if spelling.istitle() else form


def get_unit_name(unit: Unit, language: str) -> str:
    """Return the plural name of `unit`, which must be a unit of time, in `language`."""
    units = index_table("units", language if language in LANGUAGE_CODES else "english")
    return next(forms.split("/")[:2][-1] for forms, value in units.items() if tuple(value) == unit)


def detect_number_language(text: str) -> str:
    """Return the language of `text`, using units and comparators too. OTHER_LANGUAGE if there is no evidence."""
    if (language := detect_language(text)) not in ("english", OTHER_LANGUAGE):
        return language
    words = set(split_words(text[:2000]))
    if words & FUNCTION_WORDS["english"]:
        return language
    # Words of one or two letters are too often symbols or abbreviations.
    counts = {name: sum(len(word) > 2 for word in words & known) for name, known in VOCABULARIES.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else OTHER_LANGUAGE


def find_decimal_separator(digits: str, language: str) -> str:
    """Return the decimal separator of the notation `digits`. `language` decides only ambiguous ones, like "1.250"."""
    separators = re.findall("[.,]", digits)
    default: str = load_lexicon(language)["decimal_separator"] if language in LANGUAGE_CODES else "."
    if not separators:
        return default
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        return "," if language not in LANGUAGE_CODES and digits.endswith(".000") else default
    last: str = separators[-1]
    return last if separators.count(last) == 1 else "," if last == "." else "."


def parse_number(text: str, language: str = OTHER_LANGUAGE) -> float:
    """Return the numeric value of `text`, which must match NUMBER."""
    total = part = 0.0
    for word in re.findall(r"\d[\d.,'’\s]*\d|\d|[^\W\d]+", text):
        name = word.lower()
        value = _parse_digits(word, language) if word[0].isdigit() else MULTIPLIERS.get(word) or NUMBERS.get(name, 0)
        if word in MULTIPLIERS or name in _SCALES[2:]:
            total, part = total + (part or not text[0].isdigit()) * value, 0
        else:
            part = (part or 1) * value if name in _SCALES else part + value
    return round(total, 6) + part


def _parse_digits(digits: str, language: str) -> float:
    separator = find_decimal_separator(digits, language)
    return float(re.sub(rf"[^\d{separator}]", "", digits).replace(",", "."))


def spell_number(number: float) -> str | None:
    """Return `number` in English words if it is an integer below 100, otherwise None."""
    names = {value: word for word, value in ENGLISH_NUMBERS.items() if word not in _SCALES}
    if number in names:
        return names[int(number)]
    if 20 < number < 100 and number == int(number):
        return f"{names[int(number) // 10 * 10]}-{names[int(number) % 10]}"
    return None
