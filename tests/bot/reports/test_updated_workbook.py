import io
from dataclasses import replace
from zipfile import ZipFile

import pytest
from openpyxl import Workbook, load_workbook

from agents.impact.records import Assessment, TestUpdate
from bot.reports.test_updates import export_test_updates, list_credential_notes
from connectors.files.input_file import InputFile
from connectors.files.suite_workbook import list_copy_notes
from connectors.files.tests import read_tests
from connectors.records import Step, TestCase

HEADER = ["Owner", "Test ID", "Title", "Step No", "Action", "Status", "Expected Result"]
NEW_TEST = TestCase("", "Lock", steps=(Step("Fail 3 times", "", "Locked"), Step("Wait", "", "Unlocked")))


def build_source():
    workbook = Workbook()
    workbook.active.title = "Cover"
    workbook.active["A1"] = "=COUNTA(Login!E3:E7)+Login!G9"
    login = workbook.create_sheet("Login")
    for row in (
        ["Release 4"],
        HEADER,
        ["Ann", "T-1", "Sign in", 1, "Open the form", "passed", "It opens"],
        [None, None, None, 2, "Wait 5 minutes", "failed", "It expires"],
        [None, None, None, 3, "Close it", "blocked", "It closes"],
        ["Bo", "T-2", "Fax", 1, "Send a fax", "passed", "It arrives"],
        ["Cy", "T-3", "Sign out", 1, "Click", "skipped", "=Done"],
    ):
        login.append(row)
    login["G7"].data_type = "s"
    for column in "ABC":
        login.merge_cells(f"{column}3:{column}5")
    billing = workbook.create_sheet("Billing")
    billing.append(HEADER)
    billing.append(["Di", "T-4", "Pay", 1, "Pay 5 EUR", "passed", "Paid"])
    workbook.save(output := io.BytesIO())
    return InputFile("tests.xlsx", output.getvalue())


def export_updates(source, build_updates):
    tests = read_tests(source)
    assessment = Assessment(test_updates=tuple(build_updates({test.id: test for test in tests})))
    return InputFile("updated.xlsx", export_test_updates(assessment, tests, "xlsx", source))


def build_update(test, steps, **fields):
    return TestUpdate("modify", test.id, "c1", test, replace(test, steps=tuple(steps)), "Changed.", **fields)


def list_rows(output, sheet_name):
    return [list(row) for row in load_workbook(io.BytesIO(output.data))[sheet_name].iter_rows(values_only=True)]


def test_sheets_and_step_columns_stay_where_they_were():
    def build_updates(tests):
        _, second, third = tests["T-1"].steps
        steps = (
            replace(second, action="Wait 9 minutes"),
            Step("Retry", "", "It works"),
            Step("Log", "", "Logged"),
            third,
        )
        yield build_update(tests["T-1"], [steps[0], third, *steps[1:3]])
        yield TestUpdate("remove", "T-2", "c1", tests["T-2"], None, "Removed.")
        yield TestUpdate("add", "", "c1", None, NEW_TEST, "New.", sibling="T-4")

    output = export_updates(build_source(), build_updates)
    workbook = load_workbook(io.BytesIO(output.data))
    assert workbook.sheetnames == ["Cover", "Login", "Billing", "Changes"]
    assert list_rows(output, "Login")[1:7] == [
        HEADER,
        ["Ann", "T-1", "Sign in", 1, "Wait 9 minutes", "failed", "It expires"],
        [None, None, None, 2, "Close it", "blocked", "It closes"],
        [None, None, None, 3, "Retry", None, "It works"],
        [None, None, None, 4, "Log", None, "Logged"],
        ["Cy", "T-3", "Sign out", 1, "Click", "skipped", "=Done"],
    ]
    assert workbook["Login"]["E3"].fill.fgColor.rgb != workbook["Login"]["G3"].fill.fgColor.rgb
    assert [(test.id, len(test.steps)) for test in read_tests(output)] == [
        ("T-1", 4),
        ("T-3", 1),
        ("T-4", 1),
        ("New 1", 2),
    ]


def test_formulas_and_merged_cells_follow_an_inserted_row():
    def build_updates(tests):
        first, *rest = tests["T-1"].steps
        yield build_update(tests["T-1"], [first, Step("Retry", "", "It works"), *rest])

    workbook = load_workbook(io.BytesIO(export_updates(build_source(), build_updates).data))
    assert workbook["Cover"]["A1"].value == "=COUNTA(Login!E3:E8)+Login!G10"
    assert sorted(map(str, workbook["Login"].merged_cells.ranges)) == ["A3:A6", "B3:B6", "C3:C6"]


@pytest.mark.parametrize("fields", [{"confidence": "low"}, {"assumption": "Cash is accepted."}])
def test_suspect_or_assumption_is_listed_but_not_written(fields):
    source = build_source()
    output = export_updates(source, lambda tests: [build_update(tests["T-4"], [Step("Pay cash")], **fields)])
    assert read_tests(output) == read_tests(source)
    assert list_rows(output, "Changes")[1][0] == "T-4"


def test_numbered_lists_stay_in_their_cells():
    source = InputFile("tests.csv", b'ID,Steps,Expected,Note\nT-1,"1) Open\n2) Pay 5 EUR","1) Shown\n2) Paid",x\n')

    def build_updates(tests):
        yield build_update(tests["T-1"], [tests["T-1"].steps[0], Step("Pay 9 EUR", "", "Paid")])

    assert list_rows(export_updates(source, build_updates), "Tests") == [
        ["ID", "Steps", "Expected", "Note"],
        ["T-1", "1) Open\n2) Pay 9 EUR", "1) Shown\n2) Paid", "x"],
    ]


def test_missing_column_is_appended():
    source = InputFile("tests.csv", b"ID,Steps,Expected\nT-1,Open,Shown\n")
    output = export_updates(source, lambda tests: [TestUpdate("add", "", "c1", None, NEW_TEST, "New.")])
    assert list_rows(output, "Tests")[0] == ["ID", "Steps", "Expected", "Title"]
    assert read_tests(output) == [*read_tests(source), replace(NEW_TEST, id="New 1")]


@pytest.mark.parametrize(
    ("part", "expected"), [("xl/drawings/drawing1.xml", "shapes"), ("xl/vbaProject.bin", "macros")]
)
def test_dropped_content_has_a_note(part, expected):
    source = build_source()
    assert list_copy_notes(source) == []
    with ZipFile(data := io.BytesIO(source.data), "a") as archive:
        archive.writestr(part, "<xdr:sp ></xdr:sp>")
    (note,) = list_copy_notes(InputFile(source.name, data.getvalue()))
    assert expected in note


def test_new_test_with_a_mask_is_named():
    masked_test = replace(NEW_TEST, title="Unlock", precondition="password: [masked]")
    updates = tuple(TestUpdate("add", "", "c1", None, test, "New.") for test in (NEW_TEST, masked_test))
    assert list_credential_notes(Assessment(test_updates=updates), []) == [
        'The new test "Unlock" (New 2) contains [masked]. Fill in its masked credentials.'
    ]
    rows = list_rows(export_updates(build_source(), lambda tests: updates), "Changes")
    assert [row[5] for row in rows[1:]] == ["New.", "New. Fill in its masked credentials."]
