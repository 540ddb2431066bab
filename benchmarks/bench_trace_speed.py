"""CPU time and memory of tracing and rule derivation on a large synthetic backlog, with cached embeddings."""

import random
import resource
import time
from collections.abc import Callable, Sequence, Sized

import numpy as np

from agents.text.words import split_words
from agents.trace import find_explicit_links, trace_documents, trace_items, trace_stories
from agents.trace.coverage import select_covering_links
from agents.trace.rules import derive_row_rules, derive_rules
from agents.trace.work_items import WorkItems
from connectors.builder import DocumentBuilder, Inline
from connectors.document import Document
from connectors.models.embeddings import Embedder, Vectors
from connectors.records import Step, TestCase, Ticket

ITEM_COUNT = 10_000
VOCABULARY_SIZE = 8_000
SECTION_COUNT = 30
TABLE_ROW_COUNT = 200

rng = random.Random(1)
WORDS = ["".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(4, 9))) for _ in range(VOCABULARY_SIZE)]
ZIPF_CUMULATIVE_WEIGHTS = np.cumsum(1 / np.arange(5, VOCABULARY_SIZE + 5)).tolist()


class BagOfWordsEmbedder(Embedder):
    """Fake embedder that sums random word vectors. Real embedding is a one-time cost and is measured separately."""

    def __init__(self) -> None:
        self._word_vectors = np.random.default_rng(1).standard_normal((VOCABULARY_SIZE + 1, 384), dtype=np.float32)
        self._word_indexes = {word: index for index, word in enumerate(WORDS)}
        self._vectors_by_text: dict[str, Vectors] = {}

    def embed(self, texts: Sequence[str]) -> Vectors:
        for text in set(texts) - self._vectors_by_text.keys():
            total = self._word_vectors[[self._word_indexes.get(word, -1) for word in split_words(text)]].sum(axis=0)
            self._vectors_by_text[text] = total / np.linalg.norm(total)
        return np.array([self._vectors_by_text[text] for text in texts], dtype=np.float32)


def generate_phrase(length: int) -> str:
    return " ".join(rng.choices(WORDS, cum_weights=ZIPF_CUMULATIVE_WEIGHTS, k=length))


def build_page(stories: Sequence[Ticket], devices: Sequence[str]) -> Document:
    builder = DocumentBuilder()
    for start in range(0, SECTION_COUNT * 10, 10):
        builder.add_heading(generate_phrase(2), 1)
        for story in stories[start : start + 10]:
            builder.add_paragraph(Inline(f"{story.title} {generate_phrase(5)}."))
    builder.add_table([[Inline(name), Inline(generate_phrase(4))] for name in ("Device", *devices)], has_header=True)
    return Document("page", "Page", builder.build().sections)


def measure_cpu_time(name: str, function: Callable[[], Sized]) -> None:
    start = time.process_time()
    count = len(function())
    print(f"{name}: {time.process_time() - start:.2f} s of CPU, {count} results")


def main() -> None:
    stories = [Ticket(f"S-{index}", generate_phrase(20)) for index in range(ITEM_COUNT)]
    tests = [
        TestCase(
            f"T-{index}", generate_phrase(4), steps=(Step(" ".join(story.title.split()[:12]), "", generate_phrase(15)),)
        )
        for index, story in enumerate(stories)
    ]
    devices = rng.sample(WORDS[100:], TABLE_ROW_COUNT)
    for index, name in enumerate(devices):
        tests[-1 - index] = TestCase(f"D-{index}", f"Restart {name}", steps=(Step(f"Switch {name} off and on"),))
    embedder, spec = BagOfWordsEmbedder(), build_page(stories, devices)
    embedder.embed([item.text for item in (*stories, *tests)])
    measure_cpu_time(f"trace, {ITEM_COUNT} x {ITEM_COUNT}", lambda: trace_items(stories, tests, embedder))
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")
    suite = WorkItems(embedder, tests=tests)
    measure_cpu_time(f"row rules, one page and {ITEM_COUNT} tests", lambda: derive_row_rules([spec], suite))
    links = select_covering_links(trace_documents([spec], suite), suite.tests)
    measure_cpu_time(f"all rules, one page and {ITEM_COUNT} tests", lambda: derive_rules([spec], suite, links))
    work = WorkItems(embedder, stories[: ITEM_COUNT // 2], tests[: ITEM_COUNT // 2])
    measure_cpu_time(f"all links of one page and {ITEM_COUNT} items", lambda: trace_documents([spec], work))
    measure_cpu_time("explicit links of the page", lambda: find_explicit_links(spec, work))
    measure_cpu_time("all links of stories to tests", lambda: trace_stories(work))
    for edited in (stories[0].key, tests[0].id):
        measure_cpu_time(
            f"links of {edited} alone",
            lambda key=edited: trace_documents([spec], work, item_key=key) + trace_stories(work, key),
        )


if __name__ == "__main__":
    main()
