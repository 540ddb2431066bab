"""Time and memory of a search over 100,000 chunks, or the count given as the first argument.

The ObliQA corpus is duplicated across spaces, so the copies reuse cached vectors.
A new process opens the index, as after a restart, and embeds each query with an empty cache.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from agents.qa.search import search_documents
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.chunks import split_document
from agents.retrieval.index import ChunkIndex, SearchScope
from benchmarks.data import DATA_DIRECTORY, read_jsonl
from connectors.document import Document
from connectors.files.documents import read_documents
from connectors.models.embeddings import Embedder
from connectors.vectors import open_store

OBLIQA_DIRECTORY = DATA_DIRECTORY / "qa" / "obliqa"
QUERY_COUNT = 200


def get_peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def build_index(directory: Path, size: int) -> None:
    documents = read_documents(OBLIQA_DIRECTORY / "corpus.jsonl")
    started, chunk_count = time.perf_counter(), 0
    with closing(open_store(directory / "index")) as store:
        index = ChunkIndex(store, Embedder())
        for copy_index in count():
            batch = []
            for document in documents:
                if chunk_count < size:
                    batch.append(replace(document, id=f"{copy_index}-{document.id}"))
                    chunk_count += len(split_document(document))
            if not batch:
                break
            index.put_all(batch, space=f"S{copy_index}")
        while index.embed_missing(1024):
            pass
    seconds = time.perf_counter() - started
    print(
        f"{chunk_count} passages indexed in {seconds:.0f} s (vectors "
        f"reused, not computed), peak {get_peak_megabytes():.0f} MB"
    )


def measure_search(directory: Path, _: int) -> None:
    questions = [row["question"] for row in read_jsonl(OBLIQA_DIRECTORY / "questions.jsonl")]
    with closing(open_store(directory / "index")) as store:
        index = ChunkIndex(store, Embedder(cache=directory / "vectors.sqlite"))
        for scope_index, (name, scope) in enumerate(
            {"everywhere": SearchScope(), "in one space": SearchScope(spaces=["S0"])}.items()
        ):
            retriever = AuthorizedRetriever(index, scope, filter_visible=set, load_document=Document)
            times = []
            for question in questions[scope_index * QUERY_COUNT : (scope_index + 1) * QUERY_COUNT]:
                started = time.perf_counter()
                search_documents(question, retriever, None)
                times.append(1000 * (time.perf_counter() - started))
            median, p95 = np.percentile(times, [50, 95])
            print(f"search {name}: median {median:.0f} ms, p95 {p95:.0f} ms, peak {get_peak_megabytes():.0f} MB")


def main() -> None:
    size = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with tempfile.TemporaryDirectory() as directory:
        for step in (build_index, measure_search):
            process = multiprocessing.get_context("spawn").Process(target=step, args=(Path(directory), size))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(process.exitcode)


if __name__ == "__main__":
    main()
