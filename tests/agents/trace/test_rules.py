import pytest
from pydantic import TypeAdapter

from agents.trace import Correction, trace_documents
from agents.trace.coverage import select_covering_links
from agents.trace.rules import RowTestFamily, Rule, derive_row_rules, derive_rules
from agents.trace.work_items import WorkItems
from tests.agents.trace.ferry_project import (
    CANCEL_TEST,
    KENNEL_TEST,
    SPEC,
    UNRELATED_TEST,
    VEHICLE_TESTS,
    make_page,
    make_test_case,
    make_vehicle_tests,
)
from tests.scripted_model import create_verified_model

DEMAND = "Each vehicle gets a test of its fare and a test of an overlong one."
WITHOUT_PLAN = SPEC.partition("## Test plan")[0]


@pytest.fixture
def rules(embedder):
    def derive(tests, text=SPEC, **options):
        documents, work = [make_page(text)], WorkItems(embedder, tests=tests)
        links = trace_documents(documents, work, corrections=options.get("corrections", ()))
        return derive_rules(documents, work, select_covering_links(links, work.tests), **options)

    return derive


def test_table_rule_groups_row_tests_by_family(rules):
    [rule] = rules(VEHICLE_TESTS)
    assert (rule.kind, rule.document, rule.section[-1]) == ("common", "100", "Vehicles")
    assert all(part in rule.text for part in ("Vehicles", "2 tests", "<Vehicle> fare", "Overlong <Vehicle>"))
    assert rule.families == (
        RowTestFamily("<Vehicle> fare", ("V-1", "V-3", "V-5")),
        RowTestFamily("Overlong <Vehicle>", ("V-2", "V-4", "V-6")),
    )
    assert rule.sources[:2] == (DEMAND, "| Bicycle | 2 m | 4 EUR |")
    assert rule.get_row_tests("| Cargo bicycle | 3 m | 7 EUR |") == ("V-3", "V-4")
    assert TypeAdapter(Rule).validate_json(TypeAdapter(Rule).dump_json(rule)) == rule


def test_a_missing_test_leaves_a_gap_in_its_own_family(rules):
    [rule] = rules([test for test in VEHICLE_TESTS if test.id != "V-1"])
    assert {family.name: family.tests for family in rule.families} == {
        "<Vehicle> fare": ("", "V-3", "V-5"),
        "Overlong <Vehicle>": ("V-2", "V-4", "V-6"),
    }


def test_rule_ids_are_stable_across_row_test_and_title_changes(rules):
    before = {rule.id for rule in rules([*VEHICLE_TESTS, KENNEL_TEST])}
    text = SPEC.replace("| Bicycle | 2 m | 4 EUR |", "| Tractor | 6 m | 70 EUR |").replace("travel", "stay")
    after = rules(
        [*make_vehicle_tests(7, "Tractor", 6, 70), *VEHICLE_TESTS[2:], KENNEL_TEST, UNRELATED_TEST], f"Draft.\n\n{text}"
    )
    assert len(before) == 2
    assert {rule.id for rule in after} == before


def test_plan_can_be_a_separate_document(rules):
    assert rules(VEHICLE_TESTS, WITHOUT_PLAN)[0].demand == ""
    assert rules(VEHICLE_TESTS, WITHOUT_PLAN, plans=[make_page(DEMAND, id="plan")])[0].demand == DEMAND


def test_plan_requirement_creates_a_rule_without_tests(rules):
    [rule] = rules([UNRELATED_TEST])
    assert (rule.demand, rule.tests) == (DEMAND, ())


def test_second_table_with_the_same_names_creates_no_rule(rules):
    text = f"{WITHOUT_PLAN}## Decks\n\n| Kind | Deck |\n|---|---|\n| Bicycle | Bow |\n| Camper | Stern |\n"
    assert [rule.section[-1] for rule in rules(VEHICLE_TESTS, text)] == ["Vehicles"]


def test_incidental_row_mentions_form_no_family(embedder):
    tests = [
        make_test_case("A", "Storm notice", "Call off the sailing of a Camper", "An apology is texted"),
        make_test_case("B", "Lost property", "Report a forgotten Bicycle", "The harbour office lists it"),
    ]
    assert derive_row_rules([make_page(WITHOUT_PLAN)], WorkItems(embedder, tests=tests)) == []


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("- Kiosk: on the pier\n- Phone (by day)\n- Web for members", ["Kiosk", "Phone", "Web"]),
        ("| No | Way |\n|---|---|\n| 1 | Kiosk |\n| 2 | Phone |\n| 3 | Web |", ["Kiosk", "Phone", "Web"]),
        (
            "| Way | Who |\n|---|---|\n| Web | Guest |\n| Web | Member |\n| Kiosk | Guest |\n| Kiosk | Member |",
            ["Web Guest", "Web Member", "Kiosk Guest", "Kiosk Member"],
        ),
        ("| Weg | Ort |\n|---|---|\n| Schalter | Hafen |\n| Telefon | Büro |", ["Schalter", "Telefon"]),
    ],
)
def test_row_names_are_found_in_lists_and_table_variants(rules, text, names):
    tests = [
        make_test_case(name, f"Buy a ticket: {name}", f"Pay through {name}", "A receipt is issued") for name in names
    ]
    [rule] = rules(tests, text)
    assert [row.name for row in rule.rows] == list(rule.families[0].tests) == names


def test_test_covering_every_row_creates_an_all_rows_rule(rules):
    [rule] = rules(
        [make_test_case("A", "Menu", "Open the menu", "It offers Bicycle, Cargo bicycle and Camper")], WITHOUT_PLAN
    )
    assert (rule.scope, rule.tests, rule.families) == ("all_rows", ("A",), ())


def test_limits_are_common_and_the_rest_exceptional(rules):
    cabin = make_test_case("T-4", "Cabin sleeps 4", "Put 5 passengers in a cabin", "Refused")
    gate = make_test_case("T-5", "Gate closes", "Reach the gate 24 minutes before the ferry sails", "It is closed")
    derived = rules([CANCEL_TEST, KENNEL_TEST, UNRELATED_TEST, cabin, gate], WITHOUT_PLAN)
    assert [(rule.kind, rule.scope, rule.tests) for rule in derived] == [
        ("common", "limits", ("T-1", "T-4", "T-5")),
        ("exceptional", "statements", ("T-2",)),
    ]
    assert derived[1].sources == ("Dogs travel in the kennel on the upper deck.",)


def test_rules_respect_user_corrections(rules):
    corrections = [Correction("V-6", "100", False), Correction("T-2", "100", False), Correction("T-3", "100", True)]
    derived = rules([*VEHICLE_TESTS, KENNEL_TEST, UNRELATED_TEST], corrections=corrections)
    assert {key for rule in derived for key in rule.tests} == {"V-1", "V-2", "V-3", "V-4", "V-5"}


GATE_TEST = make_test_case("T-5", "Gate closes", "Reach the gate 24 minutes before the ferry sails", "It is closed")
DEADLINE_RULE = "A deadline is tested just after it has passed."


def create_rule_model(text=DEADLINE_RULE, status="supported", **fields):
    rule = {"text": text, "scope": "statements", "plan_sentence": 0, "tests": ["T-1", "T-5", "T-3", "X-1"]} | fields
    return create_verified_model({"rules": [rule]}, statuses={text: status})[0]


def test_model_rule_cites_only_linked_tests(rules):
    tests = [*VEHICLE_TESTS, CANCEL_TEST, GATE_TEST, KENNEL_TEST, UNRELATED_TEST]
    table_rule, rule, remainder = rules(tests, model=create_rule_model())
    assert table_rule.families and remainder.tests == ("T-2",)
    assert (rule.text, rule.kind, rule.tests, rule.by_model) == (DEADLINE_RULE, "common", ("T-1", "T-5"), True)
    assert rule.sources[-1] == "The gate closes 25 minutes before the ferry sails."


@pytest.mark.parametrize(
    "fields", [{"status": "invalid"}, {"status": "contradicted"}, {"status": "assumption"}, {"tests": ["T-1", "T-3"]}]
)
def test_unsupported_model_rule_is_dropped(rules, fields):
    tests = [CANCEL_TEST, GATE_TEST, UNRELATED_TEST]
    assert rules(tests, model=create_rule_model(**fields)) == rules(tests)


def test_model_rule_keeps_its_id_and_lasts_while_its_links_do(rules):
    tests = [CANCEL_TEST, GATE_TEST, KENNEL_TEST]
    previous = rules(tests, WITHOUT_PLAN, model=create_rule_model())
    assert rules(tests, WITHOUT_PLAN, previous_rules=previous) == previous
    assert not any(rule.by_model for rule in rules(tests[1:], WITHOUT_PLAN, previous_rules=previous))
    model = create_rule_model("Limits are tested.", scope="limits", tests=["T-1", "T-2", "T-5"])
    [reworded] = rules(tests, WITHOUT_PLAN, model=model, previous_rules=previous)
    assert (reworded.id, reworded.text) == (previous[0].id, "Limits are tested.")
