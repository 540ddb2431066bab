"""Derives each block's label and context from a Document: headings, caption, columns, list introduction and scope."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from agents.text.block_labels import is_label_cell, split_label
from agents.text.scope import Scope, classify_scope, classify_scope_prefix, load_normalized_phrases, normalize_phrase
from agents.text.words import detect_language
from config.lexicons import list_phrases
from connectors.document import Block, Document, Section

MAX_CONTEXT_PART_CHARS = 120
MAX_TITLE_WORDS = 12  # a longer text without final punctuation is prose, not a title

_CAPTION = re.compile(
    rf"(?:{'|'.join(list_phrases('structure', 'caption_words'))})\.? \d[\d.-]*(?: ?[:–—-]|\.|$| (?-i:[A-Z]))",
    re.IGNORECASE,
)
_LIST_CUES = load_normalized_phrases("list_cues")


@dataclass(frozen=True, slots=True)
class ContextBlock:
    """A block with its context. `block` is `document.sections[section_index].blocks[block_index]`."""

    block: Block
    section_index: int
    block_index: int
    label: str = ""  # clause number or requirement id, as written
    text: str = ""  # `block.text` without the label
    heading_path: tuple[str, ...] = ()
    caption: str = ""  # rows only: the table's caption, or the sentence that introduces the table
    column_names: tuple[str, ...] = ()  # rows only; parallel to `block.cells`
    row_key: str = ""  # rows only: the first non-empty cell
    list_intro: str = ""  # items only: the parent item, or the sentence that introduces the list
    scope: Scope = "in_scope"

    @property
    def text_with_context(self) -> str:
        """The context and the text in one line. Each cell of a row follows its column name."""
        context = _join_context(*self.heading_path, self.caption, self.list_intro)
        text = self.text
        if self.column_names:
            first_index = 1 if self.label else 0
            text = replace(
                self.block, cells=self.block.cells[first_index:], header=self.column_names[first_index:]
            ).labelled_text
        return f"{context}: {text}" if context else text


def list_context_blocks(document: Document) -> list[ContextBlock]:
    """Return the blocks in document order. A block that is only a label is omitted and labels the next block."""
    language = detect_language(document.text)
    return [
        context_block
        for section_index, section in enumerate(document.sections)
        for context_block in _add_context(list(_iter_labelled_blocks(section, section_index, language)))
    ]


def _iter_labelled_blocks(section: Section, section_index: int, language: str) -> Iterator[ContextBlock]:
    scope: Scope = next(filter(None, map(classify_scope, reversed(section.path))), "in_scope")
    parts = [_split_block_label(block, language) for block in section.blocks]
    pending_label = ""
    for index, (block, (label, text)) in enumerate(zip(section.blocks, parts, strict=True)):
        if label and not text:
            if index + 1 < len(parts) and not parts[index + 1][0] and _can_label(block, section.blocks[index + 1]):
                pending_label = label
                continue
            label, text = "", block.text
        row_key = next(filter(None, block.cells), "")
        yield ContextBlock(
            block,
            section_index,
            index,
            label or pending_label,
            text,
            section.path,
            column_names=block.header,
            row_key=row_key,
            scope=scope,
        )
        pending_label = ""


def _split_block_label(block: Block, language: str) -> tuple[str, str]:
    if block.kind in ("sentence", "item"):
        return split_label(block.text, language)
    if len(block.cells) > 1 and is_label_cell(block.cells[0], block.header[0] if block.header else ""):
        return block.cells[0], f"| {' | '.join(block.cells[1:])} |"
    return "", block.text


def _can_label(label_block: Block, next_block: Block) -> bool:
    return label_block.kind == next_block.kind == "sentence"


def _add_context(blocks: list[ContextBlock]) -> Iterator[ContextBlock]:
    """Add captions, list introductions and their scopes to the `blocks` of one section."""
    groups = [list(group) for _, group in groupby(blocks, _get_group_key)]
    intro: ContextBlock | None = None
    for index, group in enumerate(groups):
        kind = group[0].block.kind
        if kind == "row":
            following = groups[index + 1][0].text if index + 1 < len(groups) else ""
            precedes_table = index + 2 < len(groups) and groups[index + 2][0].block.kind == "row"
            caption = intro.text if intro else ""
            if _CAPTION.match(following) and not _CAPTION.match(caption) and not (precedes_table and caption):
                caption = following
                groups[index + 1][0] = replace(groups[index + 1][0], caption=caption)
            scope = _get_introduced_scope(intro) if intro else group[0].scope
            yield from (replace(row, caption=caption, scope=scope) for row in group)
        elif kind == "item":
            yield from _add_list_context(group, intro)
        else:
            scope = group[0].scope
            for block in group:
                scope = classify_scope_prefix(block.text) or scope
                yield replace(block, caption="", scope=scope)
        # A caption below a table belongs to that table and introduces nothing.
        intro = group[-1] if kind == "sentence" and not group[-1].caption and _is_intro(group[-1].text) else None


def _get_group_key(context_block: ContextBlock) -> tuple[str, int]:
    """Adjacent items form one list, since a nested list may have its own group."""
    block = context_block.block
    return block.kind, 0 if block.kind == "item" else block.group


def _add_list_context(items: list[ContextBlock], intro: ContextBlock | None) -> Iterator[ContextBlock]:
    # A stack of (depth, text, scope of the children).
    parents = [(-1, intro.text, _get_introduced_scope(intro)) if intro else (-1, "", items[0].scope)]
    for item in items:
        while parents[-1][0] >= item.block.depth:
            parents.pop()
        _, list_intro, scope = parents[-1]
        context_item = replace(item, list_intro=list_intro, scope=classify_scope_prefix(item.text) or scope)
        parents.append((item.block.depth, item.text, _get_introduced_scope(context_item)))
        yield context_item


def _get_introduced_scope(intro: ContextBlock) -> Scope:
    return classify_scope(intro.text) or intro.scope


def _is_intro(text: str) -> bool:
    is_title = not text.endswith((".", "!", "?", "。")) and len(text.split()) <= MAX_TITLE_WORDS
    if is_title or text.endswith((":", "：")) or _CAPTION.match(text):
        return True
    normalized = normalize_phrase(text)
    return any(cue in normalized for cue in _LIST_CUES)


def _join_context(*parts: str) -> str:
    shortened = (
        part if len(part) <= MAX_CONTEXT_PART_CHARS else f"{part[: MAX_CONTEXT_PART_CHARS - 1]}…" for part in parts
    )
    return " > ".join(" ".join(part.split()).rstrip(":") for part in shortened if part)
