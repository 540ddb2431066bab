"""Jira's routes for issues and their links."""

from typing import Any

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.demo.site.api.jira import require_issue, require_project, validate_text
from bot.demo.site.api.request_helpers import (
    abort_request,
    get_current_user,
    get_json_body,
    get_list_parameter,
    site,
)
from bot.demo.site.content import Json, SiteIssue
from bot.demo.site.jira_events import serialize_changelog
from bot.demo.site.jira_json import (
    CRITERIA_FIELD,
    EPIC_LINK_FIELD,
    get_type_id,
    serialize_issue,
)
from bot.demo.site.jira_store import LINK_TYPES

routes = Blueprint("jira_issues", __name__)

MAX_SUMMARY_LENGTH = 255


@routes.get("/issue/<key>")
def get_issue(key: str) -> ResponseReturnValue:
    issue = require_issue(key)
    expanded = {"changelog": serialize_changelog(site, issue)} if "changelog" in get_list_parameter("expand") else {}
    return serialize_issue(site, issue, set(get_list_parameter("fields")) or None) | expanded


@routes.post("/issue")
def create_issue() -> ResponseReturnValue:
    issue = create_issue_from_json(get_json_body())
    return {"id": issue.id, "key": issue.key, "self": f"{request.base_url}/{issue.id}"}, 201


def create_issue_from_json(body: Json) -> SiteIssue:
    values = body["fields"]
    project = require_project(values["project"]["id"])
    if not site.has_permission(get_current_user(), project.key, "CREATE_ISSUES"):
        abort_request(400, "You lack the permission CREATE_ISSUES.")
    types = {get_type_id(name): name for name in site.list_issue_types(project.key)}
    epic_field = "parent" if site.cloud else EPIC_LINK_FIELD
    if values.keys() - {"project", "issuetype", "summary", "description", "labels", epic_field}:
        abort_request(400, "A field cannot be set.")
    if not _is_valid_summary(values["summary"]):
        abort_request(400, "The summary is not valid.")
    number = max((issue.number for issue in site.issues.values() if issue.project == project.key), default=0) + 1
    links = [_parse_link(operation["add"]) for operation in body.get("update", {}).get("issuelinks", ())]
    return site.add_issue(
        f"{project.key}-{number}",
        values["summary"],
        validate_text(values["description"]) if values.get("description") else None,
        labels=values.get("labels", []),
        links=links,
        reporter=get_current_user(),
        type=types.get(values["issuetype"]["id"]) or abort_request(400, "No such issue type."),
        parent=values.get("parent", {}).get("key") or values.get(EPIC_LINK_FIELD, ""),
    )


@routes.put("/issue/<key>")
def edit_issue(key: str) -> ResponseReturnValue:
    issue, changes = require_issue(key, "EDIT_ISSUES"), dict[str, Any]()
    for id, value in get_json_body().get("fields", {}).items():
        if id in ("description", CRITERIA_FIELD):
            changes["criteria" if id == CRITERIA_FIELD else id] = None if value is None else validate_text(value)
        elif id == "summary" and _is_valid_summary(value):
            changes[id] = value
        else:
            abort_request(400, f"The field {id} cannot be set to that.")
    for operation in get_json_body().get("update", {}).get("labels", ()):
        labels = [label for label in changes.get("labels", issue.labels) if label != operation.get("remove")]
        if " " in operation.get("add", ""):
            abort_request(400, "A label cannot hold spaces.")
        changes["labels"] = list(dict.fromkeys([*labels, operation["add"]])) if "add" in operation else labels
    site.edit_issue(issue.key, by=get_current_user(), **changes)
    return "", 204


@routes.delete("/issue/<key>")
def delete_issue(key: str) -> ResponseReturnValue:
    site.delete_issue(require_issue(key, "DELETE_ISSUES").key, by=get_current_user())
    return "", 204


@routes.post("/issueLink")
def create_link() -> ResponseReturnValue:
    body = get_json_body()
    source, target = (require_issue(body[side]["id"], "LINK_ISSUES") for side in ("inwardIssue", "outwardIssue"))
    link = (_require_link_type(body["type"]), target.key)
    site.edit_issue(source.key, by=get_current_user(), links=list(dict.fromkeys([*source.links, link])))
    return "", 201


@routes.get("/issue/<key>/remotelink")
def list_remote_links(key: str) -> ResponseReturnValue:
    links = []
    for number, url in enumerate(require_issue(key).remote_links, 1):
        link: Json = {"id": number, "object": {"url": url, "title": "Page"}}
        if "pageId=" in url:
            link["globalId"] = f"appId=practice-site&pageId={url.rpartition('pageId=')[2]}"
            link["application"] = {"type": "com.atlassian.confluence", "name": "Confluence"}
        links.append(link)
    return links


def _is_valid_summary(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) <= MAX_SUMMARY_LENGTH and "\n" not in value


def _require_link_type(reference: Json) -> str:
    """Return the outward relation of the link type with the id or name in `reference`."""
    matches = (name for name in LINK_TYPES if reference in ({"id": get_type_id(name)}, {"name": name.title()}))
    return next(matches, None) or abort_request(404, "No such link type.")


def _parse_link(link: Json) -> tuple[str, str]:
    outward = _require_link_type(link["type"])
    other = require_issue((link.get("outwardIssue") or link["inwardIssue"])["id"], "LINK_ISSUES")
    return outward if "outwardIssue" in link else LINK_TYPES[outward], other.key
