"""The macro's user, Confluence permission checks, and retrieval restricted to readable sources."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from sqlalchemy import select

from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.index import ChunkHit, IndexedDocument, SearchScope
from bot.core.page_retrieval import load_source, load_source_versions
from bot.core.services import Services
from bot.macro.errors import MacroRequestError
from bot.store.revisions import get_page_id, is_descendant_of
from bot.store.tables import SourceRow
from connectors.atlassian.confluence import Confluence


@dataclass(frozen=True, slots=True)
class MacroUser:
    id: str
    page_id: str  # the page that contains the macro
    confluence: Confluence  # authenticated with the user's token


class PermissionChecker:
    """Caches one Confluence permission check per page. Create one per request, so that no result goes stale."""

    def __init__(self, user: MacroUser) -> None:
        self.granted_ids: set[str] = set()
        self._confluence = user.confluence
        self._checked_page_ids: set[str] = set()
        self._attachment_ids_by_page: dict[str, set[str]] = {}

    def filter_readable(self, source_ids: Iterable[str]) -> set[str]:
        """Return the `source_ids` of pages ("42") and attachments ("42/7") that the user can currently read."""
        page_ids_by_source = {source_id: get_page_id(source_id) for source_id in source_ids}
        if unchecked_page_ids := set(page_ids_by_source.values()) - self._checked_page_ids:
            self.granted_ids |= self._confluence.filter_readable(unchecked_page_ids)
            self._checked_page_ids |= unchecked_page_ids
        for source_id, page_id in page_ids_by_source.items():
            if source_id != page_id and page_id in self.granted_ids and source_id in self._get_attachment_ids(page_id):
                self.granted_ids.add(source_id)
        return self.granted_ids & page_ids_by_source.keys()

    def _get_attachment_ids(self, page_id: str) -> set[str]:
        if page_id not in self._attachment_ids_by_page:
            self._attachment_ids_by_page[page_id] = {
                f"{page_id}/{file.id}" for file in self._confluence.list_attachments(page_id)
            }
        return self._attachment_ids_by_page[page_id]


class MacroRetriever(AuthorizedRetriever):
    """Retriever that also checks each attachment, which may have been deleted from a page that is still readable."""

    def __init__(self, services: Services, scope: SearchScope, permissions: PermissionChecker, page_id: str) -> None:
        super().__init__(
            services.index,
            scope,
            filter_visible=permissions.filter_readable,
            load_document=partial(load_source, services),
            load_versions=partial(load_source_versions, services),
            current_page=page_id,
        )
        self._permissions = permissions

    def search(self, query: str, limit: int) -> list[ChunkHit]:
        return [hit for hit in super().search(query, limit) if self._permissions.filter_readable([hit.document])]

    def find_entries(self, rank: Callable[[IndexedDocument], float], limit: int) -> list[IndexedDocument]:
        return [entry for entry in super().find_entries(rank, limit) if self._permissions.filter_readable([entry.id])]

    def get_entry(self, document_id: str) -> IndexedDocument | None:
        entry = super().get_entry(document_id)
        return entry if entry and self._permissions.filter_readable([document_id]) else None


def get_current_page(services: Services, user: MacroUser, permissions: PermissionChecker) -> SourceRow:
    if not permissions.filter_readable([user.page_id]):
        raise MacroRequestError(
            403, "This page is not published, or you may not view it. The macro works on published pages."
        )
    page = services.database.get(SourceRow, user.page_id)
    if page is None or page.space not in services.settings.spaces:
        raise MacroRequestError(
            409,
            "Storytrace has not read this page. If it is new, try again in a few minutes. "
            "Otherwise its space is not paired with a project, or the bot's account may not view it.",
        )
    return page


def build_scope(services: Services, page: SourceRow, scope_name: str) -> SearchScope:
    if scope_name == "space":
        return SearchScope(spaces=(page.space,))
    descendants_query = select(SourceRow.page_id).where(is_descendant_of(page.id))
    page_ids = [page.id, *(services.database.fetch_all(descendants_query) if scope_name == "tree" else ())]
    return SearchScope(spaces=(page.space,), pages=frozenset(page_ids))
