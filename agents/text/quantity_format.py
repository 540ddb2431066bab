"""Formats an amount in the notation of an existing quantity: "ten mins" becomes "five mins"."""

import calendar
import re
from functools import cache

from agents.text.quantities import find_quantities
from agents.text.quantity_lexicon import (
    CURRENCY_KINDS,
    DIGITS,
    ENGLISH_NUMBERS,
    NUMBER,
    ORDINALS,
    find_decimal_separator,
    get_unit,
    inflect_unit,
    parse_number,
    spell_number,
)
from agents.text.quantity_records import MINUTES_PER_HALF_DAY, YEAR_MULTIPLIER, Quantity
from agents.text.words import OTHER_LANGUAGE

MAX_DECIMAL_PLACES = 9

_DIGITS = re.compile(DIGITS)


def format_quantity(old: Quantity, new: Quantity, in_words: bool = True) -> str:
    """Return `new` in the notation of `old`, or `new.text` if that notation cannot represent it."""
    comparable = old.kind == new.kind or old.kind == "number"
    amount = new.amount if old.kind == new.kind else new.number
    text = format_amount(old, amount, in_words) if comparable else None
    if text and old.kind == new.kind != "number" and old.unit and new.unit:
        number = amount / get_unit_size(old)
        if get_unit_size(old) != get_unit_size(new) and not (number.is_integer() and number < 100):
            return new.text
    return text or new.text


def format_amount(old: Quantity, amount: float, in_words: bool = True) -> str | None:
    """Return `amount`, given in the base unit, in the notation of `old`; None if that is not possible."""
    if old.kind == "clock":
        return _format_clock(old, round(amount) % (2 * MINUTES_PER_HALF_DAY))
    if old.kind == "date":
        return _format_date(old, int(amount))
    if old.kind == "weekday":
        return None
    number = round(amount / get_unit_size(old), MAX_DECIMAL_PLACES)
    if old.text.lower() in ORDINALS or re.fullmatch(r"\d+(?:st|nd|rd|th)", old.text):
        return _format_ordinal(old, int(number), in_words)
    number_match = _compile_number_pattern().search(old.text)
    if not number_match:
        return f"{number:g} times" if old.unit == "time" and old.language != "german" else None
    prefix, suffix = old.text[: number_match.start()], old.text[number_match.end() :]
    if suffix.startswith(" ") and (number == 1 or old.number == 1):
        suffix = f" {inflect_unit(suffix[1:], number == 1)}"
    if prefix and suffix.strip() == "m":
        number /= 1e6  # "$5m"
    text = prefix + _format_number(old, number_match[0], number, in_words) + suffix
    return text if find_quantities(text, old.language) else None


def get_unit_size(quantity: Quantity) -> float:
    """Return the size of the written unit in the base unit of `quantity.kind`."""
    unit = get_unit(quantity.unit) if quantity.kind != "number" else None
    return unit[1] if unit else 1


def count_decimal_places(quantity: Quantity) -> int:
    """Return the number of decimal places as written: 1 for "5.0 kg", 0 for "2.5k"."""
    digits = _DIGITS.search(quantity.text)
    if not digits or parse_number(digits[0], quantity.language) != abs(quantity.number):
        return _count_required_places(quantity.number)
    return len(digits[0].partition(find_decimal_separator(digits[0], quantity.language))[2])


@cache
def _compile_number_pattern() -> re.Pattern[str]:
    return re.compile(
        rf"(?<![^\W\d])(?:[-−]|minus )?(?:{NUMBER})(?: and a half|½)?|(?<=[a-z])(?:{DIGITS})", re.IGNORECASE
    )


def _count_required_places(number: float) -> int:
    return len(f"{number:.{MAX_DECIMAL_PLACES}f}".rstrip("0").partition(".")[2])


def _format_number(old: Quantity, style: str, number: float, in_words: bool) -> str:
    if in_words and re.split("[ -]", style.lower())[0] in ENGLISH_NUMBERS and (words := spell_number(number)):
        return words.capitalize() if style[0].isupper() else words
    match = _DIGITS.search(style)
    digits, multiplier = (match[0], style[match.end() :]) if match else ("", "")
    separator = find_decimal_separator(digits, old.language)
    whole, _, decimals = digits.partition(separator)
    if multiplier:
        # "2.5k" keeps its multiplier if that takes at most two decimal places.
        scaled = number / parse_number(f"1{multiplier}")
        if scaled != number and _count_required_places(scaled) <= 2:
            return f"{scaled:.{_count_required_places(scaled)}f}".replace(".", separator) + multiplier
        decimals = ""
    places = max(len(decimals), _count_required_places(number))
    if places == 1 and old.kind in CURRENCY_KINDS and not decimals and not old.text.endswith("m"):
        places = 2
    grouping = next((character for character in whole if not character.isdigit()), "")
    text = f"{number:,.{places}f}".translate({ord(","): grouping, ord("."): separator})
    # A new "1.125" or "1 250" may read as another number. Without grouping and with a fourth decimal place it cannot.
    if not _DIGITS.fullmatch(text.lstrip("-")) or parse_number(text, old.language) != abs(number):
        return f"{number:.{places + (places == 3)}f}".replace(".", separator)
    return text


def _format_ordinal(old: Quantity, position: int, in_words: bool) -> str:
    names = {1: "first", 2: "second"} | {number: word for word, number in ORDINALS.items()}
    if (in_words or position < 10) and old.text.isalpha() and position in names:
        return names[position].capitalize() if old.text[0].isupper() else names[position]
    suffix = "th" if position % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(position % 10, "th")
    return f"{position}{suffix}"


def _format_clock(old: Quantity, minutes: int) -> str:
    hour, minute = divmod(minutes, 60)
    if twelve_hour := re.search(r"\d( ?)([ap])(\.?m\.?)$", old.text, re.IGNORECASE):
        half = "ap"[hour >= 12]
        time = f"{hour % 12 or 12}:{minute:02}" if minute or ":" in old.text else f"{hour % 12 or 12}"
        return f"{time}{twelve_hour[1]}{half.upper() if twelve_hour[2].isupper() else half}{twelve_hour[3]}"
    return f"{hour:02}:{minute:02}{' Uhr' if old.text.endswith('Uhr') else ''}"


def _format_date(old: Quantity, date: int) -> str | None:
    year, month, day = date // YEAR_MULTIPLIER, date % YEAR_MULTIPLIER // 100, date % 100
    if year and re.fullmatch(r"\d+-\d+-\d+", old.text):
        return f"{year}-{month:02}-{day:02}"
    if year and re.fullmatch(r"\d+\.\d+\.\d+", old.text):
        return f"{day:02}.{month:02}.{year}"
    has_english_month = not {*calendar.month_name, *calendar.month_abbr}.isdisjoint(re.findall(r"\w+", old.text))
    # "April" and "August" are German too, where the day has a full stop.
    if not (1 <= month <= 12 and has_english_month and old.language in ("english", OTHER_LANGUAGE)) or "." in old.text:
        return None
    name = calendar.month_name[month]
    text = f"{day} {name}" if old.text[0].isdigit() else f"{name} {day}"
    return f"{text}{',' * (',' in old.text)} {year}" if year and old.amount > YEAR_MULTIPLIER else text
