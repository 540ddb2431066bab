"""Flattens a parse tree into displayed lines and converts them to a `Document`."""

from dataclasses import dataclass, field
from itertools import groupby, takewhile
from operator import attrgetter
from typing import Literal

from config.errors import InputError
from connectors.builder import DocumentBuilder, Inline
from connectors.document import Document
from connectors.markup import tables
from connectors.markup.tree import MAX_CELLS, CodeBlock, Content, Image, Node, ParserNote, TextRun


@dataclass(slots=True, eq=False)
class LayoutLine:
    kind: Literal["paragraph", "heading", "item", "header", "row"]
    node: Node
    texts: list[TextRun] = field(default_factory=list)
    cells: list[list[TextRun]] = field(default_factory=list)
    table: Node | None = None
    quoted: bool = False

    @property
    def runs(self) -> list[TextRun]:
        """All text runs; for a table row, including the cell separators."""
        if not self.table:
            return self.texts
        runs = [TextRun("|", fixed=True)]
        for cell in self.cells:
            runs += [TextRun(" "), *cell, TextRun(" "), TextRun("|", fixed=True)]
        return runs

    @property
    def raw_text(self) -> str:
        return _join_texts(self.runs)

    @property
    def text(self) -> str:
        return " ".join(self.raw_text.split())


LayoutEntry = LayoutLine | Image | CodeBlock | ParserNote


def build_layout(root: Node) -> list[LayoutEntry]:
    return _LayoutBuilder().build_entries(root)


def to_document(root: Node) -> Document:
    builder = DocumentBuilder()
    for table, entries in groupby(build_layout(root), lambda entry: isinstance(entry, LayoutLine) and entry.table):
        if table:
            rows = [row for row in entries if isinstance(row, LayoutLine)]
            builder.add_table([[_build_inline(cell) for cell in row.cells] for row in rows], rows[0].kind == "header")
        else:
            for entry in entries:
                _add_entry(builder, entry)
    return builder.build()


def _build_inline(texts: list[TextRun]) -> Inline:
    if len(texts) == 1 and not texts[0].reference:
        return Inline(texts[0].text, [])
    runs = groupby(texts, attrgetter("reference"))
    return Inline(_join_texts(texts), [(_join_texts(list(label)), reference) for reference, label in runs if reference])


def _add_entry(builder: DocumentBuilder, entry: LayoutEntry) -> None:
    if isinstance(entry, LayoutLine):
        inline, node = _build_inline(entry.texts), entry.node
        if entry.kind == "heading":
            builder.add_heading(inline.text, node.level, links=[link for _, link in inline.links])
        elif entry.kind == "item":
            builder.add_list_item(inline, node.level, node.ordered, node.checked)
        else:
            builder.add_paragraph(inline)
    elif isinstance(entry, Image):
        builder.add_image(entry.description, entry.identity, links=[entry.reference] if entry.reference else [])
    elif isinstance(entry, CodeBlock):
        builder.add_code(entry.text)
    else:
        builder.notes.append(entry.text)


def _join_texts(texts: list[TextRun]) -> str:
    return "".join([text.text for text in texts])


class _LayoutBuilder:
    def __init__(self) -> None:
        self._entries: list[LayoutEntry] = []
        self._texts: list[TextRun] = []
        self._deferred_entries: list[LayoutEntry] = []  # images and notes are emitted at the end of their line
        self._remaining_cells = MAX_CELLS

    def build_entries(self, root: Node, quoted: bool = False) -> list[LayoutEntry]:
        outer, self._entries = self._entries, []
        self._visit_children(root.children, root, quoted)
        self._end_line(root, quoted)
        entries, self._entries = self._entries, outer
        return entries

    def _visit_children(self, children: list[Content], parent: Node, quoted: bool) -> None:
        for child in children:
            if isinstance(child, TextRun):
                self._texts.append(child)
            elif isinstance(child, CodeBlock):
                self._end_line(parent, quoted)
                self._entries.append(child)
            elif not isinstance(child, Node):
                self._deferred_entries.append(child)
            elif child.kind == "block" and parent.kind in ("item", "heading"):
                # The paragraphs of a list item are joined into one item.
                self._texts.append(TextRun(" "))
                self._visit_children(child.children, parent, quoted)
                self._texts.append(TextRun(" "))
            elif child.kind == "table":
                self._end_line(parent, quoted)
                self._add_table(child, quoted)
            else:
                self._end_line(parent, quoted)
                self._visit_children(child.children, child, quoted or child.kind == "quote")
                self._end_line(child, quoted or child.kind == "quote")

    def _end_line(self, parent: Node, quoted: bool) -> None:
        if texts := self._texts:
            self._texts = []
            if texts[0].text.strip() or _join_texts(texts).strip():
                kind = parent.kind if parent.kind in ("heading", "item") else "paragraph"
                self._entries.append(LayoutLine(kind, parent, texts, [], None, quoted))
        if self._deferred_entries:
            self._entries += self._deferred_entries
            self._deferred_entries = []

    def _add_table(self, table: Node, quoted: bool) -> None:
        rows, other_content = tables.collect_rows(table)
        self._entries += self.build_entries(Node("block", other_content), quoted)  # usually a caption
        contents = {cell: self.build_entries(cell, quoted) for cells in rows.values() for cell in cells}
        grid = tables.build_grid(rows, self._reserve_cells)
        title_rows = list(takewhile(tables.is_title_row, (cells for _, cells in grid[:-1])))
        self._entries += [entry for cells in title_rows for entry in contents.pop(cells[0], [])]
        del grid[: len(title_rows)]
        texts = {cell: _flatten_cell(entries) for cell, entries in contents.items()}
        grid = [(row, cells) for row, cells in grid if any(texts.get(cell) for cell in cells)]
        header_row_count = tables.count_header_rows([cells for _, cells in grid], texts)
        if not header_row_count and _is_layout_table([cells for _, cells in grid], contents):
            self._entries += [entry for entries in contents.values() for entry in entries]
            return
        if header_row_count:
            names = tables.build_column_names([cells for _, cells in grid[:header_row_count]], texts)
            self._entries.append(LayoutLine("header", grid[0][0], cells=names, table=table, quoted=quoted))
        for row, cells in grid[header_row_count:]:
            cell_texts = [texts.get(cell, []) for cell in cells]
            self._entries.append(LayoutLine("row", row, cells=cell_texts, table=table, quoted=quoted))
        self._entries += [
            entry for entries in contents.values() for entry in entries if isinstance(entry, Image | ParserNote)
        ]

    def _reserve_cells(self, cell_count: int) -> None:
        self._remaining_cells -= cell_count
        if self._remaining_cells < 0:
            raise InputError(f"The tables have more than {MAX_CELLS:,} cells. Split them over several documents.")


def _is_layout_table(grid: list[list[Node]], contents: dict[Node, list[LayoutEntry]]) -> bool:
    """Return whether a headerless table is only used for layout, so that its content is read as ordinary blocks."""
    cells = [[entry for entry in entries if isinstance(entry, LayoutLine)] for entries in contents.values()]
    side_by_side = len(grid) == 1 and any(len(lines) > 1 for lines in cells)
    has_structure = any(line.kind == "heading" or line.table for lines in cells for line in lines)
    return not grid or len(grid[0]) == 1 or side_by_side or has_structure


def _flatten_cell(entries: list[LayoutEntry]) -> list[TextRun]:
    """Join the lines of a cell, inserting semicolons where they do not end in punctuation."""
    texts: list[TextRun] = []
    previous = ""
    for entry in entries:
        if isinstance(entry, Image | ParserNote):
            continue
        runs = [TextRun(entry.text, fixed=True)] if isinstance(entry, CodeBlock) else _flatten_row(entry)
        if not (text := _join_texts(runs).strip()):
            continue
        if previous:
            is_continuation = previous[-1] in ".,;:!?" or (
                isinstance(entry, LayoutLine) and entry.kind == "paragraph" and text[0].islower()
            )
            texts += [TextRun(" ")] if is_continuation else [TextRun(";", fixed=True), TextRun(" ")]
        texts += _strip_trailing_space(runs)
        previous = text
    return texts


def _flatten_row(line: LayoutLine) -> list[TextRun]:
    """Return the runs of `line`. A nested table row becomes `a, b`, so that it does not add columns."""
    if not line.table:
        return line.texts
    return [text for cell in line.cells if cell for text in (TextRun(",", fixed=True), TextRun(" "), *cell)][2:]


def _strip_trailing_space(runs: list[TextRun]) -> list[TextRun]:
    runs = list(runs)
    while not runs[-1].text.strip():
        runs.pop()
    runs[-1].text = runs[-1].text.rstrip()
    return runs
