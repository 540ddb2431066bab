"""Answers without a model."""

import pytest

from agents.qa.answering import answer_question
from bot.messages.answers import build_response_message, format_response_text
from connectors.markup.render import to_html

HELD = "A reserved bike is held for 15 minutes."
HOLD_TIME_QUESTION = "How long is a reserved bike held?"


def ask(corpus, question, *previous_questions):
    return answer_question(question, corpus.create_retriever(), None, previous_questions)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        (HOLD_TIME_QUESTION, HELD),
        ("How many gears does the cargo trike have?", "| Cargo Trike | 41 kg | 3 |"),
        (
            "Which means of payment does the app accept?",
            "The app accepts these means of payment:\n- credit card\n- direct debit",
        ),
    ],
)
def test_statement_with_every_keyword_is_the_answer(bikes, question, expected):
    response = ask(bikes, question)
    assert [citation.quote for citation in response.citations] == [expected] and not response.related


@pytest.mark.parametrize(
    "question",
    [
        "What colour is the roadster?",
        "How many gears does the tandem have?",
        "What is the minimum number of bikes a rider may rent?",
        "How many helmets are provided?",
    ],
)
def test_text_on_the_same_topic_is_only_a_closest_passage(bikes, question):
    response = ask(bikes, question)
    assert not response.answered and 1 <= len(response.related) <= 3
    assert format_response_text(response) == "No certain answer was found."


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Are the files stored in Frankfurt?", ["Files are stored in S3 in Frankfurt."]),
        ("Can a viewer export?", ["| Viewer | no |"]),
        ("Can a guest export?", []),
        ("How are claims approved?", []),  # two statements have every keyword
        ("Who masks the salary columns?", []),
        ("Where are the salary columns masked?", []),
    ],
)
def test_terse_statement_is_the_answer_only_if_no_other_has_every_keyword(corpus, question, expected):
    corpus.add("roles", "## Permissions\n| Role | Export |\n|-|-|\n| Viewer | no |\n| Analyst | yes |")
    corpus.add("storage", "## Storage\nFiles are stored in S3 in Frankfurt. Salary columns are masked.")
    corpus.add("claims", "## Approval\nLine managers approve claims up to €2,000. Nobody can approve their own claim.")
    assert [citation.quote for citation in ask(corpus, question).citations] == expected


@pytest.mark.parametrize(
    ("line", "is_answer"),
    [
        ("Default carrier: UPS", True),
        ("Default carrier settings", False),
        ("Figure 2: Default carrier dialog", False),
        ("Default carrier: -", False),
        ("Default carrier: tbd", False),
    ],
)
def test_line_without_a_full_stop_is_the_answer_only_as_label_and_value(corpus, line, is_answer):
    corpus.add("shipping", f"## Shipping\n{line}\n\nLabel format: A6")
    quotes = [citation.quote for citation in ask(corpus, "What is the default carrier?").citations]
    assert quotes == ([line] if is_answer else [])


def test_closest_faq_question_is_quoted_with_its_answer(corpus):
    corpus.add("faq", "**Is my data safe?**\n\nEverything is encrypted.\n\n**Can I pay in cash?**\n\nCards only.")
    assert ask(corpus, "Is my data safe?").related[0].quote == "Is my data safe?\nEverything is encrypted."


def test_closest_row_has_its_heading_and_column_names(bikes):
    html = to_html(build_response_message(ask(bikes, "What colour is the roadster?")))
    assert html.index("Closest passages") < html.index("Model: Roadster; Weight: 14 kg") < html.index("Fleet")


def test_unrelated_question_gets_no_passage(bikes):
    response = ask(bikes, "Who won the world cup?")
    assert not response.related and format_response_text(response) == "No certain answer was found."


@pytest.mark.parametrize(
    ("heading", "label"),
    [
        ("Not doing", "out of scope"),
        ("Not in v1", "out of scope"),
        ("Not part of release 2.1", "out of scope"),
        ("Open questions", "open question"),
    ],
)
def test_excluded_item_is_never_an_answer(corpus, heading, label):
    response = ask(corpus.add("plan", f"## {heading}\n- tandem hire at night"), "Is tandem hire at night possible?")
    assert not response.answered and f"({label})" in to_html(build_response_message(response))


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("- no bookings Sun\n- weekend surcharge: tbd (ask Finance)", "What is the weekend surcharge?"),
        ("The weekend surcharge is EUR 5. TBD.", "How much is the weekend surcharge?"),
        ("offen: Pfand für CHEP?", "Wie hoch ist das Pfand für CHEP?"),
    ],
)
def test_line_marked_as_open_is_an_open_question(corpus, text, question):
    response = ask(corpus.add("docks", f"## Docks\n{text}"), question)
    assert not response.answered and response.related[0].scope == "open_question"


def test_closest_list_item_is_quoted_alone(corpus):
    corpus.add("docks", "## Dock booking\n- slot = 45 min\n- max 3 slots/carrier/day\n- no bookings Sun")
    assert ask(corpus, "How long is a slot?").related[0].quote == "slot = 45 min"


def test_follow_up_uses_the_previous_question(bikes):
    response = ask(bikes, "How many gears does it have?", "What is the cargo trike?")
    assert (response.citations or response.related)[0].quote == "| Cargo Trike | 41 kg | 3 |"
    assert ask(bikes, HOLD_TIME_QUESTION, "What is the cargo trike?").citations[0].quote == HELD


def test_german_question_is_answered(corpus):
    corpus.add("miete", "Ein reserviertes Rad wird für 15 Minuten gehalten. Die Bremsen werden alle 30 Tage geprüft.")
    assert (
        ask(corpus, "Wie oft werden die Bremsen geprüft?").claims[0].text == "Die Bremsen werden alle 30 Tage geprüft."
    )
    assert not ask(corpus, "Welche Farbe hat der Sattel von dem Rad?").answered


@pytest.mark.parametrize(("other", "disagree"), [("20 minutes", True), ("fifteen minutes", False)])
def test_sources_that_disagree_are_both_shown(bikes, other, disagree):
    response = ask(bikes.add("faq", f"A reserved bike is held for {other}."), HOLD_TIME_QUESTION)
    assert response.answered and response.sources_disagree is disagree
    assert not disagree or (response.documents == {"rentals", "faq"} and "disagree" in format_response_text(response))
