"""What an edited copy of a user's workbook keeps: runs, value types and references."""

import io
from dataclasses import replace
from datetime import datetime, time

import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation

from connectors.files.input_file import InputFile
from connectors.files.suite_workbook import SuiteWorkbook
from connectors.files.tests import read_tests
from connectors.files.workbook import Sheet, write_into_template
from connectors.records import Step, TestCase

HEADER = ["ID", "Title", "Action", "Test Data", "Expected Result"]
FONTS = {"~": InlineFont(strike=True), "*": InlineFont(b=True), "^": InlineFont(vertAlign="superscript")}


def save_workbook(workbook):
    workbook.save(output := io.BytesIO())
    return InputFile("a.xlsx", output.getvalue())


def parse_runs(text):
    """`text` has runs separated by "|", each with an optional key of FONTS as its prefix."""
    return CellRichText([TextBlock(FONTS[run[0]], run[1:]) if run[0] in FONTS else run for run in text.split("|")])


def edit_cell(value, text, **attributes):
    workbook = Workbook()
    workbook.active.append(HEADER)
    workbook.active.append(["T-1", "Pay", "Enter it", value, "Paid"])
    for name, attribute in attributes.items():
        setattr(workbook.active["D2"], name, attribute)
    source = save_workbook(workbook)
    suite, updated = SuiteWorkbook(source), replace(read_tests(source)[0], steps=(Step("Enter it", text, "Paid"),))
    assert suite.update_test(updated)
    data = suite.write_bytes([])
    assert read_tests(InputFile("a.xlsx", data)) == [updated]
    return load_workbook(io.BytesIO(data), rich_text=True).active["D2"].value


@pytest.mark.parametrize(
    ("runs", "text", "expected"),
    [
        ("after |~60 |30 minutes |*idle", "after 15 minutes idle", "after |~60 |15 minutes |*idle"),
        ("30 minutes|^1|~ then mail", "15 minutes", "15 minutes|^1|~ then mail"),
        ("for |~5| 5 days", "for 9 days", "for |~5| 9 days"),
        ("pay |*$250|^1| now", "pay $300 now", "pay |*$300|^1| now"),
        ("*Wait| 5 long days|^1", "Wait 5 days or more", "*Wait| 5 days|^1| or more"),
        ("10|^6| rows", "10⁶ cells", "10|^6| cells"),
        ("=|*5| days", "=9 days", "=|*9| days"),
    ],
)
def test_only_the_changed_words_of_rich_text_change(runs, text, expected):
    assert edit_cell(parse_runs(runs), text) == parse_runs(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Wait 9 days now", "<p>Wait <s>5</s> <b>9</b> days now</p>"),
        ("First Wait 5 days", "<p>First Wait <s>5</s> <b>5</b> days</p>"),
        ("Cancel", "Cancel"),
    ],
)
def test_html_keeps_its_tags_unless_an_edit_spans_them(text, expected):
    assert edit_cell("<p>Wait <s>5</s> <b>5</b> days</p>", text) == expected


def test_struck_cell_keeps_its_text():
    assert edit_cell("cash", "card", font=Font(strike=True)) == parse_runs("~cash| card")


@pytest.mark.parametrize(
    ("value", "number_format", "text", "expected"),
    [
        (200.01, '"EUR "0.00', "EUR 250.01", 250.01),
        (5, "General", "0", 0),
        (5, "#,##0;(#,##0)", "(1,200)", -1200),
        (0.05, "0.0%", "7.5%", 0.075),
        (datetime(2027, 3, 4), "dd.mm.yyyy", "01.04.2027", datetime(2027, 4, 1)),
        (datetime(2027, 3, 4), "mm-dd-yy", "2027-04-01", datetime(2027, 4, 1)),
        (time(17, 30), "h:mm AM/PM", "6:15 PM", time(18, 15)),
        (200, '"EUR "0', "USD 250", "USD 250"),
        (5, "General", "007", "007"),
        ("5", "General", "7", "7"),
    ],
)
def test_value_keeps_its_type_if_its_format_displays_the_new_text(value, number_format, text, expected):
    assert edit_cell(value, text, number_format=number_format) == expected


def fill_template(source):
    return write_into_template(source, Sheet("Tests", HEADER, [["T-9", "Pay", "Enter it", "5", "Paid"]] * 4))


def append_tests(source):
    suite = SuiteWorkbook(source)
    assert all(suite.add_test(TestCase(name, "Pay", steps=(Step("Enter it"),))) for name in ("T-3", "T-4"))
    return suite.write_bytes([])


@pytest.mark.parametrize(
    ("write_rows", "footer_row"), [(fill_template, 0), (fill_template, 5), (fill_template, 20), (append_tests, 0)]
)
def test_ranges_are_extended_to_the_written_rows(write_rows, footer_row):
    workbook = Workbook()
    sheet = workbook.active
    sheet.title = "Test runs"
    for row in (HEADER, ["T-1", "Open", "Click", "1", "Shown"], ["T-2", "Close", "Click", "2", "Hidden"]):
        sheet.append(row)
    if footer_row:
        sheet.cell(footer_row, 1, "Signed:")
    sheet.add_data_validation(DataValidation(type="list", formula1='"Pass,Fail"', sqref="E2:E3 D3"))
    sheet.conditional_formatting.add("E2:E3", CellIsRule(operator="equal", formula=['"Pass"']))
    sheet.print_area = "A1:E3"
    workbook.defined_names["Results"] = DefinedName("Results", attr_text="'Test runs'!$E$2:$E$3")
    workbook.create_sheet("Summary").append(["=COUNTA('Test runs'!E2:E3,E2:E3)", "=SUM('Test runs'!A3:E3)"])
    output = load_workbook(io.BytesIO(write_rows(save_workbook(workbook))))
    assert list(output["Summary"].values) == [("=COUNTA('Test runs'!E2:E5,E2:E3)", "=SUM('Test runs'!A3:E3)")]
    assert output.defined_names["Results"].value == "'Test runs'!$E$2:$E$5"
    assert output.active.data_validations.dataValidation[0].sqref == "D3:D5 E2:E5"
    assert [str(entry.sqref) for entry in output.active.conditional_formatting] == ["E2:E5"]
    assert output.active.print_area in ("", "'Test runs'!$A$1:$E$5")
