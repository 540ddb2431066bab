"""Resolves a report's request: the tickets, tests and pages of its scope, and the start of its period."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from bot.core.services import Services
from bot.messages.release import format_time
from bot.services.finding_routing import get_item_keys
from bot.services.release.page_links import find_linked_sources
from bot.services.release.project_data import ProjectData
from bot.store.baselines import DATE_PATTERN, find_baseline, list_baselines
from bot.store.tables import BaselineRow
from config.errors import InputError
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.escaping import quote_query_literal

ScopeKind = Literal["project", "version", "sprint", "epic", "jql"]

SCOPE_LABELS: dict[ScopeKind, str] = {
    "project": "whole project",
    "version": "fix version",
    "sprint": "sprint",
    "epic": "epic",
    "jql": "JQL",
}
_JQL_FIELDS = {"version": "fixVersion", "sprint": "sprint"}


@dataclass(frozen=True, slots=True)
class Scope:
    label: str
    is_whole_project: bool
    issue_ids: frozenset[str]  # all that match, including those that the report may not name
    keys: frozenset[str]  # the matching tickets and tests, and the tests of those tickets
    source_ids: frozenset[str]  # the pages that these rest on, and the edited stories


@dataclass(frozen=True, slots=True)
class Period:
    label: str
    start: float
    loaded: float  # the timestamp of the project's first load
    upgraded: float  # before this timestamp, closures and edits of stories have no recorded time; 0 if none do
    baseline: BaselineRow | None = None


def resolve_period(services: Services, project: str, since: str) -> Period:
    """`since` is a date or a baseline's name. If empty, it is the newest baseline, or else the first load."""
    if not (loaded_text := services.database.get_value(f"loaded:{project}")):
        raise InputError(f"{project} is not loaded yet. Run `storytrace sync`.")
    loaded, since = float(loaded_text), since.strip()
    upgraded = float(services.database.get_value("closures recorded") or 0)
    if DATE_PATTERN.fullmatch(since):
        start = _parse_date(since)
        return Period(format_time(start), start, loaded, upgraded)
    if since:
        if not (baseline := find_baseline(services.database, project, since)):
            raise InputError(f"“{since}” is neither a baseline of {project} nor a date such as 2026-03-01.")
    elif not (baseline := next(iter(list_baselines(services.database, project)), None)):
        return Period(f"the first load ({format_time(loaded)})", loaded, loaded, upgraded)
    label = f"baseline “{baseline.name}” ({format_time(baseline.created)})"
    return Period(label, baseline.created, loaded, upgraded, baseline)


def resolve_scope(data: ProjectData, kind: ScopeKind, value: str) -> Scope:
    """Raise InputError if the scope is unknown or has no ticket, since an empty report would read as approval."""
    project, value = data.pairing.project, value.strip()
    if kind == "project":
        label, issue_ids, keys = f"project {project}", set(data.keys_by_issue_id), {*data.items}
    else:
        if not value:
            raise InputError(f"Name the {SCOPE_LABELS[kind]}.")
        if kind == "epic":
            value = value.upper()
            issue_ids = {data.items[key].issue_id for key, ticket in data.tickets.items() if ticket.epic == value}
        else:
            issue_ids = _search_issue_ids(data, kind, value)
        label = f"epic {value}" if kind == "epic" else f"{SCOPE_LABELS[kind]} “{value}”"
        keys = {data.keys_by_issue_id[issue_id] for issue_id in issue_ids & data.keys_by_issue_id.keys()}
        keys |= data.list_story_tests(keys)
    if not keys and kind == "epic" and value in data.items:
        raise InputError(_describe_childless_item(data, value))
    if not keys:
        raise InputError(f"The {label} has no ticket of {project} that a report may name. Check the spelling.")
    source_ids = find_linked_sources(data, keys)
    source_ids |= {
        alert.source_id
        for alert in data.alerts
        if kind == "project" or alert.issue_id in issue_ids or not keys.isdisjoint(get_item_keys(alert.findings))
    }
    source_ids |= {f"issue:{issue_id}" for issue_id in issue_ids} & data.sources.keys()
    return Scope(label, kind == "project", frozenset(issue_ids), frozenset(keys), frozenset(source_ids))


def _describe_childless_item(data: ProjectData, key: str) -> str:
    ticket = data.tickets.get(key)
    if ticket and ticket.type.casefold() == "epic":
        return f"The epic {key} has no ticket of {data.pairing.project} that a report may name."
    hint = f" Its epic is {ticket.epic}." if ticket and ticket.epic in data.tickets else ""
    return f"{key} is not an epic: its type is {ticket.type if ticket else 'Test'}.{hint}"


def _search_issue_ids(data: ProjectData, kind: ScopeKind, value: str) -> set[str]:
    project = quote_query_literal(data.pairing.project)
    jql = value if kind == "jql" else f"project = {project} AND {_JQL_FIELDS[kind]} = {quote_query_literal(value)}"
    try:
        return set(data.services.jira.search_issue_ids(jql))
    except SiteRefusedError as error:
        if error.status != 400:
            raise
        problem = "does not accept the JQL" if kind == "jql" else f"knows no {SCOPE_LABELS[kind]}"
        raise InputError(f"Jira {problem} “{value}”. Try it in Jira's search.") from error


def _parse_date(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
        timestamp = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError as error:
        raise InputError(f"“{text}” is not a valid date. Write it as 2026-03-01 or 2026-03-01T14:30.") from error
    if not 0 <= timestamp <= time.time():
        raise InputError(f"{text} is in the future or before 1970. Times without an offset are in UTC.")
    return timestamp
