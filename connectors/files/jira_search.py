"""Reads a saved Jira REST search response with the live connector's issue parser."""

from pydantic import BaseModel, ValidationError

from config.errors import InputError
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.jira_parsing import CustomFields, read_issue
from connectors.atlassian.transport import Json
from connectors.files.columns import TICKET_SCHEMA
from connectors.files.input_file import InputFile
from connectors.records import Ticket

MIN_PROSE_WORDS = 5  # shorter values are ranks, labels or epic names


class _SavedIssue(BaseModel):
    id: str | int = ""
    key: str
    fields: Json


class _SearchResponse(BaseModel):
    issues: list[_SavedIssue]
    names: dict[str, str] = {}  # field names by id; only sent for `expand=names`


def read_jira_search(source: InputFile) -> list[Ticket]:
    """Return the tickets in `source`, or an empty list if it is not a search response."""
    try:
        search = _SearchResponse.model_validate_json(source.decode_text())
    except ValidationError:
        return []
    if not search.names and (unnamed_fields := _find_custom_text_fields(search)):
        raise InputError(
            f"{source.name} does not name its custom fields, and {unnamed_fields[0]} may hold acceptance criteria. "
            "Repeat the search with expand=names."
        )
    ids, columns = list(search.names), TICKET_SCHEMA.locate_columns(list(search.names.values()))
    criteria, points, epic = (
        tuple(ids[column] for column in columns.get(field, ()) if ids[column].startswith("customfield_"))
        for field in ("criteria", "points", "epic")
    )
    custom_fields = CustomFields(criteria=criteria, steps=(), points=points, epic=epic)
    try:
        return [read_issue(dict(issue), custom_fields, url="", cloud=True).ticket for issue in search.issues]
    except (SiteRefusedError, LookupError, TypeError, AttributeError):
        raise InputError(f"{source.name} has fields in a form that cannot be read. Export the issues as CSV.") from None


def _find_custom_text_fields(search: _SearchResponse) -> list[str]:
    fields = (field for issue in search.issues for field in issue.fields.items())
    return [name for name, value in fields if name.startswith("customfield_") and _is_prose(value)]


def _is_prose(value: object) -> bool:
    if isinstance(value, dict):
        return value.get("type") == "doc"
    # The development panel keeps its state in a text field, as "{summaryBean=...".
    return isinstance(value, str) and len(value.split()) >= MIN_PROSE_WORDS and not value.startswith("{summaryBean")
