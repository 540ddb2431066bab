import threading

import pytest

from agents.qa.extractive_summary import MAX_SUMMARY_POINTS
from agents.qa.reading import read_documents
from agents.qa.routing import route_request
from agents.qa.search import search_documents
from bot.messages.answers import format_response_text
from connectors.models.language_model import ModelUnavailableError
from tests.agents.qa.scripted_replies import create_answering_model, find_lines, reply_with
from tests.scripted_model import create_scripted_model, create_verified_model

BOOK = "\n".join(f"# Station {n}\n" + f"Station {n} has {n + 100} docks along the river bank. " * 6 for n in range(60))


def build_notes(prompt):
    return [{"lines": [line], "text": "It has docks."} for line in find_lines(prompt, "Station")[::6]]


def test_search_gives_excerpt_link_and_metadata_and_drops_the_unrelated(bikes):
    bikes.add("safety", "Riders should test the brakes.", author="Ada", modified="2026-01-05T09:00:00Z")
    best, second, *_ = search_documents("brake inspection", bikes.create_retriever(), None).results
    assert (best.excerpt.quote, best.tier) == ("Brakes are inspected every 30 days.", "most_relevant")
    assert (second.tier, second.author, second.excerpt.url) == ("supplementary", "Ada", "https://wiki.test/safety")
    assert not search_documents("volcano", bikes.create_retriever(), None).answered


def test_long_document_does_not_displace_other_results(corpus, make_page):
    corpus.index.put_all([make_page("book", BOOK[:6000]), make_page("note", "Some of the stations are painted blue.")])
    assert {
        result.excerpt.document
        for result in search_documents("station docks", corpus.create_retriever(), None, 2).results
    } == {
        "book",
        "note",
    }


@pytest.mark.parametrize(
    ("relevance", "summary", "expected"),
    [
        ("irrelevant", "", ("supplementary", "")),
        ("most_relevant", "They get a check every 30 days.", ("most_relevant", "They get a check every 30 days.")),
        ("most_relevant", "They are never checked.", ("most_relevant", "")),
    ],
)
def test_model_summarizes_and_filters_but_cannot_hide_a_strong_match(bikes, relevance, summary, expected):
    def build_verdicts(prompt):
        verdicts = [{"line": line, "relevance": "irrelevant", "summary": ""} for line in find_lines(prompt, "test the")]
        return verdicts + [
            {"line": line, "relevance": relevance, "summary": summary} for line in find_lines(prompt, "30")
        ]

    bikes.add("safety", "Riders should test the brakes.")
    model, _ = create_answering_model(verdicts=build_verdicts, statuses={"never": "contradicted"})
    results = search_documents("brake inspection", bikes.create_retriever(), model).results
    assert (results[0].tier, results[0].summary) == expected
    assert "safety" not in {result.excerpt.document for result in results}


@pytest.mark.parametrize("current", ["", "rentals"])
def test_summary_of_an_unknown_page_is_refused(bikes, current):
    bikes.add("cancelling", "Our policy is that cancelling is free.", title="Cancellation policy")
    response = read_documents("Summarise the privacy policy", bikes.create_retriever(current=current), None)
    assert not response.answered and "No page or chapter has this title" in format_response_text(response)


@pytest.mark.parametrize("request_text", ["Which chapter covers brake servicing?", "What colour is the roadster?"])
def test_reading_without_a_model_does_not_deny_that_the_text_exists(bikes, request_text):
    response = read_documents(request_text, bikes.create_retriever(current="rentals"), None)
    assert response.related and format_response_text(response) == "No certain answer was found."


def test_chapter_of_the_current_page_precedes_a_longer_title(corpus):
    corpus.add("rules", "## 1 Docks\nDocks are grey.\n## 2 Refunds\nRefunds are rare.")
    corpus.add("notes", "Nothing was decided.", title="Refunds meeting 2")
    for request in ("Summarise chapter 2", "Summarise the chapter on refunds"):
        assert read_documents(request, corpus.create_retriever(current="rules"), None).documents == {"rules"}


def test_with_no_model_a_summary_quotes_each_chapter_or_the_named_one(bikes):
    def get_sections(request):
        return list(
            dict.fromkeys(
                citation.section
                for citation in read_documents(request, bikes.create_retriever(current="rentals"), None).citations
            )
        )

    assert get_sections("Summarise this page") == ["Renting", "Fleet", "Payment"]
    assert get_sections("Summarise the chapter on renting") == ["Renting"]
    assert get_sections("Fasse diese Seite zusammen") == ["Renting", "Fleet", "Payment"]
    assert get_sections("Summarise Workshop") == ["Repairs"]
    assert get_sections("Which chapter mentions helmets?") == ["Renting"]
    assert get_sections("Which chapter covers encryption?") == []


def test_a_document_longer_than_the_window_is_read_whole_with_running_notes(corpus, make_page):
    corpus.versions["book"] = [make_page("book", BOOK)]
    corpus.index.put_all(corpus.versions["book"])
    model, chat = create_verified_model(reply_with(claims=build_notes), context_tokens=4096, parallel_calls=1)
    response = read_documents("summarise", corpus.create_retriever(current="book"), model)
    assert all(f"has {n + 100} docks" in "".join(chat.prompts) for n in range(60))
    assert "It has docks." in chat.prompts[2].split("</notes>")[0]
    assert 0 < len(response.claims) <= MAX_SUMMARY_POINTS and not response.notes


def create_concurrent_reply(schema_names, **fields):
    """Return a reply whose first two calls with one of `schema_names` fail unless they are in flight together."""
    barriers = iter([threading.Barrier(2, timeout=30)] * 2)

    def build_reply(prompt, schema):
        if schema.__name__ in schema_names and (barrier := next(barriers, None)):
            barrier.wait()
        return reply_with(**fields)(prompt, schema)

    return build_reply


def test_parts_of_a_long_document_are_read_concurrently(corpus, make_page):
    corpus.versions["book"] = [make_page("book", BOOK)]
    corpus.index.put_all(corpus.versions["book"])
    reply = create_concurrent_reply(["WrittenClaims"], claims=build_notes)
    model, _ = create_verified_model(reply, context_tokens=4096)
    response = read_documents("summarise", corpus.create_retriever(current="book"), model)
    assert 0 < len(response.claims) <= MAX_SUMMARY_POINTS and not response.notes


def test_tasks_of_one_request_run_concurrently(bikes):
    tasks = [{"agent": "search", "topic": "brakes"}, {"agent": "history", "topic": "brakes"}]
    model, _ = create_verified_model(create_concurrent_reply(["RelevanceVerdicts", "HistorySelection"], tasks=tasks))
    response = route_request("Find the pages on brakes and their history", bikes.create_retriever(), model)
    assert response.tasks == ("search", "history") and response.results and not response.notes


def test_unavailable_model_falls_back_to_extractive_summary(bikes):
    response = read_documents(
        "summarise", bikes.create_retriever(current="rentals"), create_scripted_model(ModelUnavailableError("Down"))[0]
    )
    assert response.model_pending and all(claim.verbatim for claim in response.claims) and response.answered
