"""Scores subject similarity, so that equal numbers about different subjects are not treated as the same fact."""

from collections.abc import Sequence

import numpy as np

from agents.retrieval.subjects import strip_quantities
from agents.retrieval.text_index import TextIndex
from connectors.models.embeddings import DEFAULT_MODEL, Embedder, Vectors

# score = dense cosine + SPARSE_WEIGHT * sparse cosine, computed without quantities.
SPARSE_WEIGHT = 0.5
# The default model is English-only and scores all other text as similar, so weight shifts to the sparse score.
NON_ENGLISH_DENSE_WEIGHT = 0.5
KEYWORD_ONLY_WEIGHT = 2  # of the sparse cosine without an embedder, so that the same thresholds apply
# With more statements than this, only the best keyword matches of a text are embedded.
MAX_EMBEDDED_STATEMENTS = 250
SPARSE_CANDIDATE_COUNT = 4


class StatementScorer:
    """Scores texts against statements, each given as (heading, text). Without an embedder, by keywords alone."""

    def __init__(self, statements: Sequence[tuple[str, str]], embedder: Embedder | None, language: str) -> None:
        self._embedder = embedder or Embedder()
        is_unsupported_language = language != "english" and self._embedder.settings.model == DEFAULT_MODEL
        self._dense_weight = 0 if embedder is None else NON_ENGLISH_DENSE_WEIGHT if is_unsupported_language else 1
        self._sparse_weight = SPARSE_WEIGHT + 1 - self._dense_weight if embedder else KEYWORD_ONLY_WEIGHT
        plain = [strip_quantities(text) for _, text in statements]
        self._variants = [(text, f"{heading}: {text}") for (heading, _), text in zip(statements, plain, strict=True)]
        self._index = TextIndex(
            self._embedder, {index: variants[1] for index, variants in enumerate(self._variants)}, language
        )
        self._vectors: dict[str, Vectors] = {}

    def compute_scores(self, texts: Sequence[str]) -> Vectors:
        """Return a matrix with one row per text and one column per statement."""
        queries = list(map(strip_quantities, texts))
        rows = self._index.score_sparse(queries) * np.float32(self._sparse_weight)
        if self._dense_weight and self._variants:
            is_small = len(self._variants) <= MAX_EMBEDDED_STATEMENTS
            for scores, vector in zip(rows, self._embed_texts(queries), strict=True):
                indexes = _select_best(scores, len(scores) if is_small else SPARSE_CANDIDATE_COUNT)
                scores[indexes] += self._embed_statements(indexes) @ vector * self._dense_weight
        return rows

    def rank_statements(self, texts: Sequence[str], count: int) -> list[list[tuple[float, int]]]:
        """Return the `count` best (score, statement index) pairs for each of `texts`, best first."""
        return [
            [(float(row[index]), index) for index in _select_best(row, count)] for row in self.compute_scores(texts)
        ]

    def _embed_statements(self, indexes: list[int]) -> Vectors:
        """Return the mean of each statement's embeddings with and without its heading."""
        without_heading, with_heading = (
            self._embed_texts([self._variants[index][variant] for index in indexes]) for variant in (0, 1)
        )
        return (without_heading + with_heading) / 2

    def _embed_texts(self, texts: list[str]) -> Vectors:
        missing = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        self._vectors.update(zip(missing, self._embedder.embed(missing), strict=True))
        return np.array([self._vectors[text] for text in texts], dtype=np.float32)


def _select_best(scores: Vectors, count: int) -> list[int]:
    """Return the indexes of the `count` highest `scores`, best first and equal ones in order, without a full sort."""
    threshold = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    indexes = np.flatnonzero(scores >= threshold)
    return list(indexes[np.argsort(-scores[indexes], kind="stable")[:count]].tolist())
