"""Parses Jira wiki markup and plain text. Anything that is not valid markup is preserved as text."""

import re
from dataclasses import dataclass

from connectors.document import Document
from connectors.markup.line_breaks import is_overlong_heading, restore_line_breaks
from connectors.markup.lines import to_document
from connectors.markup.tree import CodeBlock, Content, Node, TextRun, check_nesting, check_size, create_title_line
from connectors.markup.wiki_inline import INLINE_TOKENS, InlineParser

_TOKEN = re.compile(
    r"""(?=[-\r\n\\|{\[!&*_+^~?h])(?:
    (?P<newline>\r\n?|\n)
  | (?P<line_break>(?<!\\)\\\\(?![\\\w]))
  | (?P<bar>\|\|?)
  | (?P<code>\{(?P<language>code|noformat)(?::[^{}\n]*+)?\})
  | (?P<box>\{(?P<name>quote|panel|expand|info|note|tip|warning)(?::(?P<parameters>[^{}\n]*+))?\})
  | """
    + INLINE_TOKENS
    + ")",
    re.VERBOSE,
)
_LINE_START = re.compile(
    r"""[ \t\xa0\ufeff]*+(?:
        (?P<rule>-{4,}+[ \t]*+(?=[\r\n]|\Z))
      | (?P<heading>h[1-6]\.)[ \t]*
      | (?P<quote>bq\.[ \t]+|(?=>))
      | (?P<bullet>[*\#]{1,10}|-{1,3}|[•◦▪·–])(?:[ \t\xa0]+|(?=[\r\n]|\Z)(?<=[\r\n][*\#]))
      | (?P<number>\d\d?)[.)][ \t]+
      | (?P<row>(?=\|))
    )?""",
    re.VERBOSE,
)
_TITLE = re.compile(r"(?:^|\|)\s*title=([^|]*)|^([^=|]+)$")
_DIVIDER = re.compile(r"\|(?: ?:?-{3,}:? ?\|)++[ \t]*(?=[\r\n]|\Z)")  # under the header of a Markdown table


@dataclass(slots=True)
class LineExtent:
    """The source offsets of a line."""

    start: int
    text_start: int  # after the line's marker
    end: int = 0


def read_wiki(text: str) -> Document:
    return to_document(WikiParser(text).root)


class WikiParser:
    def __init__(self, source: str) -> None:
        check_size(source)
        self.root = Node("block")
        self._original, self._source = source, restore_line_breaks(source)
        self._inline = InlineParser(self._source)
        self.marks = self._inline.marks
        self._boxes = [("", self.root)]
        self._line = self._cell = self.root  # until the first line and the first cell begin
        self._content: list[Content] = []  # output list for the next text
        self._last_item_number = 0  # of the last manually numbered item
        self._unclosed: set[str] = set()
        self._parse()

    def _parse(self) -> None:
        offset = self._begin_line(_match_line_start(self._source, 0))
        while token := _TOKEN.search(self._source, offset):
            self._inline.add_text(offset, token.start())
            offset = self._consume_token(token)
        self._inline.add_text(offset, len(self._source))
        self._end_line(len(self._source))

    def _consume_token(self, token: re.Match[str]) -> int:
        match token.lastgroup:
            case "newline":
                return self._consume_newline(token)
            case "line_break":
                self._content.append(Node("block"))
            case "bar" if self._line.kind == "row":
                self._cell = Node("header_cell" if token[0] == "||" else "cell")
                self._line.children.append(self._cell)
                self._set_output(self._cell.children)
            case "bar":
                self._inline.add_text(*token.span())
            case "code":
                return self._consume_code(token)
            case "box":
                return self._consume_box(token)
            case _:
                return self._inline.consume_token(token)
        return token.end()

    def _consume_newline(self, token: re.Match[str]) -> int:
        start = _match_line_start(self._source, token.end())
        if self._line.kind not in ("row", "item") or not self._is_continuation(start):
            self._end_line(token.start())
            return self._begin_line(start)
        parent = self._cell if self._line.kind == "row" else self._line
        parent.children.append(continuation := Node("item" if start["bullet"] else "block"))
        self._set_output(continuation.children)
        return start.end() if start["bullet"] else token.end()

    def _is_continuation(self, start: re.Match[str]) -> bool:
        """Return whether the source line at `start` continues the current list item or table cell."""
        if not start.lastgroup and self._source[start.end() : start.end() + 1] in ("", "\r", "\n"):
            return False
        if self._line.kind == "row":
            return start.lastgroup not in ("row", "heading") and not _is_blank(self._cell.children)
        return not start.lastgroup and start.end() > start.start()

    def _begin_line(self, start: re.Match[str]) -> int:
        siblings = self._boxes[-1][1].children
        line, (offset, text_start) = Node("block", []), start.span()
        match start.lastgroup:
            case "heading":
                line.kind, line.level = "heading", int(start["heading"][1])
            case "quote":
                line.kind = "quote"
            case "bullet":
                line.kind, line.level, line.ordered = "item", len(start["bullet"]) - 1, start["bullet"][-1] == "#"
            case "number" if 1 <= int(start["number"]) <= self._last_item_number + 1:
                line.kind, line.ordered, self._last_item_number = "item", True, int(start["number"])
            case "number":
                text_start = start.start("number")
            case "row":
                line.kind, self._cell = "row", Node("cell")
                siblings = _open_table(siblings).children
                if divider := _DIVIDER.match(self._source, text_start):
                    text_start = divider.end()
                    _mark_as_header(siblings)
        line.origin = LineExtent(offset, text_start)
        siblings.append(line)
        self._line = line
        self._set_output(line.children)
        return text_start

    def _end_line(self, offset: int) -> None:
        line = self._line
        line.origin.end = offset
        if line.kind == "row" and line.children and _is_blank(self._cell.children):
            line.children.pop()  # the empty cell after the closing bar
        is_restored_heading = line.kind == "heading" and self._source is not self._original
        if is_restored_heading and is_overlong_heading(self._source[line.origin.text_start : offset]):
            line.kind = "block"

    def _set_output(self, content: list[Content]) -> None:
        self._content = content
        self._inline.set_output(content)

    def _consume_code(self, token: re.Match[str]) -> int:
        closer = f"{{{token['language']}}}"
        if (end := self._find_closer(closer, token.end())) < 0:
            self._inline.add_text(*token.span())
            return token.end()
        self._content.append(CodeBlock(self._original[token.end() : end].replace("\r\n", "\n")))
        self._set_output(self._content)
        return end + len(closer)

    def _consume_box(self, token: re.Match[str]) -> int:
        name, parameters = token["name"], token["parameters"]
        title = _TITLE.search(parameters or "")
        heading: list[Content] = [create_title_line(title[1] or title[2] or "")] if title else []
        closes = self._boxes[-1][0] == name and parameters is None
        if not closes and name not in ("quote", "panel") and self._find_closer(f"{{{name}}}", token.end()) < 0:
            self._inline.add_text(*token.span())  # a placeholder such as {note}
            return token.end()
        if self._line.kind == "row" and name != "quote" and not closes:
            return self._consume_box_in_cell(token, heading)
        self._end_line(token.start())
        if closes:
            self._boxes.pop()
        else:
            check_nesting(len(self._boxes))
            self._boxes[-1][1].children.append(box := Node("quote" if name == "quote" else "block", heading))
            self._boxes.append((name, box))
        return self._begin_line(_match_line_start(self._source, token.end()))

    def _consume_box_in_cell(self, token: re.Match[str], heading: list[Content]) -> int:
        self._content += heading or [Node("block")]
        return token.end()

    def _find_closer(self, closer: str, offset: int) -> int:
        """Return the next offset of `closer`, or -1. Misses are cached to keep the scan linear."""
        closer_offset = -1 if closer in self._unclosed else self._source.find(closer, offset)
        if closer_offset < 0:
            self._unclosed.add(closer)
        return closer_offset


def _match_line_start(source: str, offset: int) -> re.Match[str]:
    start = _LINE_START.match(source, offset)
    assert start  # every part of the pattern is optional
    return start


def _is_blank(content: list[Content]) -> bool:
    return all(isinstance(part, TextRun) and not part.text.strip() for part in content)


def _open_table(siblings: list[Content]) -> Node:
    last = siblings[-1] if siblings else None
    if isinstance(last, Node) and last.kind == "table":
        return last
    siblings.append(table := Node("table"))
    return table


def _mark_as_header(rows: list[Content]) -> None:
    for row in rows[-1:]:
        for cell in row.children if isinstance(row, Node) else ():
            if isinstance(cell, Node):
                cell.kind = "header_cell"
