"""Writes tests as import CSV for Xray, Zephyr Scale and TestRail, with one row per step."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from config.errors import InputError
from connectors.files.columns import TEST_SCHEMA, normalize_name
from connectors.files.delimited import write_csv
from connectors.files.tests import DATA_LABEL, PRECONDITION_LABEL
from connectors.records import Step, TestCase


@dataclass(frozen=True, slots=True)
class ImportLayout:
    columns: dict[str, str]  # field by column name; with no field, the value comes from `TestCase.extra`
    separator: str = ","
    list_separator: str = ", "  # empty if each list value takes a separate column
    repeated_columns: tuple[str, ...] = ()  # repeated on each step row of a test
    defaults: tuple[tuple[str, str], ...] = ()


LAYOUTS = {
    "xray": ImportLayout(
        {
            "Issue Id": "id",
            "Issue key": "key",
            "Test type": "",
            "Test Summary": "title",
            "Description": "description",
            "Links": "verifies",
            "Action": "action",
            "Data": "data",
            "Result": "expected",
        },
        separator=";",
        list_separator=";",
        repeated_columns=("Issue Id", "Test type"),
        defaults=(("Test type", "Manual"),),
    ),
    "xray-dc": ImportLayout(
        {
            "TCID": "id",
            "Key": "key",
            "Test Summary": "title",
            "Description": "description",
            "Requirement": "verifies",
            "Action": "action",
            "Data": "data",
            "Result": "expected",
        },
        separator=";",
        list_separator="",
        repeated_columns=("TCID",),
    ),
    "zephyr": ImportLayout(
        {
            "Key": "key",
            "Name": "title",
            "Precondition": "precondition",
            "Coverage (Issues)": "verifies",
            "Test ID": "id",
            "Test Script (Step-by-Step) - Step": "action",
            "Test Script (Step-by-Step) - Test Data": "data",
            "Test Script (Step-by-Step) - Expected Result": "expected",
        }
    ),
    "testrail": ImportLayout(
        {
            "ID": "",
            "Title": "title",
            "References": "verifies",
            "Preconditions": "precondition",
            "Test ID": "id",
            "Steps (Step)": "action with data",
            "Steps (Expected Result)": "expected",
        }
    ),
}


def write_tests(tests: Sequence[TestCase], layout: str) -> bytes:
    if layout not in LAYOUTS:
        raise InputError(f'There is no test layout "{layout}". Choose one of: {", ".join(LAYOUTS)}.')
    import_layout = LAYOUTS[layout]
    cases = [_build_case_cells(test, import_layout) for test in tests]
    counts = Counter(dict.fromkeys(import_layout.columns, 1))
    for case in cases:
        counts |= Counter({name: len(values) for name, values in case.items()})
    step_columns = [name for name, field in import_layout.columns.items() if field in _build_step_cells(Step())]
    column_slots = [
        (name, index) for name, count in counts.items() if name not in step_columns for index in range(count)
    ]
    rows = []
    for test, case in zip(tests, cases, strict=True):
        for step_index, step in enumerate(test.steps or (Step(),)):
            row_cells = case if step_index == 0 else {name: case[name] for name in import_layout.repeated_columns}
            row = [
                values[index] if index < len(values := row_cells.get(name, [])) else "" for name, index in column_slots
            ]
            rows.append(row + [_build_step_cells(step)[import_layout.columns[name]] for name in step_columns])
    return write_csv([name for name, _ in column_slots] + step_columns, rows, import_layout.separator)


def _build_case_cells(test: TestCase, layout: ImportLayout) -> dict[str, list[str]]:
    layout_names = {normalize_name(name): name for name in layout.columns}
    (key_names,) = TEST_SCHEMA.get_alias_tiers("key")
    cells: dict[str, list[str]] = {}
    key = ""
    for name, value in test.extra:
        if normalize_name(name) not in (*key_names, "id"):
            cells.setdefault(layout_names.get(normalize_name(name), name), []).append(value)
        # Export only a key read from the input: an id such as TC-1 could overwrite an unrelated issue.
        elif value == test.id and normalize_name(name) == "id":
            cells["ID"] = [value]
        elif value == test.id:
            key = value
    precondition = [PRECONDITION_LABEL + test.precondition] if test.precondition else []
    fields = {
        "id": [test.id],
        "key": [key],
        "title": [test.title],
        "precondition": [test.precondition],
        # Xray's native precondition is a separate issue, not a text field.
        "description": ["\n\n".join(cells.get("Description", []) + precondition)],
        "verifies": [layout.list_separator.join(test.verifies)] if layout.list_separator else list(test.verifies),
    }
    cells.update({name: fields[field] for name, field in layout.columns.items() if field in fields})
    return {name: [value] for name, value in layout.defaults} | cells


def _build_step_cells(step: Step) -> dict[str, str]:
    # TestRail's steps have no field for data unless an administrator adds one.
    with_data = f"{step.action}\n{DATA_LABEL}{step.data}".strip() if step.data else step.action
    return {"action": step.action, "data": step.data, "expected": step.expected, "action with data": with_data}
