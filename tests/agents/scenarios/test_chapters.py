from dataclasses import replace

import pytest

from agents.scenarios.chapters import UnresolvedChapterError, retrieve_chapter
from agents.scenarios.supervisor import generate_story_scenarios
from config.errors import InputError
from connectors.document import Reference
from connectors.markup.markdown import read_markdown
from connectors.records import Ticket

SPEC = """# 1 Accounts
## 1.1 Password
A password has at least 12 characters. For lock-outs see section 2.2.
### 1.1.1 Password reset
A reset link is valid for 2 hours.
## 1.2 Limits
A member has at most 2 cards.
# 2 Trips
## 2.1 Limits
A trip has at most 8 stops.

A parked car is hidden from the map.
## 2.2 Lock-outs
After 4 wrong codes the door is locked.
"""


@pytest.mark.parametrize(
    "request_",
    ["Password", "password", "1.1", "Please create a test scenario based on section Password.", "passwords", "Pasword"],
)
def test_inexact_request_finds_the_chapter_and_its_referenced_sections(create_page, request_):
    chapter = retrieve_chapter(create_page(SPEC), request_)
    assert [passage.section.title for passage in chapter.passages] == [
        "1.1 Password",
        "1.1.1 Password reset",
        "2.2 Lock-outs",
    ]
    assert chapter.notes == ("“2.2 Lock-outs” is included because the chapter refers to it.",)


def test_multiple_matching_chapters_are_listed_and_each_choice_resolves(create_page):
    with pytest.raises(UnresolvedChapterError) as error:
        retrieve_chapter(create_page(SPEC), "limits")
    assert error.value.choices == ("1.2 Limits", "2.1 Limits")
    assert [retrieve_chapter(create_page(SPEC), choice).title for choice in error.value.choices] == list(
        error.value.choices
    )
    assert retrieve_chapter(create_page(SPEC), "trip limits").title == "2.1 Limits"


def test_unmatched_request_lists_available_chapters(create_page):
    with pytest.raises(
        UnresolvedChapterError, match=r"No chapter .* fits “Invoices”. Name one of: 1 Accounts; 1.1 Password"
    ):
        retrieve_chapter(create_page(SPEC), "Invoices")


def test_a_number_inside_a_heading_is_not_taken_for_another_chapter(create_page):
    spec = create_page(f"{SPEC}## 2.3 Limits of fare 1\nA trip costs at most EUR 9.\n# 3 Fare list\nFares are shown.")
    assert retrieve_chapter(spec, "Please test section 2.3 Limits of fare 1 and 3.").title == "2.3 Limits of fare 1"


def test_empty_document_is_rejected(create_page):
    with pytest.raises(InputError, match="holds no text"):
        retrieve_chapter(create_page("# Only a heading"), None)


def test_story_scenarios_use_its_criteria_and_only_related_sections(create_page):
    text = "As a member I want to add stops to a trip.\n\n"
    text += "- Given a trip with 2 stops\n- When I add a stop\n- Then the route is redrawn"
    result = generate_story_scenarios(
        Ticket("CAR-5", "Trip with up to 8 stops", read_markdown(text)), [create_page(SPEC)], None
    )
    criterion, rule = result.scenarios
    assert criterion.preconditions == ("A trip with 2 stops.",)
    assert [(step.action, step.expected) for step in criterion.steps] == [("I add a stop.", "The route is redrawn.")]
    assert {step.source for step in rule.steps} == {"A trip has at most 8 stops."}
    assert result.sources == ("42",) and not result.uncovered
    assert [(test.verifies, test.references) for test in result.to_test_cases()] == [
        (("CAR-5",), ()),
        (("CAR-5",), (Reference("page_id", "42"),)),
    ]


def test_preconditions_of_one_page_do_not_apply_to_another(create_page):
    text = "A trip has at most 8 stops. The driver holds a van licence. A van takes at most 6 people."
    vans = create_page("# Preconditions\nThe driver holds a van licence.\n# Vans\nA van takes at most 6 people.")
    trips = replace(create_page("# Trips\nA trip has at most 8 stops."), id="43")
    result = generate_story_scenarios(Ticket("CAR-5", text), [vans, trips], None)
    assert [scenario.preconditions for scenario in result.scenarios] == [("The driver holds a van licence.",), ()]


def test_a_request_for_two_chapters_lists_both(create_page):
    with pytest.raises(UnresolvedChapterError, match="Several") as error:
        retrieve_chapter(create_page(SPEC), "lock-outs and resetting")
    assert error.value.choices == ("1.1.1 Password reset", "2.2 Lock-outs")


def test_choices_are_sorted_by_similarity_then_document_order(create_page):
    with pytest.raises(UnresolvedChapterError, match="No chapter") as error:
        retrieve_chapter(create_page(SPEC), "speed limiter")
    assert error.value.choices[:4] == ("1.2 Limits", "2.1 Limits", "1 Accounts", "1.1 Password")
