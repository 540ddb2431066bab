"""The in-memory index: incrementally updated, with the keyword model and the fusion of the persistent index."""

import copy
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, KeysView, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from agents.retrieval.bm25 import build_query_vector, build_text_vector, compute_idf
from agents.retrieval.fusion import MIN_CANDIDATE_COUNT, MIN_SIMILARITY, fuse_scores
from agents.retrieval.inverted_index import InvertedIndex, Key
from agents.retrieval.matrices import build_count_matrix, compute_tf_idf, pack_vector, score_bm25
from agents.text.words import detect_language, extract_terms
from connectors.models.embeddings import Embedder, Vectors

# A search over more texts than this embeds only a keyword shortlist.
MAX_EAGERLY_EMBEDDED_TEXTS = 500
SHORTLIST_SIZE = 12  # shared by the queries of one search; each query gets at least one text
# Below this ratio of the texts, a partial matrix is cheaper than the full one, which the next edit invalidates.
MAX_PARTIAL_INDEX_RATIO = 0.25
# In a smaller index, a term that occurs in every text is the topic rather than boilerplate.
MIN_IDF_TEXT_COUNT = 20

Scores = dict[int, float]  # by candidate index


@dataclass(frozen=True, slots=True)
class SearchHit(Generic[Key]):
    key: Key
    score: float  # sum of z-scores, relative to the other candidates of the search
    similarity: float  # cosine with the query that gave `score`, comparable between searches; 0 if not computed
    shares_words: bool

    @property
    def is_relevant(self) -> bool:
        return self.shares_words or self.similarity >= MIN_SIMILARITY


@dataclass(frozen=True, slots=True)
class _Entry:
    language: str
    bm25_vector: bytes
    term_counts: NDArray[np.int32]  # row 0: term ids; row 1: counts


class TextIndex(Generic[Key]):
    """Texts by key. Concurrent reads are safe while no thread calls `put` or `remove`; writers edit a `copy`.

    `search` ranks, and stems each text in its own language. The `score_` methods return cosines for fixed thresholds;
    they and the term lookups stem in `language`, which is also assumed for a text too short for language detection.
    """

    def __init__(self, embedder: Embedder, texts: Mapping[Key, str] | None = None, language: str = "english") -> None:
        self.language = language
        self.texts: dict[Key, str] = {}
        self._embedder = embedder
        self._entries: dict[Key, _Entry] = {}
        self._postings: InvertedIndex[Key] = InvertedIndex()
        self._term_ids: dict[str, int] = {}
        self._vectors: dict[Key, Vectors] = {}
        self._tf_idf: tuple[dict[Key, int], sparse.csr_array] | None = None  # column by key, and the matrix
        self.put(texts or {})

    @property
    def ids(self) -> list[Key]:
        return list(self.texts)

    def copy(self) -> "TextIndex[Key]":
        """Return an independent index. Arrays are shared, since they are never modified in place."""
        other = copy.copy(self)
        other.texts, other._entries, other._term_ids = self.texts.copy(), self._entries.copy(), self._term_ids.copy()
        other._postings, other._vectors = self._postings.copy(), self._vectors.copy()
        return other

    def put(self, texts: Mapping[Key, str], language: str | None = None) -> None:
        """Add or replace `texts`. Their `language` is detected per text by default."""
        changed = {key: text for key, text in texts.items() if self.texts.get(key) != text}
        self.remove(changed)
        for key, text in changed.items():
            counts = Counter(extract_terms(text, self.language))
            term_ids = [self._term_ids.setdefault(term, len(self._term_ids)) for term in counts]
            text_language = language or detect_language(text, default=self.language)
            self.texts[key] = text
            self._postings.put(key, counts)
            self._entries[key] = _Entry(
                text_language,
                pack_vector(build_text_vector(text, text_language)),
                np.array([term_ids, list(counts.values())], np.int32),
            )

    def remove(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._tf_idf = None
            self.texts.pop(key, None)
            self._entries.pop(key, None)
            self._vectors.pop(key, None)
            self._postings.remove(key)

    def search(
        self,
        queries: Sequence[str],
        limit: int = 10,
        exclude: Collection[Key] = (),
        among: Collection[Key] | None = None,
    ) -> list[SearchHit[Key]]:
        """Return the best `limit` texts, each with its best score over `queries`.

        Keys in `exclude` or outside `among` are no candidates. The result does not depend on earlier searches.
        """
        if isinstance(queries, str):
            raise TypeError("queries must be a sequence of strings, not one string.")
        allowed_keys = set(self.texts if among is None else among).difference(exclude)
        keys = [key for key, text in self.texts.items() if key in allowed_keys and text.strip()]
        queries = [query for query in queries if query.strip()]
        if not (keys and queries and limit > 0):
            return []
        best: dict[int, tuple[float, float, bool]] = {}
        depth = max(MIN_CANDIDATE_COUNT, limit + 1)
        for sparse_scores, dense_scores in self._find_candidates(queries, keys, depth):
            for index, score in fuse_scores(sparse_scores, dense_scores, depth).scores.items():
                if index not in best or score > best[index][0]:
                    best[index] = score, dense_scores.get(index, 0.0), index in sparse_scores
        ranked = sorted(best, key=lambda index: (-best[index][0], index))
        return [SearchHit(keys[index], *best[index]) for index in ranked[:limit]]

    def get_keys_with_term(self, term: str) -> KeysView[Key]:
        return self._postings.get_keys_with_term(term)

    def compute_idf(self, term: str) -> float:
        """Return the IDF for fixed thresholds. An unknown term counts as the rarest known one."""
        return compute_idf(max(len(self.get_keys_with_term(term)), 1), max(len(self.texts), MIN_IDF_TEXT_COUNT))

    def score_sparse(self, queries: Sequence[str], keys: Sequence[Key] | None = None) -> Vectors:
        """Return TF-IDF cosines, with one row per query and one column per entry of `keys`, by default `ids`."""
        query_matrix = self._build_query_matrix(queries)
        if keys is not None and self._tf_idf is None and len(keys) < len(self.texts) * MAX_PARTIAL_INDEX_RATIO:
            return np.asarray((query_matrix @ self._build_text_matrix(keys)).toarray(), dtype=np.float32)
        if self._tf_idf is None:
            self._tf_idf = {key: column for column, key in enumerate(self.texts)}, self._build_text_matrix(self.ids)
        columns, text_matrix = self._tf_idf
        scores = np.asarray((query_matrix @ text_matrix).toarray(), dtype=np.float32)
        return scores if keys is None or keys == self.ids else scores[:, [columns[key] for key in keys]]

    def score_dense(self, queries: Sequence[str], keys: Sequence[Key] | None = None) -> Vectors:
        """Return embedding cosines, with one row per query and one column per entry of `keys`, by default `ids`."""
        keys = self.ids if keys is None else keys
        if not (queries and keys):
            return np.zeros((len(queries), len(keys)), dtype=np.float32)
        return self._embedder.embed(queries) @ self._get_embeddings(keys).T

    def score_dense_pairs(self, queries: Sequence[str], keys: Sequence[Key]) -> Vectors:
        """Return the element-wise embedding cosine of `queries` and `keys`, embedding no other text."""
        if not queries:
            return np.zeros(0, dtype=np.float32)
        return np.asarray(np.vecdot(self._embedder.embed(queries), self._get_embeddings(keys)))

    def _find_candidates(self, queries: list[str], keys: list[Key], depth: int) -> Iterator[tuple[Scores, Scores]]:
        """Yield each query's best `depth` sparse scores and dense scores."""
        sparse_lists = [_select_top_scores(row, depth, 0) for row in self._score_bm25(queries, keys)]
        if len(keys) <= MAX_EAGERLY_EMBEDDED_TEXTS:
            for sparse_scores, row in zip(sparse_lists, self.score_dense(queries, keys), strict=True):
                yield sparse_scores, _select_top_scores(row, depth, -math.inf)
            return
        shortlists = [list(scores)[: math.ceil(SHORTLIST_SIZE / len(queries))] for scores in sparse_lists]
        # One batch for all queries, so that the embedder can work in parallel.
        indexes = sorted({index for shortlist in shortlists for index in shortlist})
        rows = self.score_dense(queries, [keys[index] for index in indexes])
        for sparse_scores, shortlist, row in zip(sparse_lists, shortlists, rows, strict=True):
            cosines = dict(zip(indexes, row.tolist(), strict=True))
            yield sparse_scores, {index: cosines[index] for index in shortlist}

    def _score_bm25(self, queries: list[str], keys: list[Key]) -> Iterator[NDArray[np.float64]]:
        """Yield each query's scores for `keys`. The IDF is that of all texts."""
        entries = self._entries.values()
        languages = {entry.language for entry in entries}
        columns = {key: column for column, key in enumerate(self._entries)}
        selected = np.array([columns[key] for key in keys])
        query_vectors = [build_query_vector(query, languages) for query in queries]
        return (row[selected] for row in score_bm25(query_vectors, [entry.bm25_vector for entry in entries]))

    def _get_embeddings(self, keys: Sequence[Key]) -> Vectors:
        missing = [key for key in dict.fromkeys(keys) if key not in self._vectors]
        self._vectors.update(zip(missing, self._embedder.embed([self.texts[key] for key in missing]), strict=True))
        return np.stack([self._vectors[key] for key in keys])

    def _build_text_matrix(self, keys: Sequence[Key]) -> sparse.csr_array:
        """Return a TF-IDF matrix with one column per key. Vectorized, because every edit changes all weights."""
        arrays = [self._entries[key].term_counts for key in keys]
        term_ids, counts = np.concatenate([np.zeros((2, 0), np.int32), *arrays], axis=1)
        starts = np.cumsum([0, *(array.shape[1] for array in arrays)])
        terms, used_ids = list(self._term_ids), np.unique(term_ids)
        idf = np.zeros(len(terms))
        idf[used_ids] = [self.compute_idf(terms[term_id]) for term_id in used_ids.tolist()]
        matrix = sparse.csr_array((counts, term_ids, starts), shape=(len(keys), len(terms)), dtype=np.float32)
        return compute_tf_idf(matrix, idf).astype(np.float32).T.tocsr()

    def _build_query_matrix(self, queries: Sequence[str]) -> sparse.csr_array:
        """Return a TF-IDF matrix with one row per query. Unknown terms have no column but count in the norm."""
        columns: dict[str, int] = {}
        counts = build_count_matrix((extract_terms(query, self.language) for query in queries), columns)
        idf = np.array([self.compute_idf(term) for term in columns])
        weights = compute_tf_idf(counts, idf).tocoo()
        term_ids = np.array([self._term_ids.get(term, -1) for term in columns], dtype=int)[weights.col]
        is_known = term_ids >= 0
        return sparse.csr_array(
            (weights.data[is_known], (weights.row[is_known], term_ids[is_known])),
            shape=(len(queries), len(self._term_ids)),
            dtype=np.float32,
        )


def _select_top_scores(scores: NDArray[np.floating], count: int, threshold: float) -> Scores:
    """Return the `count` highest scores above `threshold`, best first."""
    indexes = np.argsort(-scores, kind="stable")[:count].tolist()
    return {index: float(scores[index]) for index in indexes if scores[index] > threshold}
