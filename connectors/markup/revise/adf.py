"""Applies one edit to a copy of an ADF document."""

from copy import deepcopy
from itertools import groupby
from uuid import uuid4

from connectors.markup.adf import ITEM_TYPES, LIST_TYPES, Adf, get_children, parse_adf
from connectors.markup.lines import LayoutLine
from connectors.markup.render import adf as write
from connectors.markup.revise.changes import CharacterEdit, SourcePosition, UnsafeEditError, quote_excerpt
from connectors.message import Message, Span

_BREAK = "hardBreak"


class AdfEditor:
    def __init__(self, body: Adf) -> None:
        parse_adf(body)  # rejects nesting too deep for deepcopy
        self._document = deepcopy(body)
        self._document["content"] = self._document.get("content") or []
        self.root = parse_adf(self._document)
        self._parents: dict[int, Adf] = {}
        self._emptied: list[Adf] = []
        unvisited = [self._document]
        while unvisited:
            parent = unvisited.pop()
            self._parents |= {id(child): parent for child in get_children(parent)}
            unvisited += get_children(parent)

    def get_result(self) -> Adf:
        for node in self._emptied:
            if not node["text"]:
                self._remove_node(node)
        return self._document

    def apply_changes(self, changes: list[CharacterEdit]) -> None:
        for change in reversed(changes):  # reverse order keeps earlier offsets valid
            text = change.text
            for run, positions in groupby(change.removed, lambda position: position.run):
                offsets = [position.offset for position in positions]
                self._splice_text(run.origin, offsets[0], offsets[-1] + 1, text)
                text = ""
            if text:
                self._insert_between(change.left, change.right, text)

    def insert_after(self, line: LayoutLine, last: LayoutLine, cells: list[str]) -> None:
        node, content = line.node.origin, write.render_inline((Span(cells[0]),))
        if node is None:
            raise UnsafeEditError(f"Nothing can be put behind the title {quote_excerpt(line.text)}.")
        if line.table:
            self._insert_siblings(node, write.build_table_row((Span(cell),) for cell in cells))
        elif node["type"] == "listItem":
            self._insert_siblings(node, write.build_node("listItem", [write.build_node("paragraph", content)]))
        elif node["type"] in ITEM_TYPES:
            self._insert_task(node, content)
        elif line.kind == "paragraph" and any(child.get("type") == _BREAK for child in get_children(node)):
            following = node["content"][self._get_index(next(run.origin for run in line.runs if run.origin)) :]
            end = next((index for index, child in enumerate(following) if child.get("type") == _BREAK), len(following))
            self._insert_siblings(following[end - 1], {"type": _BREAK}, *content)
        else:
            self._insert_siblings(node, write.build_node("paragraph", content))

    def prepend(self, text: str) -> None:
        self._document["content"].insert(0, write.build_paragraph((Span(text),)))

    def append(self, message: Message) -> None:
        self._document["content"] += write.to_adf(message)["content"]

    def remove_row(self, row: LayoutLine) -> None:
        self._prune_node(row.node.origin)

    def remove_empty_line(self, line: LayoutLine) -> None:
        nodes = [run.origin for run in line.runs if run.origin]
        for container in {id(parent): parent for parent in (self._parents[id(node)] for node in nodes)}.values():
            index = self._get_index(next(node for node in nodes if self._parents[id(node)] is container))
            content = container["content"] = [child for child in container["content"] if child.get("text") != ""]
            adjacent_types = [
                content[side].get("type") if 0 <= side < len(content) else None for side in (index - 1, index)
            ]
            if _BREAK in adjacent_types and set(adjacent_types) <= {_BREAK, None}:
                del content[index - 1 + adjacent_types.index(_BREAK)]
            if all(child.get("type") == _BREAK for child in content):
                container["content"] = []
                self._prune_node(container)
        self._emptied = []

    def _splice_text(self, node: Adf, start: int, end: int, text: str) -> None:
        if node.get("type") != "text":
            raise UnsafeEditError("The edit would change something that is more than plain text.")
        node["text"] = node["text"][:start] + text + node["text"][end:]
        if not node["text"] and not any(node is emptied for emptied in self._emptied):
            self._emptied.append(node)

    def _insert_between(self, left: SourcePosition | None, right: SourcePosition | None, text: str) -> None:
        """Insert `text` with only the marks that `left` and `right` share."""
        marks = [get_children(position.run.origin, "marks") if position else [] for position in (left, right)]
        shared = [mark for mark in marks[0] if mark in marks[1] and mark.get("type") != "link"]
        for position, side_marks, shift in ((left, marks[0], 1), (right, marks[1], 0)):
            if position and not position.run.fixed and side_marks == shared:
                self._splice_text(position.run.origin, position.offset + shift, position.offset + shift, text)
                return
        adjacent = left or right
        assert adjacent
        parent = self._parents[id(adjacent.run.origin)]
        if adjacent.run.origin["type"] in ("blockCard", "embedCard", "extension"):
            raise UnsafeEditError(f"No words can be added to the card {quote_excerpt(adjacent.run.text)}.")
        node = {"type": "text", "text": text} | ({"marks": deepcopy(shared)} if shared else {})
        parent["content"].insert(self._get_index(adjacent.run.origin) + bool(left), node)

    def _insert_task(self, node: Adf, content: list[Adf]) -> None:
        kind, state = ("decisionItem", "DECIDED") if node["type"] == "decisionItem" else ("taskItem", "TODO")
        # Subtasks are siblings that follow their task, not children.
        for sibling in self._parents[id(node)]["content"][self._get_index(node) + 1 :]:
            if sibling.get("type") not in LIST_TYPES:
                break
            node = sibling
        self._insert_siblings(
            node, write.build_node(kind, content) | {"attrs": {"localId": str(uuid4()), "state": state}}
        )

    def _prune_node(self, node: Adf) -> None:
        """Remove `node` and any ancestor item, list or table left empty. A cell or panel keeps one paragraph."""
        parent = self._parents[id(node)]
        kind, is_only_child = parent.get("type"), len(parent["content"]) == 1
        if is_only_child and kind in (*ITEM_TYPES, *LIST_TYPES, "table", "blockquote"):
            self._prune_node(parent)
        elif (is_only_child and parent is not self._document) or (kind == "listItem" and self._get_index(node) == 0):
            parent["content"][0] = write.build_node("paragraph", [])
        else:
            self._remove_node(node)

    def _insert_siblings(self, node: Adf, *new: Adf) -> None:
        index = self._get_index(node) + 1
        self._parents[id(node)]["content"][index:index] = new

    def _remove_node(self, node: Adf) -> None:
        del self._parents[id(node)]["content"][self._get_index(node)]

    def _get_index(self, node: Adf) -> int:
        return next(index for index, child in enumerate(self._parents[id(node)]["content"]) if child is node)
