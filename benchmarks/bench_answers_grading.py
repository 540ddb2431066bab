"""Blind grading of a model's answers: a separate judge model reads each beside its quotes and the reference."""

import argparse
import random
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from agents.qa.response import Response
from benchmarks.bench_answers import SET_DIRECTORIES, get_answerability, load_cases, run_agent
from benchmarks.harness import BenchmarkContext, Case, select_cases
from benchmarks.judging import Grade, Grades, add_judge_arguments, create_judge, create_model, request_grades
from bot.messages.answers import format_response_text
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel

ANSWERS_PER_CALL = 10
RUBRIC = """You review the answers of a documentation assistant. Each item has the user's earlier questions, the
question, a reference (which may be absent, or say that there is no answer), the answer, and its quotes.
- right: it answers what was asked, its quotes bear it out, and it does not conflict with a fact in the reference.
  It may be shorter than the reference.
- partial: nothing in it is false, but it misses an essential part of what was asked.
- wrong: it is false, its quotes do not bear it out, it is about something else, or it guesses what an unclear
  question means.
Be strict. Give one grade for every item, with a short reason unless it is right."""


AnswerGrades = Grades[Literal["right", "partial", "wrong"]]


def format_answer(case: Case, response: Response) -> str:
    question, _ = case.input
    lines = [
        *(f"Earlier question: {text}" for text in question.history),
        f"Question: {question.text}",
        f"Reference: {case.labels.get('answer') or case.labels.get('evidence') or '-'}",
        f"Answer: {format_response_text(response)}",
        *(
            f"Quote [{number}] ({citation.title} > {citation.section}): {citation.lead} "
            f"{citation.labelled or citation.quote}"
            for number, citation in enumerate(response.citations, 1)
        ),
    ]
    return "\n".join(lines)


def grade_answers(texts: Sequence[str], judge: LanguageModel) -> list[Grade]:
    def grade_batch(start: int) -> list[Grade]:
        batch = texts[start : start + ANSWERS_PER_CALL]
        items = [f"Item {number}\n{fence_untrusted_text('item', text)}" for number, text in enumerate(batch, 1)]
        return request_grades(judge, "\n\n".join((RUBRIC, *items)), AnswerGrades, len(batch))

    return [grade for grades in judge.map(grade_batch, range(0, len(texts), ANSWERS_PER_CALL)) for grade in grades]


def main() -> None:
    directories = {directory.name: directory for directory in SET_DIRECTORIES if directory.is_dir()}
    parser = argparse.ArgumentParser(description=__doc__)
    add_judge_arguments(parser)
    parser.add_argument("--set", dest="sets", action="append", choices=directories, help="repeatable; default: all")
    parser.add_argument("--limit", type=int, help="the maximum number of questions of each set")
    options = parser.parse_args()
    context = BenchmarkContext()
    if not (options.judge and (settings := context.settings.language_model)):
        print("Skipped: configure a model, and name the model that grades with --judge.")
        return
    with context.resources:
        cases = [
            case
            for name in options.sets or directories
            for case in select_cases(name, load_cases(directories[name], context), options.split, options.limit)
        ]
        for case in cases:
            case.input[1]()  # opens each index before the concurrent calls
        model = create_model(settings)
        responses = model.map(lambda case: run_agent(case.input, model), cases)
    if any(response.model_pending for response in responses):
        sys.exit("The model is unavailable.")
    answered = [(case, response) for case, response in zip(cases, responses, strict=True) if response.answered]
    random.Random(0).shuffle(answered)
    texts = [format_answer(*pair) for pair in answered]
    grades = grade_answers(texts, create_judge(options))
    counts: Counter[tuple[str, str]] = Counter()
    for (case, _), text, grade in zip(answered, texts, grades, strict=True):
        counts[get_answerability(case.labels), grade.grade] += 1
        if grade.grade != "right" and (options.details or options.split == "dev"):
            print(f"{grade.grade}: {grade.reason}\n{text}\n")
    for kind, question_count in Counter(get_answerability(case.labels) for case in cases).items():
        cells = ", ".join(f"{counts[kind, grade]} {grade}" for grade in ("right", "partial", "wrong"))
        print(f"{kind}: {question_count} questions; answers: {cells}")


if __name__ == "__main__":
    main()
