"""Detects lines that are marked as undecided, as with "tbd"."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from agents.text.block_context import ContextBlock
from config.words import load_word_lists

_OPEN_MARKER = re.compile(rf"(?<!\w)(?:{'|'.join(load_word_lists('open_markers')['markers'])})(?!\w)", re.IGNORECASE)


def find_open_block_indexes(blocks: Sequence[ContextBlock]) -> set[int]:
    """Return the `block_index` of each of `blocks`, which belong to one section, that is marked as open."""
    return {
        block.block_index for block, next_block in zip_longest(blocks, blocks[1:]) if _is_marked_open(block, next_block)
    }


def _is_marked_open(context: ContextBlock, next_context: ContextBlock | None) -> bool:
    """Return whether `context` has a marker such as "tbd", which after a full stop is a sentence of its own."""
    if _OPEN_MARKER.search(context.text):
        return True
    if not next_context or next_context.block.kind != "sentence" or next_context.block.group != context.block.group:
        return False
    return bool(_OPEN_MARKER.fullmatch(next_context.text.lstrip("([").rstrip(".)]")))
