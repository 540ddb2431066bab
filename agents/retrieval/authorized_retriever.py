"""Retrieval filtered by one user's permissions. Agents read text only through it, so they get no hidden page."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace

from agents.retrieval.index import UNRESTRICTED_SCOPE, ChunkHit, ChunkIndex, IndexedDocument, SearchScope
from agents.text.credentials import mask_document
from connectors.document import Document

# A permission check may be a Confluence request, so checks are lazy, batched and limited per search.
PERMISSION_BATCH_SIZE = 25
MAX_HIDDEN_PAGES = 500
OVERFETCH_FACTOR = 3


class AuthorizedRetriever:
    def __init__(
        self,
        index: ChunkIndex,
        scope: SearchScope = UNRESTRICTED_SCOPE,
        *,
        filter_visible: Callable[[set[str]], set[str]],
        load_document: Callable[[str], Document],
        load_versions: Callable[[str], Iterable[Document]] | None = None,
        current_page: str = "",
    ) -> None:
        """Create a retriever for one user.

        `filter_visible` returns the page ids that the user may read now. `load_versions` returns the oldest first.
        """
        self.embedder = index.embedder
        self.current_page = current_page
        self._index = index
        self._scope = scope
        self._filter_visible = filter_visible
        self._load_document = load_document
        self._load_versions = load_versions or (lambda document_id: [load_document(document_id)])

    def restrict_to_document(self, document_id: str) -> "AuthorizedRetriever":
        restricted = copy(self)
        restricted._scope = replace(self._scope, documents=[document_id])
        return restricted

    def search(self, query: str, limit: int) -> list[ChunkHit]:
        allowed: set[str] = set()
        hidden = set(self._scope.hidden_pages)
        depth = limit
        while True:
            hits = self._index.search(query, scope=replace(self._scope, hidden_pages=frozenset(hidden)), limit=depth)
            previous_hidden_count, batch_size = len(hidden), max(limit, PERMISSION_BATCH_SIZE)
            visible_hits: list[ChunkHit] = []
            while hits and len(visible_hits) < limit and len(hidden) < MAX_HIDDEN_PAGES:
                batch, hits = hits[:batch_size], hits[batch_size:]
                if unknown := {hit.page for hit in batch} - allowed - hidden:
                    allowed |= self._filter_visible(set(unknown)) & unknown
                    hidden |= unknown - allowed
                visible_hits += [hit for hit in batch if hit.page in allowed]
            # Scores are relative to the best hit, so the search is repeated without newly found hidden pages.
            if len(hidden) == previous_hidden_count or len(hidden) >= MAX_HIDDEN_PAGES:
                return visible_hits[:limit]
            depth = limit if len(visible_hits) >= limit else min(depth * OVERFETCH_FACTOR, max(limit, MAX_HIDDEN_PAGES))

    def find_entries(self, rank: Callable[[IndexedDocument], float], limit: int) -> list[IndexedDocument]:
        """Return up to `limit` visible documents with the highest positive `rank`."""
        ranked = sorted(
            ((rank(entry), entry) for entry in self._index.list_entries(self._scope)), key=lambda pair: -pair[0]
        )
        return self._filter_allowed([entry for score, entry in ranked[: limit * OVERFETCH_FACTOR] if score > 0])[:limit]

    def get_entry(self, document_id: str) -> IndexedDocument | None:
        """Return the document's metadata, or None alike for a hidden, out-of-scope or unknown document."""
        entries = [entry for entry in self._index.get_entries([document_id]).values() if self._is_in_scope(entry)]
        return next(iter(self._filter_allowed(entries)), None)

    def get_document(self, document_id: str) -> Document:
        """Return the document with credentials masked, or an empty one if the user may not read it."""
        return mask_document(self._load_document(document_id)) if self.get_entry(document_id) else Document()

    def get_versions(self, document_id: str) -> Iterable[Document]:
        return map(mask_document, self._load_versions(document_id)) if self.get_entry(document_id) else ()

    def _filter_allowed(self, entries: list[IndexedDocument]) -> list[IndexedDocument]:
        pages = self._filter_visible({entry.page for entry in entries}) if entries else set()
        return [entry for entry in entries if entry.page in pages]

    def _is_in_scope(self, entry: IndexedDocument) -> bool:
        scope = self._scope
        return (
            (not scope.spaces or entry.space in scope.spaces)
            and (scope.pages is None or entry.page in scope.pages)
            and (not scope.documents or entry.id in scope.documents)
            and entry.page not in scope.hidden_pages
        )
