"""Per-process state for one chat server: the concurrency limit, retries and the circuit breaker."""

import threading
import time
from itertools import count

from pydantic import BaseModel

from connectors.models.chat import (
    ChatClient,
    ChatMessage,
    ChatReply,
    ModelOutageError,
    ModelTimeoutError,
    ModelUnavailableError,
)

MAX_ATTEMPTS = 3
MAX_ATTEMPTS_WITH_RETRY_AFTER = 6
BACKOFF_SECONDS = 0.5
# A longer Retry-After is not waited for: the circuit opens for that time.
MAX_RETRY_AFTER_SECONDS = 60
FAILURE_THRESHOLD = 3  # consecutive requests, each after its retries
OPEN_SECONDS = 60


class ChatGateway:
    """Wraps a `ChatClient`. While the circuit is open, requests raise ModelUnavailableError without being sent."""

    def __init__(self, chat: ChatClient, parallel_calls: int) -> None:
        self.raised_reply_limits: dict[str, int] = {}  # by model name, for models whose reasoning needed more
        self._chat = chat
        self._semaphore = threading.Semaphore(parallel_calls)
        self._lock = threading.Lock()
        self._active_count = self._reply_count = self._failure_count = 0
        self._silent_since = self._paused_until = self._open_until = 0.0
        self._open_reason = ""  # empty while the circuit is closed

    @property
    def silent_seconds(self) -> float:
        """How long requests have been in flight without any reply."""
        with self._lock:
            return time.monotonic() - self._silent_since if self._active_count else 0.0

    def __call__(self, model: str, messages: list[ChatMessage], result: type[BaseModel], limit: int) -> ChatReply:
        with self._lock:
            self._require_closed_circuit()  # before waiting for the semaphore, which hanging requests may hold
        with self._semaphore:
            earlier_reply_count = self._begin_request()
            try:
                reply = self._send_with_retries(model, messages, result, limit)
            except ModelOutageError as error:
                self._record_failure(error, earlier_reply_count)
                raise
            else:
                self._record_reply()
                return reply
            finally:
                with self._lock:
                    self._active_count -= 1

    def _send_with_retries(
        self, model: str, messages: list[ChatMessage], result: type[BaseModel], limit: int
    ) -> ChatReply:
        attempts = count(1)
        while True:
            attempt = next(attempts)
            while (remaining_seconds := self._paused_until - time.monotonic()) > 0:
                time.sleep(remaining_seconds)
            try:
                return self._chat(model, messages, result, limit)
            except ModelOutageError as error:
                max_attempts = MAX_ATTEMPTS if error.retry_after is None else MAX_ATTEMPTS_WITH_RETRY_AFTER
                delay = BACKOFF_SECONDS * 2 ** (attempt - 1) if error.retry_after is None else error.retry_after
                if isinstance(error, ModelTimeoutError) or delay > MAX_RETRY_AFTER_SECONDS:
                    raise
                is_last_attempt = attempt >= max_attempts
                if error.retry_after is not None or not is_last_attempt:
                    with self._lock:  # a rate limit applies to the other threads too
                        self._paused_until = max(self._paused_until, time.monotonic() + delay)
                if is_last_attempt:
                    raise

    def _require_closed_circuit(self) -> None:
        if self._open_reason and time.monotonic() < self._open_until:
            raise ModelUnavailableError(self._open_reason)

    def _begin_request(self) -> int:
        """Return the number of replies so far."""
        with self._lock:
            self._require_closed_circuit()
            if self._open_reason:  # half-open: this request is the trial, and the others still fail
                self._open_until = time.monotonic() + OPEN_SECONDS
            if not self._active_count:
                self._silent_since = time.monotonic()
            self._active_count += 1
            return self._reply_count

    def _record_reply(self) -> None:
        with self._lock:
            self._reply_count += 1
            self._failure_count, self._open_reason, self._silent_since = 0, "", time.monotonic()

    def _record_failure(self, error: ModelOutageError, earlier_reply_count: int) -> None:
        with self._lock:
            self._failure_count += 1
            retry_after = error.retry_after or 0
            # One timeout is enough if no other request was answered meanwhile.
            is_hanging = isinstance(error, ModelTimeoutError) and self._reply_count == earlier_reply_count
            if is_hanging or self._failure_count >= FAILURE_THRESHOLD or retry_after > MAX_RETRY_AFTER_SECONDS:
                self._open_reason = str(error)
                self._open_until = time.monotonic() + max(OPEN_SECONDS, retry_after)
