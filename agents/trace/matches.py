"""Finds the requirements and stories most similar to tickets and tests, using the work item index.

Unlike in `likelihood`, scores do not depend on other pairs, so a single page or ticket can be matched incrementally.
"""

from collections.abc import Iterator, Sequence

from agents.retrieval.text_index import TextIndex
from agents.trace.pairs import score_candidate_pairs
from agents.trace.requirements import Requirement
from agents.trace.work_items import WorkItems

# Threshold for the mean of sparse and dense similarity. Texts about unrelated products seldom reach it.
MIN_MATCH_SCORE = 0.3
# An additional story of a test needs this ratio of the test's best score.
MIN_RATIO_TO_BEST_STORY = 0.9
# A story often implements several requirements, so their ratio is lower.
MIN_RATIO_TO_BEST_REQUIREMENT = 0.75
# Candidate limits of the keyword search.
MAX_SOURCES_PER_ITEM, MAX_ITEMS_PER_SOURCE = 6, 40


def find_closest_requirements(
    requirements: Sequence[Requirement], keys: Sequence[str], index: TextIndex[str], min_score: float = MIN_MATCH_SCORE
) -> Iterator[tuple[Requirement, str, float]]:
    """Yield (requirement, item id, score) for each item's closest requirements, by descending score."""
    texts = [requirement.match_text for requirement in requirements]
    best: dict[int, float] = {}
    for row, column, score in score_candidate_pairs(
        texts, keys, index, per_text=MAX_ITEMS_PER_SOURCE, per_key=MAX_SOURCES_PER_ITEM
    ):
        if score >= max(min_score, MIN_RATIO_TO_BEST_REQUIREMENT * best.setdefault(column, score)):
            yield requirements[row], keys[column], score


def find_closest_stories(tests: Sequence[str], work_items: WorkItems) -> Iterator[tuple[str, str, float]]:
    """Yield (story id, test id, score) for the tickets that each of `tests` most likely verifies."""
    stories, texts = list(work_items.tickets), [work_items.index.texts[key] for key in tests]
    best: dict[int, float] = {}
    for row, column, score in score_candidate_pairs(
        texts, stories, work_items.index, per_text=MAX_SOURCES_PER_ITEM, per_key=MAX_ITEMS_PER_SOURCE
    ):
        if score >= max(MIN_MATCH_SCORE, MIN_RATIO_TO_BEST_STORY * best.setdefault(row, score)):
            yield stories[column], tests[row], score


def find_similar_tests(stories: Sequence[str], work_items: WorkItems) -> set[str]:
    """Return the ids of the tests whose best match may be one of `stories`."""
    tests, texts = list(work_items.tests), [work_items.index.texts[key] for key in stories]
    scored_pairs = score_candidate_pairs(
        texts, tests, work_items.index, per_text=MAX_ITEMS_PER_SOURCE, per_key=MAX_SOURCES_PER_ITEM
    )
    return {tests[column] for _, column, score in scored_pairs if score >= MIN_MATCH_SCORE}
