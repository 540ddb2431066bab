"""Index tests for both stores. qdrant-client's local mode replaces the server."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.retrieval.chunks import MAX_CHUNK_CHARS, split_document
from agents.retrieval.index import ChunkIndex, SearchScope
from config.errors import ServiceUnavailableError
from config.models import EmbeddingSettings
from connectors.document import Block, Document, Section
from connectors.vectors import open_store


class CountingEmbedder:
    def __init__(self, model="counting"):
        self.settings = EmbeddingSettings(model=model)
        self.seen = []

    def embed(self, texts):
        self.seen += texts
        return np.full((len(texts), 4), 0.5, np.float32)


def find_document_ids(index, query, **scope):
    return [hit.document for hit in index.search(query, scope=SearchScope(**scope)) if hit.shares_words]


def build_long_text(start=0):
    return "\n\n".join(f"Rule {n} says that dock {n * 7} opens for bike {n * 13} at dawn." for n in range(start, 300))


def test_sparse_search_works_immediately_and_dense_search_after_embedding(store, embedder, make_page):
    index = ChunkIndex(store, embedder)
    index.put(make_page("a", "# Locks\nThe padlock opens with a code."), embed=False)
    index.put(make_page("b", "# Money\nRefunds reach the bank within a week."), embed=False)
    assert [(hit.document, hit.page, hit.section) for hit in index.search("padlock")] == [("a", "a", "Locks")]
    assert index.search("reimbursement") == []
    assert [index.embed_missing(1) for _ in range(3)] == [1, 1, 0]
    assert index.search("reimbursement")[0].document == "b"


@pytest.mark.parametrize(
    "edited",
    [
        build_long_text().replace("dock 700 ", "dock 701 "),
        f"A new first paragraph.\n\n{build_long_text()}",
        build_long_text(1),
    ],
)
def test_an_edit_embeds_only_the_text_around_it(store, make_page, edited):
    embedder = CountingEmbedder()
    index = ChunkIndex(store, embedder)
    index.put(make_page("a", build_long_text()))
    assert len(embedder.seen) > 15
    embedder.seen.clear()
    index.put(make_page("a", edited, version="2"))
    assert 1 <= len(embedder.seen) <= 3
    assert index.get_versions() == {"a": "2"}


def test_update_replaces_text_and_space(store, make_page):
    index = ChunkIndex(store, CountingEmbedder())
    index.put(make_page("a", "Saddles are red."), space="OLD")
    index.put(make_page("a", "Saddles are green."), space="NEW")
    assert (find_document_ids(index, "red"), find_document_ids(index, "saddles", spaces=["OLD"])) == ([], [])
    assert find_document_ids(index, "saddles", spaces=["NEW"]) == ["a"]
    index.remove("a")
    assert (index.search("saddles"), index.get_versions()) == ([], {})


def test_an_attachment_belongs_to_its_page(store, make_page):
    index = ChunkIndex(store, CountingEmbedder())
    index.put(make_page("file", "Spokes are steel."), page="7")
    index.put(make_page("8", "Spokes are counted."))
    assert find_document_ids(index, "spokes", pages=["7"]) == ["file"]
    assert find_document_ids(index, "spokes", hidden_pages=["7"]) == ["8"]
    assert find_document_ids(index, "spokes", pages=[]) == []


def test_an_empty_page_is_known_but_never_found(store, make_page):
    index = ChunkIndex(store, CountingEmbedder())
    index.put(make_page("a", ""))
    assert (index.get_versions(), index.search("a"), index.embed_missing(5)) == ({"a": "1"}, [], 0)


def test_second_index_shares_data_and_model_change_resets_it(store, make_page):
    ChunkIndex(store, CountingEmbedder()).put(make_page("a", "Bells ring."))
    assert find_document_ids(ChunkIndex(store, CountingEmbedder()), "bells") == ["a"]
    assert ChunkIndex(store, CountingEmbedder("other")).get_versions() == {}
    assert ChunkIndex(store, CountingEmbedder()).get_versions() == {}


def test_a_page_removed_while_it_is_embedded_stays_removed(store, make_page):
    embedder = CountingEmbedder()
    index = ChunkIndex(store, embedder)
    index.put(make_page("a", "Bells ring."), embed=False)
    embedder.embed = lambda texts: index.remove("a") or CountingEmbedder().embed(texts)
    index.embed_missing(5)
    assert index.search("bells") == []


def test_german_words_match_a_query_too_short_for_language_detection(store, make_page):
    index = ChunkIndex(store, CountingEmbedder())
    index.put(make_page("a", "Die Rechnungen werden von der Buchhaltung geprüft und dann an die Kunden gesendet."))
    assert (
        find_document_ids(index, "Rechnungen") == find_document_ids(index, "Wer prüft die Rechnung und wann?") == ["a"]
    )


def test_removed_text_is_in_no_file_and_the_rest_survives_a_restart(tmp_path, make_page):
    store = open_store(tmp_path / "index")
    index = ChunkIndex(store, CountingEmbedder())
    index.put(make_page("a", "Merger with Zanzibar.", title="Quokka"))
    index.put(make_page("b", "Bells ring."))
    index.remove("a")
    for file in filter(lambda path: path.is_file(), (tmp_path / "index").rglob("*")):
        content = file.read_bytes()
        assert b"Zanzibar" not in content and b"Quokka" not in content
    store.close()
    store = open_store(tmp_path / "index")
    assert find_document_ids(ChunkIndex(store, CountingEmbedder()), "bells") == ["b"]
    store.close()


def test_concurrent_writes_and_searches_succeed(corpus, make_page):
    def write_and_search(number):
        corpus.index.put(make_page(f"p{number % 4}", f"Bells ring {number % 2} times."))
        return corpus.index.search("bells")

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(write_and_search, range(16)))
    assert len(corpus.index.search("bells")) == 4


def test_second_process_error_names_the_remedy(tmp_path):
    store = open_store(tmp_path)
    code = "import sys, pathlib, connectors.vectors as v; v.open_store(pathlib.Path(sys.argv[1]))"
    second = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    store.close()
    assert "set QDRANT_URL" in second.stderr


def test_unreachable_server_raises_service_unavailable(tmp_path):
    with socket.socket() as refusing_socket:  # bound but not listening, so connections are refused
        refusing_socket.bind(("127.0.0.1", 0))
        store = open_store(tmp_path, f"http://127.0.0.1:{refusing_socket.getsockname()[1]}")
        with pytest.raises(ServiceUnavailableError, match="cannot be reached"):
            ChunkIndex(store, CountingEmbedder()).get_versions()


@given(
    st.lists(st.tuples(st.text("ab .", min_size=1, max_size=30), st.integers(1, 90), st.integers(0, 3)), max_size=30)
)
def test_chunks_respect_max_length_and_lose_no_character(parts):
    blocks = tuple(Block("sentence", text * times, group) for text, times, group in parts)
    chunks = split_document(Document(sections=(Section((), 0, blocks),)))
    assert all(sum(len(block.text) for block in chunk.blocks) <= MAX_CHUNK_CHARS for chunk in chunks)
    assert "".join("".join(chunk.text.split()) for chunk in chunks) == "".join(
        "".join(block.text.split()) for block in blocks
    )
