"""The client for Zephyr Scale Cloud."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import zip_longest

from config.test_management import TestManagementSettings
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import quote_path_segment
from connectors.atlassian.transport import Json
from connectors.records import TestCase
from connectors.test_management.base import TestTool
from connectors.test_management.convergence import require_expected_state
from connectors.test_management.creation import build_marker_label
from connectors.test_management.errors import UpdateRefusedError
from connectors.test_management.planning import ZEPHYR_MAX_STEPS, normalize_title, render_step
from connectors.test_management.records import CreatedTest, TestKind, ToolStep, ToolTest
from connectors.test_management.rich_text import render_text
from connectors.test_management.transport import ToolTransport, translate_shape_errors

CASE_PAGE_SIZE = 1000
MIN_CASES_FOR_LISTING = 20  # for fewer, a request per case is cheaper than listing a large project
_CELL_NAMES = ("description", "testData", "expectedResult")
_BROWSER_PLUGIN = "com.atlassian.plugins.atlassian-connect-plugin:com.kanoah.test-manager__main-project-page"


class ZephyrCloud(TestTool):
    name = "zephyr-cloud"
    tests_are_issues = False

    def __init__(self, settings: TestManagementSettings, jira_url: str) -> None:
        self._http = ToolTransport(settings, settings.token, "projects")
        self._jira_url = jira_url.rstrip("/")

    def check_access(self, project: str) -> None:
        raw = self._http.find(f"projects/{quote_path_segment(project)}", required_key="enabled")
        if not (raw and raw["enabled"]):
            raise SiteRefusedError(f"{self.label} does not serve the project {project}; enable Zephyr for it.", 404)

    def list_test_ids(self, project: str, changed_since: datetime | None = None) -> list[str]:
        query = {"updatedAfter": changed_since.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")} if changed_since else {}
        with translate_shape_errors(self.label):
            return [case["key"] for case in self._list_cases(project, query)]

    def read_tests(self, ids: Iterable[str]) -> Iterator[ToolTest]:
        keys = dict.fromkeys(ids)
        key_counts = Counter(key.rpartition("-")[0] for key in keys)
        projects = [project for project, count in key_counts.items() if count >= MIN_CASES_FOR_LISTING]
        with translate_shape_errors(self.label):
            listed = (case for project in projects for case in self._list_cases(project, {}))
            cases = {case["key"]: case for case in listed if case["key"] in keys}
        for key in keys:
            if case := cases.get(key) or self._http.find(_get_case_path(key), required_key="key"):
                yield self._fetch_test(case)

    def write_test(self, original: ToolTest, target: ToolTest) -> None:
        current = require_expected_state(self.read_test(original.id), original, target)
        path = _get_case_path(current.key)
        if [step.cells for step in current.steps] != [step.cells for step in target.steps]:
            pairs = zip_longest(current.steps[: len(target.steps)], target.steps)
            self._overwrite_steps(current.key, [(old or new).replace_cells(new) for old, new in pairs])
        if current.script != target.script:
            script = {"type": "bdd" if current.kind == "gherkin" else "plain", "text": target.script}
            self._http.write("POST", f"{path}/testscript", script)
        if (current.title, current.precondition) != (target.title, target.precondition):
            case = self._http.get(path, required_key="key")  # PUT clears every field that is left out
            self._http.write("PUT", path, case | {"name": target.title, "precondition": target.precondition})

    def create_test(self, project: str, test: TestCase, story_id: str, marker: str) -> CreatedTest:
        if len(test.steps) > ZEPHYR_MAX_STEPS:
            raise UpdateRefusedError(f"A new test in Zephyr can have at most {ZEPHYR_MAX_STEPS} steps.")
        label = build_marker_label(marker)
        with translate_shape_errors(self.label):
            marked_cases = (case for case in self._list_cases(project, {}) if label in (case.get("labels") or ()))
            key = next((case["key"] for case in marked_cases), None)
        if key is None:
            fields = {"name": normalize_title(test.title), "precondition": render_text(test.precondition, "html")}
            body = fields | {"projectKey": project, "labels": [label]}
            key = self._http.post("testcases", body, required_key="key")["key"]
        current = self._fetch_test(self._http.get(_get_case_path(key), required_key="key"))
        if story_id not in current.covered_issue_ids:
            self._http.write("POST", f"{_get_case_path(key)}/links/issues", {"issueId": int(story_id)})
        # A new case can have one empty step.
        if test.steps and not current.script and not any(any(step.cells) or step.called_test for step in current.steps):
            self._overwrite_steps(key, [render_step(step, "html") for step in test.steps])
        return CreatedTest(id=key, key=key, url=current.url)

    def _list_cases(self, project: str, filters: Json) -> Iterator[Json]:
        query, start_id = {"projectKey": project, "limit": CASE_PAGE_SIZE, **filters}, 0
        while True:
            page = self._http.get("testcases/nextgen", query | {"startAtId": start_id}, required_key="nextStartAtId")
            yield from page["values"]
            if page["nextStartAtId"] is None:
                return
            if page["nextStartAtId"] <= start_id:
                raise self._http.build_invalid_response_error()
            start_id = page["nextStartAtId"]

    def _fetch_test(self, case: Json) -> ToolTest:
        with translate_shape_errors(self.label):
            key = case["key"]
            kind, script, steps = self._fetch_definition(case)
            links = (case.get("links") or {}).get("issues") or ()
            project_url = f"{self._jira_url}/projects/{quote_path_segment(key.rpartition('-')[0])}"
            return ToolTest(
                tool=self.name,
                id=key,
                key=key,
                title=case["name"],
                kind=kind,
                steps=steps,
                script=script,
                objective=case.get("objective") or "",
                precondition=case.get("precondition") or "",
                covered_issue_ids=tuple(str(link["issueId"]) for link in links if link.get("type") == "COVERAGE"),
                labels=tuple(case.get("labels") or ()),
                custom_fields=case.get("customFields") or {},
                url=f"{project_url}?selectedItem={_BROWSER_PLUGIN}#!/v2/testCase/{quote_path_segment(key)}",
            )

    def _fetch_definition(self, case: Json) -> tuple[TestKind, str, tuple[ToolStep, ...]]:
        """Return the kind, the script and the steps. The case's `testScript` link shows which route to try first."""
        key, link = case["key"], (case.get("testScript") or {}).get("self", "")
        if not link.endswith("/teststeps"):
            script = self._http.find(f"{_get_case_path(key)}/testscript", required_key="type")
            if script and script["type"] in ("bdd", "plain"):
                return "gherkin" if script["type"] == "bdd" else "text", script.get("text") or "", ()
        return "steps", "", self._fetch_steps(key)

    def _fetch_steps(self, key: str) -> tuple[ToolStep, ...]:
        steps: list[ToolStep] = []
        while True:
            query = {"maxResults": ZEPHYR_MAX_STEPS, "startAt": len(steps)}
            page = self._http.get(f"{_get_case_path(key)}/teststeps", query, required_key="values")
            if page["startAt"] != len(steps):
                raise ValueError("The page does not start at the requested offset.")
            steps += map(_parse_step, page["values"])
            if len(steps) >= page["total"] if "total" in page else not page.get("next"):
                return tuple(steps)
            if not page["values"]:
                raise ValueError("The page is empty, but is not the last.")

    def _overwrite_steps(self, key: str, steps: Sequence[ToolStep]) -> None:
        """Use OVERWRITE also to add steps: unlike APPEND, repeating it cannot double one."""
        body = {"mode": "OVERWRITE", "items": [_serialize_step(step) for step in steps]}
        try:
            self._http.write("POST", f"{_get_case_path(key)}/teststeps", body)
        except SiteRefusedError as error:
            if error.status != 400:
                raise
            raise SiteRefusedError(
                f"{self.label} rejected the steps of {key}; check whether the project requires a step custom field."
            ) from None


def _get_case_path(key: str) -> str:
    return f"testcases/{quote_path_segment(key)}"


def _parse_step(raw: Json) -> ToolStep:
    if call := raw.get("testCase"):
        return ToolStep(called_test=call["testCaseKey"], extra=call)
    extra = {name: value for name, value in raw["inline"].items() if value is not None}
    action, data, expected = (extra.pop(name, "") for name in _CELL_NAMES)
    custom_fields = extra.pop("customFields", {})
    return ToolStep(action=action, data=data, expected=expected, custom_fields=custom_fields, extra=extra)


def _serialize_step(step: ToolStep) -> Json:
    if step.called_test:
        return {"testCase": step.extra}
    return {
        "inline": {**step.extra, **dict(zip(_CELL_NAMES, step.cells, strict=True)), "customFields": step.custom_fields}
    }
