"""The fake server's data model. Users are identified by login name."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from connectors.document import Document
from connectors.markup.body import Body, read_body
from connectors.markup.storage import read_storage

Json = dict[str, Any]

MAX_TEXT_LENGTH = 32_767  # Jira's limit for a text field or a comment


@dataclass
class FileVersion:
    data: bytes
    author: str
    created: datetime


@dataclass
class SiteFile:
    id: str
    name: str
    versions: list[FileVersion]

    @property
    def data(self) -> bytes:
        return self.versions[-1].data


@dataclass
class IssueComment:
    id: str
    author: str
    body: Body
    created: datetime
    updated: datetime
    restricted: bool = False
    internal: bool = False

    @property
    def document(self) -> Document:
        return read_body(self.body)

    @property
    def text(self) -> str:
        return self.document.text


@dataclass
class SiteIssue:
    id: str
    key: str
    updated: datetime
    reporter: str
    summary: str = ""
    description: Body = None
    criteria: Body = None
    type: str = "Story"
    status: str = "To Do"
    assignee: str = ""
    labels: list[str] = field(default_factory=list)
    parent: str = ""  # the epic, or a sub-task's story
    points: float | None = None
    steps: Json | None = None  # the value of Xray's field on Data Center
    links: list[tuple[str, str]] = field(default_factory=list)  # (relation from this issue, target key)
    remote_links: list[str] = field(default_factory=list)
    visible_to: list[str] | None = None  # the users in the issue's security level
    comments: list[IssueComment] = field(default_factory=list)
    attachments: list[SiteFile] = field(default_factory=list)
    fix_versions: list[str] = field(default_factory=list)
    sprints: list[str] = field(default_factory=list)
    changelog: list[tuple[str, datetime, list[str]]] = field(default_factory=list)  # (author, time, field names)

    @property
    def project(self) -> str:
        return self.key.rpartition("-")[0]

    @property
    def number(self) -> int:
        return int(self.key.rpartition("-")[2])

    @property
    def done(self) -> bool:
        return self.status.casefold() in ("done", "closed", "resolved")

    @property
    def text(self) -> str:
        return read_body(self.description).text


@dataclass
class SiteProject:
    id: str
    key: str
    name: str
    service_desk: bool = False
    denied_permissions: set[str] = field(default_factory=set)  # for the bot, such as "EDIT_ISSUES"
    issue_types: tuple[str, ...] = ("Story", "Task", "Bug", "Epic", "Test", "Sub-task")  # and any that its issues have
    former_keys: list[str] = field(default_factory=list)


@dataclass
class SiteSpace:
    id: str
    key: str
    name: str
    readers: list[str] | None = None  # None: unrestricted
    original_key: str = ""  # on Cloud after a rename, when `key` is the alias

    @property
    def api_key(self) -> str:
        """The key that the REST API reports, filters by and accepts in CQL."""
        return self.original_key or self.key


@dataclass
class PageVersion:
    title: str
    storage: str
    author: str
    created: datetime


@dataclass
class PageComment:
    id: str
    page_id: str
    author: str
    body: str
    updated: datetime
    reply_to: str = ""
    version: int = 1

    @property
    def text(self) -> str:
        return read_storage(self.body).text


@dataclass
class SitePage:
    id: str
    space: str
    versions: list[PageVersion]
    parent: str = ""
    type: str = "page"  # or, on Cloud, "folder"
    status: str = "current"
    readers: list[str] | None = None  # the direct view restriction, without inherited ones
    comments: list[PageComment] = field(default_factory=list)
    attachments: list[SiteFile] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.versions[-1].title

    @property
    def storage(self) -> str:
        return self.versions[-1].storage

    @property
    def version(self) -> int:
        return len(self.versions)
