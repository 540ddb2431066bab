"""Retrieves the items near each change, and scores how close an item is to a change compared with the other blocks."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from agents.diff import Change
from agents.impact.context import ImpactContext, label_rows
from agents.impact.item_fields import list_statements
from agents.retrieval.subjects import strip_quantities
from agents.retrieval.text_index import MAX_EAGERLY_EMBEDDED_TEXTS, TextIndex
from agents.text.words import detect_language
from connectors.models.embeddings import Vectors

CLOSE_SIMILARITY = 0.5  # embedding cosine
MAX_QUERY_BLOCKS = 8  # of each version of a change
MAX_SEARCHED_CHANGES = 20  # embedding the queries of more changes takes seconds, so only keywords rank them
MAX_BATCH_SCORES = 4_000_000  # statements times blocks


@dataclass(frozen=True, slots=True)
class Relevance:
    """TF-IDF cosines of a text, without its quantities, and the blocks of the document."""

    score: float  # with the closest block of the change
    best_other_score: float
    statement: str  # the item's statement that gave `score`

    @property
    def margin(self) -> float:
        return self.score - self.best_other_score


class ItemRetriever:
    def __init__(self, context: ImpactContext, changes: Sequence[Change], *, always_embed: bool) -> None:
        self._context, self._index = context, context.work_items.index
        self._keys = self._index.ids
        # A larger index embeds only a keyword shortlist, which takes most of a second and adds little recall.
        is_small = len(changes) <= MAX_SEARCHED_CHANGES and len(self._keys) <= MAX_EAGERLY_EMBEDDED_TEXTS
        self._uses_embeddings = always_embed or is_small
        self._columns = {key: column for column, key in enumerate(self._keys)}
        scores = self._index.score_sparse(["\n".join(self._build_queries(change)) for change in changes])
        self._keyword_scores = {change.id: row for change, row in zip(changes, scores, strict=True)}

    def search(self, change: Change, limit: int, among: Collection[str] | None = None) -> dict[str, float]:
        """Return the closest items, best first, with scores relative to the best one."""
        context = self._context
        if self._uses_embeddings:
            hits = self._index.search(self._build_queries(change), limit, [context.new.id, *context.large_items], among)
            best_score = max([*(hit.score for hit in hits), 1e-9])
            # The best of only unrelated items is not close.
            scores = {hit.key: hit.score / best_score * min(1, hits[0].similarity / CLOSE_SIMILARITY) for hit in hits}
        else:
            scores = self.rank_by_keywords(change, limit, among)
            best_score = max([*scores.values(), 1e-9])
            scores = {key: score / best_score for key, score in scores.items()}
        return self._add_large_items(change, scores, among) if context.large_items else scores

    def _add_large_items(
        self, change: Change, scores: dict[str, float], among: Collection[str] | None
    ) -> dict[str, float]:
        """Score large items by their best line. As a whole they match nothing, and embedding them takes minutes."""
        terms = self._context.extract_terms(change)
        scores = scores | {
            key: coverage
            for key, field_index in self._context.large_items.items()
            if (among is None or key in among) and (coverage := field_index.compute_coverage(terms))
        }
        return dict(sorted(scores.items(), key=lambda entry: -entry[1]))

    def rank_by_keywords(self, change: Change, limit: int, among: Collection[str] | None = None) -> dict[str, float]:
        row = self._keyword_scores[change.id]
        columns = np.arange(len(row))
        if among is not None:
            columns = np.array(sorted(self._columns[key] for key in among if key in self._columns), dtype=int)
        best_columns = columns[np.argsort(-row[columns], kind="stable")[:limit]]
        return {self._keys[column]: float(row[column]) for column in best_columns}

    def _build_queries(self, change: Change) -> list[str]:
        context = self._context
        blocks = context.get_old_blocks(change)[:MAX_QUERY_BLOCKS] + context.get_new_blocks(change)[:MAX_QUERY_BLOCKS]
        queries = [block.text_with_context for block in blocks]
        if change.element != "text" or not queries:
            queries += [change.before, change.after]
        if change.kind == "added":  # an exception may not repeat the words of the rule that it follows
            queries += [block.text_with_context for block in context.list_nearby_blocks(change, 1)[:1]]
        return queries


@dataclass(frozen=True, slots=True)
class _ItemScores:
    """Each matrix has one row per statement, then one for the whole item."""

    statements: list[str]
    block_indexes: NDArray[np.int32]  # sorted; one for each column of `scores`
    scores: Vectors
    best_remaining_scores: Vectors  # over all blocks that `block_indexes` lacks


class RelevanceScorer:
    """Scores items against all old blocks and the changed new ones. Embeddings did not improve this comparison."""

    def __init__(
        self,
        context: ImpactContext,
        keys_by_change: Iterable[tuple[Change, Iterable[str]]],
        list_competing_indexes: Callable[[Change], Iterable[int]],
    ) -> None:
        """Of each item, store only the scores for its changes and their competing old blocks, which bounds memory."""
        self._context = context
        new_indexes = sorted({index for change in context.changes for index in change.new_places})
        self._new_indexes = {index: own for own, index in enumerate(new_indexes, len(context.old_blocks))}
        blocks = context.old_blocks + [context.new_blocks[index] for index in new_indexes]
        language = detect_language(context.old_text or context.new_text)
        index: TextIndex[int] = TextIndex(context.work_items.embedder, language=language)
        index.put(dict(enumerate(block.text_with_context for block in blocks)), language)
        indexes_by_key: defaultdict[str, set[int]] = defaultdict(set)
        for change, keys in keys_by_change:
            block_indexes = {*self._list_own_indexes(change), *list_competing_indexes(change)}
            for key in keys:
                indexes_by_key[key] |= block_indexes
        self._items: dict[str, _ItemScores] = {}
        statements = {key: list_statements(context.get_fields(key)) for key in indexes_by_key}
        queries = [query for key in statements for query in self._build_queries(key, statements[key])]
        batch_size = max(1, MAX_BATCH_SCORES // max(1, len(blocks)))
        batches = (queries[start : start + batch_size] for start in range(0, len(queries), batch_size))
        rows = chain.from_iterable(map(index.score_sparse, batches))
        for key, block_indexes in indexes_by_key.items():
            columns = np.array(sorted(block_indexes), np.int32)
            scores = np.array(list(islice(rows, len(statements[key]) + 1)))
            stored_scores = scores[:, columns]
            scores[:, columns] = 0
            self._items[key] = _ItemScores(statements[key], columns, stored_scores, scores.max(axis=1, initial=0))

    def list_relevances(
        self, key: str, change: Change, competing_indexes: Sequence[int] | None = None
    ) -> list[Relevance]:
        """Return one entry per statement, then one for the whole item. By default, all other blocks compete."""
        item = self._items[key]
        own_columns = item.block_indexes.searchsorted(self._list_own_indexes(change))
        own_scores = item.scores[:, own_columns].max(axis=1, initial=0)
        other_scores = item.scores.copy()
        other_scores[:, own_columns] = 0
        if competing_indexes is None:
            best_other_scores = np.maximum(other_scores.max(axis=1, initial=0), item.best_remaining_scores)
        else:
            columns = item.block_indexes.searchsorted(competing_indexes)
            best_other_scores = other_scores[:, columns].max(axis=1, initial=0)
        closest = item.statements[int(own_scores[:-1].argmax())] if item.statements else ""
        return list(map(Relevance, own_scores.tolist(), best_other_scores.tolist(), [*item.statements, closest]))

    def compute_similarity(self, key: str, statement: str, change: Change) -> float:
        """Return the embedding cosine of `statement` and the old text of `change`, both without quantities."""
        context = self._context
        if len(context.changes) > MAX_SEARCHED_CHANGES:
            return 0
        texts = [f"{context.get_item(key).title}: {statement}", label_rows(change.before, change.old_blocks)]
        first, second = context.work_items.embedder.embed(list(map(strip_quantities, texts)))
        return float(first @ second)

    def _list_own_indexes(self, change: Change) -> list[int]:
        return [*change.old_places, *(self._new_indexes[index] for index in change.new_places)]

    def _build_queries(self, key: str, statements: list[str]) -> list[str]:
        title = strip_quantities(self._context.get_item(key).title)
        statements = list(map(strip_quantities, statements))
        return [*(f"{title}\n{statement}" for statement in statements), "\n".join(statements)]
