"""Extracts quantities from text and compares them by value: "15 min" equals "a quarter of an hour"."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache

from agents.text.comparators import ALTERNATIVE_OR_RANGE, find_bound, list_comparators
from agents.text.quantity_lexicon import (
    CURRENCIES,
    CURRENCY_KINDS,
    MONTHS,
    NUMBER,
    NUMBERS,
    ORDINALS,
    SYMBOLS,
    UNITS,
    build_alternation,
    detect_number_language,
    get_unit,
    parse_number,
)
from agents.text.quantity_records import MINUTES_PER_HALF_DAY, YEAR_MULTIPLIER, Bound, Quantity
from agents.text.words import FUNCTION_WORDS, split_words, stem_word
from config.lexicons import index_table, list_phrases

__all__ = ["Bound", "Quantity", "find_amounts", "find_bound", "find_quantities", "find_unsupported_quantities"]

_TIMES: dict[str, int] = index_table("times")
_FRACTIONS: dict[str, float] = index_table("fractions")
_PERIODS: dict[str, tuple[str, float]] = index_table("periods")
_PHRASES: dict[str, tuple[str, float]] = index_table("phrases") | _PERIODS
_ARTICLES = list_phrases("words", "articles")
_SPOKEN_MINUTES = {"half": 30, "quarter": 15, "a quarter": 15, "five": 5, "ten": 10, "twenty": 20}
_TIME_KINDS = ("duration", "months", "workdays")

_HOUR = rf"(?:1[0-2]|0?[1-9]|{build_alternation(word for word, number in NUMBERS.items() if 1 <= number <= 12)})"
_HALF_OF_DAY = r"\ ?[ap]\.m\.|\ ?[ap]m\b|\ in\ the\ (?:morning|afternoon|evening)|\ at\ night"
_MONTH = build_alternation(MONTHS)
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_QUANTITY_REGEX = rf"""(?<![\w.])(?<![^\W\d][/-])(?<!\d\d\d\d-)(?:
        (?P<iso>\d{{4}}-[01]\d-[0-3]\d) | (?P<short_date>{_DAY}[./]{_DAY}[./]\d{{4}})
      | (?P<day>{_DAY})(?:st|nd|rd|th|\.)?(?:\ of|\ de)?\ (?!(?-i:may))(?P<month>{_MONTH})(?:,?\ (?P<year>\d{{4}}))?
      | (?!(?-i:may))(?P<month_first>{_MONTH})\ (?P<day_after>{_DAY})(?:st|nd|rd|th)?(?:,?\ (?P<year_after>\d{{4}}))?
      | (?P<clock>
            (?P<hour>[01]?\d|2[0-4])(?::|h|\.(?=\d\d\ ?(?:uhr|[ap]m\b)))(?P<minute>[0-5]\d)(?::[0-5]\d)?(?:\ uhr)?
          | (?P<full_hour>[01]?\d|2[0-4])\ uhr
          | (?P<offset>{build_alternation(_SPOKEN_MINUTES)})(?:\ (?P<way>past)|(?<=quarter)\ to|(?<=half))
            \ (?P<spoken>{_HOUR}|midnight|noon)(?![\ -](?:hundred|thousand|million|{build_alternation(UNITS)})\b)
          | (?P<bare>{_HOUR})(?:\ o['’]clock|(?={_HALF_OF_DAY}))
        )(?P<half_of_day>{_HALF_OF_DAY})?
      | (?P<phrase>{build_alternation(_PHRASES)})
      | (?P<times>{build_alternation(_TIMES)})
      | (?P<ordinal>\d{{1,4}}(?:st|nd|rd|th)|{build_alternation(ORDINALS)}(?![\ -]part(?:y|ies)))
      | (?:(?P<fraction>{build_alternation(_FRACTIONS)})|(?P<article>{build_alternation(_ARTICLES)}))
        [\ -](?P<whole>{build_alternation(unit for unit in UNITS if len(unit) > 2)})(?P<and_half>\ and\ a\ half)?
      | (?:(?P<currency>{build_alternation(CURRENCIES)})\ ?)?
        (?P<minus>(?<![^\s(])[-−](?=\d)|minus\ )?(?P<number>{NUMBER})(?P<half>\ and\ a\ half|½)?
        (?:[\ \u00a0\u202f-]?(?P<unit>(?-i:{build_alternation(SYMBOLS)})|{build_alternation(UNITS)})(?!['’]\w|(?<=\ w)/)
          | (?P<by>[x×]))?
    )(?!\w|[.:]\d)"""
_TOKEN = re.compile(r"[^\W\d]+|\d+|[-−€$£¥₹]")
_WORD_SEPARATOR = re.compile(r"[ $-]")
_SPELLINGS = (*NUMBERS, *ORDINALS, *MONTHS, *_TIMES, *_FRACTIONS, *_PHRASES, *CURRENCIES, "minus")
_FIRST_TOKENS = frozenset(_WORD_SEPARATOR.split(spelling)[0] for spelling in (*_SPELLINGS, *_ARTICLES))
# Articles are frequent, and start a quantity only before one of `_SECOND_TOKENS`, as in "a day" or "a dozen".
_BARE_ARTICLES = frozenset(_ARTICLES).difference(_SPELLINGS)
_SECOND_TOKENS = frozenset(
    [_TOKEN.findall(spelling)[0] for spelling in (*NUMBERS, *UNITS) if len(spelling) > 2 and _TOKEN.match(spelling)]
    + [
        tokens[1]
        for tokens in map(_TOKEN.findall, (*_SPELLINGS, *_ARTICLES))
        if tokens[1:] and tokens[0] in _BARE_ARTICLES
    ]
)
_QUANTITY_WORDS = _FIRST_TOKENS - _BARE_ARTICLES | _SECOND_TOKENS  # a quantity without a digit has one of these
_DIGIT = re.compile(r"\d")
_COUNTED_NOUN = re.compile(r"[ -]([^\W\d]+)")
_COUNTED_PHRASE = re.compile(r"(?:[ -][^\W\d]+){1,3}")


def find_quantities(text: str, language: str | None = None) -> list[Quantity]:
    """Return the quantities in `text`. Pass the document's `language` for short text such as a table cell."""
    return list(_parse_quantities(text, language))


def find_unsupported_quantities(text: str, sources: str, language: str | None = None) -> list[Quantity]:
    """Return the quantities in `text` that do not occur in `sources` in any notation."""
    known = find_quantities(sources, language)
    return [
        value
        for value in find_quantities(text, language)
        if not (value.implied and value.kind == "number")
        and not (value.implied and stem_word(value.text.lower().split()[-1]) in sources.lower())
        and not any(
            value.is_equivalent(old) or (value.kind == "number" and value.number == old.number) for old in known
        )
    ]


@lru_cache(maxsize=20_000)
def _parse_quantities(text: str, language: str | None) -> tuple[Quantity, ...]:
    values = find_amounts(text, language)
    return tuple(
        replace(value, comparator=comparator) if comparator else value
        for value, comparator in zip(values, list_comparators(text, values), strict=True)
    )


def find_amounts(text: str, language: str | None = None) -> list[Quantity]:
    """Return the quantities in `text` without their comparators, which is faster than `find_quantities`."""
    # With IGNORECASE the pattern matches "ſ" as "s" and "ı" as "i", which the lookup tables do not contain.
    matches = [match for match in _iter_matches(text) if match[0].isascii() or not re.search("[ſıİ]", match[0])]
    if not matches:
        return []
    language = language or detect_number_language(text)
    values = [value for match in matches if (value := _parse_quantity(match, language))]
    for index in reversed(range(len(values) - 1)):
        low, high = values[index], values[index + 1]
        if low.number < high.number and ALTERNATIVE_OR_RANGE.fullmatch(text, low.end, high.start):
            values[index] = _inherit_unit(low, high)
            if low.kind in CURRENCY_KINDS and high.start - low.end == 1:
                values[index + 1] = _inherit_unit(high, low)  # "$5-10"
    return values


def _inherit_unit(value: Quantity, other: Quantity) -> Quantity:
    """Return `value` with the unit of `other`, the other end of its range, if it has none."""
    if value.kind != "number":
        return value
    if other.kind == "number":
        return replace(value, counted_words=other.counted_words)
    if unit := get_unit(other.unit):
        return replace(value, kind=other.kind, amount=value.number * unit[1], unit=other.unit, counted_words=())
    return value


@cache
def _compile_quantity_pattern() -> re.Pattern[str]:
    return re.compile(_QUANTITY_REGEX, re.IGNORECASE | re.VERBOSE)


def _iter_matches(text: str) -> Iterator[re.Match[str]]:
    """Match only at tokens that can start a quantity, which is several times faster than a search."""
    if text.isascii() and not _DIGIT.search(text) and _QUANTITY_WORDS.isdisjoint(split_words(text)):
        return
    scanned_end = 0
    for token in _TOKEN.finditer(text):
        word = token[0].lower()
        if (
            (word in _FIRST_TOKENS or not word.isalpha())
            and token.start() >= scanned_end
            and (word not in _BARE_ARTICLES or _precedes_second_token(text, token.end()))
            and (match := _compile_quantity_pattern().match(text, token.start()))
        ):
            scanned_end = match.end()
            yield match


def _precedes_second_token(text: str, offset: int) -> bool:
    token = _TOKEN.search(text, offset)
    return bool(token and (token[0].lower() in _SECOND_TOKENS or not token[0].isalpha()))


def _parse_quantity(match: re.Match[str], language: str) -> Quantity | None:
    text_and_span = match[0], *match.span()
    if match["clock"]:
        return _parse_clock(match, language)
    if date := _parse_date(match):
        return Quantity(*text_and_span, "date", date, date, "", language=language)
    if phrase := (match["phrase"] or "").lower():
        kind, amount = _PHRASES[phrase]
        return Quantity(*text_and_span, kind, amount, amount, "", implied=phrase in _PERIODS, language=language)
    if times := match["times"]:
        return _create_repeat_count(match, _TIMES[times.lower()], language)
    if ordinal := match["ordinal"]:
        position = ORDINALS.get(ordinal.lower()) or int(ordinal[:-2])
        return _create_count(match, position, language)
    if match["whole"]:
        return _parse_unit_fraction(match, language)
    number = (parse_number(match["number"], language) + (0.5 if match["half"] else 0)) * (-1 if match["minus"] else 1)
    spelling = match["currency"] or match["unit"] or ""
    if unit := get_unit(spelling):
        number *= 1e6 if match["currency"] and match["unit"] == "m" else 1
        return Quantity(*text_and_span, unit[0], number * unit[1], number, spelling, language=language)
    if match["by"]:
        return _create_repeat_count(match, number, language)
    return _create_count(match, number, language)


def _create_repeat_count(match: re.Match[str], number: float, language: str) -> Quantity:
    return Quantity(
        match[0], *match.span(), "number", number, number, "time", counted_words=("times",), language=language
    )


def _create_count(match: re.Match[str], number: float, language: str) -> Quantity:
    phrase = _COUNTED_PHRASE.match(match.string, match.end())
    function_words = FUNCTION_WORDS.get(language, FUNCTION_WORDS["english"])
    words: list[str] = []
    for word in phrase[0].replace("-", " ").split() if phrase else ():
        if word.lower() in function_words:
            break
        words.append(word.lower())
        # A plural, or a capitalized German word, is the noun that ends the phrase.
        if word.istitle() if language == "german" else word.endswith("s"):
            break
    return Quantity(
        match[0],
        *match.span(),
        "number",
        number,
        number,
        _get_counted_noun(match),
        implied=match[0].lower() == "one",
        counted_words=tuple(words),
        language=language,
    )


def _get_counted_noun(match: re.Match[str]) -> str:
    following = _COUNTED_NOUN.match(match.string, match.end())
    noun = following[1].lower() if following else ""
    return "" if noun in FUNCTION_WORDS["english"] else stem_word(noun)


def _parse_unit_fraction(match: re.Match[str], language: str) -> Quantity | None:
    kind, unit_size = UNITS[match["whole"].lower()]
    number = _FRACTIONS[match["fraction"].lower()] if match["fraction"] else 1.5 if match["and_half"] else 1
    if number == 1 and (
        kind not in _TIME_KINDS or (match["whole"].lower() in ("second", "tag") and _get_counted_noun(match))
    ):
        return None  # "a second building"
    return Quantity(
        match[0],
        *match.span(),
        kind,
        number * unit_size,
        number,
        match["whole"],
        implied=number == 1,
        language=language,
    )


def _parse_clock(match: re.Match[str], language: str) -> Quantity:
    hour_word = (match["spoken"] or match["bare"] or "").lower()
    hour = {"midnight": 0, "noon": 12}.get(hour_word)
    is_named = hour is not None
    if hour is None:
        hour = int(parse_number(hour_word or match["hour"] or match["full_hour"]))
    if half := (match["half_of_day"] or "").lower():
        is_pm = any(word in half for word in ("p", "afternoon", "evening")) or ("night" in half and 6 < hour < 12)
        hour = hour % 12 + 12 * is_pm if hour <= 12 else hour
    offset = _SPOKEN_MINUTES.get((match["offset"] or "").lower(), 0)
    minute = int(match["minute"] or 0) + (offset if match["way"] or offset == 30 else -offset)
    minutes = (hour * 60 + minute) % (2 * MINUTES_PER_HALF_DAY)
    return Quantity(
        match[0],
        *match.span(),
        "clock",
        minutes,
        minutes,
        "",
        either_half=bool(hour_word and not half and not is_named),
        language=language,
    )


def _parse_date(match: re.Match[str]) -> int:
    if match["iso"]:
        return int(match["iso"].replace("-", ""))
    if match["short_date"]:
        day, month, year = map(int, re.split("[./]", match["short_date"]))
        return year * YEAR_MULTIPLIER + (month * 100 + day if month <= 12 else day * 100 + month)
    if name := match["month"] or match["month_first"]:
        year = int(match["year"] or match["year_after"] or 0)
        return year * YEAR_MULTIPLIER + MONTHS[name.lower()] * 100 + int(match["day"] or match["day_after"])
    return 0
