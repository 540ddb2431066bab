import re

import pytest

from agents.qa.history import find_history
from agents.qa.routing import route_request
from bot.messages.answers import format_response_text
from tests.agents.qa.scripted_replies import create_answering_model

OTHER = "Brakes are inspected every 30 days."


def format_hold_rule(minutes):
    return f"A reserved bike is held for {minutes} minutes."


def get_revisions(response):
    return [(step.document, step.version, step.kind, step.author, step.after) for step in response.history]


@pytest.fixture
def rentals(corpus):
    corpus.add("rentals", f"{format_hold_rule(10)} {OTHER}", author="Ada", modified="2026-01-05T09:00:00Z")
    corpus.add(
        "rentals",
        f"{format_hold_rule(10).upper()} {OTHER.replace('30', '45')}",
        author="Bo",
        modified="2026-02-05T09:00:00Z",
    )
    return corpus.add("rentals", f"{format_hold_rule(15)} {OTHER}", author="Cy", modified="2026-03-05T09:00:00Z")


def test_only_real_changes_of_that_requirement_are_listed(rentals):
    response = find_history("reservation time", rentals.create_retriever(), None)
    assert get_revisions(response) == [
        ("rentals", "1", "first_seen", "Ada", format_hold_rule(10)),
        ("rentals", "3", "changed", "Cy", format_hold_rule(15)),
    ]
    assert "changed by Cy on 2026-03-05" in format_response_text(response)


def test_a_removed_requirement_is_found_though_no_page_matches_it(rentals):
    rentals.add("rentals", OTHER, author="Di", modified="2026-04-05T09:00:00Z")
    assert get_revisions(find_history("reserved minutes", rentals.create_retriever(), None))[-1] == (
        "rentals",
        "4",
        "removed",
        "Di",
        "",
    )


def test_a_requirement_is_followed_to_another_page_unless_that_is_hidden(rentals):
    rentals.add("rentals", OTHER, author="Di", modified="2026-04-05T09:00:00Z")
    rentals.add("booking", format_hold_rule(15), author="Di", modified="2026-04-05T09:05:00Z")
    rentals.add("booking", format_hold_rule(20), author="Ed", modified="2026-05-05T09:00:00Z")
    response = find_history("reserved minutes", rentals.create_retriever(), None)
    assert [(step.document, step.kind, step.other_title) for step in response.history] == [
        ("rentals", "first_seen", ""),
        ("rentals", "changed", ""),
        ("rentals", "moved_out", "Booking"),
        ("booking", "moved_in", "Rentals"),
        ("booking", "changed", ""),
    ]
    assert "ooking" not in repr(find_history("reserved minutes", rentals.create_retriever(hidden={"booking"}), None))


def test_a_moved_requirement_is_joined_with_its_own_text_and_can_move_back(corpus):
    rule, similar_rule = format_hold_rule(15), "A reserved van is held for 45 minutes."
    texts_by_page = {"rentals": (rule, "", rule), "booking": ("", f"{similar_rule} {rule}", similar_rule)}
    for name, texts in texts_by_page.items():
        for day, text in enumerate(texts, 1):
            corpus.add(name, f"{OTHER} {text}", modified=f"2026-01-0{day}")
    history = find_history("reserved bike", corpus.create_retriever(), None).history
    moves = [(step.document, step.kind, step.before) for step in history if step.other_title]
    assert moves == [
        ("rentals", "moved_out", rule),
        ("rentals", "moved_in", rule),
        ("booking", "moved_in", rule),
        ("booking", "moved_out", rule),
    ]


def test_an_unknown_topic_has_no_history(rentals):
    assert not find_history("invoice currency", rentals.create_retriever(), None).answered


def test_topic_is_taken_from_previous_request(rentals):
    response = route_request("Who changed that?", rentals.create_retriever(), None, ["How often are brakes inspected?"])
    assert [step.author for step in response.history] == ["Ada", "Bo", "Cy"]


def test_request_without_topic_returns_last_page_edit(rentals):
    response = route_request(
        "What changed on this page?", rentals.create_retriever(current="rentals"), None, ["brakes?"]
    )
    assert [step.after for step in response.history] == [format_hold_rule(15), OTHER]


def test_last_page_edit_has_the_notes_on_unreadable_content(rentals):
    rentals.add("rentals", OTHER, notes=("A macro was not read.",))
    assert find_history("", rentals.create_retriever(current="rentals"), None).notes == ("A macro was not read.",)


@pytest.mark.parametrize(("values", "is_kept"), [((10, 15), True), ((15, 10), False), ((10, 99), False)])
def test_model_selects_the_requirement_and_its_summary_is_verified(rentals, values, is_kept):
    def find_requirement(prompt):
        return re.findall(r"Requirement (\d+)\n.*reserved", prompt)

    summary = "It went from {} minutes to {} minutes.".format(*values)
    model, chat = create_answering_model(
        requirements=find_requirement, summary=summary, statuses={"from 15 minutes": "contradicted"}
    )
    response = find_history("War das immer so?", rentals.create_retriever(), model, "Haltezeit", ["Wie lange gilt es?"])
    assert "Wie lange gilt es?" in chat.prompts[0]
    assert response.summary == (summary if is_kept else "")
    assert [step.after for step in response.history] == [format_hold_rule(10), format_hold_rule(15)]
