from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from agents.trace import Correction, TraceLink, find_explicit_links, trace_documents, trace_stories
from agents.trace.subjects import check_subjects
from agents.trace.work_items import WorkItems
from connectors.document import Reference
from connectors.markup.markdown import read_markdown
from connectors.models.embeddings import Embedder
from connectors.records import Ticket, TicketLink
from tests.agents.trace.ferry_project import (
    CANCEL_TEST,
    KENNEL_TEST,
    SPEC,
    STORIES,
    UNRELATED_TEST,
    get_link_pairs,
    make_page,
    make_story,
    make_test_case,
)


@pytest.fixture
def work(embedder):
    return WorkItems(embedder, STORIES, [CANCEL_TEST, KENNEL_TEST, UNRELATED_TEST])


def test_sections_link_to_stories_and_tests_and_stories_to_tests(work):
    links = trace_documents([make_page()], work) + trace_stories(work)
    assert {(link.source, *link.section[1:], link.target) for link in links} == {
        ("100", "Cancelling", "FER-1"),
        ("100", "Cancelling", "T-1"),
        ("100", "Pets", "FER-2"),
        ("100", "Pets", "T-2"),
        ("FER-1", "T-1"),
        ("FER-2", "T-2"),
    }
    kennel = next(link for link in links if (link.source, link.target) == ("100", "T-2"))
    assert kennel.quote == "Dogs travel in the kennel on the upper deck."
    assert "kennel" in kennel.why
    stored = TypeAdapter(list[TraceLink])
    assert stored.validate_json(stored.dump_json(links)) == links


@pytest.mark.parametrize("edited", ["FER-2", "T-1", "T-3", "gone"])
def test_incremental_trace_equals_full_trace(work, edited):
    all_pairs = get_link_pairs(trace_documents([make_page()], work) + trace_stories(work))
    links = trace_documents([make_page()], work, item_key=edited) + trace_stories(work, edited)
    assert get_link_pairs(links) == {pair for pair in all_pairs if edited in pair}


def test_test_plan_is_not_a_link_source(embedder):
    work = WorkItems(embedder, [make_story("FER-9", "Each vehicle gets a test")])
    assert all("Test plan" not in link.section for link in trace_documents([make_page()], work))


def test_corrections_override_recovered_and_explicit_links(work):
    corrections = [
        Correction("T-2", "100", linked=False),
        Correction("FER-3", "100", linked=False),
        Correction("T-3", "100", linked=False),
        Correction("T-3", "100", linked=True),
        Correction("T-1", "100", linked=True),
        Correction("deleted", "100", linked=True),
    ]
    links = trace_documents([make_page(f"See FER-3.\n\n{SPEC}")], work, corrections=corrections)
    assert get_link_pairs(links) == {
        ("100", "FER-1"),
        ("100", "FER-2"),
        ("100", "T-1"),
        ("100", "T-3"),
    }
    assert {link.target: link.section[1:] for link in links if link.origin == "person"} == {
        "T-1": ("Cancelling",),
        "T-3": (),
    }


def test_a_test_that_names_its_story_gets_no_other(embedder):
    work = WorkItems(embedder, STORIES, [replace(KENNEL_TEST, verifies=("FER-3",))])
    assert [(link.source, link.origin) for link in trace_stories(work)] == [("FER-3", "explicit")]


@pytest.mark.parametrize(
    ("reference", "linked"),
    [
        (Reference("page_id", "100"), True),
        (Reference("page_id", "1000"), False),
        (Reference("page_title", "ferry Bookings"), True),
        (Reference("url", "https://wiki.example.org/ferry/#Pets"), True),
        (Reference("url", "https://wiki.example.org/ferry-crew"), False),
    ],
)
def test_ticket_reference_to_the_page_is_an_explicit_link(embedder, reference, linked):
    work = WorkItems(embedder, [make_story("FER-9", "Payroll", remote_links=(reference,))])
    assert ("FER-9" in find_explicit_links(make_page(url="https://wiki.example.org/ferry"), work)) is linked


def test_tests_of_a_referenced_story_are_linked(embedder):
    named = make_story("FER-3", "Newsletter", links=(TicketLink("is tested by", "T-1"), TicketLink("blocks", "FER-1")))
    work = WorkItems(
        embedder, [*STORIES, named], [CANCEL_TEST, replace(UNRELATED_TEST, verifies=("FER-3",)), KENNEL_TEST]
    )
    assert find_explicit_links(make_page("Offers are covered by FER-3 and FER-30."), work) == {
        "FER-3": "The document names FER-3.",
        "T-1": "It verifies FER-3, which is linked.",
        "T-3": "It verifies FER-3, which is linked.",
    }


def test_requirement_ids_create_explicit_links(embedder):
    spec = make_page("## REQ_1.1 Gates\n\n- REQ_1.2: The ramp is lit.\n- UTF-8 is used throughout.")
    tests = [
        make_test_case("A", "Ramp, see REQ_1.2."),
        make_test_case("B", "Gate", verifies=("REQ_1.1",)),
        make_test_case("C", "UTF-8 names"),
        make_test_case("D", "Horn, see REQ_1.25"),
    ]
    assert find_explicit_links(spec, WorkItems(embedder, tests=tests)) == {
        "A": "It names the requirement REQ_1.2.",
        "B": "It verifies REQ_1.1.",
    }


def test_only_keyword_candidates_are_embedded(tmp_path):
    rooms = "".join(f"## Room {number}\n\nThe door of room {number} is locked at night.\n\n" for number in range(60))
    spec = replace(read_markdown(f"{rooms}## Cellar\n\nThe door of the cellar is locked with a code."), id="spec")
    embedder = Embedder(cache=tmp_path / "vectors.sqlite")
    embedded = []
    embedder.on_progress = lambda _, total: embedded.append(total)
    work = WorkItems(embedder, [Ticket("DOOR-1", "Lock the cellar door with a code")])
    assert [link.section for link in trace_documents([spec], work)] == [("Cellar",)]
    assert sum(embedded) < 10


@pytest.mark.parametrize(("subject", "expected"), [("adult", True), ("child", False)])
def test_a_test_that_replaces_a_subject_term_has_another_subject(embedder, subject, expected):
    rule = "The {} member boards the ferry through the priority lane at the terminal."
    work_items = WorkItems(embedder, [], [make_test_case("T-1", rule.format(subject))])
    assert check_subjects([(rule.format("adult"), "T-1")], work_items) == [expected]
