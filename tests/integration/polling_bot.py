"""The bot under test. It finds changes by polling, and runs its jobs in the test's thread."""

import os
import re
import time

import pytest
from sqlalchemy import select

from bot.core.services import Services
from bot.jobs.runner import run_job
from bot.store.tables import IssueRow, JobRow, SourceRow, ToolTestRow
from config.settings import Settings

TIMEOUT_SECONDS = float(os.environ.get("TEST_TIMEOUT_SECONDS") or 180)
POLL_INTERVAL_SECONDS = 3


def wait_until(get_result, describe_timeout):
    """Return the first true result of `get_result`. A real site's search index lags behind its writes."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := get_result()):
        if time.monotonic() > deadline:
            pytest.fail(f"Timed out after {TIMEOUT_SECONDS:g} s waiting for {describe_timeout()}")
        time.sleep(POLL_INTERVAL_SECONDS)
    return result


class PollingBot:
    """It lists only the items of the test's workspace, so it neither reads the text of others nor writes to them."""

    def __init__(self, project, space, embedder, **settings):
        self._project, self._workspace = project, project.workspace
        pairing = {"project": project.key, "spaces": [space.key], "may_quote": True}
        sites = {"jira": project.settings, "confluence": space.settings, "pairings": [pairing]}
        self.services = Services(Settings(**sites, **settings, quiet_seconds=0, retry_seconds=1), embedder=embedder)
        self.database = self.services.database
        self._workspace.cleanup.callback(self.services.close)
        self._limit_listings()
        self._run_until("sync", self._has_loaded_workspace, "the first load")

    def poll_until(self, get_result, description):
        return self._run_until("poll", get_result, description)

    def wait_for_comment(self, issue_id, kind, expected_text=""):
        def find_comment():
            return next((text for text in self._project.list_comments(issue_id, kind) if expected_text in text), None)

        return self.poll_until(find_comment, f"a comment of the kind {kind!r} with {expected_text!r}")

    def wait_for_page_version(self, page_id, number):
        self.poll_until(lambda: self.database.get(SourceRow, page_id).version == str(number), f"version {number}")

    def send_command(self, issue_id, body):
        """Post `body` as a comment, and return the bot's reply."""
        return self.wait_for_comment(issue_id, f"reply {self._project.add_comment(issue_id, body)}")

    def _limit_listings(self):
        services, workspace = self.services, self._workspace
        _filter_results(services.jira, "search_issues", lambda issue: issue.id in workspace.issue_ids)
        _filter_results(services.jira, "list_issue_ids", lambda id: id in workspace.issue_ids)
        _filter_results(services.jira, "list_issue_updates", lambda update: update[0] in workspace.issue_ids)
        _filter_results(services.confluence, "list_pages", lambda page: page.id in workspace.page_ids)
        _filter_results(services.confluence, "list_changed_pages", lambda id: id in workspace.page_ids)
        if services.test_tool:
            _filter_results(services.test_tool, "list_test_ids", lambda id: id in workspace.test_ids)

    def _has_loaded_workspace(self):
        workspace, tool, fetch_all = self._workspace, self.services.test_tool, self.database.fetch_all
        test_ids = workspace.test_ids if tool and tool.name != "xray-datacenter" else set()
        return (
            set(fetch_all(select(IssueRow.id))) == workspace.issue_ids
            and set(fetch_all(select(SourceRow.id).filter_by(kind="page"))) == workspace.page_ids
            and {row.id for row in fetch_all(select(ToolTestRow)) if row.record} == test_ids
        )

    def _run_until(self, job_kind, get_result, description):
        def run_once():
            self.services.inbox.add(job_kind, cause="test")
            self._run_due_jobs()
            return get_result()

        def describe_timeout():
            outcomes = self.database.fetch_all(select(JobRow.outcome).order_by(JobRow.id.desc()).limit(20))
            return f"{description}. The last jobs ended with: {' | '.join(dict.fromkeys(filter(None, outcomes)))}"

        return wait_until(run_once, describe_timeout)

    def _run_due_jobs(self):
        allowed_ids = {"ticket": self._workspace.issue_ids, "page": self._workspace.page_ids}
        while jobs := self.services.inbox.take_due_jobs(100):
            for job in jobs:
                # Only an item's own job writes to it.
                assert job.item in allowed_ids.get(job.kind, {job.item}), f"A job for another {job.kind} was queued."
                run_job(self.services, job.id)
                # A site's transient failure is retried, but an unexpected exception is a fault.
                assert not (outcome := self.database.get(JobRow, job.id).outcome).startswith("Unexpected"), outcome


def find_apply_command(comment):
    return re.search(r"storytrace (apply \w+( a1)?)", comment)[1]


def _filter_results(client, method_name, is_visible):
    method = getattr(client, method_name)
    setattr(client, method_name, lambda *arguments: filter(is_visible, method(*arguments)))
