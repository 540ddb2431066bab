"""Applies the coverage rules to added and removed rows: a new row gets a test like those of its siblings."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice

from agents.diff import Change
from agents.impact.context import ImpactContext
from agents.impact.findings import NewTest
from agents.impact.sibling_tests import choose_version, get_row_cells, substitute_row
from agents.text.block_context import ContextBlock
from agents.text.words import extract_terms
from agents.trace.rules import Rule
from connectors.document import Block

MAX_SIBLINGS = 8
MIN_NAMED_ROW_RATIO = 0.6  # an item that names this ratio of a table's rows is taken to list them all


class RowAnalyzer:
    """Work on a table or list is cached, since an edit may add or remove thousands of its rows."""

    def __init__(self, context: ImpactContext) -> None:
        self._context = context
        self._get_row_texts = cache(self._collect_row_texts)
        self._get_row_terms = cache(self._extract_row_terms)
        self._get_listing_keys = cache(self._find_listing_keys)
        self._rule_matches: dict[tuple[int, Hashable], bool] = {}

    def list_row_rules(self, change: Change, rules: Sequence[Rule]) -> list[Rule]:
        """Return those of `rules` that are about the table or list to which `change` adds a row."""
        if change.kind != "row_added":
            return []
        return [rule for rule in rules if self._is_rule_of_table(rule, self._get_table_key(change))]

    def find_listing_items(self, change: Change) -> list[str]:
        """Return the items that name most siblings of an added row, but not that row."""
        if change.kind != "row_added":
            return []
        own_terms, table_key = self._extract_name_terms(change.new_blocks[0]), self._get_table_key(change)
        _, term_counts = self._get_row_terms(table_key)
        own_keys = self._context.find_keys_with_terms(term for term in own_terms if not term_counts[term])
        # A term that the added row shares no longer identifies a sibling.
        shared_terms = frozenset(term for term in own_terms if term_counts[term] == 1)
        return [key for key in self._get_listing_keys(table_key, shared_terms) if key not in own_keys]

    def find_obsolete_tests(self, change: Change) -> Iterator[tuple[str, Rule]]:
        """Yield the tests that a rule derives from a removed row, unless a row that may replace it was added."""
        for rule in self._context.rules if change.kind == "row_removed" else ():
            keys = rule.get_row_tests(change.old_blocks[0].text)
            if keys and not any(self._is_rule_of_table(rule, table_key) for table_key in self._extended_tables):
                yield from ((key, rule) for key in keys if key in self._context.work_items.tests)

    def build_row_tests(self, change: Change) -> Iterator[NewTest]:
        """Yield one test for each family of the active rules for an added row, unless the row has that test already."""
        context, tests = self._context, self._context.work_items.tests
        for rule in self.list_row_rules(change, [rule for rule in context.rules if rule.scope == "each_row"]):
            for family in rule.families:
                entries = zip(reversed(rule.rows), reversed(family.tests), strict=True)
                siblings = ((entry, key) for entry, key in entries if key in tests and entry.text in self._old_rows)
                versions = [
                    substitute_row(context, tests[key], self._old_rows[entry.text], change.new_blocks[0], entry.name)
                    for entry, key in islice(siblings, MAX_SIBLINGS)
                ][::-1]
                new_test = choose_version(change, format_rule_reason(rule), versions) if versions else None
                if new_test and new_test.test.title.casefold() not in self._test_titles:
                    yield new_test

    @cached_property
    def _old_rows(self) -> dict[str, Block]:
        return {block.text: block for block in self._context.old.blocks}

    @cached_property
    def _test_titles(self) -> set[str]:
        return {test.title.casefold() for test in self._context.work_items.tests.values()}

    @cached_property
    def _tables(self) -> dict[Hashable, list[Block]]:
        """The rows of each table and list of the new version."""
        tables = defaultdict(list)
        for row in self._context.new_blocks:
            tables[_build_table_key(row)].append(row.block)
        return tables

    @cached_property
    def _extended_tables(self) -> set[Hashable]:
        return {self._get_table_key(change) for change in self._context.changes if change.kind == "row_added"}

    def _get_table_key(self, change: Change) -> Hashable:
        return _build_table_key(self._context.get_new_blocks(change)[0])

    def _is_rule_of_table(self, rule: Rule, table_key: Hashable) -> bool:
        if (cache_key := (id(rule), table_key)) not in self._rule_matches:
            texts = self._get_row_texts(table_key)
            self._rule_matches[cache_key] = 2 * sum(row.text in texts for row in rule.rows) > len(rule.rows)
        return self._rule_matches[cache_key]

    def _collect_row_texts(self, table_key: Hashable) -> set[str]:
        texts = {block.text for block in self._tables[table_key]}
        # A sibling that is edited at the same time is known to the rule by its old text.
        return texts | {change.before for change in self._context.changes if change.after in texts}

    def _extract_row_terms(self, table_key: Hashable) -> tuple[list[set[str]], Counter[str]]:
        """Return the name terms of each row that the old version has too, and each term's number of rows."""
        row_terms = [self._extract_name_terms(row) for row in self._tables[table_key] if row.text in self._old_rows]
        return row_terms, Counter(term for terms in row_terms for term in terms)

    def _extract_name_terms(self, row: Block) -> set[str]:
        """A row is named by its first cell, and a list item by its first word."""
        terms = extract_terms(get_row_cells(row)[0], self._context.work_items.index.language)
        return set(terms if row.cells else terms[:1])

    def _find_listing_keys(self, table_key: Hashable, excluded_terms: frozenset[str]) -> list[str]:
        row_terms, term_counts = self._get_row_terms(table_key)
        row_counts = Counter(
            key
            for terms in row_terms
            for key in self._context.find_keys_with_terms(t for t in terms - excluded_terms if term_counts[t] == 1)
        )
        return sorted(key for key, count in row_counts.items() if count >= max(2, MIN_NAMED_ROW_RATIO * len(row_terms)))


def format_rule_reason(rule: Rule) -> str:
    return f"Rule: {rule.text}" + (f" The test plan says: {rule.demand}" if rule.demand not in rule.text else "")


def _build_table_key(row: ContextBlock) -> Hashable:
    return row.section_index, row.block.kind, row.block.group, row.block.depth
