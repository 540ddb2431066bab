import random

import pytest

from agents.text.boundary_values import list_boundary_values
from agents.text.limits import find_limits
from agents.text.quantities import find_quantities

PREDICATES = {"at_most": float.__le__, "at_least": float.__ge__, "below": float.__lt__, "above": float.__gt__}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("size≤10MB", ["at_most"]),
        ("size>=10", ["at_least"]),
        ("min 1, max 5", ["at_least", "at_most"]),
        ("min=1 max=5", ["at_least", "at_most"]),
        ("5-10 minutes", ["at_least", "at_most"]),
        ("zwischen 2 und 8 Tagen", ["at_least", "at_most"]),
        ("outside 2-8 °C", ["below", "above"]),
        ("about 3 to 5 days", [None, None]),
        ("5 min 30 s", [None, None]),
        ("10 -> 20", [None, None]),
        ("aged 18+", ["at_least"]),
        ("cannot exceed 5 kg", ["at_most"]),
        ("nicht mehr als 5 kg", ["at_most"]),
        ("darf 5 kg nicht überschreiten", ["at_most"]),
        ("up to 2 hours before the start", ["at_least"]),
        ("the maximum size is 4 GB", ["at_most"]),
        ("exactly 6 digits", ["exactly"]),
        ("the Under 18 plan", [None]),
    ],
)
def test_comparator_is_on_the_quantity(text, expected):
    assert [quantity.comparator for quantity in find_quantities(text)] == expected


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("≤10MB", ["10MB"], ["11MB"]),
        ("within 5 BD", ["5 BD"], ["6 BD"]),
        ("over $1,000", ["$1,000.01"], ["$1,000"]),
        ("höchstens 1.250 €", ["1.250 €"], ["1.250,01 €"]),
        ("mindestens 1 Stunde", ["1 Stunde"], ["59 Minuten"]),
        ("under 5.0 kg", ["4.9 kg"], ["5.0 kg"]),
        ("at least two days", ["two days"], ["1 day"]),
        ("at least 0 items", ["0"], []),
        ("1 to 5 days", ["1 day", "5 days"], ["23 hours", "6 days"]),
        ("$5-10", ["$5", "$10"], ["$4.99", "$10.01"]),
    ],
)
def test_limit_has_values_on_both_sides(text, inside, outside):
    (limit,) = find_limits(text)
    assert [value.text for value in limit.boundary_values if value.is_inside] == inside
    assert [value.text for value in limit.boundary_values if not value.is_inside] == outside


def test_date_boundary_crosses_the_month():
    (quantity,) = find_quantities("by 2032-02-29")
    assert [value.text for value in list_boundary_values(quantity)] == ["2032-02-29", "2032-03-01"]


@pytest.mark.parametrize("language", ["english", "german"])
def test_boundary_values_parse_back_and_are_on_their_side(language):
    generator = random.Random(7)
    for _ in range(400):
        number = generator.choice([2, 10, 999, 1000, generator.uniform(2, 50), generator.uniform(2, 3e6)])
        digits = f"{number:{generator.choice(['', ','])}.{generator.randrange(4)}f}"
        digits = digits.translate(str.maketrans(",.", ".,")) if language == "german" else digits
        style = generator.choice(["{}", "{}d", "{} kg", "{} €", "${}", "EUR{}", "{}%", "{} Mb", "{}k", "{}x", "${}m"])
        (limit,) = find_quantities(generator.choice(["≤", ">= ", "<", "> "]) + style.format(digits), language)
        values = list_boundary_values(limit)
        assert [value.is_inside for value in values] == [True, False]
        for value in values:
            (parsed,) = find_quantities(value.text, language)
            assert (parsed.kind, parsed.amount) == (limit.kind, pytest.approx(value.amount, rel=1e-14)), limit
            assert PREDICATES[limit.comparator](float(parsed.amount), float(limit.amount)) == value.is_inside, limit
