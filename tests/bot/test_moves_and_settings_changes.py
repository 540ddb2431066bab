"""Comments stay correct and leak nothing when tickets move, settings change or a dry run ends."""

from datetime import timedelta

from tests.bot.library_project import LOAN_STORY, SPEC, populate_site, replace_page_text
from tests.running_bot import PROJECT, SPACE, to_storage

ASK_COMMAND = "ask How long does a loan last?"
STALE_STORY = LOAN_STORY.replace("8 books", "10 books")
TESTS_CSV = b"""Test ID,Title,Step,Test Data,Expected Result
R-1,Reservation,Collect the reserved book at the desk,After 5 days,Handed over
"""
TEST_TABLE = """| Test ID | Title | Step | Test data | Expected result | Requirement |
|---|---|---|---|---|---|
| T-1 | Reservation is kept | Collect the reserved book at the desk | After 5 days | The book is handed over | LIB-3 |
"""


def edit_page(bot, before, after):
    replace_page_text(bot.site, bot.page, before, after)
    bot.run_pending_jobs()


def start_with_second_project(bot):
    bot.site.add_project("DESK")
    pairings = [{"project": key, "spaces": [SPACE], "may_quote": True} for key in (PROJECT, "DESK")]
    return bot.start(pairings=pairings)


def test_a_move_to_an_unpaired_project_retracts_quotes(lib):
    edit_page(lib, "at most 8", "at most 12")
    assert "21 days" in lib.send_command("LIB-1", ASK_COMMAND)
    lib.site.move_issue("LIB-1", "PUBLIC-1")
    lib.run_pending_jobs()
    assert all("withdrawn" in text for text in lib.get_bot_comments("PUBLIC-1"))
    assert not lib.site.issues["PUBLIC-1"].labels and "Borrowing is refused" not in lib.purge().dump_database()


def test_a_retraction_refused_after_a_move_is_reported_in_the_job_outcome(cloud_lib):
    cloud_lib.send_command("LIB-1", ASK_COMMAND)
    cloud_lib.site.add_project("PUBLIC").denied_permissions.add("EDIT_OWN_COMMENTS")
    cloud_lib.site.move_issue("LIB-1", "PUBLIC-1")
    cloud_lib.run_pending_jobs()
    assert "could not be withdrawn" in str([job.outcome for job in cloud_lib.get_jobs(kind="ticket")])
    assert "Borrowing is refused" not in cloud_lib.purge().dump_database()


def test_an_alert_follows_its_ticket_to_another_paired_project(cloud_lib):
    edit_page(start_with_second_project(cloud_lib), "at most 8", "at most 12")
    cloud_lib.site.move_issue("LIB-1", "DESK-1")
    cloud_lib.run_pending_jobs()
    (alert,) = cloud_lib.get_bot_comments("DESK-1", "alert")
    assert "12 books" in alert and cloud_lib.site.issues["DESK-1"].labels
    edit_page(cloud_lib, "at most 12", "at most 15")
    (alert,) = cloud_lib.get_bot_comments("DESK-1", "alert")
    assert "15 books" in alert


def test_attached_tests_follow_their_ticket_to_another_paired_project(cloud_lib):
    start_with_second_project(cloud_lib).site.attach_to_issue("LIB-3", "tests.csv", TESTS_CSV)
    cloud_lib.run_pending_jobs()
    cloud_lib.site.move_issue("LIB-3", "DESK-3")
    cloud_lib.run_pending_jobs()
    edit_page(cloud_lib, "for 5 days", "for 7 days")
    assert "R-1" in cloud_lib.get_bot_comments("DESK-3", "alert")[0]


def test_scenarios_of_a_story_that_gets_a_security_level_are_no_context_for_others(cloud_lib):
    cloud_lib.site.add_issue("LIB-6", "Loan limit at the desk", LOAN_STORY.replace("borrow books", "take books"))
    cloud_lib.send_command("LIB-1", "tests")
    cloud_lib.site.edit_issue("LIB-1", visible_to=["storytrace"])
    cloud_lib.run_pending_jobs()
    edit_page(cloud_lib, "at most 8", "at most 12")
    (alert,) = cloud_lib.get_bot_comments("LIB-6", "alert")
    assert "LIB-1" not in alert and not cloud_lib.get_jobs(state="failed")


def test_quotes_are_retracted_from_a_temporarily_hidden_ticket(cloud_lib):
    cloud_lib.send_command("LIB-2", ASK_COMMAND)
    cloud_lib.site.edit_issue("LIB-2", visible_to=["alex"])
    cloud_lib.run_pending_jobs()
    cloud_lib.site.restrict_page(cloud_lib.page, ["storytrace"])
    cloud_lib.site.edit_issue("LIB-2", visible_to=None)
    cloud_lib.run_pending_jobs()
    assert "21 days" not in str(cloud_lib.get_bot_comments("LIB-2"))


def test_a_page_restricted_during_a_dry_run_is_retracted_afterwards(cloud_lib):
    cloud_lib.send_command("LIB-2", ASK_COMMAND)
    cloud_lib.start(dry_run=True).site.restrict_page(cloud_lib.page, ["storytrace"])
    cloud_lib.run_pending_jobs()
    assert "21 days" not in str(cloud_lib.start().get_bot_comments("LIB-2"))


def test_a_suggestion_that_only_a_dry_run_made_cannot_be_applied(cloud_lib):
    cloud_lib.start(dry_run=True).site.edit_issue("LIB-1", description=STALE_STORY)
    cloud_lib.run_pending_jobs()
    assert cloud_lib.start().send_command("LIB-1", "apply").startswith("Nothing was applied")
    cloud_lib.send_command("LIB-1", "review")
    assert cloud_lib.send_command("LIB-1", "apply").startswith("Applied")


def test_done_leaves_an_alert_open_that_was_posted_after_it(cloud_lib):
    edit_page(cloud_lib.start(dry_run=True), "at most 8", "at most 12")
    cloud_lib.stop()
    comment = cloud_lib.site.add_comment("LIB-1", "storytrace done")
    assert "stays open" in cloud_lib.start().get_bot_comments("LIB-1", f"reply {comment}")[0]
    assert cloud_lib.site.issues["LIB-1"].labels


def test_tests_on_pages_are_tracked_once_quoting_is_allowed(cloud_bot):
    cloud_bot.page = populate_site(cloud_bot.site)
    cloud_bot.site.add_page(SPACE, "Manual tests", to_storage(TEST_TABLE))
    cloud_bot.start(pairing={"may_quote": False})
    cloud_bot.site.advance_clock(timedelta(hours=1))
    edit_page(cloud_bot.start(), "for 5 days", "for 7 days")
    assert "T-1" in str(cloud_bot.get_bot_comments("LIB-3"))


def test_the_summary_drops_the_text_of_a_deleted_attachment(cloud_bot):
    site = cloud_bot.site
    site.add_issue("LIB-1", "Borrow books", LOAN_STORY)
    page = site.add_page(SPACE, "Files", "<p>See the attachment.</p>")
    site.attach_to_page(page, "rules.md", SPEC.encode())
    newer = SPEC.replace("at most 8", "at most 12").replace("0.20", "0.35")
    cloud_bot.start().site.attach_to_page(page, "rules.md", newer.encode())
    cloud_bot.run_pending_jobs()
    assert "0.35" in site.list_page_comments(page)[0].text
    site.pages[page].attachments.clear()
    cloud_bot.run_job("page", page)
    (summary,) = site.list_page_comments(page)
    assert "0.35" not in summary.text and "rules.md" not in summary.text
