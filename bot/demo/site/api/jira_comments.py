"""Jira's comment routes."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from bot.demo.site.api.jira import paginate, require_issue, validate_text
from bot.demo.site.api.request_helpers import (
    abort_request,
    get_current_user,
    get_json_body,
    get_list_parameter,
    site,
)
from bot.demo.site.content import IssueComment, SiteIssue
from bot.demo.site.jira_json import (
    serialize_comment,
)

routes = Blueprint("jira_comments", __name__)


@routes.get("/issue/<key>/comment")
def list_comments(key: str) -> ResponseReturnValue:
    issue, expanded = require_issue(key), "properties" in get_list_parameter("expand")
    return paginate(issue.comments, "comments", lambda comment: serialize_comment(site, issue, comment, expanded))


@routes.post("/issue/<key>/comment")
def add_comment(key: str) -> ResponseReturnValue:
    issue = require_issue(key, "ADD_COMMENTS")
    body, restricted = validate_text(get_json_body().get("body") or None), "visibility" in get_json_body()
    site.add_comment(issue.key, body, by=get_current_user(), restricted=restricted, internal=_is_marked_internal())
    return serialize_comment(site, issue, issue.comments[-1]), 201


@routes.put("/issue/<key>/comment/<id>")
def edit_comment(key: str, id: str) -> ResponseReturnValue:
    issue = require_issue(key, "EDIT_OWN_COMMENTS")
    comment, body = _require_authored_comment(issue, id), validate_text(get_json_body().get("body") or None)
    comment.internal |= _is_marked_internal()
    site.edit_comment(issue.key, id, body)
    return serialize_comment(site, issue, comment)


@routes.delete("/issue/<key>/comment/<id>")
def delete_comment(key: str, id: str) -> ResponseReturnValue:
    issue = require_issue(key, "DELETE_OWN_COMMENTS")
    site.delete_comment(issue.key, _require_authored_comment(issue, id).id)
    return "", 204


def _require_authored_comment(issue: SiteIssue, id: str) -> IssueComment:
    comment = next((comment for comment in issue.comments if comment.id == id), None) or abort_request(
        404, "No such comment."
    )
    if comment.author != get_current_user():
        abort_request(400, "You may change only your own comments.")
    return comment


def _is_marked_internal() -> bool:
    return {"key": "sd.public.comment", "value": {"internal": True}} in get_json_body().get("properties", ())
