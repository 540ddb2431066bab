"""Truncates comments to the site's size limit."""

import json
from collections.abc import Callable
from typing import TypeVar

from connectors.markup.body import Body
from connectors.markup.render import truncate_message
from connectors.markup.render.truncation import MAX_JIRA_TEXT_LENGTH
from connectors.message import Message, make_paragraph

B = TypeVar("B", bound=Body)


def measure_body_size(body: Body) -> int:
    """Return the size of `body` as Jira measures it: in UTF-16 code units, with ADF serialized as JSON."""
    text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode("utf-16-le", "replace")) // 2


def render_within_limit(message: Message, render: Callable[[Message], B]) -> B:
    def measure_size(candidate: Message) -> int:
        return measure_body_size(render(candidate))

    truncated = truncate_message(message, measure_size, MAX_JIRA_TEXT_LENGTH)
    # Truncation preserves the last part, which can be the oversized one.
    if measure_size(truncated) > MAX_JIRA_TEXT_LENGTH:
        truncated = truncate_message((*message, make_paragraph()), measure_size, MAX_JIRA_TEXT_LENGTH)
    return render(truncated)
