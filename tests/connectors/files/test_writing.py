import io
import random
from dataclasses import replace
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook

from connectors.files.delimited import list_escape_notes
from connectors.files.import_layouts import LAYOUTS, write_tests
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from connectors.files.tickets import read_tickets
from connectors.files.workbook import Sheet, StyledCell, write_csv, write_into_template, write_workbook
from connectors.records import Step, TestCase


def test_invalid_sheet_names_and_values_are_sanitized():
    name = "4.2 Import/Export: limits [draft] and more"
    sheet = Sheet(name, ["a", "b"], [["bell\x07here", StyledCell("=1+1", "added", "https://example.com/a")]])
    workbook = load_workbook(io.BytesIO(write_workbook([sheet, sheet])))
    assert len(set(workbook.sheetnames)) == 2 and max(map(len, workbook.sheetnames)) <= 31
    first, second = workbook.worksheets[0][2]
    assert (first.value, second.value, second.data_type) == ("bell here", "=1+1", "s")
    assert second.hyperlink.target == "https://example.com/a"


def test_text_over_the_cell_limit_round_trips():
    text = "word " * 15_000 + "end"
    (ticket,) = read_tickets(InputFile("a.xlsx", write_workbook([Sheet("a", ["text", "id"], [[text, "B-1"]])])))
    assert (ticket.key, ticket.text) == ("B-1", text)


@pytest.mark.parametrize(
    "text", ["=SUM(A1)", "-5+3", "-5 +3", "- item", "@dave", "-2 A1+cmd|x!A0", "+1 SUM(A1)", " =1"]
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_possible_formula_is_escaped_and_its_row_is_named(layout, text):
    data = write_tests([TestCase("T-1", "Pay", steps=(Step("a\nb", "", "ok"), Step("Enter", "", text)))], layout)
    (note,) = list_escape_notes("tests.csv", data)
    assert f'"\'{text}"'.encode() in data and note.endswith(": 3.")


@pytest.mark.parametrize("text", ["-5 EUR", "+49 30", "+49 30 1234-56", "-18 °C", "-1,000.50 €", "-5%", "-2kg", "-7"])
def test_a_signed_quantity_is_written_as_it_is(text):
    data = write_csv(["a"], [[text]])
    assert f'"{text}"'.encode() in data and not list_escape_notes("a.csv", data)


def test_the_command_line_names_the_escaped_rows(storytrace):
    Path("spec.md").write_text("# Fees\nThe fee is EUR 5.\n")
    Path("tests.csv").write_text("ID,Title,Step,Expected Result\nT1,Sum,Enter a formula,=1+1 stays text\n")
    options = ("--tests", "tests.csv", "--out", "new.csv", "--format", "zephyr")
    assert "counting the header as 1: 2." in storytrace("impact", "spec.md", "spec.md", *options).err


@pytest.mark.parametrize("layout", LAYOUTS)
def test_tests_with_equal_titles_round_trip(layout):
    rng = random.Random(1)

    def make_text():
        return "".join(rng.choices(["=", "-", "'", '"', ";", ",", "ä", "a\nb", "x y"], k=4))

    tests = [
        TestCase(
            f"T-{number}",
            "Same",
            make_text(),
            tuple(Step(make_text(), make_text(), make_text()) for _ in range(3)),
            ("B-1", "B-2"),
        )
        for number in range(40)
    ]
    assert [replace(test, extra=()) for test in read_tests(InputFile("t.csv", write_tests(tests, layout)))] == tests


def test_only_a_key_from_the_input_is_exported():
    (known,) = read_tests(InputFile("t.csv", b"Issue Id;Issue key;Test Summary;Action\n1;B-7;Scan;Scan it"))
    _, kept, copied = write_tests([known, replace(known, id="NEW-1")], "xray").decode().splitlines()
    assert kept.startswith('"B-7";"B-7"') and copied.startswith('"NEW-1";""')


def test_rows_are_mapped_to_template_columns():
    workbook = Workbook()
    for row in (["Our tests"], ["Expected outcome", "Tester", "Procedure"], ["sample", "Kim", "sample"]):
        workbook.active.append(row)
    workbook.save(buffer := io.BytesIO())
    sheet = Sheet("Tests", ["Step", "Expected Result", "Source"], [["=Scan", "A beep", "Rule 4"]])
    filled = load_workbook(io.BytesIO(write_into_template(InputFile("t.xlsx", buffer.getvalue()), sheet, [sheet])))
    assert list(filled.worksheets[0].values)[1:] == [
        ("Expected outcome", "Tester", "Procedure", "Source"),
        ("A beep", None, "=Scan", "Rule 4"),
    ]
    assert filled["Tests"]["A2"].value == "=Scan"


@pytest.mark.parametrize(("count", "footer"), [(1, 5), (6, 9)])
def test_template_footer_stays_below_the_tests(count, footer):
    workbook = Workbook()
    samples = [["sample", "sample"]] * 2
    for row in (["Step", "Expected"], *samples, [], ["Steps:", "=COUNTA(A2:A3)"], ["Signed by the test lead"]):
        workbook.active.append(row)
    workbook.active.merge_cells("A6:B6")
    workbook.save(buffer := io.BytesIO())
    sheet = Sheet("Tests", ["Step", "Expected"], [["Scan", "A beep"]] * count)
    filled = load_workbook(io.BytesIO(write_into_template(InputFile("t.xlsx", buffer.getvalue()), sheet))).active
    assert [row for row in list(filled.values)[1:] if any(row)] == [
        *[("Scan", "A beep")] * count,
        ("Steps:", f"=COUNTA(A2:A{footer - 2})"),
        ("Signed by the test lead", None),
    ]
    assert str(filled.merged_cells) == f"A{footer + 1}:B{footer + 1}"


@pytest.mark.parametrize(("columns", "pages"), [(7, 1), (14, 2)])
def test_a_wide_sheet_prints_at_a_legible_size(columns, pages):
    sheet = load_workbook(io.BytesIO(write_workbook([Sheet("a", ["a"] * columns, [["word " * 30] * columns])]))).active
    assert sheet.page_setup.fitToWidth == pages
    assert sheet.column_dimensions["A"].width * columns <= 230 * pages
