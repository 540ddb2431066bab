"""Template helpers that format timestamps, counts, URLs and messages."""

import time
from datetime import UTC, datetime
from urllib.parse import urlencode

from flask import request, url_for
from markupsafe import Markup

from bot.messages.counts import format_count
from connectors.markup.render import to_html
from connectors.message import Message

_TIME_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


def render_relative_time(timestamp: float) -> Markup:
    """Render `timestamp` as a relative time such as "5 min ago", with the exact time as tooltip."""
    seconds = time.time() - timestamp
    duration = next(
        (
            f"{int(abs(seconds) // unit_seconds)} {unit}"
            for unit, unit_seconds in _TIME_UNITS
            if abs(seconds) >= unit_seconds
        ),
        "",
    )
    past, future = (f"{duration} ago", f"in {duration}") if duration else ("just now", "in a moment")
    utc_time = datetime.fromtimestamp(timestamp, UTC)
    return Markup('<time datetime="{}" title="{}">{}</time>').format(
        utc_time.isoformat(timespec="seconds"), f"{utc_time:%Y-%m-%d %H:%M:%S} UTC", past if seconds >= 0 else future
    )


def render_message(message: Message) -> Markup:
    return Markup(to_html(message))


def build_current_url(**overrides: object) -> str:
    """Return the current URL with `overrides` applied to its query string. None or "" removes a parameter."""
    arguments = {name: value for name, value in (request.args.to_dict() | overrides).items() if value not in (None, "")}
    return f"{request.script_root}{request.path}?{urlencode(arguments)}".rstrip("?")


def get_safe_redirect_url(requested_url: str | None) -> str:
    """Return `requested_url` if it is inside the console, else the console root. Prevents open redirects."""
    console_root = url_for("console.activity.list_events")
    return (
        requested_url
        if requested_url and requested_url.startswith(console_root) and requested_url.isprintable()
        else console_root
    )


def filter_http_url(url: str) -> str:
    """Return `url` if its scheme is http or https, else "". URLs from a site or a file are untrusted."""
    return url if url.lower().startswith(("http://", "https://")) else ""


TEMPLATE_HELPERS = {
    helper.__name__: helper
    for helper in (render_relative_time, format_count, render_message, build_current_url, filter_http_url)
}
