"""Serializes issues, comments and users in Jira's JSON format."""

import zlib
from datetime import datetime, timedelta, timezone
from urllib.parse import quote

from bot.demo.site.content import IssueComment, Json, SiteFile, SiteIssue, SiteProject
from bot.demo.site.jira_store import LINK_TYPES, JiraStore
from bot.demo.site.nesting import convert_nested_adf_to_wiki
from bot.demo.site.translation import translate_name
from config.errors import InputError
from connectors.markup.body import Body, read_body
from connectors.markup.render import document_to_wiki

CRITERIA_FIELD, POINTS_FIELD, EPIC_LINK_FIELD, STEPS_FIELD = (
    f"customfield_{number}" for number in range(10_101, 10_105)
)
FIELD_NAMES = {
    CRITERIA_FIELD: "Acceptance Criteria",
    POINTS_FIELD: "Story Points",
    EPIC_LINK_FIELD: "Epic Link",
    STEPS_FIELD: "Manual Test Steps",
}


_TIME_ZONE = timezone(timedelta(hours=-8))  # exposes clients that assume UTC


def format_timestamp(time: datetime) -> str:
    return time.astimezone(_TIME_ZONE).isoformat(timespec="milliseconds").removesuffix(":00") + "00"


def convert_to_wiki(body: Body) -> str | None:
    if body is None or isinstance(body, str):
        return body
    try:
        return document_to_wiki(read_body(body))
    except InputError:
        return convert_nested_adf_to_wiki(body)


def serialize_user(site: JiraStore, user: str) -> Json:
    id = site.get_account_id(user)
    identity = {"accountId": id} if site.cloud else {"key": id, "name": user}
    return identity | {"displayName": site.get_display_name(user), "active": True, "timeZone": "America/Los_Angeles"}


def serialize_project(project: SiteProject) -> Json:
    kind = "service_desk" if project.service_desk else "software"
    return {"id": project.id, "key": project.key, "name": project.name, "projectTypeKey": kind}


def get_type_id(name: str) -> str:
    return str(zlib.crc32(name.encode()))


def serialize_issue_type(site: JiraStore, name: str) -> Json:
    return {"id": get_type_id(name), "name": translate_name(site, name), "subtask": _is_subtask(name)}


def serialize_attachment(site: JiraStore, file: SiteFile) -> Json:
    return {
        "id": file.id,
        "filename": file.name,
        "size": len(file.data),
        "author": serialize_user(site, file.versions[0].author),
        "content": f"{site.url}{site.jira_path}/secure/attachment/{file.id}/{quote(file.name)}",
    }


def serialize_comment(site: JiraStore, issue: SiteIssue, comment: IssueComment, with_properties: bool = False) -> Json:
    serialized: Json = {
        "self": f"{_get_issue_api_url(site, issue)}/comment/{comment.id}",
        "id": comment.id,
        "author": serialize_user(site, comment.author),
        "updateAuthor": serialize_user(site, comment.author),
        "body": comment.body,
        "created": format_timestamp(comment.created),
        "updated": format_timestamp(comment.updated),
    }
    if comment.restricted:
        serialized["visibility"] = {"type": "role", "value": "Developers"}
    if site.cloud:
        serialized["jsdPublic"] = not comment.internal
    if with_properties:
        serialized["properties"] = (
            [{"key": "sd.public.comment", "value": {"internal": True}}] if comment.internal else []
        )
    return serialized


def serialize_issue(site: JiraStore, issue: SiteIssue, field_ids: set[str] | None = None) -> Json:
    identifiers = {"id": issue.id, "key": issue.key, "self": _get_issue_api_url(site, issue)}
    if field_ids == {"id"}:
        return {"id": issue.id} if site.cloud else identifiers
    fields = _serialize_summary_fields(site, issue) | {
        "description": issue.description,
        "project": serialize_project(site.projects[issue.project]),
        "reporter": serialize_user(site, issue.reporter),
        "assignee": serialize_user(site, issue.assignee) if issue.assignee else None,
        "labels": issue.labels,
        "updated": format_timestamp(issue.updated),
        "security": None if issue.visible_to is None else {"id": "10000", "name": "Confidential"},
        "attachment": [serialize_attachment(site, file) for file in issue.attachments],
        "issuelinks": [_serialize_link(site, relation, other) for relation, other in site.get_links(issue)],
        CRITERIA_FIELD: issue.criteria,
        POINTS_FIELD: issue.points,
    }
    if not site.cloud:
        fields |= {EPIC_LINK_FIELD: None if _is_subtask(issue.type) else issue.parent or None, STEPS_FIELD: issue.steps}
    if issue.parent in site.issues and (site.cloud or _is_subtask(issue.type)):
        fields["parent"] = _serialize_issue_summary(site, site.issues[issue.parent])
    return identifiers | {
        "fields": {name: value for name, value in fields.items() if field_ids is None or name in field_ids}
    }


def _get_issue_api_url(site: JiraStore, issue: SiteIssue) -> str:
    return f"{site.url}{site.jira_path}/rest/api/2/issue/{issue.id}"


def _is_subtask(type_name: str) -> bool:
    return type_name.casefold() in ("sub-task", "subtask")


def _serialize_summary_fields(site: JiraStore, issue: SiteIssue) -> Json:
    category = "done" if issue.done else "new" if issue.status == "To Do" else "indeterminate"
    return {
        "summary": issue.summary,
        "issuetype": serialize_issue_type(site, issue.type),
        "status": {"name": translate_name(site, issue.status), "statusCategory": {"key": category}},
    }


def _serialize_issue_summary(site: JiraStore, issue: SiteIssue) -> Json:
    return {"id": issue.id, "key": issue.key, "fields": _serialize_summary_fields(site, issue)}


def _serialize_link(site: JiraStore, relation: str, other: SiteIssue) -> Json:
    outward, inward = next((pair for pair in LINK_TYPES.items() if relation in pair), (relation, relation))
    direction_key = "outwardIssue" if relation == outward else "inwardIssue"
    type_id = get_type_id(outward)
    if site.cloud:  # Data Center has no translations for link types
        outward, inward = translate_name(site, outward), translate_name(site, inward)
    return {
        "type": {"id": type_id, "name": outward.title(), "outward": outward, "inward": inward},
        direction_key: _serialize_issue_summary(site, other),
    }
