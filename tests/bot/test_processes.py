"""End-to-end tests in real processes, with DBOS and the scheduler."""

import re
import signal
import threading

import pytest
from sqlalchemy import select

from benchmarks import bench_faults
from benchmarks.processes import Installation
from bot.store.inbox import Inbox
from bot.store.tables import JobRow
from tests.bot.library_project import POOR_STORY, populate_site, replace_page_text
from tests.bot.tool_project import LOAN_STEPS, TOOLS, UPDATED_STEPS, get_cells, get_edition, get_test_key, populate_tool
from tests.site import start_validated_site

PAIRINGS = [{"project": "LIB", "spaces": ["DOCS"], "may_quote": True}]


def test_no_event_is_lost_and_no_comment_duplicated_under_kills_and_faults(database_url):
    result = bench_faults.run_with_faults(160, 3, database_url)
    assert result["acknowledged"] >= 160 and result["comments"] > 10
    assert (result["lost"], result["failed"], result["missing"], result["doubled"]) == (0, 0, [], [])


@pytest.fixture
def installed(cloud_site, tmp_path, database_url):
    cloud_site.page = populate_site(cloud_site)
    with Installation(
        cloud_site, tmp_path, PAIRINGS, database_url=database_url, quiet_seconds=0, poll_seconds=1
    ) as bot:
        yield bot


def test_sync_serve_poll_and_shutdown_work_end_to_end(cloud_site, installed):
    site, bot = cloud_site, installed
    loaded = bot.run_command("sync")
    assert "Loaded 5 tickets" in loaded.stdout and all(call.method == "GET" for call in site.requests)

    # The ticket's event was stored by an earlier process. The page sends no webhook, so polling must find its edit.
    site.edit_issue("LIB-3", description=POOR_STORY)
    Inbox(bot.database).add("ticket", [site.issues["LIB-3"].id], cause="before the restart")
    bot.start_process("serve", "serve")
    bot.wait_until(
        lambda: site.list_comments("LIB-3") and bot.database.fetch_first(select(JobRow).filter_by(cause="schedule"))
    )
    replace_page_text(site, site.page, "at most 8", "at most 12")
    bot.wait_until(lambda: site.list_comments("LIB-1") and site.list_comments("LIB-5"))

    assert "running bot did the sync" in bot.run_command("sync").stdout
    second = bot.run_command("worker")
    assert second.returncode == 2 and "QDRANT_URL" in second.stderr

    bot.processes["serve"].send_signal(signal.SIGTERM)
    assert bot.processes["serve"].wait(60) == 0
    log = bot.read_logs()
    assert '"event": ' in log and "Traceback" not in log
    assert not [secret for secret in ("borrow", "catalogue", site.get_token("storytrace")) if secret in log]


@pytest.mark.parametrize("tool", TOOLS)
def test_sigkill_in_mid_write_doubles_no_step_or_test(tool, tmp_path, database_url):
    test_key = get_test_key(tool, 5)
    alert_key = "LIB-1" if tool == "zephyr-cloud" else test_key
    with start_validated_site(get_edition(tool)) as site:
        site.add_space("DOCS")
        page = populate_tool(site, tool)
        settings = {"quiet_seconds": 0, "retry_seconds": 0.2, "database_url": database_url}
        with Installation(
            site, tmp_path, PAIRINGS, test_management=site.build_test_management_table(tool), **settings
        ) as bot:

            def wait_for_comment(key, pattern):
                def find_match():
                    return re.search(
                        pattern, "\n".join(comment.text for comment in site.list_comments(key, by="storytrace"))
                    )

                bot.wait_until(find_match)
                return find_match()

            def kill_during_command(key, command, has_written):
                """Kill the bot after the tool has executed its first write and before it responds, then restart it."""
                was_killed, process = threading.Event(), bot.processes["serve"]

                def kill_once(*_):
                    if not was_killed.is_set() and has_written():
                        process.kill()
                        was_killed.set()

                site.observers.append(kill_once)
                site.add_comment(key, command)
                assert was_killed.wait(300) and process.wait() == -signal.SIGKILL
                bot.start_process("serve", "serve")
                bot.wait_until(bot.is_healthy)

            bot.start_process("serve", "serve")
            bot.wait_until_loaded()
            site.send_webhooks_to(bot.url)
            replace_page_text(site, page, "at most 8", "at most 12")
            command = wait_for_comment(alert_key, r"storytrace apply \w+( a1)?")[0]
            kill_during_command(alert_key, command, lambda: get_cells(site, test_key) != LOAN_STEPS)
            wait_for_comment(alert_key, f"Updated {test_key}")
            assert get_cells(site, test_key) == UPDATED_STEPS
            site.add_comment(alert_key, "storytrace undo")
            wait_for_comment(alert_key, f"Restored {test_key}")
            assert get_cells(site, test_key) == LOAN_STEPS

            site.add_comment("LIB-2", "storytrace tests")
            command = wait_for_comment("LIB-2", r"storytrace apply \w+")[0]
            scenario_count = int(wait_for_comment("LIB-2", r"(\d+) test scenario")[1])
            kill_during_command("LIB-2", command, lambda: len(site.list_tests(tool)) > 1)
            wait_for_comment("LIB-2", "Created LIB-")
            assert len(created := site.list_tests(tool)[1:]) == scenario_count
            assert all(0 < len(test.steps) == len(set(get_cells(site, test.key))) for test in created)
            assert "Traceback" not in bot.read_logs()
