"""Data types of coverage rules."""

from dataclasses import dataclass
from typing import Literal

from agents.text.digests import compute_digest

RuleScope = Literal["each_row", "all_rows", "limits", "statements"]


@dataclass(frozen=True, slots=True)
class RuleEntry:
    """A table row or list item that a rule covers."""

    name: str  # the name used in tests, such as "Mail Relay"
    text: str  # its `Block.text`


@dataclass(frozen=True, slots=True)
class RowTestFamily:
    """Tests with the same template, one per row."""

    name: str  # the title template, such as "<Server> start-up"; empty if there is none
    tests: tuple[str, ...]  # parallel to `Rule.rows`; an empty string for a row without a test


@dataclass(frozen=True, slots=True)
class Rule:
    """Describes how tests derive from a document. The values of `scope` are:

    each_row: each table row or list item has a test of each family; with no families, only the plan requires tests.
    all_rows: each of `tests` covers all rows.
    limits: stated limits are tested at their boundary values.
    statements: individual statements of one section have a test or, if `kind` is common, statements of one type.
    """

    id: str
    kind: Literal["common", "exceptional"]
    scope: RuleScope
    text: str
    sources: tuple[str, ...]  # quoted rows and sentences, with `demand` first
    tests: tuple[str, ...]
    document: str
    section: tuple[str, ...] = ()
    demand: str = ""  # the test plan sentence that requires these tests
    header: tuple[str, ...] = ()  # the table's header; empty for a list
    rows: tuple[RuleEntry, ...] = ()
    families: tuple[RowTestFamily, ...] = ()
    by_model: bool = False

    def get_row_tests(self, row_text: str) -> tuple[str, ...]:
        """Return the ids of the tests specific to the row whose `Block.text` is `row_text`."""
        indexes = [index for index, row in enumerate(self.rows) if row.text == row_text]
        return tuple(family.tests[index] for index in indexes for family in self.families if family.tests[index])


def build_rule_id(document: str, scope: RuleScope, *location: str) -> str:
    """Return an id that is independent of the rule's rows and tests, so that stored decisions stay valid."""
    return "r" + compute_digest("\n".join((document, scope, *location)), 7)


def get_natural_sort_key(key: str) -> tuple[int, str]:
    """Return a key that sorts "T-9" before "T-10"."""
    return len(key), key
