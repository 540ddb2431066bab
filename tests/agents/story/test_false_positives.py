"""The checks report no false positives and do report the expected findings."""

import pytest

from bot.messages.review import build_review_message
from bot.reports.backlog import build_backlog_summary
from connectors.markup.render.text import to_text

CRITERIA = "\n\nAcceptance criteria:\n* A reserved book is refused"


def build_story(need, role="member", benefit="I avoid a fine", rest=CRITERIA):
    return f"As a {role}, I want {need}, so that {benefit}.{rest}"


def get_findings(review, check):
    return [(finding.minor, finding.tickets) for finding in review.findings if finding.check == check]


def test_definition_of_ready_contains_no_criteria(reviewer):
    boxes = "\n\nh2. Definition of Ready\n* Acceptance criteria" + "".join(f"\n* Box {x}" for x in "ABCDEFGHIJKLM")
    assert not get_findings(reviewer.review(build_story("to renew a loan") + boxes), "too_big")
    assert "missing_criteria" in reviewer.get_finding_quotes(build_story("to renew a loan", rest=boxes))


def test_an_action_and_its_completion_are_not_split(reviewer):
    assert get_findings(reviewer.review(build_story("to read and accept the house rules")), "atomic") == [(True, ())]
    assert get_findings(reviewer.review(build_story("to reject or accept a request")), "atomic") == [(False, ())]


def test_a_labelled_goal_is_a_benefit(reviewer):
    assert "missing_benefit" not in reviewer.get_finding_quotes(
        f"As a member, I want to renew a loan.\n\nGoal: fewer fines.{CRITERIA}"
    )


def test_it_works_is_no_criterion(reviewer):
    assert (
        reviewer.get_finding_quotes(build_story("to renew a loan", rest="\n\nAC:\n* It works"))["unmeasurable"]
        == "It works"
    )
    assert "unmeasurable" not in reviewer.get_finding_quotes(
        build_story("to renew a loan", rest="\n\nAC:\n* It works offline")
    )


def test_negating_the_need_of_another_role_is_a_conflict(reviewer):
    wish = build_story("to see the borrower's name", role="guest")
    denial = f"As a librarian, I don't want guests to see the borrower's name, so that it stays private.{CRITERIA}"
    assert get_findings(reviewer.review(wish, others=[denial]), "conflict") == [(False, ("LIB-2",))]
    assert get_findings(reviewer.review(denial, others=[wish]), "conflict") == [(False, ("LIB-2",))]


def test_different_quantity_for_another_role_is_a_minor_finding(reviewer):
    rule = "\n\nAC:\n* The reminder is sent {} days before the due date"
    story_text = build_story("to get a reminder", rest=rule.format(2))
    other = build_story("reminders to be sent ahead of the due date", role="librarian", rest=rule.format(3))
    assert get_findings(reviewer.review(story_text, others=[other]), "conflict") == [(True, ("LIB-2",))]


def test_need_with_one_added_word_and_same_benefit_is_a_minor_finding(reviewer):
    story_text = build_story("to cancel a reservation", role="library member", benefit="someone else gets the copy")
    same = build_story("to cancel my open reservation", benefit="the copy is free again")
    other = build_story("to cancel a recurring reservation", benefit="I stop paying")
    assert get_findings(reviewer.review(story_text, others=[same]), "unique") == [(True, ("LIB-2",))]
    assert not get_findings(reviewer.review(story_text, others=[other]), "unique")


def test_stylistic_findings_appear_in_reports_but_not_in_the_comment(reviewer):
    others = [build_story(f"to {verb} a book") for verb in ("order", "rate", "return")]
    text = "As a member, I'd like a reminder (by post) when a book is due or overdue."
    review = reviewer.review(text, others=others)
    assert {"atomic", "minimal", "uniform"} <= {finding.check for finding in review.findings if finding.minor}
    comment = to_text(build_review_message(review))
    assert "No benefit" in comment
    assert not any(noise in comment for noise in ("Hint", "more finding"))


def test_listed_needs_are_reported_as_multiple_stories(reviewer):
    review = reviewer.review("As a member, I want to:\n* Renew a loan\n** by phone too\n* Reserve a book")
    assert (get_findings(review, "well_formed"), get_findings(review, "atomic")) == ([], [(False, ())])


def test_vague_word_before_the_requirement_is_ignored(reviewer):
    remark = "\n\nThis is useful at the desk, where the slip should be printed {}." + CRITERIA
    assert "ambiguous" not in reviewer.get_finding_quotes(build_story("to renew a loan", rest=remark.format("twice")))
    assert (
        reviewer.get_finding_quotes(build_story("to renew a loan", rest=remark.format("quickly")))["ambiguous"]
        == "quickly"
    )


def test_story_sentence_as_only_criterion_is_reported(reviewer):
    review = reviewer.review("h2. Acceptance criteria\n" + build_story("to renew a loan", rest=""), title="Renewal")
    assert [finding.check for finding in review.findings] == ["missing_criteria"]
    assert "story itself" in review.findings[0].message


def test_work_that_can_only_start_later_is_dependent(reviewer):
    waits = "We can only start this once the new catalogue is finished"
    assert (
        reviewer.get_finding_quotes(build_story("to renew a loan", rest=f"\n\n{waits}.{CRITERIA}"))["dependent"]
        == waits
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (
            build_story("to import author records from the union file"),
            build_story("to export the author data as a union file"),
        ),
        (
            build_story("to load lists that were made by Calibre"),
            build_story("to load lists that were made by Zotero Desktop"),
        ),
        (
            build_story("to share a reading list", benefit="my class can see the list"),
            build_story("to share a reading list", benefit="the list is printed in the newsletter"),
        ),
    ],
)
def test_another_action_name_or_aim_is_no_duplicate(reviewer, one, other):
    assert not reviewer.review(one, others=[other]).worth_a_comment


@pytest.mark.parametrize("benefit", ["I can (re-)read it", "so that I can read", "I can read, for example"])
def test_ordinary_wording_of_a_benefit_is_no_extra_detail(reviewer, benefit):
    assert "minimal" not in reviewer.get_finding_quotes(build_story("to renew a loan", benefit=benefit))


@pytest.mark.parametrize("placeholder", ["TBD", "see the mockup", "ask Mia", "same as LIB-9", "Case ..."])
def test_a_placeholder_is_no_criterion(reviewer, placeholder):
    review = reviewer.review(build_story("to renew a loan", rest=f"\n\nAC:\n* {placeholder}"))
    assert review.verdict["T"] == "not met"


def test_a_competent_ticket_needs_no_template(reviewer):
    text = "Slips fade in the sun.\n\nAC:\n* Slips are numbered to better trace a reprint"
    assert not reviewer.review(text, title="Number the slips").worth_a_comment


def test_a_defect_of_most_of_the_backlog_is_reported_once_and_earns_no_comment(reviewer):
    others = [build_story(f"to shelve {letter * 3} items", rest="") for letter in "bcdfghjklm"]
    text = build_story("to renew a loan", rest="")
    review = reviewer.review(text, others=others)
    assert (review.worth_a_comment, review.verdict["T"]) == (False, "not met")
    assert reviewer.review(text, others=others[:2]).worth_a_comment
    assert "Across the backlog: no criteria" in to_text(build_backlog_summary([(reviewer.create_ticket(text), review)]))
