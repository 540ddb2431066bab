"""Extracts test cases from the tables of a page and from the description of a Jira issue."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from connectors.document import Block, Document
from connectors.files.columns import TEST_SCHEMA
from connectors.files.steps import parse_script
from connectors.files.tables import RecordTable
from connectors.files.tests import (
    assign_unique_ids,
    has_steps,
    is_test_header,
    parse_steps,
    parse_tests,
    resolve_ambiguous_columns,
)
from connectors.records import Step, TestCase, Ticket

KEY_COLUMN = "Issue key"
VERIFYING_LINKS = frozenset({"tests", "verifies", "covers", "validates", "is a test for", "is test of"})


def extract_tests_from_document(document: Document) -> list[TestCase]:
    """Return the tests in the tables of `document`. A steps-only table is one test, titled by its heading."""
    tests = []
    for section in document.sections:
        for table in _iter_tables(section.blocks):
            if is_test_header(table.header):
                if {"key", "id", "title"} & resolve_ambiguous_columns(table).columns.keys():
                    tests += parse_tests(table)
                else:
                    tests.append(TestCase("", section.title or document.title, steps=_parse_all_steps(table)))
    return assign_unique_ids(tests)


def convert_ticket_to_test(ticket: Ticket) -> TestCase:
    lines: list[str] = []
    table_steps: list[Step] = []
    for section in ticket.description.sections:
        tables = [table for table in _iter_tables(section.blocks) if has_steps(table.columns)]
        table_steps += [step for table in tables for step in _parse_all_steps(table)]
        headers = {table.header for table in tables}
        lines += [section.title, *_iter_lines([block for block in section.blocks if block.header not in headers])]
    script = parse_script("\n".join(lines))
    introduction, steps = script.introduction, script.steps
    if table_steps and len(steps) == 1 and steps[0] == Step(steps[0].action):
        introduction, steps = [*introduction, steps[0].action], ()
    if not steps and not table_steps and ticket.criteria_field:
        steps = parse_script(ticket.criteria_field.text).steps
    return TestCase(
        id=ticket.key,
        title=ticket.title,
        precondition="\n".join((*introduction, *script.precondition)),
        steps=(*steps, *table_steps),
        verifies=tuple(link.key for link in ticket.links if link.relation.lower() in VERIFYING_LINKS),
        references=ticket.references,
        extra=((KEY_COLUMN, ticket.key),),
    )


def _parse_all_steps(table: RecordTable) -> tuple[Step, ...]:
    return parse_steps(resolve_ambiguous_columns(table), table.rows)


def _iter_tables(blocks: Sequence[Block]) -> Iterator[RecordTable]:
    for (_, header), group in groupby((b for b in blocks if b.kind == "row"), lambda row: (row.group, row.header)):
        rows = [block.cells for block in group]
        if header:
            yield RecordTable(header, rows, TEST_SCHEMA.locate_columns(header))
        elif is_test_header(rows[0]):  # a header entered as a data row
            yield RecordTable(rows[0], rows[1:], TEST_SCHEMA.locate_columns(rows[0]))


def _iter_lines(blocks: Sequence[Block]) -> Iterator[str]:
    """Yield `blocks` as plain text lines, with explicit list numbers and bullets."""
    # Step numbering continues across intervening bullets.
    for (kind, _), group in groupby(blocks, lambda block: (block.kind, block.kind == "item" or block.group)):
        if kind == "sentence":
            yield " ".join(block.text for block in group)
            continue
        number = 0
        for block in group:
            if kind != "item" or block.depth:
                yield block.text
            else:
                number += block.ordered
                yield f"{number}. {block.text}" if block.ordered else f"- {block.text}"
