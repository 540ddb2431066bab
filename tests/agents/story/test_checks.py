import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from agents.story.backlog import Backlog
from agents.story.results import Review
from agents.story.review import StoryContext, is_story, review_story
from bot.messages.review import build_review_message
from config.story import StorySettings
from connectors.markup.body import read_body
from connectors.records import Ticket, TicketLink

CRITERIA = "\n\nAcceptance criteria:\n* The due date moves by the loan period\n* A reserved book is refused"
SENTENCE = "As a member, I want to renew a loan, so that I avoid a fine."


def build_story(need, rest=CRITERIA):
    return f"As a member, I want {need}, so that I avoid a fine.{rest}"


@pytest.mark.parametrize(
    "text",
    [
        SENTENCE + CRITERIA,
        "As a member\nI want to renew a loan\nso that I avoid a fine" + CRITERIA,
        "In order to avoid a fine, as a member, I want to renew a loan." + CRITERIA,
        SENTENCE + "\n\nGiven a loan\nWhen I renew it\nThen the due date moves",
        build_story("to switch between the list and the shelf view"),
        build_story("to accept the terms and conditions"),
        SENTENCE + CRITERIA + "\n* It depends on ISO-2108 numbers",
    ],
)
def test_a_good_story_has_no_findings(reviewer, text):
    review = reviewer.review(text, title="Renewal")
    assert (review.findings, review.rewrite, review.worth_a_comment) == ((), None, False)
    assert set(review.verdict.values()) == {"not assessed"}


@pytest.mark.parametrize(
    ("text", "check", "quote"),
    [
        ("Renewal of loans" + CRITERIA, "well_formed", "Renewal of loans"),
        ("I want to renew a loan, so that I avoid a fine." + CRITERIA, "well_formed", "I want to renew"),
        (build_story("to renew a loan and cancel a reservation"), "atomic", "and cancel"),
        (build_story("to see my loans and fees"), "atomic", "loans and fees"),
        (build_story("to renew a loan (ask Mia for the sketch)"), "minimal", "(ask Mia for the sketch)"),
        (build_story("to renew a loan quickly"), "ambiguous", "quickly"),
        (f"{SENTENCE}\n\nToday it is not easy. It must be fast.{CRITERIA}", "ambiguous", "fast"),
        (build_story("a dropdown of my loans"), "solution", "dropdown"),
        ("As a member, I want to renew a loan." + CRITERIA, "missing_benefit", "to renew a loan"),
        (SENTENCE + "\n\nh3. Acceptance criteria\n* TBD", "missing_criteria", "As a member"),
        (SENTENCE + CRITERIA + "\n* The page is user-friendly", "unmeasurable", "user-friendly"),
        (build_story("to pay a fee", "\n\nAC:\n* The balance is zero"), "no_failure_case", "pay"),
        (SENTENCE + CRITERIA + "".join(f"\n* Shelf {name} is lit" for name in "ABCDEFGHIJ"), "too_big", "Shelf F"),
        (SENTENCE + " This depends on LIB-7." + CRITERIA, "dependent", "depends on LIB-7"),
    ],
)
def test_each_defect_yields_one_finding_with_its_quote(reviewer, text, check, quote):
    quotes = reviewer.get_finding_quotes(text, title="Renewal" * (check != "well_formed"))
    assert list(quotes) == [check]
    assert quote in quotes[check]


def test_only_an_open_blocker_is_a_dependency(reviewer):
    links = (TicketLink("is blocked by", "LIB-5"), TicketLink("is blocked by", "LIB-6", done=True))
    review = reviewer.review(SENTENCE + CRITERIA, links=(*links, TicketLink("blocks", "LIB-7")))
    assert (review.mentions, review.verdict["I"]) == (("LIB-5",), "not met")


def test_criteria_in_their_own_field_count(reviewer):
    table = read_body("||Case||Result||\n|reserved|refused|")
    assert reviewer.get_finding_quotes(SENTENCE, criteria_field=table) == {}


def test_story_sentence_may_be_in_the_title(reviewer):
    assert reviewer.get_finding_quotes(CRITERIA, title=SENTENCE) == {}


def test_bugs_and_subtasks_are_not_stories():
    tickets = [Ticket("A"), Ticket("B", type="story"), Ticket("C", type="Bug"), Ticket("D", subtask=True)]
    assert [is_story(ticket, StorySettings()) for ticket in tickets] == [True, True, False, False]


def test_settings_change_the_checks(reviewer):
    settings = {"allowed_words": ["quickly"], "vague_words": ["snappy"], "checks_off": ["missing_criteria"]}
    assert reviewer.get_finding_quotes(build_story("to quickly get a snappy list", ""), settings=settings) == {
        "ambiguous": "snappy"
    }
    with pytest.raises(ValidationError, match="once each"):
        StorySettings(template="As a {role}")


def test_a_team_can_have_its_own_template(reviewer):
    settings = {"template": "When {role}, I want to {need}, so I can {benefit}"}
    job = "When a book is due, I want to renew the loan, so I can finish it." + CRITERIA
    assert reviewer.get_finding_quotes(job, settings=settings) == {}
    assert reviewer.get_finding_quotes(SENTENCE + CRITERIA, settings=settings) == {"uniform": "As"}


def test_german_story_is_parsed_without_english_word_checks(reviewer):
    review = reviewer.review("Als Leserin möchte ich die Ausleihe fast immer verlängern, damit ich keine Gebühr zahle.")
    assert [finding.check for finding in review.findings] == ["missing_criteria"]
    assert (review.verdict["V"], review.verdict["E"]) == ("not assessed", "not assessed")


def test_dismissed_finding_stays_dismissed_after_another_edit(reviewer):
    (finding,) = reviewer.review(build_story("to renew a laon quickly")).findings
    assert not reviewer.review(build_story("to renew a loan quickly"), dismissed=[finding.id]).worth_a_comment
    assert reviewer.review(build_story("to renew a loan promptly"), dismissed=[finding.id]).worth_a_comment


def test_most_common_backlog_form_is_the_expected_form(reviewer):
    others = [build_story(f"to {need}", "") for need in ("reserve a book", "print a receipt", "rate a film")]
    review = reviewer.review("As a member, I would like to renew a loan in order to avoid a fine.", others=others)
    assert review.findings[-1].quote == "I would like"
    assert not review.rewrite.edits


@pytest.mark.parametrize(
    ("other", "checks"),
    [
        ("As a member, I want to be able to remove my reservations, so that I avoid fines.", ["unique"]),
        ("As a member, I do not want to delete a reservation.", ["conflict"]),
        ("As a member, I want to create a reservation, so that I avoid a fine.", []),
        ("As a librarian, I want to delete a reservation, so that the shelf is free.", []),
    ],
)
def test_duplicates_and_opposites(reviewer, other, checks):
    assert list(reviewer.get_finding_quotes(build_story("to delete a reservation"), others=[other])) == checks


def test_paraphrased_duplicate_is_found(reviewer):
    other = build_story("to download my loans as a CSV file", "")
    assert list(reviewer.get_finding_quotes(build_story("to export my loans as CSV"), others=[other])) == ["unique"]


def test_stories_with_different_quantities_conflict(reviewer):
    story_text = build_story("to set a password", "\n\nAC:\n* A password has at least 8 characters")
    other = build_story("to join online", "\n\nAC:\n* The password has at least twelve characters")
    assert reviewer.get_finding_quotes(story_text, others=[other]) == {"conflict": "8"}
    assert reviewer.get_finding_quotes(story_text, others=[other.replace("twelve", "eight")]) == {}


def test_backlog_tracks_edits_and_isolates_projects(reviewer):
    ticket = reviewer.create_ticket(SENTENCE + CRITERIA)
    backlog = Backlog([ticket, reviewer.create_ticket(SENTENCE, "MUS-1", project="MUS")], None)

    def get_mentions():
        return review_story(ticket, StoryContext(backlog), StorySettings(), None).mentions

    assert get_mentions() == ()
    backlog.put(reviewer.create_ticket(SENTENCE, "LIB-2"))
    assert get_mentions() == ("LIB-2",)
    backlog.remove("LIB-2")
    assert get_mentions() == ()


PIECES = "As a|as|member|I want|to|so that|and|or|(|)|,|.|\n|\n* |AC:|Given|then|3 days|view|edit|/|fast|Als|é|\n\nh2. "


@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=25).map(" ".join), st.booleans())
def test_any_text_gives_a_review_that_can_be_stored_and_shown(text, in_title):
    ticket = Ticket("A-1", title=" ".join(text.split())) if in_title else Ticket("A-1", description=read_body(text))
    review = review_story(ticket, StoryContext(Backlog([ticket], None)), StorySettings(), None)
    adapter = TypeAdapter(Review)
    assert adapter.validate_json(adapter.dump_json(review)) == review
    assert build_review_message(review)


def test_an_unknown_check_in_the_settings_is_named_with_the_known_ones(storytrace, monkeypatch):
    monkeypatch.setenv("STORYTRACE_STORY__CHECKS_OFF", '["atomic", "vague"]')
    result = storytrace("review", "stories.csv")
    assert result.status == 2 and "no check 'vague'; the checks are ambiguous, atomic" in result.err
