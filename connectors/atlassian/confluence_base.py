"""The base class of the Confluence Cloud and Data Center clients."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Self
from urllib.parse import parse_qs, quote, urlsplit

from pydantic import SecretStr

from config.site import SiteSettings
from connectors.atlassian import pagination
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import format_relative_time, quote_path_segment, quote_query_literal
from connectors.atlassian.parse_errors import parse_or_default
from connectors.atlassian.records import Account, Ancestry, Attachment, Comment, Container, Page, PageStub
from connectors.atlassian.size_limit import render_within_limit
from connectors.atlassian.transport import Json, Transport
from connectors.document import Document
from connectors.markup.render import to_html
from connectors.markup.storage import read_storage
from connectors.message import Message

PAGE_SIZE = 250  # Cloud's maximum; Data Center applies its configured maximum
MAX_IDS_PER_REQUEST = 100  # keeps the URL within proxies' length limits
SEARCH_LAG = timedelta(minutes=5)  # the delay until an edit is in the search index

_ID = re.compile(r"[0-9]{1,18}")
_PAGE_PATH = re.compile(r"/spaces/[^/]+/pages/(?:edit(?:-v2)?/)?([0-9]+)(?:/|$)")
_TINY_PATH = re.compile(r"/x/([A-Za-z0-9_-]{1,11})/?")


class Confluence(ABC):
    def __init__(self, settings: SiteSettings) -> None:
        self.cloud = settings.is_cloud
        self._settings = settings
        self._url = self._normalize_base_url(settings.url)
        api_url = self._normalize_base_url(settings.api_url or settings.url)
        self._http = Transport("Confluence", settings, api_url, "rest/api/user/current")

    def connect_as_user(self, bearer_token: str, api_url: str | None = None) -> Self:
        """Return a client for the same site that authenticates with a user's `bearer_token`."""
        overrides = {"user": "", "token": SecretStr(bearer_token), "edition": "cloud" if self.cloud else "datacenter"}
        return type(self)(self._settings.model_copy(update=overrides | {"api_url": api_url or self._settings.api_url}))

    def get_current_user(self) -> Account:
        return read_account(self._http.confirm_identity())

    def find_space_by_key(self, key: str) -> Container | None:
        """Return None if the space is deleted or hidden. On Cloud, `key` is the original key or the current alias."""
        return self._confirm_space(self._fetch_space_by_key(key))

    def find_space_by_id(self, id: str, last_key: str) -> Container | None:
        """Return None if the space is deleted or hidden. `last_key` is only a lookup hint and may be stale."""
        return self._confirm_space(self._fetch_space_by_id(id, last_key))

    def list_pages(self, space: Container) -> Iterator[PageStub]:
        """Yield the current pages of `space`. Raise SiteRefusedError if it is deleted or hidden."""
        yield from self._list_pages(self._read_space(self._require_space(space)))

    def list_changed_pages(self, space: Container, within: timedelta) -> Iterator[str]:
        """Yield the ids of pages whose text, attachments or comments changed. A hidden space is an error."""
        yield from self._search_changed_pages(self._require_space(space)["key"], within)

    def sample_attachments(self, space: Container) -> list[Attachment]:
        """Return the attachments of one page in `space` that has any."""
        page_id = next(self._search_pages(self._require_space(space)["key"], "type = attachment"), None)
        return self.list_attachments(page_id) if page_id else []

    def get_page(self, id: str, version: int | None = None) -> Page | None:
        """Return None if the page is deleted, trashed, archived, a draft or hidden, or `version` does not exist."""
        page = self._fetch_page(id, None) if _ID.fullmatch(id) else None
        if page is None or version in (None, page.version):
            return page
        return self._fetch_page(id, version)

    def get_ancestry(self, id: str, cache: dict[str, bool] | None = None) -> Ancestry:
        """Raise SiteError if the restrictions are unknown. A deleted page counts as restricted.

        Reuse `cache` within one sync run at most.
        """
        restricted_by_id = {} if cache is None else cache
        ancestors = self._fetch_ancestors(id) if _ID.fullmatch(id) else None
        if ancestors is None:
            return Ancestry((), restricted=True)
        rejection = None
        for content_id, content_type in (ancestors | {id: "page"}).items():
            try:
                if content_id not in restricted_by_id:
                    restricted_by_id[content_id] = self._has_view_restriction(content_id)
                restricted = restricted_by_id[content_id]
            except SiteRefusedError as error:
                # The restrictions of a draft, trashed or hidden ancestor are inherited but can never be read.
                rejection = error
                restricted = error.status in (403, 404) and not self._is_current(content_id, content_type)
            if restricted:
                return Ancestry(tuple(ancestors), restricted=True)
        if rejection:
            raise rejection
        return Ancestry(tuple(ancestors), restricted=False)

    def filter_readable(self, page_ids: Iterable[str]) -> set[str]:
        """Return the `page_ids` that the account can read now. Search is not used, since its index lags."""
        ids = sorted({id for id in page_ids if _ID.fullmatch(id)})
        batches = (ids[start : start + MAX_IDS_PER_REQUEST] for start in range(0, len(ids), MAX_IDS_PER_REQUEST))
        return {id for batch in batches for id in self._fetch_readable_ids(batch)}.intersection(ids)

    def download_attachment(self, attachment: Attachment, version: int | str | None = None) -> bytes:
        return self._http.download(f"{attachment.download}?version={int(version or attachment.version)}")

    def get_diff_url(self, page_id: str, old_version: int, new_version: int) -> str:
        versions = f"selectedPageVersions={old_version}&selectedPageVersions={new_version}"
        return f"{self._url}/pages/diffpagesbyversion.action?pageId={quote_path_segment(page_id)}&{versions}"

    def get_heading_url(self, page_url: str, page_title: str, heading: str) -> str:
        if not heading.strip():
            return page_url
        return f"{page_url.partition('#')[0]}#{quote(self._build_anchor(page_title, heading), safe='')}"

    def parse_page_id(self, url: str) -> str | None:
        """Return the page id in `url`, or None if it has none or belongs to another site."""
        try:
            url_parts, base_parts = urlsplit(url), urlsplit(self._url)
        except ValueError:
            return None
        is_same_host = url_parts.netloc.lower() == base_parts.netloc.lower()
        if not (is_same_host and url_parts.path.startswith(f"{base_parts.path}/")):
            return None
        path = url_parts.path.removeprefix(base_parts.path)
        if tiny_match := _TINY_PATH.fullmatch(path):
            # A tiny link is the little-endian id in base64, without trailing zeros.
            return str(int.from_bytes(base64.b64decode(tiny_match[1].ljust(12, "A"), altchars=b"_-"), "little"))
        if path_match := _PAGE_PATH.match(path):
            return path_match[1]
        return next((id for id in parse_qs(url_parts.query).get("pageId", ()) if _ID.fullmatch(id)), None)

    @abstractmethod
    def list_spaces(self) -> dict[str, str]:
        """Return space names by key."""

    @abstractmethod
    def list_attachments(self, page_id: str) -> list[Attachment]: ...

    @abstractmethod
    def list_comments(self, page_id: str) -> list[Comment]:
        """Return footer comments and replies, oldest first, with the author and time of their last edit."""

    @abstractmethod
    def add_comment(self, page_id: str, message: Message) -> str: ...

    @abstractmethod
    def edit_comment(self, id: str, message: Message) -> None: ...

    @abstractmethod
    def delete_comment(self, id: str) -> None: ...

    @abstractmethod
    def register_webhook(self, url: str, secret: str) -> None:
        """Create or replace the webhook for `url`. Requires Data Center and an administrator's token."""

    @abstractmethod
    def _normalize_base_url(self, url: str) -> str: ...

    @abstractmethod
    def _fetch_page(self, id: str, old_version: int | None) -> Page | None: ...

    @abstractmethod
    def _fetch_ancestors(self, id: str) -> dict[str, str] | None:
        """Return the ancestors' content types by id, root first."""

    @abstractmethod
    def _is_current(self, id: str, content_type: str) -> bool: ...

    @abstractmethod
    def _fetch_space_by_key(self, key: str) -> Json | None: ...

    @abstractmethod
    def _fetch_space_by_id(self, id: str, last_key: str) -> Json | None: ...

    @abstractmethod
    def _list_pages(self, space: Container) -> Iterator[PageStub]: ...

    @abstractmethod
    def _fetch_readable_ids(self, ids: list[str]) -> Iterable[str]: ...

    @abstractmethod
    def _build_anchor(self, page_title: str, heading: str) -> str: ...

    def _search_changed_pages(self, original_key: str, within: timedelta) -> Iterator[str]:
        since = quote_query_literal(format_relative_time(within + SEARCH_LAG))
        return self._search_pages(original_key, f"type in (page, attachment, comment) AND lastmodified >= now({since})")

    def _search_pages(self, original_key: str, cql: str) -> Iterator[str]:
        """Yield the id of each page that matches `cql` or contains a match. CQL has no documented alias support."""
        query: Json = {
            "cql": f"space = {quote_query_literal(original_key)} AND {cql}",
            "expand": "container",
            "limit": PAGE_SIZE,
        }
        results = pagination.paginate_by_link(self._http, "rest/api/content/search", query)
        containers = (raw if raw["type"] == "page" else raw.get("container") or {} for raw in results)
        seen = set()
        for page_id in (str(container["id"]) for container in containers if container.get("type") == "page"):
            if page_id not in seen:
                seen.add(page_id)
                yield page_id

    def _read_space(self, raw: Json) -> Container:
        return Container(str(raw["id"]), raw.get("currentActiveAlias") or raw["key"])

    def _confirm_space(self, raw: Json | None) -> Container | None:
        if raw is None:
            self._http.confirm_identity()  # an anonymous request also returns an empty list
            return None
        return self._read_space(raw)

    def _require_space(self, space: Container) -> Json:
        raw = self._fetch_space_by_id(space.id, space.key)
        if raw is None:
            self._http.confirm_identity()
            raise build_unknown_space_error(space.key)
        return raw

    def _has_view_restriction(self, id: str) -> bool:
        path = f"rest/api/content/{quote_path_segment(id)}/restriction/byOperation/read"
        payload = self._http.get(path, {"expand": "restrictions.user,restrictions.group"}, required_key="restrictions")
        subjects = [((payload["restrictions"] or {}).get(kind) or {}).get("results") for kind in ("user", "group")]
        if None in subjects and not any(subjects):
            raise self._http.build_invalid_response_error()
        return any(subjects)

    def _build_page(self, stub: PageStub, space_id: str, raw: Json, author: Account, modified: str) -> Page:
        if "storage" not in (raw.get("body") or {}):
            raise self._http.build_invalid_response_error()  # an empty document would be diffed as all rules removed
        url = f"{self._url}/pages/viewpage.action?pageId={stub.id}"  # unlike a title URL, stable across renames
        if self.cloud:
            url = f"{self._url}/spaces/{quote_path_segment(stub.space)}/pages/{stub.id}"
        body, read_error = parse_or_default("page body", _read_storage_value, raw["body"]["storage"], Document())
        document = replace(
            body,
            id=stub.id,
            title=stub.title,
            version=str(stub.version),
            url=url,
            author=author.display_name,
            modified=modified,
        )
        return Page(
            stub.id,
            stub.space,
            stub.title,
            stub.version,
            author,
            modified,
            url,
            stub.parent_id,
            document,
            space_id,
            read_error,
        )


def read_account(raw: Json | None) -> Account:
    user = raw or {}
    id = user.get("accountId") or user.get("userKey") or ""
    return Account(id, user.get("username") or "", user.get("displayName") or "")


def read_comment_body(raw: Json) -> str:
    """Return the comment's storage format, or "" if it cannot be parsed."""
    storage = raw["body"]["storage"]
    _, read_error = parse_or_default("comment", _read_storage_value, storage, None)
    return "" if read_error else str(storage["value"])


def _read_storage_value(storage: Json) -> Document:
    return read_storage(storage["value"])


def render_storage_body(message: Message) -> Json:
    return {"representation": "storage", "value": render_within_limit(message, to_html)}


def build_unknown_space_error(key: str) -> SiteRefusedError:
    return SiteRefusedError(
        f"Confluence shows no space {key!r}; check the key, and that the bot's account may view it.", 404
    )
