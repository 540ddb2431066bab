"""Reads tickets from a table, including Jira's CSV export."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from unicodedata import normalize

from connectors.files.cell_markup import read_cells
from connectors.files.columns import JIRA_NAMES, TICKET_SCHEMA, is_jira_export, normalize_name
from connectors.files.grid import FullWidthCellText, MergedCellText
from connectors.files.input_file import InputFile
from connectors.files.table_validation import reject_test_tables
from connectors.files.tables import (
    RecordTable,
    TextRow,
    find_tables,
    has_own_text,
    is_caption,
    make_unique_ids,
    read_grids,
)
from connectors.files.unused_columns import list_unused_column_notes
from connectors.records import Ticket, TicketLink

DONE_STATUSES = frozenset(
    [
        "done",
        "closed",
        "resolved",
        "complete",
        "completed",
        "finished",
        "released",
        "shipped",
        "delivered",
        "deployed",
        "fixed",
        "cancelled",
        "canceled",
        "rejected",
        "wontdo",
        "wontfix",
        "duplicate",
        *map(normalize_name, JIRA_NAMES["done_statuses"]),
    ]
)
TOTAL_ROW_LABELS = frozenset({"total", "totals", "subtotal", "grandtotal", "sum", "summe", "gesamt"})
UNRESOLVED_VALUES = frozenset({"", "unresolved", "none", *map(normalize_name, JIRA_NAMES["unresolved_values"])})
SUBTASK_TYPES = frozenset(map(normalize_name, JIRA_NAMES["subtask_types"]))
# The settings name issue types in English by default.
ENGLISH_TYPES = {name.casefold(): english for english, names in JIRA_NAMES["issue_types"].items() for name in names}
# The export gives a link's type and direction; these are Jira's (outward, inward) descriptions.
LINK_RELATIONS = {
    "blocks": ("blocks", "is blocked by"),
    "cloners": ("clones", "is cloned by"),
    "dependency": ("depends on", "is depended on by"),
    "depends": ("depends on", "is depended on by"),
    "duplicate": ("duplicates", "is duplicated by"),
    "problem/incident": ("causes", "is caused by"),
    "relates": ("relates to", "relates to"),
    "test": ("tests", "is tested by"),
    "tests": ("tests", "is tested by"),
}

_LINK_COLUMN = re.compile(r"([^()]+) \((.+)\)")
_LINK_DIRECTIONS = {
    normalize_name(prefix): direction
    for direction, prefixes in JIRA_NAMES["link_prefixes"].items()
    for prefix in prefixes
}
_LINK_SEPARATOR = re.compile(r"[\s,;]+")
_POINTS = re.compile(r"\d{1,6}(?:[.,]\d+)?(?:[eE][+-]?0?\d)?")


def read_tickets(source: InputFile, on_notes: Callable[[list[str]], object] | None = None) -> list[Ticket]:
    """`on_notes` receives the notes on columns that were not read."""
    if tickets := try_read_jira_search(source):
        return tickets
    tables = find_tables(read_grids(source), TICKET_SCHEMA, source.name)
    reject_test_tables(tables, source.name)
    if on_notes:
        on_notes(list_unused_column_notes(tables, TICKET_SCHEMA, source.name))
    return extract_tickets_from_tables(tables)


def try_read_jira_search(source: InputFile) -> list[Ticket]:
    if source.suffix != ".json":
        return []
    from connectors.files.jira_search import read_jira_search  # loads the HTTP libraries

    return read_jira_search(source)


def extract_tickets_from_tables(tables: Sequence[RecordTable]) -> list[Ticket]:
    tickets = [ticket for table in tables for ticket in _parse_tickets(table)]
    done_keys = {ticket.key for ticket in tickets if ticket.done}
    return [
        replace(ticket, key=key, links=tuple(replace(link, done=link.key in done_keys) for link in ticket.links))
        if ticket.links or key != ticket.key
        else ticket
        for ticket, key in zip(tickets, make_unique_ids(ticket.key for ticket in tickets), strict=True)
    ]


def _parse_tickets(table: RecordTable) -> list[Ticket]:
    from_jira = is_jira_export(table.header)
    relations = _find_link_columns(table.header)
    # The export references a parent by its internal id.
    keys = {
        issue_id: table.get_value(row, "id") for row in table.rows if (issue_id := table.get_value(row, "issue id"))
    }
    empty_values = dict.fromkeys(TICKET_SCHEMA.field_aliases, "")
    tickets = []
    for rows in _group_rows_by_ticket(table):
        values = empty_values | {field: str(table.get_value(rows[0], field)) for field in table.columns}
        criteria = table.get_cells(rows, "criteria")
        subtask = normalize_name(values["type"]) in SUBTASK_TYPES
        links = (
            TicketLink(relation, key)
            for column, relation in relations.items()
            for key in _LINK_SEPARATOR.split(rows[0][column])
            if key
        )
        ticket = Ticket(
            key=values["id"],
            title=" ".join(values["title"].split()),
            description=read_cells(table.get_cells(rows, "text"), from_jira),
            criteria_field=read_cells(criteria, from_jira) if "criteria" in table.columns else None,
            type=ENGLISH_TYPES.get(values["type"].casefold(), values["type"]),
            subtask=subtask,
            status=values["status"],
            done=_is_done(values["category"], values["resolution"], values["status"]),
            project=values["project"],
            epic="" if subtask else keys.get(values["epic"], values["epic"]),
            points=_parse_points(values["points"]),
            links=tuple(links),
            url=values["url"],
        )
        is_total = not ticket.key and normalize_name(ticket.title) in TOTAL_ROW_LABELS
        if (ticket.title and not is_total) or ticket.description.sections or criteria or not is_caption(ticket.key):
            tickets.append(ticket)
    return tickets


def _group_rows_by_ticket(table: RecordTable) -> list[list[TextRow]]:
    """Group rows by ticket. A row continues a ticket if its id cell is merged or it contains only criteria."""
    groups: list[list[TextRow]] = []
    for row in table.rows:
        if FullWidthCellText in map(type, row):
            continue
        is_merged = isinstance(table.get_value(row, "id"), MergedCellText)
        if groups and (
            is_merged or not has_own_text([table.get_value(row, field) for field in ("id", "title", "text")])
        ):
            groups[-1].append(row)
        else:
            groups.append([row])
    return groups


def _find_link_columns(header: TextRow) -> dict[int, str]:
    relations = {}
    for column, name in enumerate(header):
        if (link := _LINK_COLUMN.fullmatch(name.lower())) and (
            direction := _LINK_DIRECTIONS.get(normalize_name(link[1]))
        ):
            outward, inward = LINK_RELATIONS.get(link[2], (link[2], f"{link[2]} (inward)"))
            relations[column] = outward if direction == "outward" else inward
    return relations


def _parse_points(cell: str) -> float | None:
    if cell in ("½", "1/2"):  # a planning poker value
        return 0.5
    number = _POINTS.match(normalize("NFKC", cell))
    return float(number[0].replace(",", ".")) if number else None


def _is_done(category: str, resolution: str, status: str) -> bool:
    if category:
        return normalize_name(category) in DONE_STATUSES
    return normalize_name(resolution) not in UNRESOLVED_VALUES or normalize_name(status) in DONE_STATUSES
