"""The parse tree shared by all formats, and their size limits."""

from dataclasses import dataclass, field
from typing import Any, Literal

from config.errors import InputError
from connectors.document import Reference

MAX_CHARACTERS = 20_000_000  # Confluence rejects pages above about 5 MB
MAX_NESTING = 150  # far above real documents, and keeps traversal within Python's recursion limit
MAX_CELLS = 2_000_000  # total over all tables of a text, with merged cells expanded
CHECKBOXES = {True: "☑", False: "☐"}


@dataclass(slots=True, eq=False)
class TextRun:
    """A run of text. Struck-out text is not included in the tree."""

    text: str
    reference: Reference | None = None
    bold: bool = False
    fixed: bool = False  # represents a link, mention or similar, so its text cannot be edited
    origin: Any = None  # source location: an ADF node, or (start, end) in wiki markup
    start: int = 0  # offset in the text of an ADF node, which may contain several lines


@dataclass(frozen=True, slots=True)
class Image:
    identity: str
    description: str = ""
    reference: Reference | None = None


@dataclass(frozen=True, slots=True)
class CodeBlock:
    text: str


@dataclass(frozen=True, slots=True)
class ParserNote:
    """Describes content that could not be parsed."""

    text: str


@dataclass(slots=True, eq=False)
class Node:
    """A block-level element. An empty `block` is a line break."""

    kind: Literal["block", "heading", "item", "quote", "table", "row", "cell", "header_cell"]
    children: list["Content"] = field(default_factory=list)
    level: int = 0  # heading level or list item depth
    ordered: bool = False
    row_span: int = 1
    column_span: int = 1
    origin: Any = None
    checked: bool | None = None  # for an item that is a task


Content = Node | TextRun | Image | CodeBlock | ParserNote


def create_mention(name: str, user: str, origin: Any = None) -> TextRun:
    return TextRun(f"@{name.removeprefix('@') or user}", Reference("user", user), fixed=True, origin=origin)


def create_image(source: str, description: str = "") -> Image:
    """Return an image whose `source` is a URL or an attachment name."""
    return Image(source, description, Reference("url" if "://" in source else "attachment", source))


def create_cell(content: list[Content], is_header: bool, row_span: object, column_span: object) -> Node:
    return Node(
        "header_cell" if is_header else "cell",
        content,
        row_span=parse_positive_int(row_span),
        column_span=parse_positive_int(column_span),
    )


def create_title_line(title: str) -> Node:
    """Return a panel or expand title as a separate line that does not start a section."""
    return Node("block", [TextRun(title, bold=True, fixed=True)])


def create_unread_macro_note(name: str) -> ParserNote:
    return ParserNote(f'The "{name}" macro makes its content when it is shown, so that content was not read.')


def is_exponent(superscript: str) -> bool:
    """Return whether `superscript` starts with a number, which needs a `^` prefix so that 10^6 does not become 106."""
    return superscript.lstrip("+-−–")[:1].isdigit()


def parse_positive_int(value: object) -> int:
    """Parse a cell span or heading level; return 1 if `value` is invalid."""
    digits = str(value).strip()
    return max(1, int(digits[:9])) if digits.isdecimal() else 1


def check_size(source: str) -> None:
    if len(source) > MAX_CHARACTERS:
        raise InputError(f"The text has more than {MAX_CHARACTERS:,} characters. Split it into smaller documents.")


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"The markup is nested more than {MAX_NESTING} levels deep. Flatten its lists and tables.")
