"""Console tests in Chromium. The `browser` fixture fails on any script error or CSP violation."""

import pytest
from openpyxl import load_workbook

from bot.web.server import BackgroundServer
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from tests.bot.console.console_client import PASSWORD
from tests.bot.console.sample_uploads import NEW_SPECIFICATION, OLD_SPECIFICATION, TESTS
from tests.bot.library_project import replace_page_text


@pytest.fixture
def console(lib, browser):
    """A browser page signed in by keyboard, with two held alerts."""
    lib.start(console_password=PASSWORD, pairing={"max_alerts": 1})
    replace_page_text(lib.site, lib.page, "8 books", "6 books")
    lib.run_pending_jobs()
    server = BackgroundServer(lib.client.application)
    browser.goto(server.url)
    browser.get_by_label("Password").fill(PASSWORD)
    browser.keyboard.press("Enter")
    browser.get_by_role("heading", name="Activity").wait_for()
    yield browser
    browser.goto("about:blank")
    server.stop()


def click_link(console, name):
    console.get_by_role("link", name=name, exact=True).click()
    console.wait_for_load_state()


def test_console_navigation_works_in_a_mobile_viewport(console, lib):
    console.set_viewport_size({"width": 390, "height": 800})
    console.wait_for_load_state()
    console.keyboard.press("/")
    assert console.evaluate("document.activeElement.type") == "search"
    click_link(console, "Alerts")
    console.get_by_role("button", name="Approve 2 alerts").click()
    console.get_by_role("button", name="Approve").wait_for(state="detached")
    lib.run_pending_jobs()
    assert lib.get_bot_comments("LIB-1", "alert")

    for name in ("Activity", "Comments", "Commands", "Alerts", "Backlog", "Release", "Rules", "Tools", "Traceability"):
        click_link(console, name)
        assert console.evaluate("document.documentElement.scrollWidth") == 390, name
    link_edges = console.locator("header nav a").evaluate_all(
        "links => links.map(a => a.getBoundingClientRect().right)"
    )
    assert max(link_edges) <= 390 and console.evaluate("document.querySelector('header nav').scrollLeft") == 0
    click_link(console, "Lending rules")
    console.locator(".box.alerted").first.click()
    console.get_by_role("heading", name="Evidence for LIB-1").wait_for()
    console.get_by_role("button", name="Sign out").click()
    console.get_by_label("Password").wait_for()


def test_file_selection_persists_after_an_error_and_workbook_downloads(console):
    def select_file(label, file):
        console.get_by_label(label).set_input_files(
            {"name": file[0], "mimeType": "text/plain", "buffer": file[1].encode()}
        )

    click_link(console, "Tools")
    select_file("Old specification", OLD_SPECIFICATION)
    select_file("New specification", ("broken.docx", "no archive"))
    select_file("such as an Xray export", TESTS)
    console.get_by_role("button", name="Compare").click()
    assert "broken.docx" in console.get_by_role("alert").inner_text()

    select_file("New specification", NEW_SPECIFICATION)
    console.get_by_role("button", name="Compare").click()
    with console.expect_download() as download:
        console.get_by_role("link", name="Download").click()
    (test,) = read_tests(InputFile(download.value.suggested_filename, download.value.path().read_bytes()))
    assert "30 bicycles" in test.text


def test_release_report_shows_a_scope_downloads_it_and_starts_again_from_a_new_baseline(console, lib, tmp_path):
    def show_report(version):
        console.get_by_label("Scope").select_option(label="Fix version")
        console.get_by_label("Name, key or query").fill(version)
        console.get_by_role("button", name="Show report").click()

    lib.site.edit_issue("LIB-1", fix_versions=["<b>2.0</b>"])
    lib.run_pending_jobs()
    click_link(console, "Release")
    show_report("3.0")
    assert "has no ticket of LIB" in console.get_by_role("alert").inner_text()
    show_report("<b>2.0</b>")
    console.get_by_role("heading", name="Not ready: 1 stale test, 2 held alerts.").wait_for()
    assert "Fix version “<b>2.0</b>”" in console.locator(".verdict").inner_text()
    assert "key in (LIB-5)" in console.locator("#reruns").inner_text()
    assert console.locator(".bars rect.unmet").bounding_box()["width"] > 100
    with console.expect_download() as download:
        console.get_by_role("link", name="Download Workbook").click()
    download.value.save_as(tmp_path / "report.xlsx")
    assert "<b>2.0</b>" in load_workbook(tmp_path / "report.xlsx")["Summary"]["B3"].value

    console.set_viewport_size({"width": 390, "height": 800})
    assert console.evaluate("document.documentElement.scrollWidth") == 390
    for _ in range(2):
        assert not console.get_by_text("never moved").count()
        console.get_by_label("Name of the new baseline").fill("Release 2")
        with console.expect_navigation():
            console.get_by_role("button", name="Create baseline").click()
    console.get_by_text("never moved").wait_for()
    console.go_back()
    assert "None found" in console.locator("#changes").inner_text()
    assert "Must be edited" in console.locator("#reruns").inner_text(), "a stale test outlasts a baseline"
