import json
import queue
from contextlib import closing
from types import SimpleNamespace

import pytest

from agents.retrieval.index import ChunkIndex
from bot.cli.context import CliContext
from bot.cli.index_cache import open_retriever
from connectors.files.documents import read_documents
from connectors.vectors.edge import EdgeStore

HELD = "A reserved bike is held for 15 minutes."


@pytest.fixture(autouse=True)
def indexes(monkeypatch, tmp_path):
    monkeypatch.setattr("bot.cli.index_cache.get_cache_directory", lambda name: tmp_path / name)
    return tmp_path / "indexes"


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/rentals.md").write_text(f"# Rentals\n## Renting\n{HELD}\n## Gear\nHelmets are not provided.")
    (tmp_path / "docs/workshop.md").write_text("# Workshop\nBrakes are inspected every 30 days.")
    return tmp_path / "docs"


def test_search_reindexes_the_directory_between_runs(storytrace, docs):
    best = storytrace("search", docs, "brakes", "--json").json["searches"][0]["results"][0]
    assert (best["document"], best["section"], best["tier"]) == ("workshop.md", "Workshop", "most_relevant")
    (docs / "workshop.md").unlink()
    assert "inspected" not in storytrace("search", docs, "brakes").out


def test_index_is_updated_only_after_an_edit_or_a_new_format(storytrace, docs, monkeypatch):
    storytrace("search", docs, "brakes")
    with monkeypatch.context() as patch:
        patch.delattr(ChunkIndex, "put_all")
        assert "30 days" in storytrace("search", docs, "brakes").out
    (docs / "workshop.md").write_text("# Workshop\nBrakes are inspected every 45 days.")
    assert "45 days" in storytrace("search", docs, "brakes").out
    monkeypatch.setattr("agents.retrieval.index.INDEX_FORMAT_VERSION", 0)
    assert "45 days" in storytrace("search", docs, "brakes").out


def test_long_document_is_fully_embedded_only_when_sparse_search_is_insufficient(
    storytrace, docs, indexes, monkeypatch
):
    monkeypatch.setattr("bot.cli.index_cache.MAX_EAGERLY_EMBEDDED_CHUNKS", 10)
    monkeypatch.setattr("bot.cli.index_cache.EMBEDDED_CHUNKS_PER_QUERY", 3)
    (docs / "docks.md").write_text("".join(f"# Dock {n}\nThe dock has {n} stands.\n" for n in range(20)))

    def get_best_and_missing_count(query):
        best = storytrace("search", docs, query, "--json").json["searches"][0]["results"][0]["excerpt"]
        with closing(EdgeStore(next(indexes.iterdir()))) as store:
            return best, ChunkIndex(store, CliContext().embedder).count_missing()

    assert get_best_and_missing_count("reserved bike") == (HELD, 22)
    assert get_best_and_missing_count("head protection for cyclists") == ("Helmets are not provided.", 0)


def test_ask_a_file_of_questions(storytrace, docs, tmp_path):
    rows = [
        {"id": "a", "question": "How long is a reserved bike held?"},
        {"id": "b", "question": "What colour are the helmets?"},
    ]
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
    first, second = storytrace("ask", docs, "--questions", tmp_path / "q.jsonl", "--json").json["answers"]
    assert first["citations"] == [{"document": "rentals.md", "section": "Renting", "quote": HELD}]
    assert (second["id"], second["answered"], second["citations"]) == ("b", False, [])
    assert second["related"][0] == {"document": "rentals.md", "section": "Gear", "quote": "Helmets are not provided."}


def test_long_run_reports_progress_on_redirected_stderr(monkeypatch):
    printed_lines = queue.Queue()
    monkeypatch.setattr("bot.cli.context.PROGRESS_LOG_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr("sys.stderr", SimpleNamespace(isatty=bool, write=printed_lines.put, flush=bool))
    with CliContext(as_json=True).show_progress("Answering") as report_progress:
        report_progress(3, 40)
        assert "Answering: 3 of 40" in (printed_lines.get(timeout=60) for _ in range(10))


def test_history_of_files_and_of_directories(storytrace, tmp_path):
    for directory, name, text in (
        ("v1", "a", HELD),
        ("v2", "a", HELD.replace("15", "20")),
        ("v3", "b", HELD.replace("15", "20")),
    ):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / f"{name}.md").write_text(text)
    steps = storytrace("history", "reserved bike", "v1/a.md", "v2/a.md", "--json").json["history"]
    assert [(step["version"], step["before"]) for step in steps] == [("v1/a.md", ""), ("v2/a.md", HELD)]
    steps = storytrace("history", "reserved bike", "v1", "v2", "v3", "--json").json["history"]
    assert [step["kind"] for step in steps] == ["first_seen", "changed", "moved_out", "moved_in"]


def test_read_finds_a_chapter_and_summarizes(storytrace, docs):
    assert (
        storytrace("read", docs / "rentals.md", "which chapter is about helmets?", "--json").json["citations"][0][
            "section"
        ]
        == "Gear"
    )
    assert "15 minutes" in storytrace("read", docs / "rentals.md", "summarise").out


def test_concurrent_commands_both_succeed(storytrace, docs):
    with open_retriever(CliContext(), docs, read_documents(docs)) as retriever:
        assert "inspected" in storytrace("search", docs, "brakes").out
        assert retriever.search("brakes", 1)[0].document == "workshop.md"


def test_the_index_of_a_deleted_file_is_deleted(storytrace, docs, indexes):
    storytrace("search", docs / "workshop.md", "brakes")
    (old,) = indexes.iterdir()
    (docs / "workshop.md").unlink()
    storytrace("search", docs, "brakes")
    assert not old.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask", "docs"], "--questions"),
        (["ask", "docs", " "], "empty"),
        (["search", "nowhere.md", "bikes"], "does not exist"),
        (["history", "bikes", "docs", "docs/rentals.md"], "mix files and directories"),
    ],
)
def test_invalid_input_prints_one_error_line(storytrace, docs, arguments, cause):
    result = storytrace(*arguments)
    assert result.status == 2 and cause in result.err and result.err.count("\n") == 1
