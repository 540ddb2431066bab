"""Change impact on labelled edits. Proposals (confidence high) and suspects (confidence low) are scored apart."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from rapidfuzz import fuzz

from agents.impact.comparison import compare_versions
from agents.impact.records import Assessment, Impact, TestUpdate
from agents.trace.rules import Rule, derive_row_rules
from agents.trace.work_items import WorkItems
from benchmarks.data import DATA_DIRECTORY, apply_edit, list_project_directories, read_jsonl
from benchmarks.harness import Benchmark, BenchmarkContext, Case, Score, run_benchmark
from benchmarks.metrics import CaseCounts, Metric, make_ratio
from connectors.document import Document
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from connectors.files.tickets import read_tickets
from connectors.models.embeddings import Embedder
from connectors.models.language_model import LanguageModel

# A row of edits.jsonl. In a set of commits, a test has `reference_text` in place of `action` and the phrases.
LabelledEdit = dict[str, Any]


@dataclass
class LabelledProject:
    directory: Path
    spec: Document
    work: WorkItems

    @classmethod
    def load(cls, directory: Path, embedder: Embedder) -> "LabelledProject":
        return cls(directory, _read_spec(directory / "spec.md"), _load_work_items(directory, embedder))

    @cached_property
    def rules(self) -> list[Rule]:
        return derive_row_rules([self.spec], self.work)

    def iterate_edits(self) -> Iterator[tuple[LabelledEdit, Document]]:
        text = (self.directory / "spec.md").read_text(encoding="utf-8")
        for edit in read_jsonl(self.directory / "edits.jsonl"):
            yield edit, read_document(InputFile("spec.md", apply_edit(text, edit).encode()))


def load_cases(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    """Load a project with edits.jsonl, or a set of commits with one subdirectory each."""
    if (directory / "edits.jsonl").exists():
        project = LabelledProject.load(directory, context.embedder)
        for edit, new in project.iterate_edits():
            yield Case(edit["id"], (project.spec, new, lambda: project.work), edit)
    for commit in sorted(path.parent for path in directory.glob("*/labels.json")):
        labels = json.loads((commit / "labels.json").read_text(encoding="utf-8"))
        tests = [{"id": key, "reference_text": text} for key, text in labels["expected"].items()]
        edit = labels | {"tickets": [], "tests": tests, "is_commit": True}
        get_work_items = cache(partial(_load_work_items, commit, context.embedder))
        yield Case(commit.name, (_read_spec(commit / "old.md"), _read_spec(commit / "new.md"), get_work_items), edit)


def _read_spec(path: Path) -> Document:
    return read_document(InputFile("spec.md", path.read_bytes()))


def _load_work_items(directory: Path, embedder: Embedder) -> WorkItems:
    tickets_path = directory / "tickets.csv"
    tickets = read_tickets(InputFile.from_path(tickets_path)) if tickets_path.exists() else []
    return WorkItems(embedder, tickets, read_tests(InputFile.from_path(directory / "tests.csv")))


def run_agent(request: tuple[Document, Document, Callable[[], WorkItems]], model: LanguageModel | None) -> Assessment:
    old, new, get_work_items = request
    return compare_versions(old, new, get_work_items(), (), model)


def is_proposal(finding: Impact | TestUpdate) -> bool:
    return finding.confidence == "high"


def score_assessment(edit: LabelledEdit, result: Assessment) -> Score:
    counts, details = _score_detection(edit, result)
    wording_counts, wording_details = _score_wording(edit, result)
    counts.update(wording_counts)
    if edit["kind"] == "cosmetic":
        counts.update({"cosmetic": 1, "cosmetic alerts": int(bool(result.impacts or result.test_updates))})
    else:
        counts.update(semantic=1, unlisted=int(not result.changes))
        details += [] if result.changes else ["no change was listed"]
    return Score(counts, details + wording_details)


def _score_detection(edit: LabelledEdit, result: Assessment) -> Score:
    findings = [(impact.ticket, impact) for impact in result.impacts]
    findings += [(update.test, update) for update in result.test_updates if update.action != "add"]
    predicted = {key for key, _ in findings} - set(edit["optional"])
    proposed = {key for key, finding in findings if is_proposal(finding)} & predicted
    expected = set(edit["tickets"]) | {test["id"] for test in edit["tests"] if "id" in test}
    unmatched_addition_count = sum("id" not in test for test in edit["tests"])
    counts = Counter(expected=len(expected) + unmatched_addition_count)
    details = [f"missed {key}" for key in sorted(expected - predicted)]
    for kind, keys in (("proposal", proposed), ("suspect", predicted - proposed)):
        addition_count = sum(is_proposal(update) == (kind == "proposal") for update in _list_additions(edit, result))
        matched_count = min(addition_count, unmatched_addition_count)
        unmatched_addition_count -= matched_count
        hit_count, predicted_count = len(keys & expected) + matched_count, len(keys) + addition_count
        counts.update({"hits": hit_count, "predicted": predicted_count, f"{kind} hits": hit_count})
        counts[f"{kind}s"] = predicted_count
        details += [f"false {kind} {key}" for key in sorted(keys - expected)]
    return Score(counts, details)


def _score_wording(edit: LabelledEdit, result: Assessment) -> Score:
    """Score the proposals for tests. The labels give no wording for tickets."""
    updates = [update for update in result.test_updates if update.action != "add"] + _list_additions(edit, result)
    unmatched = [update for update in updates if is_proposal(update) and update.test not in edit["optional"]]
    counts, details = Counter[str](), []
    for test in edit["tests"]:
        candidates = [update for update in unmatched if update.test == test.get("id", "")]
        if "reference_text" in test:  # a correct update may differ from it, so none counts as right or wrong
            unmatched = [update for update in unmatched if update not in candidates]
            if reference := test["reference_text"]:
                counts["references"] += 1
                counts["closer"] += any(_is_closer(update, reference) for update in candidates)
                details += [f"{update.test}: {update.text!r}; reference: {reference!r}" for update in candidates]
            continue
        counts["updates"] += 1
        if match := next((update for update in candidates if _is_expected_update(update, test)), None):
            unmatched.remove(match)
            counts["right"] += 1
        else:
            details.append(f"no matching update: {test}")
    if not edit.get("is_commit"):
        counts.update({"wrong": len(unmatched), "judged proposals": counts["right"] + len(unmatched)})
    return Score(counts, details + [f"wrong {update.action} {update.test}: {update.text!r}" for update in unmatched])


def _list_additions(edit: LabelledEdit, result: Assessment) -> list[TestUpdate]:
    additions = [update for update in result.test_updates if update.action == "add"]
    return [] if edit.get("is_commit") and edit["kind"] != "cosmetic" else additions  # a commit's are unlabelled


def _is_expected_update(update: TestUpdate, test: dict[str, Any]) -> bool:
    text = update.text.lower()
    return (
        update.action == test["action"]
        and all(phrase.lower() in text for phrase in test.get("must_contain", ()))
        and not any(phrase.lower() in text for phrase in test.get("must_not_contain", ()))
    )


def _is_closer(update: TestUpdate, reference: str) -> bool:
    if not update.before or not update.after:
        return False
    return fuzz.ratio(update.after.text, reference) > fuzz.ratio(update.before.text, reference)


def format_cosmetic_calls(case_counts: CaseCounts) -> str:
    called = [bool(counts["model calls"]) for counts in case_counts if counts["cosmetic"] and "model calls" in counts]
    return f"{sum(called)} of {len(called)}" if called else ""


METRICS = (
    make_ratio("changes of meaning that are not listed", "unlisted", "semantic"),
    make_ratio("recall, suspects included", "hits", "expected"),
    make_ratio("recall, proposals only", "proposal hits", "expected"),
    make_ratio("precision, suspects included", "hits", "predicted"),
    make_ratio("precision, proposals only", "proposal hits", "proposals"),
    make_ratio("precision, suspects only", "suspect hits", "suspects"),
    make_ratio("test proposals with a wrong target, action or wording", "wrong", "judged proposals"),
    make_ratio("affected tests whose update is right", "right", "updates"),
    make_ratio("affected tests moved closer to the authors' text", "closer", "references"),
    make_ratio("cosmetic edits that alert", "cosmetic alerts", "cosmetic"),
    Metric("cosmetic edits that call the model", format_cosmetic_calls),
)
SET_DIRECTORIES = (*list_project_directories("edits.jsonl"), DATA_DIRECTORY / "impact" / "vega")
BENCHMARK = Benchmark(__doc__, SET_DIRECTORIES, load_cases, run_agent, score_assessment, METRICS)

if __name__ == "__main__":
    run_benchmark(BENCHMARK)
