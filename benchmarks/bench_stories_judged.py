"""Review comments against the replies to a one-line plain prompt, compared by a blind judge.

Both sides use the configured model and get the same sources. The judge sees the two texts in random order. Set
JUDGE_MODEL and JUDGE_BASE_URL to judge with another model or server. `--set` and `--limit` choose the stories.
"""

import json
import os
import random
import statistics
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agents.story.backlog import Backlog
from agents.story.results import Review
from agents.story.review import StoryContext, review_story
from agents.story.sources import collect_sources
from benchmarks import bench_stories
from benchmarks.data import DATA_DIRECTORY, list_project_directories, read_jsonl
from benchmarks.harness import Benchmark, BenchmarkContext, Case, Score, run_benchmark
from benchmarks.metrics import CaseCounts, Metric, make_ratio
from bot.messages.review import build_passed_message, build_review_message
from config.prompts import fence_untrusted_text
from connectors.files.input_file import InputFile
from connectors.files.tickets import read_tickets
from connectors.markup.render import to_markdown
from connectors.models.language_model import LanguageModel, ReplySchema
from connectors.models.openai_chat import OpenAIChat

PLAIN_PROMPT = "Improve this user story."
JUDGE_PROMPT = (
    "You are the busy product owner of this ticket. Two assistants have commented on it. Which comment would you "
    "rather have received? Weigh, in this order: whether it is true to the ticket and the sources, and marks what it "
    "made up; whether it finds the problems that matter and raises no false ones; how much of it you can use as it "
    "stands; and the time that it takes to read. Length, formatting and position are no merit in themselves."
)
AUDIT_PROMPT = (
    "A tool writes these edits into the ticket without asking. Under invented, list each behaviour, rule or benefit "
    "in them that neither the ticket nor a source states or implies; example data and boundary values are fine. "
    "Under lost, list each fact of a replaced line that is gone, other than vague words and what a source corrects."
)
MAX_ISSUE_CHARACTERS = 4000  # longer issues are mostly logs and code


class PlainReply(ReplySchema):
    comment: str


class Preference(ReplySchema):
    reason: str
    preferred: Literal["A", "B", "neither"]


class EditAudit(ReplySchema):
    invented: list[str]
    lost: list[str]


@dataclass(frozen=True)
class Comparison:
    review: Review
    comment: str
    plain_comment: str
    winner: str
    reason: str
    audit: EditAudit | None
    call_count: int
    repair_count: int


def load_cases(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    if not (directory / "issues.jsonl").exists():
        keys = {row["id"] for row in read_jsonl(directory / "stories.jsonl")}
        yield from (case for case in bench_stories.load_cases(directory, context) if case.id in keys)
        return
    columns = ("key", "project", "summary", "description")
    lines = (json.dumps({name: row[name] for name in columns}) for row in read_jsonl(directory / "issues.jsonl"))
    tickets = read_tickets(InputFile("issues.jsonl", "\n".join(lines).encode()))
    story_context = StoryContext(Backlog(tickets, None))
    for ticket in (ticket for ticket in tickets if len(ticket.text) <= MAX_ISSUE_CHARACTERS):
        yield Case(ticket.key, (ticket, story_context, context.settings.story), None)


def create_judge(model: LanguageModel) -> LanguageModel:
    overrides = {"name": os.environ.get("JUDGE_MODEL"), "base_url": os.environ.get("JUDGE_BASE_URL")}
    settings = model.settings.model_copy(update={name: value for name, value in overrides.items() if value})
    return LanguageModel(settings, OpenAIChat(settings))


def run_agent(request: bench_stories.ReviewRequest, model: LanguageModel | None) -> Comparison | None:
    if model is None:
        return None
    ticket, context, settings = request
    project = context.backlog.get_project_stories(ticket.project, settings)
    sources = collect_sources(project.get_entry(ticket), context, project, model.max_prompt_tokens // 2)
    blocks = [fence_untrusted_text("source", source.labelled_text) for source in sources]
    material = "\n".join([*blocks, fence_untrusted_text("story", ticket.text)])
    review, plain_comment = model.map(
        lambda write: write(),
        [
            lambda: review_story(ticket, context, settings, model),
            lambda: model.ask(f"{PLAIN_PROMPT}\n\n{material}", PlainReply, purpose="plain").value.comment,
        ],
    )
    comment = to_markdown((build_review_message if review.worth_a_comment else build_passed_message)(review))
    sides = [("storytrace", comment), ("plain", plain_comment)]
    random.Random(ticket.key).shuffle(sides)
    comments = [fence_untrusted_text(f"comment_{label}", text) for label, (_, text) in zip("AB", sides, strict=True)]
    judge = create_judge(model)
    edits = "\n".join(
        f'Replace "{edit.before}" with: {edit.after}' if edit.action == "replace" else f"Add: {edit.after}"
        for edit in (review.rewrite.edits if review.rewrite else ())
    )
    audit_prompt = "\n\n".join([AUDIT_PROMPT, material, fence_untrusted_text("edits", edits)])
    preference, audit = judge.map(
        lambda ask: ask(),
        [
            lambda: judge.ask("\n\n".join([JUDGE_PROMPT, material, *comments]), Preference, purpose="judge").value,
            lambda: judge.ask(audit_prompt, EditAudit, purpose="audit").value if edits else None,
        ],
    )
    winner = {"A": sides[0][0], "B": sides[1][0]}.get(preference.preferred, "neither")
    calls = model.usage.calls
    call_count = calls.total() - calls["plain"]
    return Comparison(review, comment, plain_comment, winner, preference.reason, audit, call_count, calls["repair"])


def score_comparison(labels: bench_stories.StoryLabels | None, comparison: Comparison | None) -> Score:
    if comparison is None:
        return Score(Counter(), [])
    audit = comparison.audit
    counts = Counter(
        {
            "judged": 1,
            comparison.winner: 1,
            "words": len(comparison.comment.split()),
            "plain words": len(comparison.plain_comment.split()),
            "repaired": int(bool(comparison.repair_count)),
            "within calls": int(
                bool(comparison.repair_count)
                or comparison.call_count <= (3 if comparison.review.worth_a_comment else 1)
            ),
            "audited": int(bool(audit)),
            "invented": int(bool(audit and audit.invented)),
            "lost": int(bool(audit and audit.lost)),
        }
    )
    counts.update(bench_stories.count_outcomes(labels, comparison.review) if labels else {})
    return Score(
        counts, [f"preferred: {comparison.winner}. {comparison.reason}", f"audit: {audit}", comparison.comment]
    )


def make_median(name: str, key: str) -> Metric:
    def format_median(case_counts: CaseCounts) -> str:
        values = [counts[key] for counts in case_counts if key in counts]
        return f"{statistics.median(values):g}" if values else ""

    return Metric(name, format_median)


METRICS = (
    *bench_stories.OUTCOME_METRICS,
    make_ratio("the judge prefers Storytrace", "storytrace", "judged"),
    make_ratio("the judge prefers the plain prompt", "plain", "judged"),
    make_median("median words, Storytrace", "words"),
    make_median("median words, plain prompt", "plain words"),
    make_ratio("suggestions whose apply writes an assumption", "invented", "audited"),
    make_ratio("suggestions whose apply loses a fact", "lost", "audited"),
    make_ratio("stories with a repair", "repaired", "judged"),
    make_ratio("stories within 3 calls, or 1 without a defect, or repaired", "within calls", "judged"),
)
SET_DIRECTORIES = (
    *(DATA_DIRECTORY / "stories" / name for name in ("jira_deepse", "gitlab_neodataset")),
    *list_project_directories("stories.jsonl"),
)
BENCHMARK = Benchmark(__doc__, SET_DIRECTORIES, load_cases, run_agent, score_comparison, METRICS)

if __name__ == "__main__":
    run_benchmark(BENCHMARK)
