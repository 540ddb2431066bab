"""Requirement coverage on the model-labelled projects. The tests that an edit of one requirement affects cover it."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from agents.trace import trace_documents
from agents.trace.coverage import select_covering_links
from agents.trace.requirements import list_requirements
from agents.trace.work_items import WorkItems
from agents.verification import run_with_fallback
from benchmarks.data import list_project_directories, read_jsonl
from benchmarks.harness import Benchmark, BenchmarkContext, Case, Score, run_benchmark
from benchmarks.metrics import make_ratio
from connectors.document import Document
from connectors.files.documents import read_documents
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from connectors.models.language_model import LanguageModel

LinkSet = set[tuple[str, str]]  # (requirement text, test id)
Request = tuple[Document, WorkItems, LinkSet]

SAMPLE_DIRECTORY = Path(__file__).resolve().parents[1] / "tests" / "agents" / "trace"


def read_labels(directory: Path) -> list[tuple[str, list[str]]]:
    """Return (excerpt of a requirement, ids of its tests) pairs."""
    if (directory / "links.jsonl").exists():
        return [(row["requirement"], row["tests"]) for row in read_jsonl(directory / "links.jsonl")]
    return [
        (edit["replace"][0][0].strip(), [test["id"] for test in edit["tests"] if "id" in test])
        for edit in read_jsonl(directory / "edits.jsonl")
        if len(edit["replace"]) == 1
    ]


def load_cases(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    [spec] = read_documents(directory / "spec.md")
    texts = [requirement.text for requirement in list_requirements(spec)]
    expected: LinkSet = set()
    for excerpt, keys in read_labels(directory):
        if len(matching := [text for text in texts if excerpt in text]) == 1:
            expected |= {(matching[0], key) for key in keys}
    work_items = WorkItems(context.embedder, tests=read_tests(InputFile.from_path(directory / "tests.csv")))
    yield Case("coverage", (spec, work_items, expected), expected)


def find_covering_links(spec: Document, work_items: WorkItems, model: LanguageModel | None) -> LinkSet:
    links = run_with_fallback(model, lambda model: trace_documents([spec], work_items, model=model)).value
    return {(link.quote, link.target) for link in select_covering_links(links, work_items.tests)}


def run_agent(request: Request, model: LanguageModel | None) -> tuple[LinkSet, LinkSet | None]:
    """Return the covering links and, without `model`, those that remain when a requirement's tests are removed."""
    spec, work_items, expected = request
    if model:
        return find_covering_links(spec, work_items, model), None
    false_links: LinkSet = set()
    for text in {text for text, _ in expected}:
        remaining = work_items.copy()
        for key in (key for other_text, key in expected if other_text == text):
            remaining.remove(key)
        false_links |= {link for link in find_covering_links(spec, remaining, None) if link[0] == text}
    return find_covering_links(spec, work_items, None), false_links


def score_links(expected: LinkSet, output: tuple[LinkSet, LinkSet | None]) -> Score:
    covering, false_links = output
    labelled = {text for text, _ in expected}
    predicted = {(text, key) for text, key in covering if text in labelled}
    counts = Counter(hits=len(predicted & expected), predicted=len(predicted), expected=len(expected))
    counts.update(requirements=len(labelled), covered=len({text for text, _ in predicted}))
    mistakes = {"missed": expected - predicted, "false": predicted - expected}
    if false_links is not None:
        counts.update(untested=len(labelled), falsely_covered=len({text for text, _ in false_links}))
        mistakes["false coverage"] = false_links
    return Score(counts, [f"{kind} {key}: {text}" for kind in mistakes for text, key in sorted(mistakes[kind])])


METRICS = (
    make_ratio("precision", "hits", "predicted"),
    make_ratio("recall", "hits", "expected"),
    make_ratio("tested requirements shown as covered", "covered", "requirements"),
    make_ratio("shown as covered after their tests are removed", "falsely_covered", "untested"),
)
SET_DIRECTORIES = [
    *list_project_directories("edits.jsonl"),
    *sorted(path.parent for path in SAMPLE_DIRECTORY.glob("*/links.jsonl")),
]
BENCHMARK = Benchmark(__doc__, SET_DIRECTORIES, load_cases, run_agent, score_links, METRICS)

if __name__ == "__main__":
    run_benchmark(BENCHMARK)
