"""Boundary steps without a model, and their number format."""

import pytest

from agents.scenarios.checklist import PARTIAL_REASON
from agents.scenarios.supervisor import generate_scenarios
from connectors.markup.markdown import read_markdown
from tests.agents.scenarios.outcomes import get_outcome


@pytest.mark.parametrize(
    ("rule", "action_parts", "accepted", "refused"),
    [
        ("A trip has at most 8 stops", ["a trip"], "8 stops", "9 stops"),
        ("A PIN must be at least 4 digits long", ["a PIN"], "4 digits", "3 digits"),
        ("A scan cannot be larger than 8 MB", ["a scan"], "8 MB", "9 MB"),
        ("Uploads are limited to 25 MB", ["Uploads"], "25 MB", "26 MB"),
        ("A trip must have at least 2 stops", ["a trip"], "2 stops", "1 (stops)"),
        ("A member may not hold more than 3 cars", ["a member", "hold"], "3 cars", "4 cars"),
        ("A user may upload files of up to 10 MB", ["a user", "upload files"], "10 MB", "11 MB"),
        ("A user must select at least 3 seats", ["a user", "select"], "3 seats", "2 seats"),
        ("A clerk may refund up to €20 per day", ["a clerk", "refund", "per day"], "€20", "€20.01"),
        ("A clerk may approve refunds up to €20", ["a clerk", "approve refunds"], "€20", "€20.01"),
        ("The total must not exceed EUR 500", ["the total"], "EUR 500", "EUR 500.01"),
        ("The maximum file size is 10 MB", ["file size"], "10 MB", "11 MB"),
        ("A trip may be split into at most 3 legs", ["a trip", "split into"], "3 legs", "4 legs"),
        ("A user may hold at most 3 cars at a time", ["a user", "hold", "at a time"], "3 cars", "4 cars"),
        ("A trip lasts at most 8 hours", ["a trip"], "8 hours", "9 hours"),
        ("At most 3 cars may be booked", ["booked"], "3 cars", "4 cars"),
        ("A car can be booked for up to 3 days", ["a car", "booked for"], "3 days", "4 days"),
        ("The van takes at most 6 people", ["the van"], "6 people", "7 people"),
        ("A courier may book at most 3 vans", ["a courier", "book"], "3 vans", "4 vans"),
        ("Title: max 80 chars", ["Title"], "80 chars", "81 chars"),
        ("PIN: at least 4 digits", ["PIN"], "4 digits", "3 digits"),
        ("max 8h per day", ["per day"], "8h", "9h"),
        ("max 4 seats", ["Rules"], "4 seats", "5 seats"),
    ],
)
def test_input_limit_is_accepted_then_refused(generate_set, generate_steps, rule, action_parts, accepted, refused):
    first, second = generate_steps(f"{rule}.")
    for step, value, outcome in ((first, accepted, "accepted"), (second, refused, "refused")):
        assert (step.data, get_outcome(step)) == (value, outcome) and rule in step.expected
        assert all(part in step.action for part in (*action_parts, value))
    assert not generate_set(f"{rule}.").uncovered


@pytest.mark.parametrize(
    ("rule", "values", "outcome", "expected"),
    [
        ("If the debt exceeds €9, the card is blocked", ["€9", "€9.01"], "the card is blocked", "The card is blocked."),
        ("If a trip has over 5 stops, a fee is due", ["5 stops", "6 stops"], "a fee is due", "A fee is due."),
        ("After 3 faults the card is blocked", ["2 faults", "3 faults"], "the card is blocked", "The card is blocked."),
        ("Trips over 50 km need a deposit", ["50 km", "51 km"], "need a deposit", "Trips over 50 km need a deposit."),
        ("Trips of €50 or more get a gift", ["€49.99", "€50"], "get a gift", "Trips of €50 or more get a gift."),
        ("A car is recalled if its charge is below 9%", ["9%", "8%"], "A car is recalled", "A car is recalled."),
        ("cart > €100 -> free shipping", ["€100", "€100.01"], "free shipping", "Free shipping."),
    ],
)
def test_threshold_triggers_its_outcome_last(generate_steps, rule, values, outcome, expected):
    first, second = generate_steps(f"{rule}.")
    assert [first.data, second.data] == values
    assert get_outcome(first).startswith("does_not_apply") and f"“{outcome}”" in first.expected
    assert second.expected == expected


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("A route is kept for 90 days", [("89 days", "kept"), ("91 days", "removed")]),
        ("Logs are kept for 30 days", [("29 days", "kept"), ("31 days", "removed")]),
        (
            "Stock is kept for 14 days, then scrapped",
            [("13 days", "does_not_apply"), ("15 days", "")],
        ),
        ("A code expires after 5 minutes", [("4 minutes", "works"), ("6 minutes", "expired")]),
    ],
)
def test_period_is_tried_before_and_after_its_end(generate_steps, rule, expected):
    assert [(step.data, get_outcome(step)) for step in generate_steps(f"{rule}.")] == expected


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Trips under 2 km are not billed.", ["1 km"]),
        ("A trip has at most 8 stops and is paid in advance.", ["8 stops", "9 stops"]),
        ("min 1, max 5 files, pdf only", ["5 files", "6 files"]),
    ],
)
def test_partly_tested_limit_is_not_covered(generate_set, generate_steps, text, values):
    assert [step.data for step in generate_steps(text)] == values
    assert [entry.reason for entry in generate_set(text).uncovered] == [PARTIAL_REASON]


@pytest.mark.parametrize(
    "text",
    [
        "At most 4 invoices are printed.",
        "A manager must approve orders of at least EUR 50.",
        "The server can handle up to 500 users.",
        "The system shall have at least 2 nodes.",
        "Depots keep at least 2 vans.",
        "Die Kunden erhalten für die Fahrt mindestens 5 Punkte.",
        "Members get up to 20% off.",
        "Up to 5 km costs EUR 3.",
        "A trip has at most 8 stops, if it is a group trip.",
        "Delivery: max 3 days",
        "Uptime ≥ 99.9%",
        "10% bonus, max €50",
        "Ab 200 km ist die Reinigung für den Kunden kostenlos.",
    ],
)
def test_limit_without_explicit_outcome_is_listed_with_its_values(generate_set, text):
    result = generate_set(text)
    assert not result.scenarios and "Boundary values: " in result.uncovered[0].reason


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Mo-Fr 6-16 Uhr", "06:00; 15:59; 05:59; 16:01"),
        ("Open 6-10 pm", "18:00; 21:59; 17:59; 22:01"),
        ("Open from 9 to 5 pm", "09:00; 16:59; 08:59; 17:01"),
    ],
)
def test_bare_hour_in_a_range_of_times_is_a_time(generate_set, text, values):
    assert generate_set(text).uncovered[0].reason.endswith(f"Boundary values: {values}")


def test_terse_limit_after_a_comma_belongs_to_the_label(generate_steps):
    step, _ = generate_steps("Remark: mandatory, min 10 chars")
    assert "Remark" in step.action and step.data == "10 chars"


def test_limit_in_a_cell_is_tried_on_both_sides(generate_steps):
    limit_steps = generate_steps("| Car | Max load |\n|---|---|\n| Van | 900 kg |")
    assert [(step.data, get_outcome(step)) for step in limit_steps] == [("900 kg", "accepted"), ("901 kg", "refused")]
    assert all(part in step.action for step in limit_steps for part in ("Van", "“load”", step.data))
    matrix = "| Action | Member | Admin |\n|---|---|---|\n| Book | yes | yes |\n| Load | up to 900 kg | no |"
    role_steps = [step for step in generate_steps(matrix) if step.data]
    assert [(step.data, get_outcome(step)) for step in role_steps] == [("900 kg", "allowed"), ("901 kg", "denied")]
    assert all(part in step.action for step in role_steps for part in ("Member", "Load", step.data))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Eine Fahrt darf höchstens 500 € kosten.", ["500 €", "500,01 €"]),
        ("- Gutschein: max. 1.000 €\n- Gewicht bis 30 kg\n- Abholung nur im Shop", ["1.000 €", "1.000,01 €"]),
        ("| Wert | Porto |\n|---|---|\n| < 50 € | 4,95 € |", ["Wert: 49,99 €"]),
        ("The fee is 4,95 €. The total must not exceed 500 €.", ["500 €", "500,01 €"]),
        ("Die Gebühr ist CHF 4.95. Eine Fahrt darf höchstens CHF 500 kosten.", ["CHF 500", "CHF 500.01"]),
    ],
)
def test_boundary_values_have_the_number_format_of_the_page(generate_steps, text, values):
    assert [step.data for step in generate_steps(text)] == values


def test_terse_chapter_has_the_language_of_its_document(create_page):
    document = create_page(
        "# Zweck\n\nDie Preise gelten für alle, und sie sind in der App zu sehen.\n\n# Limit\n\nmax. 50 €"
    )
    _, step = generate_scenarios(document, "Limit", None).scenarios[0].steps
    assert step.data == "50,01 €" and get_outcome(step, "german") == "refused"


def test_a_hyphenated_noun_stays_attached_to_its_boundary_values():
    document = read_markdown("# Accounts\nThe rider confirms a phone number with a 6-digit code.")
    (statement,) = generate_scenarios(document, None, None).coverage
    assert "5-digit code" in statement.reason
