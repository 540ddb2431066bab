import openpyxl
import pytest
import tomli_w

EXPORT = """Issue key,Issue Type,Summary,Description
LIB-1,Story,Renewal,"As a member, I want to renew a loan, so that I avoid a fine.
Acceptance criteria:
- The due date moves"
LIB-2,Story,=1+1 <script>x</script>,"As a member, I want a fast search."
LIB-3,Bug,Crash,It crashes
LIB-4,Task,Password rule,A password must have at least 8 characters.
"""


@pytest.fixture
def export(tmp_path):
    (tmp_path / "export.csv").write_text(EXPORT)
    return tmp_path / "export.csv"


def test_json_has_every_story(storytrace, export):
    result = storytrace("review", export, "--json")
    good, bad = result.json["stories"]
    assert (good["id"], good["findings"], good["rewrite"]) == ("LIB-1", [], None)
    assert [finding["invest"] for finding in bad["findings"]] == ["V", "T", "E"]
    assert "2 ticket(s) of type Bug, Task" in result.err


def test_a_task_is_checked_only_against_the_specification(storytrace, export, tmp_path):
    (tmp_path / "rules.md").write_text("# Accounts\n\nA password must have at least 12 characters.")
    task = storytrace("review", export, "--docs", "rules.md", "--json").json["stories"][-1]
    assert (task["id"], [finding["check"] for finding in task["findings"]]) == ("LIB-4", ["spec_conflict"])


def test_reports_keep_text_as_text_with_the_worst_first(storytrace, export, tmp_path):
    assert "In need of work: 1" in storytrace("review", export, "--out", "report.html").out
    assert "<script>" not in (tmp_path / "report.html").read_text()
    storytrace("review", export, "--out", "report.xlsx")
    first = openpyxl.load_workbook(tmp_path / "report.xlsx")["Stories"][2]
    assert (first[0].value, first[1].value[:4], first[1].data_type) == ("LIB-2", "=1+1", "s")


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [([], "--jql"), (["--jql", "project = LIB"], "storytrace init"), (["export.csv", "--out", "a.pdf"], ".xlsx")],
)
def test_invalid_input_error_names_the_remedy(storytrace, export, arguments, remedy):
    result = storytrace("review", *arguments)
    assert result.status == 2
    assert remedy in result.err


def test_stories_can_come_from_jira(storytrace, site, tmp_path):
    site.add_issue("LIB-1", "Search", "As a member, I want a fast search.")
    jira = site.get_jira_settings().model_dump(exclude_defaults=True)
    plain = {name: getattr(value, "get_secret_value", lambda value=value: value)() for name, value in jira.items()}
    (tmp_path / "storytrace.toml").write_text(tomli_w.dumps({"jira": plain}))
    (story,) = storytrace("review", "--jql", "project = LIB", "--json").json["stories"]
    assert (story["id"], story["findings"][-1]["quote"]) == ("LIB-1", "fast")
