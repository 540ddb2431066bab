"""Runs a quality benchmark without and with the configured model, and prints the metrics side by side."""

import argparse
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.data import DATA_DIRECTORY
from benchmarks.metrics import Metric, make_total
from bot.cli.context import CliContext
from config.errors import InputError
from config.models import LanguageModelSettings
from connectors.models.gateway import ChatGateway
from connectors.models.language_model import LanguageModel, MemoryCallStore, ModelError
from connectors.models.openai_chat import OpenAIChat

SPLITS = ("dev", "test")
USAGE_METRICS = tuple(map(make_total, ("model calls", "repair calls", "failed requests", "tokens")))


@dataclass(frozen=True)
class Case:
    id: str  # unique within its set
    input: Any  # passed to the agent
    labels: Any  # passed only to the scorer


class Score(NamedTuple):
    counts: Counter[str]  # summed over the cases, then read by the metrics
    details: list[str]  # mistakes and output, for a person to read


class BenchmarkContext(CliContext):
    """The normal settings and embedder, and an exit stack for resources that must stay open during the run."""

    def __init__(self) -> None:
        super().__init__()
        self.resources = ExitStack()


@dataclass(frozen=True)
class Benchmark:
    description: str
    set_directories: Sequence[Path]  # a set's name is its directory's name
    load_cases: Callable[[Path, BenchmarkContext], Iterable[Case]]
    run_agent: Callable[[Any, LanguageModel | None], Any]  # (case input, model) -> output; called concurrently
    score_output: Callable[[Any, Any], Score]  # (case labels, output)
    metrics: Sequence[Metric]


def get_split(set_name: str, case_id: str) -> str:
    return SPLITS[_hash_case(set_name, case_id) % len(SPLITS)]


def select_cases(set_name: str, cases: Iterable[Case], split: str, limit: int | None, offset: int = 0) -> list[Case]:
    """Return `limit` cases of `split` from `offset` in hash order, so that a higher limit only adds cases."""
    in_split = (case for case in cases if split in ("all", get_split(set_name, case.id)))
    return sorted(in_split, key=lambda case: _hash_case(set_name, case.id))[offset:][:limit]


def run_benchmark(benchmark: Benchmark, arguments: Sequence[str] | None = None) -> None:
    parser = _build_parser(benchmark)
    options = parser.parse_args(arguments)
    if options.limit is not None and options.limit < 1:
        parser.error(f"--limit must be at least 1, not {options.limit}")
    try:
        directories = _resolve_sets(benchmark, options.sets)
        context = BenchmarkContext()
        with context.resources:
            selected = [
                (directory.name, case)
                for directory in directories
                for case in select_cases(
                    directory.name,
                    benchmark.load_cases(directory, context),
                    options.split,
                    options.limit,
                    options.offset,
                )
            ]
            if not selected:
                raise InputError(f"The selected sets have no case in the split {options.split!r}.")
            cases = [case for _, case in selected]
            columns = {"no model": [_score_case(benchmark, case, None) for case in cases]}
            if settings := context.settings.language_model:
                columns[f"with {settings.name}"] = _score_with_model(benchmark, cases, settings)
    except (InputError, FileNotFoundError) as error:
        parser.error(str(error))
    if options.details or options.split == "dev":
        _print_details(selected, columns)
    set_names = [name for name, _ in selected]
    groups = {name: {name} for name in set_names}
    for title, names in (groups | ({"all sets": set(groups)} if len(groups) > 1 else {})).items():
        scores_by_column = {
            column: [score for name, score in zip(set_names, scores, strict=True) if name in names]
            for column, scores in columns.items()
        }
        _print_table(f"{title}, split {options.split}", benchmark.metrics, scores_by_column)


def _hash_case(set_name: str, case_id: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{set_name}/{case_id}".encode()).digest())


def _build_parser(benchmark: Benchmark) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=benchmark.description)
    names = ", ".join(directory.name for directory in benchmark.set_directories)
    set_help = f"a set ({names}) or a directory in the same format; repeatable; default: all"
    parser.add_argument("--set", dest="sets", action="append", default=[], metavar="NAME", help=set_help)
    parser.add_argument("--split", choices=("all", *SPLITS), default="all", help="dev implies --details")
    parser.add_argument("--limit", type=int, help="the maximum number of cases of each set")
    parser.add_argument("--offset", type=int, default=0, help="the number of cases of each set to skip")
    parser.add_argument("--details", action="store_true", help="print each case's mistakes")
    return parser


def _resolve_sets(benchmark: Benchmark, names: Sequence[str]) -> list[Path]:
    known = {directory.name: directory for directory in benchmark.set_directories if directory.is_dir()}
    directories = [known.get(name) or Path(name).resolve() for name in names or known]
    if not directories:
        raise InputError(f"{DATA_DIRECTORY} has no data for this benchmark. Set BENCHMARK_DATA, or pass --set.")
    for directory in directories:
        if not directory.is_dir():
            raise InputError(f"--set {directory.name} is neither a directory nor one of: {', '.join(known)}.")
    return list(dict.fromkeys(directories))


def _score_case(benchmark: Benchmark, case: Case, model: LanguageModel | None) -> Score:
    score = benchmark.score_output(case.labels, benchmark.run_agent(case.input, model))
    score.counts["cases"] = 1
    return score


def _score_with_model(benchmark: Benchmark, cases: Sequence[Case], settings: LanguageModelSettings) -> list[Score]:
    # The command line's reply cache is not used: cached replies would be missing from the calls and tokens.
    gateway, call_store = ChatGateway(OpenAIChat(settings), settings.parallel_calls), MemoryCallStore()

    def score_case(case: Case) -> Score:
        errors = []

        def run_request(send):
            try:
                return send()
            except ModelError as error:  # counted here, because an agent may catch it
                errors.append(f"request failed: {error}")
                raise

        model = LanguageModel(settings, gateway, call_store, run_request)  # one per case, for its usage
        try:
            counts, details = _score_case(benchmark, case, model)
        except ModelError as error:  # the agent leaves the fallback to its caller
            counts, details = _score_case(benchmark, case, None)
            errors[:] = errors or [f"request failed: {error}"]
        calls = model.usage.calls
        counts.update({"model calls": calls.total(), "repair calls": calls["repair"], "tokens": model.usage.tokens})
        counts["failed requests"] = len(errors)
        return Score(counts, [*details, *dict.fromkeys(errors)])

    return LanguageModel(settings, gateway, call_store).map(score_case, cases)


def _print_details(selected: Sequence[tuple[str, Case]], columns: dict[str, list[Score]]) -> None:
    for index, (set_name, case) in enumerate(selected):
        for column, scores in columns.items():
            if details := scores[index].details:
                print(f"{set_name}/{case.id}, {column}:", *details, sep="\n  ")


def _print_table(title: str, metrics: Sequence[Metric], scores_by_column: dict[str, list[Score]]) -> None:
    all_metrics = [make_total("cases"), *metrics, *(USAGE_METRICS if len(scores_by_column) > 1 else ())]
    counts_by_column = [[score.counts for score in scores] for scores in scores_by_column.values()]
    rows = [[title, *scores_by_column]]
    for metric in all_metrics:
        if any(cells := [metric.format_value(case_counts) for case_counts in counts_by_column]):
            rows.append([f"  {metric.name}", *(cell or "-" for cell in cells)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print("", *("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows), sep="\n")
