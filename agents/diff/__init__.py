"""Diff of two document versions. An edit is a change unless it is provably cosmetic."""

from agents.diff.alignment import BlockAlignment, align_blocks
from agents.diff.blocks import IndexedBlock, index_blocks
from agents.diff.changes import compute_diff
from agents.diff.moves import find_moved_blocks
from agents.diff.records import (
    Change,
    ChangeContext,
    ChangedSpan,
    ChangeKind,
    DocumentDiff,
    IgnoredEdit,
    MovedBlock,
    Replacement,
)
from agents.diff.renames import list_identifiers

__all__ = [
    "BlockAlignment",
    "Change",
    "ChangeContext",
    "ChangeKind",
    "ChangedSpan",
    "DocumentDiff",
    "IgnoredEdit",
    "IndexedBlock",
    "MovedBlock",
    "Replacement",
    "align_blocks",
    "compute_diff",
    "find_moved_blocks",
    "index_blocks",
    "list_identifiers",
]
