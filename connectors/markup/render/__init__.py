"""Renders messages and documents. All strings are escaped; only a span's HTTP or HTTPS URL becomes a link.

`terminal` is not re-exported, because rich is slow to import and the server does not need it.
"""

from connectors.markup.render.adf import to_adf
from connectors.markup.render.documents import document_to_adf, document_to_storage, document_to_wiki
from connectors.markup.render.html import to_html
from connectors.markup.render.markdown import to_markdown
from connectors.markup.render.standalone import convert_html_to_markdown, to_html_page
from connectors.markup.render.text import to_text
from connectors.markup.render.truncation import truncate_message
from connectors.markup.render.wiki import to_wiki

__all__ = [
    "convert_html_to_markdown",
    "document_to_adf",
    "document_to_storage",
    "document_to_wiki",
    "to_adf",
    "to_html",
    "to_html_page",
    "to_markdown",
    "to_text",
    "to_wiki",
    "truncate_message",
]
