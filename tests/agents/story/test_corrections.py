"""Without a model, a figure is corrected only where it is surely the specified one."""

import pytest

from connectors.markup.markdown import read_markdown

SPECIFICATION = """# Pottery studio
## Kiln
- bisque firing costs CHF 22
- cooling takes 12-18 hours
- kiln holds max 40 pieces

Unclaimed pots are discarded after 5 weeks.
## Courses
- course fee for children is CHF 90
- wheel rental: CHF 6 per hour
- reminder is sent 3 days before the course
- members can cancel a booking within 48 hours
- orders over CHF 200 ship in 2 days
## Basic locker
- deposit is CHF 30
## Large locker
- deposit is CHF 50
"""


def list_corrections(reviewer, title, *criteria):
    text = "AC:\n" + "\n".join(f"* {criterion}" for criterion in criteria)
    review = reviewer.review(text, title=title, context={"documents": [read_markdown(SPECIFICATION)]})
    return [edit.after for edit in review.rewrite.edits] if review.rewrite else []


@pytest.mark.parametrize(
    ("title", "criterion"),
    [
        ("Prices", "bisque firing costs CHF 66 in total"),
        ("Prices", "3 bisque firings cost CHF 66"),
        ("Prices", "bisque firing costs CHF 5 extra on Sundays"),
        ("Express bisque firing", "bisque firing costs CHF 35"),
        ("Bisque firing for schools", "bisque firing costs CHF 15"),
        ("School groups", "bisque firing costs CHF 15"),
        ("Raise the bisque firing cost", "bisque firing costs CHF 25"),
        ("Cooling", "cooling takes 14 hours"),
        ("Cooling", "cooling takes 10-20 hours"),
        ("Kiln load", "kiln holds 25 pieces"),
        ("Course fee", "course fee is CHF 140"),
        ("Wheel", "wheel rental: CHF 30 per day"),
        ("Reminder", "reminder is sent 7 days after the course"),
        ("Booking", "members cannot cancel a booking within 24 hours"),
        ("Shipping", "orders over CHF 50 ship in 5 days"),
        ("Locker", "deposit is CHF 40"),
        ("Clear shelves", "Unclaimed pots are discarded 2 weeks after the reminder."),
    ],
)
def test_a_total_a_range_or_another_case_gets_no_correction(reviewer, title, criterion):
    assert list_corrections(reviewer, title, criterion) == []


@pytest.mark.parametrize(
    ("stale", "corrected", "other"),
    [
        ("bisque firing costs CHF 18", "bisque firing costs CHF 22", "two firings CHF 36"),
        ("bisque firing costs CHF 18", "bisque firing costs CHF 22", "glaze firing costs CHF 18"),
        (
            "Unclaimed pots are discarded after 8 weeks.",
            "Unclaimed pots are discarded after 5 weeks.",
            "Sold pots are stored for 8 weeks.",
        ),
        ("kiln holds at most 30 pieces", "kiln holds at most 40 pieces", "kiln shelf holds at most 30 pieces"),
        ("cooling takes 12-24 hours", "cooling takes 12-18 hours", "drying takes 24 hours"),
        ("Reminder 5 days before the course", "Reminder 3 days before the course", "Invoice 5 days before the course"),
        ("wheel rental: CHF 5 per hour", "wheel rental: CHF 6 per hour", "apron rental: CHF 5"),
    ],
)
def test_only_the_restated_rule_is_corrected(reviewer, stale, corrected, other):
    assert list_corrections(reviewer, "Studio rules", stale, other) == [corrected]
