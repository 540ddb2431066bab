"""Recall of `storytrace search`, with no language model. The first run embeds each corpus, which takes minutes."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.data import DATA_DIRECTORY, read_jsonl

CLI_COMMAND = [sys.executable, "-c", "from bot.cli.main import main; main()"]


def run_cli(*arguments: str | Path) -> Any:
    environment = {name: value for name, value in os.environ.items() if name != "STORYTRACE_MODEL"}
    command = [*CLI_COMMAND, *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def compute_recall(retrieved_ids: list[str], gold: list[str]) -> float:
    return len(set(retrieved_ids) & set(gold)) / len(set(gold))


def compute_average_precision(retrieved_ids: list[str], gold: list[str]) -> float:
    ranks = [rank for rank, name in enumerate(dict.fromkeys(retrieved_ids), 1) if name in gold]
    return sum(count / rank for count, rank in enumerate(ranks, 1)) / len(set(gold))


def main() -> None:
    for name in sys.argv[1:] or ("obliqa", "ordqa"):
        directory = DATA_DIRECTORY / "qa" / name
        gold = {str(row["id"]): row["gold_ids"] for row in read_jsonl(directory / "questions.jsonl")}
        searches = run_cli("search", directory / "corpus.jsonl", "--questions", directory / "questions.jsonl")[
            "searches"
        ]
        pairs = [
            ([result["document"] for result in search_result["results"]], gold[search_result["id"]])
            for search_result in searches
        ]
        print(
            f"{name}: {len(pairs)} questions, Recall@10 {mean(compute_recall(*pair) for pair in pairs):.3f}, "
            f"Recall@5 "
            f"{mean(compute_recall(retrieved_ids[:5], expected_ids) for retrieved_ids, expected_ids in pairs):.3f}, "
            f"MAP@10 {mean(compute_average_precision(*pair) for pair in pairs):.3f}"
        )


if __name__ == "__main__":
    main()
