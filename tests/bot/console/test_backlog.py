import threading

import pytest

from agents.story.review import review_story
from bot.store.tables import IssueRow
from config.errors import InputError
from tests.bot.console.console_client import start_and_sign_in
from tests.bot.library_project import GOOD_STORY, POOR_STORY


@pytest.fixture
def assessed(monkeypatch):
    """Keys of the stories that the console reviewed without a stored review."""
    keys = []

    def record_review(ticket, *rest):
        keys.append(ticket.key)
        return review_story(ticket, *rest)

    monkeypatch.setattr("bot.console.grading.review_story", record_review)
    return keys


def open_graded_backlog(admin, **arguments):
    admin.get_page("/backlog")
    for thread in threading.enumerate():
        if thread.name == "grading":
            thread.join()
    return admin.get_page("/backlog", **arguments)


def test_existing_stories_are_graded_once_without_writes_or_project_lock(lib, assessed):
    lib.site.add_issue("LIB-6", "Reading list", POOR_STORY)
    lib.site.add_issue("LIB-7", "Shipped long ago", POOR_STORY, status="Done")
    admin = start_and_sign_in(lib)
    with lib.services.projects["LIB"].lock:
        console_page = open_graded_backlog(admin)
    assert console_page.metrics["open stories"] == 4 and "Still assessing" not in console_page.text
    assert console_page.rows[0].startswith("LIB-6 Reading list Assessed here only")
    assert not any(row.startswith("LIB-2") for row in console_page.rows)
    assert [row[:5] for row in admin.follow_link(console_page, "Small").rows] == ["LIB-6"]
    assert sorted(assessed) == ["LIB-1", "LIB-2", "LIB-3", "LIB-6"]
    assert not lib.get_write_requests() and not lib.database.get(IssueRow, lib.site.issues["LIB-6"].id).review


def test_backlog_reflects_edits_and_deletions(admin, lib, assessed):
    open_graded_backlog(admin)
    assessed.clear()
    lib.site.edit_issue("LIB-2", description=POOR_STORY)
    lib.site.delete_issue("LIB-3")
    lib.run_pending_jobs()
    console_page = open_graded_backlog(admin)
    assert console_page.metrics["open stories"] == 2 and "LIB-3" not in console_page.text
    assert (
        console_page.rows[0].startswith("LIB-2") and "Reviewed on the ticket" in console_page.rows[0] and not assessed
    )

    lib.send_command("LIB-2", "pause")
    lib.site.edit_issue("LIB-2", description=GOOD_STORY)
    lib.run_pending_jobs()
    assert "LIB-2" not in open_graded_backlog(admin).text


def test_a_story_above_the_size_limit_is_listed_and_does_not_count_as_passing(lib, monkeypatch):
    monkeypatch.setattr("agents.story.parsing.MAX_STORY_CHARACTERS", 10)
    console_page = open_graded_backlog(start_and_sign_in(lib))
    assert len(console_page.rows) == 3 and all("100,000" in row for row in console_page.rows)
    assert console_page.metrics["with no letter unmet"] == 0


def test_suggestions_are_counted(admin, lib):
    lib.site.edit_issue("LIB-3", description=POOR_STORY)
    lib.site.edit_page(lib.page, lib.site.pages[lib.page].storage.replace("8 books", "6 books"))
    lib.run_pending_jobs()
    finding = lib.database.get(IssueRow, lib.site.issues["LIB-3"].id).review.findings[0]
    for key, command in (("LIB-3", f"dismiss {finding.id}"), ("LIB-1", "apply"), ("LIB-5", "apply"), ("LIB-5", "undo")):
        lib.send_command(key, command)
    metrics = open_graded_backlog(admin).metrics
    assert [metrics[name] for name in ("suggestions applied", "of them undone", "finding dismissed")] == [2, 1, 1]


def test_slow_or_failing_grading_does_not_block_the_response(admin, monkeypatch):
    resume = threading.Event()

    def block_then_fail(*_):
        resume.wait()
        raise InputError("The embeddings endpoint answered 500.")

    monkeypatch.setattr("bot.console.grading.review_story", block_then_fail)
    assert "Still assessing" in admin.get_page("/backlog").text
    resume.set()
    assert "The embeddings endpoint answered 500." in open_graded_backlog(admin).text
