"""Pairs of similar phrases, of which only one is a defect."""

import pytest

from agents.story.checks.conjunctions import find_conjunctions
from agents.story.checks.vagueness import find_vague_words
from config.story import StorySettings


@pytest.mark.parametrize(
    ("text", "vague"),
    [
        ("to save quick filters", []),
        ("Quick links stand above the list", []),
        ("a quick response", ["quick"]),
        ("intuitive filters", ["intuitive"]),
        ("The code is good for half an hour", []),
        ("The layout is good for reading on 2 screens", ["good"]),
        ("The limit is 5 loans, and more is refused", []),
        ("to borrow books, films and more", ["and more"]),
        ("to borrow books and more from home", ["and more"]),
        ("to pay with whatever card I hold", []),
        ("to pay by card or whatever", ["whatever"]),
    ],
)
def test_a_word_is_vague_only_in_its_vague_sense(text, vague):
    assert find_vague_words(text, StorySettings()) == vague


@pytest.mark.parametrize(
    ("need", "is_one"),
    [
        ("to return a book quietly and anonymously", True),
        ("to get daily and weekly totals", False),
        ("to see whether a book is lent or on the shelf", True),
        ("to renew any book or film", True),
        ("to renew any book or cancel a reservation", False),
        ("to list books that are lost or damaged", True),
        ("to list books that are lost and print a label", False),
    ],
)
def test_adverbs_alternatives_and_relative_clauses_are_one_feature(need, is_one):
    assert bool(find_conjunctions(need)) is not is_one


@pytest.mark.parametrize(
    ("need", "extra"),
    [
        ("a slip with these fields: title, shelf, due date", "title, shelf, due date"),
        ("a slip for each loan It shows the due date", "It shows the due date"),
        ("to borrow The Hobbit", None),
    ],
)
def test_a_list_of_details_or_a_run_on_sentence_is_extra(reviewer, need, extra):
    assert reviewer.get_finding_quotes(f"As a member, I want {need}, so that I avoid a fine.").get("minimal") == extra
