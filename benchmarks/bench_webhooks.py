"""Create the 1,081 real jira_deepse issues on the fake Atlassian server and process their webhooks."""

import tempfile
import time
from collections import Counter

from sqlalchemy import select

from benchmarks.data import DATA_DIRECTORY, read_jsonl
from benchmarks.processes import Installation
from bot.demo.site import BOT_USER, FakeAtlassianServer
from bot.store.tables import JobRow


def main():
    issues = read_jsonl(DATA_DIRECTORY / "stories" / "jira_deepse" / "issues.jsonl")
    projects = {issue["key"].rpartition("-")[0] for issue in issues}
    # Data Center stores the wiki markup descriptions unchanged.
    with FakeAtlassianServer("datacenter") as site, tempfile.TemporaryDirectory() as home:
        for project in projects:
            site.add_project(project)
        pairings = [{"project": project, "may_quote": True} for project in projects]
        with Installation(site, home, pairings, quiet_seconds=0) as installation:
            installation.start_process("serve", "serve")
            installation.wait_until_loaded()
            site.send_webhooks_to(installation.url)
            started = time.monotonic()
            for issue in issues:
                site.add_issue(issue["key"], issue["summary"], issue["description"], points=issue["story_points"])
            installation.wait_until(
                lambda: site.wait_for_webhooks() or not installation.count_pending_jobs(), 1800, 0.5
            )
            seconds = time.monotonic() - started
            jobs = installation.database.fetch_all(select(JobRow).where(JobRow.kind == "ticket"))
    comments = Counter(len(site.list_comments(issue["key"], by=BOT_USER)) for issue in issues)
    print(
        f"{len({job.item for job in jobs if job.state == 'done'})} of {len(issues)} issues handled in {seconds:.0f} s"
    )
    error_outcomes = [job.outcome for job in jobs if job.attempts > 1 or job.state == "failed"]
    print(f"Jobs that failed or were repeated: {error_outcomes}")
    print(f"Issues by their number of comments: {dict(comments)}")


if __name__ == "__main__":
    main()
