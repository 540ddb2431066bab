"""Edits the words of a cell and keeps its other runs, including those that are not read: struck text and footnotes."""

import html
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.utils.escape import unescape

from connectors.files.cell_markup import MarkupCellText, parse_cell_markup
from connectors.files.input_file import normalize_text
from connectors.files.sheet_writer import sanitize_text
from connectors.files.superscripts import format_superscript
from connectors.files.symbol_fonts import decode_symbols

_TOKEN = re.compile(r"\w+|\W")


class _Character(NamedTuple):
    stored: str
    font: InlineFont | None  # None for the font of the cell
    displayed: str = ""  # empty if struck


def edit_rich_text(cell: Any, old_text: str, new_text: str) -> CellRichText | None:
    """Return the runs of `cell`, which reads as `old_text`, edited to `new_text`. None if it has no runs to keep."""
    if not isinstance(cell.value, CellRichText) and not (cell.font.strike and cell.value and cell.data_type != "f"):
        return None
    characters = list(_iter_characters(cell))
    indexes = _locate_characters(old_text, characters)
    if indexes is None:
        return None
    end_index = max(
        (index + 1 for index, character in enumerate(characters) if character.displayed.strip()),
        default=len(characters),
    )
    replacements = [[character] for character in characters] + [[]]
    for start, end, text in _iter_edits(
        old_text, sanitize_text(new_text) if old_text else f" {sanitize_text(new_text)}"
    ):
        for index in indexes[start:end]:
            replacements[index] = []
        font = characters[indexes[start if start < end else max(start - 1, 0)]].font if indexes else None
        if font and (font.vertAlign or decode_symbols(text, font.rFont or "") != text):
            font = None  # it would display `text` as other characters
        replacements[indexes[start] if start < len(indexes) else end_index].insert(0, _Character(text, font))
    edited = (character for replacement in replacements for character in replacement if character.stored)
    runs = (
        (font, "".join(character.stored for character in group))
        for font, group in groupby(edited, key=lambda character: character.font)
    )
    return CellRichText([TextBlock(font, text) if font else text for font, text in runs]) or None


def edit_markup(old_text: str, new_text: str) -> str:
    """Return the HTML of `old_text` edited to display `new_text`, or else `new_text`, as when an edit spans tags."""
    if not isinstance(old_text, MarkupCellText):
        return new_text
    source, displayed = old_text.source, str(old_text)
    for start, end, text in reversed(list(_iter_edits(displayed, new_text))):
        # An insertion has no text to search for, so it replaces the adjacent character.
        first, last = (start, end) if start < end else (start - 1, end) if start else (0, 1)
        replacement = html.escape(displayed[first:start] + text + displayed[end:last], quote=False)
        candidates = (
            source[: match.start()] + replacement + source[match.end() :]
            for match in re.finditer(re.escape(displayed[first:last]), source)
        )
        displayed = displayed[:start] + text + displayed[end:]
        source = next((candidate for candidate in candidates if parse_cell_markup(candidate) == displayed), "")
    return source or new_text


def _iter_characters(cell: Any) -> Iterator[_Character]:
    # The font of an edited cell is not struck, so its struck text needs a run font.
    default_font = InlineFont(strike=True) if cell.font.strike else None
    for run in cell.value if isinstance(cell.value, CellRichText) else [cell.value]:
        font = getattr(run, "font", default_font)
        text = sanitize_text(normalize_text(unescape(str(run))))
        displayed = decode_symbols(text, (font.rFont if font else cell.font.name) or "")
        if font and font.vertAlign == "superscript":
            displayed = format_superscript(displayed)
        for stored, displayed_character in zip(text, displayed, strict=True):
            yield _Character(stored, font, "" if font and font.strike else displayed_character)


def _locate_characters(text: str, characters: list[_Character]) -> list[int] | None:
    """Return the index in `characters` of each character of `text`, or None if `text` is not a subsequence."""
    remaining = enumerate(characters)
    indexes = [
        next((index for index, character in remaining if character.displayed == expected), -1)
        for expected in sanitize_text(text)
    ]
    return None if -1 in indexes else indexes


def _iter_edits(old_text: str, new_text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start and end offset in `old_text` of each changed span of words, and its replacement."""
    old_tokens, new_tokens = _TOKEN.findall(old_text), _TOKEN.findall(new_text)
    offsets = [0, *accumulate(map(len, old_tokens))]
    matcher = SequenceMatcher(str.isspace, old_tokens, new_tokens)  # align on words, not on the spaces between them
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield offsets[old_start], offsets[old_end], "".join(new_tokens[new_start:new_end])
