"""Comments disclose only what a ticket's readers may see, and are retracted when access is lost."""

import shutil

import pytest

from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from tests.bot.library_project import GOOD_STORY, LOAN_STORY, POOR_STORY, SPEC, populate_site, replace_page_text
from tests.running_bot import SPACE, to_storage
from tests.scripted_model import ScriptedChat

PAGE_PHRASES = ("Lending rules", "may borrow", "21 days", "kept at the desk", "12 books")
COMMAND_TEXTS = (
    "ask How long does a loan last?",
    "ask find pages about loans",
    "ask How did the loan limit change over time?",
    "ask Summarise the lending page",
    "tests",
    "tests Reservations",
)


def get_ticket_content(bot):
    files = (file for issue in bot.site.issues.values() for file in issue.attachments)
    workbooks = [read_document(InputFile(file.name, file.data)).text for file in files]
    return str([*map(bot.get_bot_comments, bot.site.issues), *workbooks])


def exercise_all_features(bot):
    replace_page_text(bot.site, bot.page, "at most 8", "at most 12")
    bot.site.edit_issue("LIB-3", description="As a member, I want a loan to last 14 days so that books come back.")
    bot.run_pending_jobs()
    for text_fragment in COMMAND_TEXTS:
        bot.send_command("LIB-2", text_fragment)


def find_page_phrases(text):
    return [text_fragment for text_fragment in PAGE_PHRASES if text_fragment in text]


def test_an_inherited_restriction_hides_text_and_title_from_comments_and_the_model(bot):
    bot.page = populate_site(bot.site)
    parent = bot.site.add_page(SPACE, "Board", "<p>For the board.</p>")
    bot.site.move_page(bot.page, bot.site.add_folder(SPACE, "Drafts", parent=parent))
    bot.site.restrict_page(parent, ["storytrace", "chair"])
    chat = ScriptedChat("not JSON")
    exercise_all_features(bot.start(chat))
    assert not find_page_phrases(get_ticket_content(bot)) and not find_page_phrases(str(chat.prompts))


def test_a_restriction_without_an_event_is_detected_before_writing(lib):
    lib.site.send_webhooks_to(None)
    lib.site.restrict_page(lib.page, ["storytrace"])
    lib.site.send_webhooks_to(lib.deliver_webhook)
    assert not find_page_phrases(lib.send_command("LIB-2", "ask How long does a loan last?"))


@pytest.mark.parametrize("event", ["restricted", "parent restricted", "trashed", "moved away", "settings"])
def test_quotes_and_workbooks_are_retracted(cloud_lib, event):
    site, page = cloud_lib.site, cloud_lib.page
    parent = site.add_page(SPACE, "Handbook", "<p>Contents.</p>")
    site.move_page(page, parent)
    exercise_all_features(cloud_lib)
    assert len(find_page_phrases(get_ticket_content(cloud_lib))) >= 4 and site.issues["LIB-2"].attachments
    match event:
        case "restricted":
            site.restrict_page(page, ["storytrace"])
        case "parent restricted":
            site.restrict_page(parent, ["storytrace"])
        case "trashed":
            site.trash_page(page)
        case "moved away":
            site.move_page(page, space="HR")
        case "settings":
            cloud_lib.start(pairing={"may_quote": False})
    cloud_lib.run_pending_jobs()
    assert not find_page_phrases(get_ticket_content(cloud_lib))
    assert event == "settings" or not site.issues["LIB-1"].labels


def test_where_pages_may_not_be_quoted_comments_only_link(cloud_lib):
    chat = ScriptedChat("not JSON")
    exercise_all_features(cloud_lib.start(chat, pairing={"may_quote": False}))
    assert not find_page_phrases(get_ticket_content(cloud_lib))
    assert cloud_lib.page in str(cloud_lib.site.list_comments("LIB-1")[0].body)
    assert cloud_lib.send_command("LIB-1", "apply").startswith("Nothing was applied")


def test_a_secured_ticket_is_alerted_but_never_named(lib):
    lib.site.add_issue("LIB-9", "Catalogue", POOR_STORY, visible_to=["storytrace"])
    lib.site.edit_issue("LIB-1", visible_to=["storytrace"])
    lib.site.edit_issue("LIB-3", description=POOR_STORY)
    lib.run_pending_jobs()
    replace_page_text(lib.site, lib.page, "at most 8", "at most 12")
    lib.run_pending_jobs()
    assert lib.get_bot_comments("LIB-1", "alert")
    public = str(
        [
            lib.get_bot_comments("LIB-3"),
            lib.get_bot_comments("LIB-5"),
            [comment.body for comment in lib.site.list_page_comments(lib.page)],
        ]
    )
    assert "LIB-9" not in public and "LIB-1" not in public


def test_a_duplicate_that_gets_a_security_level_is_no_longer_named(cloud_lib):
    cloud_lib.site.add_issue("LIB-9", "Borrow books", LOAN_STORY)
    cloud_lib.run_pending_jobs()
    assert "LIB-1" in cloud_lib.get_bot_comments("LIB-9")[0]
    cloud_lib.site.edit_issue("LIB-1", visible_to=["storytrace"])
    cloud_lib.run_pending_jobs()
    assert "LIB-1" not in cloud_lib.get_bot_comments("LIB-9")[0]


def test_a_restricted_comment_gets_no_public_reply(lib):
    assert lib.send_command("LIB-2", "ask How long does a loan last?", restricted=True) is None


def test_service_desk_comments_are_internal(bot):
    bot.site.add_project("LIB", service_desk=True)
    page = populate_site(bot.site)
    replace_page_text(bot.start().site, page, "at most 8", "at most 12")
    assert bot.send_command("LIB-1", "ask How long does a loan last?") is None
    assert "customers can read" in bot.send_command("LIB-1", "apply", internal=True)
    assert [comment.internal for comment in bot.site.list_comments("LIB-1", by="storytrace")] == [True, True]


def test_a_deleted_credential_is_not_quoted(cloud_lib):
    secret = "The desk terminal signs in with the password Xk9!vQ27pLm4."
    replace_page_text(cloud_lib.site, cloud_lib.page, "at a time.", f"at a time. {secret}")
    cloud_lib.site.add_issue("LIB-9", "Desk terminal", "The desk terminal signs in with a password.", type="Task")
    cloud_lib.run_pending_jobs()
    replace_page_text(cloud_lib.site, cloud_lib.page, secret, "")
    cloud_lib.run_pending_jobs()
    assert "Xk9" not in get_ticket_content(cloud_lib) + str(cloud_lib.site.list_page_comments(cloud_lib.page))


def test_a_page_trashed_while_the_bot_was_down_is_hidden_and_purged(lib):
    lib.stop()
    lib.site.trash_page(lib.page)
    assert not find_page_phrases(lib.start().send_command("LIB-2", "ask How long does a loan last?"))
    assert not find_page_phrases(lib.purge().dump_database()) and not lib.services.index.get_versions()


def test_a_deleted_ticket_and_an_unpaired_space_or_project_leave_no_text(cloud_lib):
    exercise_all_features(cloud_lib)
    cloud_lib.site.send_webhooks_to(None)
    cloud_lib.site.delete_issue("LIB-4")
    cloud_lib.run_job("sync")
    assert "shelves" not in cloud_lib.purge().dump_database()
    assert not find_page_phrases(cloud_lib.start(pairing={"spaces": []}).purge().dump_database())
    cloud_lib.site.add_project("NEW")
    assert "member" not in cloud_lib.start(pairing={"project": "NEW", "spaces": []}).purge().dump_database()


def test_a_deleted_index_is_rebuilt_from_the_database(cloud_lib):
    home = cloud_lib.services.settings.home
    cloud_lib.stop()
    shutil.rmtree(home / "index")
    assert "21 days" in cloud_lib.start().send_command("LIB-2", "ask How long does a loan last?")


def test_the_bots_own_comments_are_no_source(cloud_lib):
    cloud_lib.site.comment_on_page(cloud_lib.page, "A loan lasts 99 days.", by="storytrace")
    cloud_lib.site.edit_page(cloud_lib.page, to_storage(SPEC))
    assert "99" not in cloud_lib.send_command("LIB-2", "ask How long does a loan last?")


def test_a_blocker_that_readers_may_not_see_is_not_named(cloud_lib):
    site = cloud_lib.site
    site.add_issue("HR-1", "Reorganise", type="Task")
    site.add_issue("LIB-9", "Audit", type="Task", visible_to=["storytrace"])
    cloud_lib.run_pending_jobs()
    links = [("is blocked by", key) for key in ("HR-1", "LIB-9", "LIB-4")]
    site.edit_issue("LIB-2", description=GOOD_STORY.replace("e-mail", "postal"), links=links)
    cloud_lib.run_pending_jobs()
    (review,) = cloud_lib.get_bot_comments("LIB-2")
    assert "LIB-4" in review and "another project" in review and "HR-1" not in review and "LIB-9" not in review


def test_an_inaccessible_space_or_project_leaves_no_text_after_a_purge(lib):
    lib.site.restrict_space(SPACE, ["chair"])
    lib.site.projects["LIB"].denied_permissions.add("BROWSE_PROJECTS")
    lib.run_job("sync")
    assert not find_page_phrases(lib.purge().dump_database()) and "member" not in lib.purge().dump_database()


def test_quotes_of_a_deleted_attachment_are_retracted(cloud_bot):
    site = cloud_bot.site
    site.add_issue("LIB-1", "Borrow books", LOAN_STORY)
    page = site.add_page(SPACE, "Files", "<p>See the attachment.</p>")
    site.attach_to_page(page, "rules.md", SPEC.encode())
    cloud_bot.start().send_command("LIB-1", "ask How long does a loan last?")
    site.attach_to_page(page, "rules.md", SPEC.replace("at most 8", "at most 12").encode())
    cloud_bot.run_pending_jobs()
    assert {"21 days", "12 books"} <= set(find_page_phrases(get_ticket_content(cloud_bot)))
    site.pages[page].attachments.clear()
    cloud_bot.run_job("page", page)
    assert (
        not find_page_phrases(get_ticket_content(cloud_bot) + cloud_bot.purge().dump_database())
        and not site.issues["LIB-1"].labels
    )
