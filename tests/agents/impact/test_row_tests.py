"""A new row's test is modelled on a sibling with the same categories, or is marked for confirmation."""

import json
from pathlib import Path

import pytest

TABLE = """# Storage
| Locker | Rent | Heated |
| --- | --- | --- |
| Alpha | EUR 4 | yes |
| Bravo | EUR 5 | no |
| Delta | EUR 9 | yes |
"""
TESTS = """ID,Title,Step,Expected Result
T1,Alpha rent,Rent locker Alpha,"EUR 4 is charged, flame icon shown"
T2,Bravo rent,Rent locker Bravo,"EUR 5 is charged, snow icon shown"
T3,Delta rent,Rent locker Delta,"EUR 9 is charged, flame icon shown"
"""


@pytest.mark.parametrize(
    ("heated", "expected_text", "has_assumption"),
    [("no", "EUR 7 is charged, snow", False), ("yes", "EUR 7 is charged, flame", False), ("at night", "EUR 7", True)],
)
def test_a_category_that_tests_state_in_other_words_selects_the_template(
    storytrace, heated, expected_text, has_assumption
):
    files = {"old.md": TABLE, "new.md": f"{TABLE}| Kilo | EUR 7 | {heated} |\n", "tests.csv": TESTS}
    for name, text in files.items():
        Path(name).write_text(text)
    result = json.loads(storytrace("impact", "old.md", "new.md", "--tests", "tests.csv", "--json").out)
    (update,) = (update for update in result["test_updates"] if update["action"] == "add")
    assert expected_text in json.dumps(update) and bool(update["assumption"]) == has_assumption


def test_a_sentence_in_a_row_with_an_id_names_its_own_subject(storytrace):
    table = (
        "| No. | Text |\n| --- | --- |\n| X-4 | A towel stays in the dryer for {} minutes. |\n| X-5 | Soap is free. |\n"
    )
    Path("old.md").write_text(table.format(40))
    Path("new.md").write_text(table.format(25))
    Path("tickets.csv").write_text(
        "Issue key,Summary,Description\nW-1,Drying,My towel stays in the dryer for 40 minutes.\n"
    )
    (impact,) = storytrace("impact", "old.md", "new.md", "--tickets", "tickets.csv", "--json").json["impacts"]
    assert [edit["after"] for edit in impact["edits"]] == ["My towel stays in the dryer for 25 minutes."]
