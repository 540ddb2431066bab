"""Data types of an impact assessment."""

from dataclasses import dataclass
from typing import Literal

from agents.diff.records import Change, IgnoredEdit
from connectors.records import TestCase, TextEdit

UpdateAction = Literal["modify", "add", "remove", "review"]
# "high": a proposal, which has wording or a removal. "low": a suspect, which a person has to check.
Confidence = Literal["high", "low"]


@dataclass(frozen=True, slots=True)
class Impact:
    """The effect of one change on one ticket."""

    ticket: str
    change: str
    quote: str
    why: str
    edits: tuple[TextEdit, ...] = ()  # if several changes affect a ticket, its first impact holds all edits
    by_model: bool = False
    confidence: Confidence = "high"
    report_only: bool = False  # a suspect that is too uncertain for an alert
    assumption: str = ""  # what the wording assumes beyond the specification; `apply` writes it only if named
    expected_digest: str = ""  # `compute_item_digest` of the ticket after `edits`, if they leave nothing to check


@dataclass(frozen=True, slots=True)
class TestUpdate:
    """The combined effect of an edit on one test."""

    __test__ = False  # not a pytest class

    action: UpdateAction
    test: str  # empty for a test to add
    change: str  # the first of `changes`
    before: TestCase | None
    after: TestCase | None  # None for `remove` and `review`
    why: str
    edits: tuple[TextEdit, ...] = ()  # empty if steps are added or removed, which text edits cannot express
    sibling: str = ""  # id of the test used as the template of an added test
    changes: tuple[str, ...] = ()
    draft: bool = False  # the wording is incomplete or has an assumption, and needs a tester's review
    by_model: bool = False
    confidence: Confidence = "high"
    quote: str = ""  # these four are as in `Impact`
    report_only: bool = False
    assumption: str = ""
    expected_digest: str = ""

    @property
    def change_ids(self) -> tuple[str, ...]:
        """The distinct ids of `change` and `changes`."""
        return tuple(dict.fromkeys((self.change, *self.changes)))

    @property
    def text(self) -> str:
        """The text of the proposed test, or of the current test for `remove` and `review`."""
        test = self.after or self.before
        return test.text if test else ""


@dataclass(frozen=True, slots=True)
class WithdrawnFinding:
    """A finding of code that the model overruled. It has no item text, so storing it discloses nothing."""

    item: str
    change: str
    confidence: Confidence


@dataclass(frozen=True, slots=True)
class ResolvedFinding:
    """A finding that was dealt with while the rest of its alert stayed active."""

    item: str  # empty for a test to add
    change: Change


@dataclass(frozen=True, slots=True)
class Assessment:
    changes: tuple[Change, ...] = ()
    impacts: tuple[Impact, ...] = ()
    test_updates: tuple[TestUpdate, ...] = ()
    gaps: tuple[Change, ...] = ()  # new text or values for which no covering ticket or test was found
    to_review: tuple[Change, ...] = ()  # rewordings and image changes whose meaning was not judged
    notes: tuple[str, ...] = ()
    model_pending: bool = False
    ignored: tuple[IgnoredEdit, ...] = ()
    same_meaning: tuple[str, ...] = ()  # ids of the changes that the model judged to keep the meaning
    withdrawn: tuple[WithdrawnFinding, ...] = ()
    context_items: tuple[str, ...] = ()  # keys of the items that the model read when it wrote the wording
    by_model: bool = False
    # The bot sets these two in a source's outcome, which stores no findings.
    is_revert: bool = False
    suspected_changes: tuple[tuple[str, str], ...] = ()  # (item key, change id) of the suspects without an alert
    # It sets these two in an alert.
    resolved: tuple[ResolvedFinding, ...] = ()
    changes_revision: int = 0  # the revision of `changes`, if a later one withdrew the alert

    @property
    def change_ids_without_findings(self) -> set[str]:
        """The changes that have no proposal or suspect, except those in `same_meaning`."""
        found_ids = {impact.change for impact in self.impacts}
        found_ids.update(change_id for update in self.test_updates for change_id in update.change_ids)
        return {change.id for change in self.changes}.difference(found_ids, self.same_meaning)

    @property
    def unalerted_suspects(self) -> list[str]:
        return list(dict.fromkeys(key for key, _ in self.suspected_changes))
