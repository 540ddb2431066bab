"""Routes and validation shared by Confluence Cloud and Data Center."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from html.entities import name2codepoint
from typing import Any, NamedTuple
from urllib.parse import urlencode

from flask import Blueprint, request
from flask.typing import ResponseReturnValue
from lxml import etree

from bot.demo.site.api import queries
from bot.demo.site.api.request_helpers import (
    abort_request,
    get_current_user,
    get_json_body,
    get_list_parameter,
    get_page_size,
    site,
    validate_length,
)
from bot.demo.site.content import Json, PageComment, SitePage, SiteSpace

routes = Blueprint("confluence", __name__)

_ENTITIES = "".join(f'<!ENTITY {name} "x">' for name in name2codepoint if name not in ("amp", "lt", "gt", "quot"))


class CqlMatch(NamedTuple):
    id: str
    type: str
    page: SitePage
    modified: datetime


_CQL_FIELDS: dict[str, Callable[[CqlMatch], Iterable[str]]] = {
    "space": lambda match: [site.spaces[match.page.space].api_key],
    "type": lambda match: [match.type],
    "id": lambda match: [match.id],
}


@routes.get("/user/current")
def get_own_user() -> ResponseReturnValue:
    return serialize_user(get_current_user())


@routes.get("/user")
def get_user() -> ResponseReturnValue:
    return serialize_user(
        site.find_user_by_id(request.args.get("accountId", "")) or abort_request(404, "No such user.")
    )


@routes.get("/content/<id>/restriction/byOperation/read")
def get_restriction(id: str) -> ResponseReturnValue:
    """Return the direct view restrictions, without inherited ones."""
    return _serialize_restriction(require_page(id, kind=None))


@routes.put("/content/<id>/restriction")
def replace_restriction(id: str) -> ResponseReturnValue:
    page = require_page(id, kind=None)
    restrictions = (entry["restrictions"] for entry in request.get_json() if entry["operation"] == "read")
    users = [
        site.find_user_by_id(user.get("accountId" if site.cloud else "userKey", ""))
        or abort_request(400, "No such user.")
        for restriction in restrictions
        for user in restriction.get("user", ())
    ]
    if users and get_current_user() not in users:
        abort_request(400, "A restriction must include the user who sets it.")
    site.restrict_page(id, users or None, by=get_current_user())
    response = {"results": [_serialize_restriction(page)], "start": 0, "limit": 200, "size": 1, "_links": {}}
    return response | ({"restrictionsHash": site.generate_id()} if site.cloud else {})


@routes.get("/content/search")
def search_content() -> ResponseReturnValue:
    clauses = queries.parse_query(request.args.get("cql", ""))
    if not site.cloud and any(clause.field == "type" and "folder" in clause.values for clause in clauses):
        abort_request(400, "Unsupported value for type: folder.")

    def find_matches() -> list[CqlMatch]:
        matches = queries.filter_items(
            _iterate_content(), clauses, _CQL_FIELDS, {"lastmodified": lambda match: match.modified}
        )
        return sorted(
            (match for match in matches if site.can_read_page(get_current_user(), match.page)),
            key=lambda match: int(match.id),
        )

    def serialize(match: CqlMatch) -> Json:
        content: Json = {"id": match.id, "type": match.type, "status": "current", "title": match.page.title}
        if "container" in get_list_parameter("expand"):
            space = {"id": int(site.spaces[match.page.space].id), "key": match.page.space, "type": "global"}
            content["container"] = space if match.id == match.page.id else {"id": match.page.id, "type": "page"}
        return content

    return paginate(find_matches, serialize, by_cursor=site.cloud)


def paginate(compute: Callable[[], Sequence[Any]], serialize: Callable[[Any], Json], *, by_cursor: bool) -> Json:
    """Return one page of `compute()`, which must be sorted by id. With `by_cursor`, `start` is ignored."""
    position_name = "cursor" if by_cursor else "start"
    query = {name: value for name, value in request.args.items() if name != position_name}
    position = request.args.get(position_name, 0, type=int)
    items = site.get_cached_listing(
        (request.path, str(query), get_current_user()), position > 0, lambda: list(compute())
    )
    start = bisect_right(items, position, key=lambda item: int(item.id)) if by_cursor else position
    size = get_page_size("limit")
    page_items = items[start : start + size]
    is_v2 = "/api/v2/" in request.path
    links = {"base": site.url + site.confluence_path}
    if start + size < len(items):
        path = request.path if is_v2 else request.path.removeprefix(site.confluence_path)
        links["next"] = f"{path}?{urlencode(query | {position_name: page_items[-1].id if by_cursor else start + size})}"
    counts = {} if is_v2 else {"limit": size, "size": len(page_items)}
    return {"results": [serialize(item) for item in page_items], "_links": links, **counts}


def serialize_user(user: str) -> Json:
    id = site.get_account_id(user)
    identity = {"accountId": id} if site.cloud else {"userKey": id, "username": user}
    return {"type": "known", "displayName": site.get_display_name(user), **identity}


def format_timestamp(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def require_page(id: str, kind: str | None = "page", statuses: Sequence[str] = ("current", "archived")) -> SitePage:
    page = site.pages.get(id)
    if not (
        page and kind in (None, page.type) and page.status in statuses and site.can_read_page(get_current_user(), page)
    ):
        abort_request(404, "The page does not exist, or you may not see it.")
    return page


def list_readable_pages(ids: list[str], spaces: list[str], statuses: list[str]) -> list[SitePage]:
    """Return the matching pages that the current user can read. Empty `ids` or `spaces` do not filter."""
    candidates = [site.pages[id] for id in sorted(site.pages.keys() & ids, key=int)] if ids else site.pages.values()
    user, can_read_page = get_current_user(), site.can_read_page
    filtered = (page for page in candidates if page.type == "page" and page.status in statuses)
    return [page for page in filtered if (not spaces or page.space in spaces) and can_read_page(user, page)]


def get_requested_version(page: SitePage) -> int:
    number = request.args.get("version", page.version, type=int)
    if not 1 <= number <= page.version:
        abort_request(404, "No such version.")
    return number


def create_page(space: SiteSpace | None, parent_id: str | None, body: Any) -> SitePage:
    title = get_json_body().get("title") or abort_request(400, "The title is missing.")
    space_key, parent_id = require_space(space).key, parent_id and require_page(parent_id, kind=None).id
    if any((page.space, page.title, page.status) == (space_key, title, "current") for page in site.pages.values()):
        abort_request(400, "The space has a page with that title.")
    return site.pages[site.add_page(space_key, title, validate_storage(body), parent=parent_id, by=get_current_user())]


def update_page(id: str, body: Any) -> SitePage:
    page = require_page(id, statuses=["current"])
    _require_next_version(page.version)
    site.edit_page(id, validate_storage(body), title=get_json_body().get("title"), by=get_current_user())
    return page


def require_space(space: SiteSpace | None) -> SiteSpace:
    if space is None or not site.can_view_space(get_current_user(), space):
        abort_request(404, "The space does not exist, or you may not see it.")
    return space


def require_comment(id: str) -> PageComment:
    comment = site.footer_comments.get(id) or abort_request(404, "No such comment.")
    require_page(comment.page_id)
    return comment


def require_authored_comment(id: str) -> PageComment:
    comment = require_comment(id)
    if comment.author != get_current_user():
        abort_request(404, "You may change only your own comments.")
    return comment


def create_comment(page_id: str, body: Any) -> PageComment:
    page, storage = require_page(page_id), validate_storage(body)
    return site.footer_comments[site.comment_on_page(page.id, storage, by=get_current_user())]


def update_comment(id: str, body: Any) -> PageComment:
    comment = require_authored_comment(id)
    _require_next_version(comment.version)
    site.edit_page_comment(id, validate_storage(body))
    return comment


def validate_storage(body: Any) -> str:
    if not (isinstance(body, dict) and body.get("representation") == "storage" and isinstance(body.get("value"), str)):
        abort_request(400, "The body must be in storage format.")
    storage: str = body["value"]
    validate_length(storage)
    try:
        etree.fromstring(f'<!DOCTYPE r [{_ENTITIES}]><r xmlns:ac="ac" xmlns:ri="ri">{storage}</r>')
    except (etree.XMLSyntaxError, ValueError):
        abort_request(400, "The body is not well-formed XHTML.")
    return storage


def _require_next_version(current_number: int) -> None:
    if get_json_body().get("version", {}).get("number") != current_number + 1:
        abort_request(400, "The version must go up by one.")


def _serialize_restriction(page: SitePage) -> Json:
    subjects = {"user": [serialize_user(user) for user in page.readers or ()], "group": []}
    restrictions = {
        kind: {"results": entries, "start": 0, "limit": 200, "size": len(entries)}
        for kind, entries in subjects.items()
        if f"restrictions.{kind}" in get_list_parameter("expand")
    }
    return {"operation": "read", "restrictions": restrictions, "_expandable": {}, "_links": {}}


def _iterate_content() -> Iterable[CqlMatch]:
    for page in site.pages.values():
        if page.status == "current":
            yield CqlMatch(page.id, page.type, page, page.versions[-1].created)
            yield from (CqlMatch(file.id, "attachment", page, file.versions[-1].created) for file in page.attachments)
            yield from (CqlMatch(comment.id, "comment", page, comment.updated) for comment in page.comments)
