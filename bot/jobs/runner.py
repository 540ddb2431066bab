"""Runs one job and records its result. This is the boundary at which all exceptions are caught."""

import logging
import time
import traceback
from collections.abc import Callable

from sqlalchemy import update
from sqlalchemy.orm.exc import StaleDataError

from bot.core.job_context import JobContext, StaleStateError
from bot.core.logs import event_id
from bot.core.services import Services
from bot.jobs import page, ticket
from bot.services import maintenance, polling, sync, tool_sync, tracing
from bot.store.tables import JobRow
from config.errors import InputError, ServiceUnavailableError
from connectors.atlassian.errors import SiteError, SiteUnavailableError

HANDLERS: dict[str, Callable[[JobContext, str], None]] = {
    "ticket": ticket.handle_ticket,
    "page": page.handle_page,
    "trace": tracing.update_trace_links,
    "poll": polling.run_poll,
    "sync": sync.run_sync,
    "tests": tool_sync.sync_tests,
    "index": maintenance.repair_index,
    "clean": maintenance.delete_expired_rows,
}
# With the default initial backoff of 5 s, the last attempt runs about 90 minutes after the first.
MAX_ATTEMPTS = 11

log = logging.getLogger(__name__)


def run_job(services: Services, job_id: int) -> None:
    job = services.database.get(JobRow, job_id)
    if job is None or job.state in ("done", "failed", "retried"):
        return
    event_id.set(job.id)
    context = JobContext(services)
    started = time.monotonic()
    try:
        HANDLERS[job.kind](context, job.item)
    except (StaleStateError, StaleDataError):
        record_failure(services, job, "Something changed while the job ran.", context)
    except Exception as error:  # noqa: BLE001
        retry_after = error.retry_after if isinstance(error, SiteUnavailableError | ServiceUnavailableError) else None
        record_failure(services, job, _describe_error(error), context, retry_after or 0)
    else:
        _record_attempt(services, job, context, state="done", outcome=" ".join(context.notes) or "Nothing to do.")
        # A successful run supersedes the item's earlier failed jobs.
        is_earlier_failure = (
            (JobRow.kind == job.kind) & (JobRow.item == job.item) & (JobRow.state == "failed") & (JobRow.id < job.id)
        )
        services.database.execute(update(JobRow).where(is_earlier_failure).values(state="retried"))
        log.info("%s %s done in %.2f s", job.kind, job.item, time.monotonic() - started)


def record_failure(
    services: Services, job: JobRow, reason: str, context: JobContext | None = None, retry_after: float = 0
) -> None:
    log.warning("%s %s failed on attempt %d: %s", job.kind, job.item, job.attempts + 1, reason)
    state = "failed" if job.attempts + 1 >= MAX_ATTEMPTS else "later"
    due = time.time() + max(retry_after, services.settings.retry_seconds * 2**job.attempts)
    _record_attempt(services, job, context or JobContext(services), state=state, outcome=reason, due=due)


def _record_attempt(services: Services, job: JobRow, context: JobContext, **values: object) -> None:
    services.database.execute(
        update(JobRow)
        .where(JobRow.id == job.id, JobRow.attempts == job.attempts)
        .values(
            attempts=job.attempts + 1,
            finished=time.time(),
            tokens=job.tokens + context.token_count,
            subject=context.subject or job.subject,
            **values,
        )
    )


def _describe_error(error: Exception) -> str:
    if isinstance(error, SiteError | InputError | ServiceUnavailableError):
        return str(error)
    # Other exceptions' messages may contain page text or secrets, so only the stack locations are reported.
    locations = (
        f"{frame.filename.rpartition('/')[2]}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)
    )
    return f"Unexpected {type(error).__name__} at {' > '.join(locations)}"
