"""Generating test scenarios through the macro."""

import io

import openpyxl
import pytest
from sqlalchemy import select

from bot.demo.site import BOT_USER
from bot.store.tables import AlertRow, ItemRow
from tests.bot.macro.macro_client import MacroClient, extract_text, start_with_macro
from tests.running_bot import SPACE, to_storage


def get_stored_tests(bot):
    return bot.database.fetch_all(select(ItemRow.test).where(ItemRow.test.is_not(None)))


def test_chapter_scenarios_download_as_a_workbook(bot, add_loans_page):
    page = add_loans_page(bot)
    ann = MacroClient(start_with_macro(bot), "ann", page)
    assert ann.call_api("chapters").json["chapters"] == [["Loans"], ["Loans", "Loan period"], ["Loans", "Renewals"]]
    assert ann.generate_scenarios("Loans", "Renewals")["files"]
    name, data = ann.download("xlsx")
    steps = str(list(openpyxl.load_workbook(io.BytesIO(data))["Scenarios"].values))
    assert name == "scenarios-Renewals.xlsx"
    assert "at most 2 times" in steps and "21 days" not in steps
    assert ann.download("testrail")[0] == "scenarios-Renewals.csv"
    assert ann.call_api(f"results/{ann.last_id}/files/exe").status_code == 400
    assert MacroClient(bot, "ben", page).call_api(f"results/{ann.last_id}/files/xlsx").status_code == 404


def test_each_scenario_is_stored_once_with_its_page(cloud_bot, add_loans_page):
    page = add_loans_page(cloud_bot)
    ann = MacroClient(start_with_macro(cloud_bot), "ann", page)
    ann.generate_scenarios()
    whole_page_titles = sorted(test.title for test in get_stored_tests(cloud_bot))
    assert "will propose updates" in extract_text(ann.generate_scenarios("Loans", "Renewals"))
    assert whole_page_titles and sorted(test.title for test in get_stored_tests(cloud_bot)) == whole_page_titles
    assert all(test.references[0].target == page for test in get_stored_tests(cloud_bot))
    cloud_bot.site.edit_page(page, cloud_bot.site.pages[page].storage.replace("Renewals", "Extensions"))
    cloud_bot.run_pending_jobs()
    ann.generate_scenarios()
    assert len(get_stored_tests(cloud_bot)) == len(whole_page_titles)


def test_page_edit_proposes_updates_to_stored_scenarios(cloud_bot, add_loans_page):
    page = add_loans_page(cloud_bot)
    MacroClient(start_with_macro(cloud_bot), "ann", page).generate_scenarios("Loans", "Renewals")
    cloud_bot.site.edit_page(page, cloud_bot.site.pages[page].storage.replace("at most 2 times", "at most 3 times"))
    cloud_bot.run_pending_jobs()
    updates = [
        update
        for findings in cloud_bot.database.fetch_all(select(AlertRow.findings))
        for update in findings.test_updates
    ]
    assert {update.test for update in updates} & {test.id for test in get_stored_tests(cloud_bot)}


@pytest.mark.parametrize("reason", ["restricted a second ago", "not to be quoted"])
def test_scenarios_of_a_restricted_or_unquotable_page_are_not_stored(bot, add_loans_page, reason):
    page = add_loans_page(bot)
    start_with_macro(bot, pairing={"may_quote": reason != "not to be quoted"})
    if reason == "restricted a second ago":
        bot.site.send_webhooks_to(None)
        bot.site.restrict_page(page, [BOT_USER, "ann"])
    result = MacroClient(bot, "ann", page).generate_scenarios()
    assert result["files"] and "will not update" in extract_text(result)
    assert not get_stored_tests(bot)


def test_chapters_with_identical_headings_are_distinguished(cloud_bot):
    text = "# Books\n## Limits\nAt most 7 books may be borrowed.\n# Films\n## Limits\nAt most 4 films may be borrowed."
    page = cloud_bot.site.add_page(SPACE, "Media", to_storage(text))
    ann = MacroClient(start_with_macro(cloud_bot), "ann", page)
    ann.generate_scenarios("Books", "Limits")
    ann.generate_scenarios("Films", "Limits")
    markdown = ann.download("md")[1].decode()
    assert "4 films" in markdown and "7 books" not in markdown
    assert "7 books" in str(get_stored_tests(cloud_bot)) and "4 films" in str(get_stored_tests(cloud_bot))


def test_a_missing_chapter_or_an_empty_page_is_explained(cloud_bot, add_loans_page):
    page, empty = add_loans_page(cloud_bot), cloud_bot.site.add_page(SPACE, "Blank", "")
    start_with_macro(cloud_bot)
    for page_id, chapter, reason in ((page, ["Fines"], "no longer has this chapter"), (empty, [], "no text")):
        ann = MacroClient(cloud_bot, "ann", page_id)
        ann.submit("scenarios", {"chapter": chapter})
        assert reason in ann.get_result().json["status"]
