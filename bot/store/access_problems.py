"""Stores access and read failures, for retries, `doctor`, the console and the metrics."""

import time
from typing import Literal

from sqlalchemy import delete, select

from bot.store.database import Database
from bot.store.tables import AccessProblemRow, ContainerRow, IssueRow, SourceRow
from config.settings import Settings

ProblemKind = Literal["unknown", "unreadable"]

# A brief outage leaves comments untouched. After this long, a restriction may have been set unnoticed.
UNKNOWN_GRACE_SECONDS = 3600
IS_OVERDUE = (AccessProblemRow.kind == "unknown") & (
    AccessProblemRow.last_seen - AccessProblemRow.first_seen >= UNKNOWN_GRACE_SECONDS
)


def record_problem(database: Database, subject: str, kind: ProblemKind, reason: str) -> None:
    """Insert or update the problem of `subject`. `reason` must not contain page or ticket content."""
    with database.begin_transaction() as session:
        row = session.merge(AccessProblemRow(subject=subject, kind=kind, reason=reason, last_seen=time.time()))
        row.first_seen = row.first_seen or row.last_seen


def clear_problem(database: Database, subject: str, kind: ProblemKind) -> bool:
    """Delete the problem of `subject` and `kind`, and return whether it existed."""
    if database.unfiltered.get(AccessProblemRow, (subject, kind)) is None:
        return False
    database.execute(delete(AccessProblemRow).filter_by(subject=subject, kind=kind))
    return True


def has_lasting_problem(database: Database) -> bool:
    """Return whether access to anything has been unknown on more than one attempt."""
    is_repeated = AccessProblemRow.last_seen > AccessProblemRow.first_seen
    return bool(database.fetch_first(select(AccessProblemRow.subject).filter_by(kind="unknown").where(is_repeated)))


def set_read_errors(database: Database, subject: str, errors: list[str]) -> None:
    if errors:
        record_problem(database, subject, "unreadable", " ".join(errors))
    else:
        clear_problem(database, subject, "unreadable")


def list_problems(database: Database, limit: int) -> list[tuple[str, AccessProblemRow]]:
    """Return (display name, problem) pairs: sites first, since they explain the others, then the oldest."""
    order = (AccessProblemRow.subject.contains(":"), AccessProblemRow.kind, AccessProblemRow.first_seen)
    problems = database.fetch_all(select(AccessProblemRow).order_by(*order).limit(limit))
    return [(_get_display_name(database, problem.subject), problem) for problem in problems]


def count_hidden(database: Database) -> dict[str, int]:
    count = database.unfiltered.count
    return {
        "ticket": count(select(IssueRow.id).where(IssueRow.hidden_since > 0)),
        "page": count(select(SourceRow.id).where(SourceRow.hidden_since > 0, SourceRow.kind == "page")),
    }


def list_hidden_containers(database: Database, settings: Settings) -> list[ContainerRow]:
    """Return the paired projects and spaces that their site no longer shows."""
    paired = {("project", pairing.project) for pairing in settings.pairings} | {
        ("space", key) for key in settings.spaces
    }
    hidden_rows = database.fetch_all(select(ContainerRow).where(ContainerRow.hidden_since > 0))
    return [row for row in hidden_rows if (row.kind, row.key) in paired]


def _get_display_name(database: Database, subject: str) -> str:
    kind, _, name = subject.partition(":")
    if kind == "tests":
        return f"Test management of {name}"
    issue = database.unfiltered.get(IssueRow, name) if kind in ("issue", "test") else None
    return issue.key if issue else f"{kind.capitalize()} {name}".strip()
