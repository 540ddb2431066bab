"""Parses Jira's JSON into records."""

from dataclasses import dataclass
from typing import Any

from config.site import JiraSettings
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import quote_path_segment
from connectors.atlassian.parse_errors import parse_or_default
from connectors.atlassian.records import Account, Attachment, Comment, Issue
from connectors.atlassian.transport import Json
from connectors.document import Document
from connectors.markup.body import Body, read_body
from connectors.records import Ticket, TicketLink
from connectors.test_management.xray_steps import parse_steps_field

INTERNAL_PROPERTY = "sd.public.comment"

_SYSTEM_FIELDS = (
    "summary,description,issuetype,status,project,parent,issuelinks,"
    "reporter,assignee,labels,security,issuerestriction,updated,attachment"
)
_EPIC_LINK_TYPE = "com.pyxis.greenhopper.jira:gh-epic-link"


@dataclass(frozen=True, slots=True)
class CustomFields:
    """Custom field ids by purpose. Each team-managed project defines separate fields, so there can be several."""

    criteria: tuple[str, ...]
    steps: tuple[str, ...]
    points: tuple[str, ...]
    epic: tuple[str, ...]

    @property
    def fields_parameter(self) -> str:
        return ",".join((_SYSTEM_FIELDS, *self.criteria, *self.steps, *self.points, *self.epic))


def find_custom_fields(fields: list[Json], settings: JiraSettings) -> CustomFields:
    def find_field_ids(*names: str) -> tuple[str, ...]:
        expected = {name.strip().casefold() for name in names if name}
        return tuple(dict.fromkeys(field["id"] for field in fields if expected & _get_field_names(field)))

    criteria = find_field_ids(settings.criteria_field)
    if settings.criteria_field and not criteria:
        raise SiteRefusedError(
            f"Jira has no field {settings.criteria_field!r}; set criteria_field to a field's name or id."
        )
    epic = tuple(
        {field["id"]: None for field in fields if (field.get("schema") or {}).get("custom") == _EPIC_LINK_TYPE}
    )
    return CustomFields(
        criteria, find_field_ids(settings.steps_field), find_field_ids("Story Points", "Story point estimate"), epic
    )


def select_field(values: Json, candidates: tuple[str, ...]) -> str:
    """Return the first of `candidates` that is not null in `values`, else the first that is present, else ""."""
    present = [field for field in candidates if field in values]
    return next((field for field in present if values[field] is not None), present[0] if present else "")


def read_issue(raw: Json, custom_fields: CustomFields, url: str, cloud: bool) -> Issue:
    values = raw["fields"]
    criteria, steps, points, epic = (
        values.get(select_field(values, ids))
        for ids in (custom_fields.criteria, custom_fields.steps, custom_fields.points, custom_fields.epic)
    )
    issue_type, project, status = (values.get(name) or {} for name in ("issuetype", "project", "status"))
    title = values.get("summary") or ""
    bodies: dict[str, Body] = {"title": title, "description": values.get("description")}
    if select_field(values, custom_fields.criteria):
        bodies["criteria"] = _validate_criteria_body(criteria)
    description, description_error = parse_or_default("description", read_body, bodies["description"], Document())
    criteria_document, criteria_error = parse_or_default(
        "criteria field", read_body, bodies.get("criteria"), Document()
    )
    links, links_error = parse_or_default("issue links", _read_links, values.get("issuelinks"), ())
    parsed_steps, steps_error = parse_or_default("steps field", parse_steps_field, steps, None)
    if read_error := description_error or criteria_error or links_error or steps_error:
        description = criteria_document = Document()
        bodies = dict.fromkeys(bodies) | {"title": title}
    parent = "" if issue_type.get("subtask") else (values.get("parent") or {}).get("key", "")
    ticket = Ticket(
        key=raw["key"],
        title=title,
        description=description,
        criteria_field=criteria_document if "criteria" in bodies else None,
        type=issue_type.get("name", ""),
        subtask=bool(issue_type.get("subtask")),
        status=status.get("name", ""),
        done=_is_done(status),
        project=project.get("key", ""),
        epic=epic if isinstance(epic, str) else parent,
        points=float(points) if isinstance(points, int | float) else None,
        links=links,
        url=url,
    )
    return Issue(
        id=str(raw["id"]),
        ticket=ticket,
        fields=bodies,
        steps=parsed_steps,
        reporter=read_account(values.get("reporter")).id,
        assignee=read_account(values.get("assignee")).id,
        labels=tuple(values.get("labels") or ()),
        secured=_is_secured(values),
        is_epic=issue_type.get("hierarchyLevel", 0) > 0 or issue_type.get("name", "").casefold() == "epic",
        service_desk=project.get("projectTypeKey") == "service_desk",
        updated=values.get("updated") or "",
        attachments=tuple(_read_attachment(attachment, cloud) for attachment in values.get("attachment") or ()),
        project_id=str(project.get("id", "")),
        read_error=read_error,
    )


def read_account(raw: Json | None) -> Account:
    user = raw or {}
    return Account(user.get("accountId") or user.get("key") or "", user.get("name", ""), user.get("displayName", ""))


def read_comment(raw: Json) -> Comment:
    property_values = [
        entry.get("value") for entry in raw.get("properties") or () if entry.get("key") == INTERNAL_PROPERTY
    ]
    internal = any(isinstance(value, dict) and value.get("internal") in (True, "true") for value in property_values)
    _, read_error = parse_or_default("comment", read_body, raw.get("body"), None)
    return Comment(
        str(raw["id"]),
        read_account(raw.get("author")),
        "" if read_error else raw.get("body"),
        restricted=bool(raw.get("visibility")),
        created=raw.get("created", ""),
        internal=internal or raw.get("jsdPublic") is False,
    )


def _get_field_names(field: Json) -> set[str]:
    """Return the id and all names, case-folded. Only `name` is translated into the account's language."""
    jql_names = field.get("clauseNames") or () if field.get("custom") else ()
    names = (field["id"], field["name"], field.get("untranslatedName") or "", *jql_names)
    return {name.strip().casefold() for name in names}


def _validate_criteria_body(value: Any) -> Body:
    if value is None or isinstance(value, str) or (isinstance(value, dict) and value.get("type") == "doc"):
        return value
    raise SiteRefusedError(
        "The criteria field does not hold text; set criteria_field to a text field, or leave it empty."
    )


def _is_secured(values: Json) -> bool:
    """Check the security level, and the role restriction that team-managed projects use instead."""
    roles = (values.get("issuerestriction") or {}).get("issuerestrictions") or {}
    return bool(values.get("security")) or any(roles.values())


def _is_done(status: Json) -> bool:
    return bool((status.get("statusCategory") or {}).get("key") == "done")


def _read_links(raw: list[Json] | None) -> tuple[TicketLink, ...]:
    return tuple(map(_read_link, raw or ()))


def _read_link(raw: Json) -> TicketLink:
    direction = "outward" if raw.get("outwardIssue") else "inward"
    other = raw[f"{direction}Issue"]
    return TicketLink(raw["type"][direction], other["key"], _is_done(other.get("fields", {}).get("status") or {}))


def _read_attachment(raw: Json, cloud: bool) -> Attachment:
    id, name = str(raw["id"]), raw["filename"]
    path = (
        f"rest/api/3/attachment/content/{quote_path_segment(id)}"
        if cloud
        else f"secure/attachment/{quote_path_segment(id)}/{quote_path_segment(name)}"
    )
    return Attachment(id, name, "1", raw.get("size", 0), read_account(raw.get("author")).id, path)
