"""Selects the text that the model reads: the search hits, widened to whole sections or whole short pages."""

from collections.abc import Callable, Sequence
from functools import cache

from agents.qa.claims import format_passage
from agents.qa.statements import Passage, Statement, extract_statements
from agents.retrieval.chunks import Chunk
from agents.retrieval.index import ChunkHit, IndexedDocument
from connectors.models.language_model import count_tokens

HIT_BUDGET_RATIO = 0.7  # the remainder is reserved for the text around the best hits
MAX_WIDENED_HITS = 6

ChunkKey = tuple[IndexedDocument, int]  # a document and the index of one of its chunks


def select_passages(
    hits: Sequence[ChunkHit], load_chunks: Callable[[str], list[Chunk]], token_budget: int
) -> list[Passage]:
    """Return passages of at most `token_budget` tokens in all, by document rank and then in document order."""
    selected: dict[ChunkKey, None] = {}

    @cache
    def get_statements(key: ChunkKey) -> list[Statement]:
        return extract_statements(key[0], load_chunks(key[0].id)[key[1]])

    @cache
    def count_chunk_tokens(key: ChunkKey) -> int:
        return count_tokens(format_passage(get_statements(key))) + 1 if get_statements(key) else 0

    def add_if_within(budget: float, entry: IndexedDocument, indexes: Sequence[int]) -> None:
        keys = dict.fromkeys((entry, index) for index in indexes)
        # The text length is a lower bound that avoids parsing a long document.
        if sum(count_tokens(load_chunks(entry.id)[index].text) for index in indexes) > budget:
            return
        if sum(map(count_chunk_tokens, selected | keys)) <= budget:
            selected.update(keys)

    for hit in hits:
        # A chunk is missing if its document changed after it was indexed.
        if (index := _find_chunk_index(load_chunks(hit.document), hit.chunk)) is not None:
            add_if_within(token_budget * (HIT_BUDGET_RATIO if selected else 1), hit.entry, [index])
    best_hits = [(entry, load_chunks(entry.id), index) for entry, index in list(selected)[:MAX_WIDENED_HITS]]
    for entry, chunks, index in best_hits:
        section = [other for other, chunk in enumerate(chunks) if chunk.path == chunks[index].path]
        add_if_within(token_budget, entry, [other for other in section if abs(other - index) == 1])
        add_if_within(token_budget, entry, section)
    for entry, chunks, _ in best_hits:
        add_if_within(token_budget, entry, range(len(chunks)))

    entries = list(dict.fromkeys(entry for entry, _ in selected))
    passages: list[list[Statement]] = []
    for entry, index in sorted(selected, key=lambda key: (entries.index(key[0]), key[1])):
        statements = get_statements((entry, index))
        is_adjacent = (entry, index - 1) in selected and get_statements((entry, index - 1))
        if statements and is_adjacent and passages[-1][0].path == statements[0].path:
            passages[-1] += statements
        elif statements:
            passages.append(list(statements))
    return list(passages)


def _find_chunk_index(chunks: Sequence[Chunk], chunk: Chunk) -> int | None:
    text = chunk.text
    return next((index for index, other in enumerate(chunks) if other.path == chunk.path and other.text == text), None)
