"""Per-job context: services, model client and status notes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bot.core.job_slots import MODEL_RETRY_CAUSE, current_lease
from bot.core.project_cache import ProjectView
from bot.core.services import Services
from bot.store.inbox import JobKind
from bot.store.model_calls import DatabaseCallStore
from connectors.models.language_model import ChatReply, LanguageModel

# Delay before retrying an assessment that ran without the model.
MODEL_RETRY_SECONDS = 600


class StaleStateError(Exception):
    """An input changed while the job ran. The result is discarded and the job is retried."""


class JobContext:
    def __init__(self, services: Services, *, cache_replies: bool = True) -> None:
        self.services = services
        self.subject = ""
        self.notes: list[str] = []
        self._lease = current_lease.get()
        self._open_snapshot_count = 0
        settings = services.settings.language_model
        call_store = DatabaseCallStore(services.database, cache_replies=cache_replies)
        self.model = (
            LanguageModel(settings, services.chat, call_store, self._run_request)
            if settings and services.chat
            else None
        )

    @property
    def token_count(self) -> int:
        return self.model.usage.tokens if self.model else 0

    def add_note(self, text: str) -> None:
        """Add a status note for the console and `status`. `text` must not contain page or ticket content."""
        if text not in self.notes:
            self.notes.append(text)

    def schedule_model_retry(self, kind: JobKind, item: str) -> None:
        self.services.inbox.schedule(kind, item, cause=MODEL_RETRY_CAUSE, delay_seconds=MODEL_RETRY_SECONDS)

    @contextmanager
    def open_project(self, key: str) -> Iterator[ProjectView]:
        """Yield a snapshot of the project's items. No lock is held, so the block may wait for the model."""
        with self.services.projects[key].open_snapshot() as view:
            self._open_snapshot_count += 1
            try:
                yield view
            finally:
                self._open_snapshot_count -= 1

    def _run_request(self, send: Callable[[], ChatReply]) -> ChatReply:
        if self._lease is None:
            return send()
        # A project assessment is retried if the model is unavailable, so it is interruptible. A command reply is not.
        return self._lease.run_request(send, interruptible=self._open_snapshot_count > 0)
