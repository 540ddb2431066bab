"""Growth of the CPU time of the diff and of the impact agent with each dimension of their input.

Usage: python -m benchmarks impact_scale [--sizes N N] [--cases NAME...]
"""

import argparse
import random
import time

from agents.diff import compute_diff
from agents.impact.comparison import compare_versions
from agents.trace.work_items import WorkItems
from benchmarks.synthetic_text import TextGenerator
from bot.messages.impact_report import build_impact_report
from connectors.markup.markdown import read_markdown
from connectors.models.embeddings import Embedder
from connectors.records import Step, TestCase, Ticket

MIN_TICKET_COUNT = 510  # a smaller backlog is embedded, at a constant cost that would hide the growth
SECTION_COUNT = 20


def _build_table(numbers, price=10):
    return "| Part | Price |\n|---|---|\n" + "".join(f"| Part P{n} | {price + n} EUR |\n" for n in numbers)


def _build_row_tests(count):
    steps = [Step(f"Order part P{number}", "", f"{10 + number} EUR") for number in range(count)]
    return [TestCase(f"T-{number}", f"Price of P{number}", steps=(step,)) for number, step in enumerate(steps)]


def _build_tickets(count):
    generator = TextGenerator()
    stories = (generator.generate_story() for _ in range(max(count, MIN_TICKET_COUNT)))
    return [Ticket(f"S-{number}", title, read_markdown(text)) for number, (title, text) in enumerate(stories)]


def _generate_page(section_count):
    return TextGenerator().generate_markdown(section_count)


def _edit_values(text, count):
    return text.replace("at most ", "at most 1", count)


def _shuffle_sentences(text):
    sentences = text.split(". ")
    return ". ".join(random.Random(1).sample(sentences, len(sentences)))


# By name, a function from the size to (old text, new text, tickets, tests). Without items, only the diff runs.
CASES = {
    "diff-page": lambda n: (page := _generate_page(n), _edit_values(page, 1), [], []),
    "diff-rewritten": lambda n: (page := _generate_page(n), page.replace("e ", "e new "), [], []),
    "diff-shuffled": lambda n: (page := _generate_page(n), _shuffle_sentences(page), [], []),
    "diff-paragraph": lambda n: ("Empty.", _generate_page(n).replace("\n\n", " ").replace("## ", ""), [], []),
    "page": lambda n: (page := _generate_page(n), _edit_values(page, 1), _build_tickets(0), []),
    "changes": lambda n: (page := _generate_page(n), _edit_values(page, n // 2), _build_tickets(0), []),
    "tickets": lambda n: (page := _generate_page(SECTION_COUNT), _edit_values(page, 5), _build_tickets(10 * n), []),
    "changed-rows": lambda n: (_build_table(range(n)), _build_table(range(n), 15), [], _build_row_tests(n)),
    "added-rows": lambda n: (_build_table(range(n)), _build_table(range(2 * n)), [], _build_row_tests(n)),
    "removed-rows": lambda n: (_build_table(range(n)), _build_table(range(n // 2)), [], _build_row_tests(n)),
}


def measure_case(name, size, embedder):
    """Return the CPU seconds, which include indexing the items and building the report, and the result."""
    old_text, new_text, tickets, tests = CASES[name](size)
    old, new = read_markdown(old_text), read_markdown(new_text)
    started = time.process_time()
    if tickets or tests:
        result = compare_versions(old, new, WorkItems(embedder, tickets, tests), (), None)
        build_impact_report(result)
    else:
        result = compute_diff(old, new)
    return time.process_time() - started, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[200, 2000])
    parser.add_argument("--cases", choices=CASES, nargs="+", default=list(CASES))
    arguments, embedder = parser.parse_args(), Embedder()
    small_size, large_size = arguments.sizes
    for name in arguments.cases:
        (small, _), (large, result) = (measure_case(name, size, embedder) for size in arguments.sizes)
        growth = f"{large / small:.1f} times the time for {large_size / small_size:.1f} times the input"
        print(f"{name}: {small:.2f} s, {large:.2f} s ({len(result.changes)} changes); {growth}", flush=True)


if __name__ == "__main__":
    main()
