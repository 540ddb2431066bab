"""Confluence Cloud's REST v2 routes."""

from datetime import datetime

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from bot.demo.site.api import confluence
from bot.demo.site.api.confluence import paginate, require_comment, require_page
from bot.demo.site.api.request_helpers import get_current_user, get_json_body, get_list_parameter, get_page_size, site
from bot.demo.site.content import Json, PageComment, SiteFile, SitePage, SiteSpace

routes = Blueprint("confluence_cloud", __name__)


@routes.get("/spaces")
def list_spaces() -> ResponseReturnValue:
    keys, ids = get_list_parameter("keys"), get_list_parameter("ids")
    matches = [
        space
        for space in _list_visible_spaces()
        if (not keys or space.api_key in keys) and (not ids or space.id in ids)
    ]
    return paginate(lambda: matches, _serialize_space, by_cursor=True)


@routes.get("/folders/<id>")
def get_folder(id: str) -> ResponseReturnValue:
    folder = require_page(id, "folder")
    return {"id": folder.id, "type": "folder", "status": folder.status, "title": folder.title}


@routes.post("/folders")
def create_folder() -> ResponseReturnValue:
    body = get_json_body()
    space = confluence.require_space(_find_space(body["spaceId"]))
    return get_folder(site.add_folder(space.key, body["title"], parent=body.get("parentId")))


@routes.post("/pages")
def create_page() -> ResponseReturnValue:
    body = get_json_body()
    page = confluence.create_page(_find_space(body["spaceId"]), body.get("parentId"), body.get("body"))
    return _serialize_page(page, page.version)


@routes.put("/pages/<id>")
def edit_page(id: str) -> ResponseReturnValue:
    page = confluence.update_page(id, get_json_body().get("body"))
    return _serialize_page(page, page.version)


@routes.delete("/<any(pages, folders):kind>/<id>")
def trash_content(kind: str, id: str) -> ResponseReturnValue:
    site.trash_page(require_page(id, kind.removesuffix("s")).id, by=get_current_user())
    return "", 204


@routes.get("/pages")
def list_pages() -> ResponseReturnValue:
    keys = {space.id: space.key for space in site.spaces.values()}
    space_keys = [keys.get(id, "") for id in get_list_parameter("space-id")]
    statuses = get_list_parameter("status") or ["current", "archived"]
    return paginate(
        lambda: confluence.list_readable_pages(get_list_parameter("id"), space_keys, statuses),
        lambda page: _serialize_page(page, page.version),
        by_cursor=True,
    )


@routes.get("/pages/<id>")
def get_page(id: str) -> ResponseReturnValue:
    page = require_page(id, statuses=("current", "archived", "trashed"))
    return _serialize_page(page, confluence.get_requested_version(page))


@routes.get("/<any(pages, folders):kind>/<id>/ancestors")
def list_ancestors(kind: str, id: str) -> ResponseReturnValue:
    chain = site.get_ancestors(require_page(id, kind.removesuffix("s")))
    nearest = chain[-get_page_size("limit") :]
    links = {"next": f"/wiki/api/v2/{nearest[0].type}s/{nearest[0].id}/ancestors"} if nearest != chain else {}
    return {"results": [{"id": ancestor.id, "type": ancestor.type} for ancestor in nearest], "_links": links}


@routes.get("/pages/<id>/attachments")
def list_attachments(id: str) -> ResponseReturnValue:
    return paginate(lambda: require_page(id).attachments, _serialize_attachment, by_cursor=True)


@routes.get("/pages/<id>/footer-comments")
def list_comments(id: str) -> ResponseReturnValue:
    return paginate(
        lambda: [comment for comment in require_page(id).comments if not comment.reply_to],
        _serialize_comment,
        by_cursor=True,
    )


@routes.get("/footer-comments/<id>/children")
def list_replies(id: str) -> ResponseReturnValue:
    page_comments = site.pages[require_comment(id).page_id].comments
    return paginate(
        lambda: [comment for comment in page_comments if comment.reply_to == id],
        _serialize_comment,
        by_cursor=True,
    )


@routes.post("/footer-comments")
def add_comment() -> ResponseReturnValue:
    body = get_json_body()
    return _serialize_comment(confluence.create_comment(body.get("pageId", ""), body.get("body"))), 201


@routes.get("/footer-comments/<id>")
def get_comment(id: str) -> ResponseReturnValue:
    return _serialize_comment(require_comment(id))


@routes.put("/footer-comments/<id>")
def edit_comment(id: str) -> ResponseReturnValue:
    return _serialize_comment(confluence.update_comment(id, get_json_body().get("body")))


@routes.delete("/footer-comments/<id>")
def delete_comment(id: str) -> ResponseReturnValue:
    site.delete_page_comment(confluence.require_authored_comment(id).id)
    return "", 204


def _find_space(id: str) -> SiteSpace | None:
    return next((space for space in site.spaces.values() if space.id == id), None)


def _list_visible_spaces() -> list[SiteSpace]:
    return [space for space in site.spaces.values() if site.can_view_space(get_current_user(), space)]


def _serialize_space(space: SiteSpace) -> Json:
    keys = {"key": space.api_key, "currentActiveAlias": space.key}
    return keys | {"id": space.id, "name": space.name, "type": "global", "status": "current"}


def _serialize_version(number: int, author: str, timestamp: datetime) -> Json:
    return {
        "number": number,
        "authorId": site.get_account_id(author),
        "createdAt": confluence.format_timestamp(timestamp),
    }


def _serialize_body(storage: str) -> Json:
    is_requested = request.args.get("body-format") == "storage"
    return {"storage": {"representation": "storage", "value": storage}} if is_requested else {}


def _serialize_page(page: SitePage, number: int) -> Json:
    version = page.versions[number - 1]
    parent = {"parentId": page.parent, "parentType": site.pages[page.parent].type} if page.parent else {}
    return parent | {
        "id": page.id,
        "status": page.status if number == page.version else "historical",
        "title": version.title,
        "spaceId": site.spaces[page.space].id,
        "version": _serialize_version(number, version.author, version.created),
        "body": _serialize_body(version.storage),
    }


def _serialize_attachment(file: SiteFile) -> Json:
    version = _serialize_version(len(file.versions), file.versions[-1].author, file.versions[-1].created)
    return {
        "id": f"att{file.id}",
        "status": "current",
        "title": file.name,
        "fileSize": len(file.data),
        "version": version,
    }


def _serialize_comment(comment: PageComment) -> Json:
    owner = {"parentCommentId": comment.reply_to} if comment.reply_to else {"pageId": comment.page_id}
    version = _serialize_version(comment.version, comment.author, comment.updated)
    return owner | {"id": comment.id, "status": "current", "version": version, "body": _serialize_body(comment.body)}
