"""Reads table cells that contain HTML, as in the exports of Azure DevOps and test tools."""

import re
from collections.abc import Sequence
from itertools import count

from connectors.document import Document
from connectors.files.grid import MergedCellText
from connectors.files.prose import read_description
from connectors.markup.lines import LayoutLine, build_layout, to_document
from connectors.markup.tree import CodeBlock, Node, TextRun

_BLOCK_TAGS = "div|p|ul|ol|li|table|h[1-6]|pre|blockquote"
_INLINE_TAGS = "a|b|strong|i|em|u|s|strike|del|ins|span|font|sup|sub|code"
_OTHER_TAGS = "br|hr|img|thead|tbody|tfoot|tr|td|th|col|colgroup|caption|figure|dl|dt|dd|html|body|style|o:p"
_BLOCK_START = re.compile(rf"<(?:{_BLOCK_TAGS}|html)(?:\s[^<>]*)?>.*</", re.IGNORECASE | re.DOTALL)
_MARKUP = re.compile(
    rf"</(?:{_BLOCK_TAGS}|{_INLINE_TAGS})>|(?<! )<br ?/?>|<br ?/?>(?! )|&(?:nbsp|#\d+);", re.IGNORECASE
)
# A tag in quotation marks, next to a script or in code is the subject of the text.
_LITERAL_MARKUP = re.compile(r"""`|\{(?:code|noformat)|(?:^|\s)["'“„][<&]|<script""", re.IGNORECASE)
_NON_TAG_BRACKET = re.compile(
    rf"<(?!/?(?:{_BLOCK_TAGS}|{_INLINE_TAGS}|{_OTHER_TAGS})(?:\s*/?>|\s[^<>=]*=[^<>]*>)|!--)", re.IGNORECASE
)
_LINE_BREAK_TAG = re.compile(rf"<(?:{_BLOCK_TAGS}|br)\b", re.IGNORECASE)


class MarkupCellText(str):
    """Displayed text of a cell with markup."""

    content: Node
    source: str  # the cell as stored


def render_cell(content: Node, source: str = "") -> MarkupCellText:
    lines, numbers = [], count(1)
    for entry in build_layout(content):
        if isinstance(entry, LayoutLine) and entry.kind == "item":
            is_numbered = entry.node.ordered and not entry.node.level
            lines.append(f"{next(numbers)}. {entry.text}" if is_numbered else f"- {entry.text}")
        elif isinstance(entry, LayoutLine | CodeBlock):
            lines.append(entry.text)
    cell = MarkupCellText("\n".join(lines))
    cell.content, cell.source = content, source or str(cell)
    return cell


def parse_cell_markup(cell: str, blocks_only: bool = False) -> str:
    """Return a MarkupCellText if `cell` is HTML, else `cell`. With `blocks_only`, it must start with a block tag."""
    if ("<" not in cell and "&" not in cell) or isinstance(cell, MarkupCellText):
        return cell
    if not _BLOCK_START.match(cell) and (blocks_only or not _MARKUP.search(cell) or _LITERAL_MARKUP.search(cell)):
        return cell
    from connectors.markup.html import parse_html

    html = _NON_TAG_BRACKET.sub("&lt;", cell)  # a placeholder such as <name> is text
    rendered = render_cell(parse_html(html if _LINE_BREAK_TAG.search(html) else html.replace("\n", "<br>")), str(cell))
    return MergedCellText(rendered) if isinstance(cell, MergedCellText) else rendered


def read_cells(cells: Sequence[str], from_jira: bool, separator: str = "\n") -> Document:
    """Parse the `cells` of one field. Jira displays a tag in wiki markup literally."""
    if not cells:
        return Document()
    cells = [parse_cell_markup(cell, blocks_only=from_jira) for cell in cells]
    if MarkupCellText not in map(type, cells):
        return read_description(separator.join(map(str, cells)), from_jira)
    root = Node("block")
    for cell in cells:
        if isinstance(cell, MarkupCellText):
            root.children.append(cell.content)
        else:
            root.children += [Node("block", [TextRun(line)]) for line in cell.split("\n")]
    return to_document(root)
