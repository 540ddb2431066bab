"""Parses Markdown, including tables, strike-through, task lists and front matter."""

import re
from dataclasses import replace
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block, reference
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from connectors.document import Document
from connectors.markup.html import BLOCK_TAGS, read_html
from connectors.markup.tree import MAX_NESTING, check_nesting, check_size

_FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w-]+:)((?:(?:[\w-]+:|[ \t#-]).*\n|\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|\Z)")
_SPACE_AFTER_MARKER = re.compile(r"^( *+(?:#{1,6}|[-*+]|\d{1,9}[.)]))\xa0", re.MULTILINE)  # as copied from a web page
_TITLE = re.compile(r"^title:(.*)", re.MULTILINE | re.IGNORECASE)
_TAG = re.compile(r"<(/?)([a-z][a-z0-9]*)(?=[\s/>]|$)", re.IGNORECASE)
_STRUCTURE_TAGS = BLOCK_TAGS | {"blockquote", "img", "li", "ol", "pre", "ul"} | {f"h{level}" for level in range(1, 7)}
_STRUCTURE_TAGS |= {"table", "tbody", "td", "th", "thead", "tr"}
_PHRASE_TAGS = {"a", "b", "code", "del", "em", "font", "i", "ins", "kbd", "mark", "s", "span", "strike", "strong"}
_PHRASE_TAGS |= {"small", "sub", "sup", "u"}
_HTML_TAGS = _STRUCTURE_TAGS | _PHRASE_TAGS
_UNKNOWN_TAG = re.compile(rf"<(?!!--|/?(?:{'|'.join(sorted(_HTML_TAGS))})(?:[\s/][^<>]*)?>)", re.IGNORECASE)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_CONTAINER_MARKS = re.compile(r"^(?:[> \t]|[-*+] |\d+[.)] )*(?=\|)")  # list or quote prefix of a table row
_NO_DEFINITION = re.compile(r"\[\^|\[[^\]\n]*\]:\s*+(?!\S*(?:[/#]|[.:]\w))")  # a footnote, or no URL follows
_CHECKBOX = re.compile(r"\[[ xX]\]\s+")
_SCENARIO_STEP = re.compile(r"(?:Given|When|Then|And|But|GIVEN|WHEN|THEN|AND|Scenario)\b")


def read_markdown(text: str) -> Document:
    check_size(text)
    text, title = text.removeprefix("\ufeff").replace("\r\n", "\n"), ""
    text = _SPACE_AFTER_MARKER.sub(r"\1 ", text)
    if front_matter := _FRONT_MATTER.match(text):
        text = text[front_matter.end() :]
        title = title_match[1].strip().strip("\"'") if (title_match := _TITLE.search(front_matter[1])) else ""
    return replace(read_html(_get_parser().render(text)), title=title)


@cache
def _get_parser() -> MarkdownIt:
    # The parser silently drops text beyond `maxNesting`, so MAX_NESTING must be reached first.
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING + 2}).enable(["table", "strikethrough"])
    parser.block.ruler.at("html_block", _parse_known_html_block, {"alt": ["paragraph", "reference", "blockquote"]})
    parser.block.ruler.at("reference", _parse_link_definition)
    parser.core.ruler.after("block", "surplus_cells", _keep_surplus_cells)
    parser.core.ruler.push("postprocess", _postprocess_tokens)
    return parser


def _parse_known_html_block(state: StateBlock, line: int, last_line: int, silent: bool) -> bool:
    """Parse an HTML block only for structural tags; a line that starts with `<T>` or `<style>` is text."""
    start = state.bMarks[line] + state.tShift[line]
    tag = _TAG.match(state.src, start)
    is_known = tag[2].lower() in _STRUCTURE_TAGS if tag else state.src.startswith("<!--", start)
    return is_known and html_block(state, line, last_line, silent)


def _parse_link_definition(state: StateBlock, line: int, last_line: int, silent: bool) -> bool:
    """Parse a link definition only if it has a URL, so that `[REQ-1]: Mandatory` stays visible."""
    start = state.bMarks[line] + state.tShift[line]
    return not _NO_DEFINITION.match(state.src, start) and reference(state, line, last_line, silent)


def _keep_surplus_cells(state: StateCore) -> None:
    """Append cells beyond the header's column count to the last cell; Markdown would drop them."""
    lines = state.src.split("\n")
    cells: list[Token] = []
    for token in state.tokens:
        if token.type == "tr_open":
            cells = []
        elif token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close" and (last := cells[-1]).map:
            source_cells = _CELL_BORDER.split(
                _CONTAINER_MARKS.sub("", lines[last.map[0]]).strip().removeprefix("|").removesuffix("|")
            )
            if "".join(source_cells[len(cells) :]).strip():
                last.content = "|".join(source_cells[len(cells) - 1 :]).strip()


def _postprocess_tokens(state: StateCore) -> None:
    for index, token in enumerate(state.tokens):
        check_nesting(token.level)
        if token.type == "html_block":
            token.content = _UNKNOWN_TAG.sub("&lt;", token.content)
            if token.content.rfind("<!--") > token.content.rfind("-->"):
                token.content = token.content.replace("<!--", "&lt;!--")
        elif token.type == "inline" and token.children:
            _keep_unpaired_tags(token.children)
            _keep_multiplication_signs(token.children)
            _keep_intended_line_breaks(token.children)
            first = token.children[0]
            is_item_start = first.type == "text" and state.tokens[index - 2].type == "list_item_open"
            if is_item_start and (checkbox := _CHECKBOX.match(first.content)):
                first.content = first.content[checkbox.end() :]
                markup = f"<input type=checkbox{' checked' * (checkbox[0][1] != ' ')}>"
                token.children.insert(0, Token("html_inline", "", 0, content=markup))


def _keep_unpaired_tags(tokens: list[Token]) -> None:
    """Convert unknown or unpaired inline tags to literal text."""
    unclosed: dict[str, list[Token]] = {}
    for token in tokens:
        if token.type != "html_inline" or token.content.startswith("<!--"):
            continue
        tag = _TAG.match(token.content)
        name = tag[2].lower() if tag else ""
        if name == "br" or (name == "img" and "src" in token.content):
            continue
        token.type = "text"
        if tag and name in _HTML_TAGS:
            if not tag[1]:
                unclosed.setdefault(name, []).append(token)
            elif unclosed.get(name):
                token.type = unclosed[name].pop().type = "html_inline"


def _keep_multiplication_signs(tokens: list[Token]) -> None:
    """Treat asterisks between alphanumerics as text, so that `2*3*4` does not become 234."""
    openers: list[int] = []
    for index, token in enumerate(tokens):
        if token.type == "em_open":
            openers.append(index)
        elif token.type == "em_close" and (start := openers.pop()):
            before, after = (
                tokens[start - 1].content[-1:],
                "".join(following.content[:1] for following in tokens[index + 1 : index + 2]),
            )
            if before.isalnum() and after.isalnum() and (before + after).isascii():  # Chinese has no word spaces
                for sign in (tokens[start], token):
                    sign.type, sign.content = "text", sign.markup


def _keep_intended_line_breaks(tokens: list[Token]) -> None:
    """Convert soft breaks before scenario steps and `**Label:**` lines to hard breaks."""
    for index, token in enumerate(tokens):
        if token.type == "softbreak":
            next_token = next((ahead for ahead in tokens[index + 1 : index + 4] if ahead.content), token)
            if _SCENARIO_STEP.match(next_token.content) or (
                next_token.level > token.level and next_token.content.endswith(":")
            ):
                token.type = "hardbreak"
