"""Reduces a document to one chapter."""

from dataclasses import replace

from agents.scenarios.chapters import retrieve_chapter
from connectors.document import Document


def select_chapter(document: Document, query: str | None) -> Document:
    """Return `document` with the sections of the chapter that `query` names, but not those that it refers to."""
    if not query:
        return document
    path = retrieve_chapter(document, query).passages[0].section.path
    return replace(document, sections=tuple(each for each in document.sections if each.path[: len(path)] == path))
