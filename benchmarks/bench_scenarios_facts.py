"""Blind check of labelled facts: a separate judge model decides whether the steps of a chapter test each fact.

Unlike the word count of `bench_scenarios`, this accepts other words and rejects a step that only mentions a fact.
"""

import argparse
import sys

from pydantic import BaseModel

from agents.scenarios.supervisor import generate_scenarios
from benchmarks.bench_scenarios import load_cases
from benchmarks.data import DATA_DIRECTORY, list_project_directories
from benchmarks.harness import BenchmarkContext, Case, select_cases
from benchmarks.judging import add_judge_arguments, create_judge, create_model
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel, ReplySchema

RUBRIC = """You are a senior manual tester who checks a set of test scenarios against a list of facts about a product.
A fact is tested if a product that violates it would fail at least one step. The wording may differ. A step that only
mentions the fact, or that tests only a part of it, does not count.
Be strict. Give one verdict for every fact, with a short reason unless it is tested."""


class FactVerdict(BaseModel):
    fact: int
    tested: bool
    reason: str


class FactVerdicts(ReplySchema):
    verdicts: list[FactVerdict]


def list_untested_facts(case: Case, writer: LanguageModel | None, judge: LanguageModel) -> list[str]:
    """Return each fact of `case` that the steps of `writer` do not test, with the judge's reason."""
    facts = [fact["statement"] for fact in case.labels["facts"]]
    result = generate_scenarios(*case.input, writer)
    if result.model_pending:
        sys.exit(f"The model is unavailable: {' '.join(result.notes)}")
    if not result.scenarios:
        return [f"{fact} (The chapter has no steps.)" for fact in facts]
    lines = []
    for number, scenario in enumerate(result.scenarios, 1):
        lines += [f"Scenario {number}", *(f"Precondition: {text}" for text in scenario.preconditions)]
        lines += [
            f"Action: {step.action} | Data: {step.data or '-'} | Expected: {step.expected}" for step in scenario.steps
        ]
    fact_text = "\n".join(f"{number}. {fact}" for number, fact in enumerate(facts, 1))
    parts = (RUBRIC, fence_untrusted_text("scenarios", "\n".join(lines)), fence_untrusted_text("facts", fact_text))

    def find_problems(reply: FactVerdicts) -> list[str]:
        is_complete = sorted(verdict.fact for verdict in reply.verdicts) == list(range(1, len(facts) + 1))
        return [] if is_complete else ["give exactly one verdict for every fact"]

    reply = judge.ask("\n\n".join(parts), FactVerdicts, purpose="grading", check=find_problems)
    if reply.problems:
        sys.exit("The judge did not give a verdict for every fact.")
    return [f"{facts[entry.fact - 1]} ({entry.reason})" for entry in reply.value.verdicts if not entry.tested]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_judge_arguments(parser)
    options = parser.parse_args()
    if not options.judge:
        print("Skipped: name the model that grades with --judge.")
        return
    context = BenchmarkContext()
    cases = [
        case
        for directory in list_project_directories("sections.jsonl")
        for case in select_cases(directory.name, load_cases(directory, context), options.split, None)
    ]
    if not cases:
        parser.error(f"{DATA_DIRECTORY} has no data for this benchmark. Set BENCHMARK_DATA.")
    judge = create_judge(options)
    writers: dict[str, LanguageModel | None] = {"no model": None}
    if settings := context.settings.language_model:
        writers[f"with {settings.name}"] = create_model(settings)
    runs = [(name, case) for name in writers for case in cases]
    results = judge.map(lambda run: list_untested_facts(run[1], writers[run[0]], judge), runs)
    fact_count = sum(len(case.labels["facts"]) for case in cases)
    for name in writers:
        untested = [fact for run, facts in zip(runs, results, strict=True) if run[0] == name for fact in facts]
        print(f"{name}: {fact_count - len(untested)} of {fact_count} facts tested")
        for fact in untested if options.details or options.split == "dev" else ():
            print(f"  {fact}")


if __name__ == "__main__":
    main()
