"""Vectorizes two lists of texts by stems, character trigrams and embeddings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from agents.retrieval.matrices import build_count_matrix, compute_tf_idf
from agents.text.words import extract_terms
from connectors.models.embeddings import Embedder, Vectors

# Shrinks the subtracted mean embedding of a short list, for which the estimate is unreliable.
MEAN_SHRINKAGE_COUNT = 5

_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@dataclass(frozen=True, slots=True)
class TextVectors:
    """One row per text. The dot product of two rows is the mean of four cosines."""

    lexical: sparse.csr_array  # TF-IDF of stems and of their trigrams, which match across spellings
    semantic: Vectors  # the embedding, and the embedding minus the list's mean

    def __len__(self) -> int:
        return len(self.semantic)

    def compute_similarity(self, other: "TextVectors", part: slice) -> Vectors:
        """Return a matrix with one row per text and one column per text in the slice `part` of `other`."""
        lexical = other.lexical[part]
        used = np.unique(lexical.indices)
        scores: Vectors = self.lexical[:, used] @ lexical[:, used].T.toarray(order="C")
        return scores + self.semantic @ other.semantic[part].T

    def compute_paired_similarity(self, rows: Sequence[int] | range, others: Sequence[int] | range) -> Vectors:
        """Return the element-wise similarity of the texts at `rows` and at `others`."""
        first, second = np.asarray(rows, dtype=int), np.asarray(others, dtype=int)
        lexical = (self.lexical[first] * self.lexical[second]).sum(axis=1)
        return np.asarray(lexical + np.einsum("ij,ij->i", self.semantic[first], self.semantic[second]))


def vectorize_texts(
    first_texts: Sequence[str], second_texts: Sequence[str], embedder: Embedder, language: str
) -> tuple[TextVectors, TextVectors]:
    texts = [*first_texts, *second_texts]
    columns: dict[str, int] = {}
    stems = build_count_matrix([_extract_stems(text, language) for text in texts], columns)
    trigrams = compute_tf_idf(stems @ build_count_matrix([_extract_trigrams(stem) for stem in columns], {}))
    vectors = embedder.embed(texts)

    def vectorize_side(side: slice) -> TextVectors:
        # IDF is computed per list, because each has its own boilerplate, such as "shall" or "verify that".
        lexical = sparse.hstack([compute_tf_idf(stems[side]), trigrams[side]], format="csr")
        centred = vectors[side] - vectors[side].sum(axis=0) / (len(vectors[side]) + MEAN_SHRINKAGE_COUNT)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True)
        return TextVectors(
            lexical.astype(np.float32) / 2, np.hstack([vectors[side] / 2, centred / 2], dtype=np.float32)
        )

    return vectorize_side(slice(len(first_texts))), vectorize_side(slice(len(first_texts), None))


def _extract_stems(text: str, language: str) -> list[str]:
    return extract_terms(_CAMEL_CASE_BOUNDARY.sub(" ", text), language)


def _extract_trigrams(stem: str) -> list[str]:
    return [f" {stem} "[start : start + 3] for start in range(len(stem))]
