"""The model writer with scripted replies: the checklist, the fact checker and failures."""

import re
import threading
from dataclasses import replace

import pytest

from agents.scenarios.supervisor import generate_scenarios, generate_story_scenarios
from connectors.markup.markdown import read_markdown
from connectors.models.language_model import ModelUnavailableError
from connectors.records import Ticket
from tests.scripted_model import create_scripted_model, create_verified_model, parse_drafts

RULE = "A blocked card opens no car."
LIMIT = "A trip has at most 8 stops."


def build_scenario(action, expected="It is refused.", statements=(1,), negative=False, **fields):
    step = {"action": action, "data": "", "expected": expected, "statements": statements, "negative": negative}
    return {"title": "A test", "priority": "high", "preconditions": [], "steps": [step], "quantities": []} | fields


def build_reply(*scenarios, untestable=()):
    return {"scenarios": scenarios, "untestable": untestable}


def list_actions(result):
    return [step.action for scenario in result.scenarios for step in scenario.steps]


def test_verified_scenario_has_priority_source_and_example_data(generate_set):
    example = {"text": "CARD-1001", "kind": "example"}
    model, chat = create_verified_model(build_reply(build_scenario("Pay with CARD-1001.", quantities=[example])))
    result = generate_set(RULE, model)
    (scenario,) = result.scenarios
    assert (scenario.priority, scenario.steps[0].source) == ("high", RULE)
    assert not result.uncovered and not result.notes and len(chat.prompts) == 2


@pytest.mark.parametrize(
    "scenario",
    [
        build_scenario("Pay.", "The payment succeeds."),
        build_scenario("Think about cards."),
        build_scenario("Open https://other.example/login."),
        build_scenario("Pay.", "A fee of EUR 12 is charged."),
        build_scenario("Pay.", statements=[7]),
    ],
)
def test_rejected_scenario_gets_one_repair(generate_set, scenario):
    statuses = {"succeeds": "contradicted", "Think about": "invalid"}
    model, _ = create_verified_model(build_reply(scenario), build_reply(build_scenario("Swipe.")), statuses=statuses)
    assert list_actions(generate_set(RULE, model)) == ["Swipe."]
    model, _ = create_verified_model(build_reply(scenario), statuses=statuses)
    result = generate_set(RULE, model)
    assert not result.scenarios and result.uncovered[0].text == RULE
    assert result.notes == ("Scenarios that the fact checker removed: 1.",)


def test_assumption_is_marked_for_confirmation(generate_set):
    model, _ = create_verified_model(
        build_reply(build_scenario("Pay.", "A bell rings.")), statuses={"bell": "assumption"}
    )
    assert generate_set(RULE, model).to_test_cases()[0].precondition == "To confirm: Scripted reason."


def test_missing_boundary_value_is_requested_then_reported(generate_set):
    inside = build_scenario("Plan 8 stops.", "It is saved.")
    outside = build_scenario("Plan 9 stops.")
    model, chat = create_verified_model(build_reply(inside), build_reply(outside))
    result = generate_set(LIMIT, model)
    assert list_actions(result) == ["Plan 8 stops.", "Plan 9 stops."] and not result.uncovered
    assert "{boundary values: 8 stops; 9 stops}" in chat.prompts[0] and "[1]: No step tries 9" in chat.prompts[2]
    model, _ = create_verified_model(build_reply(inside))
    assert generate_set(LIMIT, model).uncovered[0].reason == "No step tries 9"


@pytest.mark.parametrize("negative", [True, False])
def test_only_needs_a_negative_step(generate_set, negative):
    model, _ = create_verified_model(build_reply(build_scenario("Book a van.", negative=negative)))
    assert bool(generate_set("Vans are for members only.", model).uncovered) != negative


def test_unusable_repair_keeps_the_verified_scenarios(generate_set):
    model, _ = create_verified_model(build_reply(build_scenario("Plan 8 stops.")), "no JSON")
    assert list_actions(generate_set(LIMIT, model)) == ["Plan 8 stops."]


def test_long_chapter_fits_a_small_window(generate_set):
    model, chat = create_verified_model(build_reply(build_scenario("Pay.")), context_tokens=4096)
    rules = [f"The rule number {number} holds for every car." for number in range(12)]
    result = generate_set(" ".join(rules), model)
    assert result.scenarios and not result.notes and all(f"] {rule}" in str(chat.prompts) for rule in rules)


def test_model_cannot_declare_a_rule_untestable(generate_set):
    model, _ = create_verified_model(build_reply(untestable=[1, 2, 3]), statuses={"blocked": "contradicted"})
    result = generate_set(f"We like cars. {RULE} {LIMIT}", model)
    assert [entry.status for entry in result.coverage] == ["background", "uncovered", "uncovered"]


def test_line_that_the_model_leaves_out_gets_no_exact_steps(generate_set):
    model, _ = create_verified_model(build_reply(build_scenario("Swipe.")), build_reply())
    result = generate_set(f"- {RULE}\n- OLD: max 3 trips per month", model)
    assert list_actions(result) == ["Swipe."]
    assert [entry.text for entry in result.uncovered] == ["OLD: max 3 trips per month"]


def test_exact_steps_replace_a_wholly_rejected_reply_with_a_note(generate_set):
    model, _ = create_verified_model(build_reply(build_scenario("Think.")), statuses={"Think": "invalid"})
    result = generate_set(LIMIT, model)
    assert result.scenarios == generate_set(LIMIT).scenarios
    assert "Scenarios written without the model: 1." in result.notes


def test_excluded_text_does_not_reach_the_model(generate_set):
    model, chat = create_verified_model(build_reply())
    generate_set(f"{RULE}\n\n## Out of scope\n\n- Scooters", model)
    assert chat.prompts and "Scooters" not in str(chat.prompts)


def test_model_that_fails_the_controls_is_ignored(generate_set):
    def approve_all(prompt, _):
        verdict = {"status": "supported", "reason": "", "violation": ""}
        return {"verdicts": [{"draft": draft_id, **verdict} for draft_id in parse_drafts(prompt)]}

    model, _ = create_scripted_model(build_reply(build_scenario("Plan 8 stops.")), approve_all)
    result = generate_set(LIMIT, model)
    assert result.scenarios == generate_set(LIMIT).scenarios and "without the model" in result.notes[0]


@pytest.mark.parametrize(("failure", "is_pending"), [(ModelUnavailableError("Down"), True), ("no JSON", False)])
def test_model_error_leaves_the_exact_scenarios(generate_set, failure, is_pending):
    result = generate_set(LIMIT, create_scripted_model(failure)[0])
    assert result.scenarios == generate_set(LIMIT).scenarios and result.model_pending == is_pending and result.notes


def test_chapters_run_concurrently_and_every_statement_is_sent(create_page):
    barrier, checklist, progress = threading.Barrier(2, timeout=20), [], []

    def reply(prompt, _):
        if "<findings>" not in prompt:
            checklist.extend(re.findall(r"\[\d+\] (Rule.*)", prompt))
            barrier.wait()
        return build_reply()

    rules = [f"Rule {chapter}{number} holds." for chapter in "ab" for number in range(20)]
    document = create_page(f"# First\n\n{' '.join(rules[:20])}\n\n# Second\n\n{' '.join(rules[20:])}")
    model, _ = create_verified_model(reply, context_tokens=32000)
    generate_scenarios(document, None, model, on_progress=lambda *counts: progress.append(counts))
    assert sorted(checklist) == sorted(rules) and progress[0] == (0, 2)


def test_vision_model_turns_a_picture_into_steps(create_page):
    document = create_page("# Form\n\n![The form](form.png)")
    document = replace(document, pictures={next(document.blocks).image: b"png"})
    replies = {"statements": ['The field "Plate" is mandatory.']}, build_reply(build_scenario("Leave Plate empty."))
    model, chat = create_verified_model(*replies, vision_name="eyes")
    result = generate_scenarios(document, None, model)
    assert result.scenarios[0].steps[0].source == "[Picture: The form]" and not result.uncovered
    assert '[1] The field "Plate" is mandatory.' in chat.prompts[1]


@pytest.mark.parametrize(
    "text",
    [
        "The admin must sign in with the password Wint3r!Sun within 5 minutes.",
        "| Password | Wint3r!Sun |\n|---|---|\n| Session | at most 5 minutes |",
    ],
)
def test_credentials_reach_neither_the_model_nor_the_result(text):
    page = read_markdown(f"# Signing in\n\n{text}")
    ticket = Ticket("A-1", "Sign in with password Wint3r!Sun", page, page)
    model, chat = create_verified_model(build_reply())
    results = generate_scenarios(page, None, model), generate_story_scenarios(ticket, [page], model)
    assert chat.prompts and "Wint3r" not in repr((chat.prompts, results))
