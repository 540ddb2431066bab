from sqlalchemy import event, select

from bot.store.tables import JobRow
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from tests.bot.console.console_client import start_and_sign_in
from tests.bot.library_project import POOR_STORY, replace_page_text
from tests.running_bot import SPACE, to_storage

SHELVING = """## Trolleys

A trolley carries at most 40 volumes.
"""
SHELVING_TESTS = """| Test ID | Title | Step | Expected result |
| --- | --- | --- | --- |
| TC-1 | Trolley capacity | Load a trolley with 40 volumes | The trolley carries the 40 volumes |
"""


def test_event_list_shows_outcome_or_skip_reason(admin, lib):
    lib.site.edit_issue("LIB-3", description=POOR_STORY)
    lib.site.edit_issue("LIB-4", description="Order 9 shelves.")
    replace_page_text(lib.site, lib.page, "A loan lasts", "A loan  <em>lasts</em>")
    lib.run_pending_jobs()
    assert "Reviewed the story" in " ".join(admin.get_page("/", q="lib-3").rows)
    assert "not reviewed" in admin.get_page("/", q="LIB-4").rows[0]
    assert admin.get_page("/", q="lending").rows == admin.get_page("/", kind="page").rows != []
    assert "Loaded 5 tickets" not in admin.get_page("/").text
    assert "Loaded 5 tickets" in admin.get_page("/", kind="upkeep").text


def test_a_search_for_a_key_lists_that_ticket_only(admin, lib):
    for key in ("LIB-101", "GLIB-1", "LIB-1"):
        lib.database.save(
            JobRow(kind="ticket", item="1", cause="seeded", state="done", subject=key, outcome=f"On {key}.")
        )
    (row,) = admin.get_page("/", q="lib-1").rows
    assert "On LIB-1." in row
    assert len(admin.get_page("/", q="LIB-").rows) == 3


def test_failed_events_are_retried_once_and_that_is_logged(admin, lib):
    failed = {"kind": "poll", "cause": "schedule", "state": "failed", "outcome": "Jira <b>is</b> down.", "tokens": 1234}
    lib.database.save(*(JobRow(**failed) for _ in range(3)))
    failed_page = admin.follow_link(admin.get_page("/"), "failed")
    assert "Jira <b>is</b> down." in failed_page.rows[0] and "1,234" in failed_page.rows[0]
    assert admin.submit_form(failed_page, "Retry all").metrics["failed"] == 0
    lib.database.save(JobRow(**failed))
    failed_page = admin.follow_link(admin.get_page("/"), "failed")
    assert admin.submit_form(failed_page, "Retry").metrics["waiting"] == 4
    assert admin.submit_form(failed_page, "Retry").status == 409
    logged = admin.get_page("/commands", q="retry").rows
    assert len(logged) == 2 and all("console Carried out" in row for row in logged)


def test_long_lists_are_paginated_without_per_row_queries(admin, lib):
    def count_queries(path):
        executed = []
        event.listen(lib.database.engine, "before_cursor_execute", lambda *_: executed.append(1))
        return admin.get_page(path), len(executed)

    lib.database.save(JobRow(kind="ticket", item="1", cause="first", state="done"))
    _, baseline_query_count = count_queries("/")
    lib.database.save(*(JobRow(kind="ticket", item=str(n), cause="bulk", state="done") for n in range(120)))
    console_page, query_count = count_queries("/")
    assert query_count <= baseline_query_count + 1 and len(console_page.rows) == 50
    last = admin.follow_link(admin.follow_link(admin.get_page("/", q="bulk"), "Next"), "Next")
    assert len(last.rows) == 20 and "101–120 of 120" in last.text
    first_id = lib.database.fetch_first(select(JobRow.id).where(JobRow.cause == "first"))
    assert "first" in admin.get_page("/", q=first_id).rows[0]


def test_a_dry_run_shows_what_would_be_posted(lib):
    admin = start_and_sign_in(lib, dry_run=True)
    replace_page_text(lib.site, lib.page, "8 books", "6 books")
    lib.run_pending_jobs()
    console_page = admin.follow_link(admin.get_page("/"), "See what would be posted")
    assert "Dry run." in console_page.text and not lib.get_write_requests()
    (comment,) = admin.get_page("/comments", q="LIB-1").get_texts("//article")
    assert "Would be posted" in comment and "at most 8 books" in comment
    assert "6" in console_page.get_texts("//strong")


def test_approval_rejects_stale_form_and_updates_summary(lib):
    admin = start_and_sign_in(lib, pairing={"max_alerts": 1})
    replace_page_text(lib.site, lib.page, "8 books", "6 books")
    lib.run_pending_jobs()
    outdated = admin.follow_link(admin.get_page("/"), "alerts to approve")
    assert "would alert 2 tickets" in outdated.text and "at most 8 books" in outdated.text
    replace_page_text(lib.site, lib.page, "6 books", "4 books")
    lib.run_pending_jobs()
    assert admin.submit_form(outdated, "Approve").status == 409
    lib.run_pending_jobs()
    assert not lib.get_bot_comments("LIB-1", "alert")

    assert "would alert" not in admin.submit_form(admin.get_page("/alerts"), "Approve").text
    lib.run_pending_jobs()
    assert len(lib.get_bot_comments("LIB-1", "alert")) == 1
    (summary,) = admin.get_page("/comments", kind="summary").get_texts("//article")
    assert "Posted" in summary and "1 open ticket alerted" in summary and "Waiting" not in summary
    assert "approve Lending rules console" in admin.get_page("/commands").rows[0]


def test_updates_without_a_ticket_offer_a_workbook(lib):
    page = lib.site.add_page(SPACE, "Shelving", to_storage(SHELVING))
    lib.site.add_page(SPACE, "Shelving tests", to_storage(SHELVING_TESTS))
    admin = start_and_sign_in(lib)
    replace_page_text(lib.site, page, "40 volumes", "30 volumes")
    lib.run_pending_jobs()
    for console_page in (
        admin.follow_link(admin.get_page("/trace"), "get their workbook"),
        admin.get_page(f"/trace/{page}"),
    ):
        assert "No ticket Test updates after 1 change in Shelving" in console_page.text
        file = admin.client.get(console_page.tree.xpath("//a[. = 'Download the workbook']/@href")[0])
        (test,) = read_tests(InputFile("updates.xlsx", file.data))
        assert test.id == "TC-1" and "30 volumes" in test.text
