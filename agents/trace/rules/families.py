"""Groups the tests of a table's rows into families: tests that are similar without their row-specific words."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass

from agents.text.words import extract_terms, split_words
from agents.trace.rules.listings import Listing, RowNaming
from agents.trace.rules.mentions import RowMention
from agents.trace.rules.records import RowTestFamily, get_natural_sort_key

# Tests written from one template exceed this similarity; tests that only share a subject are well below it.
MIN_SIMILARITY = 0.6
# Threshold for the steps alone, for tests whose titles follow no template.
MIN_STEPS_ONLY_SIMILARITY = 0.8
# Every family occurs in the best-tested rows, so only those serve as patterns.
MAX_PATTERN_ROWS = 4
# A common name such as "PDF" occurs in many tests. Tests about its row rank first.
MAX_TESTS_PER_ROW = 12
# This many rows form a family regardless of the table's size.
SUFFICIENT_ROW_COUNT = 5


@dataclass(frozen=True, slots=True, eq=False)
class _TestSignature:
    mention: RowMention
    title: frozenset[str]
    steps: frozenset[str]


def find_families(
    listing: Listing, naming: RowNaming, mentions: list[RowMention], language: str
) -> list[RowTestFamily]:
    by_row = _build_signatures(listing, naming, mentions, language)
    row_count = len(listing.blocks)
    min_members = max(2, min(SUFFICIENT_ROW_COUNT, math.ceil(row_count / 2)))
    ranked_rows = sorted(by_row, key=lambda row: -sum(signature.mention.in_title for signature in by_row[row]))
    groups = [group for row in ranked_rows[:MAX_PATTERN_ROWS] for group in _group_signatures(by_row[row], by_row)]
    assigned: set[_TestSignature] = set()
    named_groups: list[tuple[str, list[RowMention]]] = []
    for group in sorted(groups, key=lambda group: -sum(group.values())):
        members = [member for member in group if member not in assigned]
        if len(members) >= min_members:
            assigned.update(members)
            named_groups.append((_find_title_pattern(members, naming), [member.mention for member in members]))
    if not named_groups:
        # Tests without a template still form a family if most rows have a test that uses the row's numbers.
        exact = [
            next((signature.mention for signature in row if signature.mention.exact), None) for row in by_row.values()
        ]
        if len(unpatterned := [mention for mention in exact if mention]) >= max(2, row_count * 2 / 3):
            named_groups.append(("", unpatterned))
    families = [RowTestFamily(name, _get_test_ids_by_row(members, row_count)) for name, members in named_groups]
    return sorted(families, key=lambda family: get_natural_sort_key(next(filter(None, family.tests))))


def _build_signatures(
    listing: Listing, naming: RowNaming, mentions: list[RowMention], language: str
) -> dict[int, list[_TestSignature]]:
    names = " ".join(part for name in naming.names for part in name)
    name_words, name_terms = set(split_words(names)), set(extract_terms(names, language))
    by_row: defaultdict[int, list[_TestSignature]] = defaultdict(list)
    for mention in sorted(mentions, key=lambda mention: (mention.row, not mention.in_title, -mention.detail_count)):
        if len(by_row[mention.row]) < MAX_TESTS_PER_ROW:
            test, row = mention.test, listing.blocks[mention.row].text
            # Titles keep their function words, because "up" and "not" distinguish families.
            title = set(split_words(test.title)) - name_words - set(split_words(row))
            steps = (
                set(extract_terms(test.text.removeprefix(test.title), language))
                - name_terms
                - set(extract_terms(row, language))
            )
            by_row[mention.row].append(_TestSignature(mention, _drop_numbers(title), _drop_numbers(steps)))
    return by_row


def _drop_numbers(tokens: set[str]) -> frozenset[str]:
    return frozenset(token for token in tokens if not any(map(str.isdigit, token)))


def _group_signatures(
    patterns: list[_TestSignature], by_row: dict[int, list[_TestSignature]]
) -> list[dict[_TestSignature, float]]:
    """For each of `patterns`, return the best matching test of each row with its similarity."""
    groups: dict[_TestSignature, dict[_TestSignature, float]] = {pattern: {} for pattern in patterns}
    for signatures in by_row.values():
        pairs = [
            (_score_similarity(pattern, signature), pattern, signature)
            for pattern in patterns
            for signature in signatures
        ]
        unmatched_patterns, unmatched_tests = set(patterns), set(signatures)
        for similarity, pattern, signature in sorted(pairs, key=lambda pair: -pair[0]):
            if similarity >= MIN_SIMILARITY and pattern in unmatched_patterns and signature in unmatched_tests:
                groups[pattern][signature] = similarity
                unmatched_patterns.remove(pattern)
                unmatched_tests.remove(signature)
    return list(groups.values())


def _score_similarity(first: _TestSignature, other: _TestSignature) -> float:
    steps = _compute_overlap(first.steps, other.steps)
    mean_overlap = (_compute_overlap(first.title, other.title) + steps) / 2
    return max(mean_overlap, MIN_SIMILARITY) if first.steps and steps >= MIN_STEPS_ONLY_SIMILARITY else mean_overlap


def _compute_overlap(first: frozenset[str], other: frozenset[str]) -> float:
    return len(first & other) / math.sqrt(len(first) * len(other)) if first and other else float(first == other)


def _find_title_pattern(members: list[_TestSignature], naming: RowNaming) -> str:
    """Return the most common title of `members`, with the row name replaced by the column name."""
    titles = []
    for member in members:
        title = member.mention.test.title
        for part in naming.names[member.mention.row]:
            title = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", lambda _: f"<{naming.label}>", title, flags=re.I)
        titles.append(title)
    most_common = max(dict.fromkeys(titles), key=titles.count)
    return most_common if titles.count(most_common) > 1 else ""


def _get_test_ids_by_row(members: list[RowMention], row_count: int) -> tuple[str, ...]:
    tests = {mention.row: mention.test.id for mention in members}
    return tuple(tests.get(row, "") for row in range(row_count))
