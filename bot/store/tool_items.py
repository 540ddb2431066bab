"""Derives items from the stored tests of a test management tool.

A Zephyr test is an item of its own. An Xray Cloud test adds its steps to the item of its Jira issue.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import false, select
from sqlalchemy.orm import Session

from bot.store.database import compute_digest
from bot.store.tables import IssueRow, ItemRow, ToolTestRow
from bot.store.visibility import TOOL_ORIGIN_PREFIX
from connectors.files.embedded_tests import convert_ticket_to_test
from connectors.records import Step, TestCase
from connectors.test_management.records import ToolTest
from connectors.test_management.rich_text import read_markup

# Neither text has a key: that could name a secured issue, and its digits would count as test data.
CALL_STEP = Step("Call another test")
SHARED_PRECONDITION_PREFIX = "Shared precondition: "
# The entry of `TestCase.extra` that has the keys of the quoted shared preconditions.
SHARED_KEYS_COLUMN = "Shared preconditions"


class ReferencedIssues:
    """The visible issues that `records` cover or use as shared preconditions, read with one query."""

    def __init__(self, session: Session, records: Sequence[ToolTest]) -> None:
        ids = {id for record in records for id in record.covered_issue_ids}
        keys = {entry.key for record in records for entry in record.shared_preconditions}
        query = select(IssueRow.project, IssueRow.id, IssueRow.key, IssueRow.secured).filter_by(hidden_since=None)
        rows = session.execute(query.where(IssueRow.id.in_(ids) | (IssueRow.key.in_(keys) if keys else false()))).all()
        self._keys = {(row.project, row.id): row.key for row in rows}
        self._unsecured_keys = {(row.project, row.key) for row in rows if not row.secured}

    def convert_record(self, project: str, record: ToolTest) -> TestCase:
        covered_keys = {id: key for id in record.covered_issue_ids if (key := self._keys.get((project, id)))}
        test = record.to_test_case(covered_keys)
        if record.kind == "steps":
            pairs = zip(record.steps, test.steps, strict=True)
            test = replace(test, steps=tuple(CALL_STEP if raw.called_test else step for raw, step in pairs))
        if not (definitions := {entry.key: entry.definition for entry in record.shared_preconditions}):
            return test
        keys = sorted(key for key in definitions if (project, key) in self._unsecured_keys)
        lines = (SHARED_PRECONDITION_PREFIX + read_markup(definitions[key], record.markup).text for key in keys)
        extra = ((SHARED_KEYS_COLUMN, " ".join(keys)),) if keys else ()
        return replace(test, precondition="\n".join(lines), extra=extra)


def is_issue_test(record: ToolTest) -> bool:
    return record.tool != "zephyr-cloud"


def get_item_origin(record: ToolTest) -> str:
    return f"issue:{record.id}" if is_issue_test(record) else TOOL_ORIGIN_PREFIX + record.id


def build_tool_item(project: str, record: ToolTest, issues: ReferencedIssues) -> ItemRow:
    test = issues.convert_record(project, record)
    return ItemRow(
        project=project, id=record.key, origin=get_item_origin(record), digest=compute_digest(test), test=test
    )


def merge_tool_steps(session: Session, item: ItemRow) -> None:
    """Add the tool's stored steps to the issue's `item`. `session` must be the transaction that stores `item`."""
    row = session.get(ToolTestRow, item.issue_id, with_for_update=True)
    if row and row.record:
        add_tool_steps(item, row, ReferencedIssues(session, [row.record]))


def add_tool_steps(item: ItemRow, row: ToolTestRow, issues: ReferencedIssues) -> None:
    # A test that Xray no longer lists keeps its last steps for as long as Jira shows it as a test.
    if not (row.record and item.ticket) or (row.hidden_since and not item.test):
        return
    described, tool_test = convert_ticket_to_test(item.ticket), issues.convert_record(item.project, row.record)
    item.test = replace(
        described,
        precondition="\n".join(filter(None, (described.precondition, tool_test.precondition))),
        steps=tool_test.steps or described.steps,
        verifies=tuple(dict.fromkeys((*described.verifies, *tool_test.verifies))),
        references=tuple(dict.fromkeys((*described.references, *tool_test.references))),
        extra=(*described.extra, *tool_test.extra),
    )
    item.digest = compute_digest(item.ticket, item.test, item.secured)


def list_quoted_preconditions(test: TestCase) -> list[str]:
    """Return the issue keys of the shared preconditions whose definitions are in `test`."""
    return dict(test.extra).get(SHARED_KEYS_COLUMN, "").split()
