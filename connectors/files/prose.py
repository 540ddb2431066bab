"""Reads text with undeclared markup: a table cell or a .txt file."""

import re
from collections.abc import Iterator

from connectors.builder import DocumentBuilder, Inline
from connectors.document import Document
from connectors.markup.wiki import read_wiki

MIN_WRAPPED_LINE_LENGTH = 55  # editors wrap at 60 columns or more; a shorter line is an explicit break

_WIKI = re.compile(
    r"^h[1-6]\. |^\|\|.|\{(?:code|noformat|panel|quote|color)[:}]|\[[^\[\]|\n]{1,200}\|https?://|\[~\w|^# .*\n#+ \S",
    re.MULTILINE,
)
_MARKDOWN = re.compile(
    r"^ {0,3}```|\]\((?:https?://|[/#.])|\*\*\w[^*\n]{0,200}\*\*|^\|? ?:?-{3,}:? ?\||^- \[[ xX]\] ", re.MULTILINE
)
_MARKDOWN_MARKERS = ("# ", "```", "](", "**", "---", "- [")
_MARKDOWN_HEADING = re.compile(r"^#{1,6} \S", re.MULTILINE)  # in wiki markup, a numbered item
_ITEM = re.compile(r"([ \t]*)(?:[-*+•·▪◦–]|(\d{1,2})[.)])[ \t]+(?=\S)")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_TABLE_OR_RULE_LINE = re.compile(r"\s*(?:\||={3,}\s*$|:?-{3,})")


def read_description(text: str, from_jira: bool = False) -> Document:
    """Parse ticket text, in which every line break is significant."""
    if not text:
        return Document()
    if _is_markdown(text, from_jira):
        from connectors.markup.markdown import read_markdown

        return read_markdown("\n".join(_separate_lines(text)))
    if from_jira or _WIKI.search(text):
        return read_wiki(text)
    return _read_lines(text.split("\n"))


def read_prose(text: str) -> Document:
    """Parse document text, in which long lines may be hard-wrapped."""
    if _is_markdown(text, from_jira=False):
        from connectors.markup.markdown import read_markdown

        return read_markdown(text)
    return _read_lines(_unwrap_lines(text.split("\n")))


def _is_markdown(text: str, from_jira: bool) -> bool:
    # Fast path: substring checks avoid the slower regular expressions for most texts.
    if not any(map(text.__contains__, _MARKDOWN_MARKERS)):
        return False
    if "```" in text:
        return True
    return bool(_MARKDOWN.search(text) or (not from_jira and _MARKDOWN_HEADING.search(text))) and not _WIKI.search(text)


def _read_lines(lines: list[str]) -> Document:
    builder = DocumentBuilder()
    indents: list[int] = []
    for line in lines:
        if item := _ITEM.match(line):
            indent = len(item[1].expandtabs(4))
            indents = [*(outer for outer in indents if outer < indent), indent]
            builder.add_list_item(Inline(line[item.end() :]), len(indents) - 1, ordered=bool(item[2]))
        elif line.strip():
            indents = []
            builder.add_paragraph(Inline(line))
    return builder.build()


def _unwrap_lines(lines: list[str]) -> list[str]:
    paragraphs: list[list[str]] = []
    for previous_line, line in zip(("", *lines), lines, strict=False):
        start = line.lstrip()[:2]
        is_continuation = (
            start.isalpha() and start.islower() and not previous_line.rstrip().endswith((".", ":", ";", "!", "?"))
        )
        if is_continuation and len(previous_line) >= MIN_WRAPPED_LINE_LENGTH:
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return [" ".join(paragraph) for paragraph in paragraphs]


def _separate_lines(text: str) -> Iterator[str]:
    """Insert empty lines, except in code and tables, because Markdown joins consecutive lines."""
    in_code, previous_line = False, ""
    for line in text.split("\n"):
        in_table = "|" in line and "|" in previous_line
        if not (in_code or in_table or _TABLE_OR_RULE_LINE.match(line) or line.startswith((" ", "\t"))):
            yield ""
        yield line
        in_code ^= bool(_FENCE.match(line)) and line.count("```") < 2
        previous_line = line
