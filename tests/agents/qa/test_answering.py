"""Answers with a model."""

import pytest

from agents.qa.answering import answer_question
from agents.qa.controls import count_question_misses
from bot.messages.answers import build_response_message, format_response_text
from connectors.markup.render import to_html
from connectors.models.language_model import ModelResponseError, ModelUnavailableError
from tests.agents.qa.scripted_replies import create_answering_model, find_lines, reply_with
from tests.scripted_model import create_scripted_model, create_verified_model

HELD = "A reserved bike is held for 15 minutes."
HOLD_TIME_QUESTION = "How long is a reserved bike held?"


def get_quotes(response):
    return [citation.quote for citation in response.citations]


def test_direct_answer_comes_first_and_its_quote_links_the_heading(bikes):
    model, _ = create_answering_model(("Nein, nach 15 Minuten wird es freigegeben [2].", [HELD]))
    response = answer_question("Bleibt das Rad 20 Minuten reserviert?", bikes.create_retriever(), model)
    assert format_response_text(response) == "Nein, nach 15 Minuten wird es freigegeben. [1]"
    html = to_html(build_response_message(response, lambda url, _, heading: f"{url}#{heading}"))
    assert html.index("Nein") < html.index(HELD) < html.index("https://wiki.test/rentals#Renting")
    assert get_quotes(response) == [HELD] and not response.related


@pytest.mark.parametrize(("total", "is_answered"), [("55 kg", True), ("56 kg", False)])
def test_sum_over_two_rows_is_recalculated(bikes, total, is_answered):
    claim = (f"Together they weigh {total}.", ["Roadster", "Cargo Trike"], {"text": total, "expression": "14 + 41"})
    response = answer_question("What do both models weigh?", bikes.create_retriever(), create_answering_model(claim)[0])
    assert response.answered is is_answered
    assert [citation.columns for citation in response.citations] == [("Model", "Weight", "Gears")] * 2 * is_answered


def test_list_is_one_quote(bikes):
    model, _ = create_answering_model(("Card or debit.", ["means of payment", "credit card", "direct debit"]))
    response = answer_question("How can I pay?", bikes.create_retriever(), model)
    assert get_quotes(response) == ["The app accepts these means of payment:\n- credit card\n- direct debit"]


@pytest.mark.parametrize(
    ("claim", "statuses"),
    [
        (("It is held for 50 minutes.", [HELD]), {}),
        (("See https://evil.test/bike.", [HELD]), {}),
        (("It is held.", ["no such line"]), {}),
        (("It is never held.", [HELD]), {"never": "contradicted"}),
        (("Penguins enjoy skating.", [HELD]), {"Penguins": "invalid"}),
        (("Staff guard it.", [HELD]), {"Staff": "assumption"}),
    ],
)
def test_unverified_answer_is_replaced_by_closest_passages(bikes, claim, statuses):
    model, _ = create_answering_model(claim, statuses=statuses)
    response = answer_question(HOLD_TIME_QUESTION, bikes.create_retriever(), model)
    assert HELD in response.related[0].quote and format_response_text(response) == "No certain answer was found."


def test_ambiguous_question_is_not_reported_as_missing_from_the_documents(bikes):
    model, _ = create_answering_model(is_ambiguous=True)
    response = answer_question("How heavy is that bike?", bikes.create_retriever(), model)
    assert not response.answered and response.related
    assert format_response_text(response).startswith("It is not clear what the question refers to.")


def test_contradicted_claim_is_repaired_once(bikes):
    def build_correction(prompt):
        return {"text": "For 15 minutes.", "lines": find_lines(prompt, HELD)}

    model, _ = create_answering_model(
        ("Forever.", [HELD]), statuses={"Forever": "contradicted"}, claim=build_correction
    )
    assert answer_question(HOLD_TIME_QUESTION, bikes.create_retriever(), model).claims[0].text == "For 15 minutes."


def test_assumption_beside_an_answer_is_marked(bikes):
    model, _ = create_answering_model(
        ("15 minutes.", [HELD]), ("Staff guard it.", [HELD]), statuses={"Staff": "assumption"}
    )
    response = answer_question(HOLD_TIME_QUESTION, bikes.create_retriever(), model)
    assert format_response_text(response) == "15 minutes. [1]\nTo confirm: Staff guard it. [1]"


def test_model_declines(bikes):
    response = answer_question("What colour is the roadster?", bikes.create_retriever(), create_answering_model()[0])
    assert format_response_text(response) == "The documents do not say." and response.related


def test_out_of_scope_quote_is_labelled(corpus):
    corpus.add("plan", "## Not doing\n- tandem hire")
    model, _ = create_answering_model(("No.", ["tandem hire"]))
    response = answer_question("Can I hire a tandem?", corpus.create_retriever(), model)
    assert "out of scope" in to_html(build_response_message(response))


def test_open_question_is_reported_but_is_no_answer(corpus):
    corpus.add("plan", "## Open questions\n- price of tandem hire")
    model, _ = create_answering_model(("That is undecided.", ["tandem hire"]))
    response = answer_question("What does a tandem cost?", corpus.create_retriever(), model)
    assert not response.answered and format_response_text(response) == "That is undecided."
    html = to_html(build_response_message(response))
    assert html.count("undecided") == 1 and html.index("undecided") < html.index("(open question)")


def test_further_searches_are_limited_and_skip_hidden_pages(corpus, monkeypatch):
    monkeypatch.setattr("agents.qa.answering.HITS_PER_QUERY", 1)
    for name in ("alpha", "bravo", "charlie", "delta"):
        corpus.add(name, f"The {name} depot opens early.")
    corpus.add("secret", "The bravo bravo depot of Zanzibar.", title="Bravo")
    replies = [reply_with(("Early.", ["charlie"]), searches=[name]) for name in ("bravo", "charlie", "delta")]
    model, chat = create_verified_model(*replies)
    statuses = []
    response = answer_question("alpha?", corpus.create_retriever(hidden={"secret"}), model, (), statuses.append)
    assert get_quotes(response) == ["The charlie depot opens early."] and model.usage.calls["answer"] == 3
    assert response.documents == {"alpha", "bravo", "charlie"} and "Zanzibar" not in "".join(chat.prompts)
    assert statuses.count("Searching again in other words") == 2


def test_search_that_finds_nothing_new_costs_no_call(bikes):
    model, _ = create_answering_model(searches=["bike"])
    answer_question("What colour is the roadster?", bikes.create_retriever(), model)
    assert model.usage.calls.total() == 1


def test_model_reads_the_whole_section_of_a_long_page(corpus):
    filler = "".join(f"## Depot {n}\n" + f"Depot {n} stores spare wheels and chains. " * 9 + "\n" for n in range(60))
    steps = " ".join(f"Then comes step {n} of the procedure, which takes a while." for n in range(50))
    corpus.add("manual", f"{filler}## Lost keys\nA lost key is reported to the warden. {steps}")
    model, chat = create_answering_model()
    answer_question("Who is told, the warden?", corpus.create_retriever(), model)
    assert all(f"step {n} " in chat.prompts[0] for n in range(50))


def test_follow_up_is_verified_as_a_standalone_question(bikes):
    model, chat = create_answering_model(("14 kg.", ["Roadster"]), question="How heavy is the roadster?")
    response = answer_question("And the roadster?", bikes.create_retriever(), model, ["How heavy is the trike?"])
    assert response.answered and "How heavy is the trike?" in chat.prompts[0]
    assert "Request: How heavy is the roadster?" in chat.prompts[1]


@pytest.mark.parametrize(
    ("reply", "is_pending"),
    [(ModelUnavailableError("Down"), True), (ModelResponseError("No"), False), (reply_with(control_answers=[]), False)],
)
def test_failing_model_gives_the_result_without_a_model(bikes, reply, is_pending):
    response = answer_question(HOLD_TIME_QUESTION, bikes.create_retriever(), create_scripted_model(reply)[0])
    assert (get_quotes(response), response.model_pending) == ([HELD], is_pending)
    assert "without the model" in response.notes[0]


def test_empty_index_needs_no_model_call(corpus):
    model, chat = create_answering_model()
    assert not answer_question(HOLD_TIME_QUESTION, corpus.create_retriever(), model).answered and not chat.prompts


@pytest.mark.parametrize(("reply", "miss_count"), [(reply_with(), 0), (reply_with(control_answers=[]), 12)])
def test_doctor_counts_missed_control_questions(reply, miss_count):
    assert count_question_misses(create_scripted_model(reply)[0]) == miss_count


def test_answer_fits_a_small_window(bikes):
    model, _ = create_verified_model(reply_with(("15 minutes.", [HELD])), context_tokens=4096)
    assert answer_question(HOLD_TIME_QUESTION, bikes.create_retriever(), model).claims[0].text == "15 minutes."
