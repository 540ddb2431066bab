"""State shared by the fake Jira and Confluence: users, clock, id sequence and lock."""

import hashlib
import itertools
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeVar

from bot.demo.site.content import Json
from bot.demo.site.webhooks import WebhookSender

Edition = Literal["cloud", "datacenter"]
T = TypeVar("T")

BOT_USER = "storytrace"
DEFAULT_USER = "alex"  # the default author of changes
CLOUD_ID = "0b5e7c1a-practice-site"


class BaseSiteState:
    def __init__(self, edition: Edition) -> None:
        self.edition = edition
        self.cloud = edition == "cloud"
        self.url = ""
        self.max_page_size = 25  # caps the page size that a client requests
        self.webhooks = WebhookSender()
        self.registered_webhooks: dict[str, list[Json]] = {"jira": [], "confluence": []}
        self._tokens: dict[str, str] = {}
        self._users: dict[str, str] = {}
        self._ids = itertools.count(10_001)
        self._clock_offset = timedelta()
        self._last_time = datetime.now(UTC)
        self._lock = threading.RLock()
        self._lock_depth = 0
        self._listing_cache: dict[tuple[str, ...], list[Any]] = {}

    @property
    def jira_path(self) -> str:
        return "" if self.cloud else "/jira"

    @property
    def confluence_path(self) -> str:
        return "/wiki" if self.cloud else "/confluence"

    def get_token(self, user: str) -> str:
        """Return the API token of `user`, creating it on first use."""
        return self._tokens.setdefault(user, secrets.token_urlsafe(18))

    def find_user_by_token(self, token: str) -> str | None:
        return next((user for user, user_token in list(self._tokens.items()) if user_token == token), None)

    def get_account_id(self, user: str) -> str:
        """Return the account id of `user`, which differs from the login name as on real sites."""
        digest = hashlib.sha256(user.encode()).hexdigest()
        id = digest[:24] if self.cloud else f"JIRAUSER{int(digest[:8], 16)}"
        self._users[id] = user
        return id

    def find_user_by_id(self, account_id: str) -> str | None:
        return self._users.get(account_id)

    def get_display_name(self, user: str) -> str:
        return "Storytrace Bot" if user == BOT_USER else user.title()

    def now(self) -> datetime:
        """Return the simulated time, at least one millisecond later than the previous result."""
        self._last_time = max(datetime.now(UTC) + self._clock_offset, self._last_time + timedelta(milliseconds=1))
        return self._last_time

    def advance_clock(self, duration: timedelta) -> None:
        self._clock_offset += duration

    def generate_id(self) -> str:
        return str(next(self._ids))

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Hold the state lock. Webhooks are delivered after its release, so that a receiver can call the server."""
        with self._lock:
            self._lock_depth += 1
            try:
                yield
            finally:
                self._lock_depth -= 1
                pending = [] if self._lock_depth else self.webhooks.pop_pending()
        self.webhooks.deliver(pending)

    @contextmanager
    def begin_change(self) -> Iterator[None]:
        with self.hold_lock():
            self._listing_cache.clear()
            yield

    def get_cached_listing(
        self, key: tuple[str, ...], is_continuation: bool, compute: Callable[[], list[T]]
    ) -> list[T]:
        """Return `compute()`, evaluated for the first page and cached under `key` until the next change."""
        if not is_continuation or key not in self._listing_cache:
            self._listing_cache[key] = compute()
        return self._listing_cache[key]
