"""Hybrid sparse and dense index of documents. All state is in the vector store."""

import hashlib
import json
import threading
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, dataclass

from agents.retrieval.bm25 import build_query_vector, build_text_vector
from agents.retrieval.chunks import Chunk, split_document
from agents.retrieval.fusion import MIN_CANDIDATE_COUNT, MIN_SIMILARITY, fuse_scores
from agents.text.credentials import mask_document
from agents.text.words import detect_language
from connectors.document import Block, Document
from connectors.models.embeddings import Embedder
from connectors.vectors.store import IndexPoint, PointFilter, SearchScope, VectorStore

__all__ = ["ChunkHit", "ChunkIndex", "IndexedDocument", "SearchScope"]

# Increment when masking, chunking, sparse vectors or their serialization change; every index is then rebuilt.
INDEX_FORMAT_VERSION = 6
DOCUMENTS_PER_WRITE = 500
UNRESTRICTED_SCOPE = SearchScope()


@dataclass(frozen=True, slots=True)
class IndexedDocument:
    """Metadata of an indexed document."""

    id: str
    page: str
    space: str
    title: str
    version: str
    url: str
    author: str
    modified: str


@dataclass(frozen=True, slots=True)
class ChunkHit:
    entry: IndexedDocument
    chunk: Chunk
    score: float  # 0 to 1, comparable within one search
    similarity: float  # cosine, comparable between searches; 0 if the dense search did not return the chunk
    shares_words: bool

    @property
    def document(self) -> str:
        return self.entry.id

    @property
    def page(self) -> str:
        return self.entry.page

    @property
    def section(self) -> str:
        return self.chunk.section

    @property
    def is_relevant(self) -> bool:
        return self.shares_words or self.similarity >= MIN_SIMILARITY


class ChunkIndex:
    def __init__(self, store: VectorStore, embedder: Embedder) -> None:
        self.embedder = embedder
        self._store = store
        self._write_lock = threading.Lock()
        dimensions = embedder.embed(["."]).shape[1]
        store.prepare_collection(
            f"{_compute_point_id(str(INDEX_FORMAT_VERSION), embedder.settings.model, str(dimensions)):x}", dimensions
        )

    def put(self, document: Document, *, page: str = "", space: str = "", embed: bool = True) -> None:
        """Index `document`; `page` is the id of the page whose permissions apply, by default the document's id."""
        self._write_documents([document], page, space)
        if embed:
            self._embed_chunks(self._store.list_ids(PointFilter({"document": [document.id], "state": ["waiting"]})))

    def put_all(self, documents: Sequence[Document], *, space: str = "") -> None:
        """Index `documents`, each as its own page, without embeddings; `embed_missing` adds those."""
        for start in range(0, len(documents), DOCUMENTS_PER_WRITE):
            self._write_documents(documents[start : start + DOCUMENTS_PER_WRITE], "", space)

    def embed_missing(self, limit: int) -> int:
        """Embed up to `limit` chunks that have no dense vector, and return their count (0 if none is left)."""
        pending_ids = self._store.list_ids(PointFilter({"state": ["waiting"]}), limit) if limit > 0 else []
        self._embed_chunks(pending_ids)
        return len(pending_ids)

    def embed_matching(self, query: str, limit: int) -> list[Chunk]:
        """Embed and return the top `limit` chunks of a sparse search for `query`."""
        keywords = build_query_vector(query)
        scores = self._store.search_sparse(keywords, PointFilter(), limit) if keywords else {}
        self._embed_chunks(scores)
        return [chunk for _, chunk in self._load_chunks(scores).values()]

    def count_missing(self) -> int:
        return len(self._store.list_ids(PointFilter({"state": ["waiting"]})))

    def remove(self, *document_ids: str) -> None:
        with self._write_lock:
            if document_ids and (ids := self._store.list_ids(PointFilter({"document": document_ids}))):
                self._store.delete_points(ids)

    def get_versions(self) -> dict[str, str]:
        return {entry.id: entry.version for entry in self.list_entries()}

    def list_entries(self, scope: SearchScope = UNRESTRICTED_SCOPE) -> list[IndexedDocument]:
        heads = self._store.get_contents(self._store.list_ids(PointFilter.from_scope(scope, state=["head"])))
        return [IndexedDocument(*json.loads(content)) for content in heads.values()]

    def get_entries(self, document_ids: Iterable[str]) -> dict[str, IndexedDocument]:
        heads = self._store.get_contents({_compute_point_id(document_id) for document_id in document_ids})
        return {entry.id: entry for entry in (IndexedDocument(*json.loads(content)) for content in heads.values())}

    def search(self, query: str, *, scope: SearchScope = UNRESTRICTED_SCOPE, limit: int = 10) -> list[ChunkHit]:
        """Return the best chunks without a permission check; user requests must use `AuthorizedRetriever`."""
        if not query.strip() or (scope.pages is not None and not scope.pages):
            return []
        where, depth = PointFilter.from_scope(scope), max(MIN_CANDIDATE_COUNT, limit)
        keywords = build_query_vector(query)
        sparse_scores = self._store.search_sparse(keywords, where, depth) if keywords else {}
        dense_scores = self._store.search_dense(self.embedder.embed([query])[0], where, depth)
        fused = fuse_scores(sparse_scores, dense_scores, depth)
        top_scores = {key: fused.get_relative_score(key) for key in list(fused.scores)[:limit]}
        chunks = self._load_chunks(top_scores)
        entries = self.get_entries(document for document, _ in chunks.values())
        return [
            ChunkHit(entries[chunks[key][0]], chunks[key][1], score, dense_scores.get(key, 0), key in sparse_scores)
            for key, score in top_scores.items()
            if key in chunks and chunks[key][0] in entries
        ]

    def _write_documents(self, documents: Sequence[Document], page: str, space: str) -> None:
        with self._write_lock:
            stored_ids = set(self._store.list_ids(PointFilter({"document": [document.id for document in documents]})))
            contents = self._store.get_contents(stored_ids)
            current_ids: set[int] = set()
            points: list[IndexPoint] = []
            for document in map(mask_document, documents):
                page_id = page or document.id
                language = detect_language(document.text)
                for chunk in split_document(document):
                    content = _serialize_chunk(document.id, chunk)
                    key = _compute_point_id(page_id, space, language, content)
                    if key not in contents and key not in current_ids:
                        keywords = build_text_vector(chunk.keyword_text, language)
                        points.append(IndexPoint(key, document.id, page_id, space, content, keywords))
                    current_ids.add(key)
                head = _build_head_point(document, page_id, space)
                current_ids.add(head.id)
                if contents.get(head.id) != head.content:
                    points.append(head)
            # The head point is written last, so an interrupted write keeps the old version and is retried.
            if stale_ids := stored_ids - current_ids:
                self._store.delete_points(stale_ids)
            if points:
                self._store.upsert_points(points)

    def _embed_chunks(self, ids: Collection[int]) -> None:
        chunks = self._load_chunks(ids)
        if chunks:
            vectors = self.embedder.embed([chunk.embedding_text for _, chunk in chunks.values()])
            self._store.set_vectors(dict(zip(chunks, vectors, strict=True)))
        if orphaned_ids := set(ids) - set(chunks):  # left by an interrupted removal
            with self._write_lock:
                self._store.delete_points(orphaned_ids - set(self._store.get_contents(orphaned_ids)))

    def _load_chunks(self, ids: Collection[int]) -> dict[int, tuple[str, Chunk]]:
        return {key: _deserialize_chunk(content) for key, content in self._store.get_contents(ids).items()}


def _compute_point_id(*parts: str) -> int:
    digest = hashlib.blake2b(json.dumps(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1  # SQLite's integers are signed


def _build_head_point(document: Document, page: str, space: str) -> IndexPoint:
    entry = IndexedDocument(
        document.id, page, space, document.title, document.version, document.url, document.author, document.modified
    )
    return IndexPoint(
        _compute_point_id(document.id), document.id, page, space, json.dumps(astuple(entry)), is_head=True
    )


def _serialize_chunk(document_id: str, chunk: Chunk) -> str:
    # Relative group numbers keep the chunk id stable when a paragraph is inserted above.
    first_group = chunk.blocks[0].group
    blocks = [
        (block.kind, block.text, block.group - first_group, block.cells, block.header, block.depth)
        for block in chunk.blocks
    ]
    return json.dumps([document_id, chunk.title, chunk.path, blocks, chunk.context])


def _deserialize_chunk(content: str) -> tuple[str, Chunk]:
    document_id, title, path, rows, context = json.loads(content)
    blocks = (
        Block(kind, text, group, tuple(cells), tuple(head), depth) for kind, text, group, cells, head, depth in rows
    )
    return document_id, Chunk(title, tuple(path), tuple(blocks), context)
