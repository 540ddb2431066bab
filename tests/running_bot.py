"""A complete bot connected to the fake Atlassian server: tests send signed webhooks and assert on comments.

`run_pending_jobs` runs jobs synchronously in the test's thread. tests/bot/test_processes.py covers DBOS.
"""

import os
import time

import pytest
from sqlalchemy import select, text, update

from connectors.markup.markdown import read_markdown
from connectors.markup.render import document_to_storage
from tests.fast_database import write_empty_database

PROJECT, SPACE = "LIB", "DOCS"


def to_storage(markdown):
    return document_to_storage(read_markdown(markdown))


class RunningBot:
    def __init__(self, site, embedder, database_url):
        self.site, self._embedder, self._database_url = site, embedder, database_url
        self.services = None
        site.add_project(PROJECT)
        site.add_space(SPACE)

    def build_settings(self, pairing=None, **overrides):
        from config.settings import Settings

        defaults = {
            "jira": self.site.get_jira_settings(),
            "confluence": self.site.get_confluence_settings(),
            "pairings": [{"project": PROJECT, "spaces": [SPACE], "may_quote": True} | (pairing or {})],
            "quiet_seconds": 0,
            "database_url": self._database_url,
            "port": 0,
        }
        return Settings(**defaults | overrides)

    def start(self, chat=None, pairing=None, allow_failures=False, **overrides):
        """Start the bot, or restart it with other settings, and run a sync."""
        from bot.core.services import Services
        from bot.web.app import create_app

        self.stop()
        settings = self.build_settings(pairing, **{"model": "scripted" if chat else ""} | overrides)
        if not settings.database_url:
            write_empty_database(settings.home)
        self.services = Services(settings, chat, self._embedder)
        self.database = self.services.database
        self.client = create_app(self.services).test_client()
        self.site.send_webhooks_to(self.deliver_webhook)
        self.services.inbox.add("sync", cause="test")
        self.run_pending_jobs(allow_failures=allow_failures)
        return self

    def stop(self):
        self.site.send_webhooks_to(None)
        if self.services:
            self.services.close()
            self.services = None

    def deliver_webhook(self, path, body, headers):
        assert self.client.post(path, data=body, headers=headers).status_code == 200

    def run_pending_jobs(self, *, allow_failures=False):
        """Run all due jobs and their retries. A failed job fails the test unless `allow_failures` is set."""
        from bot.jobs.runner import run_job
        from bot.store.tables import JobRow

        for _ in range(2000):
            self.database.execute(update(JobRow).where(JobRow.state == "later", JobRow.attempts > 0).values(due=0))
            if not (jobs := self.services.inbox.take_due_jobs(100)):
                return
            for job in jobs:
                run_job(self.services, job.id)
                finished_job = self.database.get(JobRow, job.id)
                assert allow_failures or finished_job.state == "done" or "changed while" in finished_job.outcome, (
                    finished_job.outcome
                )
        pytest.fail("Jobs were still pending after 2000 iterations.")

    def run_job(self, kind, item=""):
        self.services.inbox.add(kind, [item], cause="test")
        self.run_pending_jobs()

    def run_delayed_jobs(self):
        from bot.store.tables import JobRow

        self.database.execute(update(JobRow).where(JobRow.state.in_(("later", "waiting"))).values(due=0))
        self.run_pending_jobs()

    def get_jobs(self, **filters):
        from bot.store.tables import JobRow

        return self.database.fetch_all(select(JobRow).filter_by(**filters).order_by(JobRow.id))

    def get_bot_comments(self, key, kind=""):
        """Return the texts of the bot's comments on `key`, filtered by `kind`: review, alert, reply or tests."""
        return [
            comment.text
            for comment in self.site.list_comments(key, by="storytrace")
            if f"Storytrace · {kind}" in comment.text
        ]

    def send_command(self, key, command_text, **options):
        """Post `command_text` as a command on `key`, and return the bot's reply or None."""
        comment_id = self.site.add_comment(key, f"storytrace {command_text}", **options)
        self.run_pending_jobs()
        return next(iter(self.get_bot_comments(key, f"reply {comment_id}")), None)

    def get_write_requests(self):
        return [call for call in self.site.requests if call.method != "GET"]

    def dump_database(self):
        """Return the database's content as text, including hidden rows and decompressed revisions."""
        from bot.store.revisions import load_revision
        from bot.store.tables import BaseRow, RevisionRow

        keys = self.database.fetch_rows(select(RevisionRow.source_id, RevisionRow.number))
        with self.database.engine.connect() as connection:
            rows = [list(connection.execute(text(f"SELECT * FROM {name}"))) for name in BaseRow.metadata.tables]
        revisions = [load_revision(self.database, *key) for key in keys]
        return str([[tuple(map(str, row)) for table in rows for row in table], revisions])

    def purge(self):
        """Do what `storytrace purge` does."""
        from bot.services import purging

        purging.purge_hidden(self.services, time.time())
        purging.delete_hidden_containers(self.services)
        return self


@pytest.fixture
def database_url():
    """None for SQLite. With TEST_DATABASE_URL, every bot in the tests gets a PostgreSQL database of its own."""
    from benchmarks.processes import create_temporary_database

    with create_temporary_database(os.environ.get("TEST_DATABASE_URL")) as url:
        yield url


@pytest.fixture
def bot(site, embedder, database_url):
    """A bot for each edition. Add content to `bot.site`, then call `bot.start()`."""
    running_bot = RunningBot(site, embedder, database_url)
    yield running_bot
    running_bot.stop()


@pytest.fixture
def cloud_bot(cloud_site, embedder, database_url):
    running_bot = RunningBot(cloud_site, embedder, database_url)
    yield running_bot
    running_bot.stop()
