"""The debouncing job inbox. An entry only marks an item as changed, so duplicates and reordering are harmless."""

import threading
import time
from collections.abc import Collection, Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import ColumnElement, Update, delete, func, insert, or_, select, update

from bot.store.database import Database
from bot.store.tables import JobRow

JobKind = Literal["ticket", "page", "trace", "poll", "sync", "tests", "index", "clean"]

BACKGROUND_KINDS = ("index", "trace")
# A continuously edited item is still processed after this delay.
MAX_DEBOUNCE_SECONDS = 600
# Only a bulk edit exceeds this rate.
OVERLOAD_EVENTS_PER_SECOND = 40


@dataclass
class _Batch:
    rows: list[dict[str, object]] = field(default_factory=list)
    stored: Future[None] = field(default_factory=Future)


class Inbox:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._batch = _Batch()
        self._batch_lock, self._write_lock = threading.Lock(), threading.Lock()

    def add(self, kind: JobKind, items: Iterable[str] = ("",), *, cause: str, debounce_seconds: float = 0) -> None:
        """Add an entry for each of `items`, due after `debounce_seconds`. A later entry for an item postpones it."""
        now = time.time()
        rows = [
            {"kind": kind, "item": item, "cause": cause, "received": now, "due": now + debounce_seconds}
            for item in items
        ]
        if not rows:
            return
        with self._batch_lock:
            batch = self._batch
            batch.rows += rows
        # Group commit: the first thread to take the lock writes the rows of all threads in the batch.
        with self._write_lock:
            if batch is self._batch:
                with self._batch_lock:
                    self._batch = _Batch()
                try:
                    self._database.insert(JobRow, batch.rows)
                    batch.stored.set_result(None)
                except Exception as error:  # noqa: BLE001
                    batch.stored.set_exception(error)
        batch.stored.result()

    def is_overloaded(self) -> bool:
        latest = select(JobRow.received).order_by(JobRow.id.desc()).offset(OVERLOAD_EVENTS_PER_SECOND)
        return (self._database.fetch_first(latest) or 0) > time.time() - 1

    def schedule(self, kind: JobKind, item: str, *, cause: str, delay_seconds: float) -> None:
        """Schedule a job for `item` after `delay_seconds`, without delaying the item's other events."""
        is_duplicate = (
            (JobRow.kind == kind) & (JobRow.item == item) & (JobRow.state == "later") & (JobRow.attempts == 0)
        )
        self._database.execute(
            delete(JobRow).where(is_duplicate),
            insert(JobRow).values(kind=kind, item=item, cause=cause, state="later", due=time.time() + delay_seconds),
        )

    def has_other_entry(self, job: JobRow) -> bool:
        """Return whether the item of `job` has another entry that is due, or one that `schedule` added."""
        is_due = (JobRow.state == "queued") | (JobRow.state.in_(("waiting", "later")) & (JobRow.due <= time.time()))
        is_scheduled = (JobRow.state == "later") & (JobRow.attempts == 0)
        others = select(JobRow.id).where(JobRow.kind == job.kind, JobRow.item == job.item, JobRow.id != job.id)
        return self._database.fetch_first(others.where(is_due | is_scheduled)) is not None

    def take_due_jobs(self, limit: int, include_background: bool = True) -> list[JobRow]:
        """Return up to `limit` due jobs, merging the waiting entries of each item into its newest one."""
        now = time.time()
        jobs = self._list_due_jobs(JobRow.kind.not_in(BACKGROUND_KINDS), limit, now)
        # An initial load creates thousands of background jobs, which must not delay interactive ones.
        if include_background and not jobs:
            jobs = self._list_due_jobs(JobRow.kind == "index", 1, now) or self._list_due_jobs(
                JobRow.kind == "trace", 1, now
            )
        merge_statements = [
            _build_merge_statement(
                (JobRow.kind == job.kind) & (JobRow.item == job.item) & (JobRow.id < job.id),
                f"Merged into event {job.id}.",
            )
            for job in jobs
        ]
        if merge_statements:
            self._database.execute(*merge_statements)
        return jobs

    def list_due_entries(self, kind: JobKind, item_prefix: str, limit: int) -> list[JobRow]:
        """Return up to `limit` waiting entries that are due, for a job that also does their work."""
        entries = select(JobRow).filter_by(state="waiting", kind=kind).where(JobRow.item.startswith(item_prefix))
        return self._database.fetch_all(entries.where(JobRow.due <= time.time()).order_by(JobRow.item).limit(limit))

    def mark_merged(self, entry_ids: Collection[int], outcome: str) -> None:
        self._database.execute(_build_merge_statement(JobRow.id.in_(entry_ids), outcome))

    def mark_queued(self, job: JobRow) -> None:
        not_yet_run = (JobRow.id == job.id) & (JobRow.attempts == job.attempts) & JobRow.state.in_(("waiting", "later"))
        self._database.execute(update(JobRow).where(not_yet_run).values(state="queued"))

    def retry(self, job_id: int) -> None:
        if (job := self._database.get(JobRow, job_id)) and job.state == "failed":
            self._database.execute(
                insert(JobRow).values(kind=job.kind, item=job.item, cause=f"retry of event {job.id}"),
                update(JobRow).where(JobRow.id == job.id).values(state="retried"),
            )

    def count_by_state(self) -> dict[str, int]:
        return dict(self._database.fetch_rows(select(JobRow.state, func.count()).group_by(JobRow.state)))

    def list_queued_jobs(self) -> list[JobRow]:
        return self._database.fetch_all(select(JobRow).where(JobRow.state == "queued"))

    def _list_due_jobs(self, kind_filter: ColumnElement[bool], limit: int, now: float) -> list[JobRow]:
        bursts = (
            select(func.max(JobRow.id))
            .where(JobRow.state == "waiting", kind_filter)
            .group_by(JobRow.kind, JobRow.item)
            .having(or_(func.max(JobRow.due) <= now, func.min(JobRow.received) <= now - MAX_DEBOUNCE_SECONDS))
        )
        retries = select(JobRow.id).where(JobRow.state == "later", kind_filter, JobRow.due <= now)
        return self._database.fetch_all(
            select(JobRow).where(JobRow.id.in_(bursts.union(retries))).order_by(JobRow.due).limit(limit)
        )


def _build_merge_statement(condition: ColumnElement[bool], outcome: str) -> Update:
    waiting = update(JobRow).where(JobRow.state == "waiting", condition)
    return waiting.values(state="merged", outcome=outcome, finished=time.time())
