"""Confluence Data Center's REST routes. Expandable fields are returned only if `expand` lists them."""

from datetime import datetime

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.demo.site.api import confluence
from bot.demo.site.api.confluence import paginate, require_page
from bot.demo.site.api.request_helpers import abort_request, get_current_user, get_json_body, get_list_parameter, site
from bot.demo.site.content import Json, PageComment, SiteFile, SitePage, SiteSpace

routes = Blueprint("confluence_datacenter", __name__)


@routes.get("/space")
def list_spaces() -> ResponseReturnValue:
    keys, ids = get_list_parameter("spaceKey"), get_list_parameter("spaceId")
    matches = [
        space for space in site.spaces.values() if (not keys or space.key in keys) and (not ids or space.id in ids)
    ]
    return paginate(
        lambda: [space for space in matches if site.can_view_space(get_current_user(), space)],
        _serialize_space,
        by_cursor=False,
    )


@routes.get("/content")
@routes.get("/content/scan")
def list_pages() -> ResponseReturnValue:
    return paginate(
        lambda: confluence.list_readable_pages(
            get_list_parameter("ids"), get_list_parameter("spaceKey"), get_list_parameter("status") or ["current"]
        ),
        lambda page: _serialize_page(page, page.version),
        by_cursor=request.path.endswith("/scan"),
    )


@routes.get("/content/<id>")
def get_content(id: str) -> ResponseReturnValue:
    if id in site.footer_comments:
        return _serialize_comment(confluence.require_comment(id))
    page = require_page(id, statuses=["current"])
    number = confluence.get_requested_version(page)
    if (number < page.version) != (request.args.get("status") == "historical"):
        abort_request(404, "No content with that version and status.")
    return _serialize_page(page, number)


@routes.get("/content/<id>/child/attachment")
def list_attachments(id: str) -> ResponseReturnValue:
    return paginate(lambda: require_page(id).attachments, _serialize_attachment, by_cursor=False)


@routes.get("/content/<id>/child/comment")
def list_comments(id: str) -> ResponseReturnValue:
    page_comments = [
        comment for comment in require_page(id).comments if not comment.reply_to or request.args.get("depth") == "all"
    ]
    return paginate(lambda: page_comments, _serialize_comment, by_cursor=False)


@routes.post("/content")
def create_content() -> ResponseReturnValue:
    body = get_json_body()
    storage = body.get("body", {}).get("storage")
    if body.get("type") == "comment":
        return _serialize_comment(confluence.create_comment(body.get("container", {}).get("id", ""), storage))
    if body.get("type") != "page":
        abort_request(400, "Only pages and comments can be created here.")
    parent_id = body["ancestors"][-1]["id"] if body.get("ancestors") else None
    page = confluence.create_page(site.find_space(body["space"]["key"]), parent_id, storage)
    return _serialize_page(page, page.version)


@routes.put("/content/<id>")
def edit_content(id: str) -> ResponseReturnValue:
    storage = get_json_body().get("body", {}).get("storage")
    if get_json_body().get("type") == "comment":
        return _serialize_comment(confluence.update_comment(id, storage))
    page = confluence.update_page(id, storage)
    return _serialize_page(page, page.version)


@routes.delete("/content/<id>")
def delete_content(id: str) -> ResponseReturnValue:
    if id in site.pages:
        site.trash_page(require_page(id).id, by=get_current_user())
    else:
        site.delete_page_comment(confluence.require_authored_comment(id).id)
    return "", 204


def _select_expansions(**parts: object) -> Json:
    requested = {name.partition(".")[0] for name in get_list_parameter("expand")}
    return {name: part for name, part in parts.items() if name in requested}


def _serialize_space(space: SiteSpace) -> Json:
    return {"id": int(space.id), "key": space.key, "name": space.name, "type": "global"}


def _serialize_version(number: int, author: str, timestamp: datetime) -> Json:
    return {"number": number, "by": confluence.serialize_user(author), "when": confluence.format_timestamp(timestamp)}


def _serialize_body(storage: str) -> Json:
    return {"storage": {"representation": "storage", "value": storage}}


def _serialize_page(page: SitePage, number: int) -> Json:
    version = page.versions[number - 1]
    status = page.status if number == page.version else "historical"
    return {"id": page.id, "type": "page", "status": status, "title": version.title} | _select_expansions(
        space=_serialize_space(site.spaces[page.space]),
        version=_serialize_version(number, version.author, version.created),
        body=_serialize_body(version.storage),
        ancestors=[
            {"id": ancestor.id, "type": "page", "title": ancestor.title} for ancestor in site.get_ancestors(page)
        ],
    )


def _serialize_attachment(file: SiteFile) -> Json:
    base_fields = {"id": file.id, "type": "attachment", "title": file.name, "extensions": {"fileSize": len(file.data)}}
    return base_fields | _select_expansions(
        version=_serialize_version(len(file.versions), file.versions[-1].author, file.versions[-1].created)
    )


def _serialize_comment(comment: PageComment) -> Json:
    version = _serialize_version(comment.version, comment.author, comment.updated)
    base_fields = {"id": comment.id, "type": "comment", "status": "current"}
    return base_fields | _select_expansions(version=version, body=_serialize_body(comment.body))
