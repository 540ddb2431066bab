"""Computes the values at and next to a limit, written in the notation of its quantity."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from agents.text.quantity_format import count_decimal_places, format_amount, get_unit_size
from agents.text.quantity_lexicon import CURRENCY_KINDS, get_unit_name, inflect_unit
from agents.text.quantity_records import MINUTES_PER_HALF_DAY, YEAR_MULTIPLIER, Comparator, Quantity

SECONDS_PER_DAY = 86_400
DAYS_PER_MONTH = 30

# Pairs of a direction from the limit and whether that value satisfies the comparator.
_SIDES: dict[Comparator, tuple[tuple[int, bool], ...]] = {
    "at_most": ((0, True), (1, False)),
    "at_least": ((0, True), (-1, False)),
    "below": ((-1, True), (0, False)),
    "above": ((1, True), (0, False)),
    "exactly": ((0, True), (-1, False), (1, False)),
}
# One hour minus one would be zero, so values adjacent to a single unit use the next smaller unit. In seconds.
_SMALLER_UNIT_SIZES: dict[float, int] = {60: 1, 3600: 60, 86_400: 3600, 604_800: 86_400}
_SIGNED_KINDS = ("degrees", "fahrenheit")
_CURRENCIES_WITH_CENTS = CURRENCY_KINDS - {"jpy"}


@dataclass(frozen=True, slots=True)
class BoundaryValue:
    """`is_inside` is the allowed side of a rule that permits. For "over 50 is refused" it is the refused side."""

    text: str
    is_inside: bool  # whether this value satisfies the comparison as written
    is_one: bool = False
    amount: float = 0  # in the base unit, like `Quantity.amount`


def list_boundary_values(quantity: Quantity) -> tuple[BoundaryValue, ...]:
    """Return the nearest value on each side of `quantity.comparator`, inside first; empty without a comparator."""
    sides = _SIDES[quantity.comparator] if quantity.comparator else ()
    return build_boundary_values(*((quantity, direction, is_inside) for direction, is_inside in sides))


def build_boundary_values(*specifications: tuple[Quantity, int, bool]) -> tuple[BoundaryValue, ...]:
    """Return a value for each (quantity, direction, is_inside) for which one exists."""
    return tuple(
        replace(value, is_inside=is_inside)
        for quantity, direction, is_inside in specifications
        if (value := get_adjacent_value(quantity, direction))
    )


def get_adjacent_value(value: Quantity, direction: int) -> BoundaryValue | None:
    """Return `value` (`direction` 0) or the next value above (1) or below (-1), marked inside, or None."""
    if not direction:
        return BoundaryValue(value.text, True, value.number == 1 and value.kind != "clock", value.amount)
    if value.kind == "weekday":
        return None
    if value.kind == "date":
        return _get_adjacent_date(value, direction)
    if value.kind == "clock":
        minutes = int(value.amount + direction) % (2 * MINUTES_PER_HALF_DAY)
        return BoundaryValue(f"{minutes // 60:02}:{minutes % 60:02}", True, amount=minutes)
    if value.kind == "months" and value.number == 1:
        day = inflect_unit(get_unit_name(("duration", SECONDS_PER_DAY), value.language), is_singular=True)
        text = f"{value.text} {'plus' if direction > 0 else 'minus'} 1 {day}"
        return BoundaryValue(text, True, amount=value.amount + direction / DAYS_PER_MONTH)
    if value.kind == "duration" and value.number == 1 and (size := _SMALLER_UNIT_SIZES.get(value.amount)):
        amount = value.amount + direction * size
        return BoundaryValue(
            f"{amount / size:g} {get_unit_name(('duration', size), value.language)}", True, amount=amount
        )
    places = max(count_decimal_places(value), 2 if value.kind in _CURRENCIES_WITH_CENTS else 0)
    number = round(value.number + direction * 10**-places, places)
    if number < 0 <= value.number and value.kind not in _SIGNED_KINDS:
        return None
    amount = number * get_unit_size(value)
    # "A day" and "half an hour" have no number to replace.
    unit = "" if value.kind == "number" else inflect_unit(value.unit, number == 1)
    text = format_amount(value, amount, in_words=False) or f"{number:g} {unit}".strip()
    return BoundaryValue(text, True, number == 1, amount)


def _get_adjacent_date(value: Quantity, direction: int) -> BoundaryValue | None:
    year, month_and_day = divmod(int(value.amount), YEAR_MULTIPLIER)
    try:
        adjacent = date(year or 2001, *divmod(month_and_day, 100)) + timedelta(days=direction)
    except (ValueError, OverflowError):
        return None
    amount = (adjacent.year if year else 0) * YEAR_MULTIPLIER + adjacent.month * 100 + adjacent.day
    text = format_amount(value, amount) or (adjacent.isoformat() if year else None)
    return BoundaryValue(text, True, amount=amount) if text else None
