"""Records failed access checks, and resumes blocked jobs when access is known again."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from bot.core.services import Services
from bot.store.access_problems import clear_problem, record_problem
from bot.store.tables import CitationRow, IssueRow, JobRow
from connectors.atlassian.errors import SiteError

# Citations outlive a ticket that is hidden or purged, since it may return with its comments.
VISIBLE_TICKET_TARGETS = select("issue:" + IssueRow.id)


@contextmanager
def track_access(services: Services, subject: str) -> Iterator[None]:
    """Mark access to `subject` as unknown on a SiteError. On success, clear the mark and retry the blocked jobs."""
    try:
        yield
    except SiteError as error:
        record_problem(services.database, subject, "unknown", str(error))
        raise
    if not clear_problem(services.database, subject, "unknown"):
        return
    for job_id in services.database.fetch_all(select(JobRow.id).where(JobRow.state == "failed")):
        services.inbox.retry(job_id)
    if subject.startswith(("page:", "issue:")):
        queue_citing_tickets(services, subject)
    else:
        services.inbox.add("sync", cause="access is back")


def queue_citing_tickets(services: Services, cited: str) -> None:
    """Queue each ticket that cites the page or issue `cited`, so that its comments are retracted or restored."""
    targets = select(CitationRow.target).where(
        CitationRow.cited == cited, CitationRow.target.in_(VISIBLE_TICKET_TARGETS)
    )
    issue_ids = {target.removeprefix("issue:") for target in services.database.fetch_all(targets)}
    services.inbox.add("ticket", issue_ids, cause="a source of its comments changed")
