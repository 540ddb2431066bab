import json
import os
import subprocess

from benchmarks.processes import CLI_COMMAND, REPOSITORY_ROOT
from tests.bot.library_project import SPEC


def run_demo_process(*arguments):
    # The demo must ignore the environment variables of a production installation.
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT), "DATABASE_URL": "postgresql://127.0.0.1:1/real"}
    process = subprocess.run(
        [*CLI_COMMAND, "demo", "--once", "--json", *arguments], env=environment, capture_output=True
    )
    assert process.returncode == 0, process.stderr
    return process


def run_demo(*arguments):
    result = json.loads(run_demo_process(*arguments).stdout)
    assert result["usage"] == {"model_calls": 0, "tokens": 0}
    return {(comment["ticket"], comment["kind"]): comment["text"] for comment in result["comments"]}


def test_sample_project_produces_review_alert_and_test_updates():
    comments = run_demo()
    assert list(comments) == [
        ("BIKE-8", "refinement"),
        ("BIKE-2", "impact"),
        ("BIKE-101", "test_update"),
        ("BIKE-102", "test_update"),
    ]
    assert "up to 1 hour after a ride" in comments["BIKE-8", "refinement"]
    assert "Was: A reservation holds the bike for 15 minutes." in comments["BIKE-2", "impact"]
    assert "11 minutes after reserving" in comments["BIKE-102", "test_update"]


def test_narration_has_no_credential_and_explains_a_missing_alert(tmp_path):
    (tmp_path / "spec.md").write_text("# Export\n\nExport 500 rows with token=ab12CD34ef56.\n\nA link lasts 2 days.\n")
    narration = " ".join(run_demo_process("--docs", str(tmp_path / "spec.md")).stderr.decode().split())
    assert "ab12CD34ef56" not in narration
    assert "It now says: A link lasts 4 days. The bot posts no alert" in narration


def test_demo_runs_on_user_files_and_on_data_center(tmp_path):
    (tmp_path / "spec.md").write_text(SPEC)
    (tmp_path / "tickets.csv").write_text(
        "Issue key,Summary,Description\nLIB-1,Borrow,As a member I want to borrow at most 8 books at a time.\n"
    )
    (tmp_path / "tests.csv").write_text(
        "Test ID,Title,Step,Test Data,Expected Result\nQA-1,Loan limit,Borrow books as a member,9 books,Refused\n"
    )
    comments = run_demo("--datacenter", "--tickets", "tickets.csv", "--tests", "tests.csv", "--docs", "spec.md")
    assert {kind for _, kind in comments} == {"refinement", "impact", "test_update"}
    assert "17 books" in next(text for (_, kind), text in comments.items() if kind == "test_update")


def test_demo_updates_a_test_in_the_chosen_tool():
    comments = run_demo("--test-tool", "zephyr-cloud")
    assert "Updated BIKE-T1" in comments["BIKE-2", "reply"] and "Updated BIKE-T2" in comments["BIKE-2", "reply"]
