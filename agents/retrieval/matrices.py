"""Keyword scores in memory: BM25 for ranking, and TF-IDF cosines, which have a fixed scale, for thresholds."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from agents.retrieval.bm25 import compute_idf

_PACKED_DTYPE = np.dtype([("term", np.uint32), ("weight", np.float32)])


def pack_vector(vector: Mapping[int, float]) -> bytes:
    """Return a compact, immutable form of a BM25 text vector."""
    return np.array(list(vector.items()), _PACKED_DTYPE).tobytes()


def score_bm25(queries: Sequence[Mapping[int, float]], vectors: Sequence[bytes]) -> Iterator[NDArray[np.float64]]:
    """Yield, for each query vector, one score per packed text vector. Nothing is cached, so edits cost nothing."""
    entries = np.frombuffer(b"".join(vectors), _PACKED_DTYPE)
    text_ends = np.cumsum([len(vector) // _PACKED_DTYPE.itemsize for vector in vectors])
    terms = np.array(sorted({term for query in queries for term in query}), np.uint32)
    matches = np.flatnonzero(np.isin(entries["term"], terms))
    coordinates = np.searchsorted(text_ends, matches, "right"), np.searchsorted(terms, entries["term"][matches])
    matrix = sparse.csr_array((entries["weight"][matches], coordinates), shape=(len(vectors), len(terms)))
    idf = compute_column_idf(matrix, sum(map(bool, vectors)))
    for query in queries:
        weights = np.zeros(len(terms))
        weights[np.searchsorted(terms, list(query))] = list(query.values())
        yield matrix @ (weights * idf)


def build_count_matrix(rows: Iterable[Iterable[str]], columns: dict[str, int]) -> sparse.csr_array:
    """Return the term counts of each row. New terms are added to `columns`, which maps terms to column indexes."""
    counted = [Counter(row) for row in rows]
    indices = [columns.setdefault(term, len(columns)) for row in counted for term in row]
    data = [count for row in counted for count in row.values()]
    starts = np.cumsum([0, *map(len, counted)])
    return sparse.csr_array((data, indices, starts), shape=(len(counted), len(columns)), dtype=np.float32)


def compute_column_idf(matrix: sparse.csr_array, document_count: int) -> NDArray[np.float64]:
    frequencies = np.bincount(matrix.indices, minlength=matrix.shape[1]).tolist()
    return np.array([compute_idf(frequency, document_count) for frequency in frequencies])


def compute_tf_idf(counts: sparse.csr_array, idf: NDArray[np.float64] | None = None) -> sparse.csr_array:
    """Return unit rows. `idf` has one value per column and defaults to the IDF within `counts`."""
    if idf is None:
        idf = compute_column_idf(counts, counts.shape[0])
    weighted = counts.copy()
    weighted.data = (1 + np.log(counts.data)) * idf[counts.indices]
    weighted.data /= np.repeat(np.sqrt((weighted * weighted).sum(axis=1)), np.diff(weighted.indptr))
    return weighted
