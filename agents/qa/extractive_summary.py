"""Extractive summary without a language model: the most representative sentences of each chapter."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from agents.qa.response import Response
from agents.qa.statements import Statement, build_verbatim_claim, extract_statements
from agents.retrieval.chunks import Chunk
from agents.retrieval.index import IndexedDocument
from agents.retrieval.inverted_index import InvertedIndex
from agents.text.quantities import find_quantities
from agents.text.words import detect_language, extract_terms

MAX_SUMMARY_POINTS = 15
VALUE_BONUS = 1.3  # in a specification, sentences with numbers are usually the normative ones


def build_extractive_summary(entry: IndexedDocument, chunks: Sequence[Chunk]) -> Response:
    if not chunks:
        return Response(("reading",))
    depth = _select_chapter_depth(chunks)
    chapters = [list(group) for _, group in groupby(chunks, lambda chunk: chunk.path[:depth])]
    if len(chapters) == 1:
        chapters = [[chunk] for chunk in chunks]
    chapters_per_part = math.ceil(len(chapters) / (2 * MAX_SUMMARY_POINTS))
    parts = [
        [
            statement
            for chapter in chapters[start : start + chapters_per_part]
            for chunk in chapter
            for statement in extract_statements(entry, chunk)
        ]
        for start in range(0, len(chapters), chapters_per_part)
    ]
    language = detect_language(chunks[0].text)
    counts = [
        Counter(term for statement in part for term in extract_terms(statement.block.labelled_text, language))
        for part in parts
    ]
    index = InvertedIndex(enumerate(counts))
    claims = []
    for part, count in zip(parts, counts, strict=True):
        weights = {term: math.log1p(frequency) * index.compute_idf(term) for term, frequency in count.items()}
        claims += [
            build_verbatim_claim([statement])
            for statement in _select_key_statements(
                part, weights, language, max(1, MAX_SUMMARY_POINTS // 2 // len(parts))
            )
        ]
    return Response(("reading",), tuple(claims), notes=("These are key sentences, in the document's own words.",))


def _select_chapter_depth(chunks: Sequence[Chunk]) -> int:
    """Return the deepest heading level with 2 to MAX_SUMMARY_POINTS chapters, else the first level with 2 or more."""
    levels = range(1, max(len(chunk.path) for chunk in chunks) + 1)
    sizes = {depth: len({chunk.path[:depth] for chunk in chunks}) for depth in levels}
    splitting_depths = [depth for depth in levels if sizes[depth] > 1]
    return max(
        (depth for depth in splitting_depths if sizes[depth] <= MAX_SUMMARY_POINTS),
        default=min(splitting_depths, default=0),
    )


def _select_key_statements(
    part: list[Statement], weights: dict[str, float], language: str, count: int
) -> list[Statement]:
    def score_terms(statement: Statement) -> tuple[bool, float]:
        terms = set(extract_terms(statement.block.labelled_text, language))
        is_standalone = statement.block.kind == "sentence" and not statement.block.text.endswith(":")
        return is_standalone, math.fsum(weights[term] for term in terms) / math.sqrt(len(terms) + 1)

    term_scores = {statement: score_terms(statement) for statement in part}
    min_score = min(heapq.nlargest(count, term_scores.values()), default=(False, 0))
    # Parsing quantities is slow, so it is skipped where even the bonus cannot select a statement.
    scores = {
        statement: (is_standalone, weight * (VALUE_BONUS if find_quantities(statement.block.text) else 1))
        for statement, (is_standalone, weight) in term_scores.items()
        if (is_standalone, weight * VALUE_BONUS) >= min_score
    }
    best = heapq.nlargest(count, scores, key=scores.__getitem__)
    return [statement for statement in scores if statement in best]
