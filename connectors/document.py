"""The shared document model: pages, files and ticket descriptions are sections of blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

BlockKind = Literal["sentence", "item", "row", "code", "image"]


@dataclass(frozen=True, slots=True)
class Reference:
    """A link target in a text."""

    kind: Literal["url", "ticket", "page_id", "page_title", "attachment", "user"]
    target: str


@dataclass(frozen=True, slots=True)
class Block:
    """The smallest unit that is quoted, linked or compared. `text` is plain; a row has the form `| a | b |`."""

    kind: BlockKind
    text: str
    group: int = 0  # shared by the sentences of a paragraph, the items of a list and the rows of a table
    cells: tuple[str, ...] = ()
    header: tuple[str, ...] = ()  # as long as `cells`, or empty where the table has none
    depth: int = 0  # nesting depth of a list item
    ordered: bool = False
    references: tuple[Reference, ...] = ()
    image: str = ""  # image id: a digest of its bytes, or else its file name or URL
    checked: bool | None = None  # the state of a task's checkbox, which is not part of `text`

    @property
    def labelled_text(self) -> str:
        """The text with each cell prefixed by its column name, so that a row is self-contained."""
        if not self.header:
            return self.text
        pairs = zip(self.header, self.cells, strict=True)
        return "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)


@dataclass(frozen=True, slots=True)
class Section:
    """The blocks directly under one heading. Text above the first heading has an empty path and level 0."""

    path: tuple[str, ...]  # heading titles, from the outermost to this section's
    level: int
    blocks: tuple[Block, ...]
    number: str = ""  # automatic numbering such as "4.2", which is not part of the heading's text

    @property
    def title(self) -> str:
        return self.path[-1] if self.path else ""

    @property
    def text(self) -> str:
        """One line for each paragraph, list item and row."""
        parts: list[str] = []
        for previous, block in zip((None, *self.blocks), self.blocks, strict=False):
            if previous:
                is_same_paragraph = previous.kind == block.kind == "sentence" and previous.group == block.group
                parts.append(" " if is_same_paragraph else "\n")
            parts.append(f"{'  ' * block.depth}- {block.text}" if block.kind == "item" else block.text)
        return "".join(parts)


@dataclass(frozen=True, slots=True)
class Document:
    id: str = ""
    title: str = ""
    sections: tuple[Section, ...] = ()
    version: str = ""
    url: str = ""
    author: str = ""
    modified: str = ""  # ISO 8601
    notes: tuple[str, ...] = ()  # user-facing notes about unreadable content
    pictures: dict[str, bytes] = field(default_factory=dict, compare=False, repr=False)  # by `Block.image`

    @property
    def blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)

    @property
    def text(self) -> str:
        return "\n".join(part for section in self.sections for part in (section.title, section.text) if part)

    @property
    def references(self) -> tuple[Reference, ...]:
        return tuple(dict.fromkeys(reference for block in self.blocks for reference in block.references))
