"""Decodes a site's JSON so that one item's content cannot fail the whole response."""

import json
import re
from typing import Any

from connectors.markup.tree import MAX_NESTING

# An ADF node takes two JSON levels. A body that is cut here is still too deep to parse, so it is unreadable.
MAX_JSON_DEPTH = 2 * MAX_NESTING + 50

# Escaped backslashes and surrogate pairs are matched first, so that they are skipped.
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<invalid>u0000|ud[89a-f]..))", re.IGNORECASE)
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|(?P<open>[\[{])|(?P<close>[\]}])', re.DOTALL)


def decode_json(content: bytes) -> Any:
    """Replace NUL and lone surrogates, which no database stores, with U+FFFD. Raise ValueError for invalid JSON."""
    text = content.decode("utf-8-sig", "replace").replace("\0", "\ufffd")
    text = _ESCAPE.sub(lambda escape: "\ufffd" if escape["invalid"] else escape[0], text)
    try:
        return json.loads(text)
    except RecursionError:
        return json.loads(_truncate_nesting(text))


def _truncate_nesting(text: str) -> str:
    """Replace each array or object below MAX_JSON_DEPTH with null."""
    parts, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token["open"]:
            depth += 1
            if depth == MAX_JSON_DEPTH:
                parts.append(text[start : token.start()])
        elif token["close"]:
            if depth == MAX_JSON_DEPTH:
                start = token.end()
            depth -= 1
    if depth:
        raise ValueError("The JSON has unbalanced brackets.")
    return "null".join((*parts, text[start:]))
