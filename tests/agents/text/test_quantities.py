import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.text.quantities import find_bound, find_quantities, find_unsupported_quantities
from agents.text.quantity_format import format_amount, format_quantity


def parse_single_quantity(text):
    (value,) = find_quantities(text)
    return value


@pytest.mark.parametrize(
    "spellings",
    [
        ("15 min", "fifteen minutes", "a quarter of an hour", "900s", "15-minute", "fünfzehn Minuten", "Viertelstunde"),
        ("90 minutes", "an hour and a half", "one and a half hours", "1.5 h", "1,5 Stunden"),
        ("14 days", "two weeks", "a fortnight", "14 calendar days"),
        ("24 hours", "a day", "daily"),
        ("12 months", "one year", "a year"),
        ("EUR 2,500", "€2500", "2.5k euros", "2.500,00 €", "two thousand five hundred euros"),
        ("$1,000,000", "$1m", "a million dollars", "USD 1 million"),
        ("250", "two hundred and fifty"),
        ("16:45", "4:45 pm", "a quarter to five", "16h45", "16.45 Uhr"),
        ("07:30", "half past seven in the morning", "half seven", "7:30am"),
        ("12:00", "noon", "12 pm"),
        ("21:00", "nine o'clock", "9pm", "nine in the evening", "21 Uhr"),
        ("2031-03-09", "9 March 2031", "March 9th", "09.03.2031"),
        ("Fridays", "friday", "Freitag"),
        ("2", "twice", "2x", "2nd"),
        ("4", "fourth", "vier"),
        ("-18 °C", "minus eighteen degrees"),
        ("12.5%", "12,5 Prozent", "twelve and a half per cent"),
        ("2 km", "2,000 metres"),
    ],
)
def test_notations_of_one_quantity_are_equivalent(spellings):
    assert all(parse_single_quantity(spellings[0]).is_equivalent(parse_single_quantity(other)) for other in spellings)


@pytest.mark.parametrize(
    ("one", "other"),
    [("5 days", "5 working days"), ("5%", "5 kg"), ("7 am", "7 pm"), ("EUR 5", "USD 5"), ("1 May 2030", "1 May 2031")],
)
def test_different_quantities_are_not_equivalent(one, other):
    assert not parse_single_quantity(one).is_equivalent(parse_single_quantity(other))


@pytest.mark.parametrize(
    "text", ["ABC-12", "5G", "3D", "v1.2.3", "a second card", "third-party", "node07", "/pages/77", "someone"]
)
def test_names_and_phrases_are_not_quantities(text):
    assert find_quantities(text) == []


@pytest.mark.parametrize("text", ["5-10 minutes", "between 5 and 10 minutes", "five to ten minutes"])
def test_a_range_shares_its_unit(text):
    assert [value.amount for value in find_quantities(text)] == [300, 600]


def test_numbers_after_a_colon_or_slash_are_found():
    assert [value.amount for value in find_quantities("node07:8080 shows 3/12; 4 may fail")] == [8080, 3, 12, 4]


@pytest.mark.parametrize(
    ("text", "bound"),
    [
        ("no more than 8 seats", "at_most"),
        ("8 seats or fewer", "at_most"),
        ("18 years or older", "at_least"),
        ("mindestens 8 Zeichen", "at_least"),
        ("under €8", "below"),
        ("size > 8", "above"),
        ("seat 8", None),
        ("no larger than 8 MB", "at_most"),
        ("not heavier than 8 kg", "at_most"),
        ("No younger than 18 years", "at_least"),
        ("no shorter than 8 characters", "at_least"),
        ("bigger than 8 MB", "above"),
        ("heavier than 8 kg", "above"),
        ("a piano larger than 2 m", "above"),
        ("smaller than 8 MB", "below"),
    ],
)
def test_bound_type_is_detected(text, bound):
    assert find_bound(text, parse_single_quantity(text)) == bound


def test_unsupported_quantities_ignore_notation_and_idioms():
    unsupported = find_unsupported_quantities(
        "One user waits half an hour, 3 times a day, for 9 kg", "30 min, thrice per day"
    )
    assert [value.text for value in unsupported] == ["9 kg"]


@pytest.mark.parametrize(
    ("old", "new", "written"),
    [
        ("twenty mins", "25 minutes", "twenty-five mins"),
        ("12kg", "9 kg", "9kg"),
        ("€1,500.00", "EUR 2000", "€2,000.00"),
        ("1,5 kg", "2.25 kg", "2,25 kg"),
        ("two weeks", "21 days", "three weeks"),
        ("two weeks", "10 days", "10 days"),
        ("1 hour", "3 hours", "3 hours"),
        ("3 days", "24 hours", "1 day"),
        ("half an hour", "45 minutes", "45 minutes"),
        ("5pm", "18:30", "6:30pm"),
        ("half past two", "03:15", "03:15"),
        ("Third", "5", "Fifth"),
        ("twice", "4", "4 times"),
    ],
)
def test_new_quantity_uses_the_old_notation(old, new, written):
    assert format_quantity(parse_single_quantity(old), parse_single_quantity(new)) == written


@given(st.sampled_from(["7", "seven days", "€1,200.50", "3,5 kg", "12%"]), st.integers(1, 99_999))
def test_formatted_amount_round_trips(style, times):
    old = parse_single_quantity(style)
    amount = old.amount / old.number * times
    assert parse_single_quantity(format_amount(old, amount)).amount == pytest.approx(amount)


@given(
    st.lists(st.sampled_from([*"019,.:-/ %€ſk'", "half ", "a ", "hundred ", "pm", "May ", "one", "and "])).map("".join)
)
def test_quantity_offsets_match_the_source_text(text):
    assert all(text[value.start : value.end] == value.text for value in find_quantities(text))


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("30d", "30 days"),
        ("2w", "14 Tage"),
        ("5 BD", "5 business days"),
        ("1y", "12mo"),
        ("10mb", "10 megabytes"),
        ("15 Minutes", "15 minutes"),
        ("5 KG", "5 kg"),
        ("5M", "5 million"),
        ("2 Mio €", "EUR 2,000,000"),
        ("1.5x", "1.5 times"),
        ("30 Sek", "30 s"),
        ("1'250.50 CHF", "CHF 1250.5"),
        ("1 250,00 €", "€1250"),
    ],
)
def test_shorthand_is_the_same_quantity(short, long):
    assert parse_single_quantity(short).is_same_quantity(parse_single_quantity(long))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("10 Mb", "10 MB"),
        ("5m", "5M"),
        ("3 mW", "3 MW"),
        ("8 MB/s", "8 Mb/s"),
        ("8 MB", "8 MiB"),
        ("2w", "2W"),
        ("20 users", "20 lines"),
        ("5 active users", "5 active projects"),
        ("20 users", "20"),
    ],
)
def test_case_dimension_and_counted_noun_distinguish_quantities(first, second):
    assert not parse_single_quantity(first).is_same_quantity(parse_single_quantity(second))


@pytest.mark.parametrize(
    ("first", "second"),
    [("5 failed attempts", "5 attempts lock it"), ("1 user", "7 users"), ("3 Pakete in der Halle", "mit 4 Paketen")],
)
def test_counts_of_one_noun_are_comparable(first, second):
    assert parse_single_quantity(first).is_comparable(parse_single_quantity(second))


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("1.250 €", "german", 1250),
        ("1,250 €", "german", 1.25),
        ("1.250 €", "english", 1.25),
        ("1,250 €", "english", 1250),
        ("1.000", "english", 1),
        ("0.125", "german", 0.125),
        ("2.5", "german", 2.5),
        ("Das Paket wird bis 1.250 € erstattet", None, 1250),
        ("höchstens 1.250 €", None, 1250),
        ("The rate is 1.250", None, 1.25),
        ("Fee 1,250 €", None, 1250),
        ("Un colis est de 1.250 €", None, 1250),
    ],
)
def test_language_decides_the_decimal_separator(text, language, expected):
    assert [quantity.number for quantity in find_quantities(text, language)] == [expected]


@pytest.mark.parametrize(
    ("style", "language", "amount", "expected"),
    [
        ("1.250 €", "german", 1500, "1.500 €"),
        ("5 €", "german", 7.5, "7,50 €"),
        ("30d", None, 86400 * 45, "45d"),
        ("2 Wochen", None, 604800, "1 Woche"),
        ("$5m", None, 7.5e6, "$7.5m"),
        ("2.5k", None, 3000, "3k"),
        ("15 Minutes", None, 60, "1 Minute"),
        ("1.5x", None, 2.5, "2.5x"),
        ("1'250 CHF", None, 2000, "2'000 CHF"),
    ],
)
def test_amount_is_formatted_in_the_existing_style(style, language, amount, expected):
    (quantity,) = find_quantities(style, language)
    assert format_amount(quantity, amount) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("1. April", "5. Mai", "5. Mai"), ("15 novembre", "5 mai", "5 mai"), ("Mar 9", "5 May", "May 5")],
)
def test_a_date_gets_an_english_month_only_in_english_notation(old, new, expected):
    assert format_quantity(parse_single_quantity(old), parse_single_quantity(new)) == expected
