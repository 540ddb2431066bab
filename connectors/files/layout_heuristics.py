"""Heuristics shared by the DOCX and PDF readers for files without structural markup."""

import re
from collections.abc import Sequence

from connectors.files.columns import KNOWN_COLUMN_NAMES, normalize_name

MAX_HEADER_CELL_WORDS = 5

CONTENTS_TITLE = re.compile(
    r"(?:\d+\.? )?(?:(?:table of )?contents?|(?:list|table) of (?:figures|tables)|inhalt(?:sverzeichnis)?|sommaire)",
    re.IGNORECASE,
)


def is_likely_header(cells: Sequence[str]) -> bool:
    """Return whether all `cells` are short and none is a value, a sentence or a label."""
    if len(cells) == 2 and _is_glossary_entry(*cells):
        return False
    return all(cells[1:]) and not any(
        len(cell.split()) > MAX_HEADER_CELL_WORDS
        or cell.endswith(":")
        or any(map(str.isdigit, cell))
        or _is_sentence(cell)
        for cell in cells
    )


def _is_glossary_entry(term: str, definition: str) -> bool:
    """Return whether `definition` explains `term` or expands it as an abbreviation."""
    if KNOWN_COLUMN_NAMES.intersection(map(normalize_name, (term, definition))):
        return False
    return len(definition.split()) > (
        1 if term.isupper() and not definition.isupper() else max(2, len(term.split()) + 1)
    )


def _is_sentence(cell: str) -> bool:
    return cell.endswith(".") and len(cell.split()) > 2
