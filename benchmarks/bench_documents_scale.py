"""CPU time of the document agents and of scenarios on an input and on a multiple of it, without a language model.

Requests are routed as in the macro, over an index that has keywords and no vectors yet. A ratio above `--factor`
means that a step grows faster than its input.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from agents.qa.routing import route_request
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.index import ChunkIndex
from agents.scenarios.supervisor import generate_scenarios
from benchmarks.synthetic_text import TextGenerator
from bot.messages.answers import build_response_message
from bot.reports.scenarios import export_scenarios
from connectors.document import Document
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from connectors.models.embeddings import Embedder
from connectors.models.language_model import LanguageModel
from connectors.vectors import open_store

LINE_CHARS = 70
LINES_PER_SECTION = 5
LINES_PER_PAGE = 20
REQUESTS = {
    "search": "Search for urgent invoices",
    "ask": "How long is a draft contract kept?",
    "read": "Summarise this page",
    "history": "History of how long an urgent invoice is kept",
}

VersionTexts = dict[str, list[str]]  # Markdown by document id, oldest first


def format_sections(lines: list[str]) -> str:
    return "".join(
        f"## Topic {start}\n\n{' '.join(lines[start : start + LINES_PER_SECTION])}\n\n"
        for start in range(0, len(lines), LINES_PER_SECTION)
    )


def format_table(lines: list[str]) -> str:
    rows = (f"| {10 * index + 1}-{10 * index + 10} kg | {line} |" for index, line in enumerate(lines))
    return "\n".join(("| Weight | Result |", "| --- | --- |", *rows))


def format_nested_list(lines: list[str]) -> str:
    return "".join(
        f"1. The user opens form {index}.\n    1. The user clicks Save.\n    2. The system shows the {line[-30:]}\n"
        for index, line in enumerate(lines)
    )


def build_edited_page(format_page: Callable[[list[str]], str], lines: list[str]) -> VersionTexts:
    return {"0": [format_page(lines[:-1]), format_page(lines)]}


def build_pages(lines: list[str]) -> VersionTexts:
    starts = range(0, len(lines), LINES_PER_PAGE)
    return {str(start): [format_sections(lines[start : start + LINES_PER_PAGE])] for start in starts}


def build_versions(lines: list[str]) -> VersionTexts:
    edited_lines = lines[LINES_PER_PAGE::LINES_PER_PAGE]
    return {"0": [format_sections([*lines[:LINES_PER_PAGE], line]) for line in edited_lines]}


def build_moved_text(lines: list[str]) -> VersionTexts:
    """The first page loses one half of `lines`, of which the second page gains every other one."""
    kept, removed = lines[: len(lines) // 2], lines[len(lines) // 2 :]
    return {"0": [format_sections(lines), format_sections(kept)], "1": ["", format_sections(removed[::2])]}


SHAPES: dict[str, Callable[[list[str]], VersionTexts]] = {
    "pages": build_pages,
    "versions": build_versions,
    "moves": build_moved_text,
    "sections": partial(build_edited_page, format_sections),
    "paragraph": partial(build_edited_page, " ".join),
    "table": partial(build_edited_page, format_table),
    "list": partial(build_edited_page, format_nested_list),
}


def build_documents(shape: str, size: int) -> dict[str, list[Document]]:
    generator = TextGenerator()
    lines = [generator.generate_sentence() for _ in range(size // LINE_CHARS)]
    return {
        name: [
            replace(read_document(InputFile(f"{name}.md", text.encode())), id=name, version=str(version))
            if text
            else Document(name, version=str(version))
            for version, text in enumerate(texts, 1)
        ]
        for name, texts in SHAPES[shape](lines).items()
    }


def measure_steps(shape: str, size: int, steps: list[str], model: LanguageModel | None = None) -> dict[str, float]:
    """Return the CPU seconds of indexing and of each of `steps`."""
    versions = build_documents(shape, size)
    with tempfile.TemporaryDirectory() as directory, closing(open_store(Path(directory))) as store:
        index = ChunkIndex(store, Embedder())
        retriever = AuthorizedRetriever(
            index,
            filter_visible=set,
            load_document=lambda name: versions[name][-1],
            load_versions=versions.__getitem__,
            current_page="0",
        )

        def run_step(step: str) -> float:
            started = time.process_time()
            if step == "index":
                index.put_all([documents[-1] for documents in versions.values()])
            elif step == "scenarios":
                export_scenarios(generate_scenarios(versions["0"][-1], None, model), "xray")
            else:
                build_response_message(route_request(REQUESTS[step], retriever, model))
            return time.process_time() - started

        return {step: run_step(step) for step in ("index", *steps)}


def main() -> None:
    all_steps = [*REQUESTS, "scenarios"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="the characters of the smaller input")
    parser.add_argument("--factor", type=int, default=10)
    parser.add_argument("--shape", dest="shapes", action="append", choices=SHAPES, help="repeatable; default: all")
    parser.add_argument("--step", dest="steps", action="append", choices=all_steps, help="repeatable; default: all")
    options = parser.parse_args()
    steps = options.steps or all_steps
    measure_steps("sections", 2 * LINE_CHARS, steps)  # loads the model and compiles the patterns
    for shape in options.shapes or SHAPES:
        small, large = (measure_steps(shape, size, steps) for size in (options.size, options.size * options.factor))
        cells = (
            f"{step} {small[step]:.2f} s, {large[step]:.2f} s ({large[step] / small[step]:.0f}x)" for step in small
        )
        print(f"{shape}: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
