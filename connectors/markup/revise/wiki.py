"""Applies one edit to wiki markup."""

import re
from itertools import chain

from connectors.markup.lines import LayoutLine
from connectors.markup.render import wiki as write
from connectors.markup.revise.changes import CharacterEdit, SourcePosition, UnsafeEditError, quote_excerpt
from connectors.markup.wiki import LineExtent, WikiParser
from connectors.markup.wiki_inline import ESCAPE, DelimiterPair
from connectors.message import Message, Span

_LINE_END = re.compile(r"\r\n?|\n")
_EMPTY_CONTENT = re.compile(r"(?:\s|\\\\|\{color[^{}]*\})*")


class WikiEditor:
    def __init__(self, source: str) -> None:
        parser = WikiParser(source)
        self.root, self._marks, self._source = parser.root, parser.marks, source
        self._newline = "\r\n" if "\r\n" in source else "\n"
        # Slot 2n holds text inserted before character n and slot 2n + 1 the character, so offsets never shift.
        self._slots = [*chain.from_iterable(("", character) for character in source), ""]

    def get_result(self) -> str:
        return "".join(self._slots)

    def apply_changes(self, changes: list[CharacterEdit]) -> None:
        edited_spans = []
        for change in changes:
            spans = [self._get_span(position) for position in change.removed]
            for start, end in spans:
                self._slots[2 * start + 1 : 2 * end] = [""] * (2 * (end - start) - 1)
            if spans or change.text:
                offset = spans[0][0] if spans else self._find_insertion_offset(change.left, change.right)
                self._slots[2 * offset] += write.escape_text(change.text)
                edited_spans.append((offset, spans[-1][1] if spans else offset))
        for mark in self._marks:
            if any(start <= mark.closer[1] and mark.opener[0] <= end for start, end in edited_spans):
                self._repair_mark(mark)

    def insert_after(self, line: LayoutLine, last: LayoutLine, cells: list[str]) -> None:
        extent, end = self._get_extent(line), self._get_extent(last).end
        text = write.render_inline((Span(cells[0]),))
        marker = self._source[extent.start : extent.text_start]
        if line.table:
            text = write.render_table_row(tuple((Span(cell),) for cell in cells))
        elif line.kind == "item" or line.node.kind == "quote":
            text = re.sub(r"\d+", lambda number: str(int(number[0]) + 1), marker) + text
        elif line.kind == "paragraph" and self._has_blank_lines_around(extent):
            text = self._newline + text
        self._slots[2 * end] += self._newline + text

    def prepend(self, text: str) -> None:
        self._slots[0] = write.render_inline((Span(text),)) + self._newline * 2 * bool(self._source)

    def append(self, message: Message) -> None:
        newline_count = len(_LINE_END.findall(self._source, len(self._source.rstrip()))) if self._source else 2
        self._slots[-1] = self._newline * (2 - newline_count) + write.to_wiki(message).replace("\n", self._newline)

    def remove_row(self, row: LayoutLine) -> None:
        self._remove_line(self._get_extent(row))

    def remove_empty_line(self, line: LayoutLine) -> None:
        extent = self._get_extent(line)
        remaining = "".join(self._slots[2 * extent.text_start : 2 * extent.end])
        if _EMPTY_CONTENT.fullmatch(remaining) and remaining.count("{color") % 2 == 0:
            self._remove_line(extent)

    def _remove_line(self, extent: LineExtent) -> None:
        """Remove the line at `extent`, its line terminator and its separating blank line."""
        start, end = extent.start, extent.end
        if start == 0 or self._source[start - 1] in "\r\n":
            for _ in range(1 + self._has_blank_lines_around(extent)):
                if line_end := _LINE_END.match(self._source, end):
                    end = line_end.end()
                elif end == len(self._source) and self._source.endswith(self._newline, 0, start):
                    start -= len(self._newline)
        self._slots[2 * start : 2 * end] = [""] * 2 * (end - start)

    def _has_blank_lines_around(self, extent: LineExtent) -> bool:
        above = self._source[: extent.start].splitlines()[-1:]
        below = self._source[extent.end :].splitlines()[:2]
        return not "".join(above + below).strip()

    def _get_extent(self, line: LayoutLine) -> LineExtent:
        if not isinstance(line.node.origin, LineExtent):
            raise UnsafeEditError(f"{quote_excerpt(line.text)} is not a line that can be edited on its own.")
        return line.node.origin

    def _get_span(self, position: SourcePosition) -> tuple[int, int]:
        start, end = position.run.origin
        if position.run.fixed or ESCAPE.fullmatch(self._source, start, end):
            return start, end
        return start + position.offset, start + position.offset + 1

    def _find_insertion_offset(self, left: SourcePosition | None, right: SourcePosition | None) -> int:
        """Return the insertion offset, outside any marks that end after `left` or start before `right`."""
        if left:
            offset, delimiters = self._get_span(left)[1], dict(mark.closer for mark in self._marks)
        else:
            assert right
            offset, delimiters = self._get_span(right)[0], {mark.opener[1]: mark.opener[0] for mark in self._marks}
        while offset in delimiters:
            offset = delimiters[offset]
        return offset

    def _repair_mark(self, mark: DelimiterPair) -> None:
        """Move the delimiters next to their content, brace them next to a letter, and remove them if empty."""
        first, last = 2 * mark.opener[0] + 1, 2 * mark.closer[1]
        inner = "".join(self._slots[2 * mark.opener[1] : 2 * mark.closer[0] + 1])
        opener, closer = (self._source[start:end] for start, end in (mark.opener, mark.closer))
        if words := inner.strip():
            lead, _, trail = inner.partition(words)
            before, after = "".join(self._slots[:first]) + lead, trail + "".join(self._slots[last:])
            if (before[-1:].isalnum() or after[:1].isalnum()) and "{" not in opener + closer:
                opener = closer = f"{{{opener}}}"
            inner = lead + opener + words + closer + trail
        self._slots[first:last] = [inner, *[""] * (last - first - 1)]
