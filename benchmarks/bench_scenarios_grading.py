"""Blind grading of generated steps: a separate judge model reads each step beside its chapter.

Half of the steps come from the projects and half from real documents. Steps written with and without the configured
model are shuffled together, and the judge is not told who wrote them.
"""

import argparse
import random
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from agents.scenarios.chapters import retrieve_chapter
from agents.scenarios.records import Scenario
from agents.scenarios.supervisor import generate_scenarios
from benchmarks.bench_scenarios_documents import REAL_DOCUMENT_PATTERNS
from benchmarks.data import DATA_DIRECTORY, list_project_directories, read_jsonl
from benchmarks.harness import BenchmarkContext, Case, select_cases
from benchmarks.judging import Grade, Grades, add_judge_arguments, create_judge, create_model, request_grades
from config.prompts import fence_untrusted_text
from connectors.document import Document
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from connectors.models.language_model import LanguageModel

MIN_CHAPTER_BLOCKS, MAX_CHAPTER_BLOCKS = 8, 60
BLOCKS_PER_EXCERPT = 12  # for a document without headings
STEPS_PER_CALL = 20
GRADES = ("right", "unrunnable", "wrong")
RUBRIC = """You are a senior manual tester who reviews test steps against the specification that they were written from.
Each item shows a scenario up to one step. Grade only the step marked GRADE; the title, preconditions and earlier steps
are its context. Assume that you know the product's screens, but have not read the specification.
- right: you can tell what to do and can decide pass or fail, and the expected result follows from the specification.
  Made-up test data is fine.
- unrunnable: nothing in it is false, but the action is a stock phrase, garbled or does not say what to do, the result
  cannot be observed, or it tests something that is no behaviour of the product.
- wrong: a product that meets the specification could fail the step, or it tests something deleted or out of scope.
Be strict. Give one grade for every item, with a short reason unless it is right."""


StepGrades = Grades[Literal["right", "unrunnable", "wrong"]]


@dataclass(frozen=True)
class SampledStep:
    writer: str
    corpus: str
    chapter_text: str
    text: str


def iter_project_chapters(split: str) -> Iterator[Case]:
    for directory in list_project_directories("sections.jsonl"):
        document = read_document(InputFile.from_path(directory / "spec.md"))
        names = [row["section"] for row in read_jsonl(directory / "sections.jsonl")]
        yield from select_cases(
            directory.name, (Case(name, (document, name), "projects") for name in names), split, None
        )


def iter_document_chapters(split: str, limit: int | None) -> Iterator[Case]:
    for pattern in REAL_DOCUMENT_PATTERNS:
        for path in sorted((DATA_DIRECTORY / "docs").glob(pattern)):
            excerpts = enumerate(iter_excerpts(read_document(InputFile.from_path(path))))
            cases = (Case(str(index), (excerpt, None), "documents") for index, excerpt in excerpts)
            yield from select_cases(path.name, cases, split, limit)


def iter_excerpts(document: Document) -> Iterator[Document]:
    """Yield the largest chapters that are within the size limits, whatever their content."""
    sections = document.sections
    if len(sections) == 1:
        for start in range(0, len(sections[0].blocks), BLOCKS_PER_EXCERPT):
            blocks = sections[0].blocks[start : start + BLOCKS_PER_EXCERPT]
            yield replace(document, sections=(replace(sections[0], blocks=blocks),))
        return
    start = 0
    while start < len(sections):
        later_indexes = range(start + 1, len(sections))
        end = next((index for index in later_indexes if sections[index].level <= sections[start].level), len(sections))
        is_fitting = MIN_CHAPTER_BLOCKS <= sum(len(entry.blocks) for entry in sections[start:end]) <= MAX_CHAPTER_BLOCKS
        if is_fitting:
            yield replace(document, sections=sections[start:end])
        start = end if is_fitting else start + 1


def format_step(scenario: Scenario, index: int) -> str:
    lines = [f"Title: {scenario.title}", *(f"Precondition: {text}" for text in scenario.setup_lines)]
    for position, step in enumerate(scenario.steps[: index + 1]):
        label = "GRADE" if position == index else "Earlier step"
        lines.append(f"{label}: Action: {step.action} | Data: {step.data or '-'} | Expected: {step.expected}")
    return "\n".join(lines)


def sample_steps(cases: Sequence[Case], model: LanguageModel | None, step_count: int) -> list[SampledStep]:
    def list_steps(case: Case) -> list[SampledStep]:
        document, request = case.input
        sections = [source.section for source in retrieve_chapter(document, request).passages]
        text = "\n".join(
            line
            for section in sections
            for line in (
                f"# {' > '.join(section.path)}",
                *("  " * block.depth + block.labelled_text for block in section.blocks),
            )
        )
        result = generate_scenarios(document, request, model)
        if result.model_pending:
            sys.exit(f"The model is unavailable: {' '.join(result.notes)}")
        return [
            SampledStep(
                f"with {model.settings.name}" if model else "no model", case.labels, text, format_step(scenario, index)
            )
            for scenario in result.scenarios
            for index in range(len(scenario.steps))
        ]

    steps = [step for case_steps in (model.map if model else map)(list_steps, cases) for step in case_steps]
    random.Random(0).shuffle(steps)
    project_steps = [step for step in steps if step.corpus == "projects"][: step_count // 2]
    return project_steps + [step for step in steps if step.corpus == "documents"][: step_count - len(project_steps)]


def grade_steps(steps: Sequence[SampledStep], judge: LanguageModel) -> list[tuple[SampledStep, Grade]]:
    def grade_batch(batch: Sequence[SampledStep]) -> list[tuple[SampledStep, Grade]]:
        chapters = list(dict.fromkeys(step.chapter_text for step in batch))
        parts = [
            f"Specification {number}\n{fence_untrusted_text('specification', text)}"
            for number, text in enumerate(chapters, 1)
        ]
        parts += [
            f"Item {number}, for specification {chapters.index(step.chapter_text) + 1}\n"
            + fence_untrusted_text("item", step.text)
            for number, step in enumerate(batch, 1)
        ]
        grades = request_grades(judge, "\n\n".join((RUBRIC, *parts)), StepGrades, len(batch))
        return list(zip(batch, grades, strict=True))

    shuffled = random.Random(0).sample(list(steps), len(steps))
    ordered = sorted(shuffled, key=lambda step: step.chapter_text)  # a call then holds few chapters
    batches: list[list[SampledStep]] = [[]]
    for step in ordered:
        texts = {text for entry in (*batches[-1], step) for text in (entry.chapter_text, entry.text)}
        if batches[-1] and (len(batches[-1]) == STEPS_PER_CALL or sum(map(len, texts)) > 2 * judge.max_prompt_tokens):
            batches.append([])
        batches[-1].append(step)
    return [pair for pairs in judge.map(grade_batch, filter(None, batches)) for pair in pairs]


def print_grades(grades: Sequence[tuple[SampledStep, Grade]], has_details: bool) -> None:
    for step, grade in grades:
        if has_details and grade.grade != "right":
            print(f"{step.writer}, {grade.grade}: {grade.reason}\n{step.text}\n")
    for writer in sorted({step.writer for step, _ in grades}):
        for corpus in ("projects", "documents", "all"):
            counts = Counter(
                grade.grade for step, grade in grades if step.writer == writer and corpus in ("all", step.corpus)
            )
            print(
                f"{writer}, {corpus}: {counts.total()} steps,", ", ".join(f"{counts[name]} {name}" for name in GRADES)
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_judge_arguments(parser)
    parser.add_argument("--limit", type=int, default=3, help="the model's number of chapters of each real document")
    parser.add_argument("--steps", type=int, default=100, help="the number of steps to grade for each writer")
    options = parser.parse_args()
    if not options.judge:
        print("Skipped: name the model that grades with --judge.")
        return
    projects = list(iter_project_chapters(options.split))
    if not projects:
        parser.error(f"{DATA_DIRECTORY} has no data for this benchmark. Set BENCHMARK_DATA.")
    steps = sample_steps([*projects, *iter_document_chapters(options.split, None)], None, options.steps)
    if settings := BenchmarkContext().settings.language_model:
        cases = [*projects, *iter_document_chapters(options.split, options.limit)]
        steps += sample_steps(cases, create_model(settings), options.steps)
    print_grades(grade_steps(steps, create_judge(options)), options.details or options.split == "dev")


if __name__ == "__main__":
    main()
