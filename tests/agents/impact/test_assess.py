"""Without a model, exact substitutions get wording and everything else is at most a suspect."""

from dataclasses import replace

import pytest

from agents.impact.assess import KnownLinks
from connectors.files.prose import read_prose
from connectors.records import Step, TestCase, Ticket

BOOKINGS = ("at most 3 future", "at most 5 future")
EAR_CHECK = ("| Minor Surgery", "| Ear Check | 25 minutes | EUR 30 | Yes |\n| Minor Surgery")
NO_VACCINATION = ("| Vaccination | 10 minutes | EUR 20 | Yes |\n", "")


def create_ticket(title, text, key="S-1"):
    return Ticket(key, title, read_prose(text))


def create_test(title, *steps, key="T-1"):
    return TestCase(key, title, steps=tuple(Step(*step) for step in steps))


def create_booking_test(limit):
    return create_test(
        "Limit of future bookings",
        ("A patient books", f"{limit} future bookings", "Accepted"),
        ("The patient books again", f"{limit + 1} future bookings", "Refused"),
    )


def test_a_value_is_replaced_in_the_tickets_notation(edit):
    ticket = create_ticket("Hold a slot", "The slot is held for ten minutes while the form is open.")
    (impact,) = edit("held for 10 minutes", "held for 25 minutes", items=[ticket]).impacts
    assert impact.confidence == "high"
    assert [edit.after for edit in impact.edits] == ["The slot is held for twenty-five minutes while the form is open."]


@pytest.mark.parametrize("limit", [2, 4, 5, 12])
def test_boundary_values_move_and_the_updated_test_needs_no_further_update(edit, limit):
    replacement = ("at most 3 future", f"at most {limit} future")
    (update,) = edit(*replacement, items=[create_booking_test(3)]).test_updates
    assert (update.action, update.after) == ("modify", create_booking_test(limit))
    reassessed = edit(*replacement, items=[update.after])
    assert not reassessed.test_updates and not reassessed.gaps


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("Late arrival", "A patient who is more than 10 minutes late is marked as Missed."),
        ("Passwords", "A password needs 10 characters."),
        ("Office kettle", "The kettle switches off after 10 minutes."),
    ],
)
def test_the_same_number_about_something_else_gets_no_alert(edit, title, text):
    impacts = edit("held for 10 minutes", "held for 25 minutes", items=[create_ticket(title, text)]).impacts
    assert all(impact.report_only for impact in impacts)


@pytest.mark.parametrize(
    ("replacement", "test"),
    [
        (
            ("50% of the fee", "75% of the fee"),
            ("Late cancelling", ("Cancel a visit late", "", "EUR 22.50 is charged")),
        ),
        (
            ("50% of the fee", "75% of the fee"),
            ("Late cancelling", ("Cancel a visit late", "Fee EUR 40", "50% of the fee, EUR 20, is charged")),
        ),
        (
            ("at least 10 char", "at least 12 char"),
            ("Password", ("Set a password of 10 characters", "Abcdefghij", "OK")),
        ),
        (
            ("at least 10 char", "at least 12 char"),
            ("A password has at least 10 characters", ("Enter the password", "Abcdefghi1", "OK")),
        ),
    ],
)
def test_a_test_with_derived_data_is_a_suspect_without_wording(edit, replacement, test):
    (update,) = edit(*replacement, items=[create_test(*test)]).test_updates
    assert (update.action, update.confidence, update.after, update.edits) == ("review", "low", None, ())


@pytest.mark.parametrize(
    "replacement",
    [
        ("A paid invoice cannot be edited.", "A paid invoice can be edited."),
        ("A paid invoice cannot be edited.", "Each paid invoice is locked against edits."),
        (" A paid invoice cannot be edited.", ""),
    ],
)
def test_a_changed_or_removed_rule_alerts_its_closest_item_without_wording(edit, replacement):
    ticket = create_ticket("Lock paid invoices", "Nobody can edit a paid invoice.")
    other = create_ticket("Due date", "An invoice is due after 30 days.", "S-2")
    (impact,) = edit(*replacement, items=[ticket, other]).impacts
    assert (impact.ticket, impact.confidence, impact.edits, impact.report_only) == ("S-1", "low", (), False)


def test_a_rename_is_exact_and_an_inflected_name_is_a_suspect(edit):
    tickets = [
        create_ticket("Sign prescriptions", "The Duty Doctor signs them."),
        create_ticket("Rota", "Duty Doctors see their rota.", "S-2"),
    ]
    exact, inflected = edit("Duty Doctor", "Duty Physician", items=tickets).impacts
    assert [edit.after for edit in exact.edits] == ["The Duty Physician signs them."]
    assert (inflected.ticket, inflected.confidence, inflected.edits) == ("S-2", "low", ())


def test_a_new_row_gets_a_test_like_its_siblings(clinic, edit):
    (addition,) = [update for update in edit(*EAR_CHECK).test_updates if update.action == "add"]
    assert all(text in addition.text for text in ("Ear Check", "25 minutes", "EUR 30"))
    assert addition.sibling in clinic.work.tests and not addition.draft
    items = [*clinic.work.tests.values(), replace(addition.after, id="T-1")]
    assert not [update for update in edit(*EAR_CHECK, items=items).test_updates if update.action == "add"]


def test_only_an_active_rule_adds_or_removes_a_test(edit):
    (removal,) = [update for update in edit(*NO_VACCINATION).test_updates if update.action == "remove"]
    assert "Vaccination" in removal.before.title
    for replacement in (NO_VACCINATION, EAR_CHECK):
        assert {update.action for update in edit(*replacement, rules=()).test_updates} <= {"review"}


def test_a_ticket_that_lists_the_other_rows_is_a_suspect(edit):
    ticket = create_ticket("Menu", "Offer Consultation, Vaccination, Health Check and Minor Surgery.")
    (impact,) = edit(*EAR_CHECK, items=[ticket]).impacts
    assert (impact.confidence, impact.report_only) == ("low", False)


def test_a_new_rule_is_a_gap_and_gets_no_invented_test(edit):
    assessment = edit("Access logs", "The lobby plays birdsong. Access logs")
    assert assessment.gaps == assessment.changes and not assessment.test_updates


def test_links_include_and_exclude_items(edit):
    ticket = create_ticket("Sprint leftovers", "See the whiteboard.")
    links = KnownLinks(by_block={"A patient may hold at most 3 future bookings.": {"S-1"}})
    assert not edit(*BOOKINGS, items=[ticket]).impacts
    assert [impact.report_only for impact in edit(*BOOKINGS, items=[ticket], links=links).impacts] == [False]
    assert not edit(*BOOKINGS, items=[create_booking_test(3)], links=KnownLinks(unlinked={"T-1"})).test_updates


def test_a_cosmetic_edit_is_only_listed_as_ignored(edit):
    assessment = edit("at most 3 future", "at most three future")
    assert len(assessment.ignored) == 1 and not (assessment.changes or assessment.impacts or assessment.test_updates)
