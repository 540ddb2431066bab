"""Requests and CPU time of the `tests` job for each tool, the fake server included. Argument: test count."""

import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from bot.core.job_context import JobContext
from bot.core.services import Services
from bot.demo.site import FakeAtlassianServer
from bot.services import sync, tool_sync
from config.settings import Settings
from config.test_management import TOOL_LABELS

DEFAULT_TEST_COUNT = 5_000
TESTS_PER_STORY = 25


def populate_site(site, tool, test_count):
    site.max_page_size = 1000 if tool == "zephyr-cloud" else 100
    site.xray_creation_lag = timedelta()
    for number in range(test_count):
        story = f"BIKE-{1 + number // TESTS_PER_STORY}"
        if story not in site.issues:
            site.add_issue(story, f"Story {story}")
        key = f"BIKE-{'T' * (tool == 'zephyr-cloud')}{test_count + number}"
        steps = [(f"Reserve bike {number}", f"{index} minutes", "The bike is held") for index in range(3)]
        test = site.add_test(tool, key, f"Reservation {number}", steps, covers=[story])
        test.modified -= timedelta(hours=1)  # so that a poll finds no recent change


def measure_tool(tool, test_count):
    edition = "datacenter" if tool == "xray-datacenter" else "cloud"
    with FakeAtlassianServer(edition) as site, tempfile.TemporaryDirectory() as directory:
        populate_site(site, tool, test_count)
        settings = Settings(
            home=Path(directory),
            jira=site.get_jira_settings(),
            test_management=site.get_test_management_settings(tool),
            pairings=[{"project": "BIKE", "may_quote": True}],
        )
        services = Services(settings)

        def measure_step(name, function):
            site.requests.clear()
            start = time.process_time()
            function(JobContext(services), "BIKE")
            print(f"  {name}: {len(site.requests):,} requests, {time.process_time() - start:.1f} s of CPU", flush=True)

        print(f"{TOOL_LABELS[tool]}, {test_count:,} tests")
        measure_step("first load of the Jira project", sync.run_sync)
        measure_step("first load of the tests", tool_sync.sync_tests)
        measure_step("poll", tool_sync.sync_tests)
        tool_sync.request_full_sync(services, "BIKE")
        measure_step("hourly sync", tool_sync.sync_tests)
        services.close()


if __name__ == "__main__":
    for tool_name in TOOL_LABELS:
        measure_tool(tool_name, int(sys.argv[1]) if sys.argv[1:] else DEFAULT_TEST_COUNT)
