"""Finds the tests that mention a row of a table or list."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from agents.text.words import extract_terms, split_words, stem_word
from agents.trace.rules.listings import Listing, RowNaming
from agents.trace.work_items import WorkItems
from connectors.records import TestCase


@dataclass(frozen=True, slots=True)
class RowMention:
    """A test and the single row that it matches best."""

    test: TestCase
    row: int
    in_title: bool
    detail_count: int  # count of the test's words that are unique to this row, excluding the row's name
    exact: bool  # the test contains a number unique to this row, or lists the row in `verifies`


class RowMentionFinder:
    def __init__(self, work_items: WorkItems) -> None:
        self.language = work_items.index.language
        self._work_items = work_items
        self._stems: dict[str, str] = {}
        self._verifying: defaultdict[str, set[str]] = defaultdict(set)
        for test in work_items.tests.values():
            for key in test.verifies:
                self._verifying[key].add(test.id)

    def find_named_rows(self, naming: RowNaming) -> dict[str, list[int]]:
        """Return the indexes of the mentioned rows by test id."""
        rows_by_test: defaultdict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(naming.names):
            for key in sorted(self._find_tests_with_name(name) | self._verifying.get(name[0], set())):
                rows_by_test[key].append(row)
        return {key: self._drop_nested_names(key, rows, naming) for key, rows in rows_by_test.items()}

    def find_single_row_mentions(
        self, listing: Listing, naming: RowNaming, rows_by_test: dict[str, list[int]]
    ) -> list[RowMention]:
        row_words = [set(split_words(block.text)) for block in listing.blocks]
        counts = Counter(word for row_tokens in row_words for word in row_tokens)
        details = [
            {word for word in row_tokens if counts[word] == 1} - set(split_words(" ".join(name)))
            for row_tokens, name in zip(row_words, naming.names, strict=True)
        ]
        mentions = []
        for key, rows in rows_by_test.items():
            test = self._work_items.tests[key]
            options = [self._build_mention(test, row, naming.names[row], details[row]) for row in rows]
            best = max(map(_get_rank, options))
            if len(strongest := [option for option in options if _get_rank(option) == best]) == 1:
                mentions += strongest
        return mentions

    def _build_mention(self, test: TestCase, row: int, name: tuple[str, ...], details: set[str]) -> RowMention:
        repeated = details.intersection(split_words(test.text))
        exact = name[0] in test.verifies or any(word[0].isdigit() for word in repeated)
        return RowMention(test, row, self._contains_name(test.title, name), len(repeated), exact)

    def _find_tests_with_name(self, name: tuple[str, ...]) -> set[str]:
        index = self._work_items.index
        postings = sorted(
            (index.get_keys_with_term(term) for term in extract_terms(" ".join(name), self.language)), key=len
        )
        keys = set(postings[0]).intersection(*postings[1:]) if postings else set()
        return {
            key
            for key in keys
            if key in self._work_items.tests and self._contains_name(self._work_items.tests[key].text, name)
        }

    def _drop_nested_names(self, key: str, rows: list[int], naming: RowNaming) -> list[int]:
        """Drop rows whose name occurs only within a longer row name, as "Relay" does in "Backup Relay"."""
        if len(rows) == 1:
            return rows
        text = self._stem_text(self._work_items.tests[key].text)
        names = {row: self._stem_text(naming.names[row][-1]) for row in rows}

        def has_separate_occurrence(name: str) -> bool:
            nested_count = sum(text.count(other) for other in set(names.values()) if name != other and name in other)
            return not nested_count or text.count(name) > nested_count

        return [row for row in rows if has_separate_occurrence(names[row])]

    def _contains_name(self, text: str, name: tuple[str, ...]) -> bool:
        return all(self._stem_text(part) in self._stem_text(text) for part in name)

    def _stem_text(self, text: str) -> str:
        if text not in self._stems:
            self._stems[text] = f" {' '.join(stem_word(word, self.language) for word in split_words(text))} "
        return self._stems[text]


def _get_rank(mention: RowMention) -> tuple[bool, bool, int]:
    return mention.in_title, mention.exact, mention.detail_count
