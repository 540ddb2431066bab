"""Story review: F1 against labelled defects, stories made stale by an edit, and the facts that rewrites keep."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from agents.story.backlog import Backlog, find_explicit_values
from agents.story.results import Review
from agents.story.review import StoryContext, is_story, review_story
from agents.text.quantity_format import format_amount
from benchmarks.data import DATA_DIRECTORY, apply_edit, list_project_directories, read_jsonl
from benchmarks.harness import Benchmark, BenchmarkContext, Case, Score, run_benchmark
from benchmarks.metrics import count_prediction, make_f1, make_ratio
from benchmarks.rewrite_audit import find_invented_numbers, find_lost_facts
from config.story import StorySettings
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from connectors.files.prose import read_description
from connectors.files.tickets import read_tickets
from connectors.markup.body import read_body
from connectors.markup.revise import UnsafeEditError, apply_edits
from connectors.models.language_model import LanguageModel
from connectors.records import Ticket

QUS_DEFECTS = ("well_formed", "atomic", "minimal", "uniform", "unique")
PROJECT_DEFECTS = ("spec_conflict", "too_big", "untestable", "no_value")
# The checks that report each labelled defect.
CHECKS_BY_DEFECT = {defect: {defect} for defect in (*QUS_DEFECTS, *PROJECT_DEFECTS)} | {
    "untestable": {"unmeasurable", "missing_criteria", "ambiguous"},
    "no_value": {"missing_benefit"},
    "unambiguous": {"ambiguous"},
    "problem_oriented": {"solution"},
    "conflict_free": {"conflict"},
    "estimable": {"ambiguous", "too_big"},
    "independent": {"dependent"},
}
MAX_REWRITTEN_LENGTH = 600

ReviewRequest = tuple[Ticket, StoryContext, StorySettings]


@dataclass(frozen=True)
class StoryLabels:
    ticket: Ticket
    defects: Mapping[str, bool] = field(default_factory=dict)  # only the rated defects
    is_stale: bool | None = None
    is_tripled: bool = False
    markup: str = ""  # the description's wiki markup, if the rewrite is to be audited


def load_cases(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    if (directory / "spec.md").exists():
        return _load_project(directory, context)
    if (directory / "issues.jsonl").exists():
        return _load_issues(directory, context)
    return _load_rated_stories(directory, context)


def _load_rated_stories(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    rows = read_jsonl(directory / "stories.jsonl")
    tickets = _convert_rows([row | {"project": row.get("backlog") or row.get("set", "")} for row in rows], "project")
    story_context = StoryContext(Backlog(tickets, context.embedder))
    for row, ticket in zip(rows, tickets, strict=True):
        ratings = row.get("defect") or {defect: defect in row["gold"] for defect in QUS_DEFECTS}
        defects = {name: bool(ratings[name]) for name in CHECKS_BY_DEFECT if ratings.get(name) is not None}
        yield Case(ticket.key, (ticket, story_context, context.settings.story), StoryLabels(ticket, defects))


def _load_project(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    """Yield the labelled stories, the backlog's stories, and those again after each value edit that affects them."""

    def build_context(tickets: Sequence[Ticket], text: str) -> StoryContext:
        return StoryContext(Backlog(tickets, context.embedder), [read_document(InputFile("spec.md", text.encode()))])

    settings, spec_text = context.settings.story, (directory / "spec.md").read_text(encoding="utf-8")
    backlog = read_tickets(InputFile.from_path(directory / "tickets.csv"))
    if (directory / "stories.jsonl").exists():
        rows = read_jsonl(directory / "stories.jsonl")
        tickets = _convert_rows(rows, "title")
        story_context = build_context([*backlog, *tickets], spec_text)
        for row, ticket in zip(rows, tickets, strict=True):
            defects = {defect: defect in row["defects"] for defect in PROJECT_DEFECTS}
            yield Case(ticket.key, (ticket, story_context, settings), StoryLabels(ticket, defects))
    stories = [ticket for ticket in backlog if is_story(ticket, settings)]
    story_context = build_context(backlog, spec_text)
    for story in stories:
        yield Case(story.key, (story, story_context, settings), StoryLabels(story, is_stale=False))
        if tripled := _triple_specified_figure(story, spec_text):
            yield Case(
                f"tripled/{story.key}", (tripled, story_context, settings), StoryLabels(tripled, is_tripled=True)
            )
    for edit in (edit for edit in read_jsonl(directory / "edits.jsonl") if edit["kind"] == "value"):
        story_context = build_context(backlog, apply_edit(spec_text, edit))
        for story in (story for story in stories if story.key in edit["tickets"]):
            yield Case(f"{edit['id']}/{story.key}", (story, story_context, settings), StoryLabels(story, is_stale=True))


def _triple_specified_figure(story: Ticket, spec_text: str) -> Ticket | None:
    """Return `story` with the first of its quantities that `spec_text` also has tripled, or None if there is none."""
    specified_values = find_explicit_values(spec_text)
    for value in find_explicit_values(text := story.description.text):
        is_amount = value.kind not in ("clock", "date", "weekday") and any(
            map(value.is_same_quantity, specified_values)
        )
        if is_amount and (tripled := format_amount(value, 3 * value.amount)):
            return replace(story, description=read_description(text[: value.start] + tripled + text[value.end :]))
    return None


def _load_issues(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    for issue in read_jsonl(directory / "issues.jsonl"):
        if (markup := issue["description"]).startswith("As a") and len(markup) < MAX_REWRITTEN_LENGTH:
            ticket = Ticket(issue["key"], issue["summary"], read_body(markup))
            request = (ticket, StoryContext(Backlog([ticket], None)), context.settings.story)
            yield Case(ticket.key, request, StoryLabels(ticket, markup=markup))


def _convert_rows(rows: Sequence[dict[str, Any]], extra_column: str) -> list[Ticket]:
    """Parse `rows` as the command line would, without their label columns."""
    lines = (json.dumps({name: row[name] for name in ("id", "text", extra_column)}) for row in rows)
    return read_tickets(InputFile("stories.jsonl", "\n".join(lines).encode()))


def run_agent(request: ReviewRequest, model: LanguageModel | None) -> Review:
    ticket, story_context, settings = request
    return review_story(ticket, story_context, settings, model)


def score_review(labels: StoryLabels, review: Review) -> Score:
    failed_checks = {finding.check for finding in review.findings}
    counts, details = _audit_rewrite(labels, review) if labels.markup else Score(Counter(), [])
    for defect, is_expected in labels.defects.items():
        is_predicted = bool(CHECKS_BY_DEFECT[defect] & failed_checks)
        for label in (defect, "all defects"):
            counts.update(count_prediction(label, is_predicted, is_expected))
        details += [f"{'missed' if is_expected else 'false'} {defect}"] if is_predicted != is_expected else []
    counts.update(count_outcomes(labels, review))
    if labels.is_tripled:
        edits = [edit.after for edit in review.rewrite.edits] if review.rewrite else []
        counts.update(
            {
                "tripled": 1,
                "tripled flagged": int("spec_conflict" in failed_checks),
                "tripled corrected": int(bool(edits)),
            }
        )
        details += [f"corrected to {edits}"] if edits else []
    if labels.is_stale is not None:
        kind, is_flagged = "stale" if labels.is_stale else "current", "spec_conflict" in failed_checks
        counts.update({kind: 1, f"{kind} flagged": int(is_flagged)})
        details += [f"{'false' if is_flagged else 'missed'} spec_conflict"] if is_flagged != labels.is_stale else []
    return Score(counts, [*details, f"story: {labels.ticket.text!r}"] if details else [])


def count_outcomes(labels: StoryLabels, review: Review) -> dict[str, int]:
    """Count whether a project's defective story gets a comment with its defect, or a good one any comment."""
    if labels.defects.keys() != set(PROJECT_DEFECTS):
        return {}
    if expected := [defect for defect, is_expected in labels.defects.items() if is_expected]:
        checks = {finding.check for finding in review.findings if finding.is_worth_a_comment}
        return {"defective": 1, "defective found": int(all(CHECKS_BY_DEFECT[defect] & checks for defect in expected))}
    return {"good": 1, "good commented": int(review.worth_a_comment)}


def _audit_rewrite(labels: StoryLabels, review: Review) -> Score:
    counts, ticket, rewrite = Counter(audited=1), labels.ticket, review.rewrite
    if not rewrite:
        return Score(counts, [])
    counts.update(rewrites=1, by_model=int(rewrite.by_model))
    try:
        edits = [edit for edit in rewrite.edits if edit.field == "description"]
        applied_text = f"{ticket.title}\n{read_body(apply_edits(labels.markup, edits, adf=False)).text}"
    except UnsafeEditError as error:
        return Score(counts + Counter(refused=1), [f"not applied: {error}"])
    proposed_texts = [applied_text, rewrite.text, *(criterion.text for criterion in rewrite.criteria)]
    proposed_texts += [*rewrite.questions, *(part for part in rewrite.split if not part.startswith("Criteria "))]
    invented = find_invented_numbers(ticket.text, " ".join(proposed_texts))
    lost = find_lost_facts(ticket.text, applied_text)
    counts.update(invented=int(bool(invented)), lost=int(bool(lost)))
    return Score(counts, [f"invented {invented}, lost {lost}: {applied_text!r}"] if invented or lost else [])


OUTCOME_METRICS = (
    make_ratio("defective stories that get their defect", "defective found", "defective"),
    make_ratio("good stories that get a comment", "good commented", "good"),
)
METRICS = (
    *OUTCOME_METRICS,
    *map(make_f1, ("all defects", *CHECKS_BY_DEFECT)),
    make_ratio("stale stories with spec_conflict", "stale flagged", "stale"),
    make_ratio("stories with a tripled figure and spec_conflict", "tripled flagged", "tripled"),
    make_ratio("stories with a tripled figure and a correction", "tripled corrected", "tripled"),
    make_ratio("current stories with spec_conflict", "current flagged", "current"),
    make_ratio("stories with a rewrite", "rewrites", "audited"),
    make_ratio("rewrites with the model's wording", "by_model", "rewrites"),
    make_ratio("rewrites that could not be applied", "refused", "rewrites"),
    make_ratio("rewrites with a number that the story lacks", "invented", "rewrites"),
    make_ratio("rewrites that lose a word, negation or number", "lost", "rewrites"),
)
SET_DIRECTORIES = (
    *(DATA_DIRECTORY / "stories" / name for name in ("qus_utrecht", "ustai", "jira_deepse")),
    *list_project_directories("edits.jsonl"),
)
BENCHMARK = Benchmark(__doc__, SET_DIRECTORIES, load_cases, run_agent, score_review, METRICS)

if __name__ == "__main__":
    run_benchmark(BENCHMARK)
