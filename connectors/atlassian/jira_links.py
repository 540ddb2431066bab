"""Reads and creates Jira issue links."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import quote_path_segment, quote_query_literal
from connectors.atlassian.transport import Json, Transport


@dataclass(frozen=True, slots=True)
class LinkType:
    """A link type and a direction, as seen from the issue that has the link."""

    attribute: Literal["id", "name"]
    value: str
    target_side: Literal["outwardIssue", "inwardIssue"] = "outwardIssue"

    def build_update(self, target_id: str) -> Json:
        """Return the `update` object that adds the link in the request that creates an issue."""
        return {"issuelinks": [{"add": {"type": {self.attribute: self.value}, self.target_side: {"id": target_id}}}]}


class IssueLinks:
    """`search` returns the issues that match JQL, with their keys."""

    def __init__(self, http: Transport, api_path: str, search: Callable[[str], Iterator[Json]]) -> None:
        self._http = http
        self._api_path = api_path
        self._search = search

    def list_target_ids(self, issue_id: str, link_type: LinkType) -> list[str]:
        return [
            str(link[link_type.target_side]["id"])
            for link in self._list_links(issue_id)
            if link_type.target_side in link and str(link["type"].get(link_type.attribute)) == link_type.value
        ]

    def ensure_link(self, issue_id: str, link_type: LinkType, target_id: str) -> None:
        if target_id not in self.list_target_ids(issue_id, link_type):
            # In this request, the issue that shows the outward description is the `inwardIssue`.
            own_side = "inwardIssue" if link_type.target_side == "outwardIssue" else "outwardIssue"
            sides = {own_side: {"id": issue_id}, link_type.target_side: {"id": target_id}}
            self._http.write(
                "POST", f"{self._api_path}/issueLink", {"type": {link_type.attribute: link_type.value}, **sides}
            )

    def find_labelled_issue(self, label: str, linked_id: str, title: str) -> Json | None:
        """Return the issue with `label`. One with `title` and a link to `linked_id` is found before it is indexed."""
        for link in self._list_links(linked_id):
            other: Json = link.get("outwardIssue") or link["inwardIssue"]
            if other["fields"]["summary"] == title and label in self._get_field(str(other["id"]), "labels"):
                return other
        return next(self._search(f"labels = {quote_query_literal(label)} ORDER BY created ASC"), None)

    def _list_links(self, issue_id: str) -> list[Json]:
        return self._get_field(issue_id, "issuelinks")

    def _get_field(self, issue_id: str, name: str) -> list[Any]:
        path = f"{self._api_path}/issue/{quote_path_segment(issue_id)}"
        raw = self._http.find(path, {"fields": name}, required_key="id")
        if raw is None:
            raise SiteRefusedError(f"The issue with the id {issue_id} is deleted or hidden.", 404)
        return list((raw.get("fields") or {}).get(name) or ())
