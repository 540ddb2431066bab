"""Split a document into chunks at content-defined boundaries, so that an edit changes only the chunk around it."""

import re
import textwrap
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from agents.text.block_context import MAX_CONTEXT_PART_CHARS, list_context_blocks
from connectors.document import Block, Document

# The maximum is about the input length on which the embedding model was trained.
MAX_CHUNK_CHARS = 1200
MIN_CHUNK_CHARS = 300

_NAME = re.compile(r"[^\W\d_]{2,}")


@dataclass(frozen=True, slots=True)
class Chunk:
    """Consecutive blocks under one heading."""

    title: str  # document title
    path: tuple[str, ...]
    blocks: tuple[Block, ...]
    context: str = ""  # the table captions and list introductions of `blocks` that are in another chunk

    @property
    def section(self) -> str:
        return self.path[-1] if self.path else ""

    @property
    def headings(self) -> str:
        return " ".join(dict.fromkeys((self.title, *self.path)))

    @property
    def text(self) -> str:
        return "\n".join(block.labelled_text for block in self.blocks)

    @property
    def keyword_text(self) -> str:
        return f"{self.headings}\n{self.context}\n{self.text}"

    @property
    def embedding_text(self) -> str:
        """The text to embed. Heading numbers are omitted: they have no meaning and change when a chapter is added."""
        names = " ".join(_NAME.findall(self.headings))
        return ": ".join(filter(None, (names, self.context, self.text)))


def split_document(document: Document) -> list[Chunk]:
    introductions = {
        (block.section_index, block.block_index): block.caption or block.list_intro
        for block in list_context_blocks(document)
    }
    chunks = []
    for section_index, section in enumerate(document.sections):
        pieces = [
            (piece, introductions.get((section_index, block_index), ""))
            for block_index, block in enumerate(section.blocks)
            if block.text
            for piece in split_block(block, MAX_CHUNK_CHARS)
        ]
        for span in _partition_blocks([piece for piece, _ in pieces]):
            blocks, block_introductions = zip(*pieces[span], strict=True)
            text = " ".join(block.text for block in blocks)
            missing = (intro for intro in dict.fromkeys(block_introductions) if intro not in text)
            context = " ".join(intro[:MAX_CONTEXT_PART_CHARS] for intro in missing)
            chunks.append(Chunk(document.title, section.path, blocks, context))
    return chunks


def split_block(block: Block, length: int) -> list[Block]:
    if len(block.text) <= length:
        return [block]
    pieces = textwrap.wrap(block.text, length, expand_tabs=False, replace_whitespace=False, break_on_hyphens=False)
    return [replace(block, text=piece, cells=(), header=()) for piece in pieces]


def _partition_blocks(blocks: Sequence[Block]) -> Iterator[slice]:
    """Split `blocks` at boundaries chosen by content hash, not position, so that an insertion moves no other one."""
    starts = [0, *accumulate(len(block.labelled_text) for block in blocks)]
    ranks = [
        (previous.kind == block.kind and previous.group == block.group, zlib.crc32(block.text.encode()))
        for previous, block in zip((*blocks[:1], *blocks), blocks, strict=False)
    ]
    pending = [(0, len(blocks))] if blocks else []
    while pending:
        first, end = pending.pop()
        if end - first == 1 or starts[end] - starts[first] <= MAX_CHUNK_CHARS:
            yield slice(first, end)
            continue
        margins = {
            boundary: min(starts[boundary] - starts[first], starts[end] - starts[boundary])
            for boundary in range(first + 1, end)
        }
        *_, boundary = min(
            (margin < MIN_CHUNK_CHARS, ranks[boundary], -margin, boundary) for boundary, margin in margins.items()
        )
        pending += [(boundary, end), (first, boundary)]
