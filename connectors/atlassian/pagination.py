"""Atlassian's three pagination schemes. Each yields the complete list or raises; none truncates silently."""

from collections.abc import Iterable, Iterator
from urllib.parse import parse_qsl, urlsplit

from connectors.atlassian.transport import Json, Query, Transport


def paginate_by_offset(http: Transport, path: str, query: Query, key: str) -> Iterator[Json]:
    """Yield the entries under `key`, using Jira's `startAt` offset."""
    seen_ids: set[str] = set()
    start = total = 0
    while True:
        payload = http.get(path, {**query, "startAt": start}, required_key=key)
        entries = payload[key]
        removed_count, total = total - payload["total"], payload["total"]
        if removed_count > 0:  # deletions shifted unread entries before the offset
            start = max(0, start - removed_count)
            continue
        yield from _skip_duplicates(entries, seen_ids)
        if not entries or start + len(entries) >= total:
            return
        if payload.get("startAt", start) != start:
            raise http.build_invalid_response_error()
        start += len(entries)


def paginate_by_token(http: Transport, path: str, query: Query, key: str) -> Iterator[Json]:
    """Yield the entries under `key`, using the `nextPageToken` of Jira Cloud's search, which returns no total."""
    seen_ids: set[str] = set()
    seen_tokens: set[str] = set()
    while True:
        payload = http.get(path, query, required_key=key)
        yield from _skip_duplicates(payload[key], seen_ids)
        token = payload.get("nextPageToken")
        if not token or payload.get("isLast"):
            return
        if token in seen_tokens:
            raise http.build_invalid_response_error()
        seen_tokens.add(token)
        query = {**query, "nextPageToken": token}


def paginate_by_link(http: Transport, path: str, query: Query) -> Iterator[Json]:
    """Follow Confluence's `next` links. Only their query is used: their path lacks the context path and gateway."""
    seen_ids: set[str] = set()
    seen_links: set[str] = set()
    while True:
        payload = http.get(path, query, required_key="results")
        yield from _skip_duplicates(payload["results"], seen_ids)
        link = payload.get("_links", {}).get("next")
        if not link:
            return
        if link in seen_links:
            raise http.build_invalid_response_error()
        seen_links.add(link)
        query = {**query, **dict(parse_qsl(urlsplit(link).query))}


def _skip_duplicates(entries: Iterable[Json], seen_ids: set[str]) -> Iterator[Json]:
    for entry in entries:
        if entry["id"] not in seen_ids:
            seen_ids.add(entry["id"])
            yield entry
