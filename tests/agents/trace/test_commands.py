import csv
from pathlib import Path

import pytest
from openpyxl import load_workbook

from bot.cli.context import CliContext
from tests.agents.trace.ferry_project import CANCEL_TEST, KENNEL_TEST, SPEC, STORIES, UNRELATED_TEST, VEHICLE_TESTS


def write_csv(name, header, rows):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


@pytest.fixture(autouse=True)
def files(clean_environment):
    Path("spec.md").write_text(SPEC, encoding="utf-8")
    stories = [(story.key, story.title, story.description.text) for story in STORIES]
    write_csv("stories.csv", ("Issue key", "Summary", "Description"), [*stories, ("FER-4", "=SUM(A1)", "")])
    for name, tests in (
        ("tests.csv", [CANCEL_TEST, KENNEL_TEST, UNRELATED_TEST]),
        ("all.csv", [*VEHICLE_TESTS[1:], UNRELATED_TEST]),
    ):
        rows = [(test.id, test.title, test.steps[0].action, test.steps[0].expected) for test in tests]
        write_csv(name, ("Test ID", "Title", "Step", "Expected Result"), rows)


def test_trace_command_prints_json(storytrace):
    result = storytrace("trace", "stories.csv", "tests.csv", "--json").json
    assert [(link["source"], link["target"]) for link in result["links"]] == [("FER-1", "T-1"), ("FER-2", "T-2")]
    assert all(0 < link["score"] < 1 and "Shared words" in link["why"] for link in result["links"])
    assert result["usage"] == {"model_calls": 0, "tokens": 0}


@pytest.mark.parametrize(
    ("arguments", "columns"),
    [
        (("trace", "stories.csv", "tests.csv"), ["ACs agreed", "What we expect"]),
        (("rules", "spec.md", "--tests", "tests.csv"), ["What we expect"]),
    ],
)
def test_unused_columns_get_a_note(storytrace, arguments, columns):
    write_csv("stories.csv", ("Issue key", "Summary", "ACs agreed"), [("FER-1", "Cancel a booking", "Refunded")])
    write_csv("tests.csv", ("Test ID", "Title", "Step", "What we expect"), [("T-1", "Cancel", "Cancel it", "Refunded")])
    notes = storytrace(*arguments).err
    assert [column for column in ("ACs agreed", "What we expect") if column in notes] == columns


def test_trace_from_a_document_names_sections_and_gaps(storytrace):
    links = storytrace("trace", "spec.md", "tests.csv", "--json").json["links"]
    assert [link["source"] for link in links] == ["spec.md › Cancelling", "spec.md › Pets"]
    output = " ".join(storytrace("trace", "spec.md", "tests.csv").out.split())
    assert "Requirements with no test: 6 of 8" in output and "spec.md › Pets #2 A cabin sleeps" in output
    assert "Targets without a link (1 of 3): T-3" in output


def test_the_workbook_shows_links_and_gaps_and_keeps_text_as_text(storytrace):
    storytrace("trace", "stories.csv", "tests.csv", "--out", "matrix.XLSX")
    workbook = load_workbook("matrix.XLSX")
    assert workbook.sheetnames == ["Links", "Sources", "Targets", "Matrix"]
    assert list(workbook["Sources"].values)[-1] == ("FER-4", "=SUM(A1)", 0, "No link")
    assert workbook["Sources"]["B5"].data_type == "s"
    assert list(workbook["Matrix"].values)[2] == ("FER-2", None, "x", None)


def test_the_csv_has_a_row_for_each_link_and_gap(storytrace):
    storytrace("trace", "stories.csv", "tests.csv", "--out", "matrix.csv")
    rows = csv.DictReader(Path("matrix.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["Source"], row["Target"]) for row in rows] == [
        ("FER-1", "T-1"), ("FER-2", "T-2"), ("FER-3", ""), ("FER-4", ""), ("", "T-3"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("trace", "stories.csv", "tests.csv", "--out", "tests.csv"), "would be overwritten"),
        (("trace", "stories.csv", "tests.csv", "--out", "matrix.pdf"), "wrong ending"),
        (("trace", "stories.csv", "tests.csv", "--out", "nowhere/matrix.csv"), "does not exist"),
        (("trace", "missing.csv", "tests.csv"), "missing.csv does not exist"),
        (("trace", "stories.csv", "spec.md"), "spec.md"),
        (("rules", "spec.md", "--tests", "missing.csv"), "missing.csv does not exist"),
    ],
)
def test_invalid_input_reports_the_cause(storytrace, arguments, cause):
    result = storytrace(*arguments)
    assert result.status == 2
    assert cause in result.err


@pytest.mark.parametrize(
    "arguments",
    [
        ("trace", "stories.csv", "tests.csv", "--out", "matrix.csv"),
        ("trace", "spec.md", "tests.csv", "--out", "matrix.csv"),
        ("rules", "spec.md", "--tests", "tests.csv"),
    ],
)
def test_credentials_reach_neither_the_output_nor_the_embedder(storytrace, monkeypatch, arguments):
    embedded_texts = []
    embedder = CliContext(False).embedder
    embed = type(embedder).embed

    def record_texts(self, texts):
        embedded_texts.extend(texts)
        return embed(self, texts)

    monkeypatch.setattr(type(embedder), "embed", record_texts)
    rows = [(f"T-{index}0{index}", f"Book a {name}, pw: Tulip88!x") for index, name in enumerate(("kennel", "cabin"))]
    Path("spec.md").write_text("\n".join(f"- {title} ({key})" for key, title in rows), encoding="utf-8")
    write_csv("stories.csv", ("Issue key", "Summary"), [(f"FER-{key[-1]}", title) for key, title in rows])
    write_csv("tests.csv", ("Test ID", "Title", "Step", "Expected Result"), [(*row, row[1], "Booked") for row in rows])
    output = storytrace(*arguments, "--json").out + "".join(path.read_text() for path in Path().glob("matrix.csv"))
    assert "[masked]" in output and embedded_texts
    assert "tulip88" not in " ".join([output, *embedded_texts]).lower()


@pytest.mark.parametrize("name", ["export.html", "export.doc", "export.xls"])
def test_an_html_export_is_traced_as_tickets(storytrace, name):
    rows = "".join(f"<tr><td>{story.key}<td>{story.title}<td>{story.description.text}" for story in STORIES)
    Path(name).write_text(f"<html><h1>Backlog</h1><table><tr><th>Key<th>Summary<th>Description{rows}</table>")
    assert [link["source"] for link in storytrace("trace", name, "tests.csv", "--json").json["links"]] == [
        "FER-1",
        "FER-2",
    ]


def test_a_page_with_prose_is_a_document_with_labelled_and_bounded_titles(storytrace):
    sentence = "The log says " + "engine idle " * 500
    Path("page.html").write_text(f"<p>{sentence}</p><table><tr><th>Key<th>Summary<tr><td>R-1<td>Decks are lit</table>")
    output = " ".join(storytrace("trace", "page.html", "tests.csv").out.split())
    assert "Key: R-1; Summary: Decks are lit" in output and len(output) < 1000
    assert storytrace("trace", "page.html", "tests.csv", "--json").json["requirements"][0]["quote"] == sentence.strip()


def test_rules_command_lists_rules_and_unexplained_tests(storytrace):
    result = storytrace("rules", "spec.md", "--tests", "all.csv", "--plan", "spec.md", "--json").json
    [rule] = result["rules"]
    assert (rule["kind"], rule["tests"]) == ("common", ["V-2", "V-4", "V-3", "V-6", "V-5"])
    assert result["unexplained"] == ["T-3"]
    output = storytrace("rules", "spec.md", "--tests", "all.csv").out
    assert all(part in output for part in (rule["id"], "missing", "5 of 6", "No rule explains: T-3"))
