"""The Jira client for Cloud (REST v3, ADF) and Data Center (REST v2, wiki markup)."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from urllib.parse import parse_qs, quote

from config.settings import Pairing, Settings
from config.site import JiraSettings
from config.story import StorySettings
from connectors.atlassian import pagination
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import format_relative_time, quote_path_segment, quote_query_literal
from connectors.atlassian.jira_links import IssueLinks
from connectors.atlassian.jira_parsing import (
    INTERNAL_PROPERTY,
    CustomFields,
    find_custom_fields,
    read_account,
    read_comment,
    read_issue,
    select_field,
)
from connectors.atlassian.jira_types import IssueTypeResolver, TypeNames
from connectors.atlassian.records import Account, Attachment, Comment, Container, Issue, IssueEdit
from connectors.atlassian.size_limit import render_within_limit
from connectors.atlassian.transport import Json, Transport
from connectors.document import Reference
from connectors.markup.body import Body
from connectors.markup.render import to_adf, to_wiki
from connectors.message import Message

PAGE_SIZE = 100  # Cloud's maximum when fields are requested
ID_PAGE_SIZE = 5000  # Cloud's maximum when only ids are requested
SEARCH_LAG = timedelta(minutes=2)  # the delay until an edit is in the search index

FORCE_ENGLISH_HEADERS = {"Accept-Language": "en", "X-Force-Accept-Language": "true"}  # supported only by Cloud
DEFAULT_TYPE_NAMES = {"": (*StorySettings().issue_types, *Pairing.model_fields["test_types"].default)}

PERMISSIONS = {
    "BROWSE_PROJECTS": "Browse Projects",
    "ADD_COMMENTS": "Add Comments",
    "EDIT_OWN_COMMENTS": "Edit Own Comments",
    "DELETE_OWN_COMMENTS": "Delete Own Comments",
    "EDIT_ISSUES": "Edit Issues",
    "CREATE_ATTACHMENTS": "Create Attachments",
    "DELETE_OWN_ATTACHMENTS": "Delete Own Attachments",
}


def connect_jira(settings: JiraSettings, type_names: TypeNames = DEFAULT_TYPE_NAMES) -> "Jira":
    """Return a client without sending a request. Issue types are reported under their names in `type_names`, if any."""
    return Jira(settings, type_names)


def get_type_names(settings: Settings) -> TypeNames:
    return {
        pairing.project: (*(pairing.story or settings.story).issue_types, *pairing.test_types)
        for pairing in settings.pairings
    }


class Jira:
    def __init__(self, settings: JiraSettings, type_names: TypeNames) -> None:
        self.cloud = settings.is_cloud
        self._settings = settings
        self._url = settings.url.rstrip("/")
        self._api_path = "rest/api/3" if self.cloud else "rest/api/2"
        connect = partial(Transport, "Jira", settings, settings.api_url or settings.url, f"{self._api_path}/myself")
        self._localized_http = connect()  # responses are in the account's language
        self._http = connect(FORCE_ENGLISH_HEADERS) if self.cloud else self._localized_http
        self._type_resolver = IssueTypeResolver(self._localized_http, self._search_types, self.cloud, type_names)
        self.links = IssueLinks(self._http, self._api_path, lambda jql: self._search_raw(jql, "labels", 1))

    @property
    def transport(self) -> Transport:
        """The HTTP client, for the routes of webhooks and of apps."""
        return self._http

    def get_current_user(self) -> Account:
        return read_account(self._http.confirm_identity())

    def find_project(self, key_or_id: str) -> Container | None:
        """Return None if the project is deleted or hidden. Former keys also resolve."""
        raw = self._http.find(f"{self._api_path}/project/{quote_path_segment(key_or_id)}", required_key="key")
        return Container(str(raw["id"]), raw["key"]) if raw else None

    def list_projects(self) -> dict[str, str]:
        path = f"{self._api_path}/project"
        results: Iterable[Json]
        if self.cloud:
            results = pagination.paginate_by_offset(self._http, f"{path}/search", {"maxResults": PAGE_SIZE}, "values")
        else:
            results = self._http.get_list(path)
        return {project["key"]: project["name"] for project in results}

    def list_fields(self) -> dict[str, str]:
        return {field["id"]: field["name"] for field in self._localized_http.get_list(f"{self._api_path}/field")}

    def list_issue_types(self, project_key: str) -> list[str]:
        """Return the project's issue types, without sub-task types, named as in `Ticket.type`."""
        return [name for name, raw in self._fetch_types(project_key) if not raw.get("subtask")]

    def list_missing_permissions(self, project: str) -> list[str]:
        """Return the PERMISSIONS that the account lacks in `project`, named as in the permission scheme."""
        query = {"projectKey": project} | ({"permissions": ",".join(PERMISSIONS)} if self.cloud else {})
        payload = self._http.find(f"{self._api_path}/mypermissions", query, required_key="permissions")
        permissions = payload["permissions"] if payload else {}
        return [name for key, name in PERMISSIONS.items() if not permissions.get(key, {}).get("havePermission")]

    def get_issue(self, key_or_id: str) -> Issue | None:
        """Return None if the issue is deleted or hidden."""
        query = {"fields": self._custom_fields.fields_parameter}
        raw = self._http.find(self._get_issue_path(key_or_id), query, required_key="fields")
        return self._read_issue(raw) if raw else None

    def search_issues(self, jql: str) -> Iterator[Issue]:
        return map(self._read_issue, self._search_raw(jql, self._custom_fields.fields_parameter, PAGE_SIZE))

    def list_issues(self, project: str, changed_within: timedelta | None = None) -> Iterator[Issue]:
        """Yield the issues of `project`, which is a key or a numeric id, as in the other list methods."""
        return self.search_issues(_build_project_jql(project, changed_within))

    def list_issue_ids(self, project: str) -> Iterator[str]:
        return self.search_issue_ids(_build_project_jql(project))

    def search_issue_ids(self, jql: str) -> Iterator[str]:
        return (str(raw["id"]) for raw in self._search_raw(jql, "id", ID_PAGE_SIZE))

    def find_last_text_edit(self, key: str) -> IssueEdit | None:
        """Return the changelog's newest edit of the title, description, criteria or steps."""
        raw = self._http.find(self._get_issue_path(key), {"fields": "id", "expand": "changelog"}, required_key="id")
        edits = (
            IssueEdit(read_account(entry.get("author")), entry["created"])
            for entry in ((raw or {}).get("changelog") or {}).get("histories", ())
            if any((item.get("fieldId") or item.get("field")) in self._text_fields for item in entry["items"])
        )
        return max(edits, key=lambda edit: datetime.fromisoformat(edit.created), default=None)

    def list_issue_ids_of_types(self, project: str, type_ids: Iterable[str], within: timedelta | None) -> Iterator[str]:
        return self.search_issue_ids(f"issuetype in ({', '.join(type_ids)}) AND {_build_project_jql(project, within)}")

    def list_issue_updates(self, project: str, within: timedelta | None = None) -> Iterator[tuple[str, str]]:
        """Yield each issue's id and `updated` timestamp, without reading its text."""
        results = self._search_raw(_build_project_jql(project, within), "updated", PAGE_SIZE)
        return ((str(raw["id"]), raw["fields"]["updated"]) for raw in results)

    def list_remote_links(self, key: str) -> tuple[Reference, ...]:
        references = []
        for link in self._http.get_list(f"{self._get_issue_path(key)}/remotelink"):
            if url := (link.get("object") or {}).get("url"):
                references.append(Reference("url", url))
            if (link.get("application") or {}).get("type") == "com.atlassian.confluence":
                references += [Reference("page_id", id) for id in parse_qs(link.get("globalId")).get("pageId", ())]
        return tuple(dict.fromkeys(references))

    def list_comments(self, key: str) -> list[Comment]:
        """Return the issue's comments, oldest first."""
        query: Json = {"maxResults": PAGE_SIZE, "orderBy": "created", "expand": "properties"}
        results = pagination.paginate_by_offset(self._http, f"{self._get_issue_path(key)}/comment", query, "comments")
        return [read_comment(raw) for raw in results]

    def add_comment(self, key: str, message: Message, *, internal: bool = False) -> str:
        comment = _build_comment(self._render_body(message), internal)
        return self._http.create(f"{self._get_issue_path(key)}/comment", comment)

    def edit_comment(self, key: str, id: str, message: Message, *, internal: bool = False, notify: bool = True) -> None:
        """Replace the comment's body. `notify` is ignored on Data Center, which has no such parameter."""
        self._put_comment(key, id, self._render_body(message), internal, notify)

    def restore_comment(self, key: str, id: str, body: Body, *, internal: bool) -> None:
        """Write `body` as it was read from a `Comment`, without notification."""
        self._put_comment(key, id, body, internal, notify=False)

    def delete_comment(self, key: str, id: str) -> None:
        self._http.delete(f"{self._get_issue_path(key)}/comment/{quote_path_segment(id)}")

    def set_fields(self, key: str, fields: dict[str, Body]) -> None:
        """Write any of "title", "description" and "criteria" in one edit."""
        ids = {"title": "summary", "description": "description"}
        if "criteria" in fields:
            ids["criteria"] = self._get_criteria_field(key)
        values = {ids[name]: body for name, body in fields.items()}
        self._http.write("PUT", self._get_issue_path(key), {"fields": values})

    def list_type_ids(self, project_key: str, type_names: Iterable[str]) -> list[str]:
        """Return the ids of those of `type_names` that the project has."""
        ids = {name.casefold(): str(raw["id"]) for name, raw in self._fetch_types(project_key)}
        return [ids[name.casefold()] for name in type_names if name.casefold() in ids]

    def find_type_id(self, project_key: str, type_names: Iterable[str]) -> str:
        """Return the id of the first of `type_names` that the project has."""
        if type_ids := self.list_type_ids(project_key, type_names):
            return type_ids[0]
        raise SiteRefusedError(f"{project_key} has none of the issue types in story.issue_types.")

    def create_issue(
        self, project_id: str, type_id: str, title: str, description: Message, epic_key: str
    ) -> tuple[str, str]:
        """Return the id and the key of the new issue. An empty `epic_key` sets no epic."""
        fields: Json = {"project": {"id": project_id}, "issuetype": {"id": type_id}, "summary": title}
        fields["description"] = self._render_body(description)
        if epic_key:
            epic_field = None if self.cloud else next(iter(self._custom_fields.epic), None)
            fields |= {epic_field: epic_key} if epic_field else {"parent": {"key": epic_key}}
        created = self._http.post(f"{self._api_path}/issue", {"fields": fields}, required_key="key")
        return str(created["id"]), created["key"]

    def add_label(self, key: str, label: str) -> None:
        self._http.write("PUT", self._get_issue_path(key), {"update": {"labels": [{"add": label}]}})

    def remove_label(self, key: str, label: str) -> None:
        self._http.write("PUT", self._get_issue_path(key), {"update": {"labels": [{"remove": label}]}})

    def upload_attachment(self, key: str, name: str, data: bytes) -> str:
        return self._http.upload(f"{self._get_issue_path(key)}/attachments", name, data)

    def delete_attachment(self, id: str) -> None:
        self._http.delete(f"{self._api_path}/attachment/{quote_path_segment(id)}")

    def download_attachment(self, attachment: Attachment) -> bytes:
        return self._http.download(attachment.download)

    def get_issue_url(self, key: str) -> str:
        return f"{self._url}/browse/{quote_path_segment(key)}"

    def get_jql_url(self, jql: str) -> str:
        return f"{self._url}/issues/?jql={quote(jql, safe='')}"

    @cached_property
    def _custom_fields(self) -> CustomFields:
        transports = dict.fromkeys((self._http, self._localized_http))  # on Cloud, one for each language
        fields = [field for http in transports for field in http.get_list(f"{self._api_path}/field")]
        return find_custom_fields(fields, self._settings)

    @cached_property
    def _text_fields(self) -> set[str]:
        """The ids of the text fields, and on Data Center, whose changelog has no ids, also their names."""
        ids = {"summary", "description", *self._custom_fields.criteria, *self._custom_fields.steps}
        return ids if self.cloud else ids | {name for id, name in self.list_fields().items() if id in ids}

    def _get_criteria_field(self, key: str) -> str:
        candidates = self._custom_fields.criteria
        if len(candidates) > 1:
            raw = self._http.get(self._get_issue_path(key), {"fields": ",".join(candidates)}, required_key="id")
            candidates = (select_field(raw.get("fields") or {}, candidates),)
        if not any(candidates):
            raise SiteRefusedError(
                "The issue has no criteria field; set criteria_field to the one that its project uses."
            )
        return candidates[0]

    def _fetch_types(self, project_key: str) -> list[tuple[str, Json]]:
        results = self._http.get_list(f"{self._api_path}/project/{quote_path_segment(project_key)}/statuses")
        return [(self._type_resolver.resolve_name(project_key, raw), raw) for raw in results]

    def _get_issue_path(self, key: str) -> str:
        return f"{self._api_path}/issue/{quote_path_segment(key)}"

    def _search_raw(self, jql: str, fields: str, page_size: int) -> Iterator[Json]:
        query: Json = {"jql": jql, "fields": fields, "maxResults": page_size}
        if self.cloud:
            return pagination.paginate_by_token(self._http, f"{self._api_path}/search/jql", query, "issues")
        return pagination.paginate_by_offset(self._http, f"{self._api_path}/search", query, "issues")

    def _search_types(self, jql: str) -> Iterator[Json]:
        return (raw["fields"]["issuetype"] for raw in self._search_raw(jql, "issuetype", 1))

    def _read_issue(self, raw: Json) -> Issue:
        issue = read_issue(raw, self._custom_fields, self.get_issue_url(raw["key"]), self.cloud)
        type_name = self._type_resolver.resolve_name(issue.ticket.project, raw["fields"].get("issuetype") or {})
        return replace(issue, ticket=replace(issue.ticket, type=type_name))

    def _render_body(self, message: Message) -> Body:
        return render_within_limit(message, to_adf) if self.cloud else render_within_limit(message, to_wiki)

    def _put_comment(self, key: str, id: str, body: Body, internal: bool, notify: bool) -> None:
        query = "?notifyUsers=false" if self.cloud and not notify else ""
        path = f"{self._get_issue_path(key)}/comment/{quote_path_segment(id)}{query}"
        self._http.write("PUT", path, _build_comment(body, internal))


def _build_comment(body: Body, internal: bool) -> Json:
    comment: Json = {"body": body}
    if internal:
        comment["properties"] = [{"key": INTERNAL_PROPERTY, "value": {"internal": True}}]
    return comment


def _build_project_jql(project: str, changed_within: timedelta | None = None) -> str:
    # A quoted number could match a project's name.
    jql = f"project = {project if project.isdecimal() else quote_query_literal(project)}"
    if changed_within is not None:
        jql += f" AND updated >= {format_relative_time(changed_within + SEARCH_LAG)}"
    return f"{jql} ORDER BY key ASC"
