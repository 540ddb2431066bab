import copy
import io
import re

import openpyxl
import pytest

from tests.bot.library_project import LOAN_STORY, POOR_STORY, populate_site, replace_page_text

STALE_STORY = LOAN_STORY.replace("8 books", "10 books")


def create_proposal(bot, key="LIB-1", text=STALE_STORY):
    """Edit a story so that its review proposes a rewrite, and return the proposal's id."""
    bot.site.edit_issue(key, description=text)
    bot.run_pending_jobs()
    return re.search(r"storytrace apply (\w+)", bot.get_bot_comments(key, "review")[0])[1]


def test_apply_writes_what_was_offered_and_undo_restores_it_exactly(lib):
    proposal_id = create_proposal(lib)
    original = copy.deepcopy(lib.site.issues["LIB-1"].description)
    assert lib.send_command("LIB-1", f"apply {proposal_id}").startswith("Applied")
    assert "at most 8 books" in lib.site.issues["LIB-1"].text
    assert lib.send_command("LIB-1", "undo").startswith("Undone")
    assert lib.site.issues["LIB-1"].description == original
    assert "nothing to undo" in lib.send_command("LIB-1", "undo")


def test_apply_preserves_images_files_and_mentions(cloud_lib):
    media = {"type": "file", "id": "4f1c", "collection": ""}
    description = cloud_lib.site.convert_body(STALE_STORY)
    extras = [{"type": "mediaInline", "attrs": media}, {"type": "mention", "attrs": {"id": "abc", "text": "@Kim"}}]
    preserved_nodes = [
        {"type": "mediaSingle", "attrs": {"layout": "center"}, "content": [{"type": "media", "attrs": media}]},
        {"type": "paragraph", "content": [{"type": "text", "text": "Sketch by "}, *extras]},
    ]
    description["content"][1:1] = preserved_nodes
    assert cloud_lib.send_command("LIB-1", f"apply {create_proposal(cloud_lib, text=description)}").startswith(
        "Applied"
    )
    assert all(node in cloud_lib.site.issues["LIB-1"].description["content"] for node in preserved_nodes)


def test_an_applied_rewrite_gets_no_further_proposal(cloud_lib):
    cloud_lib.send_command("LIB-1", f"apply {create_proposal(cloud_lib)}")
    applied = cloud_lib.site.issues["LIB-1"].text
    for _ in range(3):
        cloud_lib.send_command("LIB-1", "review")
        assert "storytrace apply" not in cloud_lib.get_bot_comments("LIB-1", "review")[0]
    assert cloud_lib.site.issues["LIB-1"].text == applied


@pytest.mark.parametrize("with_id", [True, False])
def test_a_proposal_superseded_by_an_edit_is_refused(cloud_lib, with_id):
    proposal_id = create_proposal(cloud_lib)
    comment = cloud_lib.site.add_comment("LIB-1", f"storytrace apply {proposal_id if with_id else ''}")
    cloud_lib.site.edit_issue("LIB-1", description=f"{STALE_STORY}\n* A blocked member is sent to the desk.")
    cloud_lib.run_pending_jobs()
    assert cloud_lib.get_bot_comments("LIB-1", f"reply {comment}")[0].startswith("Nothing was applied")
    assert "10 books" in cloud_lib.site.issues["LIB-1"].text and "blocked" in cloud_lib.site.issues["LIB-1"].text


def test_undo_does_not_overwrite_a_later_edit(cloud_lib):
    cloud_lib.send_command("LIB-1", f"apply {create_proposal(cloud_lib)}")
    cloud_lib.site.edit_issue("LIB-1", description=f"{LOAN_STORY}\n* A receipt is printed.")
    assert cloud_lib.send_command("LIB-1", "undo").startswith("Not undone")
    assert "receipt" in cloud_lib.site.issues["LIB-1"].text


def test_an_apply_whose_response_is_lost_can_be_undone(lib):
    proposal_id = create_proposal(lib)
    lib.site.fail_next("lost reply", method="PUT", path=lib.site.issues["LIB-1"].id)
    comment = lib.site.add_comment("LIB-1", f"storytrace apply {proposal_id}")
    lib.run_pending_jobs(allow_failures=True)
    assert lib.get_bot_comments("LIB-1", f"reply {comment}")[0].startswith("Applied")
    lib.send_command("LIB-1", "undo")
    assert "10 books" in lib.site.issues["LIB-1"].text


def test_an_unauthorised_user_changes_nothing(cloud_lib):
    create_proposal(cloud_lib)
    commands = ["apply", "undo", "dismiss f12345", "pause", "resume", "done", "link 1", "tests"]
    reply = cloud_lib.send_command("LIB-1", "\nstorytrace ".join(commands), by="mallory")
    assert reply.count("is for the reporter") == len(commands)
    assert "10 books" in cloud_lib.site.issues["LIB-1"].text


def test_the_assignee_and_approvers_are_authorised(lib):
    lib.start(pairing={"approvers": [lib.site.get_account_id("pat")]})
    lib.site.edit_issue("LIB-1", assignee="sam")
    assert lib.send_command("LIB-1", "pause", by="sam").startswith("Paused")
    assert lib.send_command("LIB-1", "resume", by="pat").startswith("Resumed")


def test_a_dismissed_finding_stays_dismissed(cloud_lib):
    cloud_lib.site.edit_issue("LIB-3", description=POOR_STORY)
    cloud_lib.run_pending_jobs()
    finding = re.search(r"\bf[0-9a-f]{5}\b", cloud_lib.get_bot_comments("LIB-3")[0])[0]
    assert cloud_lib.send_command("LIB-3", f"dismiss {finding}").startswith("Dismissed")
    assert finding not in cloud_lib.get_bot_comments("LIB-3", "review")[0]
    cloud_lib.site.edit_issue("LIB-3", description=f"{POOR_STORY} Results come in pages of 20.")
    cloud_lib.run_pending_jobs()
    assert finding not in cloud_lib.get_bot_comments("LIB-3", "review")[0]
    assert "no finding f00000" in cloud_lib.send_command("LIB-3", "dismiss f00000")


def test_resume_posts_the_alerts_missed_during_a_pause(cloud_lib):
    cloud_lib.send_command("LIB-1", "pause")
    replace_page_text(cloud_lib.site, cloud_lib.page, "at most 8", "at most 12")
    assert "paused" in cloud_lib.send_command("LIB-1", "status")
    assert not cloud_lib.get_bot_comments("LIB-1", "alert")
    cloud_lib.send_command("LIB-1", "resume")
    assert cloud_lib.get_bot_comments("LIB-1", "alert")


def test_a_mention_is_a_command_too(lib):
    account = lib.site.get_account_id("storytrace")
    mention = {"type": "mention", "attrs": {"id": account, "text": "@Storytrace Bot"}}
    adf = {
        "type": "doc",
        "version": 1,
        "content": [{"type": "paragraph", "content": [mention, {"type": "text", "text": " Help, please"}]}],
    }
    lib.site.add_comment("LIB-1", adf if lib.site.cloud else "[~storytrace] Help, please")
    lib.run_pending_jobs()
    assert "apply [id…]" in lib.get_bot_comments("LIB-1", "reply")[0]


def test_prose_about_the_bot_is_not_a_command(lib):
    for text in ("Storytrace found a real problem here.", "{code}storytrace pause{code}", "Try storytrace pause"):
        lib.site.add_comment("LIB-1", text)
    lib.run_pending_jobs()
    assert not lib.get_write_requests()


def test_a_mistyped_command_gets_a_hint(cloud_lib):
    assert "Did you mean “storytrace apply”?" in cloud_lib.send_command("LIB-1", "aply")
    assert "storytrace dismiss id" in cloud_lib.send_command("LIB-1", "dismiss")
    assert "I do not know that command" in cloud_lib.send_command("LIB-1", "frobnicate")


def test_commands_from_before_the_initial_load_are_ignored(cloud_bot):
    cloud_bot.site.add_issue("LIB-1", "Borrow books", LOAN_STORY)
    cloud_bot.site.add_comment("LIB-1", "storytrace pause")
    assert "paused" not in cloud_bot.start().send_command("LIB-1", "status")


def test_ask_quotes_the_answer_or_abstains(cloud_lib):
    assert "A loan lasts 21 days." in cloud_lib.send_command("LIB-2", "ask How long does a loan last?", by="sam")
    assert "21" not in cloud_lib.send_command("LIB-2", "ask Which database engine runs the catalogue?")


def test_ask_reads_versions_from_before_the_initial_load(bot):
    replace_page_text(bot.site, populate_site(bot.site), "21 days", "28 days", by="kim")
    answer = bot.start().send_command("LIB-2", "ask How did the length of a loan change over time?")
    assert "28" in answer and "Kim" in answer


def test_tests_attaches_a_workbook_that_a_later_edit_updates(lib):
    lib.send_command("LIB-3", "tests Reservations")
    (file,) = lib.site.issues["LIB-3"].attachments
    assert "5 days" in str(list(openpyxl.load_workbook(io.BytesIO(file.data)).worksheets[0].values))
    replace_page_text(lib.site, lib.page, "for 5 days", "for 7 days")
    lib.run_pending_jobs()
    assert "7 days" in lib.get_bot_comments("LIB-3", "alert")[0]
    lib.send_command("LIB-3", "tests Reservations")
    (newer,) = lib.site.issues["LIB-3"].attachments
    assert newer.name != file.name and len(lib.get_bot_comments("LIB-3", "tests")) == 1


def test_tests_for_a_stale_story_warn_of_the_contradiction(cloud_lib):
    create_proposal(cloud_lib)
    cloud_lib.send_command("LIB-1", "tests")
    assert "contradicts the specification on “10 books”" in cloud_lib.get_bot_comments("LIB-1", "tests")[0]


def test_a_requested_review_includes_hints(cloud_lib):
    story = "As a member, I want to pay a fine so that I can borrow again.\n\nAC:\n* The balance drops to zero."
    cloud_lib.site.edit_issue("LIB-3", description=story)
    cloud_lib.run_pending_jobs()
    assert not cloud_lib.get_bot_comments("LIB-3")
    assert "Hint, no failure case" in cloud_lib.send_command("LIB-3", "review")
