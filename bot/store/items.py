"""Stores tickets and tests for the agents."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from bot.store.database import compute_digest
from bot.store.tables import ItemRow
from connectors.records import TestCase, Ticket


def build_issue_item(project: str, issue_id: str, ticket: Ticket, test: TestCase | None, secured: bool) -> ItemRow:
    return ItemRow(
        project=project,
        id=ticket.key,
        origin=f"issue:{issue_id}",
        issue_id=issue_id,
        secured=secured,
        digest=compute_digest(ticket, test, secured),
        ticket=ticket,
        test=test,
    )


def replace_tests(
    session: Session, project: str, origin: str, tests: Iterable[TestCase], *, issue_id: str = "", page_id: str = ""
) -> None:
    """Replace the tests of `project` and `origin` with `tests`."""
    session.execute(delete(ItemRow).where(ItemRow.project == project, ItemRow.origin == origin))
    if not (tests := list(tests)):
        return
    existing_ids = set(session.scalars(select(ItemRow.id).where(ItemRow.project == project)))
    for test in tests:
        # Two tables may both have a "TC-1", and an export repeats the keys of issues.
        has_conflict = test.id in existing_ids or test.id.startswith(f"{project}-")
        unique_test = replace(test, id=f"{test.id} ({compute_digest(origin)[:4]})") if has_conflict else test
        session.merge(
            ItemRow(
                project=project,
                id=unique_test.id,
                origin=origin,
                issue_id=issue_id,
                page_id=page_id,
                digest=compute_digest(unique_test),
                test=unique_test,
            )
        )


def get_generated_origin(issue_id: str) -> str:
    """Return the origin of the scenarios that the `tests` command generated for `issue_id`."""
    return f"generated:{issue_id}"


def get_original_key(test_id: str) -> str:
    """Return `test_id` without the suffix that `replace_tests` adds to conflicting ids."""
    return test_id.rpartition(" (")[0] or test_id
