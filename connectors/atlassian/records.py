"""Records for Jira and Confluence content, identical for Cloud and Data Center."""

from dataclasses import dataclass

from connectors.document import Document
from connectors.markup.body import Body
from connectors.records import Step, Ticket


@dataclass(frozen=True, slots=True)
class Account:
    id: str  # the account id on Cloud, the user key on Data Center; empty for an anonymous or deleted user
    name: str = ""  # the login on Data Center
    display_name: str = ""

    @property
    def label(self) -> str:
        return f"{self.display_name} ({self.id})".lstrip()


@dataclass(frozen=True, slots=True)
class Container:
    """A Jira project or a Confluence space."""

    id: str
    key: str  # the current key, which changes on a rename


@dataclass(frozen=True, slots=True)
class Attachment:
    id: str
    name: str
    version: str
    size: int
    author: str
    download: str  # a path relative to the site's API URL


@dataclass(frozen=True, slots=True)
class Issue:
    id: str
    ticket: Ticket
    fields: dict[str, Body]  # raw values: "title" (plain text), "description" and, if configured, "criteria"
    steps: tuple[Step, ...] | None = None  # None where the issue has no steps field
    reporter: str = ""
    assignee: str = ""
    labels: tuple[str, ...] = ()
    secured: bool = False
    service_desk: bool = False
    is_epic: bool = False
    updated: str = ""
    attachments: tuple[Attachment, ...] = ()
    project_id: str = ""
    read_error: str = ""  # if set, the description and criteria are empty here but not in Jira: do not write them


@dataclass(frozen=True, slots=True)
class Comment:
    id: str
    author: Account
    body: Body  # from Confluence: storage format; empty if it cannot be parsed
    restricted: bool = False  # to a role or group
    created: str = ""
    internal: bool = False  # hidden from a service desk's customers


@dataclass(frozen=True, slots=True)
class IssueEdit:
    author: Account
    created: str  # ISO 8601


@dataclass(frozen=True, slots=True)
class PageStub:
    id: str
    version: int
    title: str
    parent_id: str  # empty for a root page; on Cloud it may be the id of a Confluence folder
    space: str


@dataclass(frozen=True, slots=True)
class Page:
    id: str
    space: str
    title: str
    version: int
    author: Account  # of this version
    modified: str
    url: str
    parent_id: str
    document: Document
    space_id: str = ""
    read_error: str = ""  # if set, `document` has no sections because the body could not be parsed


@dataclass(frozen=True, slots=True)
class Ancestry:
    ancestors: tuple[str, ...]  # root first
    restricted: bool
