"""Keeps a worker's capacity free for jobs that need no language model while the model is slow or hangs."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast

from bot.core.services import Services
from bot.store.inbox import JobKind
from bot.store.tables import JobRow
from config.errors import ServiceUnavailableError
from connectors.models.concurrency import start_thread
from connectors.models.language_model import ChatReply, ModelUnavailableError

MODEL_SLOT_COUNT = 16
# A job stops waiting for a model that has been silent this long, but only if the job blocks other work.
STALL_SECONDS = 10.0
POLL_SECONDS = 0.25
MODEL_RETRY_CAUSE = "the model's part is still due"
STALLED_MESSAGE = "The model is slow to answer, and other work was waiting"

current_lease: "ContextVar[SlotLease | None]" = ContextVar("current_lease", default=None)


class JobSlots:
    """A job starts in one of `parallel_jobs` general slots, and moves to a model slot with its first request."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self.model_slot_count = MODEL_SLOT_COUNT if services.chat else 0
        self.total_count = services.settings.parallel_jobs + self.model_slot_count
        self.general_slots = threading.Semaphore(services.settings.parallel_jobs)
        self.model_slots = threading.Semaphore(self.model_slot_count)
        self.is_closed = False

    @contextmanager
    def acquire(self, job_id: int) -> Iterator[None]:
        """Wait for a general slot, and set `current_lease` for the block."""
        self.general_slots.acquire()
        lease = SlotLease(self, job_id)
        token = current_lease.set(lease)
        try:
            yield
        finally:
            current_lease.reset(token)
            (self.model_slots if lease.has_model_slot else self.general_slots).release()

    def close(self) -> None:
        self.is_closed = True


class SlotLease:
    """The slot of one running job, shared by the job's threads."""

    def __init__(self, slots: JobSlots, job_id: int) -> None:
        self.has_model_slot = False
        self._slots, self._services, self._job_id = slots, slots.services, job_id
        self._lock = threading.Lock()

    def run_request(self, send: Callable[[], ChatReply], *, interruptible: bool) -> ChatReply:
        """Call `send` in a model slot. If `interruptible`, a stalled request yields to the item's other events."""
        self._acquire_model_slot()
        self._raise_if_interrupted(interruptible, waited_seconds=0)
        started = time.monotonic()
        request = start_thread(send)
        try:
            while not wait([request], POLL_SECONDS).done:
                self._raise_if_interrupted(interruptible, time.monotonic() - started)
        except ModelUnavailableError:
            request.add_done_callback(self._schedule_retry)
            raise
        return request.result()

    def _acquire_model_slot(self) -> None:
        with self._lock:
            while not self.has_model_slot:
                is_stalled = self._is_model_stalled()
                if self._slots.model_slots.acquire(timeout=0 if is_stalled else POLL_SECONDS):
                    self.has_model_slot = True
                    self._slots.general_slots.release()
                elif is_stalled:
                    raise ModelUnavailableError(STALLED_MESSAGE)

    def _is_model_stalled(self) -> bool:
        return self._services.chat is not None and self._services.chat.silent_seconds > STALL_SECONDS

    def _raise_if_interrupted(self, interruptible: bool, waited_seconds: float) -> None:
        if waited_seconds <= STALL_SECONDS and not self._is_model_stalled():
            return
        if self._slots.is_closed:  # not a ModelError: the job must fail, to be retried after the restart
            raise ServiceUnavailableError("The worker stopped while the job waited for the model.")
        job = self._services.database.get(JobRow, self._job_id) if interruptible else None
        if job and self._services.inbox.has_other_entry(job):
            raise ModelUnavailableError(STALLED_MESSAGE)

    def _schedule_retry(self, request: Future[ChatReply]) -> None:
        """Requeue the job's item with no delay, because the late reply to `request` is now cached."""
        if not (request.exception() or self._slots.is_closed) and (
            job := self._services.database.get(JobRow, self._job_id)
        ):
            self._services.inbox.schedule(cast(JobKind, job.kind), job.item, cause=MODEL_RETRY_CAUSE, delay_seconds=0)
