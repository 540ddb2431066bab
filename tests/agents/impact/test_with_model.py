"""The model decides and writes; controls, exact checks and the verifier limit what it can claim."""

import pytest

from connectors.models.language_model import ModelUnavailableError
from tests.agents.impact.test_assess import BOOKINGS, EAR_CHECK, create_booking_test, create_test, create_ticket
from tests.impact_model import build_decision, create_impact_model, parse_items
from tests.scripted_model import create_scripted_model

LATE_FEE = ("50% of the fee", "75% of the fee")
FEE_TEST = create_test("Late cancelling", ("Cancel a visit late", "Fee EUR 40", "EUR 20 is charged"))
NEW_TEST = {
    "request": 1,
    "title": "Birdsong",
    "precondition": "",
    "steps": [{"action": "Enter the waiting room", "data": "", "expected": "Birdsong plays"}],
}


def declare_fee(amount):
    return {"quantities": [{"text": f"EUR {amount}", "kind": "calculation", "expression": "40 * 75%"}]}


def test_a_derived_amount_is_rewritten_and_verified_in_three_calls(edit):
    model, chat = create_impact_model({"EUR 20": "EUR 30"}, rewrite=declare_fee(30))
    assessment = edit(*LATE_FEE, items=[FEE_TEST], model=model)
    (update,) = assessment.test_updates
    assert (update.confidence, update.by_model, update.after.steps[0].expected) == ("high", True, "EUR 30 is charged")
    assert len(chat.prompts) == 3 and update.text in chat.prompts[-1]
    assert assessment.context_items == ("T-1",)


@pytest.mark.parametrize(
    ("amount", "options"),
    [
        (35, {"rewrite": declare_fee(35)}),
        (30, {}),
        (30, {"rewrite": declare_fee(30), "statuses": {"EUR 30": "contradicted"}}),
    ],
    ids=["wrong calculation", "undeclared value", "contradicted"],
)
def test_rejected_wording_leaves_a_suspect(edit, amount, options):
    model, _ = create_impact_model({"EUR 20": f"EUR {amount}"}, **options)
    (update,) = edit(*LATE_FEE, items=[FEE_TEST], model=model).test_updates
    assert (update.action, update.confidence, update.report_only) == ("review", "low", False)


def test_an_assumption_is_marked_and_an_assumed_removal_is_not_proposed(edit):
    model, _ = create_impact_model({"EUR 20": "Nothing"}, statuses={"Late": "assumption"})
    (update,) = edit(*LATE_FEE, items=[FEE_TEST], model=model).test_updates
    assert update.draft and update.assumption
    model, _ = create_impact_model({"EUR 20": ""}, rewrite={"obsolete": True}, statuses={"Late": "assumption"})
    assert edit(*LATE_FEE, items=[FEE_TEST], model=model).test_updates[0].action == "review"


def test_the_model_overrules_code_and_what_it_withdrew_is_kept(edit):
    model, _ = create_impact_model({}, decision={"same_meaning": [1]})
    assessment = edit(*BOOKINGS, items=[create_booking_test(3)], model=model)
    assert not assessment.test_updates and assessment.same_meaning == (assessment.changes[0].id,)
    assert [(entry.item, entry.confidence) for entry in assessment.withdrawn] == [("T-1", "high")]


@pytest.mark.parametrize("is_affected", [False, True])
def test_a_model_that_fails_the_controls_changes_nothing(edit, is_affected):
    def reply(prompt, result):
        affected = [{"item": number, "change": 1, "quote": text} for number, text in parse_items(prompt).items()]
        return {"affected": affected * is_affected, "same_meaning": [], "untested": []}

    assessment = edit(*BOOKINGS, model=create_scripted_model(reply)[0])
    assert assessment.test_updates == edit(*BOOKINGS).test_updates and "without the model" in assessment.notes[0]


def test_a_model_that_guesses_the_affected_control_changes_nothing(edit):
    def reply(prompt, result):
        decision = build_decision(prompt, ())
        return decision | {"affected": [verdict | {"change": 1} for verdict in decision["affected"]]}

    assessment = edit(*BOOKINGS, model=create_scripted_model(reply)[0])
    assert assessment.test_updates == edit(*BOOKINGS).test_updates != ()


def test_an_unavailable_model_is_pending(edit):
    assessment = edit(*BOOKINGS, model=create_scripted_model(ModelUnavailableError("Down"))[0])
    assert assessment.model_pending and assessment.impacts == edit(*BOOKINGS).impacts


def test_a_cosmetic_edit_calls_no_model(edit):
    model, chat = create_scripted_model("not JSON")
    edit("at most 3 future", "at most three future", model=model)
    assert not chat.prompts


def test_further_pages_are_sent_while_they_have_hits(edit):
    tickets = [create_ticket(f"Invoice screen {n}", "A paid invoice is read-only.", f"S-{n}") for n in range(40)]
    model, _ = create_impact_model({"read-only": "editable"})
    assessment = edit("cannot be edited", "can be edited", items=tickets, model=model)
    assert sum(bool(impact.edits) for impact in assessment.impacts) == 40


def test_an_item_that_exceeds_the_window_is_read_whole(edit):
    ticket = create_ticket("Paid invoices", "The screen has a border. " * 900 + "A paid invoice is read-only.")
    model, _ = create_impact_model({"read-only": "editable"}, context_tokens=4096)
    (impact,) = edit("cannot be edited", "can be edited", items=[ticket], model=model).impacts
    assert (impact.quote, impact.confidence, impact.by_model) == ("read-only", "low", True)


def test_a_new_rule_gets_a_drafted_test(edit):
    model, _ = create_impact_model({}, decision={"untested": [1]}, new_tests=[NEW_TEST])
    (update,) = edit("Access logs", "The waiting room plays birdsong. Access logs", model=model).test_updates
    assert (update.action, update.after.title, update.by_model) == ("add", "Birdsong", True)


def test_a_rejected_rule_gets_no_test_from_the_model(clinic, edit):
    model, chat = create_impact_model({}, decision={"untested": [1]}, new_tests=[NEW_TEST])
    assert not edit(*EAR_CHECK, rules=(), rejected_rules=clinic.rules, model=model).test_updates
    assert len(chat.prompts) == 1


def test_no_credential_reaches_the_model(edit):
    test = create_test("Late cancelling", ("Sign in, password: Wint3r!Sun", "", "EUR 20 is charged"))
    model, chat = create_impact_model({"EUR 20": "Nothing"})
    assessment = edit(*LATE_FEE, items=[test], model=model)
    assert "Wint3r" not in f"{chat.prompts}{assessment}" and assessment.test_updates
