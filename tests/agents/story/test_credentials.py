"""A credential reaches neither the model nor the output, and `apply` leaves its line unchanged."""

from dataclasses import replace
from pathlib import Path

import pytest

from agents.story.backlog import Backlog
from agents.story.review import StoryContext, review_story
from agents.text.credentials import MASK
from bot.store.proposal import build_rewrite_proposal
from config.story import StorySettings
from connectors.markup.markdown import read_markdown
from connectors.markup.revise import apply_edits
from tests.agents.story.scripted_team import ScriptedTeam, build_change, build_finding
from tests.scripted_model import create_scripted_model

SECRET = "Tr0ub4dor&3x"
SENTENCE = "As a member, I want to renew a loan, so that I avoid a fine."
SECRET_LINE = f"A loan is renewed with the password {SECRET} quickly"
VAGUE = {"findings": [build_finding("unmeasurable", "quickly")]}


def test_no_source_sends_a_credential_to_the_model(reviewer):
    table = f"\n||User||Password||\n|kim|{SECRET}|"
    ticket = reviewer.create_ticket(f"{SENTENCE}\n\nAC:\n* {SECRET_LINE}\n{table}", epic="LIB-3")
    neighbour = reviewer.create_ticket(f"{SENTENCE} Neighbour password: {SECRET}", "LIB-2")
    epic = reviewer.create_ticket(f"Epic password: {SECRET}", "LIB-3", type="Epic")
    page, vision = (
        replace(read_markdown(f"# Loans\n{name} password: {SECRET}"), id=name) for name in ("Page", "Vision")
    )
    context = StoryContext(Backlog([ticket, neighbour, epic], reviewer.embedder), [page], vision=[vision])
    model, chat = create_scripted_model(ScriptedTeam(owner=VAGUE, engineer={"changes": [build_change("It is shown")]}))
    review = review_story(ticket, context, StorySettings(), model)
    assert all(f"{name} password: {MASK}" in chat.prompts[0] for name in ("Neighbour", "Epic", "Page", "Vision"))
    assert review.rewrite and SECRET not in repr((chat.prompts, review))


@pytest.mark.parametrize("nested_prefix", ["*", "**"])
@pytest.mark.parametrize(
    "change",
    [
        build_change("A loan is renewed at once", line=4),
        build_change("", line=4),
        build_change("", line=3),
        build_change(f"The due date moves with the password {MASK}", line=3),
    ],
)
def test_apply_keeps_a_line_with_a_credential_and_writes_no_mask(reviewer, change, nested_prefix):
    text = f"{SENTENCE}\n\nAC:\n* The due date moves\n{nested_prefix} {SECRET_LINE}"
    engineer = {"changes": [change, build_change("A receipt is sent")]}
    review = reviewer.review(text, model=create_scripted_model(ScriptedTeam(owner=VAGUE, engineer=engineer))[0])
    proposal = build_rewrite_proposal(review.rewrite, "")
    applied = apply_edits(text, proposal.select_edits(proposal.assumption_ids), adf=False)
    assert SECRET_LINE in applied and "A receipt is sent" in applied and MASK not in applied


def test_the_command_prints_no_credential_of_a_ticket_or_a_document(storytrace):
    rule = "With the password {}, a member may renew a loan at most {} times."
    Path("rules.md").write_text(f"# Renewals\n\n{rule.format(SECRET, 3)}")
    Path("export.csv").write_text(f'Issue key,Summary\nLIB-1,"{rule.format(SECRET, 5)}"\n')
    for options in (["--json"], []):
        output = storytrace("review", "export.csv", "--docs", "rules.md", *options).out
        assert "3 times" in output and MASK in output and SECRET not in output
