"""A fault hides data without deleting it: after recovery, the ticket has the same alert, label and baseline."""

import pytest
from sqlalchemy import select, update

from bot.setup.checks.access import check_access
from bot.store.access_problems import UNKNOWN_GRACE_SECONDS
from bot.store.tables import (
    AccessProblemRow,
    AlertRow,
    ContainerRow,
    IssueRow,
    LinkCorrectionRow,
    RetractionRow,
    SourceRow,
)
from tests.bot.library_project import LOAN_STORY, populate_site, replace_page_text
from tests.running_bot import PROJECT, SPACE, to_storage

ASK_COMMAND = "ask How long does a loan last?"
UNLIMITED_COUNT = 10**6
PAGE_TEST = """| Test ID | Title | Step | Test data | Expected result | Requirement |
|---|---|---|---|---|---|
| T-1 | Reservation is kept | Collect the reserved book at the desk | After 5 days | The book is handed over | LIB-3 |
"""


def edit_page(bot, before, after):
    replace_page_text(bot.site, bot.page, before, after)
    bot.run_pending_jobs(allow_failures=True)


@pytest.fixture(autouse=True)
def limit_attempts(monkeypatch):
    monkeypatch.setattr("bot.jobs.runner.MAX_ATTEMPTS", 2)


def run_all_job_kinds(bot):
    """Run every job that can detect a fault or a recovery."""
    bot.services.inbox.add("page", [bot.page], cause="test")
    bot.services.inbox.add("ticket", [issue.id for issue in bot.site.issues.values()], cause="test")
    bot.services.inbox.add("sync", cause="test")
    bot.run_pending_jobs(allow_failures=True)


def get_state(bot):
    tickets = {
        key: (
            issue.labels,
            [(comment.id, comment.text) for comment in issue.comments],
            [file.data for file in issue.attachments],
        )
        for key, issue in bot.site.issues.items()
    }
    return tickets, bot.database.fetch_rows(
        select(AlertRow.id, AlertRow.state, AlertRow.baseline).order_by(AlertRow.id)
    )


def get_access_results(bot):
    return list(check_access(bot.database, bot.services.settings))


def age_rows(bot, column, seconds):
    bot.database.execute(update(column.class_).values({column: column - seconds}))


def withhold_browse(site):
    site.projects[PROJECT].denied_permissions.add("BROWSE_PROJECTS")


def grant_browse(site):
    site.projects[PROJECT].denied_permissions.clear()


def clear_faults(site, _):
    site.clear_faults()


UNKNOWN_ACCESS_FAULTS = {
    "confluence token": (
        lambda site, _: site.expire_token("confluence"),
        lambda site, _: site.renew_token("confluence"),
    ),
    "jira token": (lambda site, _: site.expire_token("jira"), lambda site, _: site.renew_token("jira")),
    "restriction 401": (lambda site, _: site.fail_next(401, UNLIMITED_COUNT, path="/restriction/"), clear_faults),
    "restriction 403": (lambda site, _: site.fail_next(403, UNLIMITED_COUNT, path="/restriction/"), clear_faults),
    "gateway 404": (lambda site, _: site.fail_next(404, UNLIMITED_COUNT), clear_faults),
}
LOST_ACCESS_FAULTS = {
    "space hidden": (
        lambda site, _: site.restrict_space(SPACE, ["chair"]),
        lambda site, _: site.restrict_space(SPACE, None),
    ),
    "trashed": (lambda site, page: site.trash_page(page), lambda site, page: site.restore_page(page)),
    "restricted": (
        lambda site, page: site.restrict_page(page, ["storytrace"]),
        lambda site, page: site.restrict_page(page, None),
    ),
    "moved away": (
        lambda site, page: site.move_page(page, space="HR"),
        lambda site, page: site.move_page(page, space=SPACE),
    ),
}


@pytest.fixture
def alerted(lib):
    edit_page(lib, "at most 8", "at most 12")
    assert "21 days" in lib.send_command("LIB-2", ASK_COMMAND)
    assert lib.site.issues["LIB-1"].labels
    return lib


@pytest.mark.parametrize("fault", UNKNOWN_ACCESS_FAULTS)
def test_unknown_access_changes_nothing_and_is_reported(alerted, fault):
    inject_fault, repair = UNKNOWN_ACCESS_FAULTS[fault]
    expected, write_count = get_state(alerted), len(alerted.get_write_requests())
    inject_fault(alerted.site, alerted.page)
    run_all_job_kinds(alerted)
    assert "access is unknown" in get_access_results(alerted)[0].detail
    assert 'storytrace_access_problems{kind="unknown"} 0.0' not in alerted.client.get("/metrics").text
    repair(alerted.site, alerted.page)
    alerted.run_job("poll")
    assert (get_state(alerted), len(alerted.get_write_requests())) == (expected, write_count)
    assert [result.status for result in get_access_results(alerted)] == ["ok"]
    assert not alerted.get_jobs(state="failed")


@pytest.mark.parametrize("fault", LOST_ACCESS_FAULTS)
def test_a_restored_page_restores_alerts_answers_and_workbooks(alerted, fault):
    inject_fault, repair = LOST_ACCESS_FAULTS[fault]
    alerted.send_command("LIB-3", "tests Reservations")
    expected = get_state(alerted)
    alerted.site.send_webhooks_to(None)
    inject_fault(alerted.site, alerted.page)
    alerted.run_job("poll")
    assert not any(text in str(get_state(alerted)) for text in ("21 days", "12 books", "storytrace-impact"))
    assert not alerted.site.issues["LIB-3"].attachments
    repair(alerted.site, alerted.page)
    alerted.run_job("poll")
    assert get_state(alerted) == expected
    alerted.site.send_webhooks_to(alerted.deliver_webhook)
    assert alerted.send_command("LIB-1", "apply").startswith("Applied")


def test_unknown_access_that_lasts_retracts_quotes_until_it_ends(alerted):
    expected = get_state(alerted)
    alerted.site.expire_token("confluence")
    run_all_job_kinds(alerted)
    age_rows(alerted, AccessProblemRow.first_seen, UNKNOWN_GRACE_SECONDS)
    run_all_job_kinds(alerted)
    assert "21 days" not in str(get_state(alerted)) and "12 books" not in str(get_state(alerted))
    age_rows(alerted, RetractionRow.created, 10**8)
    alerted.purge()
    alerted.site.renew_token("confluence")
    alerted.run_job("poll")
    assert get_state(alerted) == expected


def test_an_edit_and_a_command_during_an_outage_wait_while_status_answers(lib):
    lib.site.fail_next(403, UNLIMITED_COUNT, path="/restriction/")
    edit_page(lib, "at most 8", "at most 12")
    question, status = (lib.site.add_comment("LIB-1", f"storytrace {words}") for words in (ASK_COMMAND, "status"))
    lib.run_pending_jobs(allow_failures=True)
    assert sorted(lib.get_bot_comments("LIB-1")) == sorted(
        [*lib.get_bot_comments("LIB-1", f"reply {status}"), *lib.get_bot_comments("LIB-1", f"reply delayed {question}")]
    )
    assert len(lib.get_bot_comments("LIB-1")) == 2
    lib.site.clear_faults()
    lib.run_job("sync")
    assert (
        "12 books" in lib.get_bot_comments("LIB-1", "alert")[0]
        and "21 days" in lib.get_bot_comments("LIB-1", f"reply {question}")[0]
    )


def test_a_project_hidden_for_one_sync_keeps_alerts_pauses_and_corrections(alerted):
    alerted.send_command("LIB-3", "pause")
    alerted.send_command("LIB-2", f"unlink {alerted.page}")
    expected = get_state(alerted)
    withhold_browse(alerted.site)
    run_all_job_kinds(alerted)
    assert (
        not alerted.database.fetch_all(select(AlertRow)) and "gone or hidden" in get_access_results(alerted)[0].detail
    )
    grant_browse(alerted.site)
    alerted.run_job("poll")
    assert get_state(alerted) == expected
    assert "paused" in alerted.send_command("LIB-3", "status")
    assert alerted.database.fetch_all(select(LinkCorrectionRow.linked)) == [False]


@pytest.mark.parametrize("scope", ["project", "ticket"])
def test_an_unhidden_ticket_is_alerted_of_missed_edits(lib, scope):
    if scope == "project":
        withhold_browse(lib.site)
    else:
        lib.site.edit_issue("LIB-1", visible_to=["alex"])
    lib.run_job("sync")
    edit_page(lib, "at most 8", "at most 12")
    edit_page(lib, "at most 12", "at most 15")
    grant_browse(lib.site)
    lib.site.edit_issue("LIB-1", visible_to=None)
    lib.run_job("poll")
    (alert,) = lib.get_bot_comments("LIB-1", "alert")
    assert "8 books" in alert and "15 books" in alert and "12 books" not in alert
    assert len(lib.get_bot_comments("LIB-5", "alert")) == 1


@pytest.mark.parametrize("is_edited_meanwhile", [False, True])
def test_an_update_for_a_test_on_a_page_returns_with_that_page(cloud_bot, is_edited_meanwhile):
    cloud_bot.page = populate_site(cloud_bot.site)
    test_page = cloud_bot.site.add_page(SPACE, "Manual tests", to_storage(PAGE_TEST))
    cloud_bot.start()
    if not is_edited_meanwhile:
        edit_page(cloud_bot, "for 5 days", "for 7 days")
    cloud_bot.site.trash_page(test_page)
    cloud_bot.run_pending_jobs()
    if is_edited_meanwhile:
        edit_page(cloud_bot, "for 5 days", "for 7 days")
    assert "T-1" not in str(cloud_bot.get_bot_comments("LIB-3"))
    cloud_bot.site.restore_page(test_page)
    cloud_bot.run_pending_jobs()
    (alert,) = cloud_bot.get_bot_comments("LIB-3", "alert")
    assert "T-1" in alert and cloud_bot.site.issues["LIB-3"].labels


def test_an_edit_under_a_restriction_is_compared_with_the_last_unrestricted_version(lib):
    lib.site.restrict_page(lib.page, ["storytrace"])
    edit_page(lib, "at most 8", "at most 97")
    edit_page(lib, "at most 97", "at most 12")
    assert not lib.get_write_requests()
    lib.site.restrict_page(lib.page, None)
    lib.run_pending_jobs()
    (alert,) = lib.get_bot_comments("LIB-1", "alert")
    assert "8 books" in alert and "12 books" in alert and "97 books" not in alert


def test_an_always_restricted_page_has_no_baseline(bot):
    bot.page = populate_site(bot.site)
    bot.site.restrict_page(bot.page, ["storytrace"])
    edit_page(bot.start(), "at most 8", "at most 12")
    bot.site.restrict_page(bot.page, None)
    bot.run_pending_jobs()
    assert not bot.get_write_requests()


@pytest.mark.parametrize("updates_settings", [False, True])
def test_renamed_keys_keep_the_alert(alerted, updates_settings):
    _, expected_alerts = get_state(alerted)
    alerted.send_command("LIB-3", "pause")
    alerted.site.rename_project(PROJECT, "BOOK")
    alerted.site.rename_space(SPACE, "HANDBOOK")
    if updates_settings:
        alerted.start(pairing={"project": "BOOK", "spaces": ["HANDBOOK"]})
    run_all_job_kinds(alerted)
    assert get_state(alerted)[1] == expected_alerts and alerted.site.issues["BOOK-1"].labels
    assert (
        "BOOK-5" in alerted.get_bot_comments("BOOK-5", "alert")[0]
        and "21 days" in alerted.get_bot_comments("BOOK-2")[0]
    )
    assert "paused" in alerted.send_command("BOOK-3", "status") and "21 days" in alerted.send_command(
        "BOOK-1", ASK_COMMAND
    )
    alerted.site.add_issue("BOOK-9", "Lend at the desk", LOAN_STORY.replace("8 books", "12 books"))
    edit_page(alerted, "at most 12", "at most 15")
    for key, previous in (("BOOK-1", "8 books"), ("BOOK-9", "12 books")):
        (alert,) = alerted.get_bot_comments(key, "alert")
        assert previous in alert and "15 books" in alert


def test_a_new_space_under_the_paired_key_is_not_read_until_an_admin_purges(lib):
    lib.site.restrict_space(SPACE, ["chair"])
    lib.site.rename_space(SPACE, "OLD")
    lib.site.add_page("NEW", "Salaries", "<p>The director earns 9 coins.</p>")
    lib.site.rename_space("NEW", SPACE)
    run_all_job_kinds(lib)
    assert "9 coins" not in lib.dump_database()
    lib.purge().run_job("sync")
    assert "9 coins" in lib.dump_database()


def test_hidden_items_are_purged_after_keep_days_but_never_during_an_outage(alerted):
    alerted.site.trash_page(alerted.page)
    alerted.site.delete_issue("LIB-4")
    alerted.run_job("sync")
    assert "21 days" in alerted.dump_database() and not alerted.services.index.get_versions()
    for column in (SourceRow.hidden_since, IssueRow.hidden_since, ContainerRow.hidden_since, RetractionRow.created):
        age_rows(alerted, column, 31 * 86400)
    alerted.site.expire_token("confluence")
    run_all_job_kinds(alerted)
    assert "21 days" in alerted.dump_database() and "shelves" in alerted.dump_database()
    alerted.site.renew_token("confluence")
    alerted.run_job("poll")
    assert not any(text in alerted.dump_database() for text in ("21 days", "12 books", "shelves"))


def test_a_sync_does_not_purge_what_it_has_just_found_again(alerted):
    expected = get_state(alerted)
    alerted.site.edit_issue("LIB-1", visible_to=["alex"])
    alerted.run_pending_jobs()
    alerted.stop()
    alerted.site.edit_issue("LIB-1", visible_to=None)
    age_rows(alerted, IssueRow.hidden_since, 31 * 86400)
    assert get_state(alerted.start()) == expected


def test_an_undo_while_the_page_is_restricted_reopens_the_alert_afterwards(alerted):
    assert alerted.send_command("LIB-1", "apply").startswith("Applied")
    alerted.site.restrict_page(alerted.page, ["storytrace"])
    assert alerted.send_command("LIB-1", "undo").startswith("Undone")
    alerted.site.restrict_page(alerted.page, None)
    alerted.run_pending_jobs()
    assert "12 books" in alerted.get_bot_comments("LIB-1", "alert")[0] and alerted.site.issues["LIB-1"].labels


def test_the_summary_gives_no_all_clear_while_the_project_is_hidden(alerted):
    expected = alerted.site.list_page_comments(alerted.page)[0].text
    withhold_browse(alerted.site)
    run_all_job_kinds(alerted)
    alerted.run_job("page", alerted.page)
    assert alerted.site.list_page_comments(alerted.page)[0].text.startswith("Not assessed")
    grant_browse(alerted.site)
    alerted.run_job("poll")
    assert alerted.site.list_page_comments(alerted.page)[0].text == expected


def test_generated_tests_are_told_of_an_edit_made_under_a_restriction(cloud_lib):
    cloud_lib.send_command("LIB-3", "tests Reservations")
    cloud_lib.site.restrict_page(cloud_lib.page, ["storytrace"])
    edit_page(cloud_lib, "for 5 days", "for 7 days")
    cloud_lib.site.restrict_page(cloud_lib.page, None)
    cloud_lib.run_pending_jobs()
    assert "7 days" in cloud_lib.get_bot_comments("LIB-3", "alert")[0]
