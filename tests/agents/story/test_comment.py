from dataclasses import replace
from pathlib import Path

from bot.messages.review import build_review_message
from connectors.markup.markdown import read_markdown
from connectors.markup.render import to_text

HIRING = read_markdown((Path(__file__).parents[3] / "bot/demo/sample/docs/2-hiring.md").read_text(encoding="utf-8"))
WISH = "As a commuter, I want to reserve a bike from the station map so that it is still there when my train arrives."


def review_reservation(reviewer, minutes):
    text = f"{WISH}\n\nh3. Acceptance criteria\n* A reserved bike is held for {minutes} minutes."
    return reviewer.review(text, title="Reserve a bike from the station map", context={"documents": (HIRING,)})


def test_statement_similar_to_the_title_does_not_hide_a_conflict(reviewer):
    assert [
        finding.quote for finding in review_reservation(reviewer, 20).findings if finding.check == "spec_conflict"
    ] == ["20 minutes"]
    assert not [finding for finding in review_reservation(reviewer, 15).findings if finding.check == "spec_conflict"]


def test_comment_leads_with_the_finding_and_shows_the_whole_story(reviewer):
    comment = to_text(build_review_message(review_reservation(reviewer, 20)))
    expected_order = ["Contradicts the specification", "Suggested story", WISH, "held for 15 minutes. (was “20”"]
    indexes = [comment.index(text) for text in expected_order]
    assert indexes == sorted(indexes)
    assert "Testable" not in comment
    assert "language model" not in comment


def test_background_is_left_out_and_long_criteria_show_only_their_changes(reviewer):
    background = "The map lists every station of the town."
    text = f"{WISH}\n\n{background}\n\nh3. Acceptance criteria\n* A reserved bike is held for 20 minutes."
    long_criterion = "The map shows " + "every station of the town and " * 20
    comments = [
        to_text(build_review_message(reviewer.review(story, title="Reserve a bike", context={"documents": (HIRING,)})))
        for story in (text, f"{text}\n* {long_criterion}")
    ]
    assert all("held for 15 minutes." in comment and background not in comment for comment in comments)
    assert [WISH in comment for comment in comments] == [True, False]
    assert "Suggested changes" in comments[1]


def test_stored_rewrite_without_a_preview_shows_its_edits(reviewer):
    review = review_reservation(reviewer, 20)
    stored_review = replace(review, rewrite=replace(review.rewrite, preview=(), changes=()))
    assert "A reserved bike is held for 15 minutes." in to_text(build_review_message(stored_review))


def test_findings_that_do_not_fit_are_counted(reviewer):
    review = review_reservation(reviewer, 20)
    assert "2 more findings: " in str(build_review_message(replace(review, findings=review.findings[:1] * 6)))
