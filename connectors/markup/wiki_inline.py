"""Parses inline wiki markup: links, mentions, images, escapes and marks such as *bold*."""

import re
from dataclasses import dataclass
from html import unescape

from connectors.document import Reference
from connectors.markup.tree import Content, TextRun, create_image, create_mention, is_exponent

ESCAPE = re.compile(r"\\[-*_+^~?{}\[\]|!\#()]|&(?:\#\d{1,7}|\#x[0-9a-fA-F]{1,6}|amp|lt|gt|quot|nbsp);")
# Each repetition is bounded or stops at the next token of its kind, which keeps the scan linear.
INLINE_TOKENS = f"(?P<escape>{ESCAPE.pattern})"
INLINE_TOKENS += r"""
  | (?P<monospace>\{\{(?:\{\})?
        (?P<literal>(?:\\.|[^\\{}\n]|\{(?!\}\}\})[^{}\n]*+\}|\}(?!\})){1,2000}+)(?:\{\})?\}\})
  | (?P<bracket>\[(?:\\[^\n]|[^\[\]\n\\]){1,2000}+\])
  | (?P<url>\bhttps?://[^\s<>|\[\]{}"\\]*[^\s<>|\[\]{}"\\.,;:!?)*_+~^-])
  | (?P<image>!(?P<source>https?://[^\s!|]++|[^\s!|][^!|\n]{0,250}?\.(?i:png|jpe?g|gif|svg|bmp|webp|tiff?|mp4|mov|pdf))
        (?P<options>\|[^!\n]*+)?!)
  | (?P<ignored>\{color(?::[^{}\n]*+)?\} | \{anchor:[^{}\n]*+\})
  | (?P<mark>\{(?:[-*_+^~]|\?\?)\} | \*\*?+ | \?\?++ | --++ | __++ | \+\++ | [-_+^~])
"""
_URL = re.compile(r"(?:https?|ftps?|file)://\S|mailto:\S", re.IGNORECASE)
_TICKET_KEY = re.compile(r"[A-Z][A-Z0-9_]+-\d+")
_BAR = re.compile(r"(?<!\\)\|")
_ALT = re.compile(r'alt="([^"]*)"')
_SUSPENDED_HYPHEN = re.compile(r",|/| (?:and|or|to|und|oder|en|of)\b")  # "pre- and post-processing"
_MARKS = frozenset({"*", "**", "_", "-", "+", "^", "~", "??"})


@dataclass(frozen=True, slots=True)
class DelimiterPair:
    """The source spans of an opening and a closing delimiter."""

    opener: tuple[int, int]
    closer: tuple[int, int]


class InlineParser:
    """Collects the content of one line or cell at a time."""

    def __init__(self, source: str) -> None:
        self.marks: list[DelimiterPair] = []  # innermost first
        self._source = source
        self._content: list[Content] = []
        self._open: dict[str, int] = {}  # delimiter -> index in `_content`

    def set_output(self, content: list[Content]) -> None:
        self._content, self._open = content, {}

    def add_text(self, start: int, end: int) -> None:
        if start < end:
            self._content.append(TextRun(self._source[start:end], origin=(start, end)))

    def consume_token(self, token: re.Match[str]) -> int:
        """Consume `token` and return the offset at which scanning continues."""
        match token.lastgroup:
            case "escape":
                self._content.append(TextRun(_unescape_text(token[0]), origin=token.span()))
            case "monospace":
                self._add_literal(*token.span("literal"))
                self.marks.append(
                    DelimiterPair((token.start(), token.start("literal")), (token.end("literal"), token.end()))
                )
            case "bracket":
                if not (link := _parse_link(token[0][1:-1].strip(), token.span())):
                    self.add_text(token.start(), token.start() + 1)
                    return token.start() + 1
                self._content += link
            case "url":
                self._content.append(TextRun(token[0], Reference("url", token[0]), fixed=True, origin=token.span()))
            case "image":
                alt_match = _ALT.search(token["options"] or "")
                self._content.append(create_image(token["source"], alt_match[1] if alt_match else ""))
            case "mark":
                self._consume_delimiter(*token.span())
        return token.end()

    def _add_literal(self, start: int, end: int) -> None:
        for escape in ESCAPE.finditer(self._source, start, end):
            self.add_text(start, escape.start())
            self._content.append(TextRun(_unescape_text(escape[0]), origin=escape.span()))
            start = escape.end()
        self.add_text(start, end)

    def _consume_delimiter(self, start: int, end: int) -> None:
        delimiter = self._source[start:end]
        before, after = self._source[start - 1 : start] or " ", self._source[end : end + 1] or " "
        braced, sign = delimiter[0] == "{", delimiter.strip("{}")
        opens = braced or (not after.isspace() and not before.isalnum())
        closes = braced or (not before.isspace() and not after.isalnum())
        if delimiter == "-":
            # Misreading a hyphen as strike-through would lose text, so ambiguous hyphens stay literal.
            opens = opens and (before.isspace() or before in "|*_+(}") and after not in ">.,;:)"
            closes = closes and after != ">" and not (before.isalpha() and _SUSPENDED_HYPHEN.match(self._source, end))
        if closes and self._open.get(sign, len(self._content)) < len(self._content) - 1:
            self._close_mark(sign, (start, end))
            return
        if opens and sign in _MARKS:
            self._open[sign] = len(self._content)
        self.add_text(start, end)

    def _close_mark(self, sign: str, closer: tuple[int, int]) -> None:
        index = self._open[sign]
        self._open = {other: opener_index for other, opener_index in self._open.items() if opener_index < index}
        opener = self._content.pop(index)
        assert isinstance(opener, TextRun)
        self.marks.append(DelimiterPair(opener.origin, closer))
        if sign == "-":
            del self._content[index:]
        for part in self._content[index:]:
            if isinstance(part, TextRun):
                part.bold |= "*" in sign
        if sign == "^" and is_exponent(self._source[opener.origin[1] : closer[0]]):
            self._content.insert(index, TextRun("^", fixed=True))


def _parse_link(content: str, origin: tuple[int, int]) -> list[Content]:
    """Parse `[content]` as a link; return an empty list if the brackets are literal."""
    first, *rest = (part.strip() for part in _BAR.split(content))
    label, target = (first, rest[0]) if rest else ("", first)
    label = _unescape_text(label[1:-1] if len(label) > 2 and label[0] == label[-1] and label[0] in "*_+" else label)
    if _URL.match(target):
        reference = Reference("url", target)
    elif target[:1] == "~" and target[1:] and " " not in target:
        return [create_mention(label, target[1:].removeprefix("accountid:"), origin)]
    elif target[:1] == "^" and "." in target[2:]:
        reference = Reference("attachment", target[1:])
    elif _TICKET_KEY.fullmatch(target):
        reference = Reference("ticket", target)
    else:
        return []
    tooltip = [TextRun(f" ({_unescape_text(part)})", fixed=True) for part in rest[1:] if not part.startswith("smart-")]
    return [TextRun(label or reference.target.removeprefix("mailto:"), reference, fixed=True, origin=origin), *tooltip]


def _unescape_text(text: str) -> str:
    return ESCAPE.sub(lambda escape: unescape(escape[0].removeprefix("\\")), text)
