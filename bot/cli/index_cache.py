"""Search indexes that the file commands cache between runs, one per input path."""

import hashlib
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from agents.qa.wording import compute_term_coverage, extract_keywords
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.index import ChunkIndex
from bot.cli.context import CliContext
from config.directories import get_cache_directory
from connectors.document import Document
from connectors.vectors.edge import EdgeStore, StoreLockedError

EMBEDDING_BATCH_SIZE = 256
MAX_EAGERLY_EMBEDDED_CHUNKS = 300  # takes a few seconds
EMBEDDED_CHUNKS_PER_QUERY = 50
MIN_KEYWORD_COVERAGE = 0.65
# An index contains a copy of its documents' text, so it must expire.
INDEX_TTL_SECONDS = 30 * 24 * 3600
SOURCE_PATH_FILE = "source"
DIGEST_FILE = "digest"


@contextmanager
def open_retriever(
    cli_context: CliContext,
    path: Path,
    documents: Sequence[Document],
    versions: Mapping[str, Sequence[Document]] | None = None,
    queries: Sequence[str] = (),
) -> Iterator[AuthorizedRetriever]:
    """Yield a retriever over exactly `documents`, read from `path`, with the embeddings that `queries` need."""
    documents_by_id = {document.id: document for document in documents}
    store, store_directory = _open_unlocked_store(path.resolve())
    with closing(store):
        index = ChunkIndex(store, cli_context.embedder)
        _update_index(index, documents, store_directory / DIGEST_FILE)
        cli_context.embedder.on_progress = None
        if queries and not _embed_keyword_matches(queries, index):
            _embed_all_chunks(cli_context, index)
        yield AuthorizedRetriever(
            index,
            filter_visible=set,
            load_document=documents_by_id.__getitem__,
            load_versions=versions.__getitem__ if versions else None,
            current_page=documents[0].id if len(documents) == 1 else "",
        )


def _update_index(index: ChunkIndex, documents: Sequence[Document], digest_path: Path) -> None:
    """Index exactly `documents`. Chunking is skipped if `digest_path` shows that the last run had the same ones."""
    digest = hashlib.sha256(repr(documents).encode()).hexdigest()
    indexed_ids, document_ids = index.get_versions().keys(), {document.id for document in documents}
    # The ids differ, though the digest does not, if a new format or embedding model has emptied the index.
    if indexed_ids == document_ids and digest_path.exists() and digest_path.read_text(encoding="utf-8") == digest:
        return
    digest_path.unlink(missing_ok=True)
    index.remove(*(indexed_ids - document_ids))
    index.put_all(documents)
    digest_path.write_text(digest, encoding="utf-8")


def _embed_keyword_matches(queries: Sequence[str], index: ChunkIndex) -> bool:
    """Embed only the keyword matches of `queries`, which is faster, and return whether that is sufficient.

    In a large index, a chunk with no query keyword does not outrank chunks that contain most of them.
    """
    if index.count_missing() <= max(MAX_EAGERLY_EMBEDDED_CHUNKS, 2 * EMBEDDED_CHUNKS_PER_QUERY * len(queries)):
        return False
    return all(
        any(
            compute_term_coverage(" ".join(extract_keywords(query)), f"{chunk.headings} {chunk.text}")
            >= MIN_KEYWORD_COVERAGE
            for chunk in index.embed_matching(query, EMBEDDED_CHUNKS_PER_QUERY)
        )
        for query in queries
    )


def _embed_all_chunks(cli_context: CliContext, index: ChunkIndex) -> None:
    embedded_count, total_count = 0, index.count_missing()
    if total_count:
        with cli_context.show_progress("Reading for meaning") as report_progress:
            while batch_size := index.embed_missing(EMBEDDING_BATCH_SIZE):
                report_progress(embedded_count := embedded_count + batch_size, total_count)


def _open_unlocked_store(path: Path) -> tuple[EdgeStore, Path]:
    """Return the first unlocked store for `path`, and its directory. Only one process can use a store."""
    root = get_cache_directory("indexes")
    _delete_stale_indexes(root)
    path_hash = hashlib.sha256(bytes(path)).hexdigest()[:16]
    for slot in count():
        directory = root / f"{path_hash}-{slot}"
        with suppress(StoreLockedError):
            store = EdgeStore(directory)
            (directory / SOURCE_PATH_FILE).write_bytes(bytes(path))
            break
    return store, directory


def _delete_stale_indexes(root: Path) -> None:
    for source_path_file in root.glob(f"*/{SOURCE_PATH_FILE}"):
        with suppress(StoreLockedError, FileNotFoundError):
            source = Path(source_path_file.read_text(encoding="utf-8", errors="surrogateescape"))
            if not source.exists() or time.time() - source_path_file.stat().st_mtime > INDEX_TTL_SECONDS:
                with closing(EdgeStore(source_path_file.parent)):
                    shutil.rmtree(source_path_file.parent, ignore_errors=True)
