"""Rejects test tables passed as tickets, and the reverse. Ambiguous tables are accepted."""

from collections.abc import Sequence
from dataclasses import replace

from config.errors import InputError
from connectors.files.columns import TEST_SCHEMA, TICKET_SCHEMA, ColumnSchema, normalize_name
from connectors.files.tables import RecordTable

_STORY_TYPES = frozenset({"story", "userstory", "epic"})
# Some teams store tests as tasks, so these types alone are inconclusive.
_NON_TEST_TYPES = _STORY_TYPES | {"task", "subtask", "bug", "improvement", "newfeature", "aufgabe", "unteraufgabe"}


def reject_test_tables(tables: Sequence[RecordTable], file_name: str) -> None:
    if all(map(_is_test_table, tables)):
        raise InputError(
            f"{file_name} holds tests with their steps, not tickets. Give a table of tickets in its place."
        )


def reject_ticket_tables(tables: Sequence[RecordTable], file_name: str) -> None:
    if all(map(_is_ticket_table, tables)):
        raise InputError(f"{file_name} holds stories, not tests. Give a table of tests in its place.")


def _is_test_table(table: RecordTable) -> bool:
    # A bug report also has steps and an expected result, but no test-specific column.
    has_test_column = any(normalize_name(name).startswith(("test", "tcid", "precondition")) for name in table.header)
    has_ticket_data = _get_issue_types(table) & _NON_TEST_TYPES or _get_field_values(table, TICKET_SCHEMA, "criteria")
    has_steps = _get_field_values(table, TEST_SCHEMA, "script") or (
        _get_field_values(table, TEST_SCHEMA, "action") and _get_field_values(table, TEST_SCHEMA, "expected")
    )
    return bool(has_test_column and has_steps and not has_ticket_data)


def _is_ticket_table(table: RecordTable) -> bool:
    if any(_get_field_values(table, TEST_SCHEMA, field) for field in ("action", "expected", "script")):
        return False
    if types := _get_issue_types(table):
        return types <= _NON_TEST_TYPES and not types.isdisjoint(_STORY_TYPES)
    return bool(
        _get_field_values(table, TICKET_SCHEMA, "criteria") and _get_field_values(table, TICKET_SCHEMA, "points")
    )


def _get_issue_types(table: RecordTable) -> set[str]:
    return set(map(normalize_name, _get_field_values(table, TICKET_SCHEMA, "type")))


def _get_field_values(table: RecordTable, schema: ColumnSchema, field: str) -> list[str]:
    return replace(table, columns=schema.locate_columns(table.header)).get_values(table.rows, field)
