import io
import json

import pytest
from openpyxl import Workbook

from config.errors import InputError
from connectors.files import tests as test_reader
from connectors.files.documents import read_documents
from connectors.files.embedded_tests import convert_ticket_to_test, extract_tests_from_document
from connectors.files.input_file import InputFile
from connectors.files.items import read_items
from connectors.files.prose import read_description
from connectors.files.questions import QuestionRecord, read_questions
from connectors.files.tickets import read_tickets
from connectors.records import Step, Ticket, TicketLink

CLEAN_CSV = "ID,Title,Description\nB-1,Borrow,Loans last 21 days.\nB-2,Renew,\n"


def make_csv_file(text):
    return InputFile("table.csv", text.encode())


@pytest.mark.parametrize(
    "data",
    [
        CLEAN_CSV.replace(",", ";").encode("utf-8-sig"),
        ("sep=;\n" + CLEAN_CSV.replace(",", ";")).encode(),
        CLEAN_CSV.replace(",", "\t").replace("\n", "\r\n").encode(),
        ("Library backlog\nProject,Lending\n\n" + CLEAN_CSV.replace("\n", "\n,,\n")).encode(),
        CLEAN_CSV.replace("Title", " TITLE ").encode(),
    ],
)
def test_csv_variants_parse_identically(data):
    assert read_tickets(InputFile("table.csv", data)) == read_tickets(make_csv_file(CLEAN_CSV))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", CLEAN_CSV.encode("utf-16-le"), "Save it as UTF-8"),
        ("a.csv", b"id,title\n,\n", "a header and no tickets"),
        ("a.csv", b"colour,size\nred,2", "no column"),
        ("a.csv", b'id,text\n1,"open\n2,next', "quotation mark"),
        ("a.csv", b"", "empty"),
        ("a.jsonl", b'{"text": "a"}\n{oops', "line 2"),
        ("a.xlsx", b"no archive", "damaged"),
    ],
)
def test_invalid_table_error_names_the_cause(name, data, cause):
    with pytest.raises(InputError, match=cause):
        read_tickets(InputFile(name, data))


def test_duplicate_and_missing_ids_are_made_unique():
    assert [t.key for t in read_tickets(make_csv_file("id,text\nA,one\nA,two\n,three"))] == ["A", "A#2", "3"]


def test_jira_csv_export_is_parsed():
    story, epic = read_tickets(
        make_csv_file(
            "Summary,Issue key,Issue id,Status,Description,Custom field (Acceptance Criteria),"
            "Custom field (Story Points),Parent,Inward issue link (Blocks),Inward issue link (Blocks)\n"
            "Renew,B-2,102,Open,A *loan* is renewed.,* Twice at most,3.0,101,B-1,B-9\n"
            "Loans,B-1,101,Done,,,,,,\n"
        )
    )
    assert story.text == "Renew\nA loan is renewed.\n- Twice at most"
    assert (story.points, story.epic, story.done, epic.done) == (3, "B-1", False, True)
    assert story.links == (TicketLink("is blocked by", "B-1", True), TicketLink("is blocked by", "B-9"))


def test_merged_titles_group_the_steps_of_a_workbook():
    workbook = Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet()
    for row in (["Title", "Step", "Expected"], ["Fine", "Return", 2], [None, "Pay", 0], ["Fine", "Waive", 0]):
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    workbook.save(buffer := io.BytesIO())
    assert [test.steps for test in read_items(InputFile("t.xlsx", buffer.getvalue()))] == [
        (Step("Return", "", "2"), Step("Pay", "", "0")),
        (Step("Waive", "", "0"),),
    ]


def test_numbered_steps_in_one_cell_are_split():
    (test,) = test_reader.read_tests(
        make_csv_file('ID,Steps,Expected Result\nT1,"1. Scan\n2. Confirm","2. A slip prints"')
    )
    assert test.steps == (Step("Scan"), Step("Confirm", "", "A slip prints"))


@pytest.mark.parametrize(
    ("text", "precondition", "step"),
    [
        ("h3. Precondition\nA card\nh3. Steps\n# Scan it. Expected: A beep", "A card", Step("Scan it.", "", "A beep")),
        ("Given a card\nWhen I scan\nThen it beeps", "Given a card", Step("When I scan", "", "Then it beeps")),
        ("A card\n||Step||Expected Result||\n|Scan|A beep|", "A card", Step("Scan", "", "A beep")),
    ],
)
def test_steps_are_parsed_from_an_issue_description(text, precondition, step):
    test = convert_ticket_to_test(Ticket("B-5", "Scan", read_description(text, from_jira=True)))
    assert (test.precondition, test.steps) == (precondition, (step,))


def test_only_test_tables_are_extracted_from_a_page():
    page = read_description("||Case||Action||Result||\n|Late|Fine|Paid|\n\n||Test ID||Step||Expected||\n|T1|Scan|Beep|")
    assert [test.id for test in extract_tests_from_document(page)] == ["T1"]


def test_history_contains_only_user_turns():
    turns = [{"speaker": "user", "text": "Can I renew?"}, {"speaker": "agent", "text": "Yes."}]
    data = json.dumps({"question": "How often?", "history": turns}).encode()
    assert read_questions(InputFile("q.jsonl", data)) == [QuestionRecord("1", "How often?", ("Can I renew?",))]


def test_unreadable_file_does_not_abort_directory_reading(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules" / "loans.md").write_text("# Loans\nThey last 21 days.")
    (tmp_path / "broken.pdf").write_bytes(b"no")
    broken, loans = read_documents(tmp_path)
    assert "damaged" in broken.notes[0]
    assert (loans.id, loans.title) == ("rules/loans.md", "Loans")


def test_empty_document_gets_a_note(tmp_path):
    (tmp_path / "blank.md").write_text(" \n")
    (tmp_path / "pages.csv").write_text("id,text\n")
    blank, pages = read_documents(tmp_path)
    assert "blank.md holds no text" in blank.notes[0]
    assert "a header and no documents" in pages.notes[0]
    assert blank.sections and not pages.sections  # distinguishes empty from unreadable


def test_jira_export_documents_are_parsed_as_wiki_markup(tmp_path):
    (path := tmp_path / "jira.csv").write_text('Issue key,Description\nB-1,"h2. Loans\nLast *21* days."')
    assert read_documents(path)[0].text == "Loans\nLast 21 days."


@pytest.mark.parametrize(
    ("table", "steps"),
    [
        ("Step,Expected,Expected\nScan,A beep,A slip", [Step("Scan", "", "A beep\nA slip")]),
        ("Action,Step Description,Expected\nScan,Hold it flat,A beep", [Step("Scan\nHold it flat", "", "A beep")]),
        ("Step,Action\n2a,Scan", [Step("Scan")]),
        ("Steps,Steps (Step)\nStep Description: Scan,Scan", [Step("Scan")]),
        ("Test Data,Description\nCard 7,1. Scan. Expected: A beep", [Step("Scan.", "Card 7", "A beep")]),
        ('Steps,Expected\n"[{""action"": ""Scan""}]",A beep', [Step("Scan"), Step("", "", "A beep")]),
    ],
)
def test_no_column_of_a_step_is_lost(table, steps):
    (test,) = test_reader.read_tests(make_csv_file(table))
    assert list(test.steps) == steps
