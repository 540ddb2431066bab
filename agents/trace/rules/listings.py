"""Finds a document's tables and lists, and candidate names for their rows."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from agents.text.words import FUNCTION_WORDS, split_words
from agents.trace.plans import is_test_plan
from connectors.document import Block, Document, Section

# A longer cell is a description, which tests do not repeat.
MAX_NAME_WORDS = 6
# A row's name is in the leftmost columns, after at most a number and a category.
MAX_NAME_COLUMNS = 3

_NAME_END = re.compile(r"\s\(|[:;,]\s|\s[-–—]\s")


@dataclass(frozen=True, slots=True)
class RowNaming:
    """A name for each row. A name has two parts if two columns are needed to make it unique."""

    label: str
    names: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, slots=True)
class Listing:
    """A table or list."""

    section: Section
    blocks: tuple[Block, ...]
    key: tuple[str, ...]  # unique within the document and independent of the rows

    @property
    def header(self) -> tuple[str, ...]:
        return self.blocks[0].header

    @property
    def is_table(self) -> bool:
        return self.blocks[0].kind == "row"

    def find_namings(self, language: str) -> list[RowNaming]:
        if not self.is_table:
            options = [RowNaming("item", tuple((_extract_item_name(block.text, language),) for block in self.blocks))]
            return [naming for naming in options if _has_distinct_names(naming)]
        width = min(MAX_NAME_COLUMNS, *(len(block.cells) for block in self.blocks))
        options = [self._build_naming(column) for column in range(width)]
        if width > 1 and not _has_distinct_names(options[0]):
            options.append(self._build_naming(0, 1))
        return [naming for naming in options if _has_distinct_names(naming)]

    def _build_naming(self, *columns: int) -> RowNaming:
        label = " ".join(self.header[column] for column in columns) if self.header else ""
        names = (tuple(_NAME_END.split(block.cells[column])[0] for column in columns) for block in self.blocks)
        return RowNaming(label.strip() or "row", tuple(names))


def find_listings(document: Document) -> Iterator[Listing]:
    seen: Counter[tuple[str, ...]] = Counter()
    for section in document.sections:
        if is_test_plan(section):
            continue
        for (kind, _), group in groupby(section.blocks, key=lambda block: (block.kind, block.group)):
            blocks = tuple(block for block in group if not block.depth)
            if kind in ("row", "item") and len(blocks) > 1:
                key = (section.title, kind, *blocks[0].header[:1])
                seen[key] += 1
                yield Listing(section, blocks, (*key, str(seen[key])))


def _extract_item_name(text: str, language: str) -> str:
    """Return the leading words of a list item: "Visa Debit" for "Visa Debit for private customers"."""
    leading_words = _NAME_END.split(text)[0].rstrip(".").split()
    function_words = FUNCTION_WORDS.get(language, frozenset())
    end = next(
        (index for index, word in enumerate(leading_words) if word.casefold() in function_words), len(leading_words)
    )
    return " ".join(leading_words[:end] or leading_words)


def _has_distinct_names(naming: RowNaming) -> bool:
    names = [" ".join(name).casefold() for name in naming.names]
    usable = {name for name in names if any(map(str.isalpha, name)) and len(split_words(name)) <= MAX_NAME_WORDS}
    # Tolerate some unusable rows, such as a duplicate name or a long remark.
    return len(usable) >= max(2, 0.75 * len(names))
