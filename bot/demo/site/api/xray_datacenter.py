"""Xray Data Center's REST routes."""

from html import escape

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.demo.site.api.jira import require_issue
from bot.demo.site.api.request_helpers import abort_request, get_current_user, get_json_body, site
from bot.demo.site.content import Json
from bot.demo.site.tool_state import SiteStep, SiteTest

routes = Blueprint("xray_datacenter", __name__)

_CELL_NAMES = {"Action": "action", "Data": "data", "Expected Result": "expected"}
_TYPE_NAMES = {"steps": "Manual", "gherkin": "Cucumber"}


@routes.get("/1.0/api/settings/teststepstatuses")
def list_step_statuses() -> ResponseReturnValue:
    return [{"id": index, "name": name} for index, name in enumerate(("PASS", "TODO", "EXECUTING", "FAIL"))]


@routes.get("/2.0/api/test")
def export_tests() -> ResponseReturnValue:
    return [_serialize_test(_require_test(key)) for key in request.args.get("keys", "").split(";")]


@routes.get("/2.0/api/test/<key>/steps")
def list_steps(key: str) -> ResponseReturnValue:
    return {"steps": [_serialize_step(step, index) for index, step in enumerate(_require_test(key).steps, 1)]}


@routes.post("/2.0/api/test/<key>/steps")
def add_step(key: str) -> ResponseReturnValue:
    test, fields = _require_test(key, "EDIT_ISSUES"), get_json_body()["fields"]
    if test.kind != "steps" or not all(fields.get(name) for name in site.required_step_fields):
        abort_request(400, "The test is not manual, or a required step field is missing.")
    custom_fields = {name: value for name, value in fields.items() if name not in _CELL_NAMES}
    step = SiteStep(**_parse_cells(fields), custom_fields=custom_fields)
    site.edit_test(test.key, by=get_current_user(), steps=[*test.steps, step])
    return {"id": int(test.steps[-1].id), "attachmentIds": []}


@routes.put("/2.0/api/test/<key>/steps/<id>")
def update_step(key: str, id: str) -> ResponseReturnValue:
    test = _require_test(key, "EDIT_ISSUES")
    cells = _parse_cells(get_json_body()["fields"])
    site.edit_test_step(test.key, _require_step_index(test, id), by=get_current_user(), **cells)
    return {"id": int(id), "attachmentIds": []}


@routes.delete("/2.0/api/test/<key>/steps/<id>")
def remove_step(key: str, id: str) -> ResponseReturnValue:
    test = _require_test(key, "EDIT_ISSUES")
    index = _require_step_index(test, id)
    site.edit_test(test.key, by=get_current_user(), steps=test.steps[:index] + test.steps[index + 1 :])
    return "", 204


def _require_test(key: str, permission: str = "BROWSE_PROJECTS") -> SiteTest:
    return site.find_test(require_issue(key, permission).id) or abort_request(400, "The issue is not a test.")


def _require_step_index(test: SiteTest, id: str) -> int:
    ids = [step.id for step in test.steps]
    return ids.index(id) if id in ids else abort_request(404, "No such step.")


def _parse_cells(fields: Json) -> Json:
    return {
        attribute: site.normalize_markup(fields[name], "wiki")
        for name, attribute in _CELL_NAMES.items()
        if name in fields
    }


def _serialize_test(test: SiteTest) -> Json:
    preconditions = [site.issues[key] for key in test.shared_preconditions]
    return {
        "id": int(test.id),
        "key": test.key,
        "type": _TYPE_NAMES.get(test.kind, "Generic"),
        "definition": {"steps": [{"id": int(step.id)} for step in test.steps]} if test.kind == "steps" else test.script,
        "precondition": [{"preconditionKey": issue.key, "condition": issue.description} for issue in preconditions],
    }


def _serialize_step(step: SiteStep, index: int) -> Json:
    identifiers = {"id": int(step.id), "index": index}
    if step.called_test:
        return identifiers | {"testCallStep": True, "calledTestIssueKey": step.called_test}
    fields: Json = {
        name: {"type": "Wiki", "value": {"raw": cell, "rendered": f"<p>{escape(cell)}</p>"}}
        for name, cell in zip(_CELL_NAMES, step.cells, strict=True)
    }
    fields |= {name: {"type": "Text", "value": value} for name, value in step.custom_fields.items()}
    return identifiers | {
        "fields": fields,
        "attachments": [{"id": name, "fileName": name} for name in step.attachments],
    }
