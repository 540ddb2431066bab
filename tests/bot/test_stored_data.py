"""Data that an earlier version stored must open whole. stored_data.py describes the fixtures."""

import json
from collections import Counter

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic_core import to_jsonable_python
from sqlalchemy import select, text

from bot.services.release.report import build_release_report
from bot.services.rules import get_active_rules
from bot.store.database import Database
from bot.store.macro_questions import MacroQuestionRow
from bot.store.revisions import load_revision
from bot.store.tables import AlertRow, BaseRow, IssueRow, ItemRow, JobRow, LinkRow, RuleDecisionRow, RuleRow, SourceRow
from config.errors import InputError
from config.settings import Settings
from tests.bot.library_project import replace_page_text
from tests.bot.setup.environment import export_settings
from tests.bot.stored_data import extract_fixture, get_site_settings, install_database, load_site
from tests.running_bot import PROJECT

LENDING_PAGE, ROOMS_PAGE, BRANCHES_PAGE, RESTRICTED_PAGE = "10008", "10019", "10021", "10023"
ROOM_STORIES = ("LIB-9", "LIB-10", "LIB-11")
STORED_ALERTS = [(1, "open", 1), (2, "open", 1), (3, "held", 1), (4, "held", 1), (5, "held", 1)]


@pytest.fixture(params=["database", "backup"])
def upgraded_bot(request, bot, database_url, storytrace, monkeypatch, tmp_path):
    """A bot that was started on the old database, or on the restored old back-up."""
    bot.fixture_data = load_site(bot.site, monkeypatch)
    settings = get_site_settings(bot.site)
    name = f"{bot.site.edition}-{request.param}"
    if request.param == "database":
        install_database(name, bot.build_settings().home, database_url)
    else:
        with monkeypatch.context() as patch:
            export_settings(bot.build_settings(**settings), patch)
            result = storytrace("restore", extract_fixture(name, tmp_path / "backup.sqlite"))
        assert "14 ticket(s) and 4 page(s)" in result.out, result.err
    bot.comment_ids_before_start = get_comment_ids(bot.site)
    return bot.start(pairing={"max_alerts": 2}, **settings)


def get_comment_ids(site):
    issues = {key: [comment.id for comment in site.list_comments(key)] for key in site.issues}
    return issues | {page_id: [comment.id for comment in site.list_page_comments(page_id)] for page_id in site.pages}


def get_alerts(bot):
    return [
        tuple(row)
        for row in bot.database.fetch_rows(select(AlertRow.id, AlertRow.state, AlertRow.baseline).order_by(AlertRow.id))
    ]


def count_leaf_values(value):
    """Count the scalars of a JSON value regardless of their keys, so that a migration may rename fields."""
    if isinstance(value, dict | list):
        return sum(map(count_leaf_values, value.values() if isinstance(value, dict) else value), Counter())
    return Counter([json.dumps(value)])


def test_open_and_held_alerts_survive_and_are_not_posted_twice(upgraded_bot):
    bot, site = upgraded_bot, upgraded_bot.site
    assert not bot.get_jobs(state="waiting") and bot.database.fetch_first(select(JobRow.id).filter_by(cause="webhook"))
    for page_id in site.pages:
        bot.run_job("page", page_id)
    for issue in site.issues.values():
        bot.run_job("ticket", issue.id)
    assert get_comment_ids(site) == bot.comment_ids_before_start
    assert get_alerts(bot) == STORED_ALERTS
    assert "13 books" in bot.get_bot_comments("LIB-5", "alert")[0]
    assert site.issues["LIB-1"].labels == ["storytrace-impact"]

    replace_page_text(site, LENDING_PAGE, "at most 12", "at most 15")
    bot.run_pending_jobs()
    (alert,) = bot.get_bot_comments("LIB-1", "alert")
    assert "15 books" in alert and "12 books" not in alert
    assert get_alerts(bot) == STORED_ALERTS

    site.comment_on_page(ROOMS_PAGE, "storytrace approve")
    bot.run_job("page", ROOMS_PAGE)
    assert all("2 hours" in bot.get_bot_comments(key, "alert")[0] for key in ROOM_STORIES)


def test_undo_dismissal_and_offered_rewrite_survive(upgraded_bot):
    bot, site = upgraded_bot, upgraded_bot.site
    report = build_release_report(bot.services, bot.services.settings.pairings[0], "project", "", "")
    assert report.verdict == "blocked" and "before the upgrade" in report.caveats[0].text
    assert bot.send_command("LIB-6", "undo").startswith("Undone")
    assert site.issues["LIB-6"].description == bot.fixture_data["description_before_apply"]

    offered_id = bot.get_bot_comments("LIB-3", "review")[0].partition("storytrace apply ")[2][:6]
    assert bot.send_command("LIB-3", f"apply {offered_id}").startswith("Applied")
    assert "A loan lasts 21 days." in site.issues["LIB-3"].text

    bot.send_command("LIB-3", "review")
    review = bot.database.fetch_first(select(IssueRow.review).filter_by(key="LIB-3"))
    quotes = {finding.quote for finding in review.findings}
    assert "user-friendly" in quotes and "fast" not in quotes


def test_pause_corrections_and_generated_scenarios_survive(upgraded_bot):
    bot, site = upgraded_bot, upgraded_bot.site
    replace_page_text(site, LENDING_PAGE, "for 5 days", "for 7 days")
    bot.run_pending_jobs()
    assert "7 days" in bot.get_bot_comments("LIB-2", "alert")[0], "the generated scenarios are on LIB-2"
    assert not bot.get_bot_comments("LIB-7", "alert"), "LIB-7 is paused"
    bot.send_command("LIB-7", "resume")
    assert "7 days" in bot.get_bot_comments("LIB-7", "alert")[0]

    replace_page_text(site, LENDING_PAGE, "EUR 0.20", "EUR 0.50")
    bot.run_pending_jobs()
    assert not bot.get_bot_comments("LIB-8", "alert"), "LIB-8 is unlinked"
    linked_items = bot.database.fetch_all(select(LinkRow.item).filter_by(page_id=LENDING_PAGE))
    assert "LIB-2" in linked_items and "LIB-8" not in linked_items


def test_rule_decisions_attachment_and_restriction_survive(upgraded_bot):
    bot, database = upgraded_bot, upgraded_bot.database
    assert database.fetch_first(select(LinkRow.quote).where(LinkRow.quote != "")), "the pages are traced again"
    decided = select(RuleRow.rule, RuleDecisionRow.rejected).join(RuleDecisionRow, RuleDecisionRow.id == RuleRow.id)
    rejected = {rule.tests: is_rejected for rule, is_rejected in database.fetch_rows(decided)}
    assert rejected == {("LIB-13",): False, ("LIB-14",): False, ("LIB-12",): True}

    with bot.services.projects[PROJECT].open_snapshot() as view:
        wordings = set()
    for source in database.fetch_all(select(SourceRow).where(SourceRow.page_id.in_((ROOMS_PAGE, BRANCHES_PAGE)))):
        document = load_revision(database, source.id, source.revision)
        rules = get_active_rules(bot.services, view, source, source.revision, document)
        wordings |= {(rule.tests, rule.text) for rule in rules}
    assert (("LIB-14",), "Test the daily printing limit on both sides.") in wordings
    assert ("LIB-12",) not in dict(wordings)

    assert "40 pages" in bot.send_command("LIB-4", "ask How many pages may a member print a day?")
    assert database.get(SourceRow, RESTRICTED_PAGE).restricted
    assert "30 June" not in bot.send_command("LIB-4", "ask When does the East branch close for good?")


def test_the_stored_title_of_an_included_page_is_masked_and_is_no_edit(upgraded_bot):
    bot = upgraded_bot
    stored = load_revision(bot.database, BRANCHES_PAGE, 1)
    assert "Closure" not in repr(stored) and "[another page]" in stored.text
    bot.run_job("page", BRANCHES_PAGE)
    assert bot.database.get(SourceRow, BRANCHES_PAGE).revision == 1
    assert "Closure of" not in bot.send_command("LIB-4", "ask Summarise the outlook of the branches")


@pytest.mark.parametrize("name", ["all-fields", "cloud-database", "datacenter-database"])
def test_no_json_column_loses_a_value(name, database_url):
    """A renamed field with a default reads back as that default, with no error."""
    settings = Settings(database_url=database_url)
    tables = install_database(name, settings.home, database_url)
    database = Database(settings)
    models = {mapper.local_table.name: mapper.class_ for mapper in BaseRow.registry.mappers}
    compared_columns = set()
    for table, rows in tables.items():
        for row in rows:
            key = tuple(row[column.name] for column in table.primary_key)
            for column, stored in row.items():
                if not (isinstance(stored, str) and stored.startswith(("{", "["))):
                    continue
                if table.name == "revisions":
                    loaded = load_revision(database, *key)
                else:
                    loaded = getattr(database.unfiltered.get(models[table.name], key), column)
                lost = count_leaf_values(json.loads(stored)) - count_leaf_values(to_jsonable_python(loaded))
                assert not lost, f"{table.name}.{column} of row {key}"
                compared_columns.add((table.name, column))
    database.engine.dispose()
    assert {(ItemRow.__tablename__, "test"), ("revisions", "document"), ("alerts", "findings")} <= compared_columns
    assert name != "all-fields" or (MacroQuestionRow.__tablename__, "scenarios") in compared_columns


def test_the_migrated_schema_matches_the_orm_tables(cloud_bot):
    with cloud_bot.start().database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), BaseRow.metadata) == []


def test_a_database_of_a_newer_version_is_refused(database_url):
    settings = Settings(database_url=database_url)
    Database(settings).execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer Storytrace"):
        Database(settings)
