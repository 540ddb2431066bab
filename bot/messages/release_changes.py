"""Formats a change or a block in one line. Table rows are shown with their column names."""

from collections.abc import Sequence

from agents.diff import Change
from agents.text.excerpts import extract_excerpt, truncate_characters
from connectors.document import Block

MAX_EXCERPT_CHARACTERS = 120
CONTEXT_WORD_COUNT = 4


def format_block(block: Block) -> str:
    return "; ".join(filter(None, block.cells)) if block.cells and not block.header else block.labelled_text


def label_rows(text: str, blocks: Sequence[Block]) -> str:
    """Return `text` with each table row of `blocks` replaced by its `format_block`."""
    for row in (block for block in blocks if block.cells):
        text = text.replace(row.text, format_block(row), 1)
    return text


def format_change(change: Change) -> str:
    """Return the changed words with a little context."""
    if change.kind == "rename":
        return f"“{change.swaps[0].before}” → “{change.swaps[0].after}”"
    before, after = (truncate_characters(" ".join(t.split()), MAX_EXCERPT_CHARACTERS) for t in _excerpt_sides(change))
    if before and after:
        return f"“{before}” → “{after}”"
    return f"added “{after}”" if after else f"removed “{before}”"


def _excerpt_sides(change: Change) -> tuple[str, str]:
    before, after = label_rows(change.before, change.old_blocks), label_rows(change.after, change.new_blocks)
    if (before, after) != (change.before, change.after):
        if len(change.old_blocks) == len(change.new_blocks) == 1:
            return _excerpt_rows(change.old_blocks[0], change.new_blocks[0])
    elif change.spans:
        first, last = change.spans[0], change.spans[-1]
        before = extract_excerpt(before, first.old_start, last.old_end, CONTEXT_WORD_COUNT)
        after = extract_excerpt(after, first.new_start, last.new_end, CONTEXT_WORD_COUNT)
    return before, after


def _excerpt_rows(old: Block, new: Block) -> tuple[str, str]:
    """Return the first cell and the changed cells of both rows, or both whole blocks if their columns differ."""
    if not old.header or old.header != new.header:
        return format_block(old), format_block(new)
    indexes = [index for index, cell in enumerate(old.cells) if index == 0 or cell != new.cells[index]]

    def format_cells(row: Block) -> str:
        cells, header = (tuple(values[index] for index in indexes) for values in (row.cells, row.header))
        return Block("row", "", cells=cells, header=header).labelled_text or "(empty)"

    return format_cells(old), format_cells(new)
