"""Ranking in the in-memory index, and its agreement with the persistent index."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from agents.retrieval.bm25 import build_query_vector, build_text_vector
from agents.retrieval.chunks import split_document
from agents.retrieval.index import ChunkIndex
from agents.retrieval.matrices import pack_vector, score_bm25
from agents.retrieval.text_index import SHORTLIST_SIZE, TextIndex
from connectors.document import Block, Document, Section
from connectors.vectors.store import IndexPoint, PointFilter

TEXTS = {
    "renew": "Members renew a loan online, at most twice.",
    "fine": "Late books cost a fine for each day.",
    "room": "Members book a study room for two hours.",
    "card": "A lost card is blocked and replaced at the desk.",
    "hold": "A reserved book is held at the desk for a week.",
    "print": "Printing costs ten cents for each page.",
}
QUERIES = ["penalty for overdue books", "how long is a book held at the desk", "what do members pay for printing"]


class HashingEmbedder:
    def __init__(self):
        self.embedded_texts = set()

    def embed(self, texts):
        self.embedded_texts.update(texts)
        angles = np.array([zlib.crc32(text.encode()) / 2**32 for text in texts], np.float32)
        return np.column_stack([np.cos(angles), np.sin(angles)])


def get_keys(hits):
    return [hit.key for hit in hits]


def test_both_indexes_rank_a_small_corpus_alike(store, embedder):
    persistent_index, memory_index = ChunkIndex(store, embedder), TextIndex(embedder, TEXTS)
    for key, text in TEXTS.items():
        persistent_index.put(Document(key, sections=(Section((), 0, (Block("sentence", text),)),)))
    for query in QUERIES:
        assert [hit.document for hit in persistent_index.search(query, limit=4)] == get_keys(
            memory_index.search([query], 4)
        )


def test_in_memory_bm25_scores_equal_those_of_qdrant(store):
    vectors = [build_text_vector(text, "english") for text in TEXTS.values()]
    store.prepare_collection("test", 2)
    store.upsert_points([IndexPoint(index, "d", "p", "", "", vector) for index, vector in enumerate(vectors)])
    query = build_query_vector(QUERIES[1])
    (scores,) = score_bm25([query], list(map(pack_vector, vectors)))
    expected = store.search_sparse(query, PointFilter(), 10)
    assert {index: score for index, score in enumerate(scores) if score} == pytest.approx(expected, rel=1e-4)


def test_a_text_takes_its_best_score_over_the_queries(embedder):
    index = TextIndex(embedder, TEXTS)
    hits = index.search(["lost card", " ", "printing a page"], 3)
    assert set(get_keys(hits[:2])) == {"card", "print"}
    assert {hit.key: hit.score for hit in hits}["card"] == pytest.approx(index.search(["lost card"])[0].score, abs=1e-4)
    assert index.search(["lost card", " ", "printing a page"], 2) == hits[:2]


def test_exclude_and_among_restrict_the_candidates(embedder):
    index = TextIndex(embedder, TEXTS)
    assert get_keys(index.search(["desk"], exclude=["card"], among=["card", "hold", "unknown"])) == ["hold"]


def test_an_unrelated_query_has_no_relevant_hit(embedder):
    index = TextIndex(embedder, TEXTS)
    assert not any(hit.is_relevant for hit in index.search(["volcano eruption"]))
    assert index.search(["penalty overdue novels"])[0].is_relevant


def test_empty_input_has_no_hits_and_a_bare_string_is_refused(embedder):
    index = TextIndex(embedder, TEXTS)
    assert index.search([]) == index.search([""]) == index.search(["desk"], 0) == []
    assert TextIndex(embedder).search(["desk"]) == TextIndex(embedder, {"blank": " "}).search(["desk"]) == []
    assert not any(hit.shares_words for hit in index.search(["the of"]))
    with pytest.raises(TypeError, match="queries"):
        index.search("desk")


def test_a_short_german_query_matches_an_inflected_word_in_a_mixed_index():
    index = TextIndex(HashingEmbedder(), {**TEXTS, "de": "Die Gebühren werden von der Kasse an die Kunden gesendet."})
    assert [hit.key for hit in index.search(["Gebühr"]) if hit.shares_words] == ["de"]


def test_a_large_index_embeds_a_shortlist_that_is_independent_of_earlier_searches():
    texts = {number: f"Dock {number} opens for zone z{number % 7}" for number in range(600)}
    embedder, queries = HashingEmbedder(), ["dock 17", "zone z3"]
    index = TextIndex(embedder, texts)
    hits = index.search(queries, 5)
    assert 17 in get_keys(hits) and len(embedder.embedded_texts) <= SHORTLIST_SIZE + len(queries)
    index.score_dense(["zone"])
    assert index.search(queries, 5) == hits
    assert index.search(["harbour"]) == []


def test_a_snapshot_serves_concurrent_readers_while_its_copy_is_edited():
    snapshot = TextIndex(HashingEmbedder(), TEXTS)
    expected, edited = snapshot.copy().search(QUERIES), snapshot.copy()
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(snapshot.search, [QUERIES] * 20)
        edited.remove(["fine"])
        edited.put({"hold": "Overdue books", "new": "Printing is free"})
        assert all(result == expected for result in results)
    assert edited.search(QUERIES) == TextIndex(HashingEmbedder(), edited.texts).search(QUERIES)


def test_every_chunk_of_a_long_list_is_found_by_the_list_introduction(corpus, make_page):
    markdown = "Prohibited cargo:\n\n" + "\n".join(f"- substance number {number} in any form" for number in range(90))
    chunk_count = len(split_document(make_page("rules", markdown)))
    hits = corpus.add("rules", markdown).index.search("prohibited cargo")
    assert chunk_count > 1 and sum(hit.shares_words for hit in hits) == chunk_count
    assert {hit.chunk.context for hit in hits} == {"", "Prohibited cargo:"}
