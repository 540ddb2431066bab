"""Escapes values for URL paths, JQL and CQL."""

import math
from datetime import timedelta
from urllib.parse import quote


def quote_path_segment(value: str) -> str:
    """Percent-encode `value`. A dots-only value would traverse the path even when encoded, so it becomes "-"."""
    return quote(value, safe="") if value.strip(".") else "-"


def quote_query_literal(value: str) -> str:
    """Return `value` as a JQL or CQL string literal."""
    escaped = " ".join(value.splitlines()).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def format_relative_time(window: timedelta) -> str:
    """Format `window` as a relative time, which is independent of the account's time zone and the local clock."""
    return f"-{math.ceil(window / timedelta(minutes=1))}m"
