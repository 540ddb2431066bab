from lxml import html
from openpyxl import load_workbook


def test_a_refused_ticket_is_not_reviewed_in_every_output(storytrace, tmp_path):
    stories = tmp_path / "stories.csv"
    stories.write_text(f"Issue key,Summary,Issue Type,Description\nZ-1,Import,Story,{'word ' * 21_000}\n")
    result = storytrace("review", stories, "--out", tmp_path / "report.html", "--json")
    assert [story["reviewed"] for story in result.json["stories"]] == [False]
    page = html.parse(tmp_path / "report.html").getroot()
    text = page.text_content()
    assert "Reviewed: 0. Not reviewed: 1." in text and "Z-1" in text and "without findings" not in text
    storytrace("review", stories, "--out", tmp_path / "report.xlsx")
    workbook = load_workbook(tmp_path / "report.xlsx")
    header, row = workbook["Stories"].values
    assert row[header.index("Findings")].startswith("Not reviewed")
    assert ("Not reviewed", 1) in workbook["Summary"].values
