"""Each reply states what the command really did, also during a pause, a dry run or an outage."""

import pytest
from sqlalchemy import select

from agents.retrieval.authorized_retriever import AuthorizedRetriever
from bot.jobs.runner import run_job
from bot.store.tables import CommandLogRow, CommentRow
from config.errors import InputError, ServiceUnavailableError
from tests.bot.library_project import LOAN_STORY, POOR_STORY, replace_page_text
from tests.running_bot import SPACE, to_storage


def change_limit(bot, old, new):
    replace_page_text(bot.site, bot.page, f"at most {old}", f"at most {new}")
    bot.run_pending_jobs()


def get_open_alert(bot):
    (text,) = (text for text in bot.get_bot_comments("LIB-1", "alert") if "storytrace done" in text)
    assert bot.site.issues["LIB-1"].labels
    return text


@pytest.mark.parametrize("ticket_limit", [8, 12])
def test_a_change_during_a_pause_survives_done_and_is_posted_on_resume(cloud_lib, ticket_limit):
    change_limit(cloud_lib, 8, 12)
    cloud_lib.send_command("LIB-1", "pause")
    cloud_lib.site.edit_issue("LIB-1", description=LOAN_STORY.replace("8 books", f"{ticket_limit} books"))
    change_limit(cloud_lib, 12, 3)
    assert "Closed" not in cloud_lib.send_command("LIB-1", "done")
    assert "not shown here yet: 1" in cloud_lib.send_command("LIB-1", "status")
    assert "at most 3" not in str(cloud_lib.get_bot_comments("LIB-1"))
    cloud_lib.send_command("LIB-1", "resume")
    assert "at most 3 books" in get_open_alert(cloud_lib)
    assert cloud_lib.send_command("LIB-1", "apply").startswith("Applied")
    assert "at most 3 books" in cloud_lib.site.issues["LIB-1"].text


def test_a_change_during_a_pause_is_posted_if_the_ticket_is_edited_after_it(cloud_lib):
    change_limit(cloud_lib, 8, 12)
    cloud_lib.send_command("LIB-1", "pause")
    change_limit(cloud_lib, 12, 3)
    cloud_lib.site.edit_issue("LIB-1", description=LOAN_STORY.replace("8 books", "12 books"))
    cloud_lib.send_command("LIB-1", "done")
    cloud_lib.send_command("LIB-1", "resume")
    assert "at most 3 books" in get_open_alert(cloud_lib)


def test_resume_and_done_in_one_comment_close_nothing_unseen(lib):
    change_limit(lib, 8, 12)
    lib.send_command("LIB-1", "pause")
    change_limit(lib, 12, 3)
    assert "stays open" in lib.send_command("LIB-1", "resume\nstorytrace done")
    assert "at most 3 books" in get_open_alert(lib)


def test_done_during_a_pause_closes_an_unchanged_alert(cloud_lib):
    change_limit(cloud_lib, 8, 12)
    cloud_lib.send_command("LIB-1", "pause")
    assert cloud_lib.send_command("LIB-1", "done").startswith("Closed 1 change alert.")
    assert not cloud_lib.site.issues["LIB-1"].labels


def test_a_suggestion_superseded_during_a_pause_is_refused(cloud_lib):
    change_limit(cloud_lib, 8, 12)
    cloud_lib.send_command("LIB-1", "review")
    cloud_lib.send_command("LIB-1", "pause")
    change_limit(cloud_lib, 12, 3)
    assert "Say resume" in cloud_lib.send_command("LIB-1", "apply")
    assert "8 books" in cloud_lib.site.issues["LIB-1"].text


def test_the_same_fix_in_an_alert_and_a_review_is_one_suggestion(cloud_lib):
    change_limit(cloud_lib, 8, 12)
    cloud_lib.send_command("LIB-1", "review")
    assert all("storytrace apply" in cloud_lib.get_bot_comments("LIB-1", kind)[0] for kind in ("alert", "review"))
    assert cloud_lib.send_command("LIB-1", "apply").startswith("Applied")
    assert "12 books" in cloud_lib.site.issues["LIB-1"].text


def test_a_command_without_effect_is_reported(cloud_lib):
    assert cloud_lib.send_command("LIB-1", "done").startswith("No change alert is open")
    assert "no record of an applied suggestion" in cloud_lib.send_command("LIB-1", "undo")
    assert "not paused" in cloud_lib.send_command("LIB-1", "resume")
    assert "done nothing on this ticket" in cloud_lib.send_command("LIB-1", "status")
    cloud_lib.site.edit_issue("LIB-3", description=POOR_STORY)
    cloud_lib.run_pending_jobs()
    finding_id = cloud_lib.get_bot_comments("LIB-3", "review")[0].partition("storytrace dismiss ")[2][:6]
    for words in ("pause", f"dismiss {finding_id}", f"link {cloud_lib.page}", f"unlink {cloud_lib.page}"):
        assert "already" not in cloud_lib.send_command("LIB-3", words)
        assert "already" in cloud_lib.send_command("LIB-3", words)


def test_undo_distinguishes_a_repeat_and_a_manual_revert_from_a_restore(cloud_lib):
    change_limit(cloud_lib, 8, 12)
    cloud_lib.send_command("LIB-1", "apply")
    assert cloud_lib.send_command("LIB-1", "undo").startswith("Undone")
    assert "undone already" in cloud_lib.send_command("LIB-1", "undo")
    cloud_lib.send_command("LIB-1", "apply")
    cloud_lib.site.edit_issue("LIB-1", description=LOAN_STORY)
    assert "already as it was" in cloud_lib.send_command("LIB-1", "undo")


@pytest.mark.parametrize("verb", ["review", "tests"])
def test_a_deleted_comment_is_posted_again_on_request(lib, verb):
    lib.site.edit_issue("LIB-1", description=LOAN_STORY.replace("8 books", "10 books"))
    lib.send_command("LIB-1", verb)
    for comment in lib.site.list_comments("LIB-1", by="storytrace"):
        lib.site.delete_comment("LIB-1", comment.id)
    lib.send_command("LIB-1", verb)
    assert len(lib.get_bot_comments("LIB-1", verb)) == 1


def test_a_chapter_without_scenarios_keeps_the_workbook(cloud_lib):
    cloud_lib.site.add_page(SPACE, "Team", to_storage("## Contacts\n\nKim"))
    cloud_lib.send_command("LIB-1", "tests Loans")
    (workbook,) = cloud_lib.site.issues["LIB-1"].attachments
    assert "No workbook was attached or replaced" in cloud_lib.send_command("LIB-1", "tests Contacts")
    assert cloud_lib.site.issues["LIB-1"].attachments == [workbook]


def test_replies_in_a_dry_run_claim_no_write(cloud_lib):
    change_limit(cloud_lib.start(dry_run=True), 8, 12)
    for verb in ("done", "apply", "tests", "status"):
        comment_id = cloud_lib.site.add_comment("LIB-1", f"storytrace {verb}")
        cloud_lib.run_pending_jobs()
        assert "dry run" in cloud_lib.database.fetch_first(
            select(CommentRow.html).filter_by(marker=f"reply {comment_id}")
        )
    assert not cloud_lib.get_write_requests()
    cloud_lib.start().send_command("LIB-1", "status")
    assert "at most 12 books" in get_open_alert(cloud_lib)


@pytest.mark.parametrize("error_type", [ServiceUnavailableError, InputError])
def test_an_outage_defers_only_the_commands_that_need_the_service(cloud_lib, monkeypatch, error_type):
    def raise_error(*args, **kwargs):
        raise error_type("Cannot write /srv/cache/model.onnx")

    with monkeypatch.context() as patch:
        patch.setattr(AuthorizedRetriever, "search", raise_error)
        first_id = cloud_lib.site.add_comment("LIB-2", "storytrace pause\nstorytrace ask How long does a loan last?")
        cloud_lib.site.add_comment("LIB-2", "storytrace tests Loans")
        later_id = cloud_lib.site.add_comment("LIB-2", "storytrace resume\nstorytrace status")
        for job in cloud_lib.services.inbox.take_due_jobs(100):
            run_job(cloud_lib.services, job.id)
    assert cloud_lib.get_jobs(kind="ticket", state="later")
    assert "Open change alerts" in cloud_lib.get_bot_comments("LIB-2", f"reply {later_id}")[0]
    assert cloud_lib.get_bot_comments("LIB-2", f"reply delayed {first_id}") and "/srv" not in str(
        cloud_lib.get_bot_comments("LIB-2")
    )
    cloud_lib.run_pending_jobs()
    assert (
        "21 days" in cloud_lib.get_bot_comments("LIB-2", f"reply {first_id}")[-1]
        and cloud_lib.site.issues["LIB-2"].attachments
    )
    assert sorted(cloud_lib.database.fetch_all(select(CommandLogRow.verb))) == [
        "ask",
        "pause",
        "resume",
        "status",
        "tests",
    ]
    assert "paused" not in cloud_lib.send_command("LIB-2", "status")
