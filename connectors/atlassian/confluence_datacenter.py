"""The Confluence Data Center client."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from connectors.atlassian import pagination
from connectors.atlassian.confluence_base import (
    PAGE_SIZE,
    Confluence,
    read_account,
    read_comment_body,
    render_storage_body,
)
from connectors.atlassian.escaping import quote_path_segment
from connectors.atlassian.records import Attachment, Comment, Container, Page, PageStub
from connectors.atlassian.transport import Json
from connectors.message import Message

WEBHOOK_EVENTS = (
    *(f"page_{verb}" for verb in ("created", "updated", "moved", "trashed", "restored", "removed")),
    *(f"attachment_{verb}" for verb in ("created", "updated", "trashed", "removed")),
    "comment_created",
    "content_permissions_updated",
)


class DataCenterConfluence(Confluence):
    def list_spaces(self) -> dict[str, str]:
        return {space["key"]: space["name"] for space in self._paginate("space", {"status": "current"})}

    def list_attachments(self, page_id: str) -> list[Attachment]:
        return [
            Attachment(
                id=raw["id"],
                name=raw["title"],
                version=str(raw["version"]["number"]),
                size=raw.get("extensions", {}).get("fileSize", 0),
                author=read_account(raw["version"].get("by")).id,
                download=f"download/attachments/{quote_path_segment(page_id)}/{quote_path_segment(raw['title'])}",
            )
            for raw in self._paginate(f"content/{quote_path_segment(page_id)}/child/attachment", {"expand": "version"})
        ]

    def list_comments(self, page_id: str) -> list[Comment]:
        query = {"expand": "body.storage,version", "location": "footer", "depth": "all"}
        comments = [
            Comment(
                id=raw["id"],
                author=read_account(raw["version"].get("by")),
                body=read_comment_body(raw),
                created=raw["version"]["when"],
            )
            for raw in self._paginate(f"content/{quote_path_segment(page_id)}/child/comment", query)
        ]
        return sorted(comments, key=lambda comment: comment.created)

    def add_comment(self, page_id: str, message: Message) -> str:
        container, body = {"id": page_id, "type": "page"}, {"storage": render_storage_body(message)}
        return self._http.create("rest/api/content", {"type": "comment", "container": container, "body": body})

    def edit_comment(self, id: str, message: Message) -> None:
        path = f"rest/api/content/{quote_path_segment(id)}"
        version_number = self._http.get(path, {"expand": "version"}, required_key="version")["version"]["number"]
        body = {"storage": render_storage_body(message)}
        self._http.write(
            "PUT", path, {"id": id, "type": "comment", "version": {"number": version_number + 1}, "body": body}
        )

    def delete_comment(self, id: str) -> None:
        # The same route trashes pages, so the content type is checked first.
        path = f"rest/api/content/{quote_path_segment(id)}"
        raw = self._http.find(path, required_key="type")
        if raw and raw["type"] == "comment":
            self._http.delete(path)

    def register_webhook(self, url: str, secret: str) -> None:
        hook: Json = {"name": "Storytrace", "url": url, "events": WEBHOOK_EVENTS, "active": True}
        hook["configuration"] = {"secret": secret}
        for existing in self._paginate("webhooks", {}):
            if existing.get("url") == url:
                return self._http.write("PUT", f"rest/api/webhooks/{quote_path_segment(str(existing['id']))}", hook)
        return self._http.write("POST", "rest/api/webhooks", hook)

    def _normalize_base_url(self, url: str) -> str:
        return url.rstrip("/")

    def _fetch_page(self, id: str, old_version: int | None) -> Page | None:
        query: Json = {"expand": "body.storage,version,space,ancestors"}
        if old_version is not None:
            query |= {"version": old_version, "status": "historical"}
        raw = self._http.find(f"rest/api/content/{id}", query, required_key="status")
        if raw is None or raw["type"] != "page" or (old_version is None and raw["status"] != "current"):
            return None
        stub = replace(_read_stub(raw, raw["space"]["key"]), id=id)  # a historical version can have a different id
        author = read_account(raw["version"].get("by"))
        return self._build_page(stub, str(raw["space"]["id"]), raw, author, raw["version"]["when"])

    def _fetch_ancestors(self, id: str) -> dict[str, str] | None:
        raw = self._http.find(f"rest/api/content/{id}", {"expand": "ancestors"}, required_key="id")
        if raw is None:
            return None
        if "ancestors" not in raw:
            raise self._http.build_invalid_response_error()
        return {ancestor["id"]: "page" for ancestor in raw["ancestors"]}

    def _fetch_space_by_key(self, key: str) -> Json | None:
        return next((raw for raw in self._paginate("space", {"spaceKey": key}) if raw["key"] == key), None)

    def _fetch_space_by_id(self, id: str, last_key: str) -> Json | None:
        # Older versions ignore `spaceId` and list every space, so the key is tried first.
        spaces = chain(self._paginate("space", {"spaceKey": last_key}), self._paginate("space", {"spaceId": id}))
        return next((raw for raw in spaces if str(raw["id"]) == id), None)

    def _list_pages(self, space: Container) -> Iterator[PageStub]:
        query = {"spaceKey": space.key, "status": "current", "expand": "version,ancestors"}
        return (_read_stub(raw, space.key) for raw in self._paginate("content/scan", query) if raw["type"] == "page")

    def _fetch_readable_ids(self, ids: list[str]) -> Iterable[str]:
        readable_ids = []
        for raw in self._paginate("content", {"ids": ",".join(ids), "type": "page", "status": "current"}):
            if raw["id"] not in ids:  # older versions ignore `ids` and would list the whole site
                return [id for id in ids if self._is_current(id, "page")]
            readable_ids.append(raw["id"])
        return readable_ids

    def _is_current(self, id: str, content_type: str) -> bool:
        raw = self._http.find(f"rest/api/content/{id}", required_key="status")
        return raw is not None and (raw["type"], raw["status"]) == (content_type, "current")

    def _build_anchor(self, page_title: str, heading: str) -> str:
        anchor = "".join(f"{page_title}-{heading}".split())
        return anchor if anchor[0].isalpha() else f"id-{anchor}"

    def _paginate(self, path: str, query: Json) -> Iterator[Json]:
        return pagination.paginate_by_link(self._http, f"rest/api/{path}", query | {"limit": PAGE_SIZE})


def _read_stub(raw: Json, space: str) -> PageStub:
    parent_id = raw["ancestors"][-1]["id"] if raw.get("ancestors") else ""
    return PageStub(raw["id"], raw["version"]["number"], raw["title"], parent_id, space)
