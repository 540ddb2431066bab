"""Reads the characters of a page, with their positions and fonts, from PDFium."""

import ctypes
import math
import re
import struct
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from pypdfium2 import raw

from connectors.files.pdf.layout import Span
from connectors.files.symbol_fonts import PRIVATE_USE_OFFSET, decode_symbols

MIN_BOLD_WEIGHT = 600
MAX_LINE_OFFSET_RATIO = 0.6  # vertical distance between the words of one line, in line heights
MAX_SKEW_RATIO = 0.2
HEIGHT_TOLERANCE_POINTS = 0.001  # the line heights of two fonts differ by more

# PDFium joins lines at a trailing hyphen and replaces it with U+0002 or U+FFFE.
_WORD = re.compile(
    r"""(?P<plain>(?!(.)\2*+(?!\S))[!-/:-~]{3,}+)(?!\S)  # unlikely to contain a symbol or a superscript
      | (?P<short>[!-~]{1,2}+)(?!\S)
      | [^\s\x00\x02\ufffe]*+[\x02\ufffe] | [^\s\x00\x02\ufffe]+""",
    re.VERBOSE,
)
_ARTIFACT_TAG = "Artifact".encode("utf-16-le")
_unpack_box = struct.Struct("4f").unpack
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_BOLD_FONT = re.compile(r"bold|black|heavy|demi|-medi\b|cmbx", re.IGNORECASE)
_CHARACTER_REPLACEMENTS = str.maketrans(
    {"\x02": "-", "\ufffe": "-", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"}
)


class TextLayer:
    def __init__(self, text_page: Any, display_matrix: Any) -> None:
        self._text_page = text_page
        self._display_matrix = display_matrix.get()
        self._box, self._font_name = raw.FS_RECTF(), ctypes.create_string_buffer(128)
        self._box_pointer = ctypes.pointer(self._box)
        self._mark_name = (ctypes.c_ushort * 16)()
        self._text_height = 0.0
        self.characters = _extract_characters(text_page)

    def iter_runs(self) -> Iterator[list[Span]]:
        """Yield the sequences of spans that are drawn consecutively on one line, except diagonal watermarks."""
        return (run for run in self._iter_all_runs() if not self._is_diagonal(run[len(run) // 2].start))

    def split_characters(self, span: Span) -> list[Span]:
        return [self._create_span(index, index + 1) for index in range(span.start, span.end)]

    def is_left_to_right(self, run: list[Span]) -> bool:
        """Return whether `run` is neither rotated on the displayed page nor in a right-to-left script."""
        start, end = run[0].start, run[-1].end
        return self._is_horizontal(start) and not _RIGHT_TO_LEFT.search(self.characters, start, end)

    def get_baseline(self, index: int) -> float:
        x, y = ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetCharOrigin(self._text_page, index, x, y)
        _, b, _, d, _, f = self._display_matrix
        return float(b * x.value + d * y.value + f)

    def get_font_size(self, index: int) -> float:
        matrix = self._get_matrix(index)
        return float(abs(raw.FPDFText_GetFontSize(self._text_page, index)) * math.hypot(matrix.c, matrix.d))

    def is_bold(self, index: int) -> bool:
        weight: int = raw.FPDFText_GetFontWeight(self._text_page, index)
        return weight >= MIN_BOLD_WEIGHT or bool(_BOLD_FONT.search(self._get_font_name(index)))

    def is_artifact(self, index: int) -> bool:
        text_object = raw.FPDFText_GetTextObject(self._text_page, index)
        name, length = self._mark_name, ctypes.c_ulong()
        for mark_index in range(raw.FPDFPageObj_CountMarks(text_object)):
            name[0] = 0
            mark = raw.FPDFPageObj_GetMark(text_object, mark_index)
            raw.FPDFPageObjMark_GetName(mark, name, ctypes.sizeof(name), length)
            if bytes(name).startswith(_ARTIFACT_TAG):
                return True
        return False

    def _iter_all_runs(self) -> Iterator[list[Span]]:
        run: list[Span] = []
        for match in _WORD.finditer(self.characters):
            for span in self._split_word(match):
                if run and span.center_y != run[-1].center_y and not _is_same_line(run[-1], span):
                    yield run
                    run = []
                run.append(span)
        if run:
            yield run

    def _split_word(self, match: re.Match[str]) -> list[Span]:
        """Split the word at each change of font or baseline. Most words need only their first and last character."""
        start, end = match.span()
        if match.lastgroup:
            left, top, right, bottom = box = self._get_box(start)
            _, last_top, last_right, last_bottom = self._get_box(end - 1) if end - start > 1 else box
            # A descender moves one edge of the box; another font or baseline moves both.
            is_uniform = (last_top == top or last_bottom == bottom) and last_right >= right
            # A short word may be in a symbol font, unless it has the line height of the latest plain word.
            if is_uniform and (
                match.lastgroup == "plain" or abs(bottom - top - self._text_height) < HEIGHT_TOLERANCE_POINTS
            ):
                self._text_height = bottom - top
                return [Span(match[0], left, last_right, (top + bottom) / 2, bottom - top, start, end)]
        starts = [start, *self._find_object_starts(start, end - 1)]
        if len(starts) == 1 or not self._is_horizontal(start):
            return [self._create_span(start, end)]
        groups = groupby(starts, lambda index: (self._get_font_name(index), round(self.get_baseline(index))))
        return [self._create_span(*bounds) for bounds in pairwise([*(next(group) for _, group in groups), end])]

    def _find_object_starts(self, first: int, last: int) -> list[int]:
        """Return the indices after `first`, up to `last`, that start a text object, which has one font and baseline."""
        if first == last or self._get_object_address(first) == self._get_object_address(last):
            return []
        if last - first == 1:
            return [last]
        middle = (first + last) // 2
        return self._find_object_starts(first, middle) + self._find_object_starts(middle, last)

    def _create_span(self, start: int, end: int) -> Span:
        left, top, right, bottom = self._get_box(start)
        if end - start > 1:
            last_left, _, last_right, _ = self._get_box(end - 1)
            left, right = min(left, last_left), max(right, last_right)
        text, font_name = self.characters[start:end].translate(_CHARACTER_REPLACEMENTS), self._get_font_name(start)
        # PDFium has already decoded the Symbol font, except for its private use codes.
        if "symbol" not in font_name.lower() or ord(min(text)) >= PRIVATE_USE_OFFSET:
            text = decode_symbols(text, font_name)
        return Span(text, left, right, (top + bottom) / 2, bottom - top, start, end)

    def _get_box(self, index: int) -> tuple[float, float, float, float]:
        """Return the left, top, right and bottom of the character at `index` on the displayed page."""
        a, b, c, d, e, f = self._display_matrix
        raw.FPDFText_GetLooseCharBox(self._text_page, index, self._box_pointer)
        left, top, right, bottom = _unpack_box(self._box)
        if a == 1 and left <= right and bottom <= top:  # the page is not rotated
            return left + e, f - top, right + e, f - bottom
        x0, x1 = a * left + c * bottom + e, a * right + c * top + e
        y0, y1 = b * left + d * top + f, b * right + d * bottom + f
        return (x0, y0, x1, y1) if x0 <= x1 and y0 <= y1 else (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))

    def _get_font_name(self, index: int) -> str:
        self._font_name.value = b""
        raw.FPDFText_GetFontInfo(self._text_page, index, self._font_name, len(self._font_name), None)
        return self._font_name.value.decode("latin-1")

    def _get_object_address(self, index: int) -> bytes:
        return bytes(raw.FPDFText_GetTextObject(self._text_page, index))

    def _get_matrix(self, index: int) -> Any:
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._text_page, index, matrix)
        return matrix

    def _get_direction(self, index: int) -> tuple[float, float]:
        matrix, (a, b, c, d, _, _) = self._get_matrix(index), self._display_matrix
        return a * matrix.a + c * matrix.b, b * matrix.a + d * matrix.b

    def _is_horizontal(self, index: int) -> bool:
        x, y = self._get_direction(index)
        return abs(y) < x * MAX_SKEW_RATIO

    def _is_diagonal(self, index: int) -> bool:
        smaller, larger = sorted(map(abs, self._get_direction(index)))
        return smaller > larger * MAX_SKEW_RATIO


def _is_same_line(previous: Span, span: Span) -> bool:
    is_adjacent = abs(span.left - previous.right) < span.height / 2  # a superscript is measured by its base
    height = max(span.height, previous.height) if is_adjacent else span.height
    # After a move to the left, a small offset is the next line of another column.
    is_return = span.right < previous.left - 2 * height
    return abs(span.center_y - previous.center_y) <= height * MAX_LINE_OFFSET_RATIO / (4 if is_return else 1)


def _extract_characters(text_page: Any) -> str:
    """Return a string with exactly one character per PDFium character index."""
    count = raw.FPDFText_CountChars(text_page)
    buffer = (ctypes.c_ushort * (2 * count + 1))()
    written_count = raw.FPDFText_GetText(text_page, 0, count, buffer) - 1
    characters = bytes(buffer)[: 2 * max(written_count, 0)].decode("utf-16-le", errors="replace")
    if len(characters) == count:
        return characters
    return "".join(chr(min(raw.FPDFText_GetUnicode(text_page, index), 0x10FFFF)) for index in range(count))
