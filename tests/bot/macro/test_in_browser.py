"""Macro tests in Chromium, on a page of the fake Atlassian server."""

import openpyxl
import pytest

from bot.demo.macro import get_identity_provider, install_macro
from bot.web.server import BackgroundServer
from tests.bot.macro.macro_client import start_with_macro

expect = pytest.importorskip("playwright.sync_api").expect

LOAN_PERIOD_QUESTION = "How long may a member keep a book?"


@pytest.fixture
def open_macro(browser, add_loans_page):
    """A function that opens a page containing the macro and returns the macro's frame."""
    servers = []

    def open_page(bot, **settings):
        page = add_loans_page(bot)
        servers.append(BackgroundServer(start_with_macro(bot, **settings).client.application))
        # "localhost" makes the bot cross-site to Confluence, as in production.
        install_macro(bot.site, servers[0].url.replace("127.0.0.1", "localhost"))
        browser.goto(bot.site.get_page_url(page))
        return browser.frame_locator("iframe")

    yield open_page
    for server in servers:
        server.stop()


def submit_question(macro, question):
    macro.get_by_label("Your question").fill(question)
    macro.get_by_label("Your question").press("Enter")


def test_user_asks_follows_up_and_downloads_scenarios(bot, open_macro, browser):
    bot.site.add_page("DOCS", "Opening hours", "<p>The reading room opens at 9:00.</p>")
    macro = open_macro(bot)
    log = macro.get_by_role("log")
    submit_question(macro, LOAN_PERIOD_QUESTION)
    expect(log).to_contain_text("A member may keep a book for 21 days.")
    expect(macro.get_by_label("Your question")).to_be_focused()
    with browser.context.expect_page() as opened:
        log.get_by_role("link").first.press("Enter")
    opened.value.wait_for_url("**#*period")
    opened.value.close()

    page = next(id for id, site_page in bot.site.pages.items() if site_page.title == "Lending")
    bot.site.edit_page(page, bot.site.pages[page].storage.replace("21 days", "28 days"), by="maria")
    bot.run_pending_jobs()
    submit_question(macro, "Who changed that?")
    expect(log.locator("strong", has_text="28")).to_contain_text("28")

    macro.get_by_role("button", name="New topic").press("Enter")
    expect(log).to_be_empty()
    macro.get_by_label("This page", exact=True).check()
    submit_question(macro, "When does the reading room open?")
    expect(log).to_contain_text("No certain answer")

    macro.get_by_text("Test scenarios for a chapter").press("Enter")
    macro.get_by_label("Chapter").select_option('["Loans","Renewals"]')
    macro.get_by_role("button", name="Write scenarios").press("Enter")
    with browser.expect_download() as download:
        macro.get_by_role("button", name="Download").press("Enter")
    download.value.save_as(download.value.suggested_filename)
    assert "at most 2 times" in str(list(openpyxl.load_workbook("scenarios-Renewals.xlsx")["Scenarios"].values))

    height = macro.locator("body").evaluate("body => Math.ceil(body.getBoundingClientRect().height)")
    expect(browser.locator("iframe")).to_have_attribute("height", str(height))
    assert not browser.context.cookies()


def test_an_error_is_announced_and_can_be_retried_in_either_theme(bot, open_macro, browser):
    macro = open_macro(bot)
    expect(macro.locator("main")).to_have_css("background-color", "rgb(255, 255, 255)")
    browser.emulate_media(color_scheme="dark")
    expect(macro.locator("main")).to_have_css("background-color", "rgb(31, 31, 33)")
    bot.site.fail_next(500, path="/pages" if bot.site.cloud else "/content")
    submit_question(macro, LOAN_PERIOD_QUESTION)
    expect(macro.get_by_role("alert")).to_contain_text("Confluence did not answer")
    macro.get_by_role("button", name="Try again").press("Enter")
    expect(macro.get_by_role("log")).to_contain_text("21 days")


def test_session_persists_until_the_confluence_user_changes(datacenter_bot, open_macro, browser):
    site, macro = datacenter_bot.site, open_macro(datacenter_bot)
    submit_question(macro, LOAN_PERIOD_QUESTION)
    expect(macro.get_by_role("log")).to_contain_text("21 days")
    get_identity_provider(site).consenting_user = None  # any further sign-in is declined

    browser.reload()
    expect(macro.locator("html")).to_have_css("color-scheme", "light dark")
    submit_question(macro, LOAN_PERIOD_QUESTION)
    expect(macro.get_by_role("log")).to_contain_text("21 days")

    render_for_alex = site.macro_html
    site.macro_html = lambda page: render_for_alex(page).replace(
        site.get_account_id("alex"), site.get_account_id("ben")
    )
    browser.reload()
    expect(macro.locator("html")).to_have_css("color-scheme", "light dark")
    submit_question(macro, LOAN_PERIOD_QUESTION)
    expect(macro.get_by_role("alert")).to_contain_text("Access was not allowed")
