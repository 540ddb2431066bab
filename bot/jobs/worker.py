"""The worker: dispatches jobs, runs the scheduler and sends heartbeats."""

import logging
import socket
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from bot.core.services import Services
from bot.jobs.queue import JobQueue
from bot.store.heartbeats import delete_heartbeat, get_live_workers, record_heartbeat
from bot.store.inbox import JobKind
from bot.store.tables import JobRow
from config.errors import InputError, ServiceUnavailableError

DISPATCH_INTERVAL_SECONDS = 0.1
SECONDS_PER_HOUR = 3600

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, services: Services) -> None:
        self._services = services
        # The embedded index allows only one worker, so a fixed id lets it resume its jobs immediately after a crash.
        self._id = (
            uuid.uuid4().hex if services.settings.qdrant_url else f"{socket.gethostname()}:{services.settings.home}"
        )
        self._stop_event = threading.Event()
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
        self._dispatcher = threading.Thread(target=self._run_dispatch_loop, name="dispatcher", daemon=True)

    def __enter__(self) -> "Worker":
        settings = self._services.settings
        with suppress(ServiceUnavailableError):  # the jobs that need the index retry
            self._services.open_index()
        if not settings.qdrant_url and get_live_workers(self._services.database, settings) - {self._id}:
            raise InputError("Another worker uses this database with its own index; set QDRANT_URL for all of them.")
        record_heartbeat(self._services.database, self._id)
        self._queue = JobQueue(self._services, self._id)
        # The settings may have changed and the index may have been deleted.
        self._services.inbox.add("sync", cause="start")
        self._services.inbox.add("index", cause="start")
        add_job = self._scheduler.add_job
        add_job(record_heartbeat, "interval", (self._services.database, self._id), seconds=settings.heartbeat_seconds)
        add_job(self._recover_jobs, "interval", seconds=settings.heartbeat_seconds)
        add_job(self._queue.delete_finished_workflows, "interval", seconds=SECONDS_PER_HOUR / 4)
        intervals: dict[JobKind, float] = {
            "poll": settings.poll_seconds,
            "sync": SECONDS_PER_HOUR,
            "clean": 24 * SECONDS_PER_HOUR,
        }
        for kind, seconds in intervals.items():
            # Intervals start at the epoch, so that all workers fire together and a restart postpones nothing.
            add_job(
                self._add_scheduled_job,
                "interval",
                (kind, seconds),
                seconds=seconds,
                start_date=datetime.fromtimestamp(0, UTC),
            )
        self._scheduler.start()
        self._dispatcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._dispatcher.join()
        self._scheduler.shutdown()
        self._queue.close()
        delete_heartbeat(self._services.database, self._id)

    def _run_dispatch_loop(self) -> None:
        while not self._stop_event.wait(DISPATCH_INTERVAL_SECONDS):
            try:
                self._queue.dispatch()
            except SQLAlchemyError as error:
                log.warning("The database is not available (%s); trying again", type(error).__name__)
                self._stop_event.wait(self._services.settings.retry_seconds)

    def _add_scheduled_job(self, kind: JobKind, seconds: float) -> None:
        with suppress(IntegrityError):  # another worker inserted this tick
            self._services.database.save(
                JobRow(kind=kind, cause="schedule", tick=f"{kind}-{round(time.time() / seconds)}")
            )

    def _recover_jobs(self) -> None:
        self._queue.recover(get_live_workers(self._services.database, self._services.settings) | {self._id})
