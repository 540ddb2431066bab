"""Jira's routes for the account, fields and projects, and the checks that its other routes share."""

import json
from collections.abc import Callable
from typing import Any

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.demo.site.api.request_helpers import (
    abort_request,
    get_current_user,
    get_list_parameter,
    get_page_size,
    site,
    validate_length,
)
from bot.demo.site.content import Json, SiteIssue, SiteProject
from bot.demo.site.jira_json import (
    EPIC_LINK_FIELD,
    FIELD_NAMES,
    STEPS_FIELD,
    get_type_id,
    serialize_issue_type,
    serialize_project,
    serialize_user,
)
from bot.demo.site.translation import translate_name
from connectors.markup.body import Body

routes = Blueprint("jira", __name__)
cloud_routes = Blueprint("jira_cloud", __name__)
datacenter_routes = Blueprint("jira_datacenter", __name__)

_PERMISSIONS = (
    *("BROWSE_PROJECTS", "EDIT_ISSUES", "CREATE_ATTACHMENTS", "DELETE_OWN_ATTACHMENTS"),
    *("ADD_COMMENTS", "EDIT_OWN_COMMENTS", "DELETE_OWN_COMMENTS"),
)


@routes.get("/myself")
def get_myself() -> ResponseReturnValue:
    return serialize_user(site, get_current_user()) | {"locale": {"en": "en_US", "de": "de_DE"}[site.language]}


@routes.get("/field")
def list_fields() -> ResponseReturnValue:
    definitions: list[Json] = [{"id": id, "name": id.title(), "custom": False} for id in ("summary", "description")]
    for id, name in FIELD_NAMES.items():
        if not (site.cloud and id in (EPIC_LINK_FIELD, STEPS_FIELD)):
            kind = "com.pyxis.greenhopper.jira:gh-epic-link" if id == EPIC_LINK_FIELD else "practice-site:field"
            names = {"name": translate_name(site, name), "clauseNames": [f"cf[{id.partition('_')[2]}]", name]}
            names |= {"untranslatedName": name} if site.cloud else {}
            definitions.append({"id": id, "custom": True, "schema": {"type": "any", "custom": kind}, **names})
    return definitions


@routes.get("/mypermissions")
def get_permissions() -> ResponseReturnValue:
    project = site.find_project(request.args.get("projectKey", "")) or abort_request(404, "No such project.")
    requested = (
        (get_list_parameter("permissions") or abort_request(400, "Name the permissions."))
        if site.cloud
        else _PERMISSIONS
    )
    return {
        "permissions": {
            key: {"key": key, "havePermission": site.has_permission(get_current_user(), project.key, key)}
            for key in requested
        }
    }


@routes.get("/project/<key>")
def get_project(key: str) -> ResponseReturnValue:
    return serialize_project(require_project(key))


@routes.get("/project/<key>/statuses")
def list_project_types(key: str) -> ResponseReturnValue:
    names = site.list_issue_types(require_project(key).key)
    return [serialize_issue_type(site, name) | {"self": request.base_url, "statuses": []} for name in names]


@cloud_routes.get("/issuetype/<id>")
def get_issue_type(id: str) -> ResponseReturnValue:
    names = {get_type_id(name): name for name in site.list_issue_types()}
    return serialize_issue_type(site, names.get(id) or abort_request(404, "No such issue type."))


@cloud_routes.get("/project/search")
def search_projects() -> ResponseReturnValue:
    return paginate(list(site.projects.values()), "values", serialize_project)


@datacenter_routes.get("/project")
def list_projects() -> ResponseReturnValue:
    return [serialize_project(project) for project in site.projects.values()]


def require_issue(key: str, permission: str = "BROWSE_PROJECTS") -> SiteIssue:
    issue = site.find_issue(key)
    if issue is None or not site.can_browse(get_current_user(), issue):
        abort_request(404, "The issue does not exist, or you may not see it.")
    if not site.has_permission(get_current_user(), issue.project, permission):
        abort_request(403 if "ATTACHMENT" in permission else 400, f"You lack the permission {permission}.")
    return issue


def require_project(key_or_id: str) -> SiteProject:
    project = site.find_project(key_or_id)
    if project is None or not site.has_permission(get_current_user(), project.key, "BROWSE_PROJECTS"):
        abort_request(404, "No such project.")
    return project


def validate_text(body: Body) -> Body:
    is_adf = isinstance(body, dict) and (body.get("type"), body.get("version")) == ("doc", 1)
    if not (is_adf if site.cloud else isinstance(body, str)):
        abort_request(400, f"The text must be {'an ADF document' if site.cloud else 'wiki markup'}.")
    validate_length(body if isinstance(body, str) else json.dumps(body, ensure_ascii=False, separators=(",", ":")))
    return body


def paginate(items: list[Any], key: str, serialize: Callable[[Any], Json]) -> Json:
    start, size = request.args.get("startAt", 0, type=int), get_page_size("maxResults")
    entries = [serialize(item) for item in items[start : start + size]]
    return {"startAt": start, "maxResults": size, "total": len(items), key: entries}
