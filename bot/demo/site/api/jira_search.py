"""Jira's search routes."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.demo.site.api import queries
from bot.demo.site.api.jira import paginate
from bot.demo.site.api.request_helpers import (
    abort_request,
    get_current_user,
    get_list_parameter,
    get_page_size,
    site,
)
from bot.demo.site.content import SiteIssue, SiteProject
from bot.demo.site.jira_json import (
    get_type_id,
    serialize_issue,
)

cloud_routes = Blueprint("jira_cloud_search", __name__)
datacenter_routes = Blueprint("jira_datacenter_search", __name__)

_JQL_FIELDS: dict[str, Callable[[SiteIssue], Iterable[str]]] = {
    "project": lambda issue: _list_project_names(site.projects[issue.project]),
    "key": lambda issue: [issue.key],
    "id": lambda issue: [issue.id],
    "labels": lambda issue: issue.labels,
    "fixversion": lambda issue: issue.fix_versions,
    "sprint": lambda issue: issue.sprints,
    "parent": lambda issue: [issue.parent],
    "issuetype": lambda issue: [issue.type, get_type_id(issue.type)],
    "status": lambda issue: [issue.status],
    "statuscategory": lambda issue: ["Done" if issue.done else "To Do"],
}
_SORT_KEYS: dict[str, Callable[[SiteIssue], Any]] = {
    "key": lambda issue: (issue.project, issue.number),
    "created": lambda issue: int(issue.id),
    "updated": lambda issue: issue.updated,
}


@cloud_routes.route("/search", methods=["GET", "POST"])
def reject_removed_search() -> ResponseReturnValue:
    abort_request(410, "This search has been removed; use /search/jql.")


@cloud_routes.get("/search/jql")
def search_by_token() -> ResponseReturnValue:
    start = int(request.args.get("nextPageToken", "t0")[1:])
    matches, end = _run_requested_search(start), start + get_page_size("maxResults")
    field_ids = set(get_list_parameter("fields") or ["id"])
    response = {
        "issues": [serialize_issue(site, issue, field_ids) for issue in matches[start:end]],
        "isLast": end >= len(matches),
    }
    return response if response["isLast"] else response | {"nextPageToken": f"t{end}"}


@datacenter_routes.get("/search")
def search_by_offset() -> ResponseReturnValue:
    matches = _run_requested_search(request.args.get("startAt", 0, type=int))
    field_ids = set(get_list_parameter("fields")) or None
    return paginate(matches, "issues", lambda issue: serialize_issue(site, issue, field_ids))


def search_issues(jql: str, user: str) -> list[SiteIssue]:
    conditions, order, descending = queries.split_order_by(jql)
    clauses = queries.parse_query(conditions)
    projects = [
        project for project in site.projects.values() if site.has_permission(user, project.key, "BROWSE_PROJECTS")
    ]
    browsable = {name.casefold() for project in projects for name in _list_project_names(project)}
    if any(clause.field == "project" and not clause.values <= browsable for clause in clauses):
        abort_request(400, "That project does not exist.")
    for clause in (clause for clause in clauses if clause.field == "issuetype"):
        valid_values = {value for name in site.list_issue_types() for value in (name.casefold(), get_type_id(name))}
        if not clause.values <= valid_values:
            abort_request(400, "That issue type does not exist.")
    matches = queries.filter_items(site.issues.values(), clauses, _JQL_FIELDS, {"updated": lambda issue: issue.updated})
    return sorted(filter(partial(site.can_browse, user), matches), key=_SORT_KEYS[order], reverse=descending)


def _run_requested_search(start: int) -> list[SiteIssue]:
    jql = request.args.get("jql", "")
    return site.get_cached_listing(
        ("jql", jql, get_current_user()), start > 0, lambda: search_issues(jql, get_current_user())
    )


def _list_project_names(project: SiteProject) -> list[str]:
    return [project.id, project.key, *project.former_keys]
