"""Finds blocks that moved from one document to another."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

from agents.diff.records import Change, MovedBlock
from agents.diff.tokens import normalize_typography, split_atoms
from agents.text.block_labels import split_label
from connectors.document import Block

Key = tuple[object, ...]


def find_moved_blocks(source_changes: Iterable[Change], target_changes: Iterable[Change]) -> list[MovedBlock]:
    """Return the blocks that `source_changes` remove and `target_changes` add with the same text and scope.

    To search the whole target document, as for text that was pasted before it was cut, pass
    `compute_diff(Document(), target).changes`. A removal has moved entirely if all its `old_places` are returned.
    """
    additions: defaultdict[Key, deque[tuple[Change, Block, int]]] = defaultdict(deque)
    for key, change, block, index in _iter_unmatched_blocks(target_changes, is_addition=True):
        additions[key].append((change, block, index))
    moved_blocks = []
    for key, removal, old_block, old_index in _iter_unmatched_blocks(source_changes, is_addition=False):
        if additions[key]:
            addition, new_block, new_index = additions[key].popleft()
            moved_blocks.append(MovedBlock(removal, addition, old_block, new_block, old_index, new_index))
    return moved_blocks


def _iter_unmatched_blocks(changes: Iterable[Change], is_addition: bool) -> Iterator[tuple[Key, Change, Block, int]]:
    for change in changes:
        if change.old_blocks if is_addition else change.new_blocks:
            continue
        blocks, indexes = change.new_blocks + change.old_blocks, change.new_places + change.old_places
        for block, index in zip(blocks, indexes, strict=False):
            yield _build_key(block, change), change, block, index


def _build_key(block: Block, change: Change) -> Key:
    """An entry means the same only under the same column names or list introduction."""
    texts = split_label(block.text)[1] or block.text, change.context.list_intro, *block.header
    return block.image, change.context.scope, *(tuple(split_atoms(normalize_typography(text))) for text in texts)
