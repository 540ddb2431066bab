"""An item that cannot be read or downloaded is reported, and blocks no other item and no retraction."""

from sqlalchemy import func, select

from bot.setup.checks.access import check_access
from bot.store.revisions import list_revisions
from bot.store.tables import RevisionRow
from tests.bot.library_project import LOAN_STORY, SPEC, populate_site, replace_page_text
from tests.bot.test_moves_and_settings_changes import ASK_COMMAND, TESTS_CSV
from tests.nested_content import build_nested_adf, build_nested_storage
from tests.running_bot import SPACE, to_storage

DEEP_STORAGE = build_nested_storage(80)


def make_unreadable(site, key):
    """Wiki markup is readable at any depth, so Data Center is given ADF too."""
    site.edit_issue(key, description="Deep.")
    site.issues[key].description = build_nested_adf(80)


def describe_problems(bot):
    return " ".join(entry.detail for entry in check_access(bot.database, bot.services.settings) if entry.status != "ok")


def test_unreadable_items_block_neither_the_initial_load_nor_a_poll(bot):
    bot.page = populate_site(bot.site)
    bot.site.add_issue("LIB-6", "Deep")
    make_unreadable(bot.site, "LIB-6")
    bot.site.add_issue("LIB-7", "Half \ud83d of a pair", "As a member \ud83d, I want a loan.", type="Task")
    deep_page = bot.site.add_page(SPACE, "Deep", DEEP_STORAGE)
    bot.start().site.send_webhooks_to(None)
    assert "LIB-6" in describe_problems(bot) and deep_page in describe_problems(bot)
    bot.site.edit_issue("LIB-6", summary="Deeper")
    replace_page_text(bot.site, bot.page, "at most 8", "at most 12")
    bot.run_job("poll")
    assert bot.get_bot_comments("LIB-1", "alert") and not bot.get_bot_comments("LIB-6")
    bot.site.edit_issue("LIB-6", description="As a member, I want a list.")
    bot.site.edit_page(deep_page, "<p>A member may borrow at most 3 books at a time.</p>")
    bot.run_job("poll")
    assert not describe_problems(bot) and len(bot.get_bot_comments("LIB-1", "alert")) == 1


def test_quotes_are_retracted_although_the_ticket_and_the_page_are_unreadable(lib):
    lib.send_command("LIB-2", ASK_COMMAND)
    make_unreadable(lib.site, "LIB-2")
    lib.site.edit_page(lib.page, DEEP_STORAGE)
    lib.run_pending_jobs()
    assert "21 days" in str(lib.get_bot_comments("LIB-2")) and not lib.get_bot_comments("LIB-1")
    assert "Not assessed" in lib.send_command("LIB-2", "status")
    assert "cannot be read" in lib.send_command("LIB-2", "review") and not lib.get_bot_comments("LIB-2", "review")
    lib.site.send_webhooks_to(None)
    lib.site.restrict_page(lib.page, ["storytrace"])
    lib.run_job("poll")
    assert "21 days" not in str(lib.get_bot_comments("LIB-2"))


def test_a_page_that_always_fails_does_not_stop_the_load(bot):
    failing_page = bot.site.add_page(SPACE, "Broken", "<p>Text.</p>")
    bot.page = populate_site(bot.site)
    bot.site.fail_next(500, 10**6, path=f"/{failing_page}")
    bot.start(allow_failures=True)
    assert failing_page in describe_problems(bot) and "21 days" in bot.send_command("LIB-2", ASK_COMMAND)


def test_a_refused_download_is_reported_and_read_once_it_is_allowed(bot):
    site = bot.site
    site.add_issue("LIB-1", "Borrow books", LOAN_STORY)
    site.add_issue("LIB-3", "Reserve", "As a member, I want to reserve a book.")
    site.attach_to_issue("LIB-3", "tests.csv", TESTS_CSV)
    page = site.add_page(SPACE, "Files", "<p>See the attachment.</p>")
    site.attach_to_page(page, "rules.md", SPEC.encode())
    site.refuse_downloads("jira")
    site.refuse_downloads("confluence")
    bot.start()
    assert "LIB-3" in describe_problems(bot) and page in describe_problems(bot)
    site.clear_faults()
    bot.run_job("sync")
    assert not describe_problems(bot) and not bot.get_write_requests()
    site.attach_to_page(page, "rules.md", SPEC.replace("for 5 days", "for 7 days").encode())
    bot.run_pending_jobs()
    assert "R-1" in bot.get_bot_comments("LIB-3", "alert")[0]


def test_every_revision_is_kept_and_a_small_edit_stores_little(cloud_bot):
    rules = "\n\n".join(f"Shelf {n} holds {n * 37 % 101} volumes of series {n * 7919 % 1000}." for n in range(250))
    page = cloud_bot.site.add_page(SPACE, "Shelves", to_storage(f"{rules}\n\nThe hall has 0 lamps."))
    cloud_bot.start()
    for count in range(20):
        replace_page_text(cloud_bot.site, page, f"has {count} lamps", f"has {count + 1} lamps")
        cloud_bot.run_pending_jobs()
    assert [entry.text.splitlines()[-1] for entry in list_revisions(cloud_bot.database, page)] == [
        f"The hall has {count} lamps." for count in range(21)
    ]
    assert cloud_bot.database.fetch_first(select(func.sum(func.length(RevisionRow.data)))) < len(rules)
