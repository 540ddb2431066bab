"""Trace links on public data sets. Each set is one case, with its rows shuffled so that their order reveals no link."""

import csv
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

from agents.trace import trace_items
from agents.trace.records import WorkItem
from agents.verification import run_with_fallback
from benchmarks.data import DATA_DIRECTORY
from benchmarks.harness import Benchmark, BenchmarkContext, Case, Score, run_benchmark
from benchmarks.metrics import CaseCounts, Metric, make_ratio
from connectors.files.input_file import InputFile
from connectors.files.items import read_items
from connectors.models.embeddings import Embedder
from connectors.models.language_model import LanguageModel

LinkSet = set[tuple[str, str]]


def read_gold_links(directory: Path) -> LinkSet:
    with (directory / "links.csv").open(encoding="utf-8") as lines:
        return {(row["source_id"], row["target_id"]) for row in csv.DictReader(lines)}


def load_cases(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    rng = random.Random(1)
    sides = (read_items(InputFile.from_path(directory / f"{side}.jsonl")) for side in ("sources", "targets"))
    sources, targets = (rng.sample(items, len(items)) for items in sides)
    yield Case("links", (sources, targets, context.embedder), read_gold_links(directory))


def run_agent(request: tuple[Sequence[WorkItem], Sequence[WorkItem], Embedder], model: LanguageModel | None) -> LinkSet:
    sources, targets, embedder = request
    links = run_with_fallback(model, lambda model: trace_items(sources, targets, embedder, model)).value
    return {(link.source, link.target) for link in links}


def score_links(expected: LinkSet, predicted: LinkSet) -> Score:
    counts = Counter(hits=len(predicted & expected), predicted=len(predicted), expected=len(expected))
    mistakes = {"missed": expected - predicted, "false": predicted - expected}
    return Score(
        counts, [f"{kind} {source} -> {target}" for kind in mistakes for source, target in sorted(mistakes[kind])]
    )


def format_mean_f1(case_counts: CaseCounts) -> str:
    return f"{mean(2 * counts['hits'] / (counts['predicted'] + counts['expected']) for counts in case_counts):.3f}"


METRICS = (
    make_ratio("precision", "hits", "predicted"),
    make_ratio("recall", "hits", "expected"),
    Metric("F1, mean of the sets", format_mean_f1),
)
SET_DIRECTORIES = sorted(path.parent for path in DATA_DIRECTORY.glob("trace/*/links.csv"))
BENCHMARK = Benchmark(__doc__, SET_DIRECTORIES, load_cases, run_agent, score_links, METRICS)

if __name__ == "__main__":
    run_benchmark(BENCHMARK)
