import io
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import pytest
from gherkin import Parser
from openpyxl import Workbook, load_workbook

from agents.scenarios.records import Origin, Scenario, ScenarioSet, ScenarioStep
from agents.scenarios.supervisor import generate_scenarios
from bot.messages.scenarios import build_scenario_message, build_scenario_summary
from bot.reports.scenarios import SUFFIXES, export_scenarios
from config.errors import InputError
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from connectors.markup.markdown import read_markdown
from connectors.markup.render import to_text

SPEC = (
    "# Trips\nA trip has at most 8 stops.\n\n![Route](route.png)\n"
    "# Cards\nIf a member scans a blocked card, the car stays locked.\n"
)
SPECIAL_CHARACTERS = "Zeile eins\nGröße; „zwei“, | <b>"


def get_rows(sheet):
    return list(sheet.iter_rows(values_only=True))


@pytest.fixture
def twins():
    steps = tuple(
        ScenarioStep(
            f"Do {number}", "=1+1" if number == 1 else "", SPECIAL_CHARACTERS, "A rule.", Origin("42", "Trips")
        )
        for number in range(3)
    )
    return ScenarioSet(
        "Trips",
        tuple(Scenario(id, "Same title", ("One.", "Two."), steps) for id in ("TS-A", "TS-B")),
        story="CAR-5",
    )


@pytest.mark.parametrize("format", ["xlsx", "xray", "xray-dc", "zephyr", "testrail"])
def test_equal_titles_and_special_characters_round_trip(twins, format):
    parsed_tests = read_tests(InputFile(f"tests{SUFFIXES[format]}", export_scenarios(twins, format)))
    assert [replace(test, extra=(), references=()) for test in parsed_tests] == [
        replace(test, extra=(), references=()) for test in twins.to_test_cases()
    ]


@pytest.mark.parametrize(("format", "priority"), [("xlsx", "Medium"), ("xray", "Medium"), ("zephyr", "Normal")])
def test_priority_is_exported_in_the_tools_terms(twins, format, priority):
    parsed_tests = read_tests(InputFile(f"tests{SUFFIXES[format]}", export_scenarios(twins, format)))
    assert ("Priority", priority) in parsed_tests[0].extra


@pytest.mark.parametrize("text", [SPECIAL_CHARACTERS, 'a\nScenario: b\r"""\n| c |\n@d\u2028# language: de'])
def test_cucumber_parses_the_feature_file(text):
    step = ScenarioStep(text, "9 stops", text, text, Origin("42", text))
    scenario = Scenario("TS-A", text, (text, text), (step, step), "high", to_confirm=text)
    content = export_scenarios(ScenarioSet(text, (scenario,), notes=(text,), story="CAR-5"), "gherkin").decode()
    (child,) = Parser().parse(content)["feature"]["children"]
    line = " ".join(text.split())
    assert [tag["name"] for tag in child["scenario"]["tags"]] == ["@TS-A", "@priority-high", "@to-confirm"]
    assert [(entry["keyword"], entry["text"]) for entry in child["scenario"]["steps"]] == [
        ("Given ", line),
        ("And ", line),
        *[("When ", f"{line} (9 stops)"), ("Then ", line)] * 2,
    ]


def test_ordinary_text_does_not_break_the_workbook(create_page):
    document = create_page("# 4.2 Import/Export: limits [draft]\n\nA file has at most 9 rows.")
    section = document.sections[0]
    pasted = replace(section.blocks[0], text='=HYPERLINK("x") is shown\x0b\x01; max 3 times.')
    document = replace(document, sections=(replace(section, blocks=(pasted,)),))
    workbook = load_workbook(io.BytesIO(export_scenarios(generate_scenarios(document, "4.2", None), "xlsx")))
    assert workbook["Scenarios"]["I2"].value.startswith('=HYPERLINK("x")')
    assert {cell.data_type for sheet in workbook for row in sheet for cell in row} <= {"s", "n"}


def test_a_workbook_for_one_file_names_it_once():
    document = replace(read_markdown(SPEC), id="cars.md", title="Cars")
    workbook = load_workbook(io.BytesIO(export_scenarios(generate_scenarios(document, None, None), "xlsx")))
    assert get_rows(workbook["Scenarios"])[0][-2:] == ("Source", "Section")
    assert get_rows(workbook["Coverage"])[1][-1] == "Trips"
    assert ("Source", "Cars") in get_rows(workbook["About"])


def test_the_workbook_gives_each_step_its_source_and_lists_the_gaps(create_page):
    workbook = load_workbook(io.BytesIO(export_scenarios(generate_scenarios(create_page(SPEC), "Trips", None), "xlsx")))
    assert [row[-4:] for row in get_rows(workbook["Scenarios"])[1:]] == [
        ("A trip has at most 8 stops.", "Car sharing", "Trips", "7")
    ] * 2
    assert [row[:2] for row in get_rows(workbook["Coverage"])[1:]] == [
        ("Covered", "A trip has at most 8 stops."),
        ("Uncovered", "[Picture: Route]"),
    ]


def build_template(*lines):
    workbook = Workbook()
    for line in lines:
        workbook.active.append(line)
    output = io.BytesIO()
    workbook.save(output)
    return InputFile("team.xlsx", output.getvalue())


def test_a_template_gives_the_columns_and_loses_nothing(twins):
    header = ("Tester", "Expected Result", "Test steps", "TEST CASE ID")
    template = build_template(["Acceptance"], header, ["Ann", "Example", "Example", "X-1"])
    workbook = load_workbook(io.BytesIO(export_scenarios(twins, "xlsx", template)))
    title, names, first, *_ = get_rows(workbook.worksheets[0])
    assert workbook.sheetnames[1:] == ["Coverage", "About"]
    assert (title[0], names[:4], first[:4]) == ("Acceptance", header, (None, SPECIAL_CHARACTERS, "Do 0", "TS-A"))
    assert {"Preconditions", "Test data", "Source"} <= set(names)


def test_template_without_test_columns_is_rejected(twins):
    with pytest.raises(InputError, match="no header row"):
        export_scenarios(twins, "xlsx", build_template(["Size", "Colour"]))


def test_markdown_keeps_text_as_text(twins):
    table = [block for block in read_markdown(export_scenarios(twins, "md").decode()).blocks if block.kind == "row"]
    assert len(table) == 6 and table[0].cells[3] == "; ".join(SPECIAL_CHARACTERS.splitlines())


def test_messages_report_covered_and_uncovered_statements(create_page):
    result = generate_scenarios(create_page(SPEC), "Trips", None)
    summary = to_text(build_scenario_summary(result, "trips.xlsx"))
    assert "1 test scenario with 2 steps for Trips. Covered: 1 of 2 testable statements." in summary
    assert "[Picture: Route] (The picture was not read)" in summary and "9 stops" not in summary
    assert "9 stops" in to_text(build_scenario_message(result))


@pytest.fixture
def spec():
    Path("spec.md").write_text(SPEC)
    return "spec.md"


def test_the_command_prints_json_and_writes_the_file(storytrace, spec):
    run = storytrace("scenarios", spec, "--section", "cards", "--out", "out.csv", "--format", "zephyr", "--json")
    (scenario,) = run.json["scenarios"]
    assert scenario["steps"][0]["action"] == "A member scans a blocked card."
    assert run.json["uncovered"] == [] and run.json["usage"]["model_calls"] == 0
    assert [test.id for test in read_tests(InputFile.from_path("out.csv"))] == [scenario["id"]]


def test_the_command_says_that_a_template_loses_its_shapes(storytrace, spec):
    Path("team.xlsx").write_bytes(build_template(["Test case ID", "Test steps", "Expected result"]).data)
    with ZipFile("team.xlsx", "a") as archive:
        archive.writestr("xl/drawings/drawing1.xml", "<xdr:sp ></xdr:sp>")
    assert "shapes" in storytrace("scenarios", spec, "--template", "team.xlsx", "--out", "out.xlsx").err


def test_feature_suffix_selects_gherkin(storytrace, spec):
    storytrace("scenarios", spec, "--out", "out.feature")
    assert len(Parser().parse(Path("out.feature").read_text())["feature"]["children"]) == 2


def test_the_command_prints_every_chapter_by_default(storytrace, spec):
    assert "2 test scenarios with 3 steps" in storytrace("scenarios", spec).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["spec.md", "--section", "Invoices"], "Name one of: Trips; Cards"),
        (["spec.md", "--out", "spec.md"], "would be overwritten"),
        (["spec.md", "--out", "out.pdf"], "End it in .xlsx"),
        (["spec.md", "--out", "out.xlsx", "--format", "xray"], "Use .csv"),
        (["spec.md", "--out", "out.csv", "--format", "qtest"], "Choose one of"),
        (["spec.md", "--out", "nowhere/out.xlsx"], "does not exist"),
        (["spec.md", "--format", "xray"], "Name it with --out"),
        (["missing.md"], "does not exist"),
        (["https://wiki.example/pages/42"], "storytrace init"),
    ],
)
def test_invalid_input_prints_one_error_line(storytrace, spec, arguments, cause):
    run = storytrace("scenarios", *arguments)
    assert run.status == 2 and cause in run.err and run.err.count("\n") == 1
    assert Path(spec).read_text() == SPEC


def test_page_is_read_by_url(storytrace, site, monkeypatch):
    page_id = site.add_page("DOC", "Trips", "<p>A trip has at most 8 stops.</p>")
    settings = site.get_confluence_settings()
    for name in ("url", "user", "edition"):
        monkeypatch.setenv(f"STORYTRACE_CONFLUENCE__{name.upper()}", getattr(settings, name) or "")
    monkeypatch.setenv("STORYTRACE_CONFLUENCE__TOKEN", settings.token.get_secret_value())
    address = f"{settings.url}/pages/viewpage.action?pageId="
    step = storytrace("scenarios", address + page_id, "--json").json["scenarios"][0]["steps"][1]
    assert (step["data"], step["document"], step["version"]) == ("9 stops", page_id, "1")
    assert "does not exist" in storytrace("scenarios", address + "999").err
