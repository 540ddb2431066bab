import io
from dataclasses import replace
from pathlib import Path

import pytest
from openpyxl import load_workbook

from agents.impact.assess import assess_impact
from agents.trace.work_items import WorkItems
from bot.messages.impact import EditedSource, LinkedCount, build_alert_message, build_summary_message
from bot.messages.impact_report import build_impact_report
from bot.reports.test_updates import build_updates_workbook, export_test_updates
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from connectors.markup.markdown import read_markdown
from connectors.markup.render import to_html, to_text
from connectors.records import Step, TestCase

CLINIC = Path(__file__).with_name("clinic")
SOURCE = EditedSource("Secret plans", "https://wiki.example.org/1", "7", "Ann", "https://wiki.example.org/diff")
RESULT_KEYS = ("changes", "impacts", "test_updates")
HOLD = ("held for 10 minutes", "held for 25 minutes")
EAR_CHECK = ("| Minor Surgery", "| Ear Check | 25 minutes | EUR 30 | Yes |\n| Minor Surgery")
NO_VACCINATION = ("| Vaccination | 10 minutes | EUR 20 | Yes |\n", "")


def build_alert(assessment, quote):
    return build_alert_message(
        SOURCE, assessment.changes, assessment.impacts, assessment.test_updates, quote=quote, proposal_id="p1"
    )


def test_alert_contains_source_impact_and_apply_command(edit):
    text = to_text(build_alert(edit(*HOLD), quote=True))
    for expected in ("Secret plans", "version 7", "Ann", "for ten minutes", "twenty-five", "26", "storytrace apply p1"):
        assert expected in text


def test_alert_without_quotes_contains_no_page_content(edit):
    html = to_html(build_alert(edit(*HOLD, *EAR_CHECK), quote=False))
    assert "for ten minutes" in html and SOURCE.diff_url in html and "storytrace done" in html
    assert not [word for word in ("Secret", "25 min", "26", "twenty", "Ear Check", "Ann", "apply") if word in html]


def test_the_summary_counts_and_links_but_names_no_ticket(edit):
    assessment = edit(*HOLD, "24 months", "36 months")
    link = "https://jira.example.org/issues?jql=x"
    message = build_summary_message(
        "7", assessment, alerted=LinkedCount(1, link), shipped=LinkedCount(2), tests=LinkedCount(), held=LinkedCount(30)
    )
    text = to_text(message)
    for expected in ("2 changes", "1 open ticket", "2 Done tickets", "30 tickets", "Access logs"):
        assert expected in text
    assert link in to_html(message) and "PP-" not in text


def test_the_workbook_reads_back_with_keys_columns_and_marks(clinic, edit):
    extra = (("Labels", "smoke"), ("Labels", "=portal"))
    suite = [
        replace(test, verifies=("PP-1",), extra=(("Issue key", test.id), *extra)) for test in clinic.work.tests.values()
    ]
    assessment = edit(*HOLD, *EAR_CHECK, items=suite)
    data = build_updates_workbook(assessment)
    read = {test.id: test for test in read_tests(InputFile("tests.xlsx", data))}
    changed = next(update.after for update in assessment.test_updates if update.test == "PT-8")
    assert (read["PT-8"], read["New 1"].title) == (changed, "Book an Ear Check") and "PT-1" not in read
    sheet = load_workbook(io.BytesIO(data))["Tests"]
    marked = [
        cell.value
        for row in sheet.iter_rows(min_row=2)
        if row[0].value != "New 1"
        for cell in row
        if cell.fill.fill_type
    ]
    assert marked == ["26 minutes"]


def export_tests(assessment, tests):
    data = export_test_updates(assessment, tests, "xray", InputFile.from_path(CLINIC / "tests.csv"))
    return read_tests(InputFile("tests.csv", data))


def test_the_export_lacks_only_the_test_of_a_removed_row(clinic, edit):
    suite = list(clinic.work.tests.values())
    exported = export_tests(edit(*NO_VACCINATION), suite)
    assert {test.title for test in suite} - {test.title for test in exported} == {"Book a Vaccination"}


def test_an_import_never_overwrites_a_credential_with_its_mask(clinic, edit):
    test = replace(clinic.work.tests["PT-8"], precondition="A patient has chosen a slot; password: Wint3r!Sun")
    test = replace(test, steps=(*test.steps, Step("Enter the password", "Spr1ng!Rain", "The slot is booked")))
    assessment = edit(*HOLD, items=[test])
    (restored,) = export_tests(assessment, [test])
    assert restored.steps[-1] == test.steps[-1] and "Spr1ng" not in repr(assessment)
    assert (restored.precondition, restored.steps[0].data) == (test.precondition, "26 minutes")
    assert load_workbook(io.BytesIO(build_updates_workbook(assessment)))["Tests"].max_row == 1


@pytest.fixture
def versions(tmp_path):
    new = tmp_path / "new.md"
    new.write_text((CLINIC / "spec.md").read_text(encoding="utf-8").replace(*HOLD), encoding="utf-8")
    return "impact", CLINIC / "spec.md", new


def test_impact_command_prints_json_and_writes_updated_tests(storytrace, versions, tmp_path):
    files = "--tickets", CLINIC / "tickets.csv", "--tests", CLINIC / "tests.csv"
    result = storytrace(*versions, *files, "--out", "out.csv", "--format", "xray", "--json").json
    ((change,), (impact, *suspects), (update, *test_suspects)) = (result[key] for key in RESULT_KEYS)
    assert all(suspect["confidence"] == "low" for suspect in suspects + test_suspects)
    assert (change["kind"], change["section"], impact["ticket"]) == ("value", "Booking", "PP-7")
    assert (update["action"], update["test"], update["change"]) == ("modify", "PT-8", change["id"])
    assert (impact["confidence"], update["confidence"], result["ignored"]) == ("high", "high", [])
    written = {test.id: test for test in read_tests(InputFile.from_path(tmp_path / "out.csv"))}
    assert written["PT-8"].text == update["text"]
    assert "1 ticket to update" in storytrace(*versions, *files).out
    assert "Add --tickets" in storytrace(*versions).out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--out", "out.xlsx"), "--tests"),
        (("--tests", CLINIC / "tests.csv", "--out", "out.txt"), "ending"),
        (("--tests", CLINIC / "tests.csv", "--out", "out.csv"), "--format"),
        (("--tests", CLINIC / "tests.csv", "--out", "out.csv", "--format", "qtest"), "xlsx, xray"),
        (("--tests", CLINIC / "tests.csv", "--out", CLINIC / "tests.csv", "--format", "xray"), "overwritten"),
        (("--tickets", "missing.csv"), "does not exist"),
    ],
)
def test_invalid_input_reports_the_cause(storytrace, versions, options, cause):
    result = storytrace(*versions, *options)
    assert result.status == 2
    assert cause in result.err


def test_a_changed_row_is_shown_with_the_names_of_its_columns(edit):
    assessment = edit("EUR 250", "EUR 275")
    text = to_text(build_impact_report(assessment))
    assert f"{assessment.changes[0].new_blocks[0].header[2]}: EUR 275" in text
    assert "| Minor Surgery" not in text


def test_report_states_when_a_change_affects_nothing(edit):
    nothing = "No ticket or test was found to be affected."
    assert to_text(build_impact_report(edit(*HOLD, "24 months", "36 months"))).count(nothing) == 1
    assert nothing not in to_text(build_impact_report(edit(*HOLD, items=[]), has_work_items=False))


def test_an_empty_new_version_gets_a_note(storytrace, tmp_path):
    (tmp_path / "new.md").write_text("\n")
    notes = storytrace("impact", CLINIC / "spec.md", tmp_path / "new.md", "--json").json["notes"]
    assert any("new version is empty" in note for note in notes)


def test_a_mask_is_not_a_subject_word(embedder):
    rule = "Booking is held for {} minutes".format
    test = TestCase("H-2", "Hold", steps=(Step(f"{rule(20)} (pw: Wint3r!Sun)", "", rule(20)),))
    old, new = (read_markdown(f"# Fees\n\n{rule(minutes)}.") for minutes in (20, 25))
    (update,) = assess_impact(old, new, WorkItems(embedder, [], [test])).test_updates
    assert update.after.steps[0].action == f"{rule(25)} (pw: [masked])"
