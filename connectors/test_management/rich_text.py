"""Reads, writes and edits the markup of one field of a test."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import zip_longest
from typing import Literal

from connectors.document import Document
from connectors.markup.body import read_body
from connectors.markup.html import read_html
from connectors.markup.render.spans import replace_unprintable
from connectors.markup.render.wiki import render_inline
from connectors.markup.revise import UnsafeEditError, apply_edits
from connectors.message import Span
from connectors.records import TextEdit
from connectors.test_management.errors import UpdateRefusedError
from connectors.test_management.html_edits import edit_html, escape_html

Markup = Literal["wiki", "html"]


@lru_cache(maxsize=4096)  # the cells of one batch of tests, which is validated first and then stored
def read_markup(source: str, markup: Markup) -> Document:
    return read_html(source) if markup == "html" else read_body(source)


def render_text(text: str, markup: Markup) -> str:
    """Return markup that displays `text` literally."""
    lines = _split_lines(replace_unprintable(text))
    if markup == "html":
        return escape_html("\n".join(lines))
    return "\n".join(render_inline((Span(line),)) for line in lines)


def edit_markup(source: str, text: str, markup: Markup, field_name: str) -> str:
    """Return `source` with only those words changed that differ from `text`, or raise UpdateRefusedError."""
    old, text = read_markup(source, markup), replace_unprintable(text)
    if old.text.split() == text.split():
        return source
    if source.strip() == render_text(old.text, markup):  # it has no formatting to preserve
        return render_text(text, markup)
    refusal = UpdateRefusedError(f"{field_name} cannot be edited without changing its formatting, links or images.")
    try:
        if markup == "html":
            edited = edit_html(source, old.text, text)
        else:
            edited = str(apply_edits(source, list(_compute_line_edits(old.text, text)), adf=False))
    except UnsafeEditError:
        raise refusal from None  # its message quotes the test
    new = read_markup(edited, markup)
    if new.text.split() != text.split() or not set(old.references) <= set(new.references):
        raise refusal
    return edited


def _split_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _compute_line_edits(old_text: str, new_text: str) -> Iterator[TextEdit]:
    # `Document.text` prefixes list items with "- ", which is not part of their text.
    old, new = ([line.removeprefix("- ") for line in _split_lines(text)] for text in (old_text, new_text))
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for index, (before, after) in enumerate(zip_longest(old[old_start:old_end], new[new_start:new_end]), new_start):
            if before is None and index:
                yield TextEdit("description", "insert", new[index - 1], after)
            elif before is None:
                yield TextEdit("description", "prepend", "", after)
            elif before != after:
                yield TextEdit("description", "replace", before, after or "")
