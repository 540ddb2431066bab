"""Scenario generation: labelled facts in steps, accuracy of quotes, and statement coverage."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agents.scenarios.records import ScenarioSet
from agents.scenarios.supervisor import generate_scenarios
from benchmarks.data import list_project_directories, read_jsonl
from benchmarks.harness import Benchmark, BenchmarkContext, Case, Score, run_benchmark
from benchmarks.metrics import make_ratio
from connectors.document import Document
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from connectors.models.language_model import LanguageModel


def load_cases(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    spec = InputFile.from_path(directory / "spec.md")
    document, source_text = read_document(spec), strip_formatting(spec.decode_text())
    for row in read_jsonl(directory / "sections.jsonl"):
        yield Case(row["section"], (document, row["section"]), {"facts": row["facts"], "source_text": source_text})


def run_agent(request: tuple[Document, str], model: LanguageModel | None) -> ScenarioSet:
    document, section = request
    return generate_scenarios(document, section, model)


def score_scenarios(labels: dict[str, Any], result: ScenarioSet) -> Score:
    steps = [step for scenario in result.scenarios for step in scenario.steps]
    counts, details = Counter(facts=len(labels["facts"]), steps=len(steps)), list(result.notes)
    # Only action, data and expected result count: the title and the source repeat the sentence.
    texts = ["\n".join(step.text for step in scenario.steps).casefold() for scenario in result.scenarios]
    uncovered_text = "\n".join(entry.text for entry in result.uncovered).casefold()
    counts["testable statements"] = sum(entry.status != "background" for entry in result.coverage)
    counts["covered statements"] = counts["testable statements"] - len(result.uncovered)
    for fact in labels["facts"]:
        phrases = [phrase.casefold() for phrase in fact["must_contain"]]
        is_covered = all(any(phrase in text for text in texts) for phrase in phrases)
        counts["covered"] += is_covered
        counts["in one scenario"] += any(all(phrase in text for phrase in phrases) for text in texts)
        counts["listed"] += not is_covered and all(
            phrase in f"{uncovered_text} {' '.join(texts)}" for phrase in phrases
        )
        details += [] if is_covered else [f"missed: {fact['statement']}"]
    false_quotes = [step.source for step in steps if strip_formatting(step.source) not in labels["source_text"]]
    counts["false quote"] = len(false_quotes)
    return Score(counts, [*details, *(f"false quote: {quote}" for quote in false_quotes)])


def strip_formatting(text: str) -> str:
    return re.sub(r"[\s*_`]", "", text)


METRICS = (
    make_ratio("facts in steps", "covered", "facts"),
    make_ratio("facts only listed as uncovered", "listed", "facts"),
    make_ratio("facts within one scenario", "in one scenario", "facts"),
    make_ratio("steps that cite text that the file lacks", "false quote", "steps"),
    make_ratio("statements covered", "covered statements", "testable statements"),
)
BENCHMARK = Benchmark(
    __doc__, list_project_directories("sections.jsonl"), load_cases, run_agent, score_scenarios, METRICS
)

if __name__ == "__main__":
    run_benchmark(BENCHMARK)
