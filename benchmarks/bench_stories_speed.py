"""Time and memory of `storytrace review` on a large backlog and on long descriptions, without a model."""

import json
import random
import resource
import tempfile
import time
from pathlib import Path

from agents.story.parsing import MAX_STORY_CHARACTERS
from benchmarks.bench_search import run_cli
from benchmarks.data import DATA_DIRECTORY, read_jsonl
from benchmarks.synthetic_text import TextGenerator


def review_rows(rows, backlog_column, directory):
    path = directory / "stories.jsonl"
    stories = ({"id": row["id"], "text": row["text"], "project": row.get(backlog_column, "")} for row in rows)
    path.write_text("\n".join(map(json.dumps, stories)))
    return run_cli("review", path)["stories"]


def measure_speed(directory):
    """Time the review of a backlog that randomly combines the roles, needs and benefits of real stories."""
    rows = read_jsonl(DATA_DIRECTORY / "stories/dalpiaz/stories.jsonl")
    print(f"dalpiaz: {len(review_rows(rows, 'backlog', directory))} of {len(rows)} reviewed")
    parts = [parts for row in rows if len(parts := row["text"].split(", ", 2)) == 3]
    rng = random.Random(0)
    for count in (1, 10_000):
        texts = [", ".join(rng.choice(parts)[part_index] for part_index in range(3)) for _ in range(count)]
        start = time.perf_counter()
        review_rows([{"id": f"S-{number}", "text": text} for number, text in enumerate(texts, 1)], "", directory)
        print(f"{count} stories: {time.perf_counter() - start:.1f} s")
    print(f"most memory so far: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:.0f} MB")


def measure_long_descriptions(directory):
    """Time the review of one story with a specification, just below the size limit and at 1 MB."""
    generator = TextGenerator()
    (specification := directory / "spec.md").write_text(generator.generate_markdown(10))
    sentences = [generator.generate_sentence() for _ in range(20_000)]
    texts_by_shape = {
        "list": "\n* ".join(sentences),
        "paragraph": " ".join(sentences),
        "line": " and ".join(sentence.lower().rstrip(".") for sentence in sentences),
    }
    for shape, text in texts_by_shape.items():
        for size in (MAX_STORY_CHARACTERS - 100, 1_000_000):
            story = {"id": "S-1", "text": f"As a clerk, I want to see that {text[:size]}"}
            (path := directory / "story.jsonl").write_text(json.dumps(story))
            start = time.perf_counter()
            run_cli("review", path, "--docs", specification)
            print(f"one {shape} of {size:,} characters: {time.perf_counter() - start:.1f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        measure_speed(Path(name))
        measure_long_descriptions(Path(name))
