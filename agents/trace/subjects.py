"""Checks that a test is about a requirement's subject, since a test of another subject may share most of its words."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from agents.text.phrases import extract_phrases
from agents.text.words import extract_terms
from agents.trace.work_items import WorkItems

# A test with this ratio of a requirement's weighted terms restates it, whatever its title.
MIN_RESTATED_RATIO = 0.7
# Threshold for the mean of the title's embedding cosine and the ratio of its weighted terms in the requirement.
MIN_TITLE_SCORE = 0.55
# An opening phrase may continue into the predicate.
MAX_SUBJECT_TERMS = 3


def check_subjects(pairs: Sequence[tuple[str, str]], work_items: WorkItems) -> list[bool]:
    """Return, for each (requirement text, test id), whether the test restates the requirement or its title matches."""
    if not pairs:
        return []
    index, embed = work_items.index, work_items.embedder.embed

    def compute_contained_ratio(text: str, container: str) -> float:
        # Unrelated subjects share numbers. Early terms weigh more, because a text usually starts with its subject.
        terms = dict.fromkeys(term for term in extract_terms(text, index.language) if not term.isdigit())
        weights = {term: 1 / position for position, term in enumerate(terms, 1)}
        contained = set(extract_terms(container, index.language))
        return sum(weight for term, weight in weights.items() if term in contained) / (sum(weights.values()) or 1)

    titles = [work_items.tests[key].title or index.texts[key] for _, key in pairs]
    cosines = np.vecdot(embed([text for text, _ in pairs]), embed(titles)).tolist()
    return [
        not _replaces_subject_term(index.texts[key], text, index.language)
        and (
            compute_contained_ratio(text, index.texts[key]) >= MIN_RESTATED_RATIO
            or (compute_contained_ratio(title, text) + cosine) / 2 >= MIN_TITLE_SCORE
        )
        for (text, key), title, cosine in zip(pairs, titles, cosines, strict=True)
    ]


def _replaces_subject_term(test_text: str, requirement: str, language: str) -> bool:
    """Return whether `test_text` lacks a term of the opening phrase of `requirement`, and has a substitute for it."""
    subject_terms = next(iter(extract_phrases(requirement, language)), [])[:MAX_SUBJECT_TERMS]
    test_terms, requirement_terms = (set(extract_terms(text, language)) for text in (test_text, requirement))
    heads = {head for modifier, head in pairwise(subject_terms) if modifier not in test_terms}
    return bool(heads) and any(
        head in heads and modifier not in requirement_terms
        for phrase in extract_phrases(test_text, language)
        for modifier, head in pairwise(phrase)
    )
