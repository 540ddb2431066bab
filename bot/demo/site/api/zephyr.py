"""Zephyr Scale Cloud's REST routes."""

from datetime import datetime
from itertools import zip_longest

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.demo.site.api.request_helpers import abort_request, get_json_body, site
from bot.demo.site.content import Json, SiteProject
from bot.demo.site.tool_state import ZEPHYR_PATH, SiteStep, SiteTest

routes = Blueprint("zephyr", __name__)

DEFAULT_PAGE_SIZE = 10
MAX_STEPS_PER_REQUEST = 100
MAX_NAME_LENGTH = 255
_CELL_NAMES = ("description", "testData", "expectedResult")


@routes.get("/projects")
def list_projects() -> ResponseReturnValue:
    size = _get_page_size("maxResults")
    return {"startAt": 0, "maxResults": size, "values": list(map(_serialize_project, site.projects.values()))[:size]}


@routes.get("/projects/<key>")
def get_project(key: str) -> ResponseReturnValue:
    return _serialize_project(_require_project(key))


@routes.get("/testcases/nextgen")
def list_cases() -> ResponseReturnValue:
    project, limit = _require_project(request.args.get("projectKey", "")), _get_page_size("limit")
    start_id = request.args.get("startAtId", 0, type=int)
    tests = [test for test in site.zephyr_tests.values() if test.project == project.key and int(test.id) >= start_id]
    if "updatedAfter" in request.args:
        tests = [test for test in tests if test.modified > datetime.fromisoformat(request.args["updatedAfter"])]
    next_id = int(tests[limit].id) if len(tests) > limit else None
    return {"limit": limit, "nextStartAtId": next_id, "values": [_serialize_case(test) for test in tests[:limit]]}


@routes.post("/testcases")
def create_case() -> ResponseReturnValue:
    body = get_json_body()
    project = _require_project(body.get("projectKey", ""))
    numbers = (int(key.rpartition("-T")[2]) for key, test in site.zephyr_tests.items() if test.project == project.key)
    key, fields = f"{project.key}-T{max(numbers, default=0) + 1}", _parse_case(body)
    test = site.add_test("zephyr-cloud", key, fields.pop("title"), [SiteStep()], **fields)  # it has one empty step
    return {"id": int(test.id), "key": key, "self": _get_case_url(key)}, 201


@routes.get("/testcases/<key>")
def get_case(key: str) -> ResponseReturnValue:
    return _serialize_case(_require_test(key))


@routes.put("/testcases/<key>")
def replace_case(key: str) -> ResponseReturnValue:
    body = get_json_body()
    if {"id", "key", "project", "priority", "status"} - body.keys():
        abort_request(400, "A required field is missing.")
    site.edit_test(_require_test(key).key, **_parse_case(body))
    return "", 200


@routes.post("/testcases/<key>/links/issues")
def link_issue(key: str) -> ResponseReturnValue:
    test = _require_test(key)
    issue = site.find_issue(str(get_json_body().get("issueId"))) or abort_request(404, "No such issue.")
    if issue.id in test.covered_issue_ids:
        abort_request(400, "The test case already has a COVERAGE link to the issue.")
    site.edit_test(key, covered_issue_ids=[*test.covered_issue_ids, issue.id])
    return {"id": int(site.generate_id())}, 201


@routes.get("/testcases/<key>/testscript")
def get_script(key: str) -> ResponseReturnValue:
    test = _require_test(key)
    if test.kind == "steps":
        abort_request(404, "The test case has steps, not a script.")
    return {"id": int(test.id), "type": "bdd" if test.kind == "gherkin" else "plain", "text": test.script}


@routes.post("/testcases/<key>/testscript")
def replace_script(key: str) -> ResponseReturnValue:
    test, body = _require_test(key), get_json_body()
    kind = {"bdd": "gherkin", "plain": "text"}.get(body.get("type", "")) or abort_request(400, "Unknown type.")
    site.edit_test(key, kind=kind, script=body.get("text") or abort_request(400, "The text is empty."), steps=[])
    return {"id": int(test.id)}, 201


@routes.get("/testcases/<key>/teststeps")
def list_steps(key: str) -> ResponseReturnValue:
    steps, start = _require_test(key).steps, request.args.get("startAt", 0, type=int)
    size = min(_get_page_size("maxResults"), MAX_STEPS_PER_REQUEST)
    page = {"startAt": start, "maxResults": size, "total": len(steps), "isLast": start + size >= len(steps)}
    return page | {"values": [_serialize_step(step) for step in steps[start : start + size]]}


@routes.post("/testcases/<key>/teststeps")
def write_steps(key: str) -> ResponseReturnValue:
    test, body = _require_test(key), get_json_body()
    if body.get("mode") not in ("APPEND", "OVERWRITE") or len(body["items"]) > MAX_STEPS_PER_REQUEST:
        abort_request(400, f"The mode must be APPEND or OVERWRITE, with at most {MAX_STEPS_PER_REQUEST} items.")
    steps = [_parse_step(item) for item in body["items"]]
    if body["mode"] == "APPEND":
        steps = test.steps + steps
    for old, new in zip_longest(test.steps, steps):
        if old and new:  # attachments stay at their index
            new.attachments = old.attachments
    site.edit_test(key, steps=steps, **({} if test.kind == "steps" else {"kind": "steps", "script": ""}))
    return {"id": int(test.id)}, 201


def _get_page_size(name: str) -> int:
    return min(request.args.get(name, DEFAULT_PAGE_SIZE, type=int), site.max_page_size)


def _get_case_url(key: str) -> str:
    return f"{site.url}{ZEPHYR_PATH}/testcases/{key}"


def _require_project(key: str) -> SiteProject:
    return site.find_project(key) or abort_request(404, "No such project.")


def _require_test(key: str) -> SiteTest:
    return site.zephyr_tests.get(key) or abort_request(404, "No such test case.")


def _parse_case(body: Json) -> Json:
    """Return `SiteTest` fields, with an empty value for each that `body` omits."""
    if not 0 < len(body.get("name", "").strip()) <= MAX_NAME_LENGTH:
        abort_request(400, "The name is not valid.")
    texts = {name: body.get(name) or "" for name in ("objective", "precondition")}
    return texts | {
        "title": body["name"],
        "labels": body.get("labels", []),
        "custom_fields": body.get("customFields", {}),
    }


def _parse_step(item: Json) -> SiteStep:
    if ("inline" in item) == ("testCase" in item):
        abort_request(400, "A step needs either inline or testCase.")
    if "testCase" in item:
        return SiteStep(called_test=_require_test(item["testCase"]["testCaseKey"]).key)
    custom_fields = item["inline"].get("customFields", {})
    if not all(custom_fields.get(name) for name in site.required_step_fields):
        abort_request(400, "A required step custom field is missing.")
    action, data, expected = (site.normalize_markup(item["inline"].get(name) or "", "html") for name in _CELL_NAMES)
    return SiteStep(action, data, expected, custom_fields=custom_fields)


def _serialize_project(project: SiteProject) -> Json:
    return {"id": int(project.id), "jiraProjectId": int(project.id), "key": project.key, "enabled": True}


def _serialize_step(step: SiteStep) -> Json:
    if step.called_test:
        return {"testCase": {"self": _get_case_url(step.called_test), "testCaseKey": step.called_test}}
    return {"inline": dict(zip(_CELL_NAMES, step.cells, strict=True)) | {"customFields": step.custom_fields}}


def _serialize_case(test: SiteTest) -> Json:
    script_route = "teststeps" if test.kind == "steps" else "testscript"
    return {
        "id": int(test.id),
        "key": test.key,
        "name": test.name,
        "project": {"id": int(site.projects[test.project].id)},
        "priority": {"id": 1},
        "status": {"id": 1},
        "objective": test.objective,
        "precondition": test.precondition,
        "labels": test.labels,
        "customFields": test.custom_fields,
        "testScript": {"self": f"{_get_case_url(test.key)}/{script_route}"},
        "links": {"issues": [{"issueId": int(id), "type": "COVERAGE"} for id in test.covered_issue_ids]},
    }
