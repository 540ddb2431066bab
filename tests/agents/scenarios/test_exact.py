"""Scenarios without a model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.scenarios.checklist import PARTIAL_REASON
from agents.scenarios.exact.flows import MAX_EARLIER_ITEMS
from agents.scenarios.statements import MARKED_OPEN
from agents.scenarios.supervisor import generate_scenarios
from connectors.markup.markdown import read_markdown
from tests.agents.scenarios.outcomes import get_outcome

OUTLINE = """Scenario Outline: Fare for <zone>
Given a trip in zone <zone>
When the rider pays
Then the fare is EUR <fare>
Examples:
| zone | fare |
"""


@pytest.fixture
def generate_step_pairs(generate_steps):
    return lambda text: [(step.action, step.expected) for step in generate_steps(text)]


@pytest.mark.parametrize(
    "text",
    [
        "- A depot keeps at least 2 vans (tbd).",
        "TBC: A trip has at most 8 stops.",
        "A trip has at most 8 stops. TBD.",
        "Die Fahrt hat höchstens 8 Halte (noch offen).",
        "| Car | Max load | Comment |\n|---|---|---|\n| Van | 900 kg | tbd |",
        "1. The user scans the car.\n2. The user enters a PIN (tbd).\n3. The door opens.",
        "Given a free car\n\nAnd a valid licence (tbd)\n\nWhen I book it\n\nThen it is held",
    ],
)
def test_open_line_gives_no_test(generate_set, text):
    result = generate_set(text)
    assert not result.scenarios and MARKED_OPEN in {entry.reason for entry in result.coverage}


@pytest.mark.parametrize(
    "text",
    [
        "The map shows free cars.",
        "When the bank returns a payment, the portal creates a task.",
        "1. The user modifies the trip data.\n2. The system shows a new fare.",
        "1. The user does not type anything.\n2. The list stays empty.",
        "1. The user saves the trip.\n2. The system validates the trip.",
        "When the engine is initialised, the tables are loaded.",
        "Damage must be reported within 3 days.",
        "| Milestone | Due |\n|---|---|\n| Beta | 2031-03-01 |",
        "It must have at least 4 digits.",
        "A trip has at most 8 stops, unless the member is a courier.",
        "A log has at most 2^16 lines.",
        "The app needs Android 12 or later.",
        "- Over 50 km trips",
        "The map loads within 2 seconds.",
        "Die Stornierung ist innerhalb von 14 Tagen möglich.",
        "Wenn der Kunde die Tür öffnet, geht das Licht an.",
        "Up to 6 seats (was: max 4 seats).",
        "If a trip is over 50 km or abroad, a deposit is due.",
        "A trip takes about 20 to 30 minutes.",
        "If a car, van or truck is late, the fee doubles.",
        "| Name | Description |\n|---|---|\n| Van | A large car |",
        "| Class | Target | Reject if |\n|---|---|---|\n| Frozen | -18 °C | > -15 °C |",
        "| Field | Mandatory | Editable |\n|---|---|---|\n| Reason | Y | N |",
        "Only then can members pay.",
        "Only now can members pay.",
        "Only one device can hold the lock.",
        "1. Cars are cleaned weekly.\n2. Vans are cleaned daily.",
    ],
)
def test_other_text_is_listed_as_uncovered(generate_set, text):
    result = generate_set(text)
    assert not result.scenarios and result.uncovered == result.coverage
    assert "STORYTRACE_MODEL" in result.notes[0]


def test_partly_tested_sentence_is_not_covered(generate_set):
    result = generate_set("When the user opens the map, the list shows at most 8 cars or vans.")
    (entry,) = result.uncovered
    assert (entry.scenarios, entry.reason) == ((result.scenarios[0].id,), PARTIAL_REASON)


@pytest.mark.parametrize(
    "text",
    [
        "| Owner | Kim |\n|---|---|\n| Target release | 2.1 |\n| Status | Draft |",
        "## Goals\n\nAt least 500 members must join.",
        "## Product vision\n\nIf a car is near, the member drives.",
        "## Test plan\n\n### Load\n\nA run has at most 9 users.",
        "## Open questions\n\n- A trip has at most 8 stops.",
        "Out of scope:\n\n- A trip has at most 8 stops.",
        "3.1.2 Intentionally deleted",
        "| ID | Requirement | Prio |\n|---|---|---|\n| R1 | max 3 cars | Won't |",
        "As a member, I want to book at most 2 cars so that I can choose.",
    ],
)
def test_background_gives_no_test(generate_set, text):
    result = generate_set(text)
    assert not result.scenarios and {entry.status for entry in result.coverage} == {"background"}


def test_clause_number_stays_out_of_steps(generate_steps):
    (step,) = generate_steps("4.2.1a When the user opens the door, the light shall turn on.")
    assert (step.action, step.expected) == ("The user opens the door.", "The light shall turn on.")
    assert step.source.startswith("4.2.1a")


def test_numbered_flow_pairs_actions_with_results(generate_set):
    result = generate_set(
        "## Preconditions\n\n- The car is free\n\n## Main flow\n\n1. The courier scans the car.\n"
        "2. The system shows its plate.\n3. The courier confirms.\n4. The courier waits.\n5. The door opens.\n"
        "6. If the door jams, the system calls support.\n7. The trip starts."
    )
    (flow,) = result.scenarios
    assert flow.preconditions == ("The car is free.",)
    assert [(step.action, step.expected) for step in flow.steps] == [
        ("The courier scans the car.", "The system shows its plate."),
        ("The courier confirms. The courier waits.", "The door opens."),
    ]
    assert [entry.text for entry in result.uncovered] == [
        "If the door jams, the system calls support.",
        "The trip starts.",
    ]


@pytest.mark.parametrize(
    ("text", "step_counts"),
    [
        ("| Step | User action | System response |\n|-|-|-|\n| 1 | Scan | It beeps |\n| 2 | Pull | It opens |", [2]),
        ("| Action | Expected result |\n|-|-|\n| Scan | It beeps |\n| Wait | |\n| Pull | It opens |", [1, 1]),
    ],
)
def test_table_of_actions_and_responses_gives_steps(generate_set, generate_step_pairs, text, step_counts):
    assert generate_step_pairs(text) == [("Scan.", "It beeps."), ("Pull.", "It opens.")]
    assert [len(scenario.steps) for scenario in generate_set(text).scenarios] == step_counts


def test_each_inline_criterion_is_a_scenario(generate_set):
    result = generate_set(
        "- Given a free car, when I book it, then it is held.\n"
        "- Given a held car, when I book it, then an error shows when I confirm."
    )
    assert [(*entry.preconditions, entry.steps[0].action, entry.steps[0].expected) for entry in result.scenarios] == [
        ("A free car.", "I book it.", "It is held."),
        ("A held car.", "I book it.", "An error shows when I confirm."),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{OUTLINE}| A | 2 |\n| B | 3 |\n```",
        OUTLINE.replace("\n", "\n\n").rstrip() + "\n|---|---|\n| A | 2 |\n| B | 3 |",
    ],
)
def test_outline_runs_once_for_each_example(generate_set, text):
    result = generate_set(text)
    assert [(*entry.preconditions, entry.steps[0].expected) for entry in result.scenarios] == [
        ("A trip in zone A.", "The fare is EUR 2."),
        ("A trip in zone B.", "The fare is EUR 3."),
    ]
    assert not result.uncovered and len({entry.id for entry in result.scenarios}) == 2


@pytest.mark.parametrize(
    "text",
    [
        "| Action | Member | Admin |\n|---|---|---|\n| Retire a car | No | Yes |",
        "| Role | Retire a car | Book |\n|---|---|---|\n| Member | ❌ | |\n| Admin | ✅ | |",
    ],
)
def test_each_permission_cell_is_a_step(generate_steps, text):
    member, admin = generate_steps(text)
    assert "Member" in member.action and "Retire a car" in member.action and get_outcome(member) == "denied"
    assert "Admin" in admin.action and "Retire a car" in admin.action and get_outcome(admin) == "allowed"


@pytest.mark.parametrize(("actor", "operation"), [("a Dispatcher", "retire a car"), ("QA lead", "override a reject")])
def test_exclusive_right_is_tried_by_its_holder_and_by_another(generate_steps, actor, operation):
    holder, other = generate_steps(f"Only {actor} may {operation}.")
    assert all(actor in step.action and operation in step.action for step in (holder, other))
    assert [("other" in step.action, get_outcome(step)) for step in (holder, other)] == [
        (False, "allowed"),
        (True, "denied"),
    ]


@pytest.mark.parametrize(
    "branch",
    [
        "qty diff > 5% -> shift lead PIN",
        "unknown code → error tone",
        "Damaged? Photo dialog opens",
        "Differences over 5% need a PIN",
        "System asks for a PIN when the count differs",
        "In case of damage, the system asks for a photo",
        "Clerk enters a PIN if asked",
    ],
)
def test_flow_ends_at_a_branch_in_any_notation(generate_set, branch):
    flow, *_ = generate_set(
        f"1. Clerk opens Menu -> Scan\n2. System shows lines\n3. Clerk enters qty\n4. {branch}\n5. System prints"
    ).scenarios
    assert [(step.action, step.expected) for step in flow.steps] == [
        ("Clerk opens Menu -> Scan.", "System shows lines.")
    ]


def test_nested_flow_starts_from_the_enclosing_actions(generate_set):
    result = generate_set(
        "1. The user opens the map.\n2. The map shows cars.\n3. The user selects a car.\n"
        "    1. The user taps Book.\n    2. The car is held."
    )
    (precondition,) = result.scenarios[1].preconditions
    assert precondition.endswith(": The user opens the map. The user selects a car.")


def test_nested_flow_after_too_many_items_is_uncovered(generate_set):
    nested_flow = "    1. The user taps Book.\n    2. The car is held."
    assert not generate_set("1. The user opens the map.\n" * (MAX_EARLIER_ITEMS + 1) + nested_flow).scenarios


def test_flow_ends_at_a_result_that_needs_an_unlisted_action(generate_step_pairs):
    result = "A dialog opens in which a reason must be given."
    assert generate_step_pairs(f"1. The user cancels the trip.\n2. {result}\n3. The trip is cancelled.") == [
        ("The user cancels the trip.", result)
    ]


def test_alternative_flow_starts_from_the_main_flow(generate_set):
    result = generate_set(
        "## Find a car\n\n### Main flow\n\n1. User opens the map.\n2. The map shows cars.\n\n"
        "### Alternative flow\n\n1. User selects Help.\n2. The help page opens."
    )
    (precondition,) = result.scenarios[1].preconditions
    assert precondition.endswith(": User opens the map. The map shows cars.")


def test_range_in_a_row_is_tried_at_its_edges(generate_steps):
    rows = generate_steps("| Distance | Fare |\n|---|---|\n| 1 to 5 km | EUR 3 |\n| over 5 km | EUR 7 |")
    assert [(step.data, step.expected) for step in rows] == [
        ("Distance: 1 km", "Fare: EUR 3"),
        ("Distance: 5 km", "Fare: EUR 3"),
        ("Distance: 6 km", "Fare: EUR 7"),
    ]


def test_value_in_two_ranges_gets_a_note_and_no_step(generate_set, generate_steps):
    text = "| Amount | Approver |\n|-|-|\n| 0-100 EUR | auto |\n| 100-500 EUR | lead |\n| >500 EUR | finance |"
    assert [step.data for step in generate_steps(text)] == ["Amount: 0 EUR", "Amount: 500 EUR", "Amount: 500.01 EUR"]
    result = generate_set(text)
    assert [entry.status for entry in result.coverage] == ["uncovered", "uncovered", "covered"]
    note, _ = result.notes
    assert all(part in note for part in ("“0-100 EUR”", "“100-500 EUR”", " 100 EUR"))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(2, 30), st.integers(1, 8)), min_size=1, max_size=6))
def test_edge_is_a_step_unless_another_range_contains_it(starts_and_widths):
    ranges = [range(start, start + width + 1) for start, width in starts_and_widths]
    rows = "".join(f"\n| {values[0]}-{values[-1]} kg | van |" for values in ranges)
    result = generate_scenarios(read_markdown(f"| Weight | Result |\n|-|-|{rows}"), None, None)
    edges = [edge for values in ranges for edge in (values[0], values[-1])]
    assert [step.data for scenario in result.scenarios for step in scenario.steps] == [
        f"Weight: {edge} kg" for edge in edges if sum(edge in values for values in ranges) == 1
    ]


@pytest.mark.parametrize(
    "text",
    [
        "| Weight | Fee |\n|-|-|\n| up to 5 kg | EUR 3 |\n| up to 10 kg | EUR 7 |",
        "| Weight | Zone | Result |\n|-|-|-|\n| 1-5 kg | A | van |\n| 1-9 kg | B | bike |",
        "| From | Event | To |\n|-|-|-|\n| Draft | Submit | Review |",
    ],
)
def test_rows_with_distinct_inputs_are_covered(generate_set, text):
    result = generate_set(text)
    assert result.scenarios and not result.uncovered and not result.notes


def test_row_with_an_untested_column_is_not_covered(generate_set):
    (entry,) = generate_set("| Car | Max load | Fee |\n|-|-|-|\n| Van | 900 kg | EUR 9 |").uncovered
    assert entry.reason == PARTIAL_REASON


def test_priority_column_sets_the_priority(generate_set):
    result = generate_set(
        "| ID | Rule | Priority |\n|---|---|---|\n| R1 | max 3 cars | Must |\n| R2 | max 2 vans | Could |"
    )
    assert [scenario.priority for scenario in result.scenarios] == ["high", "low"]


def test_id_survives_a_changed_number_and_added_text(generate_set):
    (before,) = generate_set("A trip has at most 8 stops.").scenarios
    assert before.id == generate_set("A van has at most 2 seats. A trip has at most 9 stops.").scenarios[1].id


TOKENS = "If|When|Given|then|and|,|;|at most|over|after|for|is|3|days|EUR 5|the car|{x}|<a>|->|(|\n|\n\n|- |1. |:"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TOKENS.split("|")), max_size=14))
def test_any_text_gives_complete_steps_that_quote_it(tokens):
    document = read_markdown(f"# Rules\n\nCars.\n\n{' '.join(tokens)}")
    quotes = {block.text for block in document.blocks}
    for scenario in generate_scenarios(document, None, None).scenarios:
        assert all(step.action and step.expected and step.source in quotes for step in scenario.steps)
