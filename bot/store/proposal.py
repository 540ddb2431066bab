"""The stored text edits and tests that the `apply` command writes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from agents.story.results import ProposedEdit, Rewrite, order_edits
from agents.text.digests import compute_short_id
from connectors.records import NewTicket, TestCase, TextEdit
from connectors.test_management.records import ToolTest

# Confirms all drafts and assumptions of an alert, or of a set of scenarios.
ASSUMPTION_ID = "a1"


@dataclass(frozen=True, slots=True)
class ProposedTest:
    """A test to update or create in the test management tool. Its credentials are masked."""

    after: TestCase
    before: TestCase | None = None  # None for a test to create
    tool_id: str = ""
    assumption_id: str = ""  # if set, it is written only if the command names this id


@dataclass(frozen=True, slots=True)
class TestWrite:
    """The write of one test by one `apply`. A "refused" write changed nothing; a "failed" one may be partly done."""

    __test__ = False  # not a pytest class

    name: str  # the key, or the title of a test that is not created yet
    url: str = ""
    state: Literal["planned", "started", "written", "refused", "failed"] = "planned"
    reason: str = ""
    original: ToolTest | None = None
    target: ToolTest | None = None
    new_test: TestCase | None = None
    story_id: str = ""  # the issue that `new_test` covers


@dataclass(frozen=True, slots=True)
class Proposal:
    id: str
    edits: tuple[TextEdit, ...]
    basis: str  # digest of the ticket's text that the edits were made for
    tickets: tuple[NewTicket, ...] = ()  # each is created only if `apply` names its id
    assumptions: tuple[ProposedEdit, ...] = ()  # written only if the command names their ids
    tests: tuple[ProposedTest, ...] = ()
    sources_digest: str = ""  # of the page revisions that scenarios were written from

    @property
    def assumption_ids(self) -> list[str]:
        ids = [*(assumption.id for assumption in self.assumptions), *(test.assumption_id for test in self.tests)]
        return list(dict.fromkeys(filter(None, ids)))

    def select_edits(self, assumption_ids: Collection[str]) -> tuple[TextEdit, ...]:
        """Return `edits` and the edits of the named assumptions, in the order of application."""
        named_edits = [assumption.edit for assumption in self.assumptions if assumption.id in assumption_ids]
        # `order_edits` reverses the inserts, so the inner call restores their reading order.
        return order_edits([*order_edits(self.edits), *named_edits]) if named_edits else self.edits


def build_proposal(edits: Iterable[TextEdit], basis: str) -> Proposal | None:
    unique_edits = tuple(dict.fromkeys(edits))
    return Proposal(compute_short_id("p", unique_edits, basis), unique_edits, basis) if unique_edits else None


def add_tests(proposal: Proposal | None, tests: tuple[ProposedTest, ...], basis: str) -> Proposal | None:
    if not tests:
        return proposal
    proposal = proposal or Proposal("", (), basis)
    return replace(proposal, id=compute_short_id("p", proposal.id, tests, basis), tests=tests)


def build_rewrite_proposal(rewrite: Rewrite, basis: str) -> Proposal | None:
    tickets = tuple(NewTicket(story.id, story.title, story.sentence, story.criteria) for story in rewrite.split_stories)
    if not (rewrite.assumptions or tickets):
        return build_proposal(rewrite.edits, basis)
    assumed_edits = [assumption.edit for assumption in rewrite.assumptions]
    proposal_id = compute_short_id("p", rewrite.edits, basis, assumed_edits, tickets)
    return Proposal(proposal_id, rewrite.edits, basis, tickets, rewrite.assumptions)
