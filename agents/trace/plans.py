"""Detects test plan sections and extracts their coverage requirements."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from agents.text.words import split_words
from config.words import load_word_lists
from connectors.document import Document, Section

# A longer heading, such as "Design and test plan of the kiosk", covers more than a test plan.
MAX_HEADING_WORDS = 5

_WORDS: dict[str, list[str]] = load_word_lists("test_plans")


def is_test_plan(section: Section) -> bool:
    return any(map(is_test_plan_title, section.path))


@lru_cache(maxsize=5_000)  # each heading is in the path of all its subsections
def is_test_plan_title(title: str) -> bool:
    return len(split_words(title)) <= MAX_HEADING_WORDS and _has_word_prefix(title, _WORDS["headings"])


def find_plan_requirements(documents: Iterable[Document]) -> Iterator[str]:
    """Yield the sentences and rows that require a test for each element of a set."""
    for document in documents:
        for block in document.blocks:
            text = block.labelled_text
            if _has_word_prefix(text, _WORDS["test"]) and set(_WORDS["each"]).intersection(split_words(text)):
                yield block.text


def is_about_limits(requirement: str) -> bool:
    return _has_word_prefix(requirement, _WORDS["limits"])


def _has_word_prefix(text: str, prefixes: list[str]) -> bool:
    spaced = f" {' '.join(split_words(text))}"
    return any(f" {prefix}" in spaced for prefix in prefixes)
