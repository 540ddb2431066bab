import csv
import json
from pathlib import Path

from agents.epics.breakdown import break_down
from bot.reports.story_drafts import build_import_csv
from connectors.files.input_file import InputFile
from connectors.files.tickets import read_tickets
from connectors.markup.markdown import read_markdown
from connectors.records import Ticket
from tests.agents.epics.replies import STATUSES, build_reply
from tests.scripted_model import create_scripted_model, create_verified_model

SPEC = """## Loans
A member may borrow at most 8 books at a time.
## Reservations
A reserved book is kept at the desk for 5 days.
## Out of scope
- Home delivery of books.
## Test plan
Test each limit on both sides.
"""
LOAN = "As a member, I want to borrow books, at most 8 at a time."


def compute_breakdown(embedder, model):
    return break_down([read_markdown(SPEC)], [Ticket("LIB-1", "Loans", read_markdown(LOAN))], embedder, model)


def test_only_uncovered_requirements_are_drafted_and_only_verified_parts_are_kept(embedder):
    breakdown = compute_breakdown(embedder, create_verified_model(build_reply, statuses=STATUSES)[0])
    assert [(each.status, each.story) for each in breakdown.requirements] == [("covered", "LIB-1"), ("uncovered", "")]
    (draft,) = breakdown.drafts
    assert draft.criteria == ("The book is kept for 5 days.",) and "suits me" not in draft.text
    assert [each.in_sentence for each in draft.assumptions] == [True, False]
    assert draft.sources[0].quote == "A reserved book is kept at the desk for 5 days."


def test_a_story_that_exceeds_the_window_is_judged_in_fragments(embedder):
    story = Ticket("LIB-1", "Loans", read_markdown("The desk is open for members.\n\n" * 500 + LOAN))
    model = create_verified_model(build_reply, statuses=STATUSES)[0]
    breakdown = break_down([read_markdown(SPEC)], [story], embedder, model)
    assert [(each.status, each.story) for each in breakdown.requirements] == [("covered", "LIB-1"), ("uncovered", "")]


def test_a_model_that_fails_the_controls_gives_the_result_without_a_model(embedder):
    verdicts = [{"statement": number, "status": "uncovered"} for number in range(1, 8)]
    breakdown = compute_breakdown(embedder, create_scripted_model({"verdicts": verdicts})[0])
    assert breakdown.requirements == compute_breakdown(embedder, None).requirements
    assert not breakdown.drafts and "without the model" in breakdown.notes[0]


def test_the_import_file_reads_back_without_assumptions(embedder):
    drafts = compute_breakdown(embedder, create_verified_model(build_reply, statuses=STATUSES)[0]).drafts
    data = build_import_csv(drafts, "Story", "LIB-9")
    assert next(csv.DictReader(data.decode("utf-8-sig").splitlines()))["Summary"] == "Collect a reserved book"
    (ticket,) = read_tickets(InputFile("drafts.csv", data))
    assert "5 days" in ticket.text and "reminder" not in ticket.text and ticket.epic == "LIB-9"


def test_without_a_model_the_command_claims_no_coverage(storytrace):
    Path("spec.md").write_text(SPEC)
    Path("tickets.csv").write_text(f'Issue key,Summary,Description\nLIB-1,Loans,"{LOAN}"\n')
    result = json.loads(storytrace("stories", "spec.md", "--tickets", "tickets.csv", "--json").out)
    assert [each["status"] for each in result["requirements"]] == ["suspect", "unmatched"] and not result["stories"]
    assert "language model" in storytrace("stories", "spec.md", "--out", "drafts.csv").err


def test_the_document_title_does_not_make_one_story_similar_to_every_statement(embedder):
    document = read_markdown("# Library book loans for members\n## Rooms\n- projector on request\n")
    breakdown = break_down([document], [Ticket("LIB-1", "Loans", read_markdown(LOAN))], embedder, None)
    assert [each.status for each in breakdown.requirements] == ["unmatched"]


def test_no_credential_reaches_the_model_or_the_result(embedder):
    secret = "Tr0ub4dor&3x"
    model, chat = create_verified_model(build_reply, statuses=STATUSES)
    document = read_markdown(SPEC.replace("for 5 days", f"for 5 days under the password {secret}"))
    breakdown = break_down([document], [Ticket("LIB-1", f"Password: {secret}", read_markdown(LOAN))], embedder, model)
    assert breakdown.drafts and secret not in repr((chat.prompts, breakdown))
