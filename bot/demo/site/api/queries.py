"""Evaluates a subset of JQL and CQL: comparisons joined by AND. Other syntax is rejected."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TypeVar

from bot.demo.site.api.request_helpers import abort_request, site

T = TypeVar("T")

_VALUE = r'"(?:[^"\\]|\\.)*"|[\w-]+'
_CLAUSE = re.compile(
    rf"\s*(\w+)\s*(?:(=|!=|>=)\s*(?:now\(({_VALUE})\)|({_VALUE}))|\s(in)\s*\(((?:{_VALUE})(?:\s*,\s*(?:{_VALUE}))*)\))"
    r"(?:\s+AND\s(?=\s*\w)|\s*$)",
    re.IGNORECASE,
)
_ORDER = re.compile(r"\s+ORDER BY (key|created|updated)(?: (ASC|DESC))?\s*$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class QueryClause:
    field: str
    operator: str
    values: frozenset[str]


def split_order_by(query: str) -> tuple[str, str, bool]:
    """Split `query` into (conditions, sort field, is descending)."""
    order = _ORDER.search(query)
    if not order:
        return query, "key", True
    return query[: order.start()], order[1].lower(), (order[2] or "").upper() == "DESC"


def parse_query(query: str) -> list[QueryClause]:
    clauses: list[QueryClause] = []
    position = 0
    while position < len(query) or not clauses:
        match = _CLAUSE.match(query, position)
        if not match:
            abort_request(400, f"The query is not understood at character {position}.")
        literals = re.findall(_VALUE, match[3] or match[4] or match[6])
        values = (re.sub(r"\\(.)", r"\1", value[1:-1]) if value[0] == '"' else value for value in literals)
        clauses.append(
            QueryClause(match[1].lower(), (match[2] or match[5]).lower(), frozenset(map(str.casefold, values)))
        )
        position = match.end()
    return clauses


def filter_items(
    items: Iterable[T],
    clauses: list[QueryClause],
    text_fields: Mapping[str, Callable[[T], Iterable[str]]],
    time_fields: Mapping[str, Callable[[T], datetime]],
) -> list[T]:
    matches = list(items)
    for clause in clauses:
        if clause.field in time_fields and clause.operator == ">=":
            since, get_time = _parse_relative_time(*clause.values), time_fields[clause.field]
            matches = [item for item in matches if get_time(item) >= since]
        elif clause.field in text_fields and clause.operator != ">=":
            get_texts, negated = text_fields[clause.field], clause.operator == "!="
            matches = [
                item for item in matches if clause.values.isdisjoint(map(str.casefold, get_texts(item))) == negated
            ]
        else:
            abort_request(400, f"The field {clause.field} does not exist or does not take {clause.operator}.")
    return matches


def _parse_relative_time(value: str) -> datetime:
    if not re.fullmatch(r"-[0-9]{1,9}m", value):
        abort_request(400, "Only times such as -15m are understood: a date would be read in the account's time zone.")
    return site.now() + timedelta(minutes=int(value[:-1]))
