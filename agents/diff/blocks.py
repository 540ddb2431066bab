"""Indexes the blocks of a document with the keys by which they are aligned."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import lru_cache

from agents.diff.records import ChangeContext
from agents.diff.tokens import normalize_typography
from agents.text.block_context import ContextBlock, list_context_blocks
from agents.text.block_labels import is_label_cell
from agents.text.quantities import find_quantities
from connectors.document import Block, Document, Section

_HEADING_NUMBER = re.compile(r"(?:§ ?)?(\d{1,3}(?:\.\d{1,3})*)(?:[.):]\s+|\s+(?=[^\Wa-z\d]))")
_SHORT_ID = re.compile(r"\W*[A-Z]{1,2}\d{1,2}\W*")
_KEY_TOKEN = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True, slots=True, eq=False)
class IndexedBlock:
    index: int  # into `list_context_blocks`
    block: Block
    section: Section = field(repr=False)
    context: ChangeContext
    text: str  # without a label that only numbers the block
    key: str  # equal for blocks that are candidates for an exact match; it proves nothing
    heading_keys: tuple[str, ...]
    row_key: str = ""  # key of the cell that identifies a row

    @property
    def introduction(self) -> str:
        return self.context.list_intro or self.context.caption

    @property
    def group_key(self) -> tuple[int, int]:
        """Equal for the blocks of one paragraph, list or table."""
        return id(self.section), self.block.group


@lru_cache(maxsize=20_000)  # two versions share most texts
def build_text_key(text: str) -> str:
    return " ".join(_KEY_TOKEN.findall(normalize_typography(text).lower().rstrip(".,;: ")))


def split_heading_number(title: str) -> tuple[str, str]:
    """Return the number of the heading `title`, or "", and the remaining text."""
    match = _HEADING_NUMBER.match(title)
    quantities = find_quantities(title) if match else []
    if not match or (quantities and quantities[0].start == 0 and quantities[0].end > match.end()):  # "30 Day Trial"
        return "", title
    return match[1], title[match.end() :]


def build_heading_key(title: str) -> str:
    return build_text_key(split_heading_number(title)[1])


def index_blocks(document: Document, are_ids_numbering: bool = False) -> list[IndexedBlock]:
    """Return the blocks of `document`. Ids such as "R1" are part of the text unless `are_ids_numbering` is true."""
    heading_keys = {section.path: tuple(map(build_heading_key, section.path)) for section in document.sections}
    blocks = []
    items = list_context_blocks(document)
    numbered_count = sum(item.label[:1].isdigit() for item in items)
    for index, item in enumerate(items):
        text = item.text
        # With no other clause number in the document, the start of "2.5 Stars are the minimum" is a value.
        is_lone_decimal = (
            numbered_count == 1 and item.label.count(".") == 1 and item.label.replace(".", "", 1).isdigit()
        )
        if (is_lone_decimal and not item.label.endswith(".")) or not _is_numbering(item, are_ids_numbering):
            # A label that stands in a paragraph of its own is not in the block's text.
            text = f"{item.label} {text}" if text == item.block.text else item.block.text
        context = ChangeContext(
            item.heading_path, item.caption, item.column_names, item.row_key, item.list_intro, item.label, item.scope
        )
        section = document.sections[item.section_index]
        key = _build_block_key(item.block, text)
        blocks.append(IndexedBlock(index, item.block, section, context, text, key, heading_keys[section.path]))
    tables = defaultdict(list)
    for block in blocks:
        if len(block.block.cells) > 1:
            tables[block.group_key].append(block)
    for rows in tables.values():
        column_index = _find_key_column(rows)
        for row in rows:
            cell = "".join(row.block.cells[column_index : column_index + 1])
            blocks[row.index] = replace(row, row_key=build_text_key(cell))
    return blocks


def _is_numbering(item: ContextBlock, are_ids_numbering: bool) -> bool:
    """An id may also be a name, such as the priority "P1" or the error code "ERR-401"."""
    if item.label.lower() == item.label or (item.column_names and is_label_cell("1", item.column_names[0])):
        return True
    return are_ids_numbering and not (item.block.cells and _SHORT_ID.fullmatch(item.label))


def _build_block_key(block: Block, text: str) -> str:
    if block.kind == "image":
        return f"image {block.image}"
    if not block.header:
        return build_text_key(text)
    cells = list(zip(block.header, block.cells, strict=True))[text != block.text :]
    return " | ".join(build_text_key(cell) for _, cell in sorted(cells))


def _find_key_column(rows: list[IndexedBlock]) -> int:
    """Return the index of the first column that is no numbering, or of the next if that holds only quantities."""
    first_index = int(rows[0].text != rows[0].block.text)
    columns = list(zip(*(row.block.cells for row in rows), strict=False))[first_index : first_index + 2]
    are_names = [len(set(cells)) == len(cells) and any(cell[:1].isalpha() for cell in cells) for cells in columns]
    is_numeric = bool(columns) and not any(cell[:1].isalpha() for cell in columns[0])
    return first_index + (is_numeric and are_names[1:] == [True])
