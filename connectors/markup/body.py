"""Parses a Jira text field, which is wiki markup, ADF or None."""

from typing import Any

from connectors.builder import extract_references
from connectors.document import Block, BlockKind, Document
from connectors.markup.adf import parse_adf
from connectors.markup.lines import LayoutLine, build_layout, to_document
from connectors.markup.tree import Node
from connectors.markup.wiki import WikiParser

Body = str | dict[str, Any] | None


def read_body(body: Body) -> Document:
    return to_document(_parse_body(body))


def read_unquoted_lines(body: Body) -> list[Block]:
    return extract_unquoted_lines(_parse_body(body))


def extract_unquoted_lines(comment: Node) -> list[Block]:
    """Return one block per line of `comment`, excluding quotes and code blocks."""
    lines = [line for line in build_layout(comment) if isinstance(line, LayoutLine) and not line.quoted]
    return [_build_block(line, group) for group, line in enumerate(lines)]


def _parse_body(body: Body) -> Node:
    return parse_adf(body) if isinstance(body, dict) else WikiParser(body or "").root


def _build_block(line: LayoutLine, group: int) -> Block:
    references = extract_references(line.text, (run.reference for run in line.runs if run.reference))
    kind: BlockKind = "row" if line.table else "item" if line.kind == "item" else "sentence"
    return Block(kind, line.text, group, references=references)
