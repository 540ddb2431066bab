"""Enqueues due jobs in DBOS, which runs each job on one worker and serialises the jobs of an item."""

import sqlite3
from contextlib import closing

from dbos import DBOS, DBOSPortableJSONSerializer, SetEnqueueOptions, SetWorkflowID

from bot.core.job_slots import JobSlots
from bot.core.services import Services
from bot.jobs.runner import record_failure, run_job
from bot.store.inbox import BACKGROUND_KINDS
from bot.store.tables import JobRow

QUEUE_NAME = "items"
# DBOS recovers only workflows of the same version. The single-step workflow never changes, so this is constant.
APPLICATION_VERSION = "1"
# Further jobs stay in the inbox, where their events continue to merge while the workers are busy.
MAX_QUEUED_JOBS = 32
SHUTDOWN_TIMEOUT_SECONDS = 20


class JobQueue:
    """DBOS is a singleton, so a process has one of these at a time."""

    def __init__(self, services: Services, worker_id: str) -> None:
        self._services = services
        self._slots = JobSlots(services)
        self._worker_count = 1
        DBOS(
            config={
                "name": "storytrace",
                "application_version": APPLICATION_VERSION,
                "executor_id": worker_id,
                "system_database_url": self._prepare_system_database(),
                "sys_db_pool_size": services.settings.parallel_jobs + 2,
                "serializer": DBOSPortableJSONSerializer(),
                "log_level": "ERROR",
            }
        )

        @DBOS.workflow(name="job", max_recovery_attempts=25)
        def workflow(job_id: int) -> None:
            with self._slots.acquire(job_id):
                run_job(services, job_id)

        self._workflow = workflow
        DBOS.launch()
        self._queue = DBOS.register_queue(
            QUEUE_NAME, worker_concurrency=self._slots.total_count, partition_concurrency=1, polling_interval_sec=0.1
        )

    def dispatch(self) -> None:
        """Enqueue due jobs. Concurrent workers compute the same workflow ids, which DBOS deduplicates."""
        queued = self._services.inbox.list_queued_jobs()
        # Under overload, webhooks take priority: an unacknowledged event may be lost, but a stored one is not.
        is_overloaded = self._services.inbox.is_overloaded()
        capacity = MAX_QUEUED_JOBS + self._slots.model_slot_count * self._worker_count
        free_capacity = (1 if is_overloaded else capacity) - len(queued)
        include_background = not is_overloaded and all(job.kind not in (*BACKGROUND_KINDS, "sync") for job in queued)
        jobs = (
            self._services.inbox.take_due_jobs(free_capacity, include_background=include_background)
            if free_capacity > 0
            else []
        )
        for job in jobs:
            with SetWorkflowID(_get_workflow_id(job)), SetEnqueueOptions(queue_partition_key=f"{job.kind}:{job.item}"):
                self._queue.enqueue(self._workflow, job.id)
            self._services.inbox.mark_queued(job)
        if jobs:
            DBOS.wake_queue(QUEUE_NAME)

    def recover(self, live_workers: set[str]) -> None:
        """Recover the workflows of workers not in `live_workers`, and retry jobs that ended with no recorded result."""
        self._worker_count = len(live_workers)
        pending_workflows = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
        if (
            dead_workers := {workflow.executor_id for workflow in pending_workflows if workflow.executor_id}
            - live_workers
        ):
            DBOS.recover_workflows(sorted(dead_workers))
        for job in self._services.inbox.list_queued_jobs():
            workflow = DBOS.get_workflow_status(_get_workflow_id(job))
            if workflow is None or workflow.status not in ("ENQUEUED", "PENDING"):
                record_failure(self._services, job, "The job was interrupted.")

    def delete_finished_workflows(self) -> None:
        """Delete finished DBOS workflows. The job history is in the inbox table."""
        final_statuses = ["SUCCESS", "ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        finished = DBOS.list_workflows(status=final_statuses, load_input=False, load_output=False, limit=5000)
        DBOS.delete_workflows([workflow.workflow_id for workflow in finished])

    def close(self) -> None:
        self._slots.close()
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=SHUTDOWN_TIMEOUT_SECONDS)

    def _prepare_system_database(self) -> str:
        database = self._services.database
        if not database.is_sqlite:
            return database.url.render_as_string(hide_password=False)
        # A separate file, so that the queue's writes never block a webhook.
        url = f"sqlite:///{self._services.settings.home / 'queue.sqlite'}"
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
        return url


def _get_workflow_id(job: JobRow) -> str:
    return f"{job.id}-{job.received:.3f}-{job.attempts}"
