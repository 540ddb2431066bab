"""An in-memory, searchable cache of a project's tickets and tests."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sqlalchemy import select

from agents.story.backlog import Backlog
from agents.trace.work_items import WorkItems
from bot.store.database import Database, compute_digest
from bot.store.tables import ItemRow
from config.settings import Pairing
from connectors.models.embeddings import Embedder

MAX_IDS_PER_QUERY = 2000
# A row may be committed this long after its timestamp. A periodic full refresh covers clock skew.
MAX_COMMIT_DELAY_SECONDS = 10
FULL_REFRESH_INTERVAL_SECONDS = 60


@dataclass(frozen=True, slots=True)
class ItemMetadata:
    """The digest of a cached item, and the ids of the issue and page that it comes from."""

    digest: str
    issue_id: str
    page_id: str
    is_issue: bool


@dataclass
class ProjectView:
    """A snapshot of a project's items. It does not change inside `ProjectCache.open_snapshot`."""

    pairing: Pairing
    backlog: Backlog
    items: WorkItems
    # Tickets with a security level receive alerts, but are never used as context for other items.
    secured_items: WorkItems
    metadata: dict[str, ItemMetadata] = field(default_factory=dict)

    def compute_items_digest(self, keys: list[str]) -> str:
        return compute_digest([self.metadata[key].digest for key in sorted(keys) if key in self.metadata])

    def copy(self) -> "ProjectView":
        return ProjectView(
            self.pairing, self.backlog.copy(), self.items.copy(), self.secured_items.copy(), self.metadata.copy()
        )

    def add_item(self, item: ItemRow) -> None:
        self.metadata[item.id] = ItemMetadata(item.digest, item.issue_id, item.page_id, item.ticket is not None)
        if record := item.test or item.ticket:
            (self.secured_items if item.secured else self.items).put(record)
        if item.ticket and not (item.test or item.secured):
            self.backlog.put(item.ticket)

    def remove_item(self, key: str) -> None:
        del self.metadata[key]
        for collection in (self.backlog, self.items, self.secured_items):
            collection.remove(key)


class ProjectCache:
    """Copy-on-write: readers share one view, which is copied only if an item changes while a reader has it open."""

    def __init__(self, pairing: Pairing, database: Database, embedder: Embedder) -> None:
        self.pairing = pairing
        self.lock = threading.Lock()  # held during a refresh, never while a snapshot is read
        self._view = ProjectView(pairing, Backlog([], embedder), WorkItems(embedder), WorkItems(embedder))
        self._reader_count = 0  # of `_view`
        self._database = database
        self._refreshed_at = self._fully_refreshed_at = 0.0

    @contextmanager
    def open_snapshot(self) -> Iterator[ProjectView]:
        """Refresh from the database, which other workers also write to, and yield a snapshot."""
        with self.lock:
            self._refresh()
            view = self._view
            self._reader_count += 1
        try:
            yield view
        finally:
            with self.lock:
                if view is self._view:
                    self._reader_count -= 1

    def _refresh(self) -> None:
        in_project, now = ItemRow.project == self.pairing.project, time.time()
        digests = select(ItemRow.id, ItemRow.digest).where(in_project)
        if now - self._fully_refreshed_at < FULL_REFRESH_INTERVAL_SECONDS:
            self._load_items(
                dict(
                    self._database.fetch_rows(
                        digests.where(ItemRow.stored >= self._refreshed_at - MAX_COMMIT_DELAY_SECONDS)
                    )
                )
            )
        # A deletion is detectable only by the row count.
        item_count = self._database.count(select(ItemRow.id).where(in_project))
        if item_count != len(self._view.metadata) or now - self._fully_refreshed_at >= FULL_REFRESH_INTERVAL_SECONDS:
            stored_digests = dict(self._database.fetch_rows(digests))
            self._remove_items(self._view.metadata.keys() - stored_digests.keys())
            self._load_items(stored_digests)
            self._fully_refreshed_at = now
        self._refreshed_at = now

    def _load_items(self, digests: dict[str, str]) -> None:
        metadata = self._view.metadata
        changed_keys = [
            key
            for key, stored_digest in digests.items()
            if key not in metadata or metadata[key].digest != stored_digest
        ]
        self._remove_items(metadata.keys() & changed_keys)
        for start in range(0, len(changed_keys), MAX_IDS_PER_QUERY):
            in_batch = ItemRow.id.in_(changed_keys[start : start + MAX_IDS_PER_QUERY])
            for item in self._database.fetch_all(
                select(ItemRow).where(ItemRow.project == self.pairing.project, in_batch)
            ):
                self._get_writable_view().add_item(item)

    def _remove_items(self, keys: set[str]) -> None:
        for key in keys:
            self._get_writable_view().remove_item(key)

    def _get_writable_view(self) -> ProjectView:
        if self._reader_count:
            self._view, self._reader_count = self._view.copy(), 0
        return self._view
