"""File-order features: adjacent, similar texts tend to have the same links."""

import numpy as np
from scipy import sparse

from agents.trace.text_vectors import TextVectors

# Related items are usually adjacent. A neighbour's weight decays by a factor of e per DECAY_DISTANCE positions.
DECAY_DISTANCE = 4
MAX_NEIGHBOUR_DISTANCE = 3 * DECAY_DISTANCE
# Keeps the weights defined for a text without similar neighbours.
SELF_WEIGHT = 0.05
# A file is fully ordered by topic if adjacent texts are this many standard deviations above the mean similarity.
FULLY_ORDERED_Z_SCORE = 1.5


def build_neighbour_matrix(texts: TextVectors) -> sparse.csr_array:
    """Return a row-normalized matrix that averages over each text's neighbours."""
    size = len(texts)
    diagonals, offsets = [[SELF_WEIGHT] * size], [0]
    for distance in range(1, min(MAX_NEIGHBOUR_DISTANCE + 1, size)):
        similarity = texts.compute_paired_similarity(range(size - distance), range(distance, size))
        diagonals += [(np.exp(-distance / DECAY_DISTANCE) * np.maximum(similarity, 0)).tolist()] * 2
        offsets += [distance, -distance]
    weights = sparse.diags_array(diagonals, offsets=offsets, format="csr", dtype=np.float32)
    return sparse.csr_array(weights / weights.sum(axis=1)[:, np.newaxis])


def measure_topic_ordering(texts: TextVectors) -> float:
    """Return how strongly `texts` are ordered by topic, from 0 (random) to 1."""
    size = len(texts)
    if size < 4:
        return 0.0
    distances = np.unique(np.linspace(2, size - 2, MAX_NEIGHBOUR_DISTANCE, dtype=int))
    baseline = np.concatenate(
        [texts.compute_paired_similarity(range(size), np.roll(range(size), step).tolist()) for step in distances]
    )
    excess = texts.compute_paired_similarity(range(size - 1), range(1, size)).mean() - baseline.mean()
    return float(np.clip(excess / (baseline.std() + 1e-6) / FULLY_ORDERED_Z_SCORE, 0, 1))
