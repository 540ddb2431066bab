from importlib import import_module

from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import select, update

from bot.store.tables import ItemRow
from connectors.records import TestCase
from tests.bot.library_project import LOAN_STORY


def test_tests_attached_to_an_issue_are_read_again_after_the_upgrade(cloud_bot):
    cloud_bot.site.add_issue("LIB-1", "Borrow books", LOAN_STORY)
    cloud_bot.site.attach_to_issue("LIB-1", "tests.csv", b"Test ID,Step,Expected Result\nT-1,Borrow,5 days")
    database = cloud_bot.start().database
    query = select(ItemRow.test).where(ItemRow.origin.startswith("attached:"))
    expected = database.fetch_first(query)
    database.execute(update(ItemRow).where(query.whereclause).values(test=TestCase("T-1", "75 days"), digest="old"))
    with database.begin_transaction() as session, Operations.context(MigrationContext.configure(session.connection())):
        import_module("bot.store.migrations.versions.0005_reparse_pages").upgrade()
    cloud_bot.run_job("sync")
    assert database.fetch_first(query) == expected and "5 days" in expected.text
    assert not cloud_bot.get_write_requests()
