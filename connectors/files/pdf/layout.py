"""PDF layout elements. Coordinates are in points from the top left corner of the displayed page."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

MIN_COLUMN_GAP_RATIO = 1.5  # in font sizes; justified text stretches its spaces less
STRIKE = "\u0336"  # follows each struck character, which stays in its line until paragraphs and tables are built


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def center_x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def center_y(self) -> float:
        return (self.top + self.bottom) / 2


class PathPoint(NamedTuple):
    x: float
    y: float
    is_line: bool  # a straight line leads to it from the previous point


class Span(NamedTuple):
    """Text on one line: a word, a part of one with a single font and baseline, several words, or a form value."""

    text: str
    left: float
    right: float
    center_y: float
    height: float
    start: int = -1  # the range of character indices in the text layer; -1 for a field or a check box
    end: int = -1

    @property
    def is_field(self) -> bool:
        return self.start < 0


class Ruling(NamedTuple):
    """A horizontal or vertical line."""

    position: float
    start: float
    end: float


class PdfLine:
    __slots__ = ("bold", "center_y", "is_artifact", "left", "page", "right", "segments", "size", "text", "words")

    def __init__(self, words: list[Span], page: int, size: float, bold: bool, is_artifact: bool) -> None:
        self.words, self.page, self.size, self.bold = words, page, size, bold
        self.is_artifact = is_artifact  # tagged in the PDF as non-content
        self.text = " ".join([word.text for word in words])
        self.left, self.right, self.center_y = words[0].left, words[-1].right, words[len(words) // 2].center_y
        self.segments = _join_segments(words, self.text, MIN_COLUMN_GAP_RATIO * size)

    def replace_words(self, words: list[Span]) -> "PdfLine":
        return PdfLine(words, self.page, self.size, self.bold, self.is_artifact)


@dataclass
class PdfTable:
    rows: list[list[list[str]]]  # the lines of each cell of each row
    page: int
    has_bold_header: bool


@dataclass
class PdfPage:
    width: float
    height: float
    lines: list[PdfLine]
    horizontal_rulings: list[Ruling] = field(default_factory=list)
    vertical_rulings: list[Ruling] = field(default_factory=list)
    fills: list[tuple[int, Box]] = field(default_factory=list)  # with the count of horizontal rulings drawn before
    has_picture: bool = False


class Bookmark(NamedTuple):
    title: str
    level: int
    page: int


def _join_segments(words: list[Span], text: str, min_gap: float) -> list[Span]:
    """Return the runs of `words`, which form `text`, that are more than `min_gap` apart, each as one span."""
    starts = [index for index in range(1, len(words)) if words[index].left - words[index - 1].right > min_gap]
    if not starts:
        return [Span(text, words[0].left, words[-1].right, words[0].center_y, words[0].height)]
    runs = (words[start:end] for start, end in pairwise((0, *starts, len(words))))
    return [
        Span(" ".join([word.text for word in run]), run[0].left, run[-1].right, run[0].center_y, run[0].height)
        for run in runs
    ]
