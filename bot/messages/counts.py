"""Formats pluralised counts and truncated lists."""

from collections.abc import Sequence

from connectors.message import ItemList, Line, make_italic, make_line


def format_count(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def build_truncated_list(lines: Sequence[Line], limit: int) -> ItemList:
    overflow_lines = [make_line(make_italic(f"and {len(lines) - limit} more"))] if len(lines) > limit else []
    return ItemList((*lines[:limit], *overflow_lines))
