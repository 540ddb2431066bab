"""Runs macro requests in threads of the web process, because a user's token must not enter the job queue."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import delete, select, update
from sqlalchemy.exc import SQLAlchemyError

from agents.qa.response import StatusCallback
from agents.scenarios.records import ScenarioSet
from bot.core.services import Services
from bot.macro.errors import MacroRequestError, describe_site_error
from bot.store.macro_questions import RESULT_TTL_SECONDS, MacroQuestionRow
from config.errors import InputError, ServiceUnavailableError
from connectors.atlassian.errors import SiteError

WORKER_COUNT = 4
MAX_PENDING_QUESTIONS = 16  # running or queued, per process
MAX_PENDING_QUESTIONS_PER_USER = 3  # below WORKER_COUNT, so that one user cannot occupy all workers
HEARTBEAT_INTERVAL_SECONDS = 5
HEARTBEAT_TIMEOUT_SECONDS = 45  # longer than a busy database can delay a heartbeat
RATE_WINDOW_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class MacroResult:
    html: str
    sources: tuple[str, ...]
    scenarios: ScenarioSet | None = None


QuestionHandler = Callable[[StatusCallback], MacroResult]


class QuestionExecutor:
    def __init__(self, services: Services) -> None:
        self._database = services.database
        self._max_questions_per_minute = services.settings.macro.questions_per_minute
        self._pending_slots = threading.Semaphore(MAX_PENDING_QUESTIONS)
        self._worker_slots = threading.Semaphore(WORKER_COUNT)
        self._purge_timer: threading.Timer | None = None
        self._purge_expired()

    def submit(self, user_id: str, handler: QuestionHandler) -> str:
        if not self._pending_slots.acquire(blocking=False):
            raise MacroRequestError(503, "Storytrace is busy with other questions. Try again in a minute.")
        try:
            question_id = self._create_question(user_id)
        except (MacroRequestError, SQLAlchemyError):
            self._pending_slots.release()
            raise
        finished = threading.Event()
        # Daemon threads instead of ThreadPoolExecutor, so that a slow model cannot block shutdown.
        threading.Thread(
            target=self._run_question, args=(question_id, handler, finished), name="question", daemon=True
        ).start()
        threading.Thread(
            target=self._send_heartbeats, args=(question_id, finished), name="heartbeat", daemon=True
        ).start()
        return question_id

    def get_question(self, user_id: str, question_id: str) -> MacroQuestionRow:
        """Return the question of `user_id`. Another user's question raises the same 404 as a missing one."""
        question = self._database.get(MacroQuestionRow, question_id) if question_id.isalnum() else None
        if question is None or question.asker != user_id or question.has_expired:
            raise MacroRequestError(404, "This result is no longer kept. Ask again.")
        if question.state == "working" and not _is_alive(question):
            question.state, question.status = "failed", "Storytrace was stopped while it worked on this. Ask again."
        return question

    def _create_question(self, user_id: str) -> str:
        self._purge_expired()
        question = MacroQuestionRow(id=secrets.token_hex(16), asker=user_id, status="Waiting for its turn")
        # Insert before counting, so that concurrent processes count each other's rows.
        self._database.save(question)
        other_questions = self._database.fetch_all(
            select(MacroQuestionRow).where(MacroQuestionRow.asker == user_id, MacroQuestionRow.id != question.id)
        )
        if reason := self._get_rate_limit_reason(other_questions):
            self._database.execute(delete(MacroQuestionRow).where(MacroQuestionRow.id == question.id))
            raise MacroRequestError(429, reason)
        return question.id

    def _get_rate_limit_reason(self, questions: list[MacroQuestionRow]) -> str:
        now = time.time()
        recent_timestamps = [question.asked for question in questions if question.asked > now - RATE_WINDOW_SECONDS]
        if len(recent_timestamps) >= self._max_questions_per_minute:
            retry_seconds = math.ceil(min(recent_timestamps) + RATE_WINDOW_SECONDS - now)
            return (
                f"The limit is {self._max_questions_per_minute} questions "
                f"a minute. Try again in {retry_seconds} seconds."
            )
        if (
            sum(question.state == "working" and _is_alive(question) for question in questions)
            >= MAX_PENDING_QUESTIONS_PER_USER
        ):
            return "Your earlier questions are still being worked on. Try again when one is done."
        return ""

    def _run_question(self, question_id: str, handler: QuestionHandler, finished: threading.Event) -> None:
        try:
            with self._worker_slots:
                self._update_question(
                    question_id,
                    **_run_handler(handler, lambda status: self._update_question(question_id, status=status)),
                )
        except SQLAlchemyError:
            log.exception("Failed to store the result of a macro question")
        finally:
            finished.set()
            self._pending_slots.release()
            self._schedule_purge()

    def _send_heartbeats(self, question_id: str, finished: threading.Event) -> None:
        while not finished.wait(HEARTBEAT_INTERVAL_SECONDS):
            with suppress(SQLAlchemyError):  # the next heartbeat may succeed
                self._update_question(question_id)

    def _purge_expired(self) -> None:
        with suppress(SQLAlchemyError):  # get_question rejects expired rows anyway
            self._database.execute(
                delete(MacroQuestionRow).where(MacroQuestionRow.seen < time.time() - RESULT_TTL_SECONDS)
            )

    def _schedule_purge(self) -> None:
        """Restart the purge timer, which deletes expired results if no later question triggers a purge."""
        timer = threading.Timer(RESULT_TTL_SECONDS + 1, self._purge_expired)
        timer.daemon = True
        timer.start()
        previous_timer, self._purge_timer = self._purge_timer, timer
        if previous_timer:
            previous_timer.cancel()

    def _update_question(self, question_id: str, **values: object) -> None:
        self._database.execute(
            update(MacroQuestionRow).where(MacroQuestionRow.id == question_id).values(seen=time.time(), **values)
        )


def _run_handler(handler: QuestionHandler, report_progress: StatusCallback) -> dict[str, object]:
    try:
        result = handler(report_progress)
        return {"state": "done", "html": result.html, "sources": result.sources, "scenarios": result.scenarios}
    except InputError as error:
        reason = str(error)
    except ServiceUnavailableError as error:
        log.warning("A question in the macro failed: %s", error)
        reason = str(error)
    except SiteError as error:
        reason = describe_site_error(error)
    except Exception:
        log.exception("A question in the macro failed")
        reason = "Something went wrong in Storytrace. Try again, and tell its administrator if it keeps happening."
    return {"state": "failed", "status": reason}


def _is_alive(question: MacroQuestionRow) -> bool:
    return question.seen > time.time() - HEARTBEAT_TIMEOUT_SECONDS
