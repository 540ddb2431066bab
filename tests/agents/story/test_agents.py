"""The agents judge and write; code and the verifier call decide what is shown and what `apply` may write."""

import re

import pytest

from bot.messages.review import build_passed_message, build_review_message
from bot.store.proposal import build_rewrite_proposal
from connectors.markup.render.text import to_text
from connectors.markup.revise import apply_edits
from tests.agents.story.scripted_team import ScriptedTeam, build_change, build_finding
from tests.scripted_model import create_scripted_model

SENTENCE = "As a member, I want to renew a loan, so that I avoid a fine."
GOOD_STORY = f"{SENTENCE}\n\nAC:\n* The due date moves by 14 days\n* A reserved loan can be renewed"
LIMIT = "A member may renew a loan at most 3 times."
RESERVED = "A loan that another member has reserved cannot be renewed."
CONFLICT = build_finding("spec_conflict", "A reserved loan can be renewed", RESERVED)
RAISES_CONFLICT = {"findings": [CONFLICT]}


@pytest.fixture
def review_with(reviewer):
    def review(text, others=(), **replies):
        model, chat = create_scripted_model(ScriptedTeam(**replies))
        return reviewer.review(text, model=model, others=others, context={"documents": [reviewer.rules]}), chat.prompts

    return review


def test_a_good_story_costs_one_call_that_sees_whole_sections_and_the_nearest_stories(review_with):
    review, (prompt,) = review_with(GOOD_STORY, others=["As a member, I want to extend a loan by phone."])
    assert review.is_ready and not review.worth_a_comment
    assert LIMIT in prompt and RESERVED in prompt and "by phone" in prompt
    assert (review.sources, review.context_tickets) == (("41",), ("LIB-2",))


def test_a_good_story_gets_optional_criteria_on_request_but_none_with_an_invented_figure(review_with):
    criteria = [{"text": text, "evidence": LIMIT} for text in ("3 renewals are accepted", "A renewal costs $9")]
    review, _ = review_with(GOOD_STORY, owner={"optional_criteria": criteria})
    reply = to_text(build_passed_message(review))
    assert "3 renewals are accepted" in reply and "$9" not in reply
    assert not (review.worth_a_comment or review.rewrite)


def test_the_comment_on_a_german_story_has_german_labels(review_with):
    text = "Als Mitglied möchte ich eine Ausleihe verlängern, damit ich keine Gebühr zahle."
    finding = build_finding("missing_criteria", "eine Ausleihe verlängern", message="Es fehlt ein prüfbares Ergebnis.")
    changes = [build_change("Die Frist wird angezeigt")]
    review, _ = review_with(text, owner={"findings": [finding]}, engineer={"changes": changes})
    comment = to_text(build_review_message(review))
    assert "Kriterien fehlen" in comment and "zu bestätigen" in comment and "Suggested" not in comment


def test_a_conflict_that_no_rule_finds_is_quoted_and_corrected_in_three_calls(review_with, reviewer):
    change = build_change("Renewing a reserved loan is refused", RESERVED, line=4)
    engineer = {"changes": [change], "sound_criteria": [3]}
    review, prompts = review_with(GOOD_STORY, owner=RAISES_CONFLICT, engineer=engineer)
    assert (len(prompts), review.verdict["T"], review.findings[0].source.quote) == (3, "not met", RESERVED)
    assert reviewer.apply_rewrite(GOOD_STORY, review).endswith("14 days\n* Renewing a reserved loan is refused")
    comment = to_text(build_review_message(review))
    assert change["text"] in comment and "Renewals" in comment and "story, 1" in comment


@pytest.mark.parametrize(
    "fields",
    [{"quote": "Loans are free"}, {"evidence": "Nothing is renewed."}, {"message": "See https://example.net/x"}],
)
def test_a_finding_with_an_invented_part_is_dropped_and_its_letter_is_not_met(review_with, fields):
    review, _ = review_with(GOOD_STORY, owner={"findings": [CONFLICT | fields]})
    assert (review.findings, review.verdict["T"]) == ((), "not assessed")


@pytest.mark.parametrize(("quote", "is_kept"), [("renew a loan", False), ("not in the story", True)])
def test_a_withdrawal_needs_a_quote(review_with, quote, is_kept):
    review, _ = review_with(SENTENCE, owner={"withdrawn": [{"candidate": 1, "quote": quote}]})
    assert review.worth_a_comment == is_kept


def test_assumptions_are_labelled_and_written_only_when_named(review_with):
    changes = [build_change("One more renewal than allowed is refused", LIMIT), build_change("A receipt is sent")]
    changes += [build_change("The desk is told", LIMIT), build_change("Reserved loans stay as they are", RESERVED, 4)]
    review, _ = review_with(
        GOOD_STORY, owner=RAISES_CONFLICT, engineer={"changes": changes}, statuses={"desk is told": "assumption"}
    )
    assert re.search(r"A receipt is sent.*\ba1\b", to_text(build_review_message(review)))
    proposal = build_rewrite_proposal(review.rewrite, "")
    plain, confirmed = (apply_edits(GOOD_STORY, proposal.select_edits(ids), adf=False) for ids in ((), {"a2"}))
    assert plain.endswith("* Reserved loans stay as they are\n* One more renewal than allowed is refused")
    assert confirmed == f"{plain}\n* The desk is told"


def test_a_contradicted_criterion_gets_one_repair_and_is_then_dropped(review_with):
    changes = [build_change("After 3 renewals another is accepted", LIMIT), build_change("Anyone may renew", LIMIT)]
    review, _ = review_with(
        SENTENCE,
        engineer={"changes": changes},
        repair={"parts": [{"part": 1, "text": "After 3 renewals another is refused", "evidence": LIMIT}]},
        statuses={"is accepted": "contradicted", "Anyone may": "contradicted"},
    )
    assert [criterion.text for criterion in review.rewrite.criteria] == ["After 3 renewals another is refused"]
    assert "1 proposed part" in review.notes[0]


@pytest.mark.parametrize(
    "change",
    [build_change("The due date moves", "The due date moves", 3), build_change("A fee of 9 EUR is due", LIMIT)],
)
def test_a_lost_or_undeclared_quantity_never_reaches_the_rewrite(review_with, change):
    owner = {"findings": [build_finding("ambiguous", "renew a loan")]}
    assert review_with(GOOD_STORY, owner=owner, engineer={"changes": [change]})[0].rewrite is None


def test_a_split_carries_whole_stories(review_with):
    split = [
        {"title": name, "sentence": f"As a member, I want {name}.", "criteria": ["It is listed"]}
        for name in ("maps", "films")
    ]
    review, _ = review_with(SENTENCE, owner={"findings": [build_finding("too_big", "renew a loan")], "split": split})
    assert [(story.title, story.criteria) for story in review.rewrite.split_stories] == [
        ("maps", ("It is listed",)),
        ("films", ("It is listed",)),
    ]


def test_a_model_that_fails_the_controls_is_ignored(review_with, reviewer):
    review, _ = review_with(SENTENCE, owner={"calibration": [], "withdrawn": [{"candidate": 1, "quote": "renew"}]})
    assert review.findings == reviewer.review(SENTENCE).findings
    assert "without the model" in review.notes[-1] and "met" not in review.verdict.values()


def test_a_corrected_line_outside_a_list_is_a_criterion_and_the_rest_is_said_to_stay(review_with):
    text = "Members renew online. A reserved loan can be renewed. Mockup: https://example.org/m"
    owner = {**RAISES_CONFLICT, "changes": [build_change(SENTENCE, "Members renew online", line=2)]}
    engineer = {"changes": [build_change("Renewing a reserved loan is refused.", RESERVED, line=3)]}
    review, _ = review_with(text, owner=owner, engineer=engineer)
    assert [criterion.text for criterion in review.rewrite.criteria] == ["Renewing a reserved loan is refused."]
    comment = to_text(build_review_message(review))
    assert comment.index(SENTENCE) < comment.index("Acceptance criteria") and "the rest of the ticket" in comment
