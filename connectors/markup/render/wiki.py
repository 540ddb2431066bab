"""Renders Jira wiki markup."""

import re

from connectors.markup.render.adf import HEADING_LEVEL
from connectors.markup.render.spans import pad_rows, sanitize_spans
from connectors.message import Heading, ItemList, Line, Message, MessageBlock, Paragraph, Quote, Span, Table

LINE_BREAK = " \\\\ "  # unlike a newline, it does not end a list item, cell or quote
_DELIMITERS = {"bold": "*", "italic": "_"}
_SPACES = re.compile(r"[ \t]{2,}")  # Jira collapses them, and the parser may treat them as a flattened line break
_SPECIAL = re.compile(
    r"""(?P<backslash>[*+^~{}\[\]] | (?<![^\W_])[-_] | [-_](?![^\W_]) | \?(?=\?) | (?<=\?)\? | !(?!\s) | \#(?!\w))
      | [\\|]                                                   # Jira's backslash protects neither
      | &(?=[\#\w]|$)
      | :(?=//|[()PpD]|-[()]) | (?<=mailto): | (?<=file): | ;(?=-?\))   # addresses and smileys
      | \((?=(?:[ynix/!?+*-]|on|off|\*[rgby]|flag|flagoff)\))   # icons such as (y)
      | (?<=\bh[1-6])\. | (?<=\bbq)\.                           # what would start a line
      | (?:(?<=^\d)|(?<=^\d\d))[.)](?=\s|$) | (?<!\S)[•◦▪·] | ^[–>]""",
    re.VERBOSE,
)


def to_wiki(message: Message) -> str:
    return "\n\n".join(filter(None, map(part_to_wiki, message)))


def part_to_wiki(part: MessageBlock, heading_level: int = HEADING_LEVEL) -> str:
    match part:
        case Heading(text):
            return f"h{heading_level}. {render_inline((Span(text),))}"
        case Paragraph(spans):
            return render_inline(spans)
        case Quote(spans):
            return f"{{quote}}{render_inline(spans)}{{quote}}"
        case ItemList(items, ordered):
            return "\n".join(f"{'#' if ordered else '*'} {render_inline(item)}" for item in items)
        case Table(header):
            return "\n".join(
                render_table_row(row, bool(header) and index == 0) for index, row in enumerate(pad_rows(part))
            )


def render_table_row(cells: tuple[Line, ...], is_header: bool = False) -> str:
    bar = "||" if is_header else "|"
    return bar + bar.join(render_inline(cell) or " " for cell in cells) + bar


def render_inline(line: Line) -> str:
    spans = list(sanitize_spans(line))
    markup = ""
    for span, following in zip(spans, [*spans[1:], Span(" ")], strict=False):
        *lines, last = span.text.split("\n")
        for text in lines:
            markup += _apply_style(text, span, markup[-1:], " ") + LINE_BREAK
        plain_next = following.text[0] if following.style == "plain" or following.text[0].isspace() else "x"
        markup += _apply_style(last, span, markup[-1:], plain_next)
    return _SPACES.sub(" ", markup).strip()


def escape_text(text: str) -> str:
    """Escape `text` so that Jira displays it literally at any position in a line."""
    return _SPECIAL.sub(lambda sign: f"\\{sign[0]}" if sign["backslash"] else f"&#{ord(sign[0])};", text)


def _apply_style(text: str, span: Span, before: str, after: str) -> str:
    if not (words := text.strip()):
        return text
    lead, trail = text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]
    markup = escape_text(words)
    if span.url:
        markup = f"[{markup}|{span.url}]"
    # Next to a letter, Jira recognises a delimiter only in braces.
    is_separated = (lead or before).strip() in ("", "(") and (trail or after).strip() in ("", ".", ",", ";", ":", ")")
    if span.style == "code" and not span.url:
        markup = f"{{{{{markup}}}}}" if is_separated else f"{{{{{{}}{markup}{{}}}}}}"
    elif sign := _DELIMITERS.get(span.style):
        markup = f"{sign}{markup}{sign}" if is_separated else f"{{{sign}}}{markup}{{{sign}}}"
    return lead + markup + trail
