from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.trace import likelihood, trace_items
from connectors.records import TicketLink
from tests.agents.trace.ferry_project import (
    CANCEL_TEST,
    KENNEL_TEST,
    STORIES,
    UNRELATED_TEST,
    VEHICLE_TESTS,
    get_link_pairs,
    make_story,
    make_test_case,
)

TESTS = [CANCEL_TEST, KENNEL_TEST, UNRELATED_TEST]


def test_related_tests_are_linked_and_unrelated_tests_are_not(embedder):
    links = trace_items(STORIES, TESTS, embedder)
    assert get_link_pairs(links) == {("FER-1", "T-1"), ("FER-2", "T-2")}
    assert links[1].why.startswith("Shared words: kennels, dog, reserve, deck. Closest sentence: “As a dog owner")


def test_sources_may_outnumber_targets(embedder):
    assert get_link_pairs(trace_items(TESTS, STORIES[:2], embedder)) == {("T-1", "FER-1"), ("T-2", "FER-2")}


@pytest.mark.parametrize(("test", "count"), [(KENNEL_TEST, 1), (UNRELATED_TEST, 0), (CANCEL_TEST, 0)])
def test_a_single_pair_is_linked_only_if_it_matches(embedder, test, count):
    assert len(trace_items([STORIES[1]], [test], embedder)) == count


def test_empty_lists_and_blank_items_get_no_links(embedder):
    assert trace_items([], TESTS, embedder) == trace_items(STORIES, [], embedder) == []
    assert (
        trace_items(
            [make_story("A-1", ""), make_story("A-2", "---")], [make_test_case("B-1", ""), KENNEL_TEST], embedder
        )
        == []
    )


def test_a_list_traced_against_itself_links_no_item_to_itself(embedder):
    items = [*STORIES, make_story("FER-4", "Reserve two kennels", "A dog owner reserves a second kennel on deck.")]
    assert get_link_pairs(trace_items(items, items, embedder)) == {("FER-2", "FER-4"), ("FER-4", "FER-2")}


def test_equal_row_numbers_do_not_hide_a_link(embedder):
    sources = [make_story("1", STORIES[1].text), make_story("2", STORIES[2].text)]
    assert get_link_pairs(trace_items(sources, [sources[0], make_story("2", UNRELATED_TEST.text)], embedder)) == {
        ("1", "1")
    }


@pytest.mark.parametrize(
    ("target", "why"),
    [
        (replace(UNRELATED_TEST, verifies=("FER-3",)), "T-3 verifies FER-3."),
        (replace(UNRELATED_TEST, title="Payroll export (FER-3)"), "T-3 names FER-3."),
        (make_story("T-3", "Payroll", links=(TicketLink("implements", "FER-3"),)), "Issue link: T-3 implements FER-3."),
        (make_story("T-3", "Payroll", epic="FER-3"), "T-3 belongs to FER-3."),
    ],
)
def test_explicit_reference_creates_a_link(embedder, target, why):
    [link] = trace_items(STORIES, [target], embedder)
    assert (link.source, link.score, link.origin, link.why) == ("FER-3", 1, "explicit", why)


def test_blocks_relation_and_short_id_create_no_link(embedder):
    sources = [make_story("FER-3", "Newsletter"), make_story("A4", "Kennels")]
    assert (
        trace_items(sources, [make_story("T-3", "Payroll on A4", links=(TicketLink("blocks", "FER-3"),))], embedder)
        == []
    )


def test_identifiers_are_read_as_words(embedder):
    assert ("FER-2", "C-1") in get_link_pairs(
        trace_items(STORIES, [make_test_case("C-1", "reserveKennelForDog"), UNRELATED_TEST], embedder)
    )


def test_german_items_are_linked(embedder):
    sources = [
        make_story("A-1", "Der Fahrgast kann die Überfahrt bis zur Abfahrt stornieren."),
        make_story("A-2", "Für jeden Hund ist ein Zwinger auf dem Oberdeck zu reservieren."),
    ]
    targets = [
        make_test_case("B-1", "Zwinger für Hunde reservieren"),
        make_test_case("B-2", "Stornierung der Überfahrt nach der Abfahrt"),
    ]
    assert get_link_pairs(trace_items(sources, targets, embedder)) == {("A-1", "B-2"), ("A-2", "B-1")}


def test_batch_size_does_not_affect_scores(embedder, monkeypatch):
    targets = [replace(test, id=f"{test.id}-{copy}") for test in (*TESTS, *VEHICLE_TESTS) for copy in range(4)]
    whole = {(link.source, link.target): link.score for link in trace_items(STORIES, targets, embedder)}
    monkeypatch.setattr(likelihood, "COLUMNS_PER_BATCH", 5)
    parts = {(link.source, link.target): link.score for link in trace_items(STORIES, targets, embedder)}
    assert whole
    assert parts == pytest.approx(whole, abs=1e-4)


TEXTS = st.lists(st.sampled_from(["", "the", "7", "図書", "dog", "dog kennel", "=1+1"]), max_size=5)


@settings(max_examples=40)
@given(TEXTS, TEXTS)
@pytest.mark.filterwarnings("error")
def test_degenerate_texts_produce_valid_links(embedder, one, other):
    sources, targets = (
        [make_story(f"{side}{index}", text) for index, text in enumerate(texts)]
        for side, texts in (("s", one), ("t", other))
    )
    links = trace_items(sources, targets, embedder)
    assert len(get_link_pairs(links)) == len(links)
    assert all(0 < link.score < 1 and link.why for link in links)
