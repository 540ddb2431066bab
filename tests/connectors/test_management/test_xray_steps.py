import json

import pytest

from connectors.files.steps import parse_step_cells
from connectors.records import Step
from connectors.test_management.xray_steps import parse_steps_field

ADF = {"type": "doc", "content": [{"type": "paragraph", "content": [{"type": "text", "text": "Pay"}]}]}
PARSERS = {
    "jira field": lambda entries: parse_steps_field({"steps": entries}),
    "list in a file": lambda entries: parse_step_cells(json.dumps(entries), "", ""),
    "field in a file": lambda entries: parse_step_cells(json.dumps({"steps": entries}), "", ""),
}


@pytest.fixture(params=PARSERS)
def parse(request):
    return PARSERS[request.param]


@pytest.mark.parametrize(
    "entry",
    [
        {"step": "Pay", "data": "0", "result": "Refused"},
        {"action": "Pay", "data": 0, "result": "Refused", "attachments": []},
        {"step": {"raw": "*Pay*", "rendered": "<b>Pay</b>"}, "data": {"raw": "0"}, "result": {"raw": "Refused"}},
        {"id": 7, "fields": {"Action": "Pay", "Data": "0", "Expected Result": "Refused"}},
        {"fields": {"action": {"type": "Wiki", "value": {"raw": "Pay"}}, "data": "0", "expected result": "Refused"}},
        {"fields": {"Action": ADF, "Data": {"value": "0"}, "Expected Result": ["Refused"]}},
    ],
)
def test_each_step_shape_is_parsed(parse, entry):
    assert parse([entry]) == (Step("Pay", "0", "Refused"),)


def test_steps_are_sorted_by_index_and_null_cells_are_empty(parse):
    entries = [{"index": 2, "step": "Pay", "data": {"raw": None}}, {"index": 1, "step": "Open", "result": None}]
    assert parse(entries) == (Step("Open"), Step("Pay"))


def test_structured_test_data_is_kept(parse):
    assert parse([{"step": "Pay", "data": {"amount": 5}}]) == (Step("Pay", '{"amount": 5}'),)


def test_plain_strings_are_wiki_markup_only_in_jira():
    entries = [{"step": "Pay *twice*"}]
    assert PARSERS["jira field"](entries) == (Step("Pay twice"),)
    assert PARSERS["list in a file"](entries) == (Step("Pay *twice*"),)


def test_files_accept_column_aliases_as_keys():
    assert PARSERS["list in a file"]([{"Aktion": "Zahlen", "expected": "OK"}]) == (Step("Zahlen", "", "OK"),)


@pytest.mark.parametrize("text", ["[Admin] Log in", "[1, 2]", '[{"colour": "red"}]', '{"steps": 3}', '{"a": 1}', "[]"])
def test_other_text_in_a_file_stays_one_step(text):
    assert parse_step_cells(text, "", "") == (Step(text),)


@pytest.mark.parametrize("value", [None, "Pay", [], {"steps": None}])
def test_a_field_without_a_steps_list_has_no_steps(value):
    assert parse_steps_field(value) is None


def test_a_malformed_step_in_jira_raises():
    with pytest.raises(TypeError, match="JSON object"):
        parse_steps_field({"steps": ["Pay"]})
