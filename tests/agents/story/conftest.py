from dataclasses import replace

import pytest

from agents.story.backlog import Backlog
from agents.story.review import StoryContext, review_story
from config.story import StorySettings
from connectors.markup.body import read_body
from connectors.markup.markdown import read_markdown
from connectors.markup.revise import apply_edits
from connectors.records import Ticket

RULES = """# Lending rules

## Renewals
A member may renew a loan at most 3 times. A loan that another member has reserved cannot be renewed.

## Accounts
A password must have at least 12 characters.

## Rooms
A study room is booked for at most 2 hours.
"""


class ReviewHarness:
    """Reviews stories that are written in Jira's wiki markup."""

    rules = replace(read_markdown(RULES), id="41", title="Lending rules", url="https://wiki.example.org/pages/41")

    def __init__(self, embedder):
        self.embedder = embedder

    def create_ticket(self, text, key="LIB-1", **fields):
        return Ticket(key, description=read_body(text), **fields)

    def review(self, text, *, others=(), model=None, dismissed=(), settings=None, context=None, **fields):
        ticket = self.create_ticket(text, **fields)
        backlog = Backlog(
            [ticket, *(self.create_ticket(other_text, f"LIB-{number}") for number, other_text in enumerate(others, 2))],
            self.embedder,
        )
        story_context = StoryContext(backlog, **(context or {}))
        return review_story(ticket, story_context, StorySettings(**(settings or {})), model, frozenset(dismissed))

    def get_finding_quotes(self, text, **options):
        return {finding.check: finding.quote for finding in self.review(text, **options).findings}

    def apply_rewrite(self, text, review):
        return apply_edits(text, review.rewrite.edits, adf=False)


@pytest.fixture
def reviewer(embedder):
    return ReviewHarness(embedder)
