import copy
import os
import re
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import event, select, update
from sqlalchemy.engine import Engine

from benchmarks.processes import create_temporary_database
from bot.store.heartbeats import delete_heartbeat, record_heartbeat
from bot.store.macro_questions import MacroQuestionRow
from bot.store.tables import IssueRow, JobRow
from tests.bot.library_project import LOAN_STORY, POOR_STORY, replace_page_text
from tests.bot.setup.environment import export_settings
from tests.running_bot import SPACE, to_storage

BACKUP_PATH = Path("saved.sqlite")


@pytest.fixture
def run(storytrace, monkeypatch):
    def run_with_settings(bot, *arguments, **overrides):
        with monkeypatch.context() as patch:
            export_settings(bot.build_settings(**overrides), patch)
            return storytrace(*arguments)

    return run_with_settings


@pytest.fixture(params=["same kind", "SQLite"][: 2 if os.environ.get("TEST_DATABASE_URL") else 1])
def new_database(request):
    with create_temporary_database(
        os.environ.get("TEST_DATABASE_URL") if request.param == "same kind" else None
    ) as url:
        yield url


def delete_home_directory(bot):
    bot.stop()
    shutil.rmtree(bot.build_settings().home)


def get_all_bot_comments(bot):
    return {key: bot.get_bot_comments(key) for key in bot.site.issues}


def test_a_restored_bot_resumes_with_its_state(new_database, cloud_lib, run):
    bot, site = cloud_lib, cloud_lib.site
    site.edit_issue("LIB-1", description=LOAN_STORY.replace("8 books", "10 books"))
    site.edit_issue("LIB-3", description=POOR_STORY)
    bot.run_pending_jobs()
    original = copy.deepcopy(site.issues["LIB-1"].description)
    assert bot.send_command("LIB-1", "apply").startswith("Applied")
    finding = re.search(r"\bf[0-9a-f]{5}\b", bot.get_bot_comments("LIB-3")[0])[0]
    bot.send_command("LIB-3", f"dismiss {finding}")
    record_heartbeat(bot.database, "a worker")
    assert run(bot, "backup", BACKUP_PATH).status == 0 and stat.S_IMODE(BACKUP_PATH.stat().st_mode) == 0o600

    # Later comments are on the site, but not in the backup.
    replace_page_text(site, bot.page, "at most 8", "at most 12")
    bot.send_command("LIB-2", "status")
    expected_comments = get_all_bot_comments(bot)
    assert bot.get_bot_comments("LIB-5", "alert")

    delete_home_directory(bot)
    assert "5 ticket(s) and 1 page(s)" in run(bot, "restore", BACKUP_PATH, database_url=new_database).out
    bot.start(database_url=new_database)
    for issue in site.issues.values():
        bot.run_job("ticket", issue.id)
    assert get_all_bot_comments(bot) == expected_comments
    assert "A loan lasts 21 days." in bot.send_command("LIB-2", "ask How long does a loan last?")
    site.edit_issue("LIB-3", description=f"{POOR_STORY} Results come in pages of 20.")
    bot.run_pending_jobs()
    (review,) = bot.get_bot_comments("LIB-3", "review")
    assert finding not in review
    assert bot.send_command("LIB-1", "undo").startswith("Undone") and site.issues["LIB-1"].description == original


def test_a_sqlite_backup_restores_into_the_configured_database(cloud_bot, run):
    cloud_bot.site.add_issue("LIB-1", "Search", POOR_STORY)
    cloud_bot.start(database_url=None).send_command("LIB-1", "pause")
    run(cloud_bot, "backup", BACKUP_PATH, database_url=None)
    delete_home_directory(cloud_bot)
    assert run(cloud_bot, "restore", BACKUP_PATH).status == 0
    assert "paused" in cloud_bot.start().send_command("LIB-1", "status")


def test_a_backup_is_a_consistent_snapshot(cloud_lib, run):
    """One transaction is open throughout; on PostgreSQL, another commits between two tables."""
    database = cloud_lib.database

    def write_concurrently(connection, cursor, statement, *_):
        if statement.startswith("SELECT jobs.") and not database.get_value("meanwhile"):
            database.set_value("meanwhile", "yes")
            database.save(JobRow(kind="poll", cause="meanwhile"))

    event.listen(Engine, "before_cursor_execute", write_concurrently)
    try:
        with database.begin_transaction() as unfinished:
            unfinished.execute(update(IssueRow).values(paused=True))
            assert run(cloud_lib, "backup", BACKUP_PATH).status == 0
    finally:
        event.remove(Engine, "before_cursor_execute", write_concurrently)
    with closing(sqlite3.connect(BACKUP_PATH)) as saved:
        assert not saved.execute("SELECT 1 FROM jobs WHERE cause = 'meanwhile'").fetchall()
        assert saved.execute("SELECT count(*), max(paused) FROM issues").fetchone() == (5, 0)


def test_queued_jobs_run_after_a_restore(cloud_lib, run):
    cloud_lib.site.edit_issue("LIB-3", description=POOR_STORY)
    cloud_lib.database.execute(update(JobRow).where(JobRow.state == "waiting").values(state="queued"))
    cloud_lib.database.save(MacroQuestionRow(id="1", asker="kim", html="An answer for Kim alone"))
    run(cloud_lib, "backup", BACKUP_PATH)
    assert b"Kim alone" not in BACKUP_PATH.read_bytes()
    cloud_lib.stop()
    run(cloud_lib, "restore", BACKUP_PATH, "--force")
    assert not cloud_lib.start().get_jobs(state="queued") and len(cloud_lib.get_bot_comments("LIB-3")) == 1


def test_restore_refuses_a_running_bot_and_needs_force_for_existing_data(cloud_lib, run):
    bot = cloud_lib
    run(bot, "backup", BACKUP_PATH)
    bot.send_command("LIB-1", "pause")
    assert "is running" in run(bot, "restore", BACKUP_PATH, "--force").err
    bot.stop()
    record_heartbeat(bot.database, "on another machine")
    assert "is running" in run(bot, "restore", BACKUP_PATH, "--force").err
    delete_heartbeat(bot.database, "on another machine")
    assert "--force" in run(bot, "restore", BACKUP_PATH).err and bot.database.fetch_all(
        select(IssueRow).where(IssueRow.paused)
    )

    assert run(bot, "restore", BACKUP_PATH, "--force").status == 0
    assert not bot.database.fetch_all(select(IssueRow).where(IssueRow.paused))
    assert "21 days" in bot.start().send_command("LIB-2", "ask How long does a loan last?")


def test_a_file_that_cannot_be_restored_changes_nothing(cloud_lib, run):
    run(cloud_lib, "backup", BACKUP_PATH)
    before, backup_bytes = cloud_lib.dump_database(), BACKUP_PATH.read_bytes()
    cloud_lib.stop()
    with closing(sqlite3.connect(BACKUP_PATH)) as saved, saved:
        saved.execute("UPDATE alembic_version SET version_num = 'from the future'")
    for content, cause in (
        (BACKUP_PATH.read_bytes(), "newer Storytrace"),
        (backup_bytes[: len(backup_bytes) // 2], "is damaged"),
        (b"", "not a Storytrace back-up"),
        (b"id,title\n1,Search\n", "not a Storytrace back-up"),
    ):
        BACKUP_PATH.write_bytes(content)
        result = run(cloud_lib, "restore", BACKUP_PATH, "--force")
        assert result.status == 2 and cause in result.err and cloud_lib.dump_database() == before


def test_a_corrupt_database_is_renamed_on_restore(cloud_bot, run):
    cloud_bot.site.add_issue("LIB-1", "Search", POOR_STORY)
    run(cloud_bot.start(database_url=None), "backup", BACKUP_PATH, database_url=None)
    cloud_bot.stop()
    home = cloud_bot.build_settings().home
    (home / "storytrace.sqlite").write_bytes(b"rubbish" * 1000)
    assert run(cloud_bot, "backup", BACKUP_PATH, "--force", database_url=None).status == 2
    assert "is damaged" in run(cloud_bot, "restore", BACKUP_PATH, database_url=None).err
    assert "1 ticket(s)" in run(cloud_bot, "restore", BACKUP_PATH, "--force", database_url=None).out
    assert [file.read_bytes()[:7] for file in home.glob("damaged-*.sqlite")] == [b"rubbish"]


def test_backup_refuses_an_existing_file_and_an_empty_database(cloud_bot, run):
    assert "nothing to back up" in run(cloud_bot, "backup", BACKUP_PATH).err
    assert not [path for path in Path().iterdir() if path.name != "home"]
    cloud_bot.site.add_issue("LIB-1", "Search", POOR_STORY)
    BACKUP_PATH.write_text("mine")
    assert "exists" in run(cloud_bot.start(), "backup", BACKUP_PATH).err and BACKUP_PATH.read_text() == "mine"
    assert "own database" in run(cloud_bot, "backup", "home/storytrace.sqlite", "--force").err
    assert run(cloud_bot, "backup", BACKUP_PATH, "--force").status == 0


if os.environ.get("TEST_DATABASE_URL"):

    def test_the_documented_pg_dump_procedure_restores_the_state(cloud_lib, database_url):
        cloud_lib.send_command("LIB-1", "pause")
        subprocess.run(["pg_dump", "--format=custom", "--exclude-schema=dbos", "--file=dump", database_url], check=True)
        delete_home_directory(cloud_lib)
        with create_temporary_database(os.environ["TEST_DATABASE_URL"]) as empty_database_url:
            subprocess.run(["pg_restore", "--no-owner", f"--dbname={empty_database_url}", "dump"], check=True)
            assert "paused" in cloud_lib.start(database_url=empty_database_url).send_command("LIB-1", "status")
            cloud_lib.stop()


@pytest.mark.parametrize("command", ["backup", "restore"])
def test_with_no_settings_the_database_is_not_guessed(storytrace, monkeypatch, command):
    monkeypatch.delenv("STORYTRACE_HOME")
    result = storytrace(command, BACKUP_PATH)
    assert result.status == 2 and "No settings name the database" in result.err


@pytest.mark.parametrize("had_workbook_before", [False, True])
def test_comments_written_since_the_backup_are_retracted_after_a_restore(lib, run, had_workbook_before):
    other_page = lib.site.add_page(
        SPACE, "Rooms", to_storage("## Booking\n\nA room can be booked for at most 3 hours.")
    )
    if had_workbook_before:
        lib.send_command("LIB-2", f"tests {other_page}")
    lib.run_pending_jobs()
    run(lib, "backup", BACKUP_PATH)
    lib.send_command("LIB-2", "ask How long does a loan last?")
    lib.send_command("LIB-2", "tests Reservations")
    assert "21 days" in str(lib.get_bot_comments("LIB-2")) and lib.site.issues["LIB-2"].attachments
    lib.stop()
    run(lib, "restore", BACKUP_PATH, "--force")
    assert "21 days" in str(lib.start().get_bot_comments("LIB-2"))
    lib.site.restrict_page(lib.page, ["storytrace"])
    lib.run_pending_jobs()
    assert not any(text in str(lib.get_bot_comments("LIB-2")) for text in ("21 days", "Reservations", "Lending rules"))
    assert not lib.site.issues["LIB-2"].attachments


def test_purge_needs_confirmation_and_deletes_only_hidden_items(cloud_lib, run):
    cloud_lib.site.trash_page(cloud_lib.page)
    cloud_lib.run_pending_jobs()
    assert run(cloud_lib, "purge").status != 0 and "21 days" in cloud_lib.dump_database()
    assert "0 ticket(s), 1 page(s)" in run(cloud_lib, "purge", "--yes").out
    assert "21 days" not in cloud_lib.dump_database() and "shelves" in cloud_lib.dump_database()
