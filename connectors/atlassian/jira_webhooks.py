"""Registers the bot's webhook in Jira."""

from collections.abc import Iterable

from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import quote_path_segment, quote_query_literal
from connectors.atlassian.jira import Jira
from connectors.atlassian.transport import Json, Transport

WEBHOOK_EVENTS = (
    "jira:issue_created",
    "jira:issue_updated",
    "jira:issue_deleted",
    "comment_created",
    "comment_updated",
)


def register_jira_webhook(jira: Jira, url: str, secret: str, projects: Iterable[str]) -> None:
    """Create or replace the webhook for `url`. Requires an administrator's token."""
    jql = f"project in ({', '.join(map(quote_query_literal, projects))})"
    hook: Json = {"name": "Storytrace", "url": url, "events": list(WEBHOOK_EVENTS)}
    if not jira.cloud:
        options = {"active": True, "configuration": {"FILTERS": jql, "EXCLUDE_BODY": "false", "SECRET": secret}}
        try:
            return _save_webhook(jira.transport, "rest/jira-webhook/1.0/webhooks", hook | options)
        except SiteRefusedError as error:
            if error.status != 404:  # before version 10, Data Center has Cloud's route
                raise
    hook |= {"filters": {"issue-related-events-section": jql}, "excludeBody": False, "secret": secret}
    return _save_webhook(jira.transport, "rest/webhooks/1.0/webhook", hook)


def _save_webhook(http: Transport, path: str, hook: Json) -> None:
    for existing in http.get_list(path):
        if existing.get("url") == hook["url"]:
            id = str(existing.get("id") or existing["self"].rpartition("/")[2])
            return http.write("PUT", f"{path}/{quote_path_segment(id)}", hook)
    return http.write("POST", path, hook)
