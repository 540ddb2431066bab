"""From edits on the site to the release report: on the command line, in files and as a comment on an epic."""

import sqlite3
from dataclasses import replace

import pytest
from openpyxl import load_workbook
from sqlalchemy import select, update

from agents.diff import compute_diff
from bot.demo.site import FakeAtlassianServer
from bot.messages.release_changes import format_change
from bot.services.release.report import build_release_report
from bot.store.tables import AlertRow, EditOutcomeRow, IssueRow, JobRow, KeyValueRow, LinkRow
from connectors.markup.markdown import read_markdown
from tests.bot.library_project import GOOD_STORY, LOAN_STORY, LOAN_TEST, populate_site, replace_page_text
from tests.bot.setup.environment import export_settings
from tests.running_bot import SPACE, to_storage
from tests.scripted_model import ScriptedChat

VERSION = 'Spring "2.0" \\ beta'
HOSTILE_TITLE = "=1+1 <script>alert(1)</script> [x](http://example.com)"
RESERVATION_STORY = """As a member, I want to reserve a book so that I get it next.

h3. Acceptance criteria
* A reserved book is kept at the desk for 5 days."""
PAGE_TESTS = """| Test ID | Title | Step | Expected result | Requirement |
|---|---|---|---|---|
| T-1 | Expired card | Borrow with an expired card | Borrowing is refused | LIB-1 |
"""


def populate_release(bot):
    site = bot.site
    bot.page = populate_site(site)
    site.add_issue("LIB-10", "Lending", type="Epic")
    site.add_issue("LIB-6", "Reserve a book", RESERVATION_STORY, status="Done", parent="LIB-10", sprints=["Sprint 1"])
    site.add_issue("LIB-7", HOSTILE_TITLE, "Open the list of holds.", type="Test", links=[("tests", "LIB-6")])
    for key in ("LIB-1", "LIB-3"):
        site.edit_issue(key, parent="LIB-10", fix_versions=[VERSION])
    bot.test_page = site.add_page(SPACE, "Card checks", to_storage(PAGE_TESTS))


def edit_page(bot, before, after, **options):
    replace_page_text(bot.site, bot.page, before, after, **options)
    bot.run_pending_jobs()


@pytest.fixture
def run_cli(storytrace, monkeypatch):
    def run(bot, *arguments):
        with monkeypatch.context() as patch:
            export_settings(bot.services.settings, patch)
            return storytrace(*arguments)

    return run


def list_reruns(report):
    return [(entry["test"], entry["kind"]) for entry in report["rerun"]]


def list_closures(report):
    return {(alert["ticket"], alert["how"], alert["closed_by"]) for alert in report["closed_alerts"]}


def test_page_edits_reach_the_report_with_their_authors_reruns_and_closures(bot, run_cli, tmp_path):
    populate_release(bot)
    bot.start()
    edit_page(bot, "21 days", "28 days")
    assert run_cli(bot, "baseline", "Release 1").status == 0
    edit_page(bot, "EUR 0.20", "EUR 0.50")
    edit_page(bot, "EUR 0.50", "EUR 0.20")
    edit_page(bot, "at most 8", "at most 12", by="sam")
    edit_page(bot, "for 5 days", "for 7 days")
    assert "never moved" in run_cli(bot, "baseline", "release 1").err

    report = run_cli(bot, "report", "--epic", "lib-10", "--json").json
    assert [(change["after"], [edit["author"] for edit in change["edits"]]) for change in report["changes"]] == [
        ("A member may borrow at most 12 books at a time.", ["Sam"]),
        ("A reserved book is kept at the desk for 7 days.", ["Alex"]),
    ]
    assert list_reruns(report) == [("LIB-5", "edit"), ("LIB-7", "done_story"), ("T-1", "changed")]
    assert (report["jql"], report["other_keys"]) == (["key in (LIB-5, LIB-7)"], ["T-1"])
    assert {(alert["ticket"], alert["state"]) for alert in report["alerts"]} == {
        ("LIB-1", "open"),
        ("LIB-5", "open"),
        ("LIB-6", "shipped"),
    }
    assert report["summary"].startswith("Not ready: 1 stale test, 2 open alerts, 1 alert on a Done ticket")
    assert [story["key"] for story in report["stories_not_ready"]] == ["LIB-3"]
    assert [story["key"] for story in report["stories_without_test"]] == ["LIB-3"]
    assert "Only a Librarian may waive a fine." in [gap["text"] for gap in report["requirement_gaps"]]

    version_report = run_cli(bot, "report", "--fix-version", VERSION, "--json").json
    assert list_reruns(version_report) == [("LIB-5", "edit"), ("T-1", "changed")]
    assert "1 changed requirement on the same pages" in " ".join(version_report["not_assessed"])
    assert list_reruns(run_cli(bot, "report", "--sprint", "Sprint 1", "--json").json) == [("LIB-7", "done_story")]

    assert bot.send_command("LIB-5", "apply").startswith("Applied")
    bot.site.edit_issue("LIB-1", description=LOAN_STORY.replace("8 books", "12 books"), by="sam")
    bot.run_pending_jobs()
    edit_page(bot, "for 7 days", "for 5 days", by="sam")
    report = run_cli(bot, "report", "--jql", "parent = LIB-10", "--since", "Release 1", "--json").json
    assert list_closures(report) == {
        ("LIB-5", "applied", "Alex"),
        ("LIB-1", "edited", "Sam"),
        ("LIB-6", "withdrawn", None),
    }
    run_cli(bot, "report", "--out", tmp_path / "report.md")
    (row,) = (line for line in (tmp_path / "report.md").read_text().splitlines() if "| Withdrawn |" in line)
    assert "the bot (after a change by Sam)" in row and "Lending rules v6" in row and "for 7 days" in row
    assert "more change" not in row
    assert list_reruns(report) == [("LIB-5", "updated"), ("T-1", "changed")] and not report["alerts"]
    assert [(change["source"]["title"], change["edits"][0]["author"]) for change in report["changes"]] == [
        ("Lending rules", "Sam"),
        ("LIB-1", "Sam"),
    ]

    run_cli(bot, "report", "--out", tmp_path / "report.xlsx")
    header, *rows = load_workbook(tmp_path / "report.xlsx")["Audit trail"].values
    (row,) = (entry for entry in (dict(zip(header, row, strict=True)) for row in rows) if entry["Alert on"] == "LIB-5")
    assert "12 books" in row["Requirement"] and "8 books" in row["Was"]
    columns = ("Page version", "Stories", "Tests", "Alert state", "Cleared by")
    assert [row[name] for name in columns] == ["5", "LIB-1", "LIB-5, T-1", "Suggestion applied", "Alex"]


def test_an_alert_marked_done_keeps_its_unedited_tests_whenever_the_page_was_edited(cloud_bot, run_cli):
    bot = cloud_bot
    populate_release(bot)
    bot.start()
    edit_page(bot, "at most 8", "at most 12")
    edit_page(bot, "EUR 0.20", "EUR 0.50")
    run_cli(bot, "baseline", "1.0")
    bot.send_command("LIB-5", "done")
    (rerun,) = run_cli(bot, "report", "--json").json["rerun"]
    assert (rerun["test"], rerun["kind"]) == ("LIB-5", "unedited") and "12 books" in rerun["cause"]

    (alert,) = bot.database.fetch_all(select(AlertRow).filter_by(state="done"))
    suspects = tuple(replace(entry, action="review", after=None) for entry in alert.findings.test_updates)
    alert.findings = replace(alert.findings, test_updates=suspects)
    bot.database.save(alert)
    assert list_reruns(run_cli(bot, "report", "--json").json) == [("LIB-5", "unedited")]
    run_cli(bot, "baseline", "2.0")
    assert not run_cli(bot, "report", "--json").json["rerun"]


def test_sections_agree_on_links_versions_and_counts(cloud_bot, run_cli, tmp_path):
    bot = cloud_bot
    populate_release(bot)
    fees = "| Card | Fee | Valid for |\n|---|---|---|\n| Family | EUR 30 | 1 year |\n| Adult | EUR 20 | 1 year |"
    bot.site.edit_page(bot.test_page, to_storage(fees), title="Fees")
    bot.site.edit_issue("LIB-2", description=f"{GOOD_STORY}\n* Fees are in {bot.site.get_page_url(bot.test_page)}")
    bot.start()
    edit_page(bot, "at most 8", "at most 12")
    edit_page(bot, "EUR 0.20", "EUR 0.50")
    replace_page_text(bot.site, bot.test_page, "EUR 30", "EUR 35")
    bot.site.edit_issue("LIB-3", description="As a member, I want to search by author so that I find books.")
    bot.run_pending_jobs()
    # Without links, only the alerts connect the loan limit to its story and test.
    bot.database.execute(update(LinkRow).where(LinkRow.quote.contains("books at a time")).values(score=0.1))
    bot.database.execute(update(LinkRow).where(LinkRow.quote.contains("reserved book")).values(score=0.1))
    report = run_cli(bot, "report", "--since", "2020-01-01", "--json").json
    gaps = {gap["text"]: gap for gap in report["requirement_gaps"]}
    assert not any("12 books" in text for text in gaps)
    assert gaps["A reserved book is kept at the desk for 5 days."]["similar_stories"][0] == "LIB-6"
    versions = {change["after"]: (change["before"], change["source"]["version"]) for change in report["changes"]}
    assert versions["A member may borrow at most 12 books at a time."][1] == "2"
    assert versions["An overdue book costs EUR 0.50 a day."] == ("An overdue book costs EUR 0.20 a day.", "3")
    (outcome,) = bot.database.fetch_all(select(EditOutcomeRow).filter_by(source_id=bot.page))
    outcome.findings = replace(outcome.findings, suspected_changes=(("LIB-4", outcome.findings.changes[0].id),))
    bot.database.save(outcome)
    changes = run_cli(bot, "report", "--json").json["changes"]
    assert [change["after"] for change in changes if "LIB-4" in change["related_stories"]] == [
        "An overdue book costs EUR 0.50 a day."
    ]
    assert versions["Only a Librarian may waive a fine."] == ("", "1")

    for suffix in ("md", "xlsx"):
        run_cli(bot, "report", "--since", "2020-01-01", "--out", tmp_path / f"report.{suffix}")
    markdown = (tmp_path / "report.md").read_text()
    changes = markdown.split("## Changed requirements")[1].split("## Alerts")[0]
    assert changes.count("No test") == report["blockers"]["untested_changes"]
    assert "No confirmed story (similar: LIB-6" in markdown and "\\|" not in markdown
    header, *rows = load_workbook(tmp_path / "report.xlsx")["Audit trail"].values
    alerted = [row for row in rows if row[header.index("Alert")]]
    assert alerted and all(row[header.index("Was")] != "(new)" for row in alerted)


def test_a_changed_table_row_shows_its_first_and_its_changed_cells():
    table = "| Card | Fee | Valid for |\n|---|---|---|\n| Family | EUR {} | 1 year |\n| Adult | EUR 20 | 1 year |"
    (change,) = compute_diff(*(read_markdown(table.format(fee)) for fee in (30, 35))).changes
    assert format_change(change) == "“Card: Family; Fee: EUR 30” → “Card: Family; Fee: EUR 35”"


def test_a_zephyr_test_link_opens_on_the_practice_site():
    with FakeAtlassianServer() as site:
        site.add_test("zephyr-cloud", "LIB-T1", "Loan limit", [("Borrow 9 books", "", "Refused")])
        text = site.app.test_client().get("/projects/LIB?selectedItem=zephyr").text
    assert 'id="!/v2/testCase/LIB-T1"' in text and "Borrow 9 books" in text


def test_bad_requests_are_errors_and_missing_history_is_stated(cloud_bot, run_cli, tmp_path):
    bot = cloud_bot
    populate_release(bot)
    replace_page_text(bot.site, bot.page, "21 days", "28 days")
    bot.start()
    for arguments, expected in (
        (("report", "--fix-version", 'x" OR project = "LIB'), "has no ticket of LIB"),
        (("report", "--sprint", ""), "Name the sprint"),
        (("report", "--epic", "LIB-99"), "has no ticket of LIB"),
        (("report", "--epic", "LIB-1"), "is not an epic: its type is Story. Its epic is LIB-10"),
        (("report", "--jql", "nonsense"), "does not accept the JQL"),
        (("report", "--epic", "LIB-10", "--sprint", "1"), "only one of"),
        (("report", "--project", "OTHER"), "is not paired"),
        (("report", "--since", "Release 9"), "neither a baseline"),
        (("report", "--since", "2026-13-01"), "not a valid date"),
        (("report", "--since", "2999-01-01"), "in the future"),
        (("report", "--out", "report.pdf"), "wrong ending"),
        (("baseline", "2026-03-01"), "is not a date"),
    ):
        result = run_cli(bot, *arguments)
        assert (result.status, result.out) == (2, "") and expected in result.err, arguments
    text = " ".join(run_cli(bot, "report", "--since", "2020-01-01").out.split())
    assert "History is missing for 1 page" in text and "None in the stored history" in text

    run_cli(bot, "baseline", "1.0")
    edit_page(bot, "for 5 days", "for 7 days")
    edit_page(bot, "at most 8", "at most 12")
    bot.send_command("LIB-5", "done")
    bot.send_command("LIB-1", "done")
    # An alert that format 1 closed has no record of its closure.
    is_story_alert = AlertRow.issue_id == bot.site.issues["LIB-1"].id
    bot.database.execute(update(AlertRow).where(is_story_alert).values(closed=None, closed_by="", closed_how=""))
    bot.database.execute(update(JobRow).values(received=0))
    bot.run_job("clean")
    report = run_cli(bot.purge(), "report", "--since", "1.0", "--json").json
    assert list_closures(report) == {("LIB-5", "done", "Alex"), ("LIB-1", "done", None)}
    assert list_reruns(report)[0] == ("LIB-5", "unedited") and len(report["changes"]) == 2

    for suffix in ("html", "md", "xlsx"):
        assert run_cli(bot, "report", "--out", tmp_path / f"report.{suffix}").out.startswith("Not ready")
    assert "&lt;script&gt;" in (tmp_path / "report.html").read_text()
    assert "\\<script\\>" in (markdown := (tmp_path / "report.md").read_text()) and " [x](" not in markdown
    cells = [cell for row in load_workbook(tmp_path / "report.xlsx")["Tests to re-run"] for cell in row]
    assert [cell.data_type for cell in cells if cell.value == HOSTILE_TITLE] == ["s"]
    run_cli(bot, "backup", tmp_path / "backup.sqlite")
    assert sqlite3.connect(tmp_path / "backup.sqlite").execute("SELECT name FROM baselines").fetchall() == [("1.0",)]

    bot.site.trash_page(bot.page)
    bot.run_pending_jobs()
    caveats = " ".join(run_cli(bot.purge(), "report", "--json").json["not_assessed"])
    assert "History has expired" in caveats and "1 page of the baseline" in caveats
    assert [entry["name"] for entry in run_cli(bot, "baseline", "--json").json["baselines"]] == ["1.0"]


def test_the_comment_on_an_epic_discloses_only_what_its_readers_may_see(cloud_bot, run_cli):
    bot, site = cloud_bot, cloud_bot.site
    populate_release(bot)
    site.add_issue("LIB-8", "Secret merger", LOAN_STORY, parent="LIB-10", visible_to=["alex", "storytrace"])
    site.add_issue(
        "LIB-9", "Secret test", LOAN_TEST, type="Test", links=[("tests", "LIB-1")], visible_to=["storytrace"]
    )
    bot.start()
    assert "on an epic" in bot.send_command("LIB-1", "report")
    assert "is for the reporter" in bot.send_command("LIB-10", "baseline 1.0", by="sam")
    assert bot.send_command("LIB-10", "baseline 1.0").startswith("Saved")
    assert "never moved" in bot.send_command("LIB-10", "baseline 1.0")
    assert "neither a baseline" in bot.send_command("LIB-10", "report since 0.9")
    edit_page(bot, "at most 8", "at most 12")

    reply = bot.send_command("LIB-10", "report since 1.0", by="sam")
    assert reply.startswith("Not ready: 1 stale test, 2 open alerts") and len(reply.splitlines()) <= 25
    assert all(text in reply for text in ("LIB-5 Loan limit: Must be edited", "key in (LIB-5)", "T-1", "12 books"))
    assert "console" not in reply and reply.split("Not assessed\n")[1].strip().count("\n") >= 2
    assert not any(text in reply for text in ("LIB-8", "LIB-9", "Secret", "Left out", "pending"))
    output = run_cli(bot, "report", "--epic", "LIB-10", "--json").out
    assert "2 tickets with a security level" in output
    assert not any(text in output for text in ("LIB-8", "LIB-9", "Secret"))

    site.restrict_page(bot.page, ["alex", "storytrace"])
    bot.run_pending_jobs()
    assert "12 books" not in " ".join(bot.get_bot_comments("LIB-10"))
    output = run_cli(bot, "report", "--json").out
    assert "1 restricted, hidden or deleted page that these tickets rest on" in output
    assert not any(text in output for text in ("Lending rules", "12 books", "Librarian"))

    edit_page(bot, "21 days", "99 days")
    run_cli(bot, "baseline", "2.0")
    edit_page(bot, "99 days", "21 days")
    site.restrict_page(bot.page, None)
    bot.run_pending_jobs()
    assert "99 days" not in run_cli(bot, "report", "--json").out, "that text existed only under the restriction"

    bot.start(pairing={"may_quote": False})
    reply = bot.send_command("LIB-10", "report since 1.0")
    assert "A change on this page" in reply
    assert not any(text in reply for text in ("Lending rules", "12 books", "T-1"))


def test_ready_is_said_only_when_everything_was_checked(cloud_bot, run_cli):
    bot, site = cloud_bot, cloud_bot.site
    bot.page = populate_site(site)
    site.edit_issue("LIB-1", status="Done", fix_versions=["1.0"])
    site.edit_issue("LIB-2", fix_versions=["2.0"])
    bot.start()

    def get_result(version="1.0"):
        report = build_release_report(bot.services, bot.services.settings.pairings[0], "version", version, "")
        return report.verdict, " ".join(caveat.text for caveat in report.caveats if caveat.prevents_ready)

    assert get_result()[0] == "incomplete" and get_result()[1].startswith("No language model")
    assert bot.send_command("LIB-2", "tests") is None and bot.get_bot_comments("LIB-2", "tests")
    report = run_cli(bot, "report", "--fix-version", "2.0", "--json").json
    assert report["blockers"] == {"untested_stories": 1}, "generated drafts are not tests"

    bot.start(chat := ScriptedChat("not JSON"))
    prompt_count = len(chat.prompts)
    assert get_result() == ("ready", "") and len(chat.prompts) == prompt_count
    bot.database.execute(update(IssueRow).filter_by(key="LIB-1").values(paused=True))
    bot.database.execute(update(KeyValueRow).where(KeyValueRow.name.startswith("polled")).values(value="86400"))
    replace_page_text(site, bot.page, "at most 8", "at most 12")
    verdict, caveats = get_result()
    assert verdict == "incomplete"
    assert all(text in caveats for text in ("paused on 1 ticket", "1 job is pending", "days ago"))
