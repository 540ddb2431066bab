"""The client for Xray Cloud."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice

from config.test_management import TestManagementSettings
from connectors.atlassian.errors import SiteRefusedError, SiteUnavailableError
from connectors.atlassian.jira import Jira
from connectors.atlassian.jira_links import LinkType
from connectors.atlassian.transport import Json
from connectors.records import TestCase
from connectors.test_management.base import TestTool
from connectors.test_management.convergence import StepWriter, get_changed_cells, require_expected_state
from connectors.test_management.creation import build_created_test, build_issue_request, find_marked_issue
from connectors.test_management.errors import UpdateRefusedError
from connectors.test_management.planning import render_step, validate_new_steps
from connectors.test_management.records import CreatedTest, SharedPrecondition, TestKind, ToolStep, ToolTest
from connectors.test_management.transport import translate_shape_errors
from connectors.test_management.xray_graphql import XrayGraphQL

PAGE_SIZE = 100
NESTED_PAGE_SIZE = 40  # a call may request 10,000 items: 100 tests * (1 + 2 * 40)

_CELL_NAMES = ("action", "data", "result")
_BUILT_IN_STEP_FIELDS = ("action", "data", "expected result", "result")
_KINDS: dict[str, TestKind] = {"steps": "steps", "gherkin": "gherkin", "unstructured": "generic"}

_LIST_IDS = """query getTests($projectId: String, $since: String, $start: Int, $limit: Int!) {
  getTests(projectId: $projectId, modifiedSince: $since, start: $start, limit: $limit) {
    total results { issueId } } }"""
_READ_TESTS = """query getTests($ids: [String], $limit: Int!, $nestedStart: Int, $nestedLimit: Int!) {
  getTests(issueIds: $ids, limit: $limit) { total results {
    issueId projectId jira(fields: ["key", "summary", "labels"]) testType { kind } gherkin unstructured
    steps { id action data result callTestIssueId attachments { id } customFields { id value } }
    preconditions(start: $nestedStart, limit: $nestedLimit) { total results { definition jira(fields: ["key"]) } }
    coverableIssues(start: $nestedStart, limit: $nestedLimit) { total results { issueId } } } } }"""
_READ_SETTINGS = """query getProjectSettings($project: String) { getProjectSettings(projectIdOrKey: $project) {
  projectId testCoverageSettings { issueLinkTypeId issueLinkTypeDirection }
  testStepSettings { fields { name required disabled } } testTypeSettings { testTypes { name kind } } } }"""
_CREATE_TEST = """mutation createTest($type: String, $steps: [CreateStepInput], $jira: JSON!) {
  createTest(testType: {name: $type}, steps: $steps, jira: $jira) { test { issueId jira(fields: ["key"]) } } }"""
_ADD_STEP = """mutation addTestStep($id: String!, $step: CreateStepInput!) {
  addTestStep(issueId: $id, step: $step) { id } }"""
_UPDATE_STEP = """mutation updateTestStep($id: String!, $step: UpdateStepInput!) {
  updateTestStep(stepId: $id, step: $step) { warnings } }"""
_REMOVE_STEP = "mutation removeTestStep($id: String!) { removeTestStep(stepId: $id) }"
_UPDATE_SCRIPT = {
    "gherkin": """mutation updateGherkinTestDefinition($id: String!, $script: String!) {
      updateGherkinTestDefinition(issueId: $id, gherkin: $script) { issueId } }""",
    "generic": """mutation updateUnstructuredTestDefinition($id: String!, $script: String!) {
      updateUnstructuredTestDefinition(issueId: $id, unstructured: $script) { issueId } }""",
}


class XrayCloud(TestTool, StepWriter):
    name = "xray-cloud"
    tests_are_issues = True

    def __init__(self, settings: TestManagementSettings, jira: Jira) -> None:
        self._api = XrayGraphQL(settings)
        self._jira = jira

    def check_access(self, project: str) -> None:
        self._fetch_settings(project)

    def list_test_ids(self, project: str, changed_since: datetime | None = None) -> list[str]:
        since = changed_since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if changed_since else None
        with translate_shape_errors(self.label):
            # Reading the settings fails for a project that the API key cannot see, which would list as empty.
            variables = {"projectId": str(self._fetch_settings(project)["projectId"]), "limit": PAGE_SIZE}
            variables |= {"since": since} if since else {}
            ids: list[str] = []
            totals = set()
            while True:
                page = self._api.execute(_LIST_IDS, variables | {"start": len(ids)})
                ids += [result["issueId"] for result in page["results"]]
                totals.add(page["total"])
                if len(ids) >= page["total"] or not page["results"]:
                    break
        if totals != {len(set(ids))}:  # offsets shifted, so a test may have been skipped
            raise SiteUnavailableError(f"{self.label}'s list of tests was incomplete or changed; try again later.")
        return ids

    def read_tests(self, ids: Iterable[str]) -> Iterator[ToolTest]:
        remaining_ids, required_fields = iter(dict.fromkeys(ids)), dict[str, tuple[str, ...]]()
        while batch := list(islice(remaining_ids, PAGE_SIZE)):
            tests = []
            with translate_shape_errors(self.label):
                for raw in self._fetch_tests(batch, 0):
                    self._complete_connections(raw)
                    if (project_id := raw["projectId"]) not in required_fields:
                        required_fields[project_id] = _get_required_fields(self._fetch_settings(project_id))
                    tests.append(self._parse_test(raw, required_fields[project_id]))
            yield from tests

    def write_test(self, original: ToolTest, target: ToolTest) -> None:
        current = self.read_test(original.id)
        if current and original.title != target.title:  # Xray's copy of the title can be outdated
            issue = self._jira.get_issue(original.id)
            current = current.model_copy(update={"title": issue.ticket.title}) if issue else None
        current = require_expected_state(current, original, target)
        self._write_steps(current, target.steps)
        if current.script != target.script:
            self._api.execute(_UPDATE_SCRIPT[current.kind], {"id": current.id, "script": target.script})
        if current.title != target.title:
            self._jira.set_fields(current.id, {"title": target.title})

    def create_test(self, project: str, test: TestCase, story_id: str, marker: str) -> CreatedTest:
        with translate_shape_errors(self.label):
            settings = self._fetch_settings(project)
            coverage = settings["testCoverageSettings"]
            # The direction is that of the link on the story: "inward" where the story "is tested by" the test.
            is_reversed = coverage["issueLinkTypeDirection"].casefold() == "outward"
            link_type = LinkType(
                "id", str(coverage["issueLinkTypeId"]), "inwardIssue" if is_reversed else "outwardIssue"
            )
            created = find_marked_issue(self._jira, test, marker, story_id)
            if created is None:
                request = build_issue_request(settings["projectId"], test, marker, link_type, story_id)
                created = self._create_issue(settings, test, request)
        self._jira.links.ensure_link(created.id, link_type, story_id)
        return created

    def _create_issue(self, settings: Json, test: TestCase, request: Json) -> CreatedTest:
        validate_new_steps(_get_required_fields(settings))
        types = [
            item["name"] for item in settings["testTypeSettings"]["testTypes"] if item["kind"].casefold() == "steps"
        ]
        if not types:
            raise UpdateRefusedError("The project has no test type with steps.")
        steps = [get_changed_cells(_CELL_NAMES, ToolStep(), render_step(step, "wiki")) for step in test.steps]
        raw = self._api.execute(_CREATE_TEST, {"type": types[0], "steps": steps, "jira": request})["test"]
        return build_created_test(self._jira, raw["issueId"], raw["jira"]["key"])

    def _add_step(self, test: ToolTest, step: ToolStep) -> None:
        self._api.execute(_ADD_STEP, {"id": test.id, "step": get_changed_cells(_CELL_NAMES, ToolStep(), step)})

    def _update_step(self, test: ToolTest, old: ToolStep, new: ToolStep) -> None:
        result = self._api.execute(_UPDATE_STEP, {"id": old.id, "step": get_changed_cells(_CELL_NAMES, old, new)})
        if result and result.get("warnings"):
            raise SiteRefusedError(f"{self.label} reported a warning for a step of {test.key}; check the test there.")

    def _remove_step(self, test: ToolTest, step: ToolStep) -> None:
        self._api.execute(_REMOVE_STEP, {"id": step.id})

    def _fetch_settings(self, project: str) -> Json:
        settings: Json | None = self._api.execute(_READ_SETTINGS, {"project": project})
        if not settings:
            raise SiteRefusedError(f"{self.label} does not serve the project {project}; enable Xray for it.", 404)
        return settings

    def _fetch_tests(self, ids: list[str], nested_start: int) -> list[Json]:
        variables = {"ids": ids, "limit": len(ids), "nestedStart": nested_start, "nestedLimit": NESTED_PAGE_SIZE}
        page = self._api.execute(_READ_TESTS, variables)
        if len(page["results"]) != page["total"]:
            raise ValueError("The page has fewer results than its total.")
        return list(page["results"])

    def _complete_connections(self, raw: Json) -> None:
        connections = {name: raw[name] for name in ("preconditions", "coverableIssues")}
        for start in range(NESTED_PAGE_SIZE, max(page["total"] for page in connections.values()), NESTED_PAGE_SIZE):
            (continuation,) = self._fetch_tests([raw["issueId"]], start)
            for name, page in connections.items():
                page["results"] += continuation[name]["results"]

    def _parse_test(self, raw: Json, required_step_fields: tuple[str, ...]) -> ToolTest:
        kind = _KINDS[raw["testType"]["kind"].casefold()]
        return ToolTest(
            tool=self.name,
            id=raw["issueId"],
            key=raw["jira"]["key"],
            title=raw["jira"]["summary"],
            kind=kind,
            steps=tuple(map(_parse_step, raw["steps"] or ())) if kind == "steps" else (),
            script={"gherkin": raw["gherkin"], "generic": raw["unstructured"]}.get(kind) or "",
            shared_preconditions=tuple(
                SharedPrecondition(key=item["jira"]["key"], definition=item["definition"] or "")
                for item in raw["preconditions"]["results"]
            ),
            covered_issue_ids=tuple(item["issueId"] for item in raw["coverableIssues"]["results"]),
            labels=tuple(raw["jira"].get("labels") or ()),
            required_step_fields=required_step_fields,
            url=self._jira.get_issue_url(raw["jira"]["key"]),
        )


def _get_required_fields(settings: Json) -> tuple[str, ...]:
    fields = settings["testStepSettings"]["fields"]
    names = (field["name"] for field in fields if field["required"] and not field["disabled"])
    return tuple(name for name in names if name.casefold() not in _BUILT_IN_STEP_FIELDS)


def _parse_step(raw: Json) -> ToolStep:
    if raw["callTestIssueId"]:
        return ToolStep(id=raw["id"], called_test=raw["callTestIssueId"])
    return ToolStep(
        id=raw["id"],
        action=raw["action"] or "",
        data=raw["data"] or "",
        expected=raw["result"] or "",
        attachments=tuple(attachment["id"] for attachment in raw["attachments"] or ()),
        custom_fields={field["id"]: field["value"] for field in raw["customFields"] or ()},
    )
