from dataclasses import replace

import pytest

from agents.trace import Correction, trace_documents
from agents.trace.coverage import compute_coverage
from agents.trace.requirements import list_requirements
from agents.trace.work_items import WorkItems
from bot.demo.project import load_sample_project
from connectors.document import Reference
from tests.agents.trace.ferry_project import (
    KENNEL_TEST,
    STORIES,
    UNRELATED_TEST,
    VEHICLE_TESTS,
    make_page,
    make_test_case,
)

KENNEL = "Dogs travel in the kennel on the upper deck."


@pytest.fixture
def get_coverage(embedder):
    def get(documents, tests, tickets=(), drafts=(), **options):
        work = WorkItems(embedder, tickets, tests)
        kinds = dict.fromkeys(work.tickets, "ticket") | dict.fromkeys(work.tests, "test")
        links = trace_documents(documents, work, **options)
        coverage = compute_coverage(documents, links, kinds | dict.fromkeys(drafts, "draft"))
        return {entry.requirement.text: entry for entry in coverage}

    return get


def get_tested(coverage):
    return {text: entry.tests for text, entry in coverage.items() if entry.tests}


def test_only_statements_in_scope_are_requirements():
    page = make_page(
        "## Ports\n\nThe ferry calls at:\n\n- Oban\n- Mull\n\nPets ride free.\n\n"
        "| Test ID | Step | Expected result |\n|---|---|---|\n| T-1 | Board | Seated |\n\n"
        "## Out of scope\n\nFreight.\n\n## Open questions\n\nWho pays?\n\n## Test plan\n\nEach port is tested."
    )
    assert list_requirements(replace(page, title="Test strategy")) == []
    assert [requirement.text for requirement in list_requirements(page)] == ["Oban", "Mull", "Pets ride free."]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("- Ada Brown (QA)\n- Jo Chen\n- Kim", []),
        ("Reviewers:\n\n- Ada Brown\n- Jo Chen", []),
        ("The ferry calls at:\n\n- Oban\n- Mull", ["The ferry calls at:"]),
        ("- The ferry calls at these ports\n  - Oban\n  - Mull", ["The ferry calls at these ports"]),
        ("- Login required\n- 5 Attempts\n- Logout", ["Login required", "5 Attempts", "Logout"]),
    ],
)
def test_unlinked_list_of_names_is_at_most_one_requirement(get_coverage, text, expected):
    assert list(get_coverage([make_page(text)], [])) == expected


def test_name_without_a_test_is_a_gap_if_another_name_has_one(get_coverage):
    tests = [make_test_case(name, f"Sail to {name}", f"Book {name}", "It is booked") for name in ("Oban", "Mull")]
    coverage = get_coverage([make_page("Ports:\n\n- Oban\n- Mull\n- Skye")], tests)
    assert {text: entry.tests for text, entry in coverage.items()} == {"Oban": ("Oban",), "Mull": ("Mull",), "Skye": ()}


def test_a_test_covers_its_requirement_and_not_the_section(get_coverage):
    coverage = get_coverage([make_page()], [KENNEL_TEST, *VEHICLE_TESTS[:4]], STORIES)
    assert get_tested(coverage) == {
        "| Bicycle | 2 m | 4 EUR |": ("V-1", "V-2"),
        "| Cargo bicycle | 3 m | 7 EUR |": ("V-3", "V-4"),
        KENNEL: ("T-2",),
    }
    assert coverage[KENNEL].stories == ("FER-2",)


def test_drafts_are_no_coverage(get_coverage):
    entry = get_coverage([make_page()], [KENNEL_TEST], drafts=["T-2"])[KENNEL]
    assert (entry.tests, entry.drafts) == ((), ("T-2",))


def test_link_to_a_page_or_section_covers_no_requirement(get_coverage):
    to_page = replace(UNRELATED_TEST, references=(Reference("page_id", "100"),))
    assert not get_tested(get_coverage([make_page()], [to_page]))
    assert not get_tested(get_coverage([make_page()], [UNRELATED_TEST], corrections=[Correction("T-3", "100", True)]))
    page = make_page("## REQ-1 Gates\n\n- REQ-2: The ramp is lit.\n- REQ-3: The horn sounds.\n- REQ-4: Gates lock.")
    coverage = get_coverage([page], [replace(UNRELATED_TEST, verifies=("REQ-1", "REQ-2", "REQ-3"))])
    assert list(get_tested(coverage)) == ["REQ-2: The ramp is lit.", "REQ-3: The horn sounds."]


def test_sample_refunds_have_no_test(get_coverage):
    project = load_sample_project()
    coverage = get_coverage(project.documents, project.tests, project.tickets)
    assert [entry.tests for entry in coverage.values() if entry.requirement.section[-1] == "Refunds"] == [(), ()]
    assert {key for entry in coverage.values() for key in entry.tests} == {test.id for test in project.tests}


def test_test_with_two_similar_matches_covers_the_one_whose_value_it_uses(get_coverage):
    test = make_test_case("T-1", "Gate closes", "Reach the gate 24 minutes before the ferry sails", "It is closed")
    text = (
        "The car gate closes {} minutes before the ferry sails. The foot gate closes 5 minutes before the ferry sails."
    )
    assert not get_tested(get_coverage([make_page(text.format(40))], [test]))
    [tested] = get_tested(get_coverage([make_page(text.format(25))], [test]))
    assert tested.startswith("The car gate")
    assert not get_tested(get_coverage([make_page("The gate closes 5 minutes before the ferry sails.")], [test]))


def test_same_quantity_about_another_subject_is_no_coverage(get_coverage):
    page = make_page("Tickets are stored for 90 days.")
    other = make_test_case("T-1", "Log files", "Check the log", "It is stored for 90 days")
    matching = make_test_case("T-2", "Old ticket", "Open a ticket", "It is stored for 90 days")
    [entry] = get_coverage([page], [other, matching]).values()
    assert (entry.tests, entry.weak_tests) == (("T-2",), ("T-1",))
