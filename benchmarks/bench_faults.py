"""Duplicated and reordered events, with process kills and injected site and model failures.

Runs on SQLite and, if TEST_DATABASE_URL is set, also on PostgreSQL with two workers.
"""

import os
import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress

import requests
from sqlalchemy import select

from benchmarks.fake_servers import create_fake_qdrant_app, create_unreliable_model_app
from benchmarks.processes import Installation, create_temporary_database
from bot.comments.threads import parse_marker
from bot.demo.site import BOT_USER, FakeAtlassianServer
from bot.store.tables import JobRow
from bot.web.server import BackgroundServer

SITE_FAULT_RATE = 0.03
EVENTS_PER_STORY = 20
REORDER_BUFFER_SIZE = 20
VAGUE_WORDS = ("user-friendly", "intuitive", "seamless")
PAGE_TEMPLATE = "<h2>Parcels</h2><p>A locker holds a parcel for {} days.</p>"
LINKED_STORY_DESCRIPTION = (
    "As a recipient, I want my parcel kept so that I can come late.\n\n* A locker holds a parcel for 3 days."
)


class FaultWorkload:
    """Makes random changes on the site and records the expected comments."""

    def __init__(self, site, story_count):
        self.site, self.rng = site, random.Random(7)
        self.keys = [site.add_issue(f"BOX-{number}", f"Story {number}").key for number in range(2, story_count + 2)]
        site.add_issue("BOX-1", "Keep parcels", LINKED_STORY_DESCRIPTION)
        self.page = site.add_page("SPEC", "Lockers", PAGE_TEMPLATE.format(3))
        self.expected_comments = {}

    def make_random_change(self):
        key, draw = self.rng.choice(self.keys), self.rng.random()
        if draw < 0.6:
            word = self.rng.choice(VAGUE_WORDS)
            self.site.edit_issue(key, description=f"As a courier I want screen {key.lower()} to be {word}.")
            self.expected_comments[key, "review"] = word
        elif draw < 0.9:
            self.expected_comments[key, f"reply {self.site.add_comment(key, 'storytrace help')}"] = "undo"
        else:
            days = self.rng.randrange(4, 90)
            self.site.edit_page(self.page, PAGE_TEMPLATE.format(days))
            self.expected_comments["BOX-1", "alert"] = f"{days} days"

    def find_missing_comments(self):
        return [
            (key, marker)
            for (key, marker), expected_text in self.expected_comments.items()
            if not any(
                marker in comment.text and expected_text in comment.text
                for comment in self.site.list_comments(key, by=BOT_USER)
            )
        ]

    def find_duplicate_comments(self):
        markers = [
            (key, parse_marker(comment.document))
            for key in self.site.issues
            for comment in self.site.list_comments(key, by=BOT_USER)
        ]
        markers += [self.page for _ in self.site.list_page_comments(self.page, by=BOT_USER)]
        return [name for name, count in Counter(markers).items() if count > 1]


def run_with_faults(event_count, kill_count, database_url=None):
    with ExitStack() as stack:
        site = stack.enter_context(FakeAtlassianServer("datacenter"))
        workload = FaultWorkload(site, event_count // EVENTS_PER_STORY)
        model, qdrant = BackgroundServer(create_unreliable_model_app(0.7)), BackgroundServer(create_fake_qdrant_app())
        stack.callback(model.stop)
        stack.callback(qdrant.stop)
        installation = Installation(
            site,
            stack.enter_context(tempfile.TemporaryDirectory()),
            [{"project": "BOX", "spaces": ["SPEC"], "may_quote": True}],
            database_url=database_url,
            qdrant_url=qdrant.url if database_url else None,
            model="unreliable",
            llm={"base_url": model.url, "timeout_seconds": 0.5},
            quiet_seconds=0.2,
            retry_seconds=0.05,
            heartbeat_seconds=1,
        )
        stack.enter_context(installation)
        roles = (
            {"web": ("serve", "--no-jobs"), "one": ("worker",), "two": ("worker",)}
            if database_url
            else {"all": ("serve",)}
        )
        for name, arguments in roles.items():
            installation.start_process(name, *arguments)
        installation.wait_until_loaded()
        started = time.monotonic()
        site.send_webhooks_to(None)
        site.fail_randomly(SITE_FAULT_RATE)
        acknowledged_count = _deliver_events(workload, installation, roles, event_count, kill_count)
        installation.wait_until(lambda: not installation.count_pending_jobs(), 900, 0.5)
        job_states = installation.database.fetch_all(select(JobRow.state).where(JobRow.cause.contains("webhook")))
        return {
            "acknowledged": acknowledged_count,
            "lost": max(0, acknowledged_count - len(job_states)),
            "failed": job_states.count("failed"),
            "comments": len(workload.expected_comments),
            "missing": workload.find_missing_comments(),
            "doubled": workload.find_duplicate_comments(),
            "seconds": round(time.monotonic() - started),
        }


def _deliver_events(workload, installation, roles, event_count, kill_count):
    """Deliver `event_count` webhooks, retrying each until it is acknowledged, as Jira Cloud does."""
    rng, buffer, consumed_count, acknowledged_count = random.Random(3), [], 0, 0
    kill_points = {event_count * (number + 1) // (kill_count + 1) for number in range(kill_count)}
    while acknowledged_count < event_count or buffer:
        while acknowledged_count + len(buffer) < event_count and len(buffer) < REORDER_BUFFER_SIZE:
            workload.make_random_change()
            new_deliveries, consumed_count = workload.site.deliveries[consumed_count:], len(workload.site.deliveries)
            buffer += [*new_deliveries, *(delivery for delivery in new_deliveries if rng.random() < 0.3)]
        path, body, headers = buffer.pop(rng.randrange(len(buffer)))

        def post_delivery(path=path, body=body, headers=headers):
            with suppress(requests.RequestException):
                return requests.post(installation.url + path, body, headers=headers, timeout=10).ok

        installation.wait_until(post_delivery)
        acknowledged_count += 1
        time.sleep(0.03)  # so that jobs are running when a process is killed
        if acknowledged_count in kill_points:
            process_name = rng.choice(list(roles))
            installation.kill_process(process_name)
            installation.start_process(process_name, *roles[process_name])
    return acknowledged_count


def main():
    print("SQLite, one process, 20 kills:", run_with_faults(2000, 20), flush=True)
    with create_temporary_database(os.environ.get("TEST_DATABASE_URL")) as url:
        print(
            "PostgreSQL, web and two workers, 20 kills:",
            run_with_faults(2000, 20, url) if url else "set TEST_DATABASE_URL",
        )


if __name__ == "__main__":
    main()
