"""Vector store on Qdrant Edge: a shard in a directory, locked by one process.

Shard files retain deleted bytes until they are overwritten. The shard therefore stores only vectors and ids, and
texts are stored in SQLite with `secure_delete`.
"""

import json
import shutil
import sqlite3
import threading
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import cast

import qdrant_edge as edge
from filelock import FileLock, Timeout

from config.errors import InputError
from connectors.models.embeddings import Vectors
from connectors.vectors.store import (
    DENSE_VECTOR_NAME,
    FILTERED_FIELDS,
    SPARSE_VECTOR_NAME,
    IndexPoint,
    PointFilter,
    Scores,
    SparseVector,
)

DIRECTORY_PREFIX = "passages-"
ID_FILTER_SQL = "id IN (SELECT value FROM json_each(?))"


class StoreLockedError(InputError):
    """Another process holds the lock on the index directory."""


class EdgeStore:
    _shard: edge.EdgeShard
    _texts: sqlite3.Connection

    def __init__(self, directory: Path) -> None:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._directory = directory
        self._signature = ""
        self._lock = threading.Lock()
        self._process_lock = FileLock(directory / "owner.lock", thread_local=False)
        try:
            self._process_lock.acquire(blocking=False)
        except Timeout as error:
            raise StoreLockedError(
                f"Another Storytrace process is using the search index in {directory}. "
                "Stop it, or set QDRANT_URL so that several processes share a Qdrant server."
            ) from error

    def prepare_collection(self, signature: str, dimensions: int) -> None:
        if signature == self._signature:
            return
        self._close_files()
        index_directory = self._directory / f"{DIRECTORY_PREFIX}{signature}"
        texts_path = index_directory / "texts.sqlite"
        for other in self._directory.glob(f"{DIRECTORY_PREFIX}*"):
            # The SQLite file is created last, so a directory without it is incomplete.
            if other != index_directory or not texts_path.exists():
                shutil.rmtree(other)
        self._shard = (
            edge.EdgeShard.load(str(index_directory / "shard"))
            if texts_path.exists()
            else _create_shard(index_directory, dimensions)
        )
        self._texts = sqlite3.connect(texts_path, check_same_thread=False)
        self._texts.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON;"
            "CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY, content TEXT NOT NULL)"
        )
        self._signature = signature

    def upsert_points(self, points: Sequence[IndexPoint]) -> None:
        # The commit marker is written last: the shard entry for a passage, the text row for a head point.
        self._write_texts([point for point in points if not point.is_head])
        self._shard.update(edge.UpdateOperation.upsert_points([_convert_point(point) for point in points]))
        self._write_texts([point for point in points if point.is_head])

    def set_vectors(self, vectors: Mapping[int, Vectors]) -> None:
        with self._lock:
            existing_ids = [record.id for record in self._shard.retrieve(list(vectors), False, False)]
            updates = [
                edge.PointVectors(key, {DENSE_VECTOR_NAME: vectors[cast(int, key)].tolist()}) for key in existing_ids
            ]
            self._shard.update(edge.UpdateOperation.update_vectors(updates))
            self._shard.update(edge.UpdateOperation.set_payload(existing_ids, {"state": "embedded"}))

    def delete_points(self, ids: Collection[int]) -> None:
        with self._lock:
            with self._texts:
                self._texts.execute(f"DELETE FROM texts WHERE {ID_FILTER_SQL}", [json.dumps(list(ids))])
            self._shard.update(edge.UpdateOperation.delete_points(list(ids)))
            self._texts.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def list_ids(self, point_filter: PointFilter, limit: int | None = None) -> list[int]:
        edge_filter = _build_filter(point_filter)
        if not (count := limit or self._shard.count(edge.CountRequest(True, edge_filter))):
            return []
        records, _ = self._shard.scroll(edge.ScrollRequest(limit=count, filter=edge_filter, with_payload=False))
        return [cast(int, record.id) for record in records]

    def get_contents(self, ids: Collection[int]) -> dict[int, str]:
        with self._lock:
            return dict(self._texts.execute(f"SELECT * FROM texts WHERE {ID_FILTER_SQL}", [json.dumps(list(ids))]))

    def search_sparse(self, keywords: SparseVector, point_filter: PointFilter, limit: int) -> Scores:
        return self._search_nearest(
            edge.Query.Nearest(_build_sparse_vector(keywords), SPARSE_VECTOR_NAME), point_filter, limit
        )

    def search_dense(self, vector: Vectors, point_filter: PointFilter, limit: int) -> Scores:
        return self._search_nearest(edge.Query.Nearest(vector.tolist(), DENSE_VECTOR_NAME), point_filter, limit)

    def close(self) -> None:
        self._close_files()
        self._process_lock.release()

    def _search_nearest(self, query: edge.Query, point_filter: PointFilter, limit: int) -> Scores:
        request = edge.SearchRequest(query, limit, filter=_build_filter(point_filter), with_payload=False)
        return {cast(int, point.id): point.score for point in self._shard.search(request)}

    def _write_texts(self, points: Sequence[IndexPoint]) -> None:
        with self._lock, self._texts:
            self._texts.executemany("REPLACE INTO texts VALUES (?, ?)", [(point.id, point.content) for point in points])

    def _close_files(self) -> None:
        if self._signature:
            self._shard.close()
            self._texts.close()
            self._signature = ""


def _create_shard(index_directory: Path, dimensions: int) -> edge.EdgeShard:
    (index_directory / "shard").mkdir(parents=True)
    # 8-bit quantization: every search scans all vectors, and scores change only in the fourth decimal.
    dense_params = edge.EdgeVectorParams(dimensions, edge.Distance.Dot, datatype=edge.VectorStorageDatatype.Turbo8)
    config = edge.EdgeConfig(
        vectors={DENSE_VECTOR_NAME: dense_params},
        sparse_vectors={SPARSE_VECTOR_NAME: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
    )
    shard = edge.EdgeShard.create(str(index_directory / "shard"), config)
    for name in FILTERED_FIELDS:
        shard.update(edge.UpdateOperation.create_field_index(name, edge.PayloadSchemaType.Keyword))
    shard.flush()
    return shard


def _convert_point(point: IndexPoint) -> edge.Point:
    return edge.Point(
        point.id, {SPARSE_VECTOR_NAME: _build_sparse_vector(point.keywords)} if point.keywords else {}, point.payload
    )


def _build_sparse_vector(keywords: SparseVector) -> edge.SparseVector:
    return edge.SparseVector(list(keywords), list(keywords.values()))


def _build_filter(point_filter: PointFilter) -> edge.Filter | None:
    def build_conditions(fields: Mapping[str, Collection[str]]) -> "list[edge.ConditionType]":
        return [edge.FieldCondition(name, match=edge.MatchAny(list(values))) for name, values in fields.items()]

    if not (point_filter.one_of or point_filter.none_of):
        return None
    return edge.Filter(must=build_conditions(point_filter.one_of), must_not=build_conditions(point_filter.none_of))
