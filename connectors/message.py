"""The shared model of bot output. Its strings are always plain text, never markup."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    style: Literal["plain", "bold", "italic", "code"] = "plain"
    url: str = ""  # only http and https URLs become links


Line = tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Heading:
    text: str


@dataclass(frozen=True, slots=True)
class Paragraph:
    spans: Line


@dataclass(frozen=True, slots=True)
class Quote:
    spans: Line


@dataclass(frozen=True, slots=True)
class ItemList:
    items: tuple[Line, ...]
    ordered: bool = False


@dataclass(frozen=True, slots=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[Line, ...], ...]


MessageBlock = Heading | Paragraph | Quote | ItemList | Table
Message = tuple[MessageBlock, ...]


def make_line(*fragments: str | Span | Line) -> Line:
    spans = (Span(fragment) if isinstance(fragment, str) else fragment for fragment in fragments)
    return tuple(
        span for fragment in spans for span in (fragment if isinstance(fragment, tuple) else (fragment,)) if span.text
    )


def make_paragraph(*fragments: str | Span | Line) -> Paragraph:
    return Paragraph(make_line(*fragments))


def make_bold(text: str) -> Span:
    return Span(text, "bold")


def make_italic(text: str) -> Span:
    return Span(text, "italic")


def make_code(text: str) -> Span:
    return Span(text, "code")


def make_link(text: str, url: str) -> Span:
    return Span(text, url=url)
