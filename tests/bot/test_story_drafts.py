"""`stories` on an epic drafts what is missing, and `apply` creates each chosen draft once."""

import re

import pytest

from tests.agents.epics.replies import STATUSES, build_reply
from tests.bot.library_project import populate_site, replace_page_text
from tests.scripted_model import create_verified_model


@pytest.fixture
def drafted(bot):
    bot.page = populate_site(bot.site)
    bot.site.add_issue("LIB-6", "Lending", f"See {bot.site.get_page_url(bot.page)}", type="Epic")
    bot.start(create_verified_model(build_reply, statuses=STATUSES)[1]).send_command("LIB-6", "stories")
    (bot.comment,) = bot.get_bot_comments("LIB-6", "stories")
    bot.draft_id = re.search(r"\bs[0-9a-f]{5}\b", bot.comment)[0]
    return bot


def test_apply_creates_the_named_draft_once_with_only_the_named_assumptions(drafted):
    assert "LIB-1" in drafted.comment and "9 days" not in drafted.comment
    assert drafted.draft_id in drafted.send_command("LIB-6", "apply") and "LIB-7" not in drafted.site.issues
    benefit_id = re.search(r"suits me\. (a[0-9a-f]{5})", drafted.comment)[1]
    assert drafted.send_command("LIB-6", f"apply {drafted.draft_id}", by="mallory").startswith("Nothing was done")
    assert "Created LIB-7" in drafted.send_command("LIB-6", f"apply {drafted.draft_id}, {benefit_id}")
    story = drafted.site.issues["LIB-7"]
    assert (story.type, story.parent) == ("Story", "LIB-6") and drafted.page in str(story.description)
    assert "at the desk so that I can come" in story.text and "reminder" not in story.text
    assert "Already created as LIB-7" in drafted.send_command("LIB-6", f"apply {drafted.draft_id}")
    assert "LIB-8" not in drafted.site.issues and drafted.send_command("LIB-7", "pause").startswith("Paused")


@pytest.mark.parametrize("fault", ["lost reply", "500"])
def test_a_failed_request_creates_no_second_ticket(drafted, monkeypatch, fault):
    if fault == "500":
        monkeypatch.setattr("bot.services.ticket_creation.SEARCH_LAG_SECONDS", 0)
    drafted.site.fail_next(fault, method="POST")
    drafted.site.add_comment("LIB-6", f"storytrace apply {drafted.draft_id}")
    drafted.run_pending_jobs(allow_failures=True)
    assert "LIB-7" in drafted.site.issues and "LIB-8" not in drafted.site.issues
    assert "Created LIB-7" in str(drafted.get_bot_comments("LIB-6", "reply"))


def test_nothing_is_created_from_a_changed_or_restricted_source_or_without_permission(drafted):
    command = f"apply {drafted.draft_id}"
    drafted.site.projects["LIB"].denied_permissions.add("CREATE_ISSUES")
    assert "Create Issues" in drafted.send_command("LIB-6", command)
    drafted.site.projects["LIB"].denied_permissions.clear()
    replace_page_text(drafted.site, drafted.page, "for 5 days", "for 7 days")
    assert "has changed" in drafted.send_command("LIB-6", command)
    drafted.site.restrict_page(drafted.page, ["storytrace"])
    assert drafted.send_command("LIB-6", command).startswith("Nothing was created")
    assert "kept at the desk" not in str(drafted.get_bot_comments("LIB-6")) and "LIB-7" not in drafted.site.issues


def test_without_a_model_a_chapter_is_listed_and_only_an_epic_takes_the_command(cloud_lib):
    cloud_lib.site.add_issue("LIB-6", "Lending", type="Epic")
    assert "not an epic" in cloud_lib.send_command("LIB-1", "stories")
    assert "links to no page" in cloud_lib.send_command("LIB-6", "stories")
    cloud_lib.send_command("LIB-6", "stories Fines")
    (comment,) = cloud_lib.get_bot_comments("LIB-6", "stories")
    assert "waive a fine" in comment and "21 days" not in comment and "language model" in comment


def test_a_draft_whose_source_has_a_credential_is_created_without_it(cloud_bot):
    bot, secret = cloud_bot, "Tr0ub4dor3x"
    page = populate_site(bot.site)
    replace_page_text(bot.site, page, "for 5 days", f"for 5 days under the password {secret}")
    bot.site.add_issue("LIB-6", "Lending", f"See {bot.site.get_page_url(page)}", type="Epic")
    bot.start(create_verified_model(build_reply, statuses=STATUSES)[1]).send_command("LIB-6", "stories")
    (comment,) = bot.get_bot_comments("LIB-6", "stories")
    draft_id = re.search(r"\bs[0-9a-f]{5}\b", comment)[0]
    assert "Created LIB-7" in bot.send_command("LIB-6", f"apply {draft_id}")
    assert secret not in comment + bot.site.issues["LIB-7"].text
