"""Estimates link likelihood from the similarity of a pair relative to all competing pairs.

The longer list is called fine and the shorter one coarse. Each fine text is matched against the coarse list.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from agents.trace.neighbours import MAX_NEIGHBOUR_DISTANCE, build_neighbour_matrix, measure_topic_ordering
from agents.trace.pairs import IndexArray
from agents.trace.text_vectors import TextVectors, vectorize_texts
from connectors.models.embeddings import Embedder, Vectors

# Logistic regression over `CandidatePairs.features`; `python -m benchmarks trace` refits and cross-validates it.
WEIGHTS = {
    "constant": -1.41,
    "similarity": 0.22,
    "fine_log_share": 0.18,
    "coarse_log_share": 0.3,
    "fine_share": 1.52,
    "coarse_share": 1.01,
    "neighbours_share": 1.43,
}
# The threshold that maximises F1 is about half of that F1.
MIN_LINK_LIKELIHOOD = 0.28

# A similarity increase of 0.03 multiplies a candidate's softmax share by e.
SOFTMAX_SCALE = 35
# Similarity of the "no match" option in the softmax, so that the best of several poor matches is not linked.
NO_MATCH_SIMILARITY = 0.2
# Weight of a text's neighbours in the file relative to the text itself.
NEIGHBOUR_WEIGHT = 0.6
# Further candidates of a fine text have a negligible share.
MAX_CANDIDATES_PER_TEXT = 20
# Memory use is proportional to this, not to the pair count.
COLUMNS_PER_BATCH = 256


@dataclass(frozen=True, slots=True)
class CandidatePairs:
    """Candidate pairs as indexes into the source and target lists."""

    sources: IndexArray
    targets: IndexArray
    features: NDArray[np.float64]  # one row per pair, one column per entry of WEIGHTS

    def compute_likelihoods(self, weights: Sequence[float] = tuple(WEIGHTS.values())) -> NDArray[np.float64]:
        return np.asarray(np.exp(-np.logaddexp(0, -self.features @ np.asarray(weights))))


def build_candidate_pairs(
    sources: Sequence[str],
    targets: Sequence[str],
    embedder: Embedder,
    language: str,
    self_pairs: Sequence[tuple[int, int]] = (),
) -> CandidatePairs:
    """Return candidates with features. `self_pairs` are items in both lists; they must not outscore real matches."""
    source_vectors, target_vectors = vectorize_texts(sources, targets, embedder, language)
    self_indexes = np.array(self_pairs, dtype=np.intp).reshape(-1, 2)
    if len(source_vectors) <= len(target_vectors):
        return CandidatePairs(*_compute_features(source_vectors, target_vectors, self_indexes))
    coarse, fine, features = _compute_features(target_vectors, source_vectors, self_indexes[:, ::-1])
    return CandidatePairs(fine, coarse, features)


def _compute_features(
    coarse: TextVectors, fine: TextVectors, self_indexes: IndexArray
) -> tuple[IndexArray, IndexArray, NDArray[np.float64]]:
    neighbour_matrix = build_neighbour_matrix(fine)
    smoothing = _build_smoothing_matrix(neighbour_matrix, NEIGHBOUR_WEIGHT * measure_topic_ordering(fine))
    count, no_match_odds = min(MAX_CANDIDATES_PER_TEXT, len(coarse)), np.exp(SOFTMAX_SCALE * NO_MATCH_SIMILARITY)
    coarse_totals = np.full(len(coarse), no_match_odds)
    candidates, scores, fine_totals = [], [], []
    for start in range(0, len(fine), COLUMNS_PER_BATCH):
        batch = slice(start, start + COLUMNS_PER_BATCH)
        padded_batch = slice(max(0, start - MAX_NEIGHBOUR_DISTANCE), batch.stop + MAX_NEIGHBOUR_DISTANCE)
        similarity = smoothing[batch, padded_batch] @ _compute_similarity(coarse, fine, padded_batch, self_indexes).T
        odds = np.exp(SOFTMAX_SCALE * similarity)
        coarse_totals += odds.sum(axis=0)
        fine_totals.append(odds.sum(axis=1) + no_match_odds)
        candidates.append(np.argpartition(-similarity, count - 1, axis=1)[:, :count].copy())
        scores.append(np.take_along_axis(similarity, candidates[-1], axis=1))
    rows, columns = np.concatenate(candidates).ravel(), np.repeat(np.arange(len(fine)), count)
    score = np.concatenate(scores).ravel().astype(np.float64)
    fine_share = np.exp(SOFTMAX_SCALE * score) / np.concatenate(fine_totals)[columns]
    coarse_share = np.exp(SOFTMAX_SCALE * score) / coarse_totals[rows]
    share_matrix = sparse.csr_array((fine_share, (columns, rows)), (len(fine), len(coarse)))
    neighbours_share = (neighbour_matrix @ share_matrix)[columns, rows]
    logs = np.log(fine_share), np.log(coarse_share)
    features = np.ones_like(score), 10 * score, *logs, fine_share, coarse_share, neighbours_share
    return rows, columns, np.column_stack(features)


def _compute_similarity(coarse: TextVectors, fine: TextVectors, part: slice, self_indexes: IndexArray) -> Vectors:
    scores = coarse.compute_similarity(fine, part)
    inside = self_indexes[(part.start <= self_indexes[:, 1]) & (self_indexes[:, 1] < part.stop)]
    scores[inside[:, 0], inside[:, 1] - part.start] = 0
    return scores


def _build_smoothing_matrix(neighbours: sparse.csr_array, weight: float) -> sparse.csr_array:
    identity = sparse.eye_array(neighbours.shape[0], dtype=np.float32)
    return sparse.csr_array((identity + weight * neighbours) / (1 + weight))
