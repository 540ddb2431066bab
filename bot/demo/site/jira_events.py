"""Builds Jira webhook payloads. Rich text is wiki markup on both editions."""

from typing import Any

from bot.demo.site.content import IssueComment, Json, SiteIssue
from bot.demo.site.jira_json import (
    CRITERIA_FIELD,
    FIELD_NAMES,
    POINTS_FIELD,
    STEPS_FIELD,
    convert_to_wiki,
    serialize_comment,
    serialize_issue,
    serialize_user,
)
from bot.demo.site.jira_store import JiraStore

_FIELD_IDS = {
    "criteria": CRITERIA_FIELD,
    "points": POINTS_FIELD,
    "steps": STEPS_FIELD,
    "type": "issuetype",
    "visible_to": "security",
}
FieldChanges = dict[str, tuple[Any, Any]]


def emit_issue_event(
    site: JiraStore, action: str, issue: SiteIssue, by: str, changes: FieldChanges | None = None
) -> None:
    if site.webhooks.enabled:
        payload = _build_issue_payload(site, action, issue, by)
        if changes:
            items = [_serialize_change(site, name, *values) for name, values in changes.items()]
            payload["changelog"] = {"id": site.generate_id(), "items": items}
        site.webhooks.enqueue_signed_event("jira", payload)


def emit_comment_event(site: JiraStore, action: str, issue: SiteIssue, comment: IssueComment) -> None:
    if not site.webhooks.enabled:
        return
    serialized = serialize_comment(site, issue, comment) | {"body": convert_to_wiki(comment.body)}
    payload = _build_envelope(site, f"comment_{action}") | {"comment": serialized}
    if site.cloud:
        payload["issue"] = serialize_issue(site, issue, {"summary", "issuetype", "project", "assignee", "status"})
    site.webhooks.enqueue_signed_event("jira", payload)
    if not site.cloud:
        event_names = {
            "created": "issue_commented",
            "updated": "issue_comment_edited",
            "deleted": "issue_comment_deleted",
        }
        update_payload = _build_issue_payload(site, "updated", issue, comment.author)
        site.webhooks.enqueue_signed_event(
            "jira", update_payload | {"issue_event_type_name": event_names[action], "comment": serialized}
        )


def serialize_changelog(site: JiraStore, issue: SiteIssue) -> Json:
    """Return the value of `expand=changelog`, without the fields' old and new values."""
    histories = [
        {"id": str(number), "author": serialize_user(site, author), "created": time.isoformat(timespec="milliseconds")}
        | {"items": [_serialize_field(site, name) for name in names]}
        for number, (author, time, names) in enumerate(issue.changelog, 1)
    ]
    return {"startAt": 0, "maxResults": len(histories), "total": len(histories), "histories": histories}


def _build_envelope(site: JiraStore, event: str) -> Json:
    return {"timestamp": int(site.now().timestamp() * 1000), "webhookEvent": event}


def _build_issue_payload(site: JiraStore, action: str, issue: SiteIssue, by: str) -> Json:
    serialized = serialize_issue(site, issue)
    serialized["fields"] |= {
        "description": convert_to_wiki(issue.description),
        CRITERIA_FIELD: convert_to_wiki(issue.criteria),
    }
    details = {"issue_event_type_name": f"issue_{action}", "user": serialize_user(site, by), "issue": serialized}
    return _build_envelope(site, f"jira:issue_{action}") | details


def _serialize_field(site: JiraStore, name: str) -> Json:
    id = _FIELD_IDS.get(name, name)
    item = {"field": FIELD_NAMES.get(id, id), "fieldtype": "custom" if id in FIELD_NAMES else "jira"}
    return item | ({"fieldId": id} if site.cloud else {})


def _serialize_change(site: JiraStore, name: str, before: Any, after: Any) -> Json:
    texts = [
        convert_to_wiki(value) if name in ("description", "criteria") else _format_field_value(value)
        for value in (before, after)
    ]
    values = {"from": None, "fromString": texts[0], "to": None, "toString": texts[1]}
    return _serialize_field(site, name) | values


def _format_field_value(value: Any) -> str | None:
    if value is None:
        return None
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
