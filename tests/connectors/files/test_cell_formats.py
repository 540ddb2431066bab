import io
from dataclasses import replace
from datetime import datetime, time, timedelta

import pytest
from openpyxl import Workbook, load_workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from connectors.files.input_file import InputFile
from connectors.files.suite_workbook import SuiteWorkbook
from connectors.files.tests import read_tests
from connectors.files.xlsx import read_xlsx
from connectors.records import Step

STRUCK_RUN = TextBlock(InlineFont(strike=True), "7")


def make_workbook(rows, struck_cells=(), number_formats=()):
    sheet = Workbook().active
    for row in rows:
        sheet.append(row)
    for coordinate in struck_cells:
        sheet[coordinate].font = Font(strike=True)
    for coordinate, number_format in number_formats:
        sheet[coordinate].number_format = number_format
    sheet.parent.save(output := io.BytesIO())
    return InputFile("a.xlsx", output.getvalue())


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (4.5, '"$"#,##0.00', "$4.50"),
        (-1234.5, '"$"#,##0.00', "-$1,234.50"),
        (1250, "#,##0.00\\ [$€-407]", "1,250.00 €"),
        (4.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$4.50"),
        (-3, "0;[Red]-0", "-3"),
        (0, '0;-0;"free"', "free"),
        (0.125, "0.00%", "12.50%"),
        (2.675, "0.00", "2.68"),
        (0.5, "0.##", "0.5"),
        (7, "000", "007"),
        (7, '"REQ-"000', "REQ-007"),
        (14, 'General" days"', "14 days"),
        (2_500_000, '0.0,,"M"', "2.5M"),
        (5551234, "[<=9999999]###-####;(###) ###-####", "555-1234"),
        (1.5, "# ?/?", "1.5"),
        (12000, "0.00E+00", "12000"),
        (datetime(2027, 3, 4), "dd\\.mm\\.yyyy", "04.03.2027"),
        (datetime(2027, 3, 4), "[$-409]mmmm d, yyyy;@", "March 4, 2027"),
        (datetime(2027, 3, 4), "mm-dd-yy", "2027-03-04"),
        (datetime(2027, 3, 4, 9, 5), "yyyy-mm-dd hh:mm", "2027-03-04 09:05"),
        (time(17, 30), "h:mm AM/PM", "5:30 PM"),
        (timedelta(hours=36, minutes=5), "[h]:mm", "36:05"),
    ],
)
def test_cell_is_read_as_displayed(value, number_format, expected):
    assert read_xlsx(make_workbook([[value]], number_formats=[("A1", number_format)]))[0].rows == [[expected]]


def test_struck_text_is_omitted_and_a_footnote_mark_is_no_digit():
    row = [
        CellRichText("for ", STRUCK_RUN, " 5 days"),
        "obsolete",
        12,
        CellRichText("old ", TextBlock(InlineFont(b=True), "new")),
        CellRichText("$250", TextBlock(InlineFont(vertAlign="superscript"), "1")),
        CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6")),
    ]
    assert read_xlsx(make_workbook([row], ["B1", "C1", "D1"]))[0].rows == [["for 5 days", "", "", "new", "$250", "10⁶"]]


def test_symbol_font_is_decoded_in_a_cell_and_in_a_run():
    workbook = Workbook()
    workbook.active.append(["ü", CellRichText("Online ", TextBlock(InlineFont(rFont="Wingdings 2"), "O"))])
    workbook.active["A1"].font = Font(name="Wingdings")
    workbook.save(file := io.BytesIO())
    assert read_xlsx(InputFile("a.xlsx", file.getvalue()))[0].rows == [["✓", "Online ✗"]]


def test_editing_a_suite_keeps_unchanged_cells_and_does_not_strike_new_text():
    rows = [
        ["ID", "Title", "Action", "Test Data", "Expected Result"],
        ["T-1", "Hold", CellRichText("Wait ", STRUCK_RUN, "5 days"), 4.5, "obsolete"],
        ["T-2", "Removed"],
        ["T-3", "Open", "<p>Type the code</p>"],
    ]
    source = make_workbook(rows, ["E2", "A3", "B3"], [("D2", '"$"0.00')])
    updated = replace(read_tests(source)[0], steps=(Step("Wait 5 days", "$4.50", "It is held"),))
    suite = SuiteWorkbook(source)
    assert suite.update_test(updated)
    data = suite.write_bytes([])
    sheet = load_workbook(io.BytesIO(data), rich_text=True).active
    assert (str(sheet["C2"].value), sheet["C2"].value[1].font.strike) == ("Wait 75 days", True)
    assert [sheet[name].value for name in ("D2", "B3", "C4")] == [4.5, "Removed", "<p>Type the code</p>"]
    assert read_tests(InputFile("a.xlsx", data))[0] == updated
