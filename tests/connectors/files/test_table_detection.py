import csv
import io
import json
import random

import pytest
from openpyxl import Workbook

from config.errors import InputError
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from connectors.files.items import read_items
from connectors.files.tickets import read_tickets

STORIES = [["ID", "Story"], ["1", "Borrow"], ["2", "Renew"]]
EXPECTED_TICKETS = [("1", "Borrow"), ("2", "Renew")]


def make_workbook(merged=(), **sheets):
    workbook = Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    workbook.save(buffer := io.BytesIO())
    return InputFile("a.xlsx", buffer.getvalue())


def read_keys_and_texts(source):
    return [(ticket.key, ticket.text) for ticket in read_tickets(source)]


@pytest.mark.parametrize("seed", range(60))
def test_table_parsing_is_independent_of_file_format(seed):
    rng = random.Random(seed)
    fragments = ["a", "Ü", "本", ",", ";", '"', "'", "|", " x ", "\t", "\n", "title", "😀"]
    records = [[f"B-{number}", f"A{''.join(rng.choices(fragments, k=6))}z", "Open"] for number in range(1, 6)]
    order = rng.sample(range(3), 3)
    rows = [["Lending backlog"], []] * rng.randrange(2)
    for row in [[rng.choice([str.upper, str.lower])(name) for name in ("Key", "Summary", "Status")], *records]:
        rows += [[row[column] for column in order], *[["", "", ""]] * rng.randrange(2)]
    text = io.StringIO()
    csv.writer(text, delimiter=rng.choice(",;\t"), quoting=rng.randrange(2)).writerows(rows)
    csv_file = InputFile("a.csv", text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig"])))
    expected = [(key, " ".join(title.split())) for key, title, _ in records]
    assert read_keys_and_texts(csv_file if seed % 6 else make_workbook(Backlog=rows)) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "```csv\nid,text\n1,Borrow\n2,Renew\n```\n"),
        ("a.csv", "id,title,points\nSprint 1,,\n1,Borrow,1\n2,Renew,2\n,Subtotal,3\nTotal,,3"),
        ("a.csv", "Title:,Lending,Status:,Draft,Version:,2\nid,text\n1,Borrow\n2,Renew"),
        ("a.jsonl", '```\n{"text": "Borrow"}\n{"text": "Renew"}\n```'),
        ("a.json", '{"name": "Lending", "stories": [{"text": "Borrow"}, {"text": "Renew"}]}'),
    ],
)
def test_fences_captions_and_metadata_are_skipped(name, text):
    assert read_keys_and_texts(InputFile(name, text.encode())) == EXPECTED_TICKETS


def test_front_matter_sheets_and_merged_footer_are_skipped():
    source = make_workbook(
        Cover=[["Title", "Backlog"], ["Author", "Kim"]],
        Log=[["Version", "Date", "Description", "Status"], ["1", "May", "First draft", "Sent"]],
        Stories=[*STORIES, ["Generated on Monday by Kim with Jira"]],
        merged=["A4:B4"],
    )
    assert read_keys_and_texts(source) == EXPECTED_TICKETS


def test_generated_ids_do_not_collide_with_another_sheet():
    assert read_keys_and_texts(make_workbook(Ideas=[["Story"], ["Reserve"]], Stories=STORIES)) == [
        ("1#2", "Reserve"),
        *EXPECTED_TICKETS,
    ]


def test_caption_row_between_tests_is_skipped():
    source = make_workbook(Tests=[["Test ID", "Step", "Expected"], ["Desk tests"], ["T1", "Scan", "A beep"]])
    assert [test.id for test in read_items(source)] == ["T1"]


def test_uncalculated_formula_is_not_treated_as_empty():
    source = make_workbook(Stories=[*STORIES, ["3", "=B2"]])
    with pytest.raises(InputError, match="row 4 is a formula"):
        read_keys_and_texts(source)
    assert "Formulas" in read_document(source).notes[0]
    assert (
        read_keys_and_texts(make_workbook(Stories=[["ID", "Story", "Cost"], ["1", "Borrow", "=1+1"]]))
        == EXPECTED_TICKETS[:1]
    )


def test_quotation_marks_in_an_unquoted_tab_separated_file_are_text():
    source = InputFile("a.tsv", b'id\ttext\n1\t"Save is shown\n2\t"Undo" is shown')
    assert read_keys_and_texts(source) == [("1", '"Save is shown'), ("2", '"Undo" is shown')]


def test_adf_in_json_is_converted_to_text():
    rich = {"type": "doc", "content": [{"type": "paragraph", "content": [{"type": "text", "text": "Borrow"}]}]}
    assert (
        read_keys_and_texts(InputFile("a.jsonl", json.dumps({"id": 1, "description": rich}).encode()))
        == EXPECTED_TICKETS[:1]
    )


def test_points_in_scientific_notation_are_parsed():
    assert read_tickets(InputFile("a.csv", b"title,points\nBorrow,5.0E-01"))[0].points == 0.5


def test_story_in_a_merged_cell_is_not_a_footer():
    source = make_workbook(
        Stories=[["ID", "Story"], ["1", "Borrow"], [None, "Renew"]], merged=["B1:D1", "B2:D2", "B3:D3"]
    )
    assert read_keys_and_texts(source) == EXPECTED_TICKETS


def test_nul_characters_are_removed():
    assert read_keys_and_texts(InputFile("a.jsonl", rb'{"text": "Borrow\u0000"}')) == EXPECTED_TICKETS[:1]


@pytest.mark.parametrize(
    "cover",
    [
        [["Title", "User stories"], ["Author", "Kim"], ["Date", "May"]],
        [["Lending"], [], [None, "Title", "Requirements"], [None, "Sent to:", "The desk"]],
        [["Story"], ["Version: 2"], ["Prepared by: Kim"]],
        [["Project", "Title", "Version", "Author"], ["Lending", "Backlog", "2", "Kim"]],
        [["Lending backlog"], [], ["Description"], ["All that was agreed in May."]],
    ],
)
def test_cover_sheet_is_detected_by_content(cover):
    stories = [["ID", "Story", "Description"], *STORIES[1:]]
    assert read_keys_and_texts(make_workbook(Sheet1=cover, Sheet2=stories)) == EXPECTED_TICKETS


def test_short_first_sheet_of_stories_is_not_a_cover():
    ideas = [["Ideas"], ["Author:", "Kim"], ["Title", "Description"], ["Reserve", "By phone"]]
    assert read_keys_and_texts(make_workbook(Ideas=ideas, Stories=STORIES)) == [
        ("1#2", "Reserve\nBy phone"),
        *EXPECTED_TICKETS,
    ]


def test_fractional_points_are_parsed():
    assert [ticket.points for ticket in read_tickets(InputFile("a.csv", "title,SP\nA,½\nB,1/2".encode()))] == [0.5, 0.5]


def test_full_width_characters_are_normalized():
    (ticket,) = read_tickets(InputFile("a.csv", "title,Custom field \uff08SP\uff09\nA,\uff12\uff0e\uff15".encode()))
    assert ticket.points == 2.5
