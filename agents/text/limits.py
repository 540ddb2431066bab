"""Finds the limits in a text, each with its span and boundary values. A range is one limit."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from agents.text.boundary_values import BoundaryValue, build_boundary_values, list_boundary_values
from agents.text.comparators import RangeMatch, match_comparator, match_range
from agents.text.quantities import find_quantities
from agents.text.quantity_format import format_amount
from agents.text.quantity_records import MINUTES_PER_HALF_DAY, Bound, Quantity
from agents.text.words import stem_word
from config.lexicons import list_phrases

MAX_TEXT_CHARS = 2000  # each boundary value repeats the text, and a longer text is not a single rule

_LENGTH_UNITS = frozenset(map(stem_word, list_phrases("comparators", "length_nouns")))
_NUMERAL = re.compile(r"[-−]?\d+(?:[.,]\d+)*")
_SUBSTRING_PREFIXES = ("first ", "last ", "(")  # "the last 4 digits" is not a length


@dataclass(frozen=True, slots=True)
class Limit:
    start: int  # offset of the phrase that a boundary value replaces, such as "at most 40"
    end: int
    phrase: str  # "at most", "between"; empty for an exact length
    value: Quantity  # the upper end of a range
    boundary_values: tuple[BoundaryValue, ...]  # inside values first
    bound: Bound | None = None  # None for a range or an exact length
    suffix: str = ""  # suffix after the value that belongs to the limit, such as " or more"


@lru_cache(maxsize=256)  # called repeatedly for the same sentence
def find_limits(text: str, language: str | None = None) -> tuple[Limit, ...]:
    """Return the limits of the sentence `text`, except those on dates; empty above MAX_TEXT_CHARS."""
    if len(text) > MAX_TEXT_CHARS:
        return ()
    values = [value for value in find_quantities(text, language) if _is_amount(value)]
    limits: list[Limit] = []
    for index, value in enumerate(values):
        if limits and value.start < limits[-1].end:
            continue
        if index + 1 < len(values) and (range_match := match_range(text, value, values[index + 1])):
            limits.append(_create_range_limit(range_match, value, values[index + 1]))
        elif limit := _parse_single_limit(text, value, values[index - 1].end if index else 0):
            limits.append(limit)
    return tuple(limits)


def _is_amount(value: Quantity) -> bool:
    is_frequency = value.implied and value.text.lower().startswith(("every", "each"))
    return value.kind not in ("date", "weekday") and not is_frequency


def _parse_single_limit(text: str, value: Quantity, previous_end: int) -> Limit | None:
    if match := match_comparator(text, value, previous_end):
        boundary_values = list_boundary_values(replace(value, comparator=match.comparator))
        bound = None if match.comparator == "exactly" else match.comparator
        return Limit(match.start, value.end, match.phrase, value, boundary_values, bound, match.suffix)
    if value.unit in _LENGTH_UNITS and value.number > 1 and not text.endswith(_SUBSTRING_PREFIXES, 0, value.start):
        return Limit(value.start, value.end, "", value, list_boundary_values(replace(value, comparator="exactly")))
    return None


def _create_range_limit(match: RangeMatch, low: Quantity, high: Quantity) -> Limit:
    if (low.kind, high.kind) == ("number", "clock"):
        low = _convert_to_clock(low, high)
    low, high = _add_unit_text(low, high), _add_unit_text(high, low)
    is_inside = not match.is_outside
    # It is usually unspecified whether "until 17:00" is inclusive, so 17:00 itself is not tested.
    within = build_boundary_values((low, 0, is_inside), (high, -1 if high.kind == "clock" else 0, is_inside))
    beyond = build_boundary_values((low, -1, not is_inside), (high, 1, not is_inside))
    return Limit(match.start, high.end, "between", high, within + beyond if is_inside else beyond + within)


def _convert_to_clock(hour: Quantity, end: Quantity) -> Quantity:
    """Return the bare `hour` that starts a range of times, as in "6-16 Uhr" or "6-10 pm", as a time."""
    minutes = int(hour.number * 60)
    end_hour = re.match(r"\d+", end.text)
    is_end_pm = end_hour and int(end_hour[0]) * 60 + MINUTES_PER_HALF_DAY <= end.amount
    if is_end_pm and minutes + MINUTES_PER_HALF_DAY < end.amount:
        minutes += MINUTES_PER_HALF_DAY
    return replace(hour, kind="clock", text=f"{minutes // 60:02}:{minutes % 60:02}", amount=minutes, number=minutes)


def _add_unit_text(value: Quantity, other: Quantity) -> Quantity:
    """Return `value` with the unit that only `other` spells out, as in "8 to 64 MB"."""
    if value.kind == "number" or not value.unit or value.unit in value.text:
        return value
    text = _NUMERAL.sub(value.text, other.text, 1) if _NUMERAL.search(other.text) else f"{value.text} {value.unit}"
    # Formatting inflects the unit: "1 day" from "1 to 5 days".
    return replace(value, text=format_amount(replace(value, text=text), value.amount, in_words=False) or text)
