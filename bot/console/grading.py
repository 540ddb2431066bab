"""Computes and caches an INVEST verdict for each open story of a project, in a background thread.

A stored review is reused. Other stories are reviewed without a model, and nothing is stored or posted.
The thread loads its own copy of the backlog, so it never blocks a job.
"""

import logging
import threading
from dataclasses import dataclass
from functools import cache
from itertools import islice

from sqlalchemy import select

from agents.story.backlog import Backlog
from agents.story.results import InvestLetter, InvestVerdict, StoryFinding
from agents.story.review import StoryContext, is_story, review_story
from agents.text.credentials import mask_credentials
from bot.core.project_cache import MAX_IDS_PER_QUERY
from bot.core.services import Services
from bot.store.tables import IssueRow, ItemRow
from config.errors import InputError, ServiceUnavailableError
from config.settings import Pairing

# Long enough to grade a small backlog within the first request.
JOIN_TIMEOUT_SECONDS = 0.5

TicketVersion = tuple[str, str]  # (ticket digest, last action); a review or dismissal changes the latter

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class StoryGrade:
    key: str
    title: str
    verdict: dict[InvestLetter, InvestVerdict]
    unmet: tuple[InvestLetter, ...]
    findings: tuple[StoryFinding, ...]  # those that earn a comment
    common_findings: tuple[StoryFinding, ...]  # those that most of the backlog shares
    is_ready: bool
    is_refused: bool  # too long to be reviewed
    has_stored_review: bool  # from the review job, which also reads the specification


@dataclass(frozen=True, slots=True)
class BacklogGrades:
    stories: list[StoryGrade]
    pending_count: int
    error_message: str


class BacklogGrader:
    def __init__(self, services: Services, pairing: Pairing) -> None:
        self._services, self._project = services, pairing.project
        self._settings = services.get_story_settings(pairing)
        self._cache: dict[str, tuple[TicketVersion, StoryGrade | None]] = {}  # None: not an open story
        self._error_message = ""
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def get_grades(self) -> BacklogGrades:
        """Return the cached grades. Grading of outdated stories continues in the background."""
        tickets = select(ItemRow.id, ItemRow.digest, IssueRow.last_action).join(
            IssueRow, IssueRow.id == ItemRow.issue_id
        )
        query = tickets.where(ItemRow.project == self._project, ItemRow.test.is_(None))
        versions = {key: (digest, action) for key, digest, action in self._services.database.fetch_rows(query)}
        if thread := self._start_thread(versions):
            thread.join(JOIN_TIMEOUT_SECONDS)
        with self._lock:
            self._cache = {key: cached for key, cached in self._cache.items() if key in versions}
            stories = [grade for _, grade in self._cache.values() if grade]
            return BacklogGrades(stories, len(self._find_outdated_keys(versions)), self._error_message)

    def _find_outdated_keys(self, versions: dict[str, TicketVersion]) -> list[str]:
        cached = self._cache
        return [key for key, version in versions.items() if key not in cached or cached[key][0] != version]

    def _start_thread(self, versions: dict[str, TicketVersion]) -> threading.Thread | None:
        with self._lock:
            if (self._thread and self._thread.is_alive()) or not (keys := self._find_outdated_keys(versions)):
                return None
            self._thread = threading.Thread(target=self._run_grading, args=(keys,), name="grading", daemon=True)
            self._thread.start()
            return self._thread

    def _run_grading(self, keys: list[str]) -> None:
        try:
            self._grade_stories(keys)
        except Exception as error:  # top level of the thread: no caller can handle it
            log.exception("Assessing the backlog of %s failed", self._project)
            is_expected = isinstance(error, InputError | ServiceUnavailableError)
            self._error_message = str(error) if is_expected else f"Unexpected {type(error).__name__}."
        else:
            self._error_message = ""

    def _load_context(self) -> StoryContext:
        query = select(ItemRow.ticket).where(ItemRow.project == self._project, ItemRow.test.is_(None), ~ItemRow.secured)
        return StoryContext(Backlog(filter(None, self._services.database.fetch_all(query)), self._services.embedder))

    def _grade_stories(self, keys: list[str]) -> None:
        load_context = cache(self._load_context)
        remaining = iter(keys)
        while batch := list(islice(remaining, MAX_IDS_PER_QUERY)):
            columns = ItemRow.ticket, ItemRow.digest, IssueRow.last_action, IssueRow.review, IssueRow.dismissed
            query = select(*columns, IssueRow.paused).join(IssueRow, IssueRow.id == ItemRow.issue_id)
            for row in self._services.database.fetch_rows(
                query.where(ItemRow.project == self._project, ItemRow.id.in_(batch))
            ):
                ticket, grade = row.ticket, None
                if not ticket.done and is_story(ticket, self._settings):
                    # The stored review of a paused story may be stale.
                    stored_review = None if row.paused else row.review
                    review = stored_review or review_story(
                        ticket, load_context(), self._settings, None, frozenset(row.dismissed)
                    )
                    unmet = tuple(letter for letter, verdict in review.verdict.items() if verdict == "not met")
                    findings = tuple(finding for finding in review.findings if finding.is_worth_a_comment)
                    common = tuple(finding for finding in review.findings if finding.common)
                    grade = StoryGrade(
                        ticket.key,
                        mask_credentials(ticket.title),
                        review.verdict,
                        unmet,
                        findings,
                        common,
                        review.is_ready,
                        review.is_refused,
                        stored_review is not None,
                    )
                with self._lock:
                    self._cache[ticket.key] = (row.digest, row.last_action), grade
