"""The running bot with each test management tool: sync, alerts, `apply`, `undo`, outages and disclosure."""

import time
from contextlib import ExitStack

import pytest
from sqlalchemy import select, update

from bot.demo.site.tool_state import SiteStep
from bot.services import tool_sync
from bot.services.coverage import IS_DRAFT
from bot.store.tables import AccessProblemRow, AlertRow, ItemRow, LinkRow, ToolTestRow
from tests.bot.library_project import replace_page_text
from tests.bot.tool_project import (
    CREATION_PATHS,
    LOAN_STEPS,
    STEP_WRITES,
    TOOL_PATHS,
    TOOLS,
    UPDATED_STEPS,
    ToolProject,
    get_cells,
    get_edition,
    get_test_key,
    populate_tool,
)
from tests.impact_model import create_impact_model
from tests.running_bot import SPACE, RunningBot, to_storage
from tests.site import start_validated_site

ROOMS = {"Study room": "EUR 5", "Music room": "EUR 9", "Meeting room": "EUR 14"}
for_each_tool = pytest.mark.parametrize("tool", TOOLS)


@pytest.fixture
def project(tool, embedder, database_url):
    with ExitStack() as stack:
        site = stack.enter_context(start_validated_site(get_edition(tool)))
        bot = RunningBot(site, embedder, database_url)
        stack.callback(bot.stop)
        yield ToolProject(bot, tool, populate_tool(site, tool))


def send_despite_failures(bot, key, command):
    comment_id = bot.site.add_comment(key, f"storytrace {command}")
    bot.run_pending_jobs(allow_failures=True)
    return "".join(bot.get_bot_comments(key, f"reply {comment_id}"))


def get_stored_test(bot, key):
    return bot.database.fetch_first(select(ItemRow.test).filter_by(id=key))


@for_each_tool
def test_page_edit_is_applied_in_the_tool_and_undone_despite_lost_replies(project):
    bot, site, key = project.start().bot, project.site, project.test_key
    assert not site.list_comments("LIB-1")
    assert bot.database.fetch_first(select(LinkRow.origin).filter_by(source="LIB-1", item=key)) == "explicit"
    project.raise_limit()
    assert "13 books" in project.get_alert() and "Troubador" not in project.get_alert()
    if project.tool == "zephyr-cloud":
        assert f"testCase/{key}" in str(site.list_comments("LIB-1")[0].body)

    command = project.get_apply_command()
    assert "is for the reporter" in bot.send_command(project.alert_key, command, by="mallory")
    project.start(dry_run=True).bot.send_command(project.alert_key, command)
    assert "Nothing was changed: the bot is in a dry run" in bot.dump_database()
    assert get_cells(site, key) == LOAN_STEPS

    project.start()
    method, path = STEP_WRITES[project.tool]
    site.fail_next("lost reply", 2, method=method, path=path)
    reply = send_despite_failures(bot, project.alert_key, command)
    assert reply.startswith("Applied") and f"Updated {key}" in reply
    assert get_cells(site, key) == UPDATED_STEPS
    assert site.get_test(key).steps[2].custom_fields == {"Device": "Kiosk"}
    assert "Resolved" in project.get_alert()
    assert ("at most 12 books" in site.issues["LIB-1"].text) == (project.tool == "zephyr-cloud")

    site.fail_next("lost reply", method=method, path=path)
    assert f"Restored {key}" in send_despite_failures(bot, project.alert_key, "undo")
    assert get_cells(site, key) == LOAN_STEPS and "at most 8 books" in site.issues["LIB-1"].text
    assert "13 books" in project.get_alert()
    assert "nothing to undo" in bot.send_command(project.alert_key, "undo")


@for_each_tool
def test_hand_edits_refuse_apply_and_undo_and_resolve_the_alert(project):
    bot, site, key = project.start().bot, project.site, project.test_key
    site.step_edits_are_reported = False
    project.raise_limit()
    command = project.get_apply_command()
    site.edit_test_step(key, 1, expected="The loan is accepted and printed")
    reply = bot.send_command(project.alert_key, command)
    assert "edited or deleted after" in reply or "not the current suggestion" in reply
    assert [cells[1] for cells in get_cells(site, key)[1:]] == ["8 books", "9 books"]

    assert f"Updated {key}" in bot.send_command(project.alert_key, project.get_apply_command())
    assert get_cells(site, key)[1][1:] == ("12 books", "The loan is accepted and printed")
    site.edit_test_step(key, 2, action="Borrow another book")
    assert f"Not restored: {key}" in bot.send_command(project.alert_key, "undo")
    assert get_cells(site, key)[2][:2] == ("Borrow another book", "13 books")

    site.edit_issue("LIB-1", description="As a member, I want to borrow books so that I can read them at home.")
    replace_page_text(site, project.page, "at most 12", "at most 20")
    bot.run_pending_jobs()
    assert "21 books" in project.get_alert()
    site.edit_test_step(key, 1, data="20 books")
    site.edit_test_step(key, 2, data="21 books")
    bot.run_job("sync")
    assert key not in project.get_alert() and "21 books" not in project.get_alert()
    # Zephyr's alert is on the story, which stays a suspect since it had the earlier limit.
    assert ("Check this" if project.tool == "zephyr-cloud" else "Resolved") in project.get_alert()


@for_each_tool
def test_scenarios_are_created_once_and_replace_their_drafts(project):
    bot, site = project.start().bot, project.site
    bot.send_command("LIB-2", "tests")
    draft_count = bot.database.count(select(ItemRow.id).where(IS_DRAFT))
    assert draft_count
    command = project.get_apply_command("LIB-2", "tests")
    site.fail_next("lost reply", method="POST", path=CREATION_PATHS[project.tool])
    reply = send_despite_failures(bot, "LIB-2", command)
    project.load_created_tests()
    created = site.list_tests(project.tool)[1:]
    assert len(created) == draft_count == reply.count("Created LIB-")
    for test in created:
        assert [issue.key for issue in site.list_covered_issues(test.key)] == ["LIB-2"]
        assert len({step.cells for step in test.steps}) == len(test.steps) == len(get_stored_test(bot, test.key).steps)
        assert bot.database.fetch_first(select(LinkRow.origin).filter_by(source="LIB-2", item=test.key)) == "explicit"

    bot.send_command("LIB-2", "tests")
    assert "already created as" in bot.send_command("LIB-2", command)
    assert "never deletes a test" in bot.send_command("LIB-2", "undo")
    assert len(site.list_tests(project.tool)) == 1 + draft_count
    assert not bot.database.count(select(ItemRow.id).where(IS_DRAFT))

    bot.send_command("LIB-1", "tests Fines")
    replace_page_text(site, project.page, "EUR 0.20", "EUR 0.50")
    bot.run_pending_jobs()
    assert "Ask for new scenarios" in bot.send_command("LIB-1", project.get_apply_command("LIB-1", "tests"))
    site.edit_issue("LIB-2", visible_to=["storytrace", "alice"])
    bot.send_command("LIB-2", "tests")
    assert "storytrace apply" not in bot.get_bot_comments("LIB-2", "tests")[0]


@pytest.mark.parametrize("tool", ["xray-cloud", "zephyr-cloud"])
def test_new_table_row_creates_a_test_and_removed_row_deletes_none(project):
    bot, site, tool = project.bot, project.site, project.tool
    rows = "".join(f"| {room} | {fee} |\n" for room, fee in ROOMS.items())
    page = site.add_page(SPACE, "Rooms", to_storage(f"## Room fees\n\n| Room | Fee |\n| --- | --- |\n{rows}"))
    site.add_issue("LIB-3", "Book a room", "As a member, I want to book a room so that I can work there.")
    for number, (room, fee) in enumerate(ROOMS.items(), 6):
        steps = [(f"Book the {room}", "", f"The fee is {fee}")]
        site.add_test(tool, get_test_key(tool, number), f"Fee of the {room}", steps, covers=["LIB-3"])
    project.start()
    rows += "| Reading garden | EUR 3 |\n"
    site.edit_page(page, to_storage(f"## Room fees\n\n| Room | Fee |\n| --- | --- |\n{rows}"))
    bot.run_pending_jobs()
    assert "Created LIB-" in bot.send_command("LIB-3", project.get_apply_command("LIB-3"))
    project.load_created_tests()
    *existing, created = site.list_tests(tool)
    assert len(existing) == 4 and created.title == "Fee of the Reading garden" and "EUR 3" in created.steps[0].expected
    assert [issue.key for issue in site.list_covered_issues(created.key)] == ["LIB-3"]
    assert "Resolved" in project.get_alert("LIB-3")

    site.edit_page(page, to_storage(f"## Room fees\n\n| Room | Fee |\n| --- | --- |\n{rows.partition(chr(10))[2]}"))
    bot.run_pending_jobs()
    key = "LIB-3" if tool == "zephyr-cloud" else "LIB-6"
    assert "Remove" in project.get_alert(key) and "Nothing was applied" in bot.send_command(key, "apply")
    assert len(site.list_tests(tool)) == 5


@pytest.mark.parametrize("tool", ["xray-cloud"])
def test_assumed_step_is_written_only_if_confirmed_and_never_doubled_even_if_normalized(project, monkeypatch):
    bot, site = project.bot, project.site
    site.edit_test("LIB-5", steps=LOAN_STEPS)
    monkeypatch.setattr(site, "normalize_markup", lambda source, markup: source.replace("Return a", "Return  a"))
    rewrite = {"new_steps": [{"action": "Return a book", "data": "", "expected": "A receipt is printed"}]}
    replacements = {"8 books": "12 books", "9 books": "over 12 books"}
    project.start().start(
        chat=create_impact_model(replacements, rewrite=rewrite, statuses={"receipt": "assumption"})[1]
    )
    project.raise_limit()
    command = project.get_apply_command()
    assert "to be confirmed" in bot.send_command("LIB-5", command.removesuffix(" a1"))
    site.fail_next("lost reply", path="addTestStep")
    assert "Updated LIB-5" in send_despite_failures(bot, "LIB-5", command)
    assert get_cells(site, "LIB-5") == [
        *UPDATED_STEPS[:2],
        ("Borrow one more book", "over 12 books", "The loan is refused"),
        ("Return  a book", "", "A receipt is printed"),
    ]
    bot.send_command("LIB-5", "undo")
    assert get_cells(site, "LIB-5") == LOAN_STEPS


@for_each_tool
def test_title_is_written_calls_survive_and_a_credential_cell_is_refused(project):
    bot, site, tool, key = project.bot, project.site, project.tool, project.test_key
    other_key = get_test_key(tool, 6)
    secret_steps = [
        ("Borrow books as a member", "8 books, password: Troubador&horse", "A member may borrow at most 8 books")
    ]
    site.add_test(tool, other_key, "Loan limit at the kiosk", secret_steps, covers=["LIB-1"])
    site.edit_test(key, title="Borrow at most 8 books", steps=[SiteStep(called_test=other_key), *LOAN_STEPS])
    project.start().raise_limit()
    reply = bot.send_command(project.alert_key, project.get_apply_command())
    if tool != "zephyr-cloud":
        reply += bot.send_command(other_key, project.get_apply_command(other_key))
    assert f"Updated {key}" in reply and "has a credential" in reply and "Troubador" not in reply
    assert site.get_test(key).title == "Borrow at most 12 books" and get_cells(site, key)[1:] == UPDATED_STEPS
    assert site.get_test(key).steps[0].called_test == other_key and get_cells(site, other_key) == secret_steps
    bot.send_command(project.alert_key, "undo")
    assert site.get_test(key).title == "Borrow at most 8 books" and get_cells(site, key)[1:] == LOAN_STEPS


@for_each_tool
def test_outage_deletes_nothing_blocks_no_other_work_and_is_reported(project):
    bot, site, key = project.start().bot, project.site, project.test_key
    if project.tool == "xray-datacenter":
        site.fail_next(500, 10_000, path=TOOL_PATHS[project.tool])
    else:
        site.expire_token("test_management")
    bot.services.inbox.add("sync", cause="test")
    bot.run_pending_jobs(allow_failures=True)
    bot.database.execute(update(AccessProblemRow).values(first_seen=time.time() - 7200))
    assert all(job.kind == "tests" for job in bot.get_jobs(state="failed"))
    assert 'storytrace_access_problems{kind="unknown"} 1.0' in bot.client.get("/metrics").text
    bot.purge().run_job("ticket", site.issues[project.alert_key].id)
    assert len(get_stored_test(bot, key).steps) == 3

    replace_page_text(site, project.page, "at most 8", "at most 12")
    bot.run_pending_jobs(allow_failures=True)
    assert "13 books" in project.get_alert()
    assert send_despite_failures(bot, project.alert_key, project.get_apply_command()) == ""
    assert bot.get_bot_comments(project.alert_key, "reply delayed")
    assert "test management tool is not available" in send_despite_failures(bot, project.alert_key, "status")
    assert "13 books" in project.get_alert() and get_cells(site, key) == LOAN_STEPS

    site.clear_faults()
    site.renew_token("test_management")
    bot.run_job("poll")
    assert get_cells(site, key) == UPDATED_STEPS and "Resolved" in project.get_alert()
    assert not bot.database.count(select(AccessProblemRow.subject))


@for_each_tool
def test_deleted_test_is_hidden_at_once_and_purged_later(project):
    bot, site, key = project.start().bot, project.site, project.test_key
    project.raise_limit()
    bot.send_command(project.alert_key, project.get_apply_command())
    bot.send_command(project.alert_key, "undo")
    site.send_webhooks_to(None)
    test = site.get_test(key)
    site.delete_test(key)
    bot.run_job("sync")
    assert get_stored_test(bot, key) is None and not bot.database.count(select(LinkRow.id).filter_by(item=key))
    assert "one more book" not in "".join(bot.get_bot_comments("LIB-1")) and "one more book" in bot.dump_database()
    if project.tool == "zephyr-cloud":
        site.zephyr_tests[key] = test
        bot.run_job("sync")
        assert "13 books" in project.get_alert()
        site.delete_test(key)
        bot.run_job("sync")
    assert "one more book" not in bot.purge().dump_database()


@pytest.mark.parametrize("tool", ["xray-cloud", "xray-datacenter"])
def test_secured_test_is_updated_on_itself_and_never_quoted_elsewhere(project):
    bot, site = project.bot, project.site
    site.edit_issue("LIB-5", visible_to=["storytrace", "alice"])
    project.start().raise_limit()
    assert "Updated LIB-5" in bot.send_command("LIB-5", project.get_apply_command())
    assert get_cells(site, "LIB-5") == UPDATED_STEPS
    elsewhere = str(
        [*bot.get_bot_comments("LIB-1"), *(comment.text for comment in site.list_page_comments(project.page))]
    )
    assert "12 books" in elsewhere and "LIB-5" not in elsewhere and "one more book" not in elsewhere


@pytest.mark.parametrize("tool", ["xray-cloud"])
def test_shared_precondition_is_not_written_and_is_retracted_when_secured(project):
    bot, site = project.bot, project.site
    site.add_issue("LIB-6", "Set-up", "A member may borrow at most 8 books at a time. The card is golden.", type="Task")
    site.edit_test("LIB-5", shared_preconditions=["LIB-6"])
    project.start().raise_limit()
    assert "golden" in project.get_alert()
    assert "other tests share" in bot.send_command("LIB-5", project.get_apply_command())
    site.edit_issue("LIB-6", visible_to=["storytrace"])
    bot.run_pending_jobs()
    assert "golden" not in "".join(bot.get_bot_comments("LIB-5")) + get_stored_test(bot, "LIB-5").text
    assert "13 books" in project.get_alert()


@pytest.mark.parametrize("tool", ["zephyr-cloud"])
def test_load_resumes_after_the_rate_limit_and_replays_edits_and_then_rotates(project, monkeypatch):
    bot, site = project.bot.start(), project.site
    for number in range(6, 9):
        site.add_test(
            "zephyr-cloud", f"LIB-T{number}", f"Opening hours {number}", [("Open the door",)], covers=["LIB-2"]
        )
    site.delete_test("LIB-T5")
    site.add_test("zephyr-cloud", "LIB-T9", "Loan limit", LOAN_STEPS, covers=["LIB-1"])
    site.fail_next(429, path="LIB-T8", seconds=120)
    project.start()
    assert bot.database.fetch_all(select(ToolTestRow.id).filter_by(is_due=True)) == ["LIB-T8", "LIB-T9"]
    assert bot.get_jobs(kind="tests", state="later")[0].due > time.time() + 100
    project.raise_limit()
    assert "13 books" not in project.get_alert()
    site.requests.clear()
    monkeypatch.setattr(tool_sync, "CURSOR_OVERLAP_SECONDS", -60)
    monkeypatch.setattr(tool_sync, "MAX_ROTATED_LINKED_TESTS", 2)
    bot.run_delayed_jobs()
    assert "13 books" in project.get_alert()
    for expected_keys in (["LIB-T8", "LIB-T9"], ["LIB-T6", "LIB-T7"], ["LIB-T8", "LIB-T9"]):
        assert sorted(call.path.split("/")[-2] for call in site.requests if "teststeps" in call.path) == expected_keys
        site.requests.clear()
        bot.run_job("sync")

    bot.start()
    assert get_stored_test(bot, "LIB-T9") is None and "13 books" not in project.get_alert()
    assert bot.database.fetch_first(select(AlertRow.state)) == "open"


@pytest.mark.parametrize("tool", ["xray-cloud"])
def test_an_undo_after_a_further_page_edit_reopens_the_first_alert(project):
    bot = project.start().bot
    project.raise_limit()
    bot.send_command(project.alert_key, project.get_apply_command())
    replace_page_text(project.site, project.page, "at most 12", "at most 15")
    bot.run_pending_jobs()
    bot.send_command(project.alert_key, "undo")
    first, second = bot.get_bot_comments(project.alert_key, "alert")
    assert get_cells(project.site, project.test_key) == LOAN_STEPS
    assert "16 books" in first and second.startswith("Replaced")
