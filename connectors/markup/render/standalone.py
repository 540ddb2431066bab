"""Renders a message as a standalone HTML page, and converts HTML that has no message form to Markdown."""

from connectors.markup.render.html import part_to_html, render_inline
from connectors.message import Heading, Message, Span

_PAGE_HEADER = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem;
       overflow-wrap: anywhere }
h2, h3 { border-top: 1px solid #8886; padding-top: 1rem; margin-top: 2rem }
table { border-collapse: collapse }
th, td { border-bottom: 1px solid #8886; padding: .25rem 1.5rem .25rem 0; text-align: left }
blockquote { border-left: 3px solid #8888; margin: .5rem 0; padding-left: 1rem }
table + table, li + li { margin-top: .5rem }
td:last-child, th:last-child { overflow-wrap: break-word }
del { background: #e5484d33 }
ins { background: #30a46c40; text-decoration: none }
summary { cursor: pointer }
</style>
"""


def to_html_page(message: Message, title: str) -> str:
    """Return a complete HTML page that loads no other resource. `title` is its level-1 heading."""
    return wrap_html_page(_render_body(message, title), title)


def wrap_html_page(body_html: str, title: str) -> str:
    title_html = render_inline((Span(" ".join(title.split())),))
    return f"{_PAGE_HEADER}<title>{title_html}</title>\n<main>{body_html}</main></html>\n"


def convert_html_to_markdown(html: str) -> str:
    """Convert `html`, which must come from this package's HTML renderers."""
    from connectors.markup.render.markdown_converter import LiteralTextConverter  # markdownify is slow to import

    return LiteralTextConverter().convert(html)


def _render_body(message: Message, title: str) -> str:
    heading = [part_to_html(Heading(title), 1)] if title else []
    return "\n".join([*heading, *(part_to_html(part, 2) for part in message)])
