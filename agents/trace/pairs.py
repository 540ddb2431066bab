"""Scores texts against indexed items. A keyword search selects the pairs, so only their texts are embedded."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agents.retrieval.text_index import TextIndex
from agents.trace.records import MAX_INFERRED_SCORE

# Pairs with a lower keyword score rarely match.
MIN_KEYWORD_SCORE = 0.1
TEXTS_PER_BATCH = 256

IndexArray = NDArray[np.intp]


def score_candidate_pairs(
    texts: Sequence[str], keys: Sequence[str], index: TextIndex[str], *, per_text: int, per_key: int
) -> list[tuple[int, int, float]]:
    """Return (text index, key index, mean of sparse and dense similarity), by descending score."""
    if not (texts and keys):
        return []
    parts = [_search_sparse(texts, start, keys, index, per_text) for start in range(0, len(texts), TEXTS_PER_BATCH)]
    rows, columns, sparse_scores = map(np.concatenate, zip(*parts, strict=True))
    selected = select_top_per_group(columns, sparse_scores, per_key)
    rows, columns = rows[selected].tolist(), columns[selected].tolist()
    dense_scores = index.score_dense_pairs([texts[row] for row in rows], [keys[column] for column in columns])
    scores = np.minimum((sparse_scores[selected] + dense_scores) / 2, MAX_INFERRED_SCORE).tolist()
    return sorted(zip(rows, columns, scores, strict=True), key=lambda pair: (-pair[2], pair[0], pair[1]))


def _search_sparse(
    texts: Sequence[str], start: int, keys: Sequence[str], index: TextIndex[str], per_text: int
) -> tuple[IndexArray, IndexArray, NDArray[np.float32]]:
    scores = index.score_sparse(texts[start : start + TEXTS_PER_BATCH], keys)
    best = np.argpartition(-scores, min(per_text, len(keys)) - 1, axis=1)[:, :per_text]
    rows, ranks = np.nonzero(np.take_along_axis(scores, best, axis=1) >= MIN_KEYWORD_SCORE)
    return start + rows, best[rows, ranks], scores[rows, best[rows, ranks]]


def select_top_per_group(groups: IndexArray, scores: NDArray[np.floating], count: int) -> IndexArray:
    """Return the indexes of the `count` highest scores of each group."""
    order = np.lexsort((-scores, groups))
    group_starts = np.searchsorted(groups[order], groups[order])
    return order[np.arange(len(order)) - group_starts < count]
