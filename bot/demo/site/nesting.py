"""Deeply nested content. Real sites store and serve it, although it exceeds Python's recursion limit."""

import json
from collections.abc import Iterator
from typing import Any

from flask.json.provider import DefaultJSONProvider

from bot.demo.site.content import MAX_TEXT_LENGTH, Json


def convert_nested_adf_to_wiki(document: Json) -> str:
    """Return each text node as a line, indented by its list depth, up to Jira's length limit."""
    lines, stack = [], [(document, 0)]
    while stack:
        node, depth = stack.pop()
        if "text" in node:
            lines.append(f"{'*' * depth} {node['text']}".lstrip())
        depth += node.get("type") == "listItem"
        stack += [(child, depth) for child in reversed(node.get("content", ()))]
    return "\n".join(lines)[:MAX_TEXT_LENGTH]


def encode_json(value: Any) -> str:
    try:
        return json.dumps(value)
    except RecursionError:
        return "".join(_encode_iteratively(value))


class NestedJsonProvider(DefaultJSONProvider):
    def dumps(self, obj: Any, **kwargs: Any) -> str:
        return encode_json(obj)


def _encode_iteratively(root: Any) -> Iterator[str]:
    stack: list[tuple[str, Any]] = [("", root)]  # JSON text, and the value that follows it or `...`
    while stack:
        prefix, value = stack.pop()
        yield prefix
        if isinstance(value, dict | list):
            is_object = isinstance(value, dict)
            keys = [f"{json.dumps(key)}:" if is_object else "" for key in value]
            children = value.values() if isinstance(value, dict) else value
            entries = [("," * bool(index) + keys[index], child) for index, child in enumerate(children)]
            yield "{" if is_object else "["
            stack += [("}" if is_object else "]", ...), *reversed(entries)]
        elif value is not ...:
            yield json.dumps(value)
