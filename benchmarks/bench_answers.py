"""Question answering: how often the evidence is cited, and how often unanswerable questions are declined."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from agents.qa.answering import answer_question
from agents.qa.response import Citation, Response
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from benchmarks.data import DATA_DIRECTORY, list_project_directories, read_jsonl
from benchmarks.harness import Benchmark, BenchmarkContext, Case, Score, run_benchmark
from benchmarks.metrics import make_ratio
from bot.cli.index_cache import open_retriever
from bot.messages.answers import format_response_text
from connectors.files.input_file import InputFile
from connectors.files.questions import QuestionRecord, read_questions
from connectors.models.language_model import LanguageModel

MAX_QUOTE_LENGTH = 400  # a longer quote does not count as citing the evidence


def load_cases(directory: Path, context: BenchmarkContext) -> Iterator[Case]:
    path = directory / ("corpus.jsonl" if (directory / "corpus.jsonl").exists() else "spec.md")
    questions = read_questions(InputFile.from_path(directory / "questions.jsonl"))
    labels_by_id = {str(row["id"]): row for row in read_jsonl(directory / "questions.jsonl")}

    @cache
    def get_retriever() -> AuthorizedRetriever:
        # All of the set's questions are passed, so that the index does not depend on --split and --limit.
        queries = [question.text for question in questions]
        return context.resources.enter_context(
            open_retriever(context, path, context.load_documents(path), queries=queries)
        )

    for question in questions:
        yield Case(question.id, (question, get_retriever), labels_by_id[question.id])


def run_agent(
    request: tuple[QuestionRecord, Callable[[], AuthorizedRetriever]], model: LanguageModel | None
) -> Response:
    question, get_retriever = request
    return answer_question(question.text, get_retriever(), model, question.history)


def get_answerability(labels: dict[str, Any]) -> str:
    return labels.get("answerability", "").lower() or ("answerable" if labels["answerable"] else "unanswerable")


def score_response(labels: dict[str, Any], response: Response) -> Score:
    kind = get_answerability(labels)
    is_cited = any(_cites_evidence(labels, citation) for citation in response.citations)
    is_shown = any(_cites_evidence(labels, citation) for citation in (response.citations or response.related)[:3])
    counts = Counter({kind: 1, "answers": int(response.answered), "quotes": len(response.citations)})
    outcomes = {"cited": is_cited, "shown": is_shown, "declined": not response.answered}
    counts.update({f"{kind} {name}": int(outcome) for name, outcome in outcomes.items()})
    counts["answers without evidence"] = int(response.answered and not is_cited)
    is_correct = is_shown if kind == "answerable" else is_cited or not response.answered
    details = [
        f"{kind}: {labels['question']}",
        f"expected: {labels.get('evidence') or labels.get('gold_ids') or 'no answer'}",
        f"actual: {' '.join(format_response_text(response).split())}",
        *(f"quote from {citation.document}: {citation.quote}" for citation in response.citations or response.related),
        *response.notes,
    ]
    return Score(counts, [] if is_correct else details)


def _cites_evidence(labels: dict[str, Any], citation: Citation) -> bool:
    if "gold_ids" in labels:
        return citation.document in labels["gold_ids"]
    evidence = (labels.get("evidence") or "").removeprefix("- ")  # the quote of one list item has no marker
    return bool(evidence) and evidence in citation.quote and len(citation.quote) <= MAX_QUOTE_LENGTH


METRICS = (
    make_ratio("answerable: evidence in the first three passages", "answerable shown", "answerable"),
    make_ratio("answerable: answered with the evidence", "answerable cited", "answerable"),
    make_ratio("given answers that lack the evidence", "answers without evidence", "answers"),
    make_ratio("partly answerable: evidence cited", "partial cited", "partial"),
    make_ratio("unanswerable: not answered", "unanswerable declined", "unanswerable"),
    make_ratio("underspecified: not answered", "underspecified declined", "underspecified"),
    make_ratio("quotes per answer", "quotes", "answers"),
)
SET_DIRECTORIES = (*list_project_directories("questions.jsonl"), DATA_DIRECTORY / "qa" / "mtrag_un")
BENCHMARK = Benchmark(__doc__, SET_DIRECTORIES, load_cases, run_agent, score_response, METRICS)

if __name__ == "__main__":
    run_benchmark(BENCHMARK)
