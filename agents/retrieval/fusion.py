"""The ranking of both indexes: the z-scores of a keyword search and an embedding search are added."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

# Candidates that each search contributes. A persistent index cannot return the score of every text.
MIN_CANDIDATE_COUNT = 100
# Equal weights lower the recall of search: the embedding model is small and English-only.
SPARSE_WEIGHT = 2.0
# Minimum cosine for a text that shares no word with the query; unrelated texts score below it.
MIN_SIMILARITY = 0.3


@dataclass(frozen=True, slots=True)
class FusedScores:
    scores: dict[int, float]  # by id, best first
    floor: float  # the score of a text that neither search returned

    def get_relative_score(self, key: int) -> float:
        """Return the score of `key` on a scale from 0 (`floor`) to 1 (the best score)."""
        span = next(iter(self.scores.values())) - self.floor
        return (self.scores[key] - self.floor) / span if span > 0 else 0.0


def fuse_scores(sparse_scores: Mapping[int, float], dense_scores: Mapping[int, float], depth: int) -> FusedScores:
    """Fuse two result lists of at most `depth` entries each. Equal scores are ordered by id."""
    keys = sorted({*sparse_scores, *dense_scores})
    sparse, dense = (_compute_z_scores(scores, keys, depth) for scores in (sparse_scores, dense_scores))
    *scores, floor = (SPARSE_WEIGHT * sparse + dense).tolist()
    return FusedScores(dict(sorted(zip(keys, scores, strict=True), key=lambda pair: -pair[1])), floor)


def _compute_z_scores(scores: Mapping[int, float], keys: list[int], depth: int) -> np.ndarray:
    """Return one z-score per key, and a last one for the highest score that a text outside `scores` can have.

    The last entry also keeps a negligible difference between two or three texts from becoming a large z-score.
    """
    floor = max(min(scores.values()), 0) if len(scores) >= depth else 0
    values = np.maximum([*(scores.get(key, floor) for key in keys), floor], floor)
    return np.asarray((values - values.mean()) / max(values.std(), 1e-6))
