import pytest
from lxml import html
from markdown_it import MarkdownIt

from agents.diff import compute_diff
from agents.impact.records import Assessment, Impact
from bot.messages.findings import NO_FINDINGS_LABEL, NO_FINDINGS_NOTICE
from bot.messages.impact_report import build_impact_report
from bot.reports.impact_report import render_impact_report
from connectors.markup.markdown import read_markdown
from connectors.markup.render import to_text
from connectors.records import TextEdit

PAGE = (
    "# Prices\n\nTable 1: Plans\n\n| Plan | Price |\n|---|---|\n| Basic | {price} EUR |\n\n"
    "# Rules\n\nClerks {verb} scan. Drivers {verb} sign. Guests {verb} wait.\n\nThe {colour} is red.\n\n{extra}"
)
HOSTILE_TEXT = "Run `<script>alert(1)</script> [x](https://a.example) **now**`."


@pytest.fixture(params=[".html", ".md"])
def report(request):
    diff = compute_diff(
        read_markdown(PAGE.format(price=5, verb="must", colour="colour", extra="")),
        read_markdown(PAGE.format(price=9, verb="may", colour="color", extra=HOSTILE_TEXT)),
    )
    price_id = diff.changes[0].id
    impacts = (
        Impact(
            "A-1",
            price_id,
            "5 EUR",
            "It states the old price.",
            (TextEdit("description", "replace", "5 EUR", "9 EUR"),),
        ),
        Impact("A-2", price_id, "Basic is cheap", "It is related.", confidence="low"),
    )
    text = render_impact_report(Assessment(diff.changes, impacts, ignored=diff.ignored), "Impact", request.param)
    return html.fromstring(text if request.param == ".html" else MarkdownIt().enable("strikethrough").render(text))


def get_chapter_text(report, title):
    return " ".join(report.xpath(f"//text()[preceding::h2[1][.='{title}']]"))


def test_summary_comes_first_and_suspects_are_apart(report):
    assert report.xpath("//h2/text()") == [
        "Summary",
        "Proposals",
        "Suspects",
        "Repeated edits",
        "Changes by section",
        "Ignored edits",
    ]
    assert "A-1" in get_chapter_text(report, "Proposals") and "A-2" not in get_chapter_text(report, "Proposals")
    assert "A-2" in get_chapter_text(report, "Suspects")


def test_row_names_its_table_and_marks_the_changed_words(report):
    assert "Table 1: Plans (Plan | Price)" in get_chapter_text(report, "Changes by section")
    assert set(report.xpath("//del/text() | //s/text()")) == {"5 EUR", "must"}


def test_repeated_and_ignored_edits_are_folded(report):
    assert report.xpath("//summary/text()") == ["3 times", "Spelling variant (1)"]
    assert "Drivers" not in get_chapter_text(report, "Changes by section")


def test_page_text_stays_text(report):
    assert report.xpath("//script | //a") == []
    assert HOSTILE_TEXT.replace("`", "")[:-1] in report.text_content()


def test_command_writes_the_report_and_rejects_another_suffix(storytrace, tmp_path):
    old, new = tmp_path / "old.md", tmp_path / "new.md"
    old.write_text("Guests are opted in.", encoding="utf-8")
    new.write_text("Guests are opted out.", encoding="utf-8")
    assert storytrace("impact", old, new, "--report", tmp_path / "report.md").status == 0
    assert "Guests are opted ~~in~~ **out**." in (tmp_path / "report.md").read_text(encoding="utf-8")
    assert storytrace("impact", old, new, "--report", tmp_path / "report.pdf").status != 0
    assert storytrace("impact", old, new, "--report", new).status != 0


@pytest.mark.parametrize(("old_title", "new_title"), [("Loans", "Lending"), ("2. Loans", "3. Loans")])
def test_a_renamed_section_is_listed_once(old_title, new_title):
    old = f"# {old_title}\n\nA loan lasts 21 days.\n\nStaff pay no fines.\n\nCards are personal."
    new = f"# {new_title}\n\nA loan lasts 28 days.\n\nCards are personal."
    changes = compute_diff(read_markdown(old), read_markdown(new)).changes
    report = html.fromstring(render_impact_report(Assessment(changes), "Impact", ".html"))
    assert report.xpath("//h3/text()") == [new_title] and "Staff pay no fines" in report.text_content()


def test_changes_without_findings_are_counted_and_marked_apart_from_gaps():
    old, new = (
        "# Doors\n\nDoors are locked.\n\n# Fees\n\nEntry costs 5 EUR.",
        "# Doors\n\nDoors are open.\n\n# Fees\n\nEntry costs 6 EUR.",
    )
    changes = compute_diff(read_markdown(old), read_markdown(new)).changes
    assessment = Assessment(changes, gaps=changes[1:])
    report = render_impact_report(assessment, "Impact", ".md")
    assert f"{NO_FINDINGS_LABEL} | 2 |" in report and report.count(NO_FINDINGS_NOTICE) == 2
    assert "test found) | 1 |" in report.replace("\\", "") and report.count("This is a gap.") == 1
    text = to_text(build_impact_report(assessment))
    assert f"{NO_FINDINGS_LABEL}: 2." in text and text.count(NO_FINDINGS_NOTICE) == 2
