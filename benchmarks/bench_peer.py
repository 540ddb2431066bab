"""Compare Storytrace's search with LangChain and with bm25s plus NumPy on ObliQA, all with the MiniLM model.

Each peer is installed once into its own virtual environment in the cache directory. Every side starts with only the
model cached. Imports and model loading are not timed; a query's embedding is. Compare wall times on an idle machine:
the peers' thread pools spin while they wait, which inflates their CPU time.
"""

import argparse
import json
import subprocess
import tempfile
import venv
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from statistics import mean
from typing import Any

from agents.qa.search import search_documents
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.index import ChunkIndex
from benchmarks.bench_search import compute_recall
from benchmarks.data import DATA_DIRECTORY, read_jsonl
from benchmarks.peer_timing import StepTimer
from config.directories import get_cache_directory
from connectors.document import Document
from connectors.files.prose import read_prose
from connectors.models.embeddings import DEFAULT_MODEL, DEFAULT_MODEL_FILE, DEFAULT_MODEL_REVISION, Embedder
from connectors.models.model_files import fetch_model_file
from connectors.vectors import open_store

# One `pip install` per list. torch is first, so that the other packages do not select its version.
PACKAGES_BY_PEER = {
    "bm25s": [
        ["bm25s", "PyStemmer", "tokenizers<1", *(f"{name}=={version(name)}" for name in ("numpy", "onnxruntime"))]
    ],
    "LangChain": [
        ["torch==2.13.0"],
        ["langchain-qdrant", "langchain-huggingface", "langchain-text-splitters", "sentence-transformers"],
    ],
}
LONG_PAGE_LENGTH = 100_000  # characters, about 30 printed pages
STEP_LABELS = {
    "index": "first indexing",
    "keyword_index": "  until searchable by keyword",
    "query": "a query",
    "query_embedding": "  its embedding alone",
    "keyword_query": "a query by keywords alone",
    "edit": "a one-sentence edit of a long page",
}

Result = dict[str, Any]  # "seconds" by clock and step, and "found_ids" by step and query


def install_peer_environment(peer: str) -> Path:
    directory = get_cache_directory(f"{peer.lower()}-benchmark")
    python = directory / "bin" / "python"
    if not (directory / "installed").exists():
        venv.create(directory, with_pip=True)
        for packages in PACKAGES_BY_PEER[peer]:
            subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-compile", *packages], check=True)
        (directory / "installed").touch()
    return python


def build_workload(passage_count: int | None, query_count: int) -> dict[str, Any]:
    directory = DATA_DIRECTORY / "qa" / "obliqa"
    all_rows = [row for row in read_jsonl(directory / "corpus.jsonl") if row["text"].strip()]
    rows = all_rows[:passage_count]
    ids = {row["id"] for row in rows}
    questions = [row for row in read_jsonl(directory / "questions.jsonl") if ids.issuperset(row["gold_ids"])]
    query_count = min(query_count, len(questions))
    questions = [questions[index * len(questions) // query_count] for index in range(query_count)]
    page = "\n\n".join(row["text"].strip() for row in all_rows)[:LONG_PAGE_LENGTH]
    middle = page.index("\n\n", len(page) // 2)
    return {
        "rows": rows,
        "queries": [question["question"] for question in questions],
        "gold_ids": [question["gold_ids"] for question in questions],
        "page": page,
        "edited_page": f"{page[:middle]} This applies from next April.{page[middle:]}",
        "model_file": str(fetch_model_file(DEFAULT_MODEL, DEFAULT_MODEL_REVISION, DEFAULT_MODEL_FILE)),
        "tokenizer_file": str(fetch_model_file(DEFAULT_MODEL, DEFAULT_MODEL_REVISION, "tokenizer.json")),
    }


def run_storytrace(workload: dict[str, Any], directory: Path) -> Result:
    timer = StepTimer()
    embedder = Embedder(cache=directory / "vectors.sqlite")
    embedder.embed(["Load", "the model"])
    with closing(open_store(directory / "index")) as store:
        index = ChunkIndex(store, embedder)
        with timer.measure_step("index"):
            with timer.measure_step("keyword_index"):
                rows = workload["rows"]
                index.put_all([replace(read_prose(row["text"]), id=row["id"], title=row["title"]) for row in rows])
            while index.embed_missing(256):
                pass
        retriever = AuthorizedRetriever(index, filter_visible=set, load_document=Document)
        with timer.measure_step("query"):
            responses = [search_documents(query, retriever, None) for query in workload["queries"]]
        uncached_embedder = Embedder(cache=Path(":memory:"))
        with timer.measure_step("query_embedding"):
            for query in workload["queries"]:
                uncached_embedder.embed([query])
        index.put(replace(read_prose(workload["page"]), id="page", version="1"))
        with timer.measure_step("edit"):
            index.put(replace(read_prose(workload["edited_page"]), id="page", version="2"))
    found_ids = [[result.excerpt.document for result in response.results] for response in responses]
    return {"seconds": timer.seconds, "found_ids": {"query": found_ids}}


def run_peer(peer: str, python: Path, workload: dict[str, Any]) -> Result:
    command = [python, "-m", f"benchmarks.peer_{peer.lower()}"]
    output = subprocess.check_output(command, input=json.dumps(workload).encode(), cwd=Path(__file__).parents[1])
    return json.loads(output)


def format_times(results: dict[str, Result], clock: str, step: str, divisor: int) -> list[str]:
    """Return one cell per side. A peer's cell also has its time as a multiple of Storytrace's."""
    own_seconds = results["Storytrace"]["seconds"][clock].get(step)
    cells = []
    for side, result in results.items():
        seconds = result["seconds"][clock].get(step)
        ratio = f" ({seconds / own_seconds:.2f}x)" if seconds and own_seconds and side != "Storytrace" else ""
        cells.append(f"{seconds * 1000 / divisor:,.1f} ms{ratio}" if seconds else "-")
    return cells


def print_results(results: dict[str, Result], workload: dict[str, Any]) -> None:
    query_count = len(workload["queries"])
    print(f"{len(workload['rows'])} passages, {query_count} questions, a page of {len(workload['page'])} characters")
    rows = []
    for clock in ("wall", "CPU"):
        rows.append([f"{clock} time", *results])
        for step, label in STEP_LABELS.items():
            rows.append([f"  {label}", *format_times(results, clock, step, query_count if "query" in step else 1)])
    for step, label in (("query", "Recall@10"), ("keyword_query", "  by keywords alone")):
        found_ids = (result["found_ids"].get(step) for result in results.values())
        recalls = (f"{mean(map(compute_recall, ids, workload['gold_ids'])):.3f}" if ids else "-" for ids in found_ids)
        rows.append([label, *recalls])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(*("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", dest="peers", action="append", choices=PACKAGES_BY_PEER, help="default: all")
    parser.add_argument("--size", type=int, help="the number of passages; default: all")
    parser.add_argument("--queries", type=int, default=300, help="the maximum number of questions")
    options = parser.parse_args()
    workload = build_workload(options.size, options.queries)
    if not workload["queries"]:
        parser.error(f"No question has its answer in the first {options.size} passages; raise --size.")
    interpreters = {peer: install_peer_environment(peer) for peer in options.peers or PACKAGES_BY_PEER}
    with tempfile.TemporaryDirectory() as directory:
        results = {"Storytrace": run_storytrace(workload, Path(directory))}
    results |= {peer: run_peer(peer, python, workload) for peer, python in interpreters.items()}
    print_results(results, workload)


if __name__ == "__main__":
    main()
