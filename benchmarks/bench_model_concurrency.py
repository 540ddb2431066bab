"""Wall time of `storytrace review` on 40 weak stories, against a loopback model server with 1 s of latency."""

import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.model_server import FakeModelServer
from benchmarks.synthetic_text import TextGenerator

STORY_COUNT = 40
LATENCY_SECONDS = 1


def write_stories(path):
    generator = TextGenerator()
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["Issue key", "Summary", "Description"])
        for index in range(STORY_COUNT):
            title, description = generator.generate_story()
            writer.writerow([f"X-{index + 1}", title, f"{description.splitlines()[0]} It should be user-friendly."])


def time_review(label, directory, server, parallel_calls, *, uses_model=True):
    """Return the seconds and the stories' results. Each server has its own URL, and so its own cached replies."""
    environment = os.environ | {
        "STORYTRACE_HOME": str(directory),
        # The name is unique, so that no earlier run's replies are used.
        "STORYTRACE_MODEL": directory.name if uses_model else "",
        "STORYTRACE_LLM__PARALLEL_CALLS": str(parallel_calls),
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "none",
    }
    command = [Path(sys.executable).with_name("storytrace"), "review", "stories.csv", "--json"]
    started = time.perf_counter()
    result = json.loads(subprocess.run(command, cwd=directory, env=environment, capture_output=True, check=True).stdout)
    seconds = time.perf_counter() - started
    print(f"{label}: {seconds:.1f} s, {result['usage']['model_calls']} calls", flush=True)
    return seconds, result["stories"]


def main():
    with (
        TemporaryDirectory() as name,
        FakeModelServer(latency_seconds=LATENCY_SECONDS) as first_server,
        FakeModelServer(latency_seconds=LATENCY_SECONDS) as second_server,
    ):
        directory = Path(name)
        write_stories(directory / "stories.csv")
        # Warm the embedding cache, so that both measured runs start in the same state.
        time_review("without a model", directory, first_server, 8, uses_model=False)
        concurrent_seconds, concurrent_stories = time_review("parallel_calls = 8", directory, first_server, 8)
        time_review("the same again, from the cache", directory, first_server, 8)
        serial_seconds, serial_stories = time_review("parallel_calls = 1", directory, second_server, 1)
    speedup = serial_seconds / concurrent_seconds
    print(f"{speedup:.1f} times as fast; equal results: {serial_stories == concurrent_stories}")


if __name__ == "__main__":
    main()
