"""Resolves Xray Cloud's GraphQL operations. Errors are returned with status 200."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import lru_cache, partial
from importlib.resources import files
from typing import Any

import graphql
from graphql import GraphQLError

from bot.demo.site.api.jira_issues import create_issue_from_json
from bot.demo.site.api.request_helpers import get_current_user, site
from bot.demo.site.content import Json, SiteIssue
from bot.demo.site.jira_json import convert_to_wiki, get_type_id, serialize_issue
from bot.demo.site.tool_state import SiteStep, SiteTest

MAX_LIMIT = 100
MAX_ITEMS = 10_000

_SCHEMA = graphql.build_schema(files("bot.demo.site.api").joinpath("xray_schema.graphql").read_text(encoding="utf-8"))
_CELL_NAMES = {"action": "action", "data": "data", "result": "expected"}
_TEST_TYPES = {
    "steps": {"name": "Manual", "kind": "Steps"},
    "gherkin": {"name": "Cucumber", "kind": "Gherkin"},
    "generic": {"name": "Generic", "kind": "Unstructured"},
}


def execute_operation(query: str, variables: Json | None) -> Json:
    try:
        document = _parse_query(query)
        if sum(_count_items(definition, variables or {}) for definition in document.definitions) > MAX_ITEMS:
            raise GraphQLError(f"A call cannot request more than {MAX_ITEMS} items.")
    except GraphQLError as error:
        return {"errors": [error.formatted]}
    return dict(graphql.execute_sync(_SCHEMA, document, _RESOLVERS, variable_values=variables).formatted)


@lru_cache(maxsize=32)
def _parse_query(query: str) -> graphql.DocumentNode:
    document = graphql.parse(query)
    if errors := graphql.validate(_SCHEMA, document):
        raise errors[0]
    return document


def _count_items(node: Any, variables: Json) -> int:
    """Return the number of items that `node` can request. Nested limits multiply."""
    children = node.selection_set.selections if getattr(node, "selection_set", None) else ()
    nested_count = sum(_count_items(child, variables) for child in children)
    for argument in getattr(node, "arguments", None) or ():
        if argument.name.value == "limit":
            is_variable = isinstance(argument.value, graphql.VariableNode)
            limit = int(variables.get(argument.value.name.value, 0) if is_variable else argument.value.value)
            if not 1 <= limit <= MAX_LIMIT:
                raise GraphQLError(f"The limit must be from 1 to {MAX_LIMIT}.")
            return limit * (1 + nested_count)
    return nested_count


def _paginate(items: list[Any], serialize: Callable[[Any], Json], _: object, limit: int, start: int = 0) -> Json:
    return {"total": len(items), "results": [serialize(item) for item in items[start : start + limit]]}


def _filter_visible(tests: Iterable[SiteTest | None]) -> list[SiteTest]:
    now = site.now()
    return [
        test
        for test in filter(None, tests)
        if test.issue and site.can_browse(get_current_user(), test.issue) and (test.visible_from or now) <= now
    ]


def _require_editable_test(is_match: Callable[[SiteTest], bool]) -> SiteTest:
    test = next(filter(is_match, _filter_visible(site.list_tests("xray-cloud"))), None)
    if not test or not site.has_permission(get_current_user(), test.project, "EDIT_ISSUES"):
        raise GraphQLError("The test or step was not found, or may not be edited.")
    return test


def _require_step(step_id: str) -> tuple[SiteTest, int]:
    test = _require_editable_test(lambda test: any(step.id == step_id for step in test.steps))
    return test, [step.id for step in test.steps].index(step_id)


def _serialize_jira_fields(issue: SiteIssue, _: object, fields: list[str]) -> Json:
    return dict(serialize_issue(site, issue, set(fields))["fields"], key=issue.key)


def _serialize_precondition(issue: SiteIssue) -> Json:
    definition = convert_to_wiki(issue.description)
    return {"issueId": issue.id, "definition": definition, "jira": partial(_serialize_jira_fields, issue)}


def _serialize_step(step: SiteStep) -> Json:
    return {name: getattr(step, attribute) or None for name, attribute in _CELL_NAMES.items()} | {
        "id": step.id,
        "attachments": [{"id": name, "filename": name} for name in step.attachments],
        "customFields": [{"id": name, "name": name, "value": value} for name, value in step.custom_fields.items()],
        "callTestIssueId": site.get_test(step.called_test).id if step.called_test else None,
    }


def _serialize_test(test: SiteTest) -> Json:
    assert test.issue
    preconditions = [site.issues[key] for key in test.shared_preconditions]
    return {
        "issueId": test.id,
        "projectId": site.projects[test.project].id,
        "testType": _TEST_TYPES[test.kind],
        "steps": [_serialize_step(step) for step in test.steps],
        "gherkin": test.script if test.kind == "gherkin" else None,
        "unstructured": test.script if test.kind == "generic" else None,
        "jira": partial(_serialize_jira_fields, test.issue),
        "preconditions": partial(_paginate, preconditions, _serialize_precondition),
        "coverableIssues": partial(_paginate, site.list_covered_issues(test.key), lambda issue: {"issueId": issue.id}),
    }


def _get_tests(info: object, limit: int, start: int = 0, **filters: Any) -> Json:
    def find_matches() -> list[SiteTest]:
        ids = dict.fromkeys(filters.get("issueIds") or ())
        tests = _filter_visible(map(site.find_test, ids) if ids else site.list_tests("xray-cloud"))
        if project_id := filters.get("projectId"):
            tests = [test for test in tests if site.projects[test.project].id == project_id]
        if since := filters.get("modifiedSince"):
            tests = [test for test in tests if test.modified >= datetime.fromisoformat(since)]
        return tests

    tests = site.get_cached_listing(("getTests", str(filters)), start > 0, find_matches)
    return _paginate(tests, _serialize_test, info, limit, start)


def _get_project_settings(_: object, **arguments: str) -> Json:
    project = site.find_project(arguments["projectIdOrKey"])
    if not project or not site.has_permission(get_current_user(), project.key, "BROWSE_PROJECTS"):
        raise GraphQLError("The project was not found.")
    link_type, direction = site.xray_coverage_link
    fields = [
        {"name": "Action", "required": True},
        *({"name": name, "required": True} for name in site.required_step_fields),
    ]
    return {
        "projectId": project.id,
        "testCoverageSettings": {"issueLinkTypeId": get_type_id(link_type), "issueLinkTypeDirection": direction},
        "testStepSettings": {"fields": fields},
        "testTypeSettings": {"testTypes": list(_TEST_TYPES.values())},
    }


def _parse_cells(step: Json) -> Json:
    return {
        attribute: site.normalize_markup(step[name], "wiki") for name, attribute in _CELL_NAMES.items() if name in step
    }


def _parse_new_step(step: Json) -> SiteStep:
    if site.required_step_fields:
        raise GraphQLError("A required step field is missing.")
    return SiteStep(**_parse_cells(step))


def _create_test(_: object, jira: Json, steps: list[Json], **_test_type: Json) -> Json:
    new_steps, fields = [_parse_new_step(step) for step in steps], jira["fields"]
    fields = fields | {
        "issuetype": {"id": get_type_id("Test")},
        "description": site.convert_body(fields.get("description")),
    }
    issue = create_issue_from_json(jira | {"fields": fields})
    site.edit_test(issue.key, steps=new_steps, visible_from=site.now() + site.xray_creation_lag)
    return {"test": _serialize_test(site.get_test(issue.key)), "warnings": []}


def _add_step(_: object, step: Json, **arguments: str) -> Json:
    test = _require_editable_test(lambda test: test.id == arguments["issueId"] and test.kind == "steps")
    site.edit_test(test.key, steps=[*test.steps, _parse_new_step(step)])
    return _serialize_step(test.steps[-1])


def _update_step(_: object, step: Json, **arguments: str) -> Json:
    test, index = _require_step(arguments["stepId"])
    site.edit_test_step(test.key, index, **_parse_cells(step))
    return {"warnings": []}


def _remove_step(_: object, **arguments: str) -> str:
    test, index = _require_step(arguments["stepId"])
    site.edit_test(test.key, steps=test.steps[:index] + test.steps[index + 1 :])
    return "The step was removed."


def _update_script(kind: str, argument_name: str, _: object, **arguments: str) -> Json:
    test = _require_editable_test(lambda test: test.id == arguments["issueId"] and test.kind == kind)
    site.edit_test(test.key, script=arguments[argument_name])
    return _serialize_test(test)


_RESOLVERS = {
    "getTests": _get_tests,
    "getProjectSettings": _get_project_settings,
    "createTest": _create_test,
    "addTestStep": _add_step,
    "updateTestStep": _update_step,
    "removeTestStep": _remove_step,
    "updateGherkinTestDefinition": partial(_update_script, "gherkin", "gherkin"),
    "updateUnstructuredTestDefinition": partial(_update_script, "generic", "unstructured"),
}
