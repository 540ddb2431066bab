"""A page edit produces alerts on the affected tickets and one summary comment for the editor."""

import base64
import io
from dataclasses import replace
from datetime import timedelta

import docx
import pytest
from sqlalchemy import select, update

from bot.store.revisions import load_revision, replace_revisions
from bot.store.tables import KeyValueRow, RevisionRow, SourceRow
from connectors.markup.markdown import read_markdown
from tests.bot.library_project import LOAN_STORY, LOAN_TEST, SPEC, populate_site, replace_page_text
from tests.running_bot import SPACE, RunningBot, to_storage
from tests.scripted_model import ScriptedChat

LABEL = "storytrace-impact"
TEST_TABLE = """| Test ID | Title | Step | Test data | Expected result | Requirement |
|---|---|---|---|---|---|
| T-1 | Reservation is kept | Collect the reserved book at the desk | After 5 days | The book is handed over | LIB-3 |
"""


def edit_page(bot, before="at most 8", after="at most 12"):
    replace_page_text(bot.site, bot.page, before, after)
    bot.run_pending_jobs()


def get_alerted_keys(bot):
    return {key for key in bot.site.issues if bot.get_bot_comments(key, "alert")}


def get_summary(bot):
    (comment,) = bot.site.list_page_comments(bot.page, by="storytrace")
    return comment


def test_a_page_edit_alerts_the_story_and_its_test_but_not_an_unrelated_ticket(lib):
    edit_page(lib)
    assert get_alerted_keys(lib) == {"LIB-1", "LIB-5"}
    (alert,) = lib.get_bot_comments("LIB-1")
    assert all(words in alert for words in ("Lending rules", "Alex", "12 books"))
    assert "diffpagesbyversion" in str(lib.site.list_comments("LIB-1")[0].body)
    assert "13 books" in lib.get_bot_comments("LIB-5")[0]
    assert [key for key, issue in lib.site.issues.items() if LABEL in issue.labels] == ["LIB-1", "LIB-5"]
    assert "LIB-1" in get_summary(lib).body and "Borrow books" not in get_summary(lib).text


@pytest.mark.parametrize(("before", "after"), [("at most 8", "at most eight"), ("21 days", "<strong>21 days</strong>")])
def test_a_cosmetic_edit_alerts_nobody_and_calls_no_model(cloud_lib, before, after):
    chat = ScriptedChat("not JSON")
    cloud_lib.start(chat)
    prompt_count = len(chat.prompts)
    edit_page(cloud_lib, before, after)
    assert not cloud_lib.get_write_requests() and len(chat.prompts) == prompt_count


def test_a_second_edit_keeps_the_one_alert_and_summary_current(cloud_lib):
    edit_page(cloud_lib)
    edit_page(cloud_lib, "at most 12", "at most 15")
    (alert,) = cloud_lib.get_bot_comments("LIB-1")
    assert "15 books" in alert and "12 books" not in alert
    assert get_summary(cloud_lib)


def test_an_edit_elsewhere_on_the_page_leaves_an_alert_untouched(cloud_lib):
    edit_page(cloud_lib)
    before = cloud_lib.get_bot_comments("LIB-1") + cloud_lib.get_bot_comments("LIB-5")
    edit_page(cloud_lib, "<h2>Loans</h2>", "<p>The reading room has 40 seats.</p><h2>Loans</h2>")
    assert cloud_lib.get_bot_comments("LIB-1") + cloud_lib.get_bot_comments("LIB-5") == before


def test_alerts_of_a_dry_run_are_posted_when_it_ends(cloud_lib):
    edit_page(cloud_lib.start(dry_run=True))
    assert get_alerted_keys(cloud_lib.start()) == {"LIB-1", "LIB-5"}


def test_a_reverted_edit_withdraws_its_alert(cloud_lib):
    edit_page(cloud_lib)
    edit_page(cloud_lib, "at most 12", "at most 8")
    assert [
        text.split(":")[0] for text in cloud_lib.get_bot_comments("LIB-1") + cloud_lib.get_bot_comments("LIB-5")
    ] == ["Withdrawn"] * 2
    assert not cloud_lib.site.issues["LIB-1"].labels and "LIB-1" not in get_summary(cloud_lib).body


def test_a_matching_edit_resolves_the_alert_without_a_second_alert_on_the_test(cloud_lib):
    edit_page(cloud_lib)
    cloud_lib.site.edit_issue("LIB-1", description=LOAN_STORY.replace("8 books", "12 books"))
    cloud_lib.run_pending_jobs()
    assert cloud_lib.get_bot_comments("LIB-1", "alert")[0].startswith("Resolved")
    assert not cloud_lib.site.issues["LIB-1"].labels
    assert len(cloud_lib.get_bot_comments("LIB-5")) == 1


def test_done_closes_the_alert_and_the_next_change_opens_a_new_one(cloud_lib):
    edit_page(cloud_lib)
    cloud_lib.send_command("LIB-1", "done")
    assert not cloud_lib.site.issues["LIB-1"].labels
    cloud_lib.site.edit_issue("LIB-1", description=LOAN_STORY.replace("8 books", "12 books"))
    cloud_lib.run_pending_jobs()
    edit_page(cloud_lib, "at most 12", "at most 15")
    closed, new = cloud_lib.get_bot_comments("LIB-1", "alert")
    assert closed.startswith("Closed") and "15 books" in new


@pytest.mark.parametrize(("key", "expected"), [("LIB-1", "at most 12 books"), ("LIB-5", "13 books")])
def test_an_alert_can_be_applied_and_undone(lib, key, expected):
    edit_page(lib)
    assert lib.send_command(key, "apply").startswith("Applied")
    assert expected in lib.site.issues[key].text and not lib.site.issues[key].labels
    lib.send_command(key, "undo")
    assert "8 books" in lib.site.issues[key].text
    assert expected in lib.get_bot_comments(key, "alert")[0] and lib.site.issues[key].labels


def test_apply_is_refused_until_a_newer_page_edit_is_assessed(cloud_lib):
    edit_page(cloud_lib)
    cloud_lib.site.send_webhooks_to(None)
    replace_page_text(cloud_lib.site, cloud_lib.page, "at most 12", "at most 15")
    cloud_lib.site.send_webhooks_to(cloud_lib.deliver_webhook)
    assert "has just been edited" in cloud_lib.send_command("LIB-1", "apply")
    assert "at most 8 books" in cloud_lib.site.issues["LIB-1"].text
    assert "at most 15 books" in cloud_lib.get_bot_comments("LIB-1", "alert")[0]


def test_an_undo_after_a_further_page_edit_leaves_an_open_alert_with_the_current_value(cloud_lib):
    edit_page(cloud_lib)
    cloud_lib.send_command("LIB-1", "apply")
    replace_page_text(cloud_lib.site, cloud_lib.page, "at most 12", "at most 15")
    cloud_lib.run_pending_jobs()
    cloud_lib.send_command("LIB-1", "undo")
    first, second = cloud_lib.get_bot_comments("LIB-1", "alert")
    assert "at most 8 books" in first and "at most 15 books" in first and second.startswith("Replaced")
    assert cloud_lib.send_command("LIB-1", "apply").startswith("Applied")
    assert "at most 15 books" in cloud_lib.site.issues["LIB-1"].text


def test_a_done_ticket_is_only_counted_for_the_editor_until_it_is_reopened(cloud_lib):
    cloud_lib.site.edit_issue("LIB-1", status="Done")
    cloud_lib.run_pending_jobs()
    edit_page(cloud_lib)
    assert get_alerted_keys(cloud_lib) == {"LIB-5"} and "Done" in get_summary(cloud_lib).text
    cloud_lib.site.edit_issue("LIB-1", status="In Progress")
    cloud_lib.run_pending_jobs()
    assert get_alerted_keys(cloud_lib) == {"LIB-1", "LIB-5"}


def test_an_edit_above_max_alerts_waits_for_approval(lib):
    lib.start(pairing={"max_alerts": 1})
    edit_page(lib)
    assert not get_alerted_keys(lib) and "storytrace approve" in get_summary(lib).text
    for author, expected in (("mallory", set()), ("alex", {"LIB-1", "LIB-5"})):
        lib.site.comment_on_page(lib.page, "storytrace approve", by=author)
        lib.run_job("poll")
        assert get_alerted_keys(lib) == expected
    summary_text, refusal = (comment.text for comment in lib.site.list_page_comments(lib.page, by="storytrace"))
    assert "storytrace approve" not in summary_text and refusal.startswith("Nothing was released")


def test_prose_and_quoted_commands_approve_nothing(cloud_lib):
    edit_page(cloud_lib.start(pairing={"max_alerts": 1}))
    quoted_commands = ("<pre>storytrace approve</pre>", "<blockquote><p>storytrace approve</p></blockquote>")
    for text in ("Storytrace approve would flood the team, so wait.", *quoted_commands):
        cloud_lib.site.comment_on_page(cloud_lib.page, text)
    cloud_lib.run_job("poll")
    assert not get_alerted_keys(cloud_lib)


def test_an_edit_of_a_story_updates_its_tests(cloud_lib):
    cloud_lib.site.edit_issue("LIB-1", description=LOAN_STORY.replace("8 books", "6 books"))
    cloud_lib.run_pending_jobs()
    assert "7 books" in cloud_lib.get_bot_comments("LIB-5", "alert")[0]


def test_a_test_in_a_page_table_is_updated_on_the_story_that_it_verifies(cloud_lib):
    cloud_lib.site.add_page(SPACE, "Manual tests", to_storage(TEST_TABLE))
    cloud_lib.run_pending_jobs()
    edit_page(cloud_lib, "for 5 days", "for 7 days")
    assert "T-1" in cloud_lib.get_bot_comments("LIB-3")[0] and "7 days" in cloud_lib.get_bot_comments("LIB-3")[0]


def test_many_updates_for_an_attached_spreadsheet_are_attached_as_a_workbook(lib):
    rows = "".join(
        f"R-{n},Reservation {n},Collect the reserved book at desk {n},After 5 days,Handed over\n" for n in range(10, 15)
    )
    lib.site.attach_to_issue("LIB-3", "tests.csv", f"Test ID,Title,Step,Test Data,Expected Result\n{rows}".encode())
    lib.run_pending_jobs()
    edit_page(lib, "for 5 days", "for 7 days")
    assert lib.site.issues["LIB-3"].attachments[-1].name in lib.get_bot_comments("LIB-3")[0]
    edit_page(lib, "for 7 days", "for 5 days")
    assert [file.name for file in lib.site.issues["LIB-3"].attachments] == ["tests.csv"]


def test_a_new_version_of_an_attached_specification_counts_as_an_edit(bot):
    bot.site.add_issue("LIB-1", "Borrow books", LOAN_STORY)
    page = bot.site.add_page(SPACE, "Files", "<p>See the attachment.</p>")
    bot.site.attach_to_page(page, "rules.docx", build_docx(SPEC))
    bot.start().site.attach_to_page(page, "rules.docx", b"broken")
    bot.run_pending_jobs()
    assert not bot.get_write_requests()
    bot.site.attach_to_page(page, "rules.docx", build_docx(SPEC.replace("at most 8", "at most 12")))
    bot.run_pending_jobs()
    assert "rules.docx" in bot.get_bot_comments("LIB-1")[0] and "12 books" in bot.get_bot_comments("LIB-1")[0]


def test_an_attachment_that_an_upgrade_reads_differently_is_no_edit(cloud_bot):
    site = cloud_bot.site
    site.add_issue("LIB-1", "Borrow books", LOAN_STORY)
    page = site.add_page(SPACE, "Files", "<p>See the attachment.</p>")
    site.attach_to_page(page, "rules.docx", build_docx(SPEC))
    database = cloud_bot.start().database
    source_id = database.fetch_first(select(SourceRow.id).filter_by(kind="attachment"))
    current = load_revision(database, source_id, 1)
    misread = read_markdown(SPEC.replace("at most 8", "at most 78"))
    replace_revisions(database, source_id, {1: replace(current, sections=misread.sections)})
    database.execute(update(RevisionRow).values(is_outdated=True))
    cloud_bot.run_job("sync")
    assert load_revision(database, source_id, 1) == current and not cloud_bot.get_write_requests()


def build_docx(markdown):
    document, file = docx.Document(), io.BytesIO()
    for text in markdown.strip().split("\n\n"):
        document.add_heading(text[3:], 2) if text.startswith("##") else document.add_paragraph(text)
    document.save(file)
    return file.getvalue()


def test_unlink_suppresses_alerts_until_link(cloud_lib):
    edit_page(cloud_lib)
    assert cloud_lib.send_command("LIB-1", f"unlink {cloud_lib.site.get_page_url(cloud_lib.page)}").startswith(
        "Unlinked"
    )
    edit_page(cloud_lib, "at most 12", "at most 8")
    edit_page(cloud_lib, "at most 8", "at most 9")
    assert [text.split(":")[0] for text in cloud_lib.get_bot_comments("LIB-1", "alert")] == ["Withdrawn"]
    cloud_lib.send_command("LIB-1", f"link {cloud_lib.page}")
    edit_page(cloud_lib, "at most 9", "at most 8")
    edit_page(cloud_lib, "at most 8", "at most 10")
    assert "10 books" in cloud_lib.get_bot_comments("LIB-1", "alert")[-1]


def test_a_linked_test_with_unreadable_steps_is_reported(cloud_bot):
    cloud_bot.page = populate_site(cloud_bot.site)
    cloud_bot.site.add_issue("LIB-6", "Borrowing limit", type="Test", links=[("tests", "LIB-1")])
    edit_page(cloud_bot.start())
    assert "could not be read" in cloud_bot.get_bot_comments("LIB-6")[0]


def test_polling_recovers_an_hour_of_missed_webhooks(lib):
    lib.site.send_webhooks_to(None)
    replace_page_text(lib.site, lib.page, "at most 8", "at most 12")
    lib.site.add_issue("LIB-7", "Loan limit again", LOAN_TEST, type="Test")
    comment = lib.site.add_comment("LIB-2", "storytrace status")
    lib.site.advance_clock(timedelta(hours=1))
    for cursor in lib.database.fetch_all(select(KeyValueRow).where(KeyValueRow.name.startswith("polled"))):
        lib.database.set_value(cursor.name, float(cursor.value) - 3600)
    lib.run_job("poll")
    assert get_alerted_keys(lib) == {"LIB-1", "LIB-5", "LIB-7"} and lib.get_bot_comments("LIB-2", f"reply {comment}")
    write_count = len(lib.get_write_requests())
    lib.run_job("poll")
    assert len(lib.get_write_requests()) == write_count


def test_missing_label_and_attachment_permissions_do_not_block_comments(cloud_lib):
    cloud_lib.site.projects["LIB"].denied_permissions |= {"EDIT_ISSUES", "CREATE_ATTACHMENTS"}
    edit_page(cloud_lib)
    cloud_lib.send_command("LIB-1", "tests")
    assert (
        cloud_lib.get_bot_comments("LIB-1", "alert")
        and "could not be attached" in cloud_lib.get_bot_comments("LIB-1", "tests")[0]
    )
    assert cloud_lib.send_command("LIB-1", "apply").startswith("Nothing was changed")


def test_an_orphaned_alert_comment_is_withdrawn(cloud_lib):
    cloud_lib.site.add_comment("LIB-1", "An old quote.\n\nStorytrace · alert 0a1b2c", by="storytrace")
    cloud_lib.send_command("LIB-1", "status")
    assert cloud_lib.get_bot_comments("LIB-1", "alert")[0].startswith("Withdrawn")


def test_steps_in_xrays_field_get_an_update_that_is_not_offered_to_apply(datacenter_site, embedder, database_url):
    bot = RunningBot(datacenter_site, embedder, database_url)
    bot.page = populate_site(bot.site)
    step = {"action": "Borrow one more book as a member", "data": "9 books", "expected result": "The loan is refused"}
    bot.site.add_issue("LIB-6", "Borrowing limit", type="Test", steps={"steps": [{"index": 1, "fields": step}]})
    edit_page(bot.start())
    bot.stop()
    assert "13 books" in bot.get_bot_comments("LIB-6")[0] and "storytrace apply" not in bot.get_bot_comments("LIB-6")[0]


@pytest.mark.parametrize("is_old_image_too_large", [False, True])
def test_a_replaced_image_is_described_in_the_summary(cloud_lib, monkeypatch, is_old_image_too_large):
    monkeypatch.setattr("connectors.atlassian.transport.MAX_DOWNLOAD_BYTES", 10)
    site = cloud_lib.site
    site.attach_to_page(cloud_lib.page, "desk.png", b"first" * (3 if is_old_image_too_large else 1))
    site.edit_page(cloud_lib.page, to_storage(SPEC) + '<ac:image><ri:attachment ri:filename="desk.png"/></ac:image>')

    def describe_image(prompt, result):
        description = (
            "A desk with a return slot." if base64.b64encode(b"second").decode() in prompt else "A plain desk."
        )
        return dict.fromkeys(result.model_fields, description)

    cloud_lib.run_pending_jobs()
    cloud_lib.start(ScriptedChat(describe_image), llm={"vision_name": "eyes"})
    site.attach_to_page(cloud_lib.page, "desk.png", b"second")
    cloud_lib.run_pending_jobs()
    assert "A desk with a return slot." in get_summary(cloud_lib).text and not get_alerted_keys(cloud_lib)
