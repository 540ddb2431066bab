"""Attachment routes of Jira and Confluence. Cloud redirects downloads to its media store."""

import secrets
from io import BytesIO

from flask import Blueprint, abort, current_app, redirect, request, send_file
from flask.typing import ResponseReturnValue

from bot.demo.site.api.confluence import require_page
from bot.demo.site.api.jira import require_issue
from bot.demo.site.api.request_helpers import abort_request, get_current_user, site
from bot.demo.site.content import SiteFile, SiteIssue
from bot.demo.site.jira_json import serialize_attachment

cloud_routes = Blueprint("cloud_files", __name__)
datacenter_routes = Blueprint("datacenter_files", __name__)


@cloud_routes.get("/rest/api/3/attachment/content/<id>")
def redirect_to_issue_file(id: str) -> ResponseReturnValue:
    return _redirect_to_media_store(_require_issue_attachment(id)[1], 303)


@cloud_routes.get("/wiki/rest/api/content/<page_id>/child/attachment/att<id>/download")
def redirect_to_page_file(page_id: str, id: str) -> ResponseReturnValue:
    files = {file.id: file for file in require_page(page_id).attachments}
    return _redirect_to_media_store(files.get(id) or abort_request(404, "No such attachment."), 302)


@cloud_routes.get("/media/<token>")
def download_media(token: str) -> ResponseReturnValue:
    name, data = current_app.extensions.get("media", {}).pop(token, None) or abort(404)
    return send_attachment(name, data)


@datacenter_routes.get("/jira/secure/attachment/<id>/<path:name>")
def download_issue_file(id: str, name: str) -> ResponseReturnValue:
    return send_attachment(name, _require_issue_attachment(id)[1].data)


@datacenter_routes.get("/confluence/download/attachments/<page_id>/<path:name>")
def download_page_file(page_id: str, name: str) -> ResponseReturnValue:
    files = {file.name: file for file in require_page(page_id).attachments}
    return send_attachment(name, _read_requested_version(files.get(name) or abort_request(404, "No such attachment.")))


@cloud_routes.post("/rest/api/3/issue/<key>/attachments")
@datacenter_routes.post("/jira/rest/api/2/issue/<key>/attachments")
def upload_issue_file(key: str) -> ResponseReturnValue:
    issue = require_issue(key, "CREATE_ATTACHMENTS")
    if request.headers.get("X-Atlassian-Token") != "no-check":
        abort_request(403, "XSRF check failed.")
    upload = request.files.get("file") or abort_request(400, "The part must be called file.")
    file = site.attach_to_issue(issue.key, upload.filename or "", upload.read(), by=get_current_user())
    return [serialize_attachment(site, file)]


@cloud_routes.delete("/rest/api/3/attachment/<id>")
@datacenter_routes.delete("/jira/rest/api/2/attachment/<id>")
def delete_issue_file(id: str) -> ResponseReturnValue:
    issue, file = _require_issue_attachment(id, "DELETE_OWN_ATTACHMENTS")
    if file.versions[0].author != get_current_user():
        abort_request(403, "You may delete only your own attachments.")
    site.detach_from_issue(issue.key, file, by=get_current_user())
    return "", 204


def _require_issue_attachment(id: str, permission: str = "BROWSE_PROJECTS") -> tuple[SiteIssue, SiteFile]:
    matches = ((issue, file) for issue in site.issues.values() for file in issue.attachments if file.id == id)
    issue, file = next(matches, None) or abort_request(404, "No such attachment.")
    return require_issue(issue.key, permission), file


def _read_requested_version(file: SiteFile) -> bytes:
    number = request.args.get("version", len(file.versions), type=int)
    if not 1 <= number <= len(file.versions):
        abort_request(404, "No such version.")
    return file.versions[number - 1].data


def _redirect_to_media_store(file: SiteFile, status: int) -> ResponseReturnValue:
    token = secrets.token_urlsafe()
    current_app.extensions.setdefault("media", {})[token] = (file.name, _read_requested_version(file))
    return redirect(f"{site.url}/media/{token}", status)


def send_attachment(name: str, data: bytes) -> ResponseReturnValue:
    return send_file(BytesIO(data), "application/octet-stream", as_attachment=True, download_name=name)
