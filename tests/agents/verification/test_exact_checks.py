import random
from contextlib import suppress

import pytest

from agents.verification import DeclaredQuantity, find_invented_facts, find_lost_facts, find_quote
from agents.verification.arithmetic import evaluate_expression


@pytest.mark.parametrize(
    ("source", "quote", "expected"),
    [
        ("Dogs  don’t\ntravel free. Cats do.", "dogs don't travel free.", "Dogs  don’t\ntravel free."),
        ("| Van | €40 |", "Van, €40", "Van | €40"),
        ("- 5 cars fit", "5 cars fit", "5 cars fit"),
        ("> Cars board first", "Cars board first", "Cars board first"),
        ("Store at −5 °C", "at -5 °C", "at −5 °C"),
        ("Dogs may not board. Cats may board.", "may board", "may board"),
        ("Is it free? No. Dogs pay.", "Dogs pay", "Dogs pay"),
        ("Allow at most 3 dogs on deck", "at most 3 dogs", "at most 3 dogs"),
        ("渡轮每天八点出发。", "每天八点", "每天八点"),
        ("Dogs may not board", "Dogs may board", None),
        ("Dogs may not board", "Dogs may", None),
        ("No dogs on deck", "dogs on deck", None),
        ("Dogs can't board", "Dogs can", None),
        ("Fares are non-refundable", "refundable", None),
        ("Store at -5 °C", "Store at 5 °C", None),
        ("Store at -5 °C", "5 °C", None),
        ("The balance is -$5", "5", None),
        ("length >= 6 m", "length > 6 m", None),
        ("length != 6 m", "length = 6 m", None),
        ("length ≤ 6 m", "6 m", None),
        ("Allow at most 3 dogs on deck", "3 dogs on deck", None),
        ("It costs 1.50", "It costs 1", None),
        ("Pets ❌", "Pets ✅", None),
        ("Dogs pay.", "...", None),
    ],
)
def test_find_quote(source, quote, expected):
    assert find_quote(source, quote) == expected


SOURCE = (
    "FER-12: a ticket costs $4.50, with 20% off for groups of at most 8. Boarding opens at 17:30 for 45 minutes. "
    "A voucher lasts 14 days. Ask @ida or see https://wiki.test/fares."
)


def find_problems(text, *declarations):
    declared = [DeclaredQuantity(text=entry[0], kind=entry[1], expression="".join(entry[2:])) for entry in declarations]
    return find_invented_facts(text, [SOURCE], declared)


@pytest.mark.parametrize(
    "case",
    [
        ["1. See FER-12 (https://wiki.test/fares).\n2. Ask @ida to mail bo@example.com."],
        ["A voucher lasts two weeks."],
        ["A group of 9 is refused.", ("9", "boundary")],
        ["After 15 days it has expired.", ("15 days", "boundary")],
        ["3 tickets cost $13.50.", ("3", "example"), ("$13.50", "calculation", "3 * 4.5")],
        ["Each pays $3.60.", ("$3.60", "calculation", "4.5 * (1 - 20%)")],
        ["8 pay $36, then $28.80.", ("$36", "calculation", "8 × 4.50 = 36"), ("$28.80", "calculation", "36 * 0.8")],
        ["8 boardings take 6 hours.", ("6 hours", "calculation", "8 * 45")],
        ["It closes at 6:15 pm.", ("6:15 pm", "calculation", "17:30 + 45 minutes")],
        [
            "Bought on 20 February 2031, it ends on 6 March 2031.",
            ("20 February 2031", "example"),
            ("6 March 2031", "calculation", "2031-02-20 + 14 days"),
        ],
    ],
)
def test_known_and_correctly_declared_facts_pass(case):
    assert find_problems(*case) == ()


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (["See FER-1."], "FER-1 is not in the input"),
        (["See https://wiki.test/fares2."], "https://wiki.test/fares2 is not"),
        (["See other.com/fares."], "other.com/fares is not"),
        (["Ask @idar."], "@idar is not"),
        (["Ask [~admin]."], "[~admin] is not"),
        (["A group of 12 is refused."], "12 is not in the input"),
        (["A voucher lasts 14 hours."], "14 hours is not in the input"),
        (["After 30 days it has expired.", ("30 days", "boundary")], "not next to"),
        (["8 tickets cost $35.", ("$35", "calculation", "8 * 4.5")], "is 36, not $35"),
        (["8 tickets cost $4.50.", ("$4.50", "calculation", "8 * 4.5")], "is 36, not $4.50"),
        (["It costs $35.", ("$35", "calculation", "35")], "neither in the input nor declared"),
        (["It closes at 18:25.", ("18:25", "calculation", "17:30 + 45 minutes")], "18:15, not 18:25"),
        (["It costs $35.", ("$35", "calculation", "price * count")], "may use only"),
    ],
)
def test_invented_facts_are_reported(case, expected):
    (problem,) = find_problems(*case)
    assert expected in problem


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [("Preis: 1.250 €", True), ("The fare is €1,250 for a coach.", True), ("The fare is €1.25.", False)],
)
def test_numbers_are_read_in_the_language_of_their_text(text, is_valid):
    sources = ["Die Überfahrt kostet für einen Reisebus 1.250 € und wird nicht erstattet."]
    assert (find_invented_facts(text, sources) == ()) is is_valid


def test_lost_facts_are_reported():
    original = "1. Hold the seat for 60 minutes, as in FER-3, deck.png and https://wiki.test/a."
    assert not find_lost_facts(original, "FER-3, https://wiki.test/a, deck.png: hold it for 1 hour.", ["deck.png"])
    assert find_lost_facts(original, "Hold the seat.", ["deck.png", "unused.png"]) == tuple(
        f"keep {fact} from the original" for fact in ("FER-3", "https://wiki.test/a", "deck.png", "60 minutes")
    )


@pytest.mark.parametrize("expression", ["", "9 ** 9", "1 / 0", "print(1)", "(1).real", "'a' * 3", "25:00", "1+" * 200])
def test_unsupported_expressions_raise_value_error(expression):
    with pytest.raises(ValueError):
        evaluate_expression(expression)


def test_random_expressions_raise_nothing_but_value_error():
    generator = random.Random(0)
    tokens = [*"+-*/(),%", "7", "0", "9" * 30, "2031-02-28", "8:05", "3 days", "min(", "round(", "_0"]
    values = []
    for _ in range(2000):
        with suppress(ValueError):
            values.append(evaluate_expression(" ".join(generator.choices(tokens, k=generator.randint(1, 5)))))
    assert len(values) > 100


def test_declared_example_key_is_accepted_unless_its_project_is_in_the_input():
    declared = [DeclaredQuantity(text=key, kind="example") for key in ("ORD-1001", "SHOP-9")]
    problems = find_invented_facts("Open ORD-1001, ORD-1002 and SHOP-9.", ["See SHOP-4."], declared)
    assert problems == ("ORD-1002 is not in the input", "SHOP-9 is not in the input")
