"""Parses Xray's manual test steps, from Jira's steps field and from its JSON text in a file.

A step has `step`, `data` and `result` before Xray 4, and named `fields` in later versions. A cell is a scalar, an ADF
document, or an object that wraps wiki markup in `raw` or `value`.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from connectors.markup.body import read_body
from connectors.records import Step

# Maps a step's keys to the key indices of "action", "data" and "expected", by priority.
FieldLocator = Callable[[Sequence[str]], Mapping[str, Sequence[int]]]

_XRAY_KEYS = {"action": ("action", "step"), "data": ("data",), "expected": ("expected result", "result")}


def parse_steps_field(value: Any) -> tuple[Step, ...] | None:
    """Parse the value of Jira's steps field. Return None if it has no `steps` list; raise TypeError for a bad step."""
    if not isinstance(value, dict) or not isinstance(value.get("steps"), list):
        return None
    return _parse_entries(value["steps"], _locate_xray_fields, is_wiki=True)


def parse_steps_json(text: str, locate_fields: FieldLocator) -> tuple[Step, ...]:
    """Parse `text` as a JSON list of steps or as the steps field's value. Return () for any other text."""
    try:
        value = json.loads(text) if text.startswith(("[", "{")) else []
        entries = value.get("steps", []) if isinstance(value, dict) else value
        steps = _parse_entries(entries, locate_fields, is_wiki=False)
    except (ValueError, TypeError, RecursionError):
        return ()
    return steps if any(step != Step() for step in steps) else ()


def _parse_entries(entries: list[Any], locate_fields: FieldLocator, is_wiki: bool) -> tuple[Step, ...]:
    if not all(isinstance(entry, dict) and isinstance(entry.get("fields") or entry, dict) for entry in entries):
        raise TypeError("Each step and its `fields` must be a JSON object.")
    if all(isinstance(entry.get("index"), int) for entry in entries):
        entries = sorted(entries, key=lambda entry: entry["index"])
    steps = []
    for entry in entries:
        fields = entry.get("fields") or entry
        cells, indices = list(fields.values()), locate_fields(list(fields))
        texts = {part: _read_cell(cells[indices[part][0]], is_wiki) for part in _XRAY_KEYS if indices.get(part)}
        steps.append(Step(**texts))
    return tuple(steps)


def _locate_xray_fields(keys: Sequence[str]) -> dict[str, list[int]]:
    names = [key.casefold() for key in keys]
    return {part: [names.index(name) for name in aliases if name in names] for part, aliases in _XRAY_KEYS.items()}


def _read_cell(cell: Any, is_wiki: bool) -> str:
    if cell is None:
        return ""
    if isinstance(cell, list):
        return "\n".join(_read_cell(item, is_wiki) for item in cell)
    if not isinstance(cell, dict):
        return read_body(str(cell)).text if is_wiki else str(cell).strip()
    if cell.get("type") == "doc":
        return read_body(cell).text
    if "raw" in cell or "value" in cell:
        return _read_cell(cell.get("raw", cell.get("value")), is_wiki=True)
    return json.dumps(cell, ensure_ascii=False) if cell else ""  # structured test data
