"""Quantities in a story are matched to the right specification rule and corrected in every occurrence."""

from dataclasses import replace

import pytest

from bot.messages.review import build_review_message
from connectors.markup.markdown import read_markdown
from connectors.markup.render.text import to_text

RULES = """# Rules
## Loans
A standard loan lasts 21 days. A member can borrow up to 6 books. An SMS reminder is sent 2 days before the due date.
A member can reserve a book up to 60 days in advance. A fine is due within 14 days.
## Catalogue
The search for a book to reserve responds within 2 seconds. An account is locked after 5 failed sign-in attempts.
"""
CONTEXT = {"documents": [replace(read_markdown(RULES), id="7")]}


def build_story(need, *criteria):
    return f"As a member, I want {need}, so that I can plan.\n\nAC:\n" + "\n".join(
        f"* {criterion}" for criterion in criteria
    )


@pytest.mark.parametrize(
    "text",
    [
        build_story("longer loans for exams", "An exam loan lasts 42 days."),
        build_story("a letter when my card runs out", "The postal reminder is sent 14 days before the card is due."),
        build_story("to search for a book to reserve", "The search shows books that are due within three months."),
        build_story("to pay for a lost card", "A replacement fee is due within 30 days."),
        build_story("a study room", "A member can reserve a room up to 30 days in advance."),
    ],
)
def test_rule_for_another_subtype_or_magnitude_is_not_a_contradiction(reviewer, text):
    assert not reviewer.review(text, context=CONTEXT).worth_a_comment


@pytest.mark.parametrize(
    "parts",
    [
        ("time to pay a fine", "A small fine is due within 30 days."),
        ("to book a study room", "A member can reserve a room up to 30 days in advance."),
    ],
)
def test_possible_exception_is_reported_but_not_corrected(reviewer, parts):
    review = reviewer.review(build_story(*parts), context=CONTEXT)
    assert (review.findings[0].check, review.rewrite) == ("spec_conflict", None)


def test_a_refused_count_is_never_turned_into_the_limit(reviewer):
    assert "spec_conflict" not in reviewer.get_finding_quotes(
        build_story("to borrow books", "A 7th book is refused."), context=CONTEXT
    )
    review = reviewer.review(build_story("to borrow books", "A 9th book is refused."), context=CONTEXT)
    assert (review.findings[0].quote, review.rewrite) == ("9th book", None)
    assert "May contradict" in to_text(build_review_message(review))


@pytest.mark.parametrize(
    ("parts", "corrected"),
    [
        (
            ("to borrow books", "A member can borrow up to 8 books.", "A 9th book is refused."),
            ("to borrow books", "A member can borrow up to 6 books.", "A 7th book is refused."),
        ),
        (
            ("to reserve a book up to three months in advance", "Books are reserved up to three months in advance."),
            ("to reserve a book up to 60 days in advance", "Books are reserved up to 60 days in advance."),
        ),
    ],
)
def test_quantity_is_corrected_in_repetitions_and_boundary_values(reviewer, parts, corrected):
    assert reviewer.apply_rewrite(
        build_story(*parts), reviewer.review(build_story(*parts), context=CONTEXT)
    ) == build_story(*corrected)
    assert "spec_conflict" not in reviewer.get_finding_quotes(build_story(*corrected), context=CONTEXT)


def test_a_repetition_in_other_words_is_quoted_for_a_check(reviewer):
    repetition = "Dates up to three months ahead are offered."
    review = reviewer.review(
        build_story("to reserve a book up to three months in advance", repetition), context=CONTEXT
    )
    assert [finding.quote for finding in review.findings if finding.suspect] == [repetition]
    assert len(review.rewrite.edits) == 1


def test_a_corrected_title_is_shown(reviewer):
    text = build_story("an SMS reminder 4 days before the due date", "It names the book.")
    review = reviewer.review(text, title="SMS reminder 4 days before", context=CONTEXT)
    assert "Title: SMS reminder 2 days before" in to_text(build_review_message(review))


def test_a_ticket_without_sentence_or_criteria_gets_no_empty_heading(reviewer):
    review = reviewer.review("A standard loan lasts 28 days.", title="Standard loans", context=CONTEXT)
    lines = [line for line in to_text(build_review_message(review)).splitlines() if line.strip()]
    assert "lasts 21 days" in lines[lines.index("Suggested changes") + 1]
    assert "Suggested story" not in lines


def test_a_count_is_quoted_with_what_it_counts(reviewer):
    text = build_story("my account to be safe", "The account is locked after 3 failed sign-in attempts.")
    assert reviewer.get_finding_quotes(text, context=CONTEXT)["spec_conflict"] == "3 failed sign-in attempts"


def test_one_specified_value_corrects_only_the_line_that_matches_it_best(reviewer):
    table = "# Fines\n\n| Role | Waives up to |\n|---|---|\n| Desk clerk | EUR 40 |\n| Head clerk | EUR 90 |"
    text = build_story("clerks to waive fines", "Desk clerk: up to EUR 25", "Head clerk: up to EUR 90")
    review = reviewer.review(text, context={"documents": [read_markdown(table)]})
    assert [finding.quote for finding in review.findings if finding.check == "spec_conflict"] == ["EUR 25"]
