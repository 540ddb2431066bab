from dataclasses import replace
from email.message import EmailMessage

import pytest

from config.errors import InputError
from connectors.files.delimited import write_csv
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from connectors.files.suite_workbook import SuiteWorkbook
from connectors.files.tests import read_tests
from connectors.files.tickets import read_tickets
from connectors.files.xlsx import read_xlsx
from connectors.records import Step


def make_table(header, *rows):
    return InputFile("a.csv", write_csv(header.split(","), rows))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("text", ["Gebühr", "À l’été, 5 € – “não”", "¿Año?"])
def test_csv_in_an_excel_encoding_equals_utf8(encoding, text):
    table = f"ID;Summary\r\nB-1;{text}\r\n"
    assert read_tickets(InputFile("a.csv", table.encode(encoding))) == read_tickets(InputFile("a.csv", table.encode()))


def test_decomposed_accents_and_no_break_spaces_do_not_change_a_document():
    clean, copied = (
        read_document(InputFile("a.md", text.encode())) for text in ("# Café\n- a", "#\xa0Cafe\u0301\n-\xa0a")
    )
    assert copied == clean and clean.title == "Café"


@pytest.mark.parametrize("repeat_count", [1, 200])
@pytest.mark.parametrize(
    ("text", "encodings"),
    [
        *(
            (text, ("utf-8", "utf-8-sig", "utf-16", "cp1252"))
            for text in ("# Gebühr", "¿Año?", "„5 €“", "Hän päättää määräpäivän.", "800×600", "Déjà créé", "Søk på lån")
        ),
        *((text, ("utf-8", "utf-8-sig", "utf-16")) for text in ("✓,✗", "± § →", "Opłata za książkę", "Штраф")),
    ],
)
def test_decoding_is_independent_of_length_and_first_character(text, encodings, repeat_count):
    text = f"{text}\n" * repeat_count
    assert {InputFile("a.txt", text.encode(encoding)).decode_text() for encoding in encodings} == {text}


@pytest.mark.parametrize(
    ("header", "issue_type", "status"),
    [
        (
            "Zusammenfassung,Vorgangsschlüssel,Vorgangstyp,Status,Benutzerdefinierte Felder (Akzeptanzkriterien)",
            "Story",
            "Fertig",
        ),
        ("Résumé,Clé de ticket,Type de ticket,État,Champs personnalisés (Critères d’acceptation)", "Récit", "Terminé"),
        (
            "Resumen,Clave de incidencia,Tipo de Incidencia,Estado,Campo personalizado (Acceptance Criteria)",
            "Historia",
            "Listo",
        ),
    ],
)
def test_translated_jira_export_keeps_its_fields(header, issue_type, status):
    (ticket,) = read_tickets(make_table(header, ["Renew", "B-2", issue_type, status, "* *Twice*"]))
    assert (ticket.key, ticket.type, ticket.done, ticket.text) == ("B-2", "Story", True, "Renew\n- Twice")


def test_unused_column_gets_a_note_only_if_it_resembles_a_missing_field():
    notes = []
    header = "Avain,Summary,Criteria for sign-off,Parent summary,Project description,Assignee"
    read_tickets(make_table(header, ["B-1", "Renew", "Twice", "Loans", "Library", "Ann"]), notes.extend)
    read_tests(make_table("ID,Title,Steps,What we expect", ["1", "Renew", "Click", "Renewed"]), notes.extend)
    assert [note.split('"')[1::2] for note in notes] == [
        ["Avain", "Issue key"],
        ["Criteria for sign-off", "Acceptance Criteria"],
        ["What we expect", "Expected Result"],
    ]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("<div>It&#39;s 21&nbsp;days.<br></div><ul><li>Twice</li></ul>", "It's 21 days.\n- Twice"),
        ("Greet <name> for <s>7</s>5 days", "Greet <name> for 5 days"),
        ("Use <br> if a < b & c > d", "Use <br> if a < b & c > d"),
        ('The name "<b>x</b>" is escaped', 'The name "<b>x</b>" is escaped'),
    ],
)
def test_html_in_a_cell_is_markup_unless_it_is_the_subject(cell, expected):
    assert read_tickets(make_table("ID,Description", ["1", cell]))[0].text == expected


def test_html_steps_are_parsed_and_unchanged_cells_keep_their_markup():
    row = ["1", "Renew", "<ol><li>Open</li><li>Save</li></ol>", "<b>x</b>"]
    source = make_table("ID,Title,Steps,Test Data", row)
    (test,) = read_tests(source)
    assert test.steps == (Step("Open", "<b>x</b>"), Step("Save"))
    suite = SuiteWorkbook(source)
    assert suite.update_test(replace(test, title="Extend"))
    assert read_xlsx(InputFile("a.xlsx", suite.write_bytes([])))[0].rows[1] == ["1", "Extend", *row[2:]]


def test_qase_steps_are_parsed():
    source = make_table(
        "v2.id,title,steps_actions,steps_result,steps_data,suite",
        ["8", "Renew", '1. "Click "Renew""\n2. "Wait\na day"', '1. ""\n2. "Renewed"', '1. "B-1"\n2. ""', "Loans"],
        ["", "", "", "", "", "Fees"],
        ["9", "Pay", '1. "Pay"', '1. "Paid"', '1. ""', "Fees"],
    )
    assert [(test.id, test.steps, test.extra) for test in read_tests(source)] == [
        ("8", (Step('Click "Renew"', "B-1"), Step("Wait\na day", "", "Renewed")), (("suite", "Loans"),)),
        ("9", (Step("Pay", "", "Paid"),), (("suite", "Fees"),)),
    ]


@pytest.mark.parametrize("name", ["a.xls", "a.html"])
def test_jira_html_table_is_read_as_tickets(name):
    html = """<html><table><tr><td colspan=3>Summary</td></tr><tr><td colspan=3>Displaying 1 issue</td></tr></table>
    <table><tr><th>Key</th><th>Summary</th><th>Description</th></tr>
    <tr><td><a href="https://example.org/B-1">B-1</a></td><td> Renew </td><td>A *loan*.<ul><li>Twice</li></ul></td></tr>
    </table></html>"""
    (ticket,) = read_tickets(InputFile(name, html.encode()))
    assert (ticket.key, ticket.text) == ("B-1", "Renew\nA *loan*.\n- Twice")


def test_mhtml_is_read_unless_truncated():
    message = EmailMessage()
    message.add_related("<html><h1>Fees</h1><p>Die Gebühr ist 5 €.</p></html>", subtype="html", cte="quoted-printable")
    message.add_related(b"\x89PNG", maintype="image", subtype="png")
    document = read_document(InputFile("a.doc", bytes(message)))
    assert (document.title, [block.text for block in document.blocks]) == ("Fees", ["Die Gebühr ist 5 €."])
    with pytest.raises(InputError, match="truncated"):
        read_document(InputFile("a.doc", bytes(message)[:-30]))


@pytest.mark.parametrize("name", ["a.doc", "a.xls"])
def test_binary_office_format_error_names_the_remedy(name):
    with pytest.raises(InputError, match=f"save it as .{name[2:]}x"):
        read_document(InputFile(name, b"\xd0\xcf\x11\xe0" + bytes(60)))


@pytest.mark.parametrize(("encoding", "is_reported"), [("utf-8", False), ("utf-16", False), ("cp1251", True)])
def test_reading_a_single_byte_code_page_is_reported(caplog, encoding, is_reported):
    InputFile("a.csv", "Key,Summary\nA-1,Штраф".encode(encoding)).decode_text()
    assert ("Windows-1252" in caplog.text) == is_reported
