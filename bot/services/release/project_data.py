"""Loads the tickets, tests, sources and alerts of a project that a report may name."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, partial

from sqlalchemy import select

from agents.diff import Change, compute_diff
from agents.impact.records import TestUpdate
from agents.text.credentials import mask_credentials
from agents.trace.coverage import ItemKind
from agents.trace.explicit import list_verified_pairs
from bot.core.services import Services
from bot.reports.release_records import ReportItem, SourceVersion
from bot.services.coverage import IS_DRAFT, IS_RELIABLE
from bot.services.moves import has_moves
from bot.store.database import compute_digest
from bot.store.revisions import load_revision
from bot.store.tables import AlertRow, ItemRow, LinkRow, SourceRow
from config.settings import Pairing
from connectors.records import TestCase, Ticket


class ProjectData:
    """Excludes secured tickets and restricted pages, so that nothing that is built from it can disclose them."""

    def __init__(self, services: Services, pairing: Pairing) -> None:
        self.services, self.pairing, self.database = services, pairing, services.database
        # No visibility filter applies to revisions, and adding the filters to each query is slow.
        self.load_revision = cache(partial(load_revision, self.database.unfiltered))
        self.list_changes = cache(self._compute_changes)
        self.get_source_version = cache(self._build_source_version)
        self.items: dict[str, ReportItem] = {}
        self.kinds: dict[str, ItemKind] = {}
        self.tickets: dict[str, Ticket] = {}
        self.digests: dict[str, str] = {}  # of `tickets`
        self.tests: dict[str, TestCase] = {}  # without generated drafts
        self.drafted_stories: set[str] = set()
        self._load_items()
        self.keys_by_issue_id = {item.issue_id: key for key, item in self.items.items() if item.is_issue}
        self.sources = self._load_sources()
        self.has_moves = has_moves(services)
        self.tests_by_story: defaultdict[str, set[str]] = defaultdict(set)
        self._load_story_links()
        self.alerts = [
            alert
            for alert in self.database.fetch_all(select(AlertRow).filter_by(project=pairing.project).order_by("id"))
            if alert.source_id in self.sources and (not alert.issue_id or alert.issue_id in self.keys_by_issue_id)
        ]

    def _build_source_version(self, source_id: str, revision: int | None = None) -> SourceVersion:
        """Describe `revision` of the source, by default its current one."""
        source = self.sources[source_id]
        if source.kind == "story":
            story = self.items[self.keys_by_issue_id[source_id.removeprefix("issue:")]]
            return SourceVersion(source_id, "story", story.key, story.url, "")
        version = source.version if revision is None else self.load_revision(source_id, revision).version
        return SourceVersion(source_id, source.kind, mask_credentials(source.title), source.url, version)

    def list_story_tests(self, story_keys: Iterable[str]) -> set[str]:
        return {test for key in story_keys for test in self.tests_by_story.get(key, ())}

    def list_update_stories(self, alert: AlertRow, update: TestUpdate) -> set[str]:
        """Return the ticket that `update` was posted on or, if that is a test, the stories that it verifies."""
        if (key := self.keys_by_issue_id.get(alert.issue_id, "")) in self.tickets:
            return {key}
        return self.tickets.keys() & self.tests[update.test].verifies if update.test in self.tests else set()

    def _compute_changes(self, source_id: str, old_revision: int, new_revision: int) -> tuple[Change, ...]:
        old, new = (self.load_revision(source_id, number) for number in (old_revision, new_revision))
        return compute_diff(old, new).changes

    def _load_items(self) -> None:
        columns = ItemRow.id, ItemRow.issue_id, ItemRow.page_id
        is_open = (ItemRow.project == self.pairing.project) & ~ItemRow.secured
        tickets = select(*columns, ItemRow.digest, ItemRow.ticket).where(is_open, ItemRow.test.is_(None))
        get_url = self.services.jira.get_issue_url
        for key, issue_id, page_id, digest, ticket in self.database.fetch_rows(tickets):
            self.tickets[key], self.digests[key], self.kinds[key] = ticket, digest or compute_digest(ticket), "ticket"
            self.items[key] = ReportItem(
                key, mask_credentials(ticket.title), get_url(key), issue_id, page_id, True, ticket.done
            )
        tests = select(*columns, ItemRow.origin, ItemRow.test, ItemRow.ticket.is_not(None), IS_DRAFT)
        for key, issue_id, page_id, origin, test, is_issue, is_draft in self.database.fetch_rows(
            tests.where(is_open, ItemRow.test.is_not(None))
        ):
            self.kinds[key] = "draft" if is_draft else "test"
            if is_draft:
                self.drafted_stories.update(test.verifies)
            else:
                self.tests[key] = test
                url = get_url(key) if is_issue else ""
                self.items[key] = ReportItem(
                    key, mask_credentials(test.title), url, issue_id, page_id, bool(is_issue), origin=origin
                )

    def _load_sources(self) -> dict[str, SourceRow]:
        is_candidate = SourceRow.space.in_(self.pairing.spaces) | (SourceRow.kind == "story")
        query = select(SourceRow).where(is_candidate, ~SourceRow.restricted).order_by(SourceRow.title, SourceRow.id)
        return {
            source.id: source
            for source in self.database.fetch_all(query)
            if source.kind != "story" or source.id.removeprefix("issue:") in self.keys_by_issue_id
        }

    def _load_story_links(self) -> None:
        query = select(LinkRow.source, LinkRow.item).filter_by(project=self.pairing.project, page_id="")
        linked_pairs = self.database.fetch_rows(query.where(IS_RELIABLE))
        for story, test in (*list_verified_pairs(self.tickets, self.tests), *linked_pairs):
            if story in self.tickets and test in self.tests:
                self.tests_by_story[story].add(test)


def sort_keys(keys: Iterable[str]) -> tuple[str, ...]:
    """Sort so that "LIB-9" precedes "LIB-10"."""
    return tuple(sorted(keys, key=get_sort_key))


def get_sort_key(key: str) -> tuple[str, int, str]:
    return key.rstrip("0123456789"), len(key), key
