"""Jira translates type, field and link names into the language of the bot's account."""

import pytest
import requests

from bot.demo.site import BOT_USER
from connectors.atlassian.jira import connect_jira
from connectors.records import Step, TicketLink
from tests.bot.library_project import POOR_STORY, populate_site, replace_page_text


@pytest.fixture(autouse=True)
def set_language(site):
    site.language = "de"


def test_the_site_translates_names_by_default(site):
    site.add_issue("APP-1", "Pay")
    url = f"{site.url}{site.jira_path}/rest/api/{3 if site.cloud else 2}/issue/APP-1"
    issue = requests.get(url, headers={"Authorization": f"Bearer {site.get_token(BOT_USER)}"}, timeout=5).json()
    assert issue["fields"]["issuetype"]["name"] == "Anwendererzählung"


@pytest.mark.parametrize(
    ("criteria_field", "steps_field"),
    [("Acceptance Criteria", "Manual Test Steps"), ("Abnahmebedingungen", "Manuelle Testschritte")],
)
def test_fields_are_found_by_either_name(site, criteria_field, steps_field):
    site.add_issue("APP-1", "Pay", criteria="Paid.", points=5)
    site.add_issue("APP-2", "Check", type="Test", links=[("tests", "APP-1")], steps={"steps": [{"step": "Open"}]})
    story, test = connect_jira(
        site.get_jira_settings(criteria_field=criteria_field, steps_field=steps_field)
    ).list_issues("APP")
    assert (story.ticket.type, story.ticket.points, story.ticket.criteria_field.text) == ("Story", 5, "Paid.")
    assert (test.ticket.type, test.ticket.links) == ("Test", (TicketLink("tests", "APP-1"),))
    assert test.steps == (None if site.cloud else (Step("Open"),))


def test_type_name_is_resolved_per_project(site):
    keys = [site.add_issue(key, "Pay").key for key in ("APP-1", "WEB-1")]
    jira = connect_jira(site.get_jira_settings(), {"APP": ["Story"], "WEB": ["Anwendererzählung"]})
    assert [jira.get_issue(key).ticket.type for key in keys] == ["Story", "Anwendererzählung"]
    site.requests.clear()
    assert [jira.get_issue(key).ticket.type for key in keys] == ["Story", "Anwendererzählung"]
    assert len(site.requests) == len(keys)


def test_the_first_story_is_recognised_after_its_type_was_listed(site):
    site.add_issue("APP-1", "Order shelves", type="Task")
    jira = connect_jira(site.get_jira_settings())
    jira.list_issue_types("APP")
    site.add_issue("APP-2", "Pay")
    assert jira.get_issue("APP-2").ticket.type == "Story"


def test_default_settings_review_stories_and_alert_tests(bot):
    page_id = populate_site(bot.site)
    bot.start()
    bot.site.add_issue("LIB-6", "Search and export", POOR_STORY)
    bot.site.add_issue("LIB-7", "Search and export", POOR_STORY, type="Task")
    replace_page_text(bot.site, page_id, "8 books", "12 books")
    bot.run_pending_jobs()
    assert (len(bot.get_bot_comments("LIB-6", "review")), bot.get_bot_comments("LIB-7")) == (1, [])
    assert "13 books" in bot.get_bot_comments("LIB-5", "alert")[0]


def test_a_translated_type_name_in_the_settings_works(bot):
    bot.start(story={"issue_types": ["Anwendererzählung"]})
    bot.site.add_issue("LIB-6", "Search and export", POOR_STORY)
    bot.run_pending_jobs()
    assert len(bot.get_bot_comments("LIB-6", "review")) == 1
