"""Column name aliases for tables of tickets, tests, questions and documents."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from unicodedata import normalize

from config.words import load_word_lists

MAX_HEADER_SEARCH_ROWS = 50  # leading rows that are searched for the header
MAX_NAME_LENGTH = 80  # a longer cell is content, not a column name

JIRA_NAMES = load_word_lists("jira_exports")

_CUSTOM_FIELD = re.compile(rf"(?:{'|'.join(JIRA_NAMES['custom_field_prefixes']).casefold()}) ?\((.*)\)")
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_JIRA_KEY_COLUMNS = frozenset({"issuekey", "workitemkey"})


@lru_cache(maxsize=4096)
def normalize_name(name: str) -> str:
    """Normalize `name`: `Custom field (Story Points)`, `story_points` and `StoryPoints` give `storypoints`."""
    if len(name) > MAX_NAME_LENGTH:
        return ""
    name = " ".join(normalize("NFKC", name).casefold().split())
    if custom := _CUSTOM_FIELD.fullmatch(name):
        name = custom[1]
    return _NON_ALPHANUMERIC.sub("", name.replace("#", "no"))


_ENGLISH_NAMES = {
    normalize_name(name): normalize_name(english_name)
    for english_name, names in JIRA_NAMES["columns"].items()
    for name in names
}


def translate_name(name: str) -> str:
    """Normalize the column name `name`, and replace a translated Jira name with the English one."""
    name = normalize_name(name)
    return _ENGLISH_NAMES.get(name, name)


def is_jira_export(header: Sequence[str]) -> bool:
    return any(translate_name(name) in _JIRA_KEY_COLUMNS or _CUSTOM_FIELD.search(name.casefold()) for name in header)


@dataclass(frozen=True, slots=True)
class ColumnSchema:
    """Comma-separated aliases per field, by priority. Aliases after a `|` apply only if no earlier tier matches."""

    row_label: str  # plural noun for error messages
    field_aliases: Mapping[str, str]
    required_fields: tuple[str, ...]  # a table must have one of these fields

    def get_alias_tiers(self, field: str) -> list[list[str]]:
        return [[normalize_name(name) for name in tier.split(",")] for tier in self.field_aliases[field].split("|")]

    def locate_columns(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Return the column indices of each field present in `header`, by priority."""
        indices_by_name: dict[str, list[int]] = {}
        for column, name in enumerate(header):
            indices_by_name.setdefault(translate_name(name), []).append(column)
        columns_by_field = {}
        for field in self.field_aliases:
            tiers = (
                [column for name in tier for column in indices_by_name.get(name, ())]
                for tier in self.get_alias_tiers(field)
            )
            if columns := next(filter(None, tiers), None):
                columns_by_field[field] = columns
        return columns_by_field


_KEY_ALIASES = "issue key, work item key, key, test key, test case key, ticket key, jira key"
_NUMBER_ALIASES = "no, nr, number, ref, reference"
_CRITERIA_ALIASES = "acceptance criteria, acceptance criterion, criteria, AC, ACs"
_TEXT_ALIASES = "text, description, body, content, Beschreibung"

TICKET_SCHEMA = ColumnSchema(
    "tickets",
    {
        "id": f"{_KEY_ALIASES}, id, story id, user story id, US id, ticket id, requirement id, req id, work item id, "
        f"identifier, issue id | {_NUMBER_ALIASES}, story no, ticket, issue",
        "title": "summary, title, story title, issue title, requirement title, Titel | "
        "name, story name, requirement name, subject, headline",
        "text": f"user story, story, story text, requirement text, "
        f"{_TEXT_ALIASES}, story description, issue description, "
        "requirement description | requirement, statement, details, user stories, stories, requirements",
        "criteria": _CRITERIA_ALIASES,
        "type": "issue type, work type, work item type, ticket type | type",
        "status": "status, state",
        "category": "status category",
        "resolution": "resolution",
        "project": "project key, project, backlog, project name",
        "epic": "epic link, epic key, parent key, parent, parent id, epic",
        "points": "story points, story point estimate, story point, points, SP",
        "issue id": "issue id, work item id",
        "url": "url, web url",
    },
    required_fields=("title", "text"),
)

TEST_SCHEMA = ColumnSchema(
    "tests",
    {
        "key": _KEY_ALIASES,
        "id": "test id, test case id, TCID, test case identifier, case id, scenario id, test no, test case no, TC no, "
        f"id, issue id, v2.id, Testfall-ID | TC, {_NUMBER_ALIASES}",
        "title": "title, test summary, summary, test title, test case title, test name, test case name, "
        "scenario title, Titel | name | test case, test, Testfall | scenario, test scenario",
        "precondition": "precondition, preconditions, prerequisite, prerequisites, Vorbedingung | setup, given",
        "action": "steps (step), Test Script (Step-by-Step) - Step, action, step action, step description, test step, "
        "step, test steps, steps, actions, procedure, test procedure, steps to reproduce, manual test steps, "
        "steps_actions, Testschritt, Schritt, Aktion | when",
        "data": "test data, Test Script (Step-by-Step) - Test Data, data, step data, steps (additional info), "
        "steps_data, input data, Testdaten | input, inputs",
        "expected": "steps (expected result), Test Script (Step-by-Step) - Expected Result, expected result, "
        "expected results, expected, step expected, expected outcome, expected output, expected behaviour, "
        "expected behavior, steps_result, Erwartetes Ergebnis | step result, result, then, outcome",
        "step number": "step no, step nr, step number, step id, step index",
        "script": "Test Script (Plain Text), Test Script (BDD), Gherkin definition, unstructured definition, "
        "test script, Gherkin, Cucumber scenario",
        "text": f"{_TEXT_ALIASES}, test description, test case description | objective, test objective",
        "verifies": "verifies, requirement, requirements, requirement id, requirement ids, requirement key, req id, "
        "coverage (issues), coverage, covers, references, refs, links, story, user story, story id, story key, "
        "Outward issue link (Test), Outward issue link (Tests)",
    },
    required_fields=("action", "title", "text", "script", "expected"),
)

QUESTION_SCHEMA = ColumnSchema(
    "questions",
    {
        "id": f"id, question id, query id, qid, key | {_NUMBER_ALIASES}",
        "question": "question, query, question text, questions, Frage | text | title, summary",
        "history": "history",
    },
    required_fields=("question",),
)

DOCUMENT_SCHEMA = ColumnSchema(
    "documents",
    {
        "id": f"id, document id, doc id, page id, passage id, {_KEY_ALIASES}, requirement id, req id",
        "title": "title, summary, Titel | name, heading",
        "text": f"{_TEXT_ALIASES}, contents, passage",
        "criteria": _CRITERIA_ALIASES,
        "version": "version",
        "url": "url",
    },
    required_fields=("text",),
)

KNOWN_COLUMN_NAMES = frozenset(
    name
    for schema in (TICKET_SCHEMA, TEST_SCHEMA, QUESTION_SCHEMA, DOCUMENT_SCHEMA)
    for field in schema.field_aliases
    for tier in schema.get_alias_tiers(field)
    for name in tier
).union(_ENGLISH_NAMES)
