"""Indexes the statements of a story's documents, and ranks them and their sections by relevance to the story."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from agents.story.parsing import Story
from agents.story.results import StoryCitation
from agents.text.block_context import ContextBlock, list_context_blocks
from agents.text.credentials import mask_document
from agents.text.words import detect_language
from connectors.document import Block, Document

if TYPE_CHECKING:
    from agents.story.statement_scorer import StatementScorer
    from connectors.models.embeddings import Embedder

MAX_RANKED_STATEMENTS = 16
MAX_PASSAGE_CHARACTERS = 2000  # a longer section is split between blocks
MAX_QUERY_LINES = 12
OUT_OF_SCOPE_BONUS = 0.2  # exclusions are terse, so they score lower than the rules about the same subject


@dataclass(frozen=True, slots=True)
class SpecificationStatement:
    context: ContextBlock
    heading: str
    citation: StoryCitation

    @property
    def block(self) -> Block:
        return self.context.block

    @property
    def text(self) -> str:
        return self.block.labelled_text

    @property
    def is_quotable(self) -> bool:
        return bool(self.citation.quote)


@dataclass(frozen=True, slots=True)
class Passage:
    """A section, or a part of a long one."""

    path: tuple[str, ...]
    text: str
    citation: StoryCitation
    statement_indexes: tuple[int, ...]


class Specification:
    def __init__(self, documents: Sequence[Document], link_only: frozenset[str], embedder: "Embedder | None") -> None:
        self._embedder = embedder
        self._scorer: StatementScorer | None = None
        self._lock = threading.Lock()
        self.statements = [
            statement
            for document in map(mask_document, documents)
            for statement in _list_statements(document, document.id in link_only)
        ]

    def rank_statements(self, texts: Sequence[str]) -> list[list[tuple[float, SpecificationStatement]]]:
        """Return, for each of `texts`, the most similar (score, statement) pairs, best first."""
        if not self.statements:
            return [[] for _ in texts]
        rankings = self._get_scorer().rank_statements(texts, MAX_RANKED_STATEMENTS)
        return [[(score, self.statements[index]) for score, index in ranking] for ranking in rankings]

    def rank_passages(self, story: Story) -> list[Passage]:
        """Return the quotable passages, by the best score of any of their statements for any line of `story`."""
        if not self._passages:
            return []
        lines = [line.text for line in story.lines if line.kind not in ("code", "heading")][:MAX_QUERY_LINES]
        scores: list[float] = self._get_scorer().compute_scores([story.subject, *lines]).max(axis=0).tolist()

        def get_score(index: int) -> float:
            return scores[index] + OUT_OF_SCOPE_BONUS * (self.statements[index].context.scope == "out_of_scope")

        return sorted(self._passages, key=lambda passage: -max(map(get_score, passage.statement_indexes)))

    @cached_property
    def _passages(self) -> list[Passage]:
        return list(self._split_passages())

    def _split_passages(self) -> Iterator[Passage]:
        quotable = (pair for pair in enumerate(self.statements) if pair[1].is_quotable)
        for _, section in groupby(quotable, lambda pair: (pair[1].citation.document, pair[1].context.section_index)):
            parts: list[list[int]] = [[]]
            length = 0
            for index, statement in section:
                if length and length + len(statement.text) > MAX_PASSAGE_CHARACTERS:
                    parts.append([])
                    length = 0
                parts[-1].append(index)
                length += len(statement.text)
            for indexes in parts:
                statements = [self.statements[index] for index in indexes]
                text = "\n".join("  " * statement.block.depth + statement.text for statement in statements)
                first = statements[0]
                yield Passage(first.context.heading_path, text, replace(first.citation, quote=""), tuple(indexes))

    def _get_scorer(self) -> "StatementScorer":
        from agents.story.statement_scorer import StatementScorer

        with self._lock:
            if self._scorer is None:
                language = detect_language(" ".join(statement.text for statement in self.statements[:40]))
                pairs = [(statement.heading, statement.text) for statement in self.statements]
                self._scorer = StatementScorer(pairs, self._embedder, language)
            return self._scorer


def _list_statements(document: Document, is_link_only: bool) -> Iterator[SpecificationStatement]:
    for context in list_context_blocks(document):
        if context.block.kind in ("sentence", "item", "row"):
            section_title = document.sections[context.section_index].title
            citation = StoryCitation(document.id, document.url)
            if not is_link_only:
                citation = replace(citation, title=document.title, section=section_title, quote=context.block.text)
            yield SpecificationStatement(context, section_title or document.title, citation)
