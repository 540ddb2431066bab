from contextlib import closing
from io import BytesIO
from zipfile import ZipFile

import pytest

from bot.core.services import Services
from bot.web.app import create_app
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from connectors.files.workbook import Sheet, write_workbook
from tests.bot.console.console_client import start_and_sign_in
from tests.bot.console.sample_uploads import NEW_SPECIFICATION, OLD_SPECIFICATION, PLAN, TESTS, TICKETS
from tests.scripted_model import ScriptedChat


@pytest.fixture
def empty(cloud_bot):
    return start_and_sign_in(cloud_bot)


def read_downloaded_tests(console_page):
    return read_tests(InputFile(*console_page.download))


def test_compare_matches_cli_output_and_stores_nothing(empty, cloud_bot, storytrace, tmp_path):
    files = {"old": OLD_SPECIFICATION, "new": NEW_SPECIFICATION, "tests": TESTS, "tickets": TICKETS, "plan": PLAN}
    console_page = empty.submit_form(empty.get_page("/tools/compare"), "Compare", **files)
    assert "Value changed" in console_page.text and "FER-1" in console_page.text
    assert (
        "30 bicycles" in read_downloaded_tests(console_page)[0].text
        and console_page.download[0] == "updated-tests.xlsx"
    )
    assert "bicycles" not in cloud_bot.dump_database()

    for name, text in files.values():
        (tmp_path / name).write_text(text)
    options = ["--tests", TESTS[0], "--tickets", TICKETS[0], "--plan", PLAN[0], "--out", "out.csv"]
    assert storytrace("impact", OLD_SPECIFICATION[0], NEW_SPECIFICATION[0], *options, "--format", "xray").status == 0
    as_csv = empty.submit_form(console_page, "Compare", **files, format="xray")
    assert as_csv.download == ("updated-tests.csv", (tmp_path / "out.csv").read_bytes())


def test_compare_without_work_items_lists_only_changes(empty):
    console_page = empty.submit_form(
        empty.get_page("/tools/compare"), "Compare", old=OLD_SPECIFICATION, new=NEW_SPECIFICATION
    )
    assert "Value changed" in console_page.text and "No tests or tickets were uploaded" in console_page.text
    assert "affected" not in console_page.text and "--tickets" not in console_page.text
    assert "Gaps" not in console_page.text and not console_page.get_texts("//a[@download]")


def test_shapes_that_a_workbook_download_lacks_have_a_note(empty):
    header, *rows = (line.split(",") for line in TESTS[1].splitlines())
    with ZipFile(data := BytesIO(write_workbook([Sheet("Tests", header, rows)])), "a") as archive:
        archive.writestr("xl/drawings/drawing1.xml", "<xdr:sp ></xdr:sp>")
    workbook, note = ("team.xlsx", data.getvalue()), "shapes of team.xlsx"
    files = {"old": OLD_SPECIFICATION, "new": NEW_SPECIFICATION, "tests": workbook}
    form = empty.get_page("/tools/compare")
    assert note in empty.submit_form(form, "Compare", **files).text
    assert note not in empty.submit_form(form, "Compare", **files, format="xray").text
    form = empty.get_page("/tools/scenarios")
    assert note in empty.submit_form(form, "Write", spec=OLD_SPECIFICATION, template=workbook).text


def test_invalid_input_renders_an_error_with_the_form(empty, monkeypatch):
    form = empty.get_page("/tools/compare")
    for field_values, expected_error in (
        ({"old": OLD_SPECIFICATION}, "new specification is missing"),
        ({"old": OLD_SPECIFICATION, "new": ("C:\\docs\\<b>.exe", "x")}, "<b>.exe is not a kind of file"),
        ({"old": OLD_SPECIFICATION, "new": ("broken.docx", "x")}, "broken.docx"),
        ({"old": OLD_SPECIFICATION, "new": NEW_SPECIFICATION, "format": "pdf"}, "xray"),
    ):
        console_page = empty.submit_form(form, "Compare", **field_values)
        assert (
            console_page.status == 400
            and expected_error in console_page.get_texts("//*[@role='alert']")[0]
            and console_page.get_texts("//form[@data-tool]")
        )
    monkeypatch.setattr("bot.console.sign_in.MAX_UPLOAD_BYTES", 1000)
    console_page = empty.submit_form(form, "Compare", old=OLD_SPECIFICATION, new=("big.md", "x" * 2000))
    assert console_page.status == 413 and "larger than 50 MB" in console_page.text


def test_questions_are_answered_with_quotes(admin):
    form = admin.get_page("/tools/ask")
    assert "A loan lasts 21 days." in str(
        admin.submit_form(form, "Ask", question="How long does a loan last?").get_texts("//blockquote")
    )
    assert "No certain answer" in admin.submit_form(form, "Ask", question="Which wine is served at the gala?").text
    assert "The request is empty" in admin.submit_form(form, "Ask", question="?").text


def test_web_only_process_does_not_open_the_embedded_index(admin, lib, embedder):
    form, settings = admin.get_page("/tools/ask"), lib.services.settings
    lib.stop()
    with (
        closing(Services(settings, embedder=embedder)) as web,
        closing(Services(settings, embedder=embedder)) as worker,
    ):
        admin.client.application = create_app(web)
        assert "QDRANT_URL" in admin.get_page("/tools/ask").text
        assert "QDRANT_URL" in admin.submit_form(form, "Ask", question="How long does a loan last?").text
        assert worker.open_index().get_versions()


def test_model_is_called_and_replies_are_not_cached(cloud_bot):
    chat = ScriptedChat("nonsense")
    admin = start_and_sign_in(cloud_bot, chat=chat)
    console_page = admin.submit_form(admin.get_page("/tools/scenarios"), "Write", spec=OLD_SPECIFICATION)
    assert "bicycles" in chat.prompts[0] and "bicycles" not in cloud_bot.dump_database()
    assert read_downloaded_tests(console_page) and admin.get_page("/").metrics["tokens today"] > 0


def test_scenarios_come_from_a_stored_page_or_a_file(admin, lib):
    form = admin.follow_link(admin.get_page(f"/trace/{lib.page}"), "Write scenarios")
    text = " ".join(test.text for test in read_downloaded_tests(admin.submit_form(form, "Write", chapter="loans")))
    assert "8 books" in text and "overdue" not in text
    assert "Name one of: Loans; Reservations; Fines" in admin.submit_form(form, "Write", chapter="Parking").text
    name, data = admin.submit_form(form, "Write", spec=OLD_SPECIFICATION, format="md").download
    assert name == "scenarios.md" and b"40 bicycles" in data
    assert "Choose a stored page or a file" in admin.submit_form(form, "Write", source="").text
