"""Reads test cases from tables: spreadsheets and the exports of test tools."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from connectors.files.cell_markup import parse_cell_markup
from connectors.files.columns import TEST_SCHEMA, normalize_name
from connectors.files.grid import MergedCellText
from connectors.files.input_file import InputFile
from connectors.files.steps import parse_quoted_steps, parse_script, parse_step_cells
from connectors.files.table_validation import reject_ticket_tables
from connectors.files.tables import (
    RecordTable,
    TextRow,
    find_tables,
    has_own_text,
    is_caption,
    make_unique_ids,
    read_grids,
)
from connectors.files.unused_columns import list_unused_column_notes
from connectors.records import Step, TestCase

# Prefixes for values that a tool has no field for; they are embedded in another field and parsed back on reading.
PRECONDITION_LABEL = "Precondition: "
DATA_LABEL = "Test data: "

STEP_FIELDS = ("action", "data", "expected")
_LIST_SEPARATOR = re.compile(r"[,;\n]")
_KEY_SEQUENCE = re.compile(r"[A-Z][A-Z0-9_]*-\d+(?: +[A-Z][A-Z0-9_]*-\d+)+")
_STEP_NUMBER = re.compile(r"(?:step\s*)?(\d{1,4})\.?", re.IGNORECASE)
_STEP_LABEL = re.compile(r"(?:[^\s\d]*\d\S*)?")
_TEST_ID_NAMES = frozenset({"testid", "testcaseid", "tcid", "testcaseidentifier", "testkey", "testcasekey"})


@dataclass(frozen=True, slots=True)
class LocatedTest:
    test: TestCase
    table: RecordTable
    row_numbers: list[int]


def read_tests(source: InputFile, on_notes: Callable[[list[str]], object] | None = None) -> list[TestCase]:
    """`on_notes` receives the notes on columns that were not read."""
    tables = _find_test_tables(source)
    if on_notes:
        on_notes(list_unused_test_column_notes(tables, source.name))
    return extract_tests_from_tables(tables)


def list_unused_test_column_notes(tables: Sequence[RecordTable], file_name: str) -> list[str]:
    step_tables = [resolve_ambiguous_columns(table) for table in _select_test_tables(tables)]
    return list_unused_column_notes(step_tables, TEST_SCHEMA, file_name)


def locate_tests(source: InputFile) -> list[LocatedTest]:
    """Return the tests of `read_tests` with the rows that hold them."""
    located_tests = []
    for table in _select_test_tables(_find_test_tables(source)):
        table = resolve_ambiguous_columns(_parse_markup(table))
        row_numbers = dict(zip(map(id, table.rows), table.row_numbers, strict=True))
        located_tests += [
            LocatedTest(test, table, [row_numbers[id(row)] for row in rows]) for test, rows in _iter_tests(table)
        ]
    tests = assign_unique_ids([located.test for located in located_tests])
    return [replace(located, test=test) for located, test in zip(located_tests, tests, strict=True)]


def _find_test_tables(source: InputFile) -> list[RecordTable]:
    tables = find_tables(read_grids(source), TEST_SCHEMA, source.name)
    reject_ticket_tables(tables, source.name)
    return tables


def _select_test_tables(tables: Sequence[RecordTable]) -> Sequence[RecordTable]:
    # If any sheet has steps, sheets without steps are summaries or coverage lists.
    return [table for table in tables if has_steps(table.columns)] or tables


def _parse_markup(table: RecordTable) -> RecordTable:
    """Replace HTML in the text columns with its displayed text. A tag within test data is the data."""
    rows = [list(row) for row in table.rows]
    for field in ("precondition", "text", "script", *STEP_FIELDS):
        for column in table.columns.get(field, ()):
            for row in rows:
                row[column] = parse_cell_markup(row[column], blocks_only=field == "data")
    return replace(table, rows=rows)


def _is_qase_export(table: RecordTable) -> bool:
    return "steps_actions" in table.header


def extract_tests_from_tables(tables: Sequence[RecordTable]) -> list[TestCase]:
    return assign_unique_ids(
        [test for table in _select_test_tables(tables) for test in parse_tests(_parse_markup(table))]
    )


def is_test_header(header: TextRow) -> bool:
    """Return whether `header` unambiguously describes tests. Decision tables also have "Action" and "Result"."""
    columns = TEST_SCHEMA.locate_columns(header)
    names = set(map(normalize_name, header))
    has_step_column = "action" in columns and any("step" in name for name in names)
    has_expected_column = "expected" in columns and any("expected" in name or "erwartet" in name for name in names)
    has_test_column = any(name.startswith("test") for name in names)
    return bool(
        "script" in columns
        or (names & _TEST_ID_NAMES and columns.keys() & set(TEST_SCHEMA.required_fields))
        or (has_expected_column and (has_test_column or columns.keys() & {"action", "title", "text"}))
        or (has_test_column and (has_step_column or {"action", "expected"} <= columns.keys()))
        or (has_step_column and "precondition" in columns)
    )


def has_steps(columns: dict[str, list[int]]) -> bool:
    return bool(columns.keys() & {"action", "expected", "script"})


def assign_unique_ids(tests: list[TestCase]) -> list[TestCase]:
    return [
        replace(test, id=unique_id)
        for test, unique_id in zip(tests, make_unique_ids(test.id for test in tests), strict=True)
    ]


def resolve_ambiguous_columns(table: RecordTable) -> RecordTable:
    """Reassign columns whose field cannot be determined from the name alone."""
    columns = dict(table.columns)
    for column in columns.get("action", ()):
        cells = [row[column] for row in table.rows if row[column]]
        if cells and all(map(_STEP_NUMBER.fullmatch, cells)) and (len(columns["action"]) > 1 or "text" in columns):
            columns["step number"] = [column]
            columns["action"] = [other for other in columns["action"] if other != column]
    if not columns.get("action") and "text" in columns and columns.keys() & {"expected", "step number"}:
        columns["action"] = columns.pop("text")
    is_unnamed = not columns.keys() & {"key", "title", "text"}
    if is_unnamed and "id" in columns and normalize_name(table.header[columns["id"][0]]) in ("no", "nr", "number"):
        columns["step number"] = columns.pop("id")
    return replace(table, columns=columns)


def parse_tests(table: RecordTable) -> list[TestCase]:
    return [test for test, _ in _iter_tests(resolve_ambiguous_columns(table))]


def _iter_tests(table: RecordTable) -> Iterator[tuple[TestCase, list[TextRow]]]:
    for rows in _group_rows_by_test(table):
        test = parse_test_rows(table, rows)
        if test.text or not is_caption(test.id):
            yield test, rows


def _group_rows_by_test(table: RecordTable) -> list[list[TextRow]]:
    if not has_steps(table.columns) or not table.columns.keys() & {"key", "id", "title", "text", "step number"}:
        return [[row] for row in table.rows]
    groups: list[list[TextRow]] = []
    by_name: dict[tuple[str, str], list[TextRow]] = {}
    for row in table.rows:
        names = [(field, name) for field in ("key", "id") if (name := table.get_value(row, field))]
        title = _get_title(table, row)
        if not names and not title and _is_qase_export(table):
            continue  # the row declares a suite
        if names:
            group = by_name.get(names[0])
            if group and title and _get_title(table, group[0]) not in ("", title):
                group = None  # a different test with a duplicate id
        else:
            group = groups[-1] if groups and _is_continuation_row(table, row, groups[-1][0]) else None
        if group is None:
            groups.append(group := [])
        group.append(row)
        by_name.update(dict.fromkeys(names, group))
    return groups


def _get_title(table: RecordTable, row: TextRow) -> str:
    return table.get_value(row, "title" if "title" in table.columns or "id" in table.columns else "text")


def _is_continuation_row(table: RecordTable, row: TextRow, first_row: TextRow) -> bool:
    """Without an id, a non-empty title starts a new test, even a repeated title, unless the step number exceeds 1."""
    title = _get_title(table, row)
    number = _STEP_NUMBER.fullmatch(table.get_value(row, "step number"))
    if number and title in ("", _get_title(table, first_row)):
        return int(number[1]) > 1
    return not title or isinstance(title, MergedCellText)


def parse_test_rows(table: RecordTable, rows: Sequence[TextRow]) -> TestCase:
    def get_first_value(field: str) -> str:
        return next(iter(table.get_values(rows, field)), "")

    precondition = table.get_values(rows, "precondition")
    steps, text = parse_steps(table, rows), "\n".join(table.get_values(rows, "text"))
    used_fields = {"title", "precondition", "verifies", "step number", *STEP_FIELDS}
    if not any(step.action or step.expected for step in steps) and (script_text := get_first_value("script") or text):
        script = parse_script(script_text)
        used_fields.add("script" if get_first_value("script") else "text")
        introduction = [line for line in script.introduction if line != get_first_value("title")]
        steps = _prepend_test_data(script.steps, "\n".join(step.data for step in steps))
        precondition = [*precondition, *introduction, *script.precondition]
    extra = _collect_extra_columns(table, rows, used_fields)
    if not precondition and "text" not in used_fields:
        precondition, extra = _extract_precondition(text, extra)
    return TestCase(
        id=get_first_value("key") or get_first_value("id"),
        title=get_first_value("title"),
        precondition="\n".join(precondition),
        steps=steps,
        verifies=tuple(dict.fromkeys(key for cell in table.get_values(rows, "verifies") for key in _split_keys(cell))),
        extra=extra,
    )


def _prepend_test_data(steps: tuple[Step, ...], data: str) -> tuple[Step, ...]:
    """Prepend test-level `data` to the data of the first step."""
    if not data:
        return steps
    first, *rest = steps or (Step(),)
    return (replace(first, data=f"{data}\n{first.data}".strip()), *rest)


def parse_steps(table: RecordTable, rows: Sequence[TextRow]) -> tuple[Step, ...]:
    columns = [_find_non_empty_columns(table, rows, part) for part in STEP_FIELDS]
    cells = [[_join_cells(row, part_columns) for part_columns in columns] for row in rows]
    step_rows = [list(map(str, row)) for row in cells if has_own_text(row)]
    step_rows = step_rows or [list(map(str, row)) for row in cells[:1] if any(row)]
    for row in step_rows:
        action, label, data = f"\n{row[0]}".rpartition(f"\n{DATA_LABEL}")
        if label and "data" not in table.columns:
            row[:2] = action.strip(), data
    if len(step_rows) == 1 and _is_qase_export(table) and (steps := parse_quoted_steps(*step_rows[0])):
        return steps
    return parse_step_cells(*step_rows[0]) if len(step_rows) == 1 else tuple(Step(*row) for row in step_rows)


def _find_non_empty_columns(table: RecordTable, rows: Sequence[TextRow], part: str) -> list[int]:
    columns = [column for column in table.columns.get(part, ()) if any(row[column] for row in rows)]
    if part == "action":  # "Step" next to "Action" may contain labels such as 2a
        columns[1:] = [column for column in columns[1:] if not all(_STEP_LABEL.fullmatch(row[column]) for row in rows)]
    # With "Steps (Step)", TestRail duplicates the text in the columns of its other templates.
    return columns[:1] if columns and table.header[columns[0]].lower().startswith("steps (") else columns


def _join_cells(row: TextRow, columns: list[int]) -> str:
    texts = list(dict.fromkeys(row[column] for column in columns if row[column]))
    return texts[0] if len(texts) == 1 else "\n".join(texts)  # str.join would drop the MergedCellText type


def _collect_extra_columns(
    table: RecordTable, rows: Sequence[TextRow], used_fields: set[str]
) -> tuple[tuple[str, str], ...]:
    """Return the unused columns, including the tool's key, which marks a test that an import must update."""
    skipped = {column for field in used_fields for column in table.columns.get(field, ())}
    skipped.update(
        column
        for column in table.columns.get("id", ())
        if not (normalize_name(table.header[column]) == "id" and re.fullmatch(r"C\d+", rows[0][column]))
    )
    values = (
        (name, "\n".join(dict.fromkeys(row[column] for row in rows if row[column])))
        for column, name in enumerate(table.header)
        if name and column not in skipped
    )
    return tuple((str(name), str(value)) for name, value in values if value)


def _extract_precondition(
    text: str, extra: tuple[tuple[str, str], ...]
) -> tuple[list[str], tuple[tuple[str, str], ...]]:
    rest, label, precondition = f"\n{text}".partition(f"\n{PRECONDITION_LABEL}")
    if not label:
        return [], extra
    shortened = ((name, rest.strip() if value == text else value) for name, value in extra)
    return [precondition], tuple((name, value) for name, value in shortened if value)


def _split_keys(cell: str) -> list[str]:
    parts = [part.strip() for part in _LIST_SEPARATOR.split(cell)]
    return [key for part in parts if part for key in (part.split() if _KEY_SEQUENCE.fullmatch(part) else [part])]
