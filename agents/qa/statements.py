"""Quotable statements of a chunk: sentences, list items and table rows, each with its context."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.qa.response import Citation, Claim
from agents.qa.wording import has_cue
from agents.retrieval.chunks import Chunk, split_block
from agents.retrieval.index import IndexedDocument
from agents.text.block_context import list_context_blocks
from agents.text.open_markers import find_open_block_indexes
from agents.text.scope import Scope
from connectors.document import Block, Document, Section

MAX_QUOTE_CHARS = 400  # short enough to read quickly


@dataclass(frozen=True, slots=True)
class Statement:
    entry: IndexedDocument
    path: tuple[str, ...]
    block: Block
    lead: str = ""  # list introduction or table caption
    scope: Scope = "in_scope"

    @property
    def section(self) -> str:
        return self.path[-1] if self.path else ""

    @property
    def text(self) -> str:
        return f"{self.lead} {self.block.labelled_text}".lstrip()

    @property
    def text_with_heading(self) -> str:
        heading = self.section or self.entry.title
        return f"{heading}: {self.text}" if heading else self.text


Passage = Sequence[Statement]  # consecutive statements under one heading


def extract_statements(entry: IndexedDocument, chunk: Chunk) -> list[Statement]:
    """Return the statements of `chunk`, except those that address a language model."""
    context_blocks = (Block("sentence", chunk.context, group=-1),) if chunk.context else ()
    section = Section(chunk.path, len(chunk.path), (*context_blocks, *chunk.blocks))
    statements = []
    blocks = list_context_blocks(Document(sections=(section,)))
    open_indexes = find_open_block_indexes(blocks)
    for context in blocks:
        if context.block_index < len(context_blocks) or has_cue("model_instruction", context.block.text):
            continue
        lead = context.caption or context.list_intro
        lead = "" if has_cue("model_instruction", lead) else lead[:MAX_QUOTE_CHARS]
        pieces = split_block(context.block, MAX_QUOTE_CHARS)
        if len(pieces) > 1 and context.column_names:  # the pieces of a row have no header
            lead = f"{lead} | {' | '.join(context.column_names)} |".lstrip()
        is_open = context.scope == "in_scope" and context.block_index in open_indexes
        scope = "open_question" if is_open else context.scope
        statements += [Statement(entry, chunk.path, piece, lead, scope) for piece in pieces]
    return statements


def format_quote(passage: Passage) -> str:
    if len(passage) == 1:
        return passage[0].block.text
    return Section((), 0, tuple(statement.block for statement in passage)).text


def build_citation(passage: Passage) -> Citation:
    first, quote = passage[0], format_quote(passage)
    return Citation(
        document=first.entry.id,
        page=first.entry.page,
        title=first.entry.title,
        url=first.entry.url,
        section=first.section,
        quote=quote,
        labelled=first.block.labelled_text if first.block.header else "",
        columns=first.block.header,
        lead=first.lead,
        scope=passage[-1].scope,
    )


def build_verbatim_claim(passage: Passage) -> Claim:
    citation = build_citation(passage)
    return Claim(f"{citation.lead} {citation.labelled or citation.quote}".lstrip(), (citation,), verbatim=True)


def can_quote_together(passage: Passage) -> bool:
    """Return whether `passage` is a short part of a paragraph with its FAQ question, or of a list with its lead."""
    first, last = passage[0], passage[-1]
    has_question = first.block.text.endswith("?") and not last.block.text.endswith("?")
    is_paragraph = all(statement.block.kind == "sentence" for statement in passage) and all(
        (statement.block.group, statement.scope) == (last.block.group, last.scope)
        for statement in passage[has_question:]
    )
    is_list = all(statement.block.kind == "item" and statement.scope == last.scope for statement in passage[1:]) and (
        first.block.text.endswith(last.lead)
        if first.block.kind == "sentence" and last.lead
        else first.block.kind == "item" and (first.lead, first.scope) == (last.lead, last.scope)
    )
    return ((is_paragraph and first.scope == last.scope) or is_list) and len(format_quote(passage)) <= MAX_QUOTE_CHARS
