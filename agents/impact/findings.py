"""The internal result for one item, and its conversion to the public records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from agents.diff import Change
from agents.impact.item_fields import (
    ItemField,
    apply_wording,
    compute_item_digest,
    compute_texts_digest,
    list_fields,
)
from agents.impact.records import Confidence, Impact, TestUpdate, UpdateAction
from agents.text.credentials import MASK
from connectors.records import Step, TestCase, TextEdit, Ticket

MAX_SUSPECT_LINES = 3  # per item and change


@dataclass(frozen=True, slots=True)
class Cause:
    change: Change
    quote: str  # the item's words that `change` concerns
    why: str
    is_handled: bool = False  # the finding's wording or removal deals with `change`


@dataclass(frozen=True, slots=True)
class Finding:
    """The effect of all changes on one item. Without a handled cause it is a suspect."""

    item: Ticket | TestCase
    causes: tuple[Cause, ...]
    wording: Mapping[ItemField, str] = field(default_factory=dict)  # an empty text deletes the field
    insertions: Mapping[ItemField, tuple[str, ...]] = field(default_factory=dict)  # tickets: new lines after a field
    new_steps: tuple[Step, ...] = ()
    is_obsolete: bool = False  # tests only
    report_only: bool = False
    by_model: bool = False
    assumption: str = ""

    @property
    def confidence(self) -> Confidence:
        return "high" if any(cause.is_handled for cause in self.causes) else "low"

    @property
    def is_complete(self) -> bool:
        return all(cause.is_handled for cause in self.causes) and not self.assumption


@dataclass(frozen=True, slots=True)
class NewTest:
    change: Change
    test: TestCase
    why: str
    sibling: str = ""
    is_draft: bool = False
    by_model: bool = False
    assumption: str = ""


def limit_suspects(causes: Iterable[Cause]) -> tuple[Cause, ...]:
    """Return all handled `causes`, and of the others the first MAX_SUSPECT_LINES distinct quotes of each change."""
    kept = []
    quotes_by_change: defaultdict[str, set[str]] = defaultdict(set)
    for cause in causes:
        quotes = quotes_by_change[cause.change.id]
        if cause.is_handled:
            kept.append(cause)
        elif len(quotes) < MAX_SUSPECT_LINES and cause.quote not in quotes:
            kept.append(cause)
            quotes.add(cause.quote)
    return tuple(kept)


def list_edited_lines(finding: Finding) -> list[str]:
    """Return the lines of the item after the proposal."""
    if isinstance(finding.item, TestCase):
        return build_edited_test(finding.item, finding).text.splitlines()
    lines = (
        line
        for item_field in list_fields(finding.item)
        for line in (finding.wording.get(item_field, item_field.text), *finding.insertions.get(item_field, ()))
    )
    return list(filter(None, lines))


def build_edited_test(test: TestCase, finding: Finding) -> TestCase:
    edited = apply_wording(test, finding.wording)
    return replace(edited, steps=edited.steps + finding.new_steps)


def build_ticket_impacts(ticket: Ticket, finding: Finding) -> Iterator[Impact]:
    edits = _build_text_edits(finding)
    digest = compute_texts_digest(list_edited_lines(finding)) if edits and finding.is_complete else ""
    for index, cause in enumerate(sorted(finding.causes, key=lambda cause: not cause.is_handled)):
        yield Impact(
            ticket.key,
            cause.change.id,
            cause.quote,
            cause.why,
            edits if index == 0 else (),
            finding.by_model,
            "high" if cause.is_handled and edits else "low",
            finding.report_only,
            finding.assumption if index == 0 else "",
            digest,
        )


def build_test_update(test: TestCase, finding: Finding) -> TestUpdate:
    after = build_edited_test(test, finding)
    action: UpdateAction = "remove" if finding.is_obsolete else "modify" if finding.confidence == "high" else "review"
    is_modified = action == "modify"
    has_same_cells = not finding.new_steps and all(finding.wording.values())
    change_ids = tuple(cause.change.id for cause in finding.causes)
    return TestUpdate(
        action,
        test.id,
        change_ids[0],
        test,
        after if is_modified else None,
        " ".join(dict.fromkeys(cause.why for cause in finding.causes)),
        _build_text_edits(finding) if is_modified and has_same_cells else (),
        changes=change_ids,
        draft=is_modified and not finding.is_complete,
        by_model=finding.by_model,
        confidence=finding.confidence,
        quote=finding.causes[0].quote,
        report_only=finding.report_only,
        assumption=finding.assumption,
        expected_digest=compute_item_digest(after) if is_modified and finding.is_complete else "",
    )


def build_test_addition(new_test: NewTest) -> TestUpdate:
    return TestUpdate(
        "add",
        "",
        new_test.change.id,
        None,
        new_test.test,
        new_test.why,
        sibling=new_test.sibling,
        changes=(new_test.change.id,),
        draft=new_test.is_draft or bool(new_test.assumption),
        by_model=new_test.by_model,
        assumption=new_test.assumption,
    )


def pair_changed_lines(old_text: str, new_text: str) -> list[tuple[str, str]]:
    """Pair by line, since an edit cannot span blocks. Texts with different line counts are one pair."""
    old_lines, new_lines = old_text.split("\n"), new_text.split("\n")
    pairs = zip(old_lines, new_lines, strict=True) if len(old_lines) == len(new_lines) else [(old_text, new_text)]
    return [(old, new) for old, new in pairs if old != new]


def _build_text_edits(finding: Finding) -> tuple[TextEdit, ...]:
    """Return no edits if any has a credential: a masked edit cannot match, and a partial proposal is wrong."""
    # Edits are applied in order, and a replacement changes the line that anchors an insertion.
    edits = [
        TextEdit(_get_jira_field(item_field), "insert", item_field.text, line)
        for item_field, lines in finding.insertions.items()
        for line in reversed(lines)
    ]
    replacements = []
    for item_field, text in finding.wording.items():
        pairs = pair_changed_lines(item_field.text, text)
        replacements += [TextEdit(_get_jira_field(item_field), "replace", old, new) for old, new in pairs]
    # "9 books" -> "10 books" precedes "8 books" -> "9 books", after which it would be ambiguous.
    old_texts = {edit.before for edit in replacements}
    edits += sorted(replacements, key=lambda edit: edit.after in old_texts)
    is_safe = not any(MASK in edit.before + edit.after for edit in edits)
    return tuple(dict.fromkeys(edits)) if is_safe else ()


def _get_jira_field(item_field: ItemField) -> Literal["title", "description", "criteria"]:
    return "title" if item_field.name == "title" else "criteria" if item_field.name == "criteria" else "description"
