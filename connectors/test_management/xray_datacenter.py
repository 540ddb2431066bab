"""The client for Xray Data Center, which is part of Jira and uses its credentials."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import quote_path_segment
from connectors.atlassian.jira import Jira
from connectors.atlassian.jira_links import LinkType
from connectors.atlassian.records import Issue
from connectors.atlassian.transport import Json
from connectors.records import TestCase
from connectors.test_management.base import TestTool
from connectors.test_management.convergence import StepWriter, get_changed_cells, require_expected_state
from connectors.test_management.creation import build_created_test, build_issue_request, find_marked_issue
from connectors.test_management.planning import render_step
from connectors.test_management.records import CreatedTest, SharedPrecondition, TestKind, ToolStep, ToolTest
from connectors.test_management.transport import translate_shape_errors

API_PATH = "rest/raven/2.0/api"
_CELL_NAMES = ("Action", "Data", "Expected Result")


class XrayDataCenter(TestTool, StepWriter):
    """`test_types` holds the names of the test issue types by project key."""

    name = "xray-datacenter"
    tests_are_issues = True

    def __init__(self, jira: Jira, link_type_name: str, test_types: Mapping[str, Sequence[str]]) -> None:
        self._jira = jira
        self._http = jira.transport
        self._link_type = LinkType("name", link_type_name)
        self._test_types = test_types

    def check_access(self, project: str) -> None:
        self._find_type_id(project)
        self._http.get_list("rest/raven/1.0/api/settings/teststepstatuses")

    def list_test_ids(self, project: str, changed_since: datetime | None = None) -> list[str]:
        type_ids = self._jira.list_type_ids(project, self._get_type_names(project))
        window = datetime.now(UTC) - changed_since if changed_since else None
        return list(self._jira.list_issue_ids_of_types(project, type_ids, window)) if type_ids else []

    def read_tests(self, ids: Iterable[str]) -> Iterator[ToolTest]:
        for issue in filter(None, map(self._jira.get_issue, dict.fromkeys(ids))):
            if issue.ticket.type.casefold() in map(str.casefold, self._get_type_names(issue.ticket.project)):
                with translate_shape_errors(self.label):
                    test = self._fetch_test(issue)
                yield test

    def write_test(self, original: ToolTest, target: ToolTest) -> None:
        current = require_expected_state(self.read_test(original.id), original, target)
        self._write_steps(current, target.steps)
        if current.title != target.title:
            self._jira.set_fields(current.id, {"title": target.title})

    def create_test(self, project: str, test: TestCase, story_id: str, marker: str) -> CreatedTest:
        created = find_marked_issue(self._jira, test, marker, story_id)
        created = created or self._create_issue(project, test, story_id, marker)
        self._jira.links.ensure_link(created.id, self._link_type, story_id)
        current = ToolTest(tool=self.name, id=created.id, key=created.key, steps=self._fetch_steps(created.key))
        steps = [render_step(step, "wiki") for step in test.steps]
        # Any state other than a prefix of `steps` is a user's edit of the finished test.
        stored_texts = [step.to_step("wiki") for step in current.steps]
        if stored_texts == [step.to_step("wiki") for step in steps[: len(stored_texts)]]:
            for step in steps[len(stored_texts) :]:
                self._add_step(current, step)
        return created

    def _create_issue(self, project: str, test: TestCase, story_id: str, marker: str) -> CreatedTest:
        type_id, container = self._find_type_id(project), self._jira.find_project(project)
        if container is None:
            raise SiteRefusedError(f"The project {project} is deleted or hidden.", 404)
        request = build_issue_request(container.id, test, marker, self._link_type, story_id)
        request["fields"]["issuetype"] = {"id": type_id}
        raw = self._http.post("rest/api/2/issue", request, required_key="key")
        return build_created_test(self._jira, str(raw["id"]), raw["key"])

    def _add_step(self, test: ToolTest, step: ToolStep) -> None:
        fields = dict(zip(_CELL_NAMES, step.cells, strict=True))
        self._http.write("POST", _get_steps_path(test.key), {"fields": fields})

    def _update_step(self, test: ToolTest, old: ToolStep, new: ToolStep) -> None:
        fields = get_changed_cells(_CELL_NAMES, old, new)
        self._http.write("PUT", f"{_get_steps_path(test.key)}/{quote_path_segment(old.id)}", {"fields": fields})

    def _remove_step(self, test: ToolTest, step: ToolStep) -> None:
        self._http.delete(f"{_get_steps_path(test.key)}/{quote_path_segment(step.id)}")

    def _get_type_names(self, project: str) -> Sequence[str]:
        return self._test_types.get(project, ("Test",))

    def _find_type_id(self, project: str) -> str:
        if type_ids := self._jira.list_type_ids(project, self._get_type_names(project)):
            return type_ids[0]
        raise SiteRefusedError(f"{project} has none of the issue types in test_types; enable Xray for it.")

    def _fetch_steps(self, key: str) -> tuple[ToolStep, ...]:
        with translate_shape_errors(self.label):
            entries = self._http.get(_get_steps_path(key), required_key="steps")["steps"]
            return tuple(map(_parse_step, sorted(entries, key=lambda entry: entry["index"])))

    def _fetch_test(self, issue: Issue) -> ToolTest:
        key = issue.ticket.key
        (raw,) = self._http.get_list(f"{API_PATH}/test", {"keys": key})
        definition = raw.get("definition")
        kind: TestKind = (
            "gherkin" if raw["type"] == "Cucumber" else "generic" if isinstance(definition, str) else "steps"
        )
        return ToolTest(
            tool=self.name,
            id=issue.id,
            key=key,
            title=issue.ticket.title,
            kind=kind,
            steps=self._fetch_steps(key) if kind == "steps" else (),
            script=definition if isinstance(definition, str) else "",
            shared_preconditions=tuple(
                SharedPrecondition(key=item["preconditionKey"], definition=item.get("condition") or "")
                for item in raw.get("precondition") or ()
            ),
            covered_issue_ids=tuple(self._jira.links.list_target_ids(issue.id, self._link_type)),
            labels=issue.labels,
            url=issue.ticket.url,
        )


def _get_steps_path(key: str) -> str:
    return f"{API_PATH}/test/{quote_path_segment(key)}/steps"


def _parse_step(raw: Json) -> ToolStep:
    if raw.get("testCallStep") or not raw.get("fields"):
        return ToolStep(id=str(raw["id"]), called_test=raw.get("calledTestIssueKey") or "(unknown)")
    values = {name: _get_raw_value(field) for name, field in raw["fields"].items()}
    keys = {name.casefold(): name for name in values}  # the vendor's examples differ in case
    action, data, expected = (values.pop(keys.get(name.casefold()), None) or "" for name in _CELL_NAMES)
    attachments = tuple(str(attachment["id"]) for attachment in raw.get("attachments") or ())
    return ToolStep(
        id=str(raw["id"]), action=action, data=data, expected=expected, attachments=attachments, custom_fields=values
    )


def _get_raw_value(field: Json) -> Any:
    value = field.get("value")
    return value.get("raw") if isinstance(value, dict) and value.keys() & {"raw", "rendered"} else value
