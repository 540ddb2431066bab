"""The Confluence Cloud client: REST v2, and v1 for operations that v2 lacks."""

from collections.abc import Iterable, Iterator
from itertools import chain

from config.site import SiteSettings
from connectors.atlassian import pagination
from connectors.atlassian.confluence_base import (
    PAGE_SIZE,
    Confluence,
    read_account,
    read_comment_body,
    render_storage_body,
)
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import quote_path_segment
from connectors.atlassian.records import Account, Attachment, Comment, Container, Page, PageStub
from connectors.atlassian.transport import Json
from connectors.message import Message


class CloudConfluence(Confluence):
    def __init__(self, settings: SiteSettings) -> None:
        super().__init__(settings)
        self._accounts: dict[str, Account] = {}
        self._space_keys: dict[str, str] = {}

    def list_spaces(self) -> dict[str, str]:
        return {self._read_space(raw).key: raw["name"] for raw in self._paginate("spaces", {"status": "current"})}

    def list_attachments(self, page_id: str) -> list[Attachment]:
        page = quote_path_segment(page_id)
        return [
            Attachment(
                id=raw["id"],
                name=raw["title"],
                version=str(raw["version"]["number"]),
                size=raw.get("fileSize", 0),
                author=raw["version"].get("authorId") or "",
                download=f"rest/api/content/{page}/child/attachment/{quote_path_segment(raw['id'])}/download",
            )
            for raw in self._paginate(f"pages/{page}/attachments", {"status": "current"})
        ]

    def list_comments(self, page_id: str) -> list[Comment]:
        query = {"body-format": "storage"}
        stack = list(self._paginate(f"pages/{quote_path_segment(page_id)}/footer-comments", query))
        comments = []
        while stack:
            raw = stack.pop()
            author, created = self._get_account(raw["version"].get("authorId")), raw["version"]["createdAt"]
            comments.append(Comment(raw["id"], author, read_comment_body(raw), created=created))
            stack += self._paginate(f"footer-comments/{quote_path_segment(raw['id'])}/children", query)
        return sorted(comments, key=lambda comment: comment.created)

    def add_comment(self, page_id: str, message: Message) -> str:
        return self._http.create("api/v2/footer-comments", {"pageId": page_id, "body": render_storage_body(message)})

    def edit_comment(self, id: str, message: Message) -> None:
        path = f"api/v2/footer-comments/{quote_path_segment(id)}"
        version_number = self._http.get(path, required_key="version")["version"]["number"]
        self._http.write("PUT", path, {"version": {"number": version_number + 1}, "body": render_storage_body(message)})

    def delete_comment(self, id: str) -> None:
        self._http.delete(f"api/v2/footer-comments/{quote_path_segment(id)}")

    def register_webhook(self, url: str, secret: str) -> None:
        raise SiteRefusedError(
            "Confluence Cloud has no signed webhooks; use the Forge app, an Automation rule or polling."
        )

    def _normalize_base_url(self, url: str) -> str:
        return f"{url.rstrip('/').removesuffix('/wiki')}/wiki"

    def _fetch_page(self, id: str, old_version: int | None) -> Page | None:
        query: Json = {"body-format": "storage"} | ({} if old_version is None else {"version": old_version})
        raw = self._http.find(f"api/v2/pages/{id}", query, required_key="status")
        if raw is None or (old_version is None and raw["status"] != "current"):
            return None
        stub, version = _read_stub(raw, self._get_space_key(raw["spaceId"])), raw["version"]
        return self._build_page(
            stub, raw["spaceId"], raw, self._get_account(version.get("authorId")), version["createdAt"]
        )

    def _fetch_ancestors(self, id: str) -> dict[str, str] | None:
        # The list is paginated: the next page is the ancestors of the topmost entry so far.
        ancestors: dict[str, str] = {}
        content_type = "page"
        while True:
            payload = self._http.find(
                f"api/v2/{quote_path_segment(content_type)}s/{quote_path_segment(id)}/ancestors",
                {"limit": PAGE_SIZE},
                required_key="results",
            )
            if payload is None:
                return None
            results = payload["results"]
            ancestors = {raw["id"]: raw["type"] for raw in results} | ancestors
            if not results or (len(results) < PAGE_SIZE and not payload.get("_links", {}).get("next")):
                return ancestors
            id, content_type = results[0]["id"], results[0]["type"]

    def _is_current(self, id: str, content_type: str) -> bool:
        raw = self._http.find(
            f"api/v2/{quote_path_segment(content_type)}s/{quote_path_segment(id)}", required_key="status"
        )
        return raw is not None and raw["status"] == "current"

    def _fetch_space_by_key(self, key: str) -> Json | None:
        # The `keys` filter is not documented to match an alias, so all spaces are listed if it finds nothing.
        spaces = chain(self._paginate("spaces", {"keys": key}), self._paginate("spaces", {}))
        return next((raw for raw in spaces if key in (raw["key"], raw.get("currentActiveAlias"))), None)

    def _fetch_space_by_id(self, id: str, last_key: str) -> Json | None:
        # Unlike `spaces/{id}`, the list includes the alias.
        return next((raw for raw in self._paginate("spaces", {"ids": id}) if raw["id"] == id), None)

    def _read_space(self, raw: Json) -> Container:
        space = super()._read_space(raw)
        self._space_keys[space.id] = space.key
        return space

    def _list_pages(self, space: Container) -> Iterator[PageStub]:
        for raw in self._paginate("pages", {"space-id": space.id, "status": "current", "sort": "id"}):
            yield _read_stub(raw, space.key)

    def _fetch_readable_ids(self, ids: list[str]) -> Iterable[str]:
        return (raw["id"] for raw in self._paginate("pages", {"id": ",".join(ids), "status": "current"}))

    def _build_anchor(self, page_title: str, heading: str) -> str:
        return "-".join(heading.split())

    def _paginate(self, path: str, query: Json) -> Iterator[Json]:
        return pagination.paginate_by_link(self._http, f"api/v2/{path}", query | {"limit": PAGE_SIZE})

    def _get_space_key(self, id: str) -> str:
        if id not in self._space_keys:
            return self._read_space(self._require_space(Container(id, id))).key
        return self._space_keys[id]

    def _get_account(self, id: str | None) -> Account:
        if not id:
            return Account("")
        if id not in self._accounts:
            try:
                self._accounts[id] = read_account(
                    self._http.get("rest/api/user", {"accountId": id}, required_key="accountId")
                )
            except SiteRefusedError:  # the name is optional: the token may lack the scope, or the user is deleted
                self._accounts[id] = Account(id)
        return self._accounts[id]


def _read_stub(raw: Json, space: str) -> PageStub:
    return PageStub(raw["id"], raw["version"]["number"], raw["title"], raw.get("parentId") or "", space)
